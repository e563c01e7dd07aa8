//! A JSON parser that keeps byte positions, so that edits can be spliced into the original.
//!
//! serde_json refuses half a surrogate pair, and gives positions only by parsing each level again.

mod leaves;
mod parser;
mod scalars;
mod string;
mod value;

pub(crate) use leaves::{Leaf, LeafKind, Leaves, is_json};
pub(super) use parser::{Type, is_blank};
pub(crate) use scalars::{dotted_path, visit_scalars, visit_scalars_of_each};
pub(crate) use string::to_json;
pub(super) use string::{Cursor, code_unit, escaped_json};
pub(super) use value::{Document, Value, lower_case};
