//! What a guardrail decides, and the hints that an allowed call can carry.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The half of a call that a check looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// The request, before the provider is called.
    Prompt,
    /// The provider's response.
    Answer,
}

impl Stage {
    /// `prompt` or `answer`, as on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::Answer => "answer",
        }
    }
}

/// A custom guardrail's decision.
///
/// Across all checks of a call the strictest wins: deny, not checked, retry, approval, hint.
/// Messages go to the caller and into [`Rejection::message`](crate::Rejection::message), so quote no screened text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Go on.
    #[non_exhaustive]
    Allow {
        /// What to tell the caller.
        hints: Vec<String>,
    },
    /// Go on with changed texts. [`Content::redact`](crate::Content::redact) makes this verdict.
    #[non_exhaustive]
    Redact {
        /// What changes.
        redaction: Redaction,
        /// What to tell the caller.
        hints: Vec<String>,
    },
    /// Reject the call.
    #[non_exhaustive]
    Deny {
        /// What to tell the caller.
        message: String,
    },
    /// Ask the provider again. A second retry in one call is a denial. **On a prompt it is ignored.**
    #[non_exhaustive]
    Retry {
        /// What to tell the caller if it becomes a denial.
        message: String,
        /// What to tell the model.
        feedback: Option<String>,
    },
    /// Reject the call until a person approves it.
    #[non_exhaustive]
    RequireApproval {
        /// What to tell the caller and the reviewer.
        message: String,
    },
}

impl Verdict {
    /// Allows, without hints.
    pub fn allow() -> Self {
        Self::Allow { hints: Vec::new() }
    }

    /// Allows, with one hint.
    pub fn hint(message: impl Into<String>) -> Self {
        Self::hints([message])
    }

    /// Allows, with any number of hints.
    pub fn hints(messages: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Allow {
            hints: messages.into_iter().map(Into::into).collect(),
        }
    }

    /// Denies.
    pub fn deny(message: impl Into<String>) -> Self {
        Self::Deny {
            message: message.into(),
        }
    }

    /// Asks for another answer. On a prompt it is ignored, so the prompt passes.
    pub fn retry(message: impl Into<String>) -> Self {
        Self::Retry {
            message: message.into(),
            feedback: None,
        }
    }

    /// Asks for a person's decision.
    pub fn require_approval(message: impl Into<String>) -> Self {
        Self::RequireApproval {
            message: message.into(),
        }
    }

    /// Adds a hint to a verdict that allows or redacts. Any other stays as it is.
    #[must_use]
    pub fn with_hint(mut self, message: impl Into<String>) -> Self {
        if let Self::Allow { hints } | Self::Redact { hints, .. } = &mut self {
            hints.push(message.into());
        }
        self
    }

    /// Has a retry tell the model this, in one more turn of the user. Any other verdict stays as it is.
    ///
    /// The model does not see its first answer again, so say what to do.
    #[must_use]
    pub fn with_feedback(mut self, text: impl Into<String>) -> Self {
        if let Self::Retry { feedback, .. } = &mut self {
            *feedback = Some(text.into());
        }
        self
    }
}

/// The new texts of a [`Verdict::Redact`].
#[derive(Clone, PartialEq, Eq)]
pub struct Redaction(pub(crate) Vec<(usize, String)>);

impl Redaction {
    /// Each changed text: its position in [`Content::texts`](crate::Content::texts), and what replaces it.
    pub fn changes(&self) -> impl Iterator<Item = (usize, &str)> {
        self.0.iter().map(|(at, text)| (*at, text.as_str()))
    }
}

impl fmt::Debug for Redaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redaction")
            .field("changes", &self.0.len())
            .finish()
    }
}

/// A rule that a judge found broken. Its `Debug` output leaves the passage out.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    pub(crate) rule_set: String,
    pub(crate) rule: String,
    pub(crate) passage: String,
}

impl Violation {
    /// The name of the rule's set.
    pub fn rule_set(&self) -> &str {
        &self.rule_set
    }

    /// The rule's text.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// The passage that breaks it. This is generated text: keep it out of logs.
    pub fn passage(&self) -> &str {
        &self.passage
    }
}

impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Violation")
            .field("rule_set", &self.rule_set)
            .field("rule", &self.rule)
            .finish_non_exhaustive()
    }
}

/// Whether a [`Hint`] reports a finding or a check that could not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HintKind {
    /// A check found something.
    Violation,
    /// A check in report mode could not run.
    NotChecked,
}

/// Something that a check has to say about a call that it did not stop. It serialises as remote callers see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hint {
    pub(crate) guardrail: String,
    pub(crate) kind: HintKind,
    pub(crate) message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) list: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) terms: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) missing: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) kinds: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) hosts: Vec<String>,
    #[serde(flatten)]
    pub(crate) violation: Option<Violation>,
}

impl Hint {
    /// The id of the guardrail: `term-list`, `filter`, `tool-rule`, `link-rule`, `rule-set-judge` or a custom one.
    pub fn guardrail(&self) -> &str {
        &self.guardrail
    }

    /// Whether it reports a finding or a failed check.
    pub fn kind(&self) -> HintKind {
        self.kind
    }

    /// A sentence for people, free of generated text.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The name of the term list, filter, tool rule or link rule.
    pub fn list(&self) -> Option<&str> {
        self.list.as_deref()
    }

    /// The forbidden terms that were found, as the list spells them.
    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    /// The required terms that were not found.
    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    /// The tool whose call a tool rule fired on. The model wrote this name, so it is cut to 128 characters.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// The kinds that a filter found, such as `email`.
    pub fn kinds(&self) -> &[String] {
        &self.kinds
    }

    /// The hosts that a link rule refused. A placeholder in one stays a placeholder.
    pub fn hosts(&self) -> &[String] {
        &self.hosts
    }

    /// The rule that a judge found broken.
    pub fn violation(&self) -> Option<&Violation> {
        self.violation.as_ref()
    }
}
