//! An answer's texts by choice, as required terms and judges need them.

use std::collections::BTreeMap;

use crate::text::{Text, TextKind};
use crate::wire::{Member, string_members};

#[derive(Default)]
pub(crate) struct Choice<'a> {
    pub(crate) prose: String,
    pub(crate) arguments: Vec<&'a Text>,
    run: Option<usize>,
}

impl<'a> Choice<'a> {
    /// The choices by `Text::choice`.
    pub(crate) fn all(texts: &'a [Text]) -> BTreeMap<usize, Self> {
        let mut choices: BTreeMap<usize, Self> = BTreeMap::new();
        for text in texts {
            let choice = choices.entry(text.choice).or_default();
            if text.kind == TextKind::ToolArgument {
                choice.arguments.push(text);
            } else if text.kind == TextKind::Prose {
                let adjacent = text.run.is_some() && text.run == choice.run;
                choice.prose.extend([
                    if adjacent || choice.prose.is_empty() {
                        ""
                    } else {
                        "\n\n"
                    },
                    &text.text,
                ]);
                choice.run = text.run;
            }
        }
        choices
    }

    /// A tool that the provider runs itself does not count: the prose after it is the finished answer.
    pub(crate) fn calls_a_tool(&self) -> bool {
        self.arguments.iter().any(|argument| !argument.hosted)
    }

    /// The string values of the prose, if that is a JSON object or array.
    pub(crate) fn json_values(&self) -> Option<Vec<Member>> {
        Some(unfenced(&self.prose))
            .filter(|text| text.starts_with(['{', '[']))
            .and_then(string_members)
    }
}

/// The text without one code fence around it.
pub(crate) fn unfenced(text: &str) -> &str {
    let inside = text
        .trim()
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    let without_language = |inside: &'_ str| {
        inside
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric())
            .len()
    };
    inside
        .map_or(text, |inside| {
            &inside[inside.len() - without_language(inside)..]
        })
        .trim()
}
