//! The text of an address that is being written.

use std::borrow::Cow;
use std::ops::Range;

use super::escapes::{Form, Symbol};
use crate::secrets::MASK;

/// How much of an address is kept. It may be longer, but its host must end within this.
const MAX_KEPT: usize = 2048;
/// Becomes the host of an address whose own host has not ended by then.
const TOO_LONG: &str = "@too-long.invalid";

/// At the end of an address in running text, these belong to the sentence.
const PUNCTUATION: &str = ".,:;!?*_~'\"`\\([{。";

/// Where an address ends: in what is kept of it, and in the text.
#[derive(Clone, Copy, Default)]
pub(super) struct End {
    kept: usize,
    offset: usize,
}

#[derive(Clone, Default)]
pub(super) struct Address {
    /// As it was written.
    kept: String,
    is_cut_short: bool,
    /// The form of the tab or line break that `kept` ends with.
    last_break: Option<Form>,
    start: usize,
    pub(super) end: End,
    pub(super) end_before_punctuation: End,
    /// Something follows the slashes after its scheme.
    is_past_slashes: bool,
    /// The offset at which the host has ended in every reading.
    path_start: Option<usize>,
    pub(super) last: Option<char>,
}

impl Address {
    /// Begins anew, with text that the address implies.
    pub(super) fn reset(&mut self, implied: &str) {
        let mut kept = std::mem::take(&mut self.kept);
        implied.clone_into(&mut kept);
        *self = Self {
            kept,
            is_past_slashes: !implied.is_empty(),
            ..Self::default()
        };
    }

    pub(super) fn push(&mut self, symbol: &Symbol<'_>) {
        let c = symbol.char;
        if self.last.is_none() {
            self.start = symbol.range.start;
        }
        let is_break = matches!(c, '\t' | '\n' | '\r');
        let is_slash = matches!(c, '/' | '\\');
        let ends_host =
            matches!(c, '/' | '?' | '#') && matches!(symbol.form, Form::Plain | Form::Backslash);
        let follows_name = self
            .last
            .is_some_and(|last| !matches!(last, ':' | '/' | '\\'));
        if ends_host && (self.is_past_slashes || follows_name) {
            self.path_start.get_or_insert(symbol.range.end);
        }
        self.is_past_slashes |= self.last == Some('/') && !is_slash && !is_break;
        // Browsers skip tabs and line breaks, so a run of them must not use up the room. One in
        // JSON's form is also a backslash and a letter, so the first of those is kept too.
        let is_repeated = match self.last_break {
            Some(form) => is_break && (form == Form::Json || symbol.form != Form::Json),
            None => false,
        };
        if self.kept.len() >= MAX_KEPT {
            self.is_cut_short = true;
        } else if !is_repeated {
            self.kept.push_str(symbol.written);
            self.last_break = is_break.then_some(symbol.form);
        }
        if !is_break {
            self.last = Some(c);
        }
        self.end = End {
            kept: self.kept.len(),
            offset: symbol.range.end,
        };
        if !PUNCTUATION.contains(c) {
            self.end_before_punctuation = self.end;
        } else if self.kept.ends_with(MASK) {
            // A masked secret at the end is part of the address.
            self.end_before_punctuation.offset = self.end.offset;
        }
    }

    /// `None` until it has a character.
    pub(super) fn start(&self) -> Option<usize> {
        self.last.map(|_| self.start)
    }

    pub(super) fn has_path(&self) -> bool {
        self.path_start.is_some()
    }

    pub(super) fn text(&self, end: End) -> Cow<'_, str> {
        if self.is_cut_short && end.kept == self.kept.len() {
            return format!("{}{TOO_LONG}", self.kept).into();
        }
        self.kept[..end.kept].into()
    }

    pub(super) fn range(&self, end: End) -> Range<usize> {
        self.start..end.offset
    }

    /// The part of `range` that has a say in the host.
    pub(super) fn host_range(&self, end: End) -> Range<usize> {
        self.start..self.path_start.unwrap_or(end.offset)
    }
}
