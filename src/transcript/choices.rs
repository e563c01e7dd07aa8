//! An answer's prose by choice, as required terms and judges need it.

use std::collections::BTreeMap;

use super::lane::LaneId;
use super::queue::Transcript;
use crate::wire::{LaneKind, is_json};

#[derive(Default)]
pub(crate) struct Choice {
    pub(crate) prose: String,
    /// A tool that the provider runs itself does not count: the prose after it is the answer.
    pub(crate) calls_a_tool: bool,
    /// That of the last block of the prose.
    run: Option<LaneId>,
}

impl Choice {
    /// The choices by `About::choice`.
    pub(crate) fn all(transcript: &Transcript) -> BTreeMap<u64, Self> {
        let mut choices: BTreeMap<u64, Self> = BTreeMap::new();
        for text in transcript
            .texts()
            .filter(|text| text.about.kind == LaneKind::Prose)
        {
            let choice = choices.entry(text.about.choice).or_default();
            let is_adjacent = text.run.is_some() && text.run == choice.run;
            if !is_adjacent && !choice.prose.is_empty() {
                choice.prose.push_str("\n\n");
            }
            choice.prose.push_str(&text.text);
            choice.run = text.run;
        }
        for call in transcript.tool_calls() {
            choices.entry(call.about.choice).or_default().calls_a_tool |= !call.tool.hosted;
        }
        choices
    }

    /// The prose without its code fence, if it is a JSON object or array.
    pub(crate) fn as_json(&self) -> Option<&str> {
        let text = unfenced(&self.prose);
        let is_one_value = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        (text.starts_with(['{', '[']) && is_one_value && is_json(text)).then_some(text)
    }
}

/// The text without one code fence around it.
pub(crate) fn unfenced(text: &str) -> &str {
    let text = text.trim();
    match text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"))
    {
        Some(inside) => inside
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric())
            .trim(),
        None => text,
    }
}
