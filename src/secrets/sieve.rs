//! Tells quickly that a text holds no lead, which is true of nearly all texts.
//!
//! A DFA waits for each transition before it can look up the next. Running it over several stretches of the text at
//! once overlaps those waits, which makes it about three times as fast as a search.

use std::collections::HashMap;

use regex_automata::Anchored;
use regex_automata::dfa::{Automaton, dense};
use regex_automata::util::start;

const STRETCHES: usize = 8;
/// Nothing is under way.
const IDLE: u16 = 0;
/// A lead has been seen. Nothing leaves this state.
const SEEN: u16 = 1;

/// The next state by state and byte.
pub(super) struct Sieve(Vec<[u16; 256]>);

impl Sieve {
    /// From an unanchored DFA of the leads.
    pub(super) fn new(dfa: &dense::DFA<Vec<u32>>) -> Option<Self> {
        let idle = dfa.start_state(&start::Config::new().anchored(Anchored::No)).ok()?;
        let (mut states, mut numbers) = (vec![idle, idle], HashMap::from([(idle, IDLE)]));
        let mut table = Vec::new();
        while let Some(&state) = states.get(table.len()) {
            let mut row = [SEEN; 256];
            for byte in (0..=u8::MAX).filter(|_| table.len() != usize::from(SEEN)) {
                let (next, fresh) = (dfa.next_state(state, byte), u16::try_from(states.len()).ok()?);
                if !dfa.is_match_state(next) {
                    row[usize::from(byte)] = *numbers.entry(next).or_insert_with(|| {
                        states.push(next);
                        fresh
                    });
                }
            }
            table.push(row);
        }
        Some(Self(table))
    }

    /// Whether a lead, and a byte after it, may be in the text.
    pub(super) fn admits(&self, text: &[u8]) -> bool {
        let next = |state: u16, byte: u8| self.0[usize::from(state)][usize::from(byte)];
        let length = text.len() / STRETCHES;
        let stretches: [&[u8]; STRETCHES] = std::array::from_fn(|number| &text[number * length..][..length]);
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
