//! Finds the numbers of JSON that stands in a text, also of JSON inside its strings.
//!
//! A masked number must become a string, with quotes escaped as its place needs. Only the text from its beginning
//! tells that place, so this reads all of it, a byte at a time and in constant memory.

use std::ops::Range;
use std::sync::LazyLock;

use super::mask::MASK;

/// How many strings deep JSON is followed. Deeper down a number gets the bare mask.
const MAX_LEVELS: usize = 12;

pub(super) struct Number {
    pub(super) range: Range<usize>,
    /// How many strings enclose it.
    level: usize,
}

impl Number {
    /// The mask as a JSON string.
    pub(super) fn mask(&self) -> &'static str {
        static QUOTED: LazyLock<[String; MAX_LEVELS]> = LazyLock::new(|| {
            std::array::from_fn(|level| {
                let escape = "\\".repeat((1 << level) - 1);
                format!("{escape}\"{MASK}{escape}\"")
            })
        });
        &QUOTED[self.level]
    }
}

#[derive(Default)]
pub(super) struct JsonNumbers {
    /// The text itself, then the content of the string that is open in it, and so on.
    levels: [Level; MAX_LEVELS],
    /// The number that is being written.
    open: Option<Number>,
}

#[derive(Clone, Copy, Default)]
struct Level {
    place: Place,
    /// How many arrays and objects are open.
    depth: u16,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Elsewhere,
    BeforeValue,
    /// In a number, a literal or a word of prose.
    Word {
        after_digit: bool,
    },
    String,
    /// After a backslash in a string.
    Escape,
    /// After `\u` and so many digits.
    Unicode {
        digits: u8,
        value: u8,
    },
    StringJustClosed,
    AfterString,
}

impl JsonNumbers {
    /// Reads the byte at `offset`, and returns the number that it ends.
    pub(super) fn read(&mut self, byte: u8, offset: usize) -> Option<Number> {
        if is_numeric(byte)
            && let Some(open) = &mut self.open
        {
            open.range.end = offset + 1;
            return None;
        }
        let ended = self.open.take();
        let mut byte = byte;
        for level in 0..MAX_LEVELS {
            let was = self.levels[level].place;
            if was == Place::BeforeValue && matches!(byte, b'0'..=b'9' | b'-') {
                let range = offset..offset + 1;
                self.open = Some(Number { range, level });
            }
            let content = self.levels[level].read(byte);
            if was == Place::String && !self.levels[level].is_in_string() {
                self.levels[level + 1..].fill(Level::default());
            }
            let Some(content) = content else { break };
            byte = content;
        }
        ended
    }

    /// Where the number begins that is being written.
    pub(super) fn open_from(&self) -> Option<usize> {
        self.open.as_ref().map(|number| number.range.start)
    }

    /// The number with which the text ends.
    pub(super) fn finish(&mut self) -> Option<Number> {
        self.open.take()
    }
}

pub(super) fn is_numeric(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')
}

impl Level {
    fn is_in_string(self) -> bool {
        matches!(
            self.place,
            Place::String | Place::Escape | Place::Unicode { .. }
        )
    }

    /// Returns the byte that the open string gains.
    fn read(&mut self, byte: u8) -> Option<u8> {
        match (self.place, byte) {
            (Place::String, b'"') => self.place = Place::StringJustClosed,
            (Place::String, b'\\') => self.place = Place::Escape,
            // No JSON string has a line break, so the quote was prose.
            (Place::String, b'\n') => *self = Self::default(),
            (Place::String, _) => return Some(byte),
            (Place::Escape, b'u') => {
                self.place = Place::Unicode {
                    digits: 0,
                    value: 0,
                }
            }
            (Place::Escape, _) => {
                self.place = Place::String;
                return Some(match byte {
                    b'n' => b'\n',
                    b'r' | b't' => b' ',
                    other => other,
                });
            }
            (Place::Unicode { digits, value }, _) => return self.read_unicode(digits, value, byte),
            // The quote seemed to close a string but opened one, as in `r#"{"card": 1}"#`.
            (Place::StringJustClosed, b'A'..=b'Z' | b'a'..=b'z') => self.place = Place::String,
            _ => self.read_syntax(byte),
        }
        None
    }

    fn read_unicode(&mut self, digits: u8, value: u8, byte: u8) -> Option<u8> {
        let digit = char::from(byte).to_digit(16).unwrap_or(0) as u8;
        // What is beyond ASCII means nothing to JSON, so one such byte stands for all of it.
        let value = if value >= 8 { 0x80 } else { value << 4 | digit };
        if digits == 3 {
            self.place = Place::String;
            return Some(value);
        }
        self.place = Place::Unicode {
            digits: digits + 1,
            value,
        };
        None
    }

    fn read_syntax(&mut self, byte: u8) {
        let in_word = matches!(self.place, Place::Word { .. });
        let after_string = matches!(self.place, Place::StringJustClosed | Place::AfterString);
        self.place = match byte {
            b' ' | b'\t' | b'\r' | b'\n' if after_string => Place::AfterString,
            b' ' | b'\t' | b'\r' | b'\n' if in_word => Place::Elsewhere,
            b' ' | b'\t' | b'\r' | b'\n' => self.place,
            // Inches
            b'"' if self.place == (Place::Word { after_digit: true }) => Place::Elsewhere,
            b'"' => Place::String,
            b':' if after_string => Place::BeforeValue,
            b',' if self.depth > 0 => Place::BeforeValue,
            // After a word it is an index.
            b'[' if !in_word => {
                self.depth = self.depth.saturating_add(1);
                Place::BeforeValue
            }
            b'{' => {
                self.depth = self.depth.saturating_add(1);
                Place::Elsewhere
            }
            b']' | b'}' => {
                self.depth = self.depth.saturating_sub(1);
                Place::Elsewhere
            }
            _ => {
                let begins_value =
                    self.place == Place::BeforeValue && b"-0123456789tfnNI".contains(&byte);
                let is_word = byte.is_ascii_alphanumeric() || byte == b'_';
                if !(begins_value || (in_word && is_word)) {
                    self.depth = 0;
                }
                if is_word || begins_value {
                    Place::Word {
                        after_digit: byte.is_ascii_digit(),
                    }
                } else {
                    Place::Elsewhere
                }
            }
        };
    }
}
