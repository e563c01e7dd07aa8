//! Several kinds, searched side by side in a whole text.

use std::borrow::Cow;

use super::candidate::Window;
use super::json_numbers::{self, JsonNumbers};
use super::kind::Kind;
use super::mask::{MASK, Mask};
use super::matches::{Match, masks, put_in_order};
use super::secret::Progress;

#[derive(Clone, Debug)]
pub(crate) struct Detector(Vec<Kind>);

impl Detector {
    /// Compiles nothing, so each call may have its own.
    pub(crate) fn of(kinds: Vec<Kind>) -> Self {
        Self(kinds)
    }

    pub(crate) fn kinds(&self) -> &[Kind] {
        &self.0
    }

    /// What is in a whole text, sorted by its start. Only matches of different kinds overlap.
    ///
    /// If the text is the string of a JSON member, its `name` can make it a credential or confirm a number in it.
    pub(crate) fn matches(&self, name: &str, text: &str) -> Vec<Match> {
        let window = Window {
            name,
            text,
            base: 0,
        };
        let mut progress = Progress::default();
        let mut found = Vec::new();
        for (number, kind) in self.0.iter().enumerate() {
            let known = found.len();
            if kind.is_assigned(name, text) {
                let mask = Mask {
                    range: 0..text.len(),
                    with: MASK,
                };
                found.push(Match {
                    kind: number,
                    value: 0..text.len(),
                    mask,
                });
            } else {
                kind.feed(&mut progress, &window, 0, true, &mut found);
            }
            for new in &mut found[known..] {
                new.kind = number;
            }
        }
        if !found.is_empty() {
            if self.may_find_numbers() {
                quote_numbers(&mut found, text);
            }
            put_in_order(&mut found);
        }
        found
    }

    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_member("", text)
    }

    pub(crate) fn mask_member<'a>(&self, name: &str, text: &'a str) -> Cow<'a, str> {
        let mut masked = String::new();
        let mut from = 0;
        for secret in masks(self.matches(name, text)) {
            masked.extend([&text[from..secret.range.start], secret.with]);
            from = secret.range.end;
        }
        if from == 0 {
            Cow::Borrowed(text)
        } else {
            Cow::Owned(masked + &text[from..])
        }
    }

    pub(super) fn may_find_numbers(&self) -> bool {
        self.0.iter().any(Kind::may_be_number)
    }
}

/// Reads the text as JSON, but only as far as a match could be one of its numbers.
fn quote_numbers(found: &mut [Match], text: &str) {
    found.sort_unstable_by_key(|found| found.mask.range.start);
    let bytes = text.as_bytes();
    let mut json = JsonNumbers::default();
    let mut at = 0;
    let mut last = None;
    for found in found {
        if !bytes[found.mask.range.clone()]
            .iter()
            .copied()
            .all(json_numbers::is_numeric)
        {
            continue;
        }
        while at < found.mask.range.end || json.open_from().is_some() {
            let ended = match bytes.get(at) {
                Some(&byte) => json.read(byte, at),
                None => json.finish(),
            };
            last = ended.or(last);
            at += 1;
        }
        found.quote_number(last.as_slice());
    }
}
