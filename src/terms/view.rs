//! The search in one view of a text: whole words only, and no decision before the text allows it.

use std::ops::Range;

use wide::u8x32;

use super::chars::{SYMBOL, UNSPACED, WORD};
use super::fold::{Folded, Mode};
use super::look_alikes::Stretch;
use super::matcher::Search;
use super::prefilter::{LONGEST_PREFIX, REACH, word_length};
use super::simple_markup::{is_edge, is_emphasis};

/// Starting points are found for this many bytes at a time. With the prefilter's reach, that is a bit for each in a `u64`.
const BLOCK: usize = 64 - REACH;
/// A longer run of underscores is a boundary, wherever it leads.
const MAX_UNDERSCORES: usize = 64;

/// An occurrence of an entry, by the source offsets of its first and its last character.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub(super) entry: usize,
    pub(super) first: usize,
    pub(super) last: usize,
}

#[derive(Default)]
pub(super) struct View {
    /// What a left boundary needs to see, then the undecided text.
    pub(super) folded: Folded,
    /// Every match that starts before this position has been found.
    cursor: usize,
    /// A starting point stays undecided if a term is under way from it up to simple markup.
    stops_at_markup: bool,
}

impl View {
    /// Decides every starting point that can be decided, in order. With `end`, that is all of them.
    pub(super) fn advance(&mut self, search: Search<'_>, end: bool, found: &mut Vec<Match>) {
        let length = self.folded.text.len();
        let limit = if end {
            length
        } else {
            self.folded.stable_len()
        };
        if self.cursor < limit {
            self.folded.text.resize(length + BLOCK + REACH, 0);
            self.folded.kinds.resize(length + BLOCK + REACH, 0);
            let open = if self.folded.notes_look_alikes {
                self.first_open_start::<true>(search, limit, end, found)
            } else {
                self.first_open_start::<false>(search, limit, end, found)
            };
            self.cursor = open.unwrap_or(limit);
            self.folded.text.truncate(length);
            self.folded.kinds.truncate(length);
        }
        let context = self
            .folded
            .start_before(self.cursor - self.underscores_before(self.cursor));
        if context > 0 {
            self.folded.drop_front(context);
            self.cursor -= context;
        }
    }

    /// Searches a stretch with simple markup, and says whether the rendered view would have found nothing more and
    /// would now stand as this one does. If not, this view is of no further use.
    pub(super) fn advance_for_both(
        &mut self,
        search: Search<'_>,
        stretch: &str,
        offset: usize,
        found: &mut Vec<Match>,
    ) -> bool {
        self.folded.push(stretch, offset, Mode::Delivered);
        if search.matcher.prefilter.has_symbols() && self.has_symbol_term_at_markup(search) {
            return false;
        }
        self.stops_at_markup = true;
        self.advance(search, false, found);
        self.stops_at_markup = false;
        !self.folded.text.iter().copied().any(is_edge)
    }

    /// The prefilter knows such a term by its first bytes, so it would turn one away that has markup among them.
    fn has_symbol_term_at_markup(&self, search: Search<'_>) -> bool {
        let Folded { text, kinds, .. } = &self.folded;
        for edge in (self.cursor..text.len()).filter(|&at| is_edge(text[at])) {
            for at in self.cursor.max(edge.saturating_sub(LONGEST_PREFIX))..edge {
                let is_start = kinds[at] & SYMBOL != 0 && !is_emphasis(text[at]);
                let before = &text[at..edge];
                if is_start && search.begins_term(search.place(before), before) {
                    return true;
                }
            }
        }
        false
    }

    /// Where the source begins that may still be part of a match.
    pub(super) fn open_from(&self, search: Search<'_>) -> Option<usize> {
        let kinds = &self.folded.kinds;
        let has_symbols = search.matcher.prefilter.has_symbols() || self.folded.notes_look_alikes;
        let starts = |&at: &usize| match kinds[at] {
            WORD => at == 0 || kinds[at - 1] != WORD,
            kind => kind & SYMBOL != 0 && has_symbols,
        };
        (self.cursor..kinds.len())
            .find(starts)
            .map(|at| self.folded.offsets.source_of(at))
    }

    /// Whether all is decided, and a word that came next would have its left boundary.
    pub(super) fn is_between_words(&self) -> bool {
        let Folded { text, kinds, .. } = &self.folded;
        self.cursor == text.len() && kinds.last() != Some(&WORD) && text.last() != Some(&b'_')
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.folded.copy_from(&other.folded);
        self.cursor = other.cursor;
    }

