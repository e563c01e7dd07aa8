//! Finds the terms of all lists in a text, whole or piece by piece.
//!
//! Text is *folded* (case, normal form, white space) into a buffer in which a term is a plain run of bytes. At each
//! place where a term may begin, a Bloom filter of first words turns nearly all text away, and a binary search in
//! the sorted terms decides the rest. The same search tells whether the text so far is the beginning of a term,
//! which is exactly what a stream must hold back.
//!
//! Markup must hide nothing, so there are two views of the text: as delivered and as rendered. They are the same
//! almost everywhere, so the rendered one is forked off at a piece of markup and dropped when the two agree again.
//! At a Markdown link, the rendered view forks once more in the same way. Markup that only wraps words needs no fork,
//! unless a term is under way at it.
//!
//! The terms of lists that ask for look-alikes are also in a second table, which a slower search reads at the same
//! starting points. Calls without such a list never reach it.
//!
//! The work at one position is bounded by the longest term, tag and link, so time is linear in the text.

mod chars;
mod fold;
mod lexed;
mod links;
mod look_alikes;
mod matcher;
mod offsets;
mod prefilter;
mod render;
mod rendered;
mod resemblance;
mod scanner;
mod simple_markup;
mod view;
mod words;

pub(crate) use chars::is_invisible;
pub(crate) use matcher::{Matcher, MatcherBuilder, Search, Term, Use};
pub(crate) use scanner::{Hit, Scanner};
pub(crate) use words::has_words;
