//! The values that come from a fixed set.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::verdict::Stage;

/// A closed set of words, read in any letter case and with `_` or a space for `-`.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$own:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        $(#[$meta])*
        pub(crate) enum $name { $($(#[$own])* $variant,)+ }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)+ })
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let written = String::deserialize(deserializer)?;
                match written.trim().to_lowercase().replace(['_', ' '], "-").as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(D::Error::unknown_variant(&written, &[$($word,)+])),
                }
            }
        }
    };
}

keywords! {
    /// From most to least trusted.
    Zone { Local = "local", PrivateHosted = "private-hosted", ExternalEu = "external-eu", ExternalGlobal = "external-global", }
}
keywords! {
    /// From mild to strict.
    Mode { Off = "off", Report = "report", Block = "block", }
}
keywords! {
    #[derive(Default)]
    AppliesTo { #[default] Answers = "answers", Prompts = "prompts", Both = "both", }
}
keywords! {
    #[derive(Default)]
    Action { #[default] Block = "block", Retry = "retry", Approval = "approval", Report = "report", }
}
keywords! {
    #[derive(Default)]
    StreamMode { #[default] Hold = "hold", Live = "live", }
}
keywords! {
    #[derive(Default)]
    FilterAction {
        #[default] Mask = "mask", Placeholder = "placeholder", Block = "block", Retry = "retry", Approval = "approval",
        Report = "report",
    }
}
keywords! {
    #[derive(Default)]
    LinkAction { #[default] Block = "block", Mask = "mask", Retry = "retry", Approval = "approval", Report = "report", }
}
keywords! {
    /// Which turns of a prompt a rule searches: all, or those after the last one of the assistant.
    #[derive(Default)]
    Turns { #[default] All = "all", Latest = "latest", }
}
keywords! {
    /// How a blocked call is answered: with an error, or as if the model had written the rule's message.
    #[derive(Default)]
    OnBlock { #[default] Error = "error", Reply = "reply", }
}

keywords! {
    DetectorApi { Moderations = "moderations", Presidio = "presidio", Predict = "predict", LlamaGuard = "llama-guard", }
}

impl FilterAction {
    /// Whether it changes the text, and does not stop or report it.
    pub(crate) fn replaces(self) -> bool {
        matches!(self, Self::Mask | Self::Placeholder)
    }
}

impl AppliesTo {
    pub(crate) fn includes(self, stage: Stage) -> bool {
        match self {
            Self::Prompts => stage == Stage::Prompt,
            Self::Answers => stage == Stage::Answer,
            Self::Both => true,
        }
    }
}
