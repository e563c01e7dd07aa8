//! Masks a text that comes piece by piece, or a complete one.

use std::ops::Range;

use super::masking::{Around, mask};
use super::search::Search;
use super::tally::Tally;
use crate::secrets::{self, MASK, Mask, Match};
use crate::transcript::{About, Edits, TextRef};
use crate::wire::Edit;

/// A longer text is searched in pieces of this size, so that its matches are not all kept at once.
const PIECE: usize = 256 << 10;
/// What is kept of settled text: room for a telling prefix, or the start of a placeholder.
const CONTEXT: usize = 256;

pub(super) fn mask_whole(
    search: &Search,
    text: &TextRef<'_>,
    tally: &mut Tally,
    edits: &mut Edits,
) {
    if text.text.len() > PIECE && search.detected.is_none() {
        let mut scanner = Scanner::default();
        let mut rest = &*text.text;
        let pieces = std::iter::from_fn(|| {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE / 4));
            (!piece.is_empty())
                .then(|| scanner.push(search, &text.about, piece, rest.is_empty(), tally))
        });
        return edits.add(text, pieces.flatten());
    }
    let matches = matches_in(search, text);
    if !matches.is_empty() {
        let placeholders = placeholders_in(search, &text.text, 0).0;
        let around = Around {
            about: &text.about,
            text: &text.text,
            base: 0,
            placeholders: &placeholders,
        };
        edits.add(text, mask(search, &around, &matches, tally));
    }
}

pub(super) fn matches_in(search: &Search, text: &TextRef<'_>) -> Vec<Match> {
    let mut matches = match &search.detected {
        Some(detected) => detected.matches_in(&search.cx, text),
        None => search.detector().matches(&text.name, &text.text),
    };
    if text.is_number() {
        // No secret is a number, and anything else takes all of it. `Edits` adds the quotes.
        matches.retain(|found| search.kind_name(found.kind) != secrets::SECRET);
        for found in &mut matches {
            found.mask = Mask {
                range: 0..text.text.len(),
                with: MASK,
            };
        }
    }
    matches
}

/// The call's placeholders in a text that starts at `base`, and where a further one may begin.
pub(super) fn placeholders_in(
    search: &Search,
    text: &str,
    base: usize,
) -> (Vec<Range<usize>>, Option<usize>) {
    let Some(placeholders) = &search.cx.placeholders else {
        return (Vec::new(), None);
    };
    let found = placeholders.find_in(text);
    let ranges = found
        .complete
        .iter()
        .map(|(range, _)| base + range.start..base + range.end);
    (ranges.collect(), found.open_from.map(|start| base + start))
}

#[derive(Default)]
pub(super) struct Scanner {
    matches: secrets::Scanner,
    /// The end of the text from offset `base` on. Only filters and placeholders need it.
    text: String,
    base: usize,
    /// Matches that may yet turn out to lie in a placeholder.
    waiting: Vec<Match>,
}

impl Scanner {
    /// Takes more text, or the last of it, and returns the edits that are now final.
    pub(super) fn push(
        &mut self,
        search: &Search,
        about: &About<'_>,
        text: &str,
        end: bool,
        tally: &mut Tally,
    ) -> Vec<Edit> {
        if search.has_filters() || search.cx.placeholders.is_some() {
            self.forget_old_text();
            self.text.push_str(text);
        }
        self.waiting
            .extend(self.matches.push(search.detector(), text, end));
        if self.waiting.is_empty() {
            return Vec::new();
        }
        let (placeholders, open_from) = placeholders_in(search, &self.text, self.base);
        let reaches_open = |start| {
            self.waiting
                .iter()
                .any(|found| found.mask.range.end > start)
        };
        if !end && open_from.is_some_and(reaches_open) {
            return Vec::new();
        }
        let around = Around {
            about,
            text: &self.text,
            base: self.base,
            placeholders: &placeholders,
        };
        mask(search, &around, &std::mem::take(&mut self.waiting), tally)
    }

    pub(super) fn settled(&self) -> usize {
        let starts = self.waiting.iter().map(|found| found.mask.range.start);
        starts.fold(self.matches.settled(), usize::min)
    }

    pub(super) fn let_words_go(&mut self, search: &Search) -> bool {
        self.matches.let_words_go(search.detector())
    }

    fn forget_old_text(&mut self) {
        let unneeded = self
            .text
            .floor_char_boundary(self.settled().saturating_sub(self.base + CONTEXT));
        if unneeded > self.text.len() / 2 {
            self.text.drain(..unneeded);
            self.base += unneeded;
        }
    }
}
