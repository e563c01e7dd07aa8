//! The distinct values that placeholder filters found in a prompt, and where else they stand.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::check::placeholders::json_depth::{JsonDepth, escaped, unescaped};
use crate::check::placeholders::table::Hidden;

/// The most that one prompt may hide. Searching for them takes some 30 times their size.
const MAX_VALUES: usize = 20_000;
const MAX_BYTES: usize = 512 << 10;
/// A shorter value is hidden only where a pattern finds it.
const MIN_CHARS: usize = 4;
/// Values that lie inside each other can match this many times for each byte of a text.
const MAX_MATCHES_PER_BYTE: usize = 4;

/// A prompt has more values than the limits above allow.
pub(super) struct TooMany;

pub(super) struct Value {
    pub(super) hidden: Hidden,
    /// The index of the kind that found it first.
    pub(super) kind: usize,
    /// A stricter filter masks it.
    pub(super) is_masked: bool,
    /// It stands somewhere in the conversation, not only in the application's own instructions.
    pub(super) is_the_callers: bool,
    pub(super) placeholder: Option<String>,
}

#[derive(Default)]
pub(super) struct Values {
    pub(super) all: Vec<Value>,
    by_text: HashMap<String, usize>,
    bytes: usize,
}

/// Reads one text from left to right, for the JSON strings that its values stand in.
#[derive(Default)]
pub(super) struct Position {
    depth: JsonDepth,
    read: usize,
}

impl Position {
    fn depth_at(&mut self, text: &str, offset: usize) -> usize {
        if offset > self.read {
            self.depth.read(&text[self.read..offset]);
            self.read = offset;
        }
        self.depth.depth()
    }
}

impl Values {
    /// Adds the value at `range` of a text unless it is known, and gives its index.
    pub(super) fn add(
        &mut self,
        text: &str,
        range: Range<usize>,
        position: &mut Position,
        kind: usize,
        filters: &[usize],
    ) -> Result<usize, TooMany> {
        let written = &text[range.clone()];
        let mut hidden = Hidden {
            value: written.to_owned(),
            spelling: None,
            filters: Vec::new(),
        };
        if written.contains('\\') {
            let depth = position.depth_at(text, range.start);
            hidden.value = unescaped(written, depth);
            hidden.spelling = Some((depth, written.to_owned()));
        }
        let index = *self
            .by_text
            .entry(hidden.value.clone())
            .or_insert(self.all.len());
        if index == self.all.len() {
            self.bytes += written.len();
            self.all.push(Value {
                hidden,
                kind,
                is_masked: false,
                is_the_callers: false,
                placeholder: None,
            });
        }
        let known = &mut self.all[index].hidden.filters;
        for filter in filters {
            if !known.contains(filter) {
                known.push(*filter);
            }
        }
        if self.all.len() > MAX_VALUES || self.bytes > MAX_BYTES {
            return Err(TooMany);
        }
        Ok(index)
    }

    /// A search for all values so far, also as JSON strings would have them.
    pub(super) fn dictionary(&self) -> Result<Dictionary, TooMany> {
        let mut spellings = Vec::new();
        let mut values = Vec::new();
        for (index, Value { hidden, .. }) in self.all.iter().enumerate() {
            if hidden.value.chars().count() < MIN_CHARS {
                continue;
            }
            let mut own = vec![hidden.value.clone()];
            if hidden
                .value
                .contains(|c: char| c == '"' || c == '\\' || c.is_control())
                || hidden.spelling.is_some()
            {
                own.extend([
                    escaped(&hidden.value, 1),
                    hidden.written_at(1),
                    hidden.written_at(2),
                ]);
                own.dedup();
            }
            values.extend(own.iter().map(|_| index));
            spellings.extend(own);
        }
        // A DFA would take longer to build than one prompt takes to search.
        let mut builder = AhoCorasick::builder();
        let automaton = builder
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(spellings)
            .map_err(|_| TooMany)?;
        Ok(Dictionary { automaton, values })
    }
}

pub(super) struct Dictionary {
    automaton: AhoCorasick,
    /// For each of its patterns, the value's index.
    values: Vec<usize>,
}

impl Dictionary {
    /// Each place where a value stands as a whole word, with the value's index.
    pub(super) fn find_in(&self, text: &str) -> Result<Vec<(Range<usize>, usize)>, TooMany> {
        let mut places = Vec::new();
        for (count, found) in self.automaton.find_overlapping_iter(text).enumerate() {
            if count > MAX_MATCHES_PER_BYTE * text.len() {
                return Err(TooMany);
            }
            if is_whole_word(text.as_bytes(), found.range()) {
                places.push((found.range(), self.values[found.pattern()]));
            }
        }
        Ok(places)
    }
}

/// Only ASCII letters and digits join, so that a value is hidden beside CJK text and inside `_…_`.
fn is_whole_word(text: &[u8], range: Range<usize>) -> bool {
    let joins = |at: usize| {
        at > 0
            && text[at - 1].is_ascii_alphanumeric()
            && text.get(at).is_some_and(u8::is_ascii_alphanumeric)
    };
    let follows_escape = matches!(
        text[..range.start],
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'\\', b'u', _, _, _, _]
    );
    (follows_escape || !joins(range.start)) && !joins(range.end)
}