    /// Whether both would find the same in the same further text.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let same_source =
            |at| self.folded.offsets.source_of(at) == other.folded.offsets.source_of(at);
        self.cursor == other.cursor
            && self.folded.agrees_with(&other.folded)
            && (self.cursor..self.folded.text.len()).all(same_source)
    }

    fn first_open_start<const LOOK_ALIKES: bool>(
        &self,
        search: Search<'_>,
        limit: usize,
        end: bool,
        found: &mut Vec<Match>,
    ) -> Option<usize> {
        let Folded { text, kinds, .. } = &self.folded;
        let prefilter = &search.matcher.prefilter;
        for base in (self.cursor..limit).step_by(BLOCK) {
            let text: &[u8; BLOCK + REACH] = text[base..].first_chunk()?;
            let block: &[u8; BLOCK + REACH] = kinds[base..].first_chunk()?;
            let words = bits(block, WORD);
            let mut starts = words & !(words << 1 | u64::from(base > 0 && kinds[base - 1] == WORD));
            // Where no later text matters, the prefilter takes a block's starts all at once.
            let is_final = !LOOK_ALIKES && base + BLOCK + REACH <= limit;
            if is_final {
                starts = prefilter.admitted_words(text, starts, words);
            }
            // Some letters of scripts without spaces resemble Latin ones.
            if LOOK_ALIKES || prefilter.has_symbols() {
                let symbols = bits(block, SYMBOL);
                starts |= if is_final {
                    prefilter.admitted_symbols(text, symbols)
                } else {
                    symbols
                };
            }
            starts &= (1 << BLOCK.min(limit - base)) - 1;
            while starts != 0 {
                let bit = starts.trailing_zeros() as usize;
                starts &= starts - 1;
                let at = base + bit;
                let word = word_length(words, bit);
                let is_admitted = prefilter.admits(text[bit..].first_chunk()?, word, limit - at);
                let before = found.len();
                if is_admitted && !self.decide(search, at, limit, end, found) {
                    return Some(at);
                }
                if LOOK_ALIKES
                    && (is_admitted || !self.folded.has_one_reading(at..at + REACH))
                    && !self.decide_look_alikes(search, at, limit, end, found)
                {
                    found.truncate(before);
                    return Some(at);
                }
            }
        }
        None
    }

    /// Adds the matches that start at `at`, or returns false if later text could still change them.
    #[inline(never)]
    fn decide(
        &self,
        search: Search<'_>,
        at: usize,
        limit: usize,
        end: bool,
        found: &mut Vec<Match>,
    ) -> bool {
        let Folded {
            text,
            kinds,
            offsets,
            ..
        } = &self.folded;
        if self.follows_word(at) && kinds[at] & UNSPACED == 0 {
            return true;
        }
        let rest = &text[at..limit];
        let place = search.place(rest);
        if !end && search.begins_term(place, rest) {
            return false;
        }
        if self.stops_at_markup && self.is_under_way_at_markup(search, place, at..limit) {
            return false;
        }
        let before = found.len();
        for entry in search.prefixes(place, rest) {
            let to = at + search.matcher.text(search.entry(entry)).len();
            if !search.entry(entry).open_ended && kinds[to - 1] & UNSPACED == 0 {
                let next = to + count_underscores(text[to..limit].iter());
                if next == limit && !end {
                    found.truncate(before);
                    return false;
                }
                if kinds[next] == WORD {
                    continue;
                }
            }
            let first = offsets.source_of(at);
            let last = offsets.source_of(self.folded.start_before(to));
            found.push(Match { entry, first, last });
        }
        true
    }

    /// Whether a term begins with the text up to the first markup in `range`. `place` is that of all of the range.
    fn is_under_way_at_markup(
        &self,
        search: Search<'_>,
        place: usize,
        range: Range<usize>,
    ) -> bool {
        let rest = &self.folded.text[range.clone()];
        let mut reached = rest.iter().take(search.longest_beginning(place, rest) + 1);
        let Some(edge) = reached.position(|&byte| is_edge(byte)) else {
            return false;
        };
        // Simple markup joins no words, so after a word the term cannot go on with a letter.
        let ends_word = self.folded.kinds[range][..edge].last() == Some(&WORD);
        !ends_word || search.goes_on_with_no_letter(&rest[..edge])
    }

    /// Like `decide`, for look-alikes. It may add matches although it returns false.
    #[inline(never)]
    fn decide_look_alikes(
        &self,
        search: Search<'_>,
        at: usize,
        limit: usize,
        end: bool,
        found: &mut Vec<Match>,
    ) -> bool {
        let folded = &self.folded;
        let follows_word = self.follows_word(at);
        if follows_word && folded.kinds[at] & UNSPACED == 0 {
            return true;
        }
        let stretch = Stretch {
            folded,
            range: at..limit,
            is_last: end,
        };
        let Some(terms) = search.matcher.look_alikes.find(search.lists, &stretch) else {
            return false;
        };
        for (term, place) in terms {
            if follows_word && term.text.as_bytes()[0].is_ascii() {
                continue;
            }
            if !search.entry(term.entry).open_ended && !term.ends_unspaced() {
                let next = place.end + count_underscores(folded.text[place.end..limit].iter());
                if next == limit && !end {
                    return false;
                }
                if folded.kinds[next] == WORD {
                    continue;
                }
            }
            found.push(Match {
                entry: term.entry,
                first: folded.offsets.source_of(place.start),
                last: folded.offsets.source_of(folded.start_before(place.end)),
            });
        }
        true
    }

    fn follows_word(&self, at: usize) -> bool {
        (at - self.underscores_before(at))
            .checked_sub(1)
            .is_some_and(|before| self.folded.kinds[before] == WORD)
    }

    fn underscores_before(&self, at: usize) -> usize {
        count_underscores(self.folded.text[..at].iter().rev())
    }
}

fn count_underscores<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes
        .take(MAX_UNDERSCORES)
        .take_while(|&&byte| byte == b'_')
        .count()
}

/// One bit for each byte: whether it has `flag`.
#[inline(always)]
fn bits(kinds: &[u8; BLOCK + REACH], flag: u8) -> u64 {
    let half = |bytes: &[u8; 32]| {
        u64::from(
            (u8x32::from_array(*bytes) & u8x32::splat(flag))
                .simd_eq(u8x32::splat(flag))
                .to_bitmask(),
        )
    };
    let halves = kinds.as_chunks().0;
    half(&halves[0]) | half(&halves[1]) << 32
}
