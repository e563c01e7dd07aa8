//! The terms of the lists that ask for look-alikes, and the search for them at one position.
//!
//! A letter may have several readings, and each mark may or may not be the term's. So the search
//! follows all the beginnings of terms that fit the text so far, each a range of the sorted terms.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::chars::{UNSPACED, info};
use super::fold::Folded;
use super::resemblance::readings;

/// How many terms of other lists are passed over before a text counts as a possible beginning anyway.
const MAX_SKIPPED: usize = 64;
/// Marks keep spaces from folding into one. This many in a row still stand for a term's space.
const MAX_SPACES: usize = 32;

pub(super) struct LookAlikeTerm {
    /// The folded term, with its marks apart from their letters.
    pub(super) text: Box<str>,
    /// Its place among the matcher's entries.
    pub(super) entry: usize,
    list: usize,
}

impl LookAlikeTerm {
    pub(super) fn new(folded: &[u8], entry: usize, list: usize) -> Self {
        let text: String = String::from_utf8_lossy(folded).nfd().collect();
        Self {
            text: text.into(),
            entry,
            list,
        }
    }

    pub(super) fn ends_unspaced(&self) -> bool {
        let last = self.text.chars().next_back();
        last.is_some_and(|last| info(last).kind == UNSPACED)
    }
}

/// The terms that share their first `length` bytes.
#[derive(PartialEq)]
struct Beginning {
    terms: Range<usize>,
    length: usize,
}

pub(super) struct LookAlikes {
    /// The numbers of the lists that ask for them.
    pub(super) lists: Vec<usize>,
    terms: Vec<LookAlikeTerm>,
}

/// Where to search.
pub(super) struct Stretch<'a> {
    pub(super) folded: &'a Folded,
    /// From the starting point to the end of the text that is final.
    pub(super) range: Range<usize>,
    /// No text will follow.
    pub(super) is_last: bool,
}

impl LookAlikes {
    pub(super) fn new(lists: Vec<usize>, mut terms: Vec<LookAlikeTerm>) -> Self {
        terms.sort_unstable_by(|a, b| a.text.cmp(&b.text));
        Self { lists, terms }
    }

    /// The terms of `lists` that the stretch begins with, each with its place, whatever stands
    /// around it. `None` if later text could still change them.
    pub(super) fn find(
        &self,
        lists: &[bool],
        stretch: &Stretch<'_>,
    ) -> Option<Vec<(&LookAlikeTerm, Range<usize>)>> {
        let Stretch { folded, range, .. } = stretch;
        let mut found = Vec::new();
        let mut open = vec![Beginning {
            terms: 0..self.terms.len(),
            length: 0,
        }];
        // Marks on the space before a word.
        let start = folded.skip_marks(range.start, range.end);
        let mut at = start;
        let mut spaces = 0;
        while at < range.end && !open.is_empty() {
            let end = folded.skip_marks(folded.end_of_char(at), range.end);
            let letter = String::from_utf8_lossy(&folded.text[at..end]);
            let is_space = letter.starts_with(' ');
            spaces = if is_space { spaces + 1 } else { 0 };
            if !(2..=MAX_SPACES).contains(&spaces) {
                self.read_letter(&mut open, &letter, folded.written_at(at));
            }
            for beginning in &open {
                let terms = self.terms[beginning.terms.clone()].iter();
                for term in terms.take_while(|term| term.text.len() == beginning.length) {
                    if lists[term.list] {
                        found.push((term, start..end));
                    }
                }
            }
            at = end;
        }
        let may_go_on = !stretch.is_last && open.iter().any(|it| self.concerns(lists, it));
        (!may_go_on).then_some(found)
    }

    /// Goes on by one letter with its marks. `written` is that letter before it was folded.
    fn read_letter(&self, open: &mut Vec<Beginning>, letter: &str, written: Option<char>) {
        let mut other_readings = written.map_or(&[][..], readings);
        for part in letter.nfd() {
            let mut longer = Vec::new();
            for beginning in open.iter() {
                longer.extend(self.follow(beginning, part.encode_utf8(&mut [0; 4])));
                for reading in other_readings {
                    longer.extend(self.follow(beginning, reading));
                }
            }
            other_readings = &[];
            if !is_combining_mark(part) {
                open.clear();
            }
            for beginning in longer {
                if !open.contains(&beginning) {
                    open.push(beginning);
                }
            }
        }
    }

    /// What the beginning becomes with `next` after it, if any term goes on so.
    fn follow(&self, beginning: &Beginning, next: &str) -> Option<Beginning> {
        let length = beginning.length;
        let terms = &self.terms[beginning.terms.clone()];
        let before = terms.partition_point(|term| term.text[length..] < *next);
        let count = terms[before..].partition_point(|term| term.text[length..].starts_with(next));
        let first = beginning.terms.start + before;
        (count > 0).then_some(Beginning {
            terms: first..first + count,
            length: length + next.len(),
        })
    }

    fn concerns(&self, lists: &[bool], beginning: &Beginning) -> bool {
        let terms = &self.terms[beginning.terms.clone()];
        terms.len() > MAX_SKIPPED || terms.iter().any(|term| lists[term.list])
    }
}
