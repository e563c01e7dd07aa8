//! The folded terms of all lists of a policy, sorted, so that a text is searched once however many lists apply.

use std::ops::Range;

use memchr::memmem;

use super::fold::{Folded, Mode};
use super::look_alikes::{LookAlikeTerm, LookAlikes};
use super::prefilter::{Key, TermPrefilter};
use super::resemblance::can_be_read_in;

/// The longest term, in bytes. It bounds the work at one position and what a stream holds back.
const MAX_TERM: usize = 1024;
/// How many terms of other lists are passed over before a text counts as a possible beginning anyway.
const MAX_SKIPPED: usize = 64;

/// What a list says about a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Forbidden,
    Required,
    Allowed,
}

/// A term by its place: the list's number in the policy, and its own among the list's terms of that use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Term {
    pub(crate) list: usize,
    pub(crate) usage: Use,
    pub(crate) index: usize,
}

pub(super) struct Entry {
    bytes: Range<usize>,
    /// The longest earlier entry that this one begins with.
    parent: Option<usize>,
    pub(super) term: Term,
    /// It ended in `*`.
    pub(super) open_ended: bool,
}

#[derive(Default)]
pub(crate) struct MatcherBuilder {
    bytes: Vec<u8>,
    entries: Vec<(Entry, Key)>,
    folded: Folded,
    look_alike_lists: Vec<usize>,
}

impl MatcherBuilder {
    /// Has a list's terms found in look-alike letters too. Lists must come in their order.
    pub(crate) fn match_look_alikes(&mut self, list: usize) {
        self.look_alike_lists.push(list);
    }

    /// Adds a term, or says what is wrong with it.
    pub(crate) fn add(&mut self, term: Term, spelling: &str) -> Result<(), String> {
        if spelling.len() > MAX_TERM {
            return Err(format!(
                "a term is longer than {MAX_TERM} bytes; write one term a line"
            ));
        }
        self.folded.clear();
        self.folded.push(spelling, 0, Mode::Rendered);
        let Folded { text, kinds, .. } = &self.folded;
        if text.iter().all(|byte| matches!(byte, b'*' | b' ')) {
            return Err(format!(
                "the term {spelling:?} has nothing to match; remove it or add the letters before `*`"
            ));
        }
        let start = text.len() - text.trim_ascii_start().len();
        let open_ended = text.trim_ascii_end().ends_with(b"*");
        let end = text.trim_ascii_end().len() - usize::from(open_ended);
        let bytes = self.bytes.len()..self.bytes.len() + end - start;
        self.bytes.extend_from_slice(&text[start..end]);
        let entry = Entry {
            bytes,
            parent: None,
            term,
            open_ended,
        };
        let key = Key::of(&kinds[start..end], open_ended);
        self.entries.push((entry, key));
        Ok(())
    }

    pub(crate) fn build(self) -> Matcher {
        let Self {
            mut bytes,
            entries,
            look_alike_lists,
            ..
        } = self;
        bytes.shrink_to_fit();
        let text = |entry: &Entry| &bytes[entry.bytes.clone()];
        let mut prefilter = TermPrefilter::with_capacity(entries.len());
        for (entry, key) in &entries {
            prefilter.insert(text(entry), *key);
        }

        let mut entries: Vec<Entry> = entries.into_iter().map(|(entry, _)| entry).collect();
        let identity = |entry: &Entry| {
            (
                text(entry),
                entry.open_ended,
                entry.term.list,
                entry.term.usage,
            )
        };
        entries.sort_unstable_by(|a, b| {
            identity(a)
                .cmp(&identity(b))
                .then(a.term.index.cmp(&b.term.index))
        });
        entries.dedup_by(|later, first| identity(later) == identity(first));
        entries.shrink_to_fit();
        for at in 1..entries.len() {
            let mut earlier = std::iter::successors(Some(at - 1), |&before| entries[before].parent);
            entries[at].parent =
                earlier.find(|&before| text(&entries[at]).starts_with(text(&entries[before])));
        }
        let mut look_alike_terms = Vec::new();
        for (at, entry) in entries.iter().enumerate() {
            if look_alike_lists.binary_search(&entry.term.list).is_ok() {
                look_alike_terms.push(LookAlikeTerm::new(text(entry), at, entry.term.list));
            }
        }
        Matcher {
            look_alikes: LookAlikes::new(look_alike_lists, look_alike_terms),
            heads: entries.iter().map(|entry| head_of(text(entry))).collect(),
            bytes,
            entries,
            prefilter,
        }
    }
}

/// The first bytes of a text as a number. A smaller number means a text that sorts earlier.
fn head_of(text: &[u8]) -> u64 {
    let mut head = [0; 8];
    let length = text.len().min(head.len());
    head[..length].copy_from_slice(&text[..length]);
    u64::from_be_bytes(head)
}

