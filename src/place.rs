//! Where a check found something, for those who try a policy on a text.

#![cfg_attr(not(feature = "cli"), allow(dead_code))]

use std::ops::Range;

use serde::Serialize;

use crate::finding::id;

#[derive(Clone, Default, PartialEq, Serialize)]
pub(crate) struct Place {
    /// In bytes. A check counts in the text that it read; the runner moves that to the original.
    #[serde(skip)]
    pub(crate) range: Range<usize>,
    /// Both count from 1. Columns count characters.
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) guardrail: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) list: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) term: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<String>,
}

impl Place {
    pub(crate) fn new(guardrail: &'static str, range: Range<usize>) -> Self {
        Self {
            guardrail,
            range,
            ..Self::default()
        }
    }

    pub(crate) fn describe(&self) -> String {
        if let Some(rule) = &self.rule {
            return format!("breaks the rule: {rule}");
        }
        match (&self.list, &self.term, &self.kind) {
            (Some(list), Some(term), _) => format!("\"{term}\" is on the list \"{list}\""),
            (Some(filter), _, Some(kind)) => format!("the filter \"{filter}\" finds {kind}"),
            (Some(list), ..) if self.guardrail == id::TERM_LIST => {
                format!("a concealed term of the list \"{list}\"")
            }
            (Some(rule), ..) => format!("a link that the rule \"{rule}\" does not allow"),
            (None, ..) => "masked".to_owned(),
        }
    }
}

/// Puts the places of a text in order, each once, and gives them their lines and columns.
pub(crate) fn number_lines(places: &mut Vec<Place>, text: &str) {
    places.sort_by_key(|place| place.range.start);
    places.dedup();
    let mut line = 1;
    let mut column = 1;
    let mut from = 0;
    for place in places {
        let Range { start, end } = place.range;
        place.range = text.floor_char_boundary(start)..text.ceil_char_boundary(end.max(start));
        for c in text[from..place.range.start].chars() {
            column += 1;
            if c == '\n' {
                line += 1;
                column = 1;
            }
        }
        from = place.range.start;
        place.line = line;
        place.column = column;
    }
}
