//! Finds secrets in a text, whole or piece by piece.
//!
//! All patterns of a set run as one anchored automaton, started anew at every byte. The runs that are still alive say
//! what a stream must hold back, however long a secret is. Only a few runs may share a state, which keeps the
//! work linear. A whole text skips ahead with an ordinary search while no run is alive.

mod assignment;
mod automaton;
mod candidate;
mod catalogue;
mod confirm;
mod detector;
mod json_numbers;
mod mask;
mod personal;
mod prefilter;
mod private_key;
mod shape;

pub(crate) use detector::{Detector, Scanner};
pub(crate) use mask::{MASK, Mask};
pub(crate) use personal::Personal;
