//! One set of patterns as an anchored DFA, and the runs of it that are alive in a text.

use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::primitives::StateID;
use regex_automata::util::start;
use regex_automata::{Anchored, Input, MatchKind, meta};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind, Look, Repetition};

use super::candidate::Candidate;
use super::catalogue::RULES;
use super::confirm::confirm;
use super::mask::{MASK, Mask, ends_with_escape, escape_rest};
use super::personal::Personal;
use super::prefilter::SecretPrefilter;
use super::private_key;

/// The most memory that one pattern may take, compiled or while it is compiled.
const MAX_BYTES: usize = 8 << 20;
/// How many bytes before a match its confirmation may read.
pub(super) const CONTEXT: usize = 32;

#[derive(Clone, Copy)]
enum Set {
    /// Pattern `2n` is the lead of rule `n`, and pattern `2n + 1` the whole rule.
    Catalogue,
    PrivateKey,
    Personal(Personal),
    /// As in any regex search, its matches do not overlap.
    Operator,
}

pub(super) struct Automaton {
    set: Set,
    dfa: dense::DFA<Vec<u32>>,
    /// The start state after each byte, then the one at the beginning of a text.
    starts: Vec<StateID>,
    /// Matches wherever a run can come to anything.
    finder: meta::Regex,
    /// For the catalogue, whose leads have no literal that `finder` could skip to.
    prefilter: Option<SecretPrefilter>,
}

/// An attempt to match from one position. Offsets count from the beginning of the whole text.
#[derive(Clone, Copy)]
pub(super) struct Run {
    state: StateID,
    pub(super) start: usize,
    /// Where the body begins, once the lead is complete.
    body: Option<usize>,
    longest: Option<Longest>,
}

#[derive(Clone, Copy)]
struct Longest {
    rule: usize,
    body: usize,
    end: usize,
}

impl Run {
    /// The first offset that this run might mask.
    pub(super) fn holds_from(&self) -> Option<usize> {
        self.longest.map(|longest| longest.body).or(self.body)
    }
}

/// The end of a text: `text` begins at offset `base`.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub(super) text: &'a str,
    pub(super) base: usize,
}

impl Automaton {
    pub(super) fn catalogue() -> Self {
        let whole = RULES.iter().flat_map(|rule| {
            [
                rule.lead.to_owned(),
                format!("(?:{})(?:{})", rule.lead, rule.body),
            ]
        });
        Self::built_in(Set::Catalogue, whole)
    }

    pub(super) fn private_key() -> Self {
        Self::built_in(Set::PrivateKey, [private_key::BEGIN.to_owned()])
    }

    pub(super) fn personal(kind: Personal) -> Self {
        Self::built_in(Set::Personal(kind), [kind.pattern().to_owned()])
    }

    /// Compiles an operator's pattern, or says what is wrong with it.
    pub(super) fn operator(pattern: &str) -> Result<Self, String> {
        let hir = regex_syntax::parse(pattern).map_err(|error| {
            let report = error.to_string();
            format!(
                "is not a valid regex: {}",
                report.rsplit("error: ").next().unwrap_or_default()
            )
        })?;
        if hir.properties().maximum_len() == Some(0) || hir.properties().minimum_len().is_none() {
            return Err(
                "can match nothing but the empty string; write what is to be masked".to_owned(),
            );
        }
        Self::new(Set::Operator, &[map_looks(&hir, |look| Hir::look(ascii_look(look)))]).ok_or_else(|| {
            "is too large; use shorter repetitions, or ASCII classes such as [A-Za-z0-9] in place of \\w".to_owned()
        })
    }

    fn built_in(set: Set, patterns: impl IntoIterator<Item = String>) -> Self {
        let parse = |pattern: String| {
            ParserBuilder::new()
                .unicode(false)
                .utf8(false)
                .build()
                .parse(&pattern)
                .ok()
        };
        let patterns: Option<Vec<Hir>> = patterns.into_iter().map(parse).collect();
        patterns
            .and_then(|patterns| Self::new(set, &patterns))
            .expect("the built-in patterns compile")
    }

