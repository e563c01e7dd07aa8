//! The prefilter's signs as one anchored DFA, with only the moves that a run survives.
//!
//! Most states have one or two. regex-automata works out all the others too, which in a build without optimisation
//! takes several times as long as all else before the first call.

use std::collections::HashMap;
use std::ops::Range;

use regex_automata::nfa::thompson::{NFA, State, Transition};
use regex_automata::util::primitives::StateID;

/// Where a byte leads.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Sign,
    /// A state, by its number.
    Run(usize),
}

/// The ranges of bytes that a run survives, and where each leads.
pub(super) type Moves = Vec<(Range<usize>, Next)>;

/// The state in which a run begins where `\b` holds before a letter or digit.
pub(super) const START_BETWEEN_WORDS: usize = 0;
pub(super) const START_IN_WORD: usize = 1;

/// The moves of each state. The only assertion that a sign may have is a `\b` before its first letter or digit.
pub(super) fn moves(nfa: &NFA) -> Vec<Moves> {
    let start = [nfa.start_anchored()];
    // Each state stands for a set of the NFA's.
    let mut sets = vec![closure(nfa, &start, true), closure(nfa, &start, false)];
    let mut numbers = HashMap::new();
    let mut all = Vec::new();
    while let Some(set) = sets.get(all.len()) {
        let mut moves = Moves::new();
        for (bytes, targets) in targets_by_bytes(nfa, set) {
            let next = closure(nfa, &targets, false);
            if next
                .iter()
                .any(|&id| matches!(nfa.state(id), State::Match { .. }))
            {
                moves.push((bytes, Next::Sign));
                continue;
            }
            let number = *numbers.entry(next).or_insert_with_key(|next| {
                sets.push(next.clone());
                sets.len() - 1
            });
            moves.push((bytes, Next::Run(number)));
        }
        all.push(moves);
    }
    all
}

/// Cuts the bytes that lead anywhere into ranges that each lead to the same states.
fn targets_by_bytes(nfa: &NFA, set: &[StateID]) -> Vec<(Range<usize>, Vec<StateID>)> {
    let mut transitions: Vec<Transition> = Vec::new();
    for &id in set {
        match nfa.state(id) {
            State::ByteRange { trans } => transitions.push(*trans),
            State::Sparse(sparse) => transitions.extend(&sparse.transitions),
            _ => {}
        }
    }
    let mut cuts = Vec::new();
    for transition in &transitions {
        cuts.extend([
            usize::from(transition.start),
            usize::from(transition.end) + 1,
        ]);
    }
    cuts.sort_unstable();
    cuts.dedup();

    let mut ranges = Vec::new();
    for &[start, end] in cuts.array_windows() {
        let taken = transitions.iter().filter(|it| it.matches_byte(start as u8));
        let targets: Vec<_> = taken.map(|it| it.next).collect();
        if !targets.is_empty() {
            ranges.push((start..end, targets));
        }
    }
    ranges
}

/// The states that read a byte or match, and are reached from these without reading one. They are sorted.
fn closure(nfa: &NFA, from: &[StateID], is_boundary: bool) -> Vec<StateID> {
    let mut open = from.to_vec();
    let mut seen = Vec::new();
    let mut set = Vec::new();
    while let Some(id) = open.pop() {
        if seen.contains(&id) {
            continue;
        }
        seen.push(id);
        match nfa.state(id) {
            State::Union { alternates } => open.extend(alternates),
            State::BinaryUnion { alt1, alt2 } => open.extend([alt1, alt2]),
            State::Look { next, .. } if is_boundary => open.push(*next),
            State::Look { .. } => {}
            _ => set.push(id),
        }
    }
    set.sort_unstable();
    set
}
