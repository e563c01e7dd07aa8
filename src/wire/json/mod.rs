//! A JSON parser that keeps byte positions, so that edits can be spliced into the original.
//!
//! serde_json refuses half a surrogate pair, and gives positions only by parsing each level again.

mod leaves;
mod parser;
mod string;
mod value;

pub(crate) use leaves::{Leaf, LeafKind, Leaves, is_json};
pub(super) use parser::{Type, is_blank};
pub(crate) use string::to_json;
pub(super) use string::{Cursor, code_unit, escaped_json};
pub(super) use value::{Document, Value, lower_case};
