//! Finds where a private key ends, also if it is cut off or something begins each of its lines.
//!
//! A pattern finds the `BEGIN` line. What follows is read here, since it takes comparing one line with the last.

use std::ops::Range;

use super::shape::is_mixed;

pub(super) const BEGIN: &str = "----[ -]BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?[ -]----";

/// What the prefilter looks for. Rows of dashes are too common, so the first few are left out.
pub(super) const SIGN: &str = "[ -]BEGIN ";
pub(super) const BYTES_BEFORE_SIGN: usize = 4;

const HEADERS: [&str; 5] = [
    "Proc-Type: ",
    "DEK-Info: ",
    "Version: ",
    "Comment: ",
    "Charset: ",
];
const MARKUP_BREAKS: [&str; 5] = ["<br>", "<br/>", "<br />", "&#10;", "&#13;"];
/// Other lines in a row that a block may have: a short last line, and PGP's checksum.
const MAX_OTHER_LINES: u8 = 2;
/// A line with more spaces and punctuation than this is no key's.
const MAX_SIGNS: u8 = 128;
/// The most bytes that may stand before the Base64 of a line.
const MAX_PREFIX: usize = 1024;

/// A block that is being read. Offsets count from the beginning of its `BEGIN` line.
#[derive(Default)]
pub(super) struct KeyBlock {
    read: usize,
    /// Where the line begins, or what is left of it after its Base64.
    line: usize,
    /// The line began with a line break.
    is_new_line: bool,
    /// The spaces and punctuation in the line.
    signs: u8,
    /// The run of Base64 that is being read.
    run: Option<Range<usize>>,
    after_backslash: bool,
    /// The block has more than Base64, white space and the punctuation of string literals.
    has_prefixes: bool,
    has_data: bool,
    other_lines: u8,
    /// What began the last line of the key.
    prefix: Range<usize>,
    /// Where the `BEGIN` line or the last line of the key ends.
    gap: usize,
    /// Where the key ends, as far as is known.
    end: Option<usize>,
    is_over: bool,
}

impl KeyBlock {
    /// After a `BEGIN` line of this length.
    pub(super) fn new(length: usize) -> Self {
        Self {
            read: length,
            line: length,
            gap: length,
            ..Self::default()
        }
    }

    /// Reads on in `text`, which begins with the `BEGIN` line. With `end`, the text ends there.
    pub(super) fn read(&mut self, text: &str, end: bool) {
        while !self.is_over && self.read < text.len() {
            self.read_byte(text, self.read);
            self.read += 1;
        }
        if end && !self.is_over {
            self.end_run(text, b'\n');
            self.end_line(text, text.len());
            self.is_over = true;
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over
    }

    /// How much to mask. A template or a sentence that names a key's first line has nothing.
    pub(super) fn length(&self) -> Option<usize> {
        self.end
    }

    fn read_byte(&mut self, text: &str, at: usize) {
        let byte = text.as_bytes()[at];
        let is_escaped = std::mem::replace(&mut self.after_backslash, byte == b'\\');
        if byte == b'\\' {
            return;
        }
        if is_base64(char::from(byte)) && !(is_escaped && matches!(byte, b'n' | b'r' | b't')) {
            self.run.get_or_insert(at..at).end = at + 1;
            return;
        }
        self.end_run(text, byte);
        if self.is_over {
            return;
        }
        // Inside a character there is nothing to decide.
        let Some(line) = text.get(self.line..=at) else {
            return;
        };
        if byte == b'\n' || (is_escaped && byte == b'n') {
            self.end_line(text, at);
        } else if let Some(markup) = MARKUP_BREAKS.iter().find(|markup| line.ends_with(**markup)) {
            self.end_line(text, at + 1 - markup.len());
            self.line = at + 1;
        } else if let Some(before) = before_marker(line, "END ") {
            let is_key = self.end.is_some()
                || (self.has_data && !self.has_prefixes && is_plain(before.trim_end_matches('-')));
            if is_key && keeps_json(&text[self.gap..self.line + before.trim_end_matches('-').len()])
            {
                self.end = Some(at + 1);
            }
            self.is_over = true;
        } else if before_marker(line, "BEGIN ").is_some() {
            self.is_over = true;
        } else if !byte.is_ascii_whitespace() || !text.as_bytes()[at - 1].is_ascii_whitespace() {
            self.count_sign(text, at);
        }
    }

    /// Gives up on prose and code, so that a stream need not wait for the end of their line.
    fn count_sign(&mut self, text: &str, at: usize) {
        self.signs += 1;
        let is_first_line = !self.is_new_line && !self.has_data;
        let ends_sentence = is_first_line && text[..=at].ends_with(". ");
        if self.signs > MAX_SIGNS || ends_sentence {
            self.end_line(text, at + 1);
            self.is_over = true;
        }
    }

    /// Takes the run that `next` ends as a line of the key, if it is one.
    fn end_run(&mut self, text: &str, next: u8) {
        let Some(range) = self.run.take() else { return };
        let run = &text[range.clone()];
        let prefix = &text[self.line..range.start];
        let is_file =
            matches!(next, b':' | b'_') || (run.contains('/') && matches!(next, b'.' | b'-'));
        self.has_data |= is_data(run);
        if run.len() < 16
            || (run.len() < 40 && is_file)
            || prefix.len() > MAX_PREFIX
            || HEADERS.iter().any(|header| prefix.contains(header))
        {
            return;
        }
        let last = &text[self.prefix.clone()];
        let is_key = if self.end.is_none() {
            (is_data(run) && prefix.trim().is_empty()) || (run.len() >= 40 && is_mixed(run))
        } else if run.len() >= 60 && is_mixed(run) {
            is_blank(prefix) || prefix.matches('"').count() == last.matches('"').count()
        } else {
            let is_alike = after_like_prefix(prefix, last) == Some(prefix.len());
            self.other_lines == 0 && is_alike && (self.is_new_line || is_data(run))
        };
        if is_key && !keeps_json(&text[self.gap..range.start]) {
            self.is_over = true;
        } else if is_key {
            self.gap = range.end;
            self.prefix = self.line..range.start;
            self.end = Some(range.end);
            self.line = range.end;
            self.is_new_line = false;
            self.other_lines = 0;
            self.signs = 0;
        }
    }

    fn end_line(&mut self, text: &str, at: usize) {
        let start = std::mem::replace(&mut self.line, at + 1);
        let was_new_line = std::mem::replace(&mut self.is_new_line, true);
        self.signs = 0;
        let line = text.get(start..at).unwrap_or_default();
        let is_header = self.end.is_none() && HEADERS.iter().any(|header| line.contains(header));
        if is_header || is_blank(line) {
            // After an empty line only a whole line of Base64 continues a key.
            if was_new_line && self.end.is_some() && line.is_empty() && text[..at].ends_with('\n') {
                self.other_lines = self.other_lines.max(1);
            }
            return;
        }
        self.has_prefixes |= !is_plain(line);
        if !was_new_line {
            return;
        }
        if self.end.is_some()
            && self.other_lines == 0
            && let Some(length) = short_last_line(line, &text[self.prefix.clone()])
            && keeps_json(text[self.gap..start + length].trim_end_matches(is_base64))
        {
            self.end = Some(start + length);
        }
        self.other_lines = self.other_lines.saturating_add(1);
        self.is_over |= self.has_prefixes && self.other_lines > MAX_OTHER_LINES;
    }
}

/// What precedes the `BEGIN` or `END` marker with which a line ends.
fn before_marker<'a>(line: &'a str, edge: &str) -> Option<&'a str> {
    let line = line.strip_suffix("----")?.strip_suffix(['-', ' '])?;
    let line = line
        .strip_suffix(" BLOCK")
        .unwrap_or(line)
        .strip_suffix("PRIVATE KEY")?;
    let (before, label) = line.rsplit_once(edge)?;
    let before = before.strip_suffix(['-', ' '])?.strip_suffix("----")?;
    (label.len() <= 24).then_some(before)
}

