//! Reads a text of any length as overlapping windows of tokens.

use super::tokenizer::{Token, Tokenizer};

/// Tokenizing takes some hundred bytes for each byte of text, so it gets at most this much at a time.
const PART_BYTES: usize = 16 << 10;

/// In tokens, without the special ones.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) length: usize,
    /// At most a quarter of the length.
    pub(super) overlap: usize,
}

pub(super) struct Windows<'a> {
    tokenizer: &'a Tokenizer,
    shape: Shape,
    text: &'a str,
    /// How many bytes are tokenized.
    read: usize,
    /// From the start of the current window on.
    tokens: Vec<Token>,
    /// How many of them it has.
    end: Option<usize>,
}

impl<'a> Windows<'a> {
    pub(super) fn new(tokenizer: &'a Tokenizer, shape: Shape, text: &'a str) -> Self {
        Self {
            tokenizer,
            shape,
            text,
            read: 0,
            tokens: Vec::new(),
            end: None,
        }
    }

    /// There is always a first window, even if it is empty.
    pub(super) fn next(
        &mut self,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<&[Token]>, &'static str> {
        if let Some(end) = self.end {
            if end == self.tokens.len() {
                return Ok(None);
            }
            self.tokens.drain(..self.cut_near(end - self.shape.overlap));
        }
        loop {
            if is_cancelled() {
                return Err("the check was cancelled");
            }
            // A token beyond the window shows that it is not the last.
            if self.tokens.len() > self.shape.length || self.read == self.text.len() {
                break;
            }
            let end = self.read + part_length(&self.text[self.read..]);
            self.tokenizer
                .encode(self.text, self.read..end, &mut self.tokens)
                .map_err(|_| "the model's tokenizer failed")?;
            self.read = end;
        }
        let mut end = self.tokens.len();
        if end > self.shape.length {
            end = self.cut_near(self.shape.length);
        }
        self.end = Some(end);
        Ok(Some(&self.tokens[..end]))
    }

    /// A model misreads half a word, so a window starts and ends at white space if there is some just before `latest`.
    fn cut_near(&self, latest: usize) -> usize {
        let earliest = latest - self.shape.overlap / 4;
        (earliest..=latest)
            .rfind(|&index| self.tokens[index - 1].span.end < self.tokens[index].span.start)
            .unwrap_or(latest)
    }
}

/// A part ends before a space, which many tokenizers count to the next word.
fn part_length(rest: &str) -> usize {
    if rest.len() <= PART_BYTES {
        return rest.len();
    }
    let part = &rest[..rest.floor_char_boundary(PART_BYTES)];
    let is_late = |cut: &usize| *cut >= PART_BYTES / 2;
    if let Some(space) = part.rfind(' ').filter(is_late) {
        return space;
    }
    part.rfind(|c: char| !c.is_alphanumeric())
        .filter(is_late)
        .unwrap_or(part.len())
}