pub(crate) struct Matcher {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// The head of each entry. They lie close together, and settle most steps of a binary search.
    heads: Vec<u64>,
    pub(super) prefilter: TermPrefilter,
    pub(super) look_alikes: LookAlikes,
}

impl Matcher {
    /// The terms that count: of several that fold alike in one list, the first.
    pub(crate) fn terms(&self) -> impl Iterator<Item = Term> {
        self.entries.iter().map(|entry| entry.term)
    }

    /// The forbidden terms that an exception of their own list covers wherever they occur.
    pub(crate) fn voided_terms(&self) -> Vec<Term> {
        let mut voided = Vec::new();
        for alike in self.entries.chunk_by(|a, b| self.text(a) == self.text(b)) {
            for exception in alike.iter().filter(|it| it.term.usage == Use::Allowed) {
                for ban in alike.iter().filter(|it| it.term.usage == Use::Forbidden) {
                    if ban.term.list == exception.term.list
                        && (exception.open_ended || !ban.open_ended)
                    {
                        voided.push(ban.term);
                    }
                }
            }
        }
        voided
    }

    /// Whether a term is part of an exception of its list.
    pub(super) fn is_part_of(&self, exception: &Entry, ban: &Entry) -> bool {
        let list = ban.term.list;
        let (exception, ban) = (self.text(exception), self.text(ban));
        if memmem::find(exception, ban).is_some() {
            return true;
        }
        let utf8 = String::from_utf8_lossy;
        self.look_alikes.lists.contains(&list) && can_be_read_in(&utf8(exception), &utf8(ban))
    }

    pub(super) fn text(&self, entry: &Entry) -> &[u8] {
        &self.bytes[entry.bytes.clone()]
    }
}

/// A matcher, narrowed to the lists of one call.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(crate) matcher: &'a Matcher,
    /// For each list of the policy, whether it applies.
    pub(crate) lists: &'a [bool],
}

impl<'a> Search<'a> {
    pub(super) fn entry(self, at: usize) -> &'a Entry {
        &self.matcher.entries[at]
    }

    pub(super) fn wants_look_alikes(self) -> bool {
        let lists = &self.matcher.look_alikes.lists;
        lists.iter().any(|&list| self.lists[list])
    }

    /// Where `text` would stand among the entries.
    pub(super) fn place(self, text: &[u8]) -> usize {
        let Matcher { entries, heads, .. } = self.matcher;
        let head = head_of(text);
        let first = heads.partition_point(|&other| other < head);
        if heads.get(first) != Some(&head) {
            return first;
        }
        let alike = heads[first..].partition_point(|&other| other == head);
        first
            + entries[first..first + alike]
                .partition_point(|entry| self.matcher.text(entry) <= text)
    }

    /// Whether `text` is the beginning of a longer term.
    pub(super) fn begins_term(self, place: usize, text: &[u8]) -> bool {
        let longer = self.matcher.entries[place..]
            .iter()
            .take_while(|entry| self.matcher.text(entry).starts_with(text));
        longer
            .enumerate()
            .any(|(skipped, entry)| self.lists[entry.term.list] || skipped == MAX_SKIPPED)
    }

    /// How many bytes of `text` the nearest term of any list begins with.
    pub(super) fn longest_beginning(self, place: usize, text: &[u8]) -> usize {
        let entries = &self.matcher.entries;
        let mut longest = 0;
        for entry in &entries[place.saturating_sub(1)..entries.len().min(place + 1)] {
            let pairs = self.matcher.text(entry).iter().zip(text);
            longest = longest.max(pairs.take_while(|(a, b)| a == b).count());
        }
        longest
    }

    /// Whether a term of any list begins with `text`, and goes on with anything but an ASCII letter.
    pub(super) fn goes_on_with_no_letter(self, text: &[u8]) -> bool {
        let next = |entry: &Entry| {
            self.matcher
                .text(entry)
                .strip_prefix(text)?
                .first()
                .copied()
        };
        let longer = &self.matcher.entries[self.place(text)..];
        let after_letters = longer.partition_point(|it| next(it).is_some_and(|byte| byte <= b'z'));
        let is_no_letter = |at| {
            longer
                .get(at)
                .and_then(next)
                .is_some_and(|byte| !byte.is_ascii_lowercase())
        };
        is_no_letter(0) || is_no_letter(after_letters)
    }

    pub(super) fn has_term_starting_with(self, byte: u8) -> bool {
        let entries = &self.matcher.entries;
        let first = entries.partition_point(|entry| self.matcher.text(entry)[0] < byte);
        self.begins_term(first, &[byte])
    }

    /// The entries that `text` begins with. Each is the one before its place or an ancestor of that.
    pub(super) fn prefixes(self, place: usize, text: &'a [u8]) -> impl Iterator<Item = usize> {
        std::iter::successors(place.checked_sub(1), move |&at| self.entry(at).parent)
            .skip_while(move |&at| !text.starts_with(self.matcher.text(self.entry(at))))
            .filter(move |&at| self.lists[self.entry(at).term.list])
    }
}
