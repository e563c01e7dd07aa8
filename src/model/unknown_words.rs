//! For BERT's tokenizer, "Sarah🙂" is one unknown word, so the model never sees the name. A window with such a word is
//! read a second time, without the emoji.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::entities::Entity;
use super::tokenizer::Token;

pub(super) struct SecondReading {
    /// The window's text, with a space for each byte of the symbols in its unknown words.
    pub(super) text: String,
    /// Where that starts in the whole text.
    offset: usize,
    words: Vec<Range<usize>>,
}

impl SecondReading {
    /// `None` if no unknown word has both letters and symbols.
    pub(super) fn of(text: &str, window: &[Token], unknown_word: Option<u32>) -> Option<Self> {
        let mut words = Vec::new();
        for token in window.iter().filter(|token| Some(token.id) == unknown_word) {
            let word = &text[token.span.clone()];
            if word.contains(char::is_alphabetic) && word.contains(is_symbol) {
                words.push(token.span.clone());
            }
        }
        if words.is_empty() {
            return None;
        }
        let offset = window.iter().map(|token| token.span.start).min()?;
        let end = window.iter().map(|token| token.span.end).max()?;
        let mut blanked = String::new();
        for (at, c) in text[offset..end].char_indices() {
            if is_symbol(c) && words.iter().any(|word| word.contains(&(offset + at))) {
                blanked.push_str(&" ".repeat(c.len_utf8()));
            } else {
                blanked.push(c);
            }
        }
        Some(Self {
            text: blanked,
            offset,
            words,
        })
    }

    /// Of the entities `found` in this reading, appends those in the unknown words. For the rest the first one stands.
    pub(super) fn add(&self, found: Vec<Entity>, entities: &mut Vec<Entity>) {
        for entity in found {
            let span = self.offset + entity.span.start..self.offset + entity.span.end;
            if self
                .words
                .iter()
                .any(|word| word.start < span.end && span.start < word.end)
            {
                entities.push(Entity { span, ..entity });
            }
        }
    }
}

fn is_symbol(c: char) -> bool {
    // The selector that makes an emoji colourful counts as a mark.
    !c.is_alphanumeric() && (!is_combining_mark(c) || c == '\u{FE0F}')
}
