//! One set of patterns as an anchored DFA, and the runs of it that are alive in a text.

use regex_automata::MatchKind;
use regex_automata::dfa::Automaton as _;
use regex_automata::util::primitives::StateID;
use regex_syntax::hir::Hir;

use super::candidate::{CONTEXT, Candidate, Window};
use super::compile::{Dfa, anchored_dfa, start_after};
use super::mask::{MASK, Mask, ends_with_escape, escape_rest};
use super::matches::Match;
use super::set::Set;

/// From this length on, it pays to skip ahead in a piece although its end must be fed byte by byte.
pub(super) const LONG_PIECE: usize = 256;

pub(super) struct Automaton {
    set: Set,
    dfa: Dfa,
    /// The start state after each byte, then the one at the beginning of a text.
    starts: [StateID; 257],
    /// The bytes with which a match can begin.
    first_bytes: [bool; 256],
}

/// An attempt to match from one position. Offsets count from the beginning of the whole text.
#[derive(Clone, Copy)]
pub(super) struct Run {
    state: StateID,
    pub(super) start: usize,
    /// The first offset that this run might mask. A rule has none until its lead is complete.
    pub(super) holds_from: Option<usize>,
    longest: Option<Longest>,
}

#[derive(Clone, Copy)]
struct Longest {
    /// It knows which patterns matched.
    state: StateID,
    end: usize,
}

impl Automaton {
    /// `None` if it would be too large.
    pub(super) fn new(set: Set, patterns: &[Hir]) -> Option<Self> {
        let kind = if matches!(set, Set::Operator) {
            MatchKind::LeftmostFirst
        } else {
            MatchKind::All
        };
        let dfa = anchored_dfa(patterns, kind)?;
        let mut starts = [start_after(&dfa, None)?; 257];
        for byte in 0..=u8::MAX {
            starts[usize::from(byte)] = start_after(&dfa, Some(byte))?;
        }
        let mut distinct = starts.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let first_bytes = std::array::from_fn(|byte| {
            distinct
                .iter()
                .any(|&start| !dfa.is_dead_state(dfa.next_state(start, byte as u8)))
        });
        Some(Self {
            set,
            dfa,
            starts,
            first_bytes,
        })
    }

    /// Feeds the window from index `at` up to `until`, and on for as long as a run is alive. Returns where it stopped.
    #[inline]
    pub(super) fn feed(
        &self,
        runs: &mut Vec<Run>,
        window: &Window<'_>,
        mut at: usize,
        until: usize,
        found: &mut Vec<Match>,
    ) -> usize {
        let bytes = window.text.as_bytes();
        while at < bytes.len() && (at < until || !runs.is_empty()) {
            let byte = bytes[at];
            if !runs.is_empty() {
                self.step(runs, window, byte, window.base + at, found);
            }
            if self.first_bytes[usize::from(byte)] {
                self.start_run(runs, bytes, at, window.base + at);
            }
            at += 1;
        }
        at
    }

    /// Ends the runs that cannot go on after the window. With `end`, the text ends there.
    #[inline]
    pub(super) fn pause(
        &self,
        runs: &mut Vec<Run>,
        window: &Window<'_>,
        end: bool,
        found: &mut Vec<Match>,
    ) {
        if end {
            self.finish(runs, window, found);
        } else if runs.iter().any(|run| self.dfa.is_match_state(run.state)) {
            runs.retain(|run| {
                let is_spent = self.is_spent(run.state);
                if is_spent {
                    self.conclude(run, window, found);
                }
                !is_spent
            });
        }
    }

    /// Lets the runs that are mere words mask from the window's end only, and says whether there was one.
    pub(super) fn let_words_go(&self, runs: &mut [Run], window: &Window<'_>) -> bool {
        let end = Some(window.base + window.text.len());
        let mut any = false;
        for run in runs {
            let text = window.text.get(run.start - window.base..);
            if run.holds_from != end && text.is_some_and(|text| self.set.is_mere_word(text)) {
                run.holds_from = end;
                any = true;
            }
        }
        any
    }

    fn finish(&self, runs: &mut Vec<Run>, window: &Window<'_>, found: &mut Vec<Match>) {
        for run in runs.iter_mut() {
            run.state = self.dfa.next_eoi_state(run.state);
            self.note_match(run, window.base + window.text.len());
        }
        self.drop_overlapped(runs);
        for run in runs.drain(..) {
            self.conclude(&run, window, found);
        }
    }

    #[inline]
    fn start_run(&self, runs: &mut Vec<Run>, bytes: &[u8], at: usize, offset: usize) {
        let state = self
            .dfa
            .next_state(self.start_state(&bytes[..at]), bytes[at]);
        if self.dfa.is_dead_state(state) {
            return;
        }
        let is_futile = bytes
            .get(at + 1)
            .is_some_and(|&next| self.ends_at(runs, state, next));
        if is_futile || self.is_crowded(runs, state) {
            return;
        }
        let holds_from = if matches!(self.set, Set::Rules) {
            None
        } else {
            Some(offset)
        };
        runs.push(Run {
            state,
            start: offset,
            holds_from,
            longest: None,
        });
    }

    /// Whether a new run would not survive its second byte, as most do not: it dies, or is a twin of the oldest.
    #[inline]
    fn ends_at(&self, runs: &[Run], state: StateID, next: u8) -> bool {
        let state = self.dfa.next_state(state, next);
        if self.dfa.is_special_state(state) {
            return self.dfa.is_dead_state(state);
        }
        let is_twin = |oldest: &Run| self.dfa.next_state(oldest.state, next) == state;
        runs.first().is_some_and(is_twin) && self.set.max_twins() == 1
    }

