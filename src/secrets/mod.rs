//! Finds secrets, personal data and an operator's patterns in a text, whole or piece by piece.
//!
//! All patterns of a set run as one anchored automaton, started anew at every byte. The runs that are still alive say
//! what a stream must hold back, however long a secret is. Only a few runs may share a state, which keeps the
//! work linear. A whole text or a long piece skips ahead with a quicker search while no run is alive.
//!
//! Patterns are generous. What a pattern cannot say, such as a checksum or that a value is a placeholder, is checked
//! once its run is over.

mod assignment;
mod automaton;
mod candidate;
mod catalogue;
mod code;
mod compile;
mod confirm;
mod detector;
mod format;
mod hidden_text;
mod json_numbers;
mod kind;
mod mask;
mod matches;
mod name;
mod personal;
mod prefilter;
mod private_key;
mod rules;
mod scanner;
mod secret;
mod set;
mod shape;
mod sign_dfa;
mod words;

pub(crate) use detector::Detector;
pub(crate) use kind::{Kind, SECRET};
pub(crate) use mask::{MASK, Mask};
pub(crate) use matches::Match;
pub(crate) use scanner::Scanner;
