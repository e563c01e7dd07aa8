//! Applies edits to an event's original bytes, so that everything else stays as it was written.

use std::ops::Range;

use bytes::Bytes;

#[cfg(feature = "grpc")]
use super::event::Reencode;
use super::event::{Event, HintPlace, HintSlot, Slot};
use super::json::{Cursor, to_json};
use super::query;
use crate::verdict::Hint;

/// Replaces a range of a text.
#[derive(Clone, PartialEq)]
pub(crate) struct Edit {
    pub(crate) range: Range<usize>,
    pub(crate) with: String,
}

/// Turns edits of a JSON string's text, in order, into edits of the string as it is written.
pub(crate) struct StringEditor<'a> {
    cursor: Cursor<'a>,
    start: usize,
}

impl<'a> StringEditor<'a> {
    /// `inside` is what stands between the quotes, from offset `start` on.
    pub(crate) fn new(inside: &'a [u8], start: usize) -> Self {
        Self {
            cursor: Cursor::new(inside),
            start,
        }
    }

    pub(crate) fn written_edit(&mut self, edit: Edit) -> Edit {
        let start = self.start + self.cursor.seek(edit.range.start);
        let end = self.start + self.cursor.seek(edit.range.end);
        let mut with = to_json(&edit.with);
        with.pop();
        with.remove(0);
        Edit {
            range: start..end,
            with,
        }
    }
}

/// What is to change in one event.
pub(crate) struct Rewrite<'a> {
    /// Edits to the decoded text of slots, each slot's in order. They are made as they are needed,
    /// since they may be very many.
    pub(crate) edits: &'a mut dyn Iterator<Item = (&'a Slot, Vec<Edit>)>,
    /// Empties what spells the text out again.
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
        if let Some(encoder) = &self.encoder {
            return self.reencoded(&**encoder, rewrite.edits);
        }
        let mut raw_edits = Vec::new();
        for (slot, edits) in rewrite.edits {
            self.add_raw_edits(slot, edits, &mut raw_edits);
        }
        if rewrite.drop_token_copies {
            for range in &self.token_copies {
                let empty = if self.raw[range.start] == b'[' {
                    "[]"
                } else {
                    "null"
                };
                raw_edits.push(Edit {
                    range: range.clone(),
                    with: empty.to_owned(),
                });
            }
        }
        if let Some(slot) = &self.hint_slot
            && !rewrite.hints.is_empty()
        {
            raw_edits.push(hints_edit(slot, rewrite.hints));
        }
        if raw_edits.is_empty() {
            return match &self.envelope {
                Some(envelope) => envelope.frame.clone(),
                None => self.raw.clone(),
            };
        }
        raw_edits.sort_by_key(|edit| edit.range.start);
        // A string that is read in two lanes gets the same edit from both.
        raw_edits.dedup();
        let edited = splice(&self.raw, &raw_edits);
        match &self.envelope {
            // The frame has been read before, so this does not fail.
            Some(envelope) => (envelope.reseal)(&envelope.frame, &edited).unwrap_or_default(),
            None => edited.into(),
        }
    }

    /// Turns edits of a slot's decoded text into edits of the event's bytes.
    fn add_raw_edits(&self, slot: &Slot, edits: Vec<Edit>, raw_edits: &mut Vec<Edit>) {
        match slot {
            Slot::Json(inside) => {
                let mut editor = StringEditor::new(&self.raw[inside.clone()], inside.start);
                raw_edits.extend(edits.into_iter().map(|edit| editor.written_edit(edit)));
            }
            Slot::Plain(plain, line_break) => {
                for Edit { range, mut with } in edits {
                    if *line_break != "\n" {
                        with = with.replace('\r', "").replace('\n', line_break);
                    }
                    raw_edits.push(Edit {
                        range: plain.start + range.start..plain.start + range.end,
                        with,
                    });
                }
            }
            Slot::Query(value) => {
                let edited = splice_text(&query::decode(&self.raw[value.clone()]), &edits);
                raw_edits.push(Edit {
                    range: value.clone(),
                    with: query::encode(&edited),
                });
            }
            #[cfg(feature = "grpc")]
            Slot::Field(_) => {}
            Slot::Nowhere => {}
        }
    }

    #[cfg(feature = "grpc")]
    fn reencoded<'a>(
        &self,
        encoder: &dyn Reencode,
        edits: impl Iterator<Item = (&'a Slot, Vec<Edit>)>,
    ) -> Bytes {
        let mut by_number = std::collections::BTreeMap::new();
        for (slot, edits) in edits {
            if let Slot::Field(number) = slot {
                by_number.insert(*number, edits);
            }
        }
        if by_number.is_empty() {
            return self.raw.clone();
        }
        encoder.reencode(&self.raw, self.decoded_len, &mut |number, text| {
            Some(splice_text(text, &by_number.remove(&number)?))
        })
    }
}

fn hints_edit(slot: &HintSlot, hints: &[Hint]) -> Edit {
    let value = format!("{{\"hints\":{}}}", to_json(&hints));
    let with = match slot.place {
        HintPlace::OnlyMember => format!("\"guardrails\":{value}"),
        HintPlace::LastMember => format!(",\"guardrails\":{value}"),
        HintPlace::Value => value,
        HintPlace::NewObject { key, is_only } => {
            let comma = if is_only { "" } else { "," };
            format!("{comma}\"{key}\":{{\"guardrails\":{value}}}")
        }
    };
    Edit {
        range: slot.range.clone(),
        with,
    }
}

/// Applies edits that are sorted by their start. Of overlapping ones, the first replaces them all.
pub(crate) fn splice(original: &[u8], edits: &[Edit]) -> Vec<u8> {
    // Outgrowing the original by one byte would copy all of it.
    let growth = |edit: &Edit| edit.with.len().saturating_sub(edit.range.len());
    let mut spliced = Vec::with_capacity(original.len() + edits.iter().map(growth).sum::<usize>());
    let mut from = 0;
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