    #[inline]
    fn step(
        &self,
        runs: &mut Vec<Run>,
        window: &Window<'_>,
        byte: u8,
        offset: usize,
        found: &mut Vec<Match>,
    ) {
        // Nearly always there is one run, and it neither matches nor has matched.
        if let [run] = runs.as_mut_slice() {
            let state = self.dfa.next_state(run.state, byte);
            if !self.dfa.is_special_state(state) {
                run.state = state;
                return;
            }
            if self.dfa.is_dead_state(state) && run.longest.is_none() {
                runs.clear();
                return;
            }
        }
        self.step_all(runs, window, byte, offset, found);
    }

    fn step_all(
        &self,
        runs: &mut Vec<Run>,
        window: &Window<'_>,
        byte: u8,
        offset: usize,
        found: &mut Vec<Match>,
    ) {
        for run in runs.iter_mut() {
            run.state = self.dfa.next_state(run.state, byte);
            self.note_match(run, offset);
        }
        self.drop_overlapped(runs);
        let mut kept = 0;
        for index in 0..runs.len() {
            let run = runs[index];
            if self.dfa.is_dead_state(run.state) || self.is_crowded(&runs[..kept], run.state) {
                self.conclude(&run, window, found);
            } else {
                runs[kept] = run;
                kept += 1;
            }
        }
        runs.truncate(kept);
    }

    #[inline]
    fn is_crowded(&self, runs: &[Run], state: StateID) -> bool {
        !runs.is_empty()
            && runs.iter().filter(|run| run.state == state).count() >= self.set.max_twins()
    }

    /// A word also begins after an escape, whose last letter or digit belongs to no word.
    #[inline]
    fn start_state(&self, before: &[u8]) -> StateID {
        let previous = match before {
            [] => return self.starts[256],
            // Nearly always, no escape is near.
            [.., far, _, _, _, near, byte]
                if *far != b'\\' && near.is_ascii_lowercase() && *byte != b'_' =>
            {
                *byte
            }
            _ if ends_with_escape(before) => b' ',
            [.., b'%', b'0' | b'2' | b'3', digit] if digit.is_ascii_hexdigit() => b' ',
            // An underscore, or the end of a terminal's colour code
            [.., b'_'] | [.., b'[' | b'0'..=b'9', b'm'] if !matches!(self.set, Set::Operator) => {
                b' '
            }
            [.., byte] => *byte,
        };
        self.starts[usize::from(previous)]
    }

    /// A DFA shows a match one byte late, so this one ended at `end`, before the byte just read.
    #[inline]
    fn note_match(&self, run: &mut Run, end: usize) {
        if !self.dfa.is_match_state(run.state) {
            return;
        }
        if matches!(self.set, Set::Rules)
            && self
                .patterns(run.state)
                .any(|pattern| pattern.is_multiple_of(2))
        {
            run.holds_from = Some(end);
            run.longest = None;
        } else if run.holds_from.is_some_and(|from| from < end) {
            run.longest = Some(Longest {
                state: run.state,
                end,
            });
        }
    }

    fn patterns(&self, state: StateID) -> impl Iterator<Item = usize> {
        (0..self.dfa.match_len(state)).map(move |n| self.dfa.match_pattern(state, n).as_usize())
    }

    fn drop_overlapped(&self, runs: &mut Vec<Run>) {
        if !matches!(self.set, Set::Operator) {
            return;
        }
        let mut covered = 0;
        runs.retain(|run| {
            let free = run.start >= covered;
            if free && let Some(longest) = run.longest {
                covered = longest.end;
            }
            free
        });
    }

    /// Whether the run only lives to show its match. Waiting for it to die would delay a stream by a byte.
    fn is_spent(&self, state: StateID) -> bool {
        self.dfa.is_match_state(state)
            && !self.dfa.is_match_state(self.dfa.next_eoi_state(state))
            && (0..=u8::MAX).all(|byte| self.dfa.is_dead_state(self.dfa.next_state(state, byte)))
    }

    #[inline]
    fn conclude(&self, run: &Run, window: &Window<'_>, found: &mut Vec<Match>) {
        if let Some(longest) = run.longest
            && let Some(confirmed) = self.confirmed(run, longest, window)
        {
            found.push(confirmed);
        }
    }

    fn confirmed(&self, run: &Run, longest: Longest, window: &Window<'_>) -> Option<Match> {
        let bytes = window.text.as_bytes();
        let [start, held, end] =
            [run.start, run.holds_from?, longest.end].map(|offset| offset - window.base);
        let body = if matches!(self.set, Set::Rules) {
            held
        } else {
            start
        };
        let context = start.saturating_sub(CONTEXT);
        let candidate = Candidate {
            name: window.name,
            before: &bytes[context..start],
            lead: window.text.get(start..body)?,
            body: window.text.get(body..end)?,
            after: bytes.get(end).copied(),
        };
        let secret = self
            .patterns(longest.state)
            .find_map(|pattern| self.set.confirm(pattern, &candidate))?;
        let after_escape = body + escape_rest(&bytes[context..body], candidate.body);
        let from = (body + secret.start).max(after_escape).max(held);
        let to = body + secret.end;
        // A format's prefix is not masked, but is part of the value.
        let value = if matches!(self.set, Set::Formats(_)) {
            after_escape.max(held)
        } else {
            from
        };
        (from < to).then(|| Match {
            kind: 0,
            value: window.base + value..window.base + to,
            mask: Mask {
                range: window.base + from..window.base + to,
                with: MASK,
            },
        })
    }
}
