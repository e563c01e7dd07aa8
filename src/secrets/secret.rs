//! The kind `secret`: the rules, the catalogue of formats and private keys, searched together.

use std::ops::Range;
use std::sync::LazyLock;

use super::automaton::{Automaton, LONG_PIECE, Run};
use super::candidate::Window;
use super::catalogue::{PREFIXED, UNPREFIXED};
use super::compile::parse_built_in;
use super::format::Format;
use super::mask::{MASK, Mask};
use super::matches::Match;
use super::prefilter::SecretPrefilter;
use super::private_key::{self, KeyBlock};
use super::rules::RULES;
use super::set::Set;

/// The longest string that is masked for its name alone.
const MAX_ASSIGNED: usize = 16 << 10;

// The places of the automata. One for all would multiply their states.
const RULE_SET: usize = 0;
const BEGIN_LINES: usize = 1;
const AUTOMATA: usize = 4;

pub(super) struct SecretSearch {
    /// A whole text without a sign needs none of them.
    automata: LazyLock<[Automaton; AUTOMATA]>,
    prefilter: SecretPrefilter,
}

/// What is under way in a text.
#[derive(Default)]
pub(super) struct Progress {
    /// By automaton. The other kinds have only one.
    pub(super) runs: [Vec<Run>; AUTOMATA],
    /// With the offset at which each begins.
    keys: Vec<(usize, KeyBlock)>,
}

impl Progress {
    /// The first offset that might yet be masked.
    #[inline]
    pub(super) fn holds_from(&self) -> usize {
        let mut first = self.keys.first().map_or(usize::MAX, |(start, _)| *start);
        for runs in &self.runs {
            for run in runs {
                first = first.min(run.holds_from.unwrap_or(usize::MAX));
            }
        }
        first
    }

    /// The offset at which the oldest attempt to match began.
    pub(super) fn oldest(&self) -> usize {
        let runs = self.runs.iter().flatten().map(|run| run.start);
        let keys = self.keys.iter().map(|(start, _)| *start);
        runs.chain(keys).min().unwrap_or(usize::MAX)
    }

    fn is_idle(&self) -> bool {
        self.runs.iter().all(Vec::is_empty) && self.keys.is_empty()
    }
}

impl SecretSearch {
    pub(super) fn new() -> Option<Self> {
        let mut signs = vec![private_key::SIGN.to_owned()];
        signs.extend(RULES.iter().map(|rule| rule.lead.to_owned()));
        signs.extend(PREFIXED.iter().chain(UNPREFIXED).map(Format::sign_pattern));
        let search = Self {
            automata: LazyLock::new(|| automata().expect("the built-in patterns compile")),
            prefilter: SecretPrefilter::new(&parse_built_in(&[signs.join("|")])?)?,
        };
        // With optimisation they are quickly built, and then no call should wait for that.
        if !cfg!(debug_assertions) {
            LazyLock::force(&search.automata);
        }
        Some(search)
    }

    /// Feeds the window from index `at` on. With `end`, the text ends there.
    #[inline]
    pub(super) fn feed(
        &self,
        progress: &mut Progress,
        window: &Window<'_>,
        at: usize,
        end: bool,
        found: &mut Vec<Match>,
    ) {
        let mut lines = Vec::new();
        let skips = end || window.text.len() - at >= LONG_PIECE;
        if skips {
            self.feed_signs(progress, window, at, end, found, &mut lines);
            if progress.is_idle() && lines.is_empty() {
                return;
            }
        }
        for (number, (automaton, runs)) in self.automata.iter().zip(&mut progress.runs).enumerate()
        {
            let found = if number == BEGIN_LINES {
                &mut lines
            } else {
                &mut *found
            };
            if !skips {
                automaton.feed(runs, window, at, window.text.len(), found);
            }
            automaton.pause(runs, window, end, found);
        }
        if !lines.is_empty() || !progress.keys.is_empty() {
            read_keys(&mut progress.keys, &lines, window, end, found);
        }
    }

