//! Tells quickly that a text holds no lead, which is true of nearly all texts.
//!
//! A DFA waits for each transition before it can look up the next. Running it over several stretches of the text at
//! once overlaps those waits, which makes it about three times as fast as a search.

use std::collections::HashMap;

use regex_automata::dfa::{Automaton, dense};
use regex_automata::util::primitives::StateID;

const STRETCHES: usize = 8;
/// Nothing is under way.
const IDLE: u16 = 0;
/// A lead has been seen. Nothing leaves this state.
const SEEN: u16 = 1;

/// The next state by state and byte.
pub(super) struct SecretPrefilter(Vec<[u16; 256]>);

impl SecretPrefilter {
    /// From the catalogue's anchored DFA, whose first matches are leads. A state here is the set of its live runs.
    pub(super) fn new(dfa: &dense::DFA<Vec<u32>>, start: StateID) -> Option<Self> {
        let mut states = vec![Vec::new(); 2];
        let mut numbers = HashMap::from([(Vec::new(), IDLE)]);
        let mut table = Vec::new();
        let mut next = Vec::new();
        let bytes: Vec<u8> = (0..=u8::MAX).collect();
        let classes: Vec<_> = bytes
            .chunk_by(|&a, &b| dfa.byte_classes().get(a) == dfa.byte_classes().get(b))
            .collect();
        while let Some(runs) = states.get(table.len()).cloned() {
            let mut row = [SEEN; 256];
            if table.len() == usize::from(SEEN) {
                table.push(row);
                continue;
            }
            for class in &classes {
                next.clear();
                for &run in runs.iter().chain([&start]) {
                    let run = dfa.next_state(run, class[0]);
                    if !dfa.is_dead_state(run) && !next.contains(&run) {
                        next.push(run);
                    }
                }
                let number = if next.is_empty() {
                    IDLE
                } else if next.iter().any(|&run| dfa.is_match_state(run)) {
                    SEEN
                } else if let Some(&known) = numbers.get(&next) {
                    known
                } else {
                    states.push(next.clone());
                    *numbers
                        .entry(next.clone())
                        .or_insert(u16::try_from(states.len() - 1).ok()?)
                };
                row[usize::from(class[0])..][..class.len()].fill(number);
            }
            table.push(row);
        }
        Some(Self(table))
    }

    /// Whether a lead, and a byte after it, may be in the text.
    pub(super) fn admits(&self, text: &[u8]) -> bool {
        let next = |state: u16, byte: u8| self.0[usize::from(state)][usize::from(byte)];
        let length = text.len() / STRETCHES;
        let stretches: [&[u8]; STRETCHES] =
            std::array::from_fn(|number| &text[number * length..][..length]);
        let mut states = [IDLE; STRETCHES];
        for at in 0..length {
            for (state, stretch) in states.iter_mut().zip(stretches) {
                *state = next(*state, stretch[at]);
            }
        }
        // What was under way at a stretch's end is followed into the next one. The last has the rest to itself.
        states.into_iter().zip(1..).any(|(mut state, number)| {
            for &byte in &text[number * length..] {
                if state == SEEN || (state == IDLE && number < STRETCHES) {
                    break;
                }
                state = next(state, byte);
            }
            state == SEEN
        })
    }
}
