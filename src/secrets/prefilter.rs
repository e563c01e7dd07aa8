//! Finds the few places of a whole text where a secret may be, at a cost that does not grow with the catalogue.
//!
//! A *sign* is a short pattern that every secret of some rule or format has: a lead, or the start of a prefix. One
//! table finds them all with one look-up a byte. Each look-up waits for the last, so the table runs over several
//! stretches of the text at once, which overlaps those waits and is about three times as fast.

use std::collections::HashMap;
use std::ops::Range;

use regex_syntax::hir::Hir;

use super::compile::nfa;
use super::sign_dfa::{self, Moves, Next, START_BETWEEN_WORDS, START_IN_WORD};

/// As many as there are registers for.
const STRETCHES: usize = 10;
/// How far each stretch is read into the next. Mostly that ends what was under way.
const OVERLAP: usize = 3;
/// A sign counts as seen once it is further along than this while an earlier one is still under way.
const SHALLOW_BYTES: usize = 3;
/// No power of two, so that the table's rows do not compete for the same lines of the processor's cache.
const MAX_STATES: usize = 4128;
/// Any `u16` is inside the table, even in its last row, so that an index needs no check.
const CELLS: usize = 255 * MAX_STATES + (1 << 16);

// No sign is under way in the first three states. They differ in whether `\b` holds before the next byte.
const BETWEEN_WORDS: u16 = 0;
const IN_WORD: u16 = 1;
/// Perhaps inside `\n`, `\u00e9`, `%2F` or a colour code, after which a word begins. It is safe to start here.
const IN_ESCAPE: u16 = 2;
/// A sign has been seen. Nothing leaves this state.
const SEEN: u16 = 3;

/// The next state by byte and state. The common states have the lowest numbers, and so lie together.
pub(super) struct SecretPrefilter(Box<[u16; CELLS]>);

impl SecretPrefilter {
    /// `None` if the signs need too many states.
    pub(super) fn new(signs: &[Hir]) -> Option<Self> {
        let moves = sign_dfa::moves(&nfa(signs)?);
        let mut table = vec![[SEEN; 256]; usize::from(SEEN) + 1];
        let mut states = States {
            added: Vec::new(),
            shallow: usize::MAX,
            numbers: HashMap::new(),
        };
        for idle in [BETWEEN_WORDS, IN_WORD, IN_ESCAPE] {
            let mut row = std::array::from_fn(|byte| next_idle(idle, byte as u8));
            let start = if idle == IN_WORD {
                START_IN_WORD
            } else {
                START_BETWEEN_WORDS
            };
            states.add_to_row(&mut row, &moves[start])?;
            table[usize::from(idle)] = row;
        }

        let mut depth = 1;
        let mut deeper = states.count();

        while let Some((run, others)) = states.get(table.len()) {
            // States are numbered in the order of the fewest bytes that reach them.
            if table.len() == deeper {
                depth += 1;
                deeper = states.count();
                if depth == SHALLOW_BYTES {
                    states.shallow = deeper;
                }
            }
            let mut row = table[usize::from(others)];
            states.add_to_row(&mut row, &moves[run])?;
            table.push(row);
        }
        let mut by_byte = vec![0; CELLS];
        for (byte, cells) in by_byte.chunks_mut(MAX_STATES).take(256).enumerate() {
            for (state, row) in table.iter().enumerate() {
                cells[state] = row[byte];
            }
        }
        by_byte.try_into().ok().map(Self)
    }

    /// Visits ranges, in order, such that each sign begins in one of them. Returns the first offset at which one may
    /// begin that more text would complete.
    pub(super) fn search(
        &self,
        text: &[u8],
        at: usize,
        mut visit: impl FnMut(Range<usize>),
    ) -> usize {
        let mut read_again = at;
        let mut open_from = text.len();
        let mut look_closer = |stretch: Range<usize>| {
            let start = stretch.start.max(read_again);
            let open = self.locate(text, start..stretch.end, &mut visit);
            read_again = open.end;
            if !open.is_empty() {
                open_from = open.start;
            }
        };
        // A stretch with a sign is read again, so none is long. The shorter ones are for the end of the text.
        let at = self.skim::<96>(text, at, &mut look_closer);
        let at = self.skim::<24>(text, at, &mut look_closer);
        let at = self.skim::<6>(text, at, &mut look_closer);
        look_closer(at..text.len());
        open_from
    }

