//! Applies edits to an event's original bytes, so that everything else stays as it was written.

use std::ops::Range;

use bytes::Bytes;

use super::event::{Event, Slot};
use super::json_string::{Cursor, to_json};
use crate::verdict::Hint;

/// Replaces a range of a text.
#[derive(Clone, PartialEq)]
pub(crate) struct Edit {
    pub(crate) range: Range<usize>,
    pub(crate) with: String,
}

/// What is to change in one event.
#[derive(Default)]
pub(crate) struct Rewrite<'a> {
    /// Edits to the decoded text of slots, each slot's in order.
    pub(crate) edits: Vec<(&'a Slot, Vec<Edit>)>,
    pub(crate) drop_token_copies: bool,
    pub(crate) hints: &'a [Hint],
}

impl Event {
    /// The event's bytes after the rewrite: the very same ones if nothing changes.
    pub(crate) fn rewritten(&self, rewrite: Rewrite<'_>) -> Bytes {
        if self.signals.already_delivered {
            return Bytes::new();
        }
        #[cfg(feature = "grpc")]
        if let Some(message) = self.message.as_ref().filter(|_| !rewrite.edits.is_empty()) {
            return message.rewritten(&rewrite.edits);
        }
        let mut raw_edits = Vec::new();
        for (slot, edits) in rewrite.edits {
            match slot {
                Slot::Json(inside) => {
                    let mut cursor = Cursor::new(&self.raw[inside.clone()]);
                    raw_edits.extend(edits.into_iter().map(|Edit { range, with }| {
                        let range = inside.start + cursor.seek(range.start)
                            ..inside.start + cursor.seek(range.end);
                        let quoted = to_json(&with);
                        Edit {
                            range,
                            with: quoted[1..quoted.len() - 1].to_owned(),
                        }
                    }));
                }
                Slot::Plain(plain, line_break) => {
                    raw_edits.extend(edits.into_iter().map(|Edit { range, with }| Edit {
                        range: plain.start + range.start..plain.start + range.end,
                        with: if *line_break == "\n" {
                            with
                        } else {
                            with.replace('\r', "").replace('\n', line_break)
                        },
                    }))
                }
                #[cfg(feature = "grpc")]
                Slot::Field(_) => {}
                Slot::Nowhere => {}
            }
        }
        if rewrite.drop_token_copies {
            raw_edits.extend(self.token_copies.iter().map(|range| {
                Edit {
                    range: range.clone(),
                    with: if self.raw[range.start] == b'[' {
                        "[]"
                    } else {
                        "null"
                    }
                    .to_owned(),
                }
            }));
        }
        if let Some((range, before)) = self
            .hint_slot
            .as_ref()
            .filter(|_| !rewrite.hints.is_empty())
        {
            raw_edits.push(Edit {
                range: range.clone(),
                with: format!("{before}{{\"hints\":{}}}", to_json(&rewrite.hints)),
            });
        }
        if raw_edits.is_empty() {
            return self.raw.clone();
        }
        raw_edits.sort_by_key(|edit| edit.range.start);
        splice(&self.raw, &raw_edits).into()
    }
}

/// Applies edits that are sorted by their start. Of overlapping ones, the first replaces them all.
pub(crate) fn splice(original: &[u8], edits: &[Edit]) -> Vec<u8> {
    let (mut spliced, mut from) = (Vec::with_capacity(original.len()), 0);
    for edit in edits {
        if edit.range.start >= from {
            spliced.extend_from_slice(&original[from..edit.range.start]);
            spliced.extend_from_slice(edit.with.as_bytes());
        }
        from = from.max(edit.range.end);
    }
    spliced.extend_from_slice(&original[from..]);
    spliced
}

/// `splice` for a text, whose edits lie on character boundaries.
pub(crate) fn splice_text(original: &str, edits: &[Edit]) -> String {
    String::from_utf8(splice(original.as_bytes(), edits)).unwrap_or_default()
}