/// Whether masking what stands between two lines of a key leaves the JSON around them whole.
///
/// The lines may be in different strings if these are joined, in one array, or each in a record on a line of its own.
fn keeps_json(gap: &str) -> bool {
    if !gap.contains('"') || is_plain(gap) {
        return true;
    }

    let mut brackets = 0;
    // The fewest backslashes before a quote and before a line break, which tell how deep in strings they are.
    let mut quote = usize::MAX;
    let mut line_break = usize::MAX;
    let mut backslashes = 0;
    for byte in gap.bytes() {
        match byte {
            b'[' | b'{' => brackets += 1,
            b']' | b'}' => brackets -= 1,
            b'"' => quote = quote.min(backslashes),
            b'\n' => line_break = 0,
            b'n' if backslashes > 0 => line_break = line_break.min(backslashes),
            _ => {}
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    brackets == 0_isize && line_break <= quote
}

/// Where the Base64 ends in a line that begins like `prefix` and is no prose.
fn short_last_line(line: &str, prefix: &str) -> Option<usize> {
    let rest = &line[after_like_prefix(line, prefix)?..];
    let after = rest.trim_start_matches(is_base64);
    let is_prose = after
        .strip_prefix(' ')
        .is_some_and(|it| it.starts_with(|c| !" \\\"'+".contains(c)));
    (after.len() < rest.len() && !is_prose).then_some(line.len() - after.len())
}

/// Where a line goes on if it begins like `prefix`, but for numbers, spaces and the signs of `diff` and `grep`.
fn after_like_prefix(line: &str, prefix: &str) -> Option<usize> {
    let varies = |c: char| c.is_ascii_digit() || c.is_whitespace() || "+-:".contains(c);
    let mut rest = line;
    for expected in prefix.chars().filter(|&c| !varies(c)) {
        rest = rest.trim_start_matches(varies).strip_prefix(expected)?;
    }
    // Digits directly before the Base64 are part of it.
    let skipped = &line[..line.len() - rest.trim_start_matches(varies).len()];
    Some(skipped.trim_end_matches(|c: char| c.is_ascii_digit()).len())
}

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}

/// Only white space and what closes, joins and opens string literals.
fn is_blank(text: &str) -> bool {
    let is_sign = |c: char| c.is_whitespace() || "\"',+>#\\".contains(c);
    text.split("\\r").all(|part| part.chars().all(is_sign))
}

fn is_plain(text: &str) -> bool {
    text.chars()
        .all(|c| is_base64(c) || c.is_whitespace() || "\"',>#\\".contains(c))
}

/// Whether a run of Base64's letters is data, unlike a word, a path or a row of `X`.
fn is_data(run: &str) -> bool {
    let bytes = run.as_bytes();
    let Some(last) = bytes.last() else {
        return false;
    };
    let is_varied = bytes[1..]
        .iter()
        .any(|byte| !byte.eq_ignore_ascii_case(last));
    let is_word = bytes[1..]
        .iter()
        .all(|byte| byte.is_ascii_lowercase() || *byte == b'/')
        || bytes.iter().all(u8::is_ascii_uppercase)
        || bytes.iter().all(u8::is_ascii_digit);
    is_varied
        && if is_word {
            run.len() >= 24 && !run.contains('/')
        } else {
            run.len() >= 6
        }
}