    /// Feeds only what the runs that are alive need, and what surrounds the prefilter's signs.
    fn feed_signs(
        &self,
        progress: &mut Progress,
        window: &Window<'_>,
        at: usize,
        end: bool,
        found: &mut Vec<Match>,
        lines: &mut Vec<Match>,
    ) {
        let bytes = window.text.as_bytes();
        let was_idle = progress.is_idle();
        // How far each automaton has come.
        let mut fed = [at; AUTOMATA];
        let mut last_sign = at;
        let mut feed_around = |sign: Range<usize>| {
            // A format without a prefix begins with the word before its sign.
            let mut word = sign.start;
            while word > last_sign
                && (bytes[word - 1].is_ascii_alphanumeric() || bytes[word - 1] == b'_')
            {
                word -= 1;
            }
            last_sign = sign.end;
            for (number, (automaton, runs)) in
                self.automata.iter().zip(&mut progress.runs).enumerate()
            {
                let (start, found) = match number {
                    RULE_SET => (sign.start, &mut *found),
                    BEGIN_LINES => (
                        sign.start.saturating_sub(private_key::BYTES_BEFORE_SIGN),
                        &mut *lines,
                    ),
                    _ => (word, &mut *found),
                };
                fed[number] = automaton.feed(runs, window, start.max(fed[number]), sign.end, found);
            }
        };
        if !was_idle {
            feed_around(at..at);
        }
        let open_from = self.prefilter.search(bytes, at, &mut feed_around);
        if !end {
            feed_around(open_from..bytes.len());
        }
    }

    pub(super) fn let_words_go(&self, progress: &mut Progress, window: &Window<'_>) -> bool {
        let mut any = false;
        for (automaton, runs) in self.automata.iter().zip(&mut progress.runs) {
            any |= automaton.let_words_go(runs, window);
        }
        any
    }

    /// Whether a member's string would be masked whole if its JSON stood in a text.
    pub(super) fn is_assigned(&self, name: &str, text: &str) -> bool {
        if name.is_empty() || text.len() > MAX_ASSIGNED {
            return false;
        }
        // Most names are no credential's, which shows before the string is copied.
        let mut member = format!("{name}\":\"");
        let mut has_sign = false;
        self.prefilter
            .search(member.as_bytes(), 0, |_| has_sign = true);
        if !has_sign {
            return false;
        }
        let rules = &self.automata[RULE_SET];
        let mut runs = Vec::new();
        let mut found = Vec::new();
        rules.feed(
            &mut runs,
            &Window {
                name: "",
                text: &member,
                base: 0,
            },
            0,
            member.len(),
            &mut found,
        );
        if runs.iter().all(|run| run.holds_from.is_none()) {
            return false;
        }
        let at = member.len();
        member.push_str(&serde_json::Value::from(text).to_string()[1..]);
        let window = Window {
            name: "",
            text: &member,
            base: 0,
        };
        rules.feed(&mut runs, &window, at, at, &mut found);
        rules.pause(&mut runs, &window, true, &mut found);
        found
            .iter()
            .any(|found| found.value == (at..member.len() - 1))
    }
}

fn automata() -> Option<[Automaton; AUTOMATA]> {
    let mut rules = Vec::new();
    for rule in RULES {
        rules.push(rule.lead.to_owned());
        rules.push(format!("(?:{})(?:{})", rule.lead, rule.body));
    }
    let automaton = |set, patterns: Vec<String>| Automaton::new(set, &parse_built_in(&patterns)?);
    let formats = |rows: &'static [Format]| {
        automaton(
            Set::Formats(rows),
            rows.iter().map(Format::pattern).collect(),
        )
    };
    Some([
        automaton(Set::Rules, rules)?,
        automaton(Set::BeginLine, vec![private_key::BEGIN.to_owned()])?,
        formats(PREFIXED)?,
        formats(UNPREFIXED)?,
    ])
}

/// Opens a block for each new `BEGIN` line, reads on in all, and finds those that are over.
fn read_keys(
    keys: &mut Vec<(usize, KeyBlock)>,
    lines: &[Match],
    window: &Window<'_>,
    end: bool,
    found: &mut Vec<Match>,
) {
    for line in lines {
        keys.push((line.value.start, KeyBlock::new(line.value.len())));
    }
    keys.retain_mut(|(start, block)| {
        block.read(&window.text[*start - window.base..], end);
        if block.is_over()
            && let Some(length) = block.length()
        {
            let value = *start..*start + length;
            found.push(Match {
                kind: 0,
                value: value.clone(),
                mask: Mask {
                    range: value,
                    with: MASK,
                },
            });
        }
        !block.is_over()
    });
}
