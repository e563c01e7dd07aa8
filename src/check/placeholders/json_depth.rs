//! Tells in how many JSON strings a place in a text stands, so that a value can be escaped for it.
//!
//! The text need not be JSON, nor begin where its JSON does. A quote opens a string if it follows
//! `{` or `[`, a comma between brackets, or a quoted key and a colon. So `KEY="…"` and quoted speech
//! are no strings, and `"key": "…"` is one even on its own.

/// JSON in a JSON string in a JSON string is the most that occurs in practice.
const MAX_DEPTH: usize = 4;

#[derive(Default)]
pub(crate) struct JsonDepth {
    /// Each reads what the string of the one before it holds, decoded.
    levels: [Level; MAX_DEPTH],
}

#[derive(Clone, Copy, Default)]
struct Level {
    is_in_string: bool,
    is_after_backslash: bool,
    open_brackets: u32,
    last: Last,
}

/// The last character outside a string, white space aside.
#[derive(Clone, Copy, Default, PartialEq)]
enum Last {
    #[default]
    Other,
    Quote,
    /// A string may follow.
    Opener,
}

impl JsonDepth {
    /// The depth after all that has been read.
    pub(crate) fn depth(&self) -> usize {
        self.levels
            .iter()
            .take_while(|level| level.is_in_string)
            .count()
    }

    pub(crate) fn read(&mut self, text: &str) {
        for byte in text.bytes() {
            self.read_byte(byte);
        }
    }

    fn read_byte(&mut self, mut byte: u8) {
        for depth in 0..MAX_DEPTH {
            let level = &mut self.levels[depth];
            if !level.is_in_string {
                return level.read_outside(byte);
            }
            if level.is_after_backslash {
                level.is_after_backslash = false;
                byte = match byte {
                    b'n' => b'\n',
                    b'r' | b't' => b' ',
                    other => other,
                };
            } else if byte == b'\\' {
                level.is_after_backslash = true;
                return;
            } else if byte == b'"' || byte == b'\n' {
                // No JSON string holds a line break, so what has one was none.
                level.is_in_string = false;
                level.last = if byte == b'"' {
                    Last::Quote
                } else {
                    Last::Other
                };
                return self.levels[depth + 1..].fill(Level::default());
            }
        }
    }
}

impl Level {
    fn read_outside(&mut self, byte: u8) {
        self.last = match byte {
            b' ' | b'\t' | b'\r' | b'\n' => self.last,
            b'"' => {
                self.is_in_string = self.last == Last::Opener;
                Last::Quote
            }
            b'{' | b'[' => {
                self.open_brackets = self.open_brackets.saturating_add(1);
                Last::Opener
            }
            b'}' | b']' => {
                self.open_brackets = self.open_brackets.saturating_sub(1);
                Last::Other
            }
            b',' if self.open_brackets > 0 => Last::Opener,
            b':' if self.last == Last::Quote => Last::Opener,
            _ => Last::Other,
        };
    }
}

/// The value as it is written inside this many JSON strings.
pub(crate) fn escaped(value: &str, depth: usize) -> String {
    let mut text = value.to_owned();
    for _ in 0..depth {
        let quoted = serde_json::Value::from(text).to_string();
        text = quoted[1..quoted.len() - 1].to_owned();
    }
    text
}

/// The reverse of `escaped`, as far as the text has valid escapes.
pub(crate) fn unescaped(written: &str, depth: usize) -> String {
    let mut text = written.to_owned();
    for _ in 0..depth {
        match serde_json::from_str(&format!("\"{text}\"")) {
            Ok(decoded) => text = decoded,
            Err(_) => break,
        }
    }
    text
}