    fn new(set: Set, patterns: &[Hir]) -> Option<Self> {
        let kind = if matches!(set, Set::Operator) {
            MatchKind::LeftmostFirst
        } else {
            MatchKind::All
        };
        let dfa = dense_dfa(patterns, kind)?;
        let start = |before| {
            dfa.start_state(
                &start::Config::new()
                    .anchored(Anchored::Yes)
                    .look_behind(before),
            )
            .ok()
        };
        let starts = (0..=u8::MAX)
            .map(Some)
            .chain([None])
            .map(start)
            .collect::<Option<_>>()?;
        // Every other pattern is the catalogue's leads, and the only pattern of any other set.
        let sought = Hir::alternation(
            patterns
                .iter()
                .step_by(2)
                .map(|hir| map_looks(hir, |_| Hir::empty()))
                .collect(),
        );
        let config = meta::Config::new().utf8_empty(false).onepass(false);
        let finder = meta::Builder::new()
            .configure(config)
            .build_from_hir(&sought)
            .ok()?;
        let prefilter = match set {
            Set::Catalogue => Some(SecretPrefilter::new(&dfa, start(Some(b' '))?)?),
            _ => None,
        };
        Some(Self {
            set,
            dfa,
            starts,
            finder,
            prefilter,
        })
    }

    /// Feeds the window from index `at` on. With `end`, the text ends there.
    pub(super) fn feed(
        &self,
        runs: &mut Vec<Run>,
        window: Window<'_>,
        mut at: usize,
        end: bool,
        masks: &mut Vec<Mask>,
    ) {
        let bytes = window.text.as_bytes();
        if end
            && runs.is_empty()
            && self
                .prefilter
                .as_ref()
                .is_some_and(|prefilter| !prefilter.admits(&bytes[at..]))
        {
            return;
        }
        let mut step_until = if end { at } else { bytes.len() };
        while at < bytes.len() {
            if runs.is_empty() && at >= step_until {
                let Some(found) = self.finder.search(&Input::new(bytes).range(at..)) else {
                    return;
                };
                at = found.start();
                step_until = found.end();
                if at == bytes.len() {
                    return;
                }
            }
            self.step(runs, window, at, masks);
            at += 1;
        }
        if end {
            for run in runs.iter_mut() {
                run.state = self.dfa.next_eoi_state(run.state);
                self.note_match(run, window.base + at);
            }
            self.drop_overlapped(runs);
        }
        runs.retain(|run| {
            let over = end || self.is_spent(run.state);
            if over {
                self.conclude(run, window, masks);
            }
            !over
        });
    }

    /// Moves the bodies of e-mail runs that have no `@` yet to the window's end.
    pub(super) fn let_words_go(&self, runs: &mut [Run], window: Window<'_>) -> bool {
        let end = Some(window.base + window.text.len());
        let is_word = |run: &&mut Run| {
            matches!(self.set, Set::Personal(Personal::Email))
                && run.body != end
                && !window.text.as_bytes()[run.start - window.base..].contains(&b'@')
        };
        let mut any = false;
        for run in runs.iter_mut().filter(is_word) {
            run.body = end;
            any = true;
        }
        any
    }

    fn step(&self, runs: &mut Vec<Run>, window: Window<'_>, at: usize, masks: &mut Vec<Mask>) {
        let bytes = window.text.as_bytes();
        let offset = window.base + at;
        let state = self.start_state(&bytes[..at]);
        if !self
            .dfa
            .is_dead_state(self.dfa.next_state(state, bytes[at]))
        {
            let body = (!matches!(self.set, Set::Catalogue)).then_some(offset);
            runs.push(Run {
                state,
                start: offset,
                body,
                longest: None,
            });
        }
        for run in runs.iter_mut() {
            run.state = self.dfa.next_state(run.state, bytes[at]);
            self.note_match(run, offset);
        }
        self.drop_overlapped(runs);
        let mut kept = 0;
        for index in 0..runs.len() {
            let run = runs[index];
            let twins = || {
                runs[..kept]
                    .iter()
                    .filter(|earlier| earlier.state == run.state)
                    .count()
            };
            if self.dfa.is_dead_state(run.state) || twins() >= self.max_twins() {
                self.conclude(&run, window, masks);
            } else {
                runs[kept] = run;
                kept += 1;
            }
        }
        runs.truncate(kept);
    }

    /// How many runs may share a state. An earlier one will match whatever a later one would, and more. But a
    /// credential can stand inside what turns out to be none, such as a link after `password:`.
    fn max_twins(&self) -> usize {
        if matches!(self.set, Set::Catalogue) {
            4
        } else {
            1
        }
    }