    /// Reads stretches of `LENGTH` bytes while there are enough, and returns where it stopped.
    fn skim<const LENGTH: usize>(
        &self,
        text: &[u8],
        mut at: usize,
        look_closer: &mut impl FnMut(Range<usize>),
    ) -> usize {
        while text.len() - at >= STRETCHES * LENGTH + OVERLAP {
            let early = self.side_by_side::<LENGTH, OVERLAP>([IN_ESCAPE; STRETCHES], &text[at..]);
            let late = self.side_by_side::<LENGTH, LENGTH>(early, &text[at + OVERLAP..]);
            for (number, state) in late.into_iter().enumerate() {
                // In the same state at the same byte, the next stretch sees all that this one would.
                let is_taken_over = state != SEEN && early.get(number + 1) == Some(&state);
                if !is_taken_over && self.may_see(state, &text[at + LENGTH + OVERLAP..]) {
                    look_closer(at..at + LENGTH);
                }
                at += LENGTH;
            }
        }
        at
    }

    #[inline]
    fn next(&self, state: u16, byte: u8) -> u16 {
        self.0[usize::from(byte) * MAX_STATES + usize::from(state)]
    }

    /// Reads `BYTES` bytes from each of the places that lie `DISTANCE` apart. With constants, no place needs a register.
    #[inline(never)]
    fn side_by_side<const DISTANCE: usize, const BYTES: usize>(
        &self,
        mut states: [u16; STRETCHES],
        text: &[u8],
    ) -> [u16; STRETCHES] {
        let text = &text[..STRETCHES * DISTANCE];
        for at in 0..BYTES {
            for (number, state) in states.iter_mut().enumerate() {
                *state = self.next(*state, text[number * DISTANCE + at]);
            }
        }
        states
    }

    /// Follows what was under way at a stretch's end for a few bytes.
    #[inline]
    fn may_see(&self, mut state: u16, rest: &[u8]) -> bool {
        for &byte in rest.iter().take(16) {
            if state <= SEEN {
                break;
            }
            state = self.next(state, byte);
        }
        state >= SEEN
    }

    /// Visits the signs that begin in a stretch. The result ends where it stopped reading, and is empty unless the text
    /// ends while a sign is under way.
    fn locate(
        &self,
        text: &[u8],
        stretch: Range<usize>,
        visit: &mut impl FnMut(Range<usize>),
    ) -> Range<usize> {
        let mut state = IN_ESCAPE;
        let mut at = stretch.start;
        let mut last_idle = at;
        while at < text.len() && (at < stretch.end || state > SEEN) {
            state = self.next(state, text[at]);
            at += 1;
            if state == SEEN {
                visit(last_idle..at);
                state = IN_ESCAPE;
            }
            if state < SEEN {
                last_idle = at;
            }
        }
        last_idle..at
    }
}

fn next_idle(idle: u16, byte: u8) -> u16 {
    match byte {
        b'\\' | b'[' | b'0'..=b'9' => IN_ESCAPE,
        b'u' | b'a'..=b'f' | b'A'..=b'F' if idle == IN_ESCAPE => IN_ESCAPE,
        b'n' | b'r' | b't' | b'm' if idle == IN_ESCAPE => BETWEEN_WORDS,
        b'a'..=b'z' | b'A'..=b'Z' => IN_WORD,
        _ => BETWEEN_WORDS,
    }
}

/// The states after `SEEN`. Each is a run of the signs' DFA, added to an earlier state that stands for the other runs.
struct States {
    added: Vec<(usize, u16)>,
    /// The states below this number are at most `SHALLOW_BYTES` into a sign.
    shallow: usize,
    numbers: HashMap<(usize, u16), u16>,
}

impl States {
    fn count(&self) -> usize {
        usize::from(SEEN) + 1 + self.added.len()
    }

    fn get(&self, number: usize) -> Option<(usize, u16)> {
        self.added
            .get(number.checked_sub(usize::from(SEEN) + 1)?)
            .copied()
    }

    /// Adds a run with these moves to each state of a row.
    fn add_to_row(&mut self, row: &mut [u16; 256], moves: &Moves) -> Option<()> {
        for (bytes, next) in moves {
            // Neighbouring bytes mostly lead to the same state.
            for alike in row[bytes.clone()].chunk_by_mut(|a, b| a == b) {
                alike.fill(match *next {
                    Next::Sign => SEEN,
                    Next::Run(run) => self.add(run, alike[0])?,
                });
            }
        }
        Some(())
    }

    /// The state with one run more than `others`.
    fn add(&mut self, run: usize, others: u16) -> Option<u16> {
        if others == SEEN || self.has(others, run) {
            return Some(others);
        }
        // Seldom are two signs far along at once. Telling all such pairs apart would take most of the states.
        if usize::from(others) >= self.shallow {
            return Some(SEEN);
        }
        let next = self.count();
        let number = *self.numbers.entry((run, others)).or_insert_with(|| {
            self.added.push((run, others));
            next as u16
        });
        (usize::from(number) < MAX_STATES).then_some(number)
    }

    fn has(&self, mut state: u16, run: usize) -> bool {
        while let Some((known, others)) = self.get(usize::from(state)) {
            if known == run {
                return true;
            }
            state = others;
        }
        false
    }
}
