//! Reads entities and backslash escapes, a character at a time.

use std::ops::Range;

/// The longest name of an entity, with `&` and `;`.
const MAX_ESCAPE: usize = 34;

/// How a character was written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    /// `\` and a punctuation mark.
    Backslash,
    /// `\n`, `\r`, `\t` or `\uXXXX`, which mean something only if the text is JSON.
    Json,
    Entity,
}

/// One character as a reader may see it.
pub(super) struct Symbol<'a> {
    pub(super) char: char,
    pub(super) form: Form,
    pub(super) written: &'a str,
    pub(super) range: Range<usize>,
}

impl Symbol<'_> {
    pub(super) fn is_plain(&self, wanted: char) -> bool {
        self.char == wanted && self.form == Form::Plain
    }

    pub(super) fn is_plain_space(&self) -> bool {
        self.char.is_ascii_whitespace() && self.form == Form::Plain
    }

    /// Whether it is markup, at least to one who has decoded the text as JSON.
    pub(super) fn may_be_markup(&self) -> bool {
        matches!(self.form, Form::Plain | Form::Json)
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    /// What may yet become an escape, and the place of each of its characters. It is ASCII.
    open: String,
    ranges: Vec<Range<usize>>,
}

impl Decoder {
    /// Where the characters begin that it has not passed on.
    pub(super) fn open_from(&self) -> Option<usize> {
        Some(self.ranges.first()?.start)
    }

    pub(super) fn push(&mut self, c: char, range: Range<usize>, out: &mut impl FnMut(&Symbol<'_>)) {
        if !self.open.is_empty() && !self.goes_on_with(c) {
            self.finish(out);
        }
        if self.open.is_empty() && c != '&' && c != '\\' {
            return out(&Symbol {
                char: c,
                form: Form::Plain,
                written: c.encode_utf8(&mut [0; 4]),
                range,
            });
        }
        // A number may have any count of leading zeros.
        if c == '0'
            && matches!(self.open.as_str(), "&#0" | "&#x0" | "&#X0")
            && let Some(last) = self.ranges.last_mut()
        {
            last.end = range.end;
            return;
        }
        self.open.push(c);
        self.ranges.push(range);
        let is_complete = match self.open.as_bytes() {
            [b'\\', b'u', digits @ ..] => digits.len() == 4,
            [b'\\', _] | [b'&', .., b';'] => true,
            _ => false,
        };
        if is_complete {
            self.finish(out);
        }
    }

    /// Passes on what is open: as one symbol if it is an escape, or else as it stands.
    pub(super) fn finish(&mut self, out: &mut impl FnMut(&Symbol<'_>)) {
        if let (Some((char, form)), [first, .., last]) = (decode(&self.open), &self.ranges[..]) {
            out(&Symbol {
                char,
                form,
                written: &self.open,
                range: first.start..last.end,
            });
        } else {
            for (at, char) in self.open.char_indices() {
                out(&Symbol {
                    char,
                    form: Form::Plain,
                    written: &self.open[at..=at],
                    range: self.ranges[at].clone(),
                });
            }
        }
        self.open.clear();
        self.ranges.clear();
    }

    fn goes_on_with(&self, c: char) -> bool {
        match self.open.as_bytes() {
            open if open.len() == MAX_ESCAPE => false,
            [b'\\'] => c.is_ascii_punctuation() || matches!(c, 'n' | 'r' | 't' | 'u'),
            [b'\\', ..] => c.is_ascii_hexdigit(),
            [b'&'] => c == '#' || c.is_ascii_alphabetic(),
            [b'&', b'#'] => c.is_ascii_digit() || matches!(c, 'x' | 'X'),
            [b'&', b'#', b'x' | b'X', ..] => c.is_ascii_hexdigit() || c == ';',
            [b'&', b'#', ..] => c.is_ascii_digit() || c == ';',
            _ => c.is_ascii_alphanumeric() || c == ';',
        }
    }
}

fn decode(escape: &str) -> Option<(char, Form)> {
    match escape.as_bytes() {
        br"\n" => Some(('\n', Form::Json)),
        br"\r" => Some(('\r', Form::Json)),
        br"\t" => Some(('\t', Form::Json)),
        [b'\\', b'u', _, _, _, _] => {
            let code = u32::from_str_radix(&escape[2..], 16).ok()?;
            Some((char::from_u32(code)?, Form::Json))
        }
        [b'\\', mark] if mark.is_ascii_punctuation() => Some((char::from(*mark), Form::Backslash)),
        [b'&', _, ..] => {
            let decoded = htmlize::unescape_attribute(escape);
            let first = decoded.chars().next().filter(|_| decoded != escape)?;
            Some((first, Form::Entity))
        }
        _ => None,
    }
}

/// The text with the escapes of these forms decoded.
pub(super) fn decoded(text: &str, forms: &[Form]) -> String {
    let mut result = String::new();
    let out = &mut |symbol: &Symbol<'_>| match symbol.form {
        form if !forms.contains(&form) => result.push_str(symbol.written),
        // A few entities stand for two characters.
        Form::Entity => result.push_str(&htmlize::unescape_attribute(symbol.written)),
        _ => result.push(symbol.char),
    };
    let mut decoder = Decoder::default();
    for c in text.chars() {
        decoder.push(c, 0..0, out);
    }
    decoder.finish(out);
    result
}