    fn start_state(&self, before: &[u8]) -> StateID {
        let previous = match before {
            [] => return self.starts[256],
            _ if ends_with_escape(before) => b' ',
            [.., b'%', b'2' | b'3', _] => b' ',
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
        let patterns = (0..self.dfa.match_len(run.state))
            .map(|n| self.dfa.match_pattern(run.state, n).as_usize());
        let is_lead =
            |pattern: &usize| matches!(self.set, Set::Catalogue) && pattern.is_multiple_of(2);
        if patterns.clone().any(|pattern| is_lead(&pattern)) {
            run.body = Some(end);
            run.longest = None;
        } else if let (Some(pattern), Some(body)) =
            (patterns.min(), run.body.filter(|&body| body < end))
        {
            run.longest = Some(Longest {
                rule: pattern / 2,
                body,
                end,
            });
        }
    }

    fn drop_overlapped(&self, runs: &mut Vec<Run>) {
        if matches!(self.set, Set::Operator) {
            let mut covered = 0;
            runs.retain(|run| {
                let free = run.start >= covered;
                if free && let Some(longest) = run.longest {
                    covered = longest.end;
                }
                free
            });
        }
    }

    /// Whether the run only lives to show its match. Waiting for it to die would delay a stream by a byte.
    fn is_spent(&self, state: StateID) -> bool {
        self.dfa.is_match_state(state)
            && !self.dfa.is_match_state(self.dfa.next_eoi_state(state))
            && (0..=u8::MAX).all(|byte| self.dfa.is_dead_state(self.dfa.next_state(state, byte)))
    }

    #[inline]
    fn conclude(&self, run: &Run, window: Window<'_>, masks: &mut Vec<Mask>) {
        if let Some(longest) = run.longest
            && let Some(mask) = self.confirmed(run.start, longest, window)
        {
            masks.push(mask);
        }
    }

    fn confirmed(&self, start: usize, longest: Longest, window: Window<'_>) -> Option<Mask> {
        let [start, body, end] =
            [start, longest.body, longest.end].map(|offset| offset - window.base);
        let candidate = Candidate {
            before: &window.text.as_bytes()[start.saturating_sub(CONTEXT)..start],
            lead: window.text.get(start..body)?,
            body: window.text.get(body..end)?,
        };
        let secret = match self.set {
            Set::Catalogue => confirm(RULES[longest.rule].check, &candidate)?,
            Set::Personal(kind) => kind.confirm(&candidate)?,
            Set::PrivateKey | Set::Operator => 0..candidate.body.len(),
        };
        let before = &window.text.as_bytes()[start.saturating_sub(CONTEXT)..body];
        let from = secret.start.max(escape_rest(before, candidate.body));
        let range = longest.body + from..longest.body + secret.end;
        (from < secret.end).then(|| Mask { range, with: MASK })
    }
}

fn dense_dfa(patterns: &[Hir], kind: MatchKind) -> Option<dense::DFA<Vec<u32>>> {
    let config = thompson::Config::new()
        .utf8(false)
        .nfa_size_limit(Some(MAX_BYTES))
        .which_captures(thompson::WhichCaptures::None);
    let nfa = thompson::Compiler::new()
        .configure(config)
        .build_many_from_hir(patterns)
        .ok()?;
    let config = dense::Config::new()
        .match_kind(kind)
        .start_kind(StartKind::Anchored)
        .accelerate(false);
    let config = config
        .dfa_size_limit(Some(MAX_BYTES))
        .determinize_size_limit(Some(MAX_BYTES));
    dense::Builder::new()
        .configure(config)
        .build_from_nfa(&nfa)
        .ok()
}

fn map_looks(hir: &Hir, map: fn(Look) -> Hir) -> Hir {
    let all = |parts: &[Hir]| parts.iter().map(|part| map_looks(part, map)).collect();
    match hir.kind() {
        HirKind::Look(look) => map(*look),
        HirKind::Capture(group) => map_looks(&group.sub, map),
        HirKind::Repetition(it) => Hir::repetition(Repetition::with(it, map_looks(&it.sub, map))),
        HirKind::Concat(parts) => Hir::concat(all(parts)),
        HirKind::Alternation(parts) => Hir::alternation(all(parts)),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) => hir.clone(),
    }
}

/// A DFA knows ASCII word boundaries only. They also hold beside CJK text, as a secret's should.
fn ascii_look(look: Look) -> Look {
    match look {
        Look::WordUnicode => Look::WordAscii,
        Look::WordUnicodeNegate => Look::WordAsciiNegate,
        Look::WordStartUnicode => Look::WordStartAscii,
        Look::WordEndUnicode => Look::WordEndAscii,
        Look::WordStartHalfUnicode => Look::WordStartHalfAscii,
        Look::WordEndHalfUnicode => Look::WordEndHalfAscii,
        other => other,
    }
}
