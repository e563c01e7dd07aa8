//! What is wrong with a policy, and where.

use std::fmt;
use std::path::{Path, PathBuf};

/// A fault of a policy or a term file. It displays as `FILE:LINE: what is wrong; how to fix it`.
#[derive(Clone, PartialEq, Eq)]
pub struct PolicyError {
    pub(super) file: Option<PathBuf>,
    pub(super) line: Option<usize>,
    /// The keys and indices that lead to the value, until they are turned into a line.
    pub(super) keys: Vec<String>,
    pub(super) message: String,
}

impl PolicyError {
    /// The file at fault, if the policy came from one.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    pub(super) fn new(message: impl Into<String>) -> Self {
        Self {
            file: None,
            line: None,
            keys: Vec::new(),
            message: message.into(),
        }
    }

    pub(super) fn at(keys: &[&dyn fmt::Display], message: impl Into<String>) -> Self {
        Self {
            keys: keys.iter().map(ToString::to_string).collect(),
            ..Self::new(message)
        }
    }

    pub(super) fn in_file(file: &Path, line: Option<usize>, message: impl Into<String>) -> Self {
        Self {
            file: Some(file.to_owned()),
            line,
            ..Self::new(message)
        }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{}:{line}: ", file.display()),
            (Some(file), None) => format!("{}: ", file.display()),
            (None, Some(line)) => format!("line {line}: "),
            (None, None) if self.keys.is_empty() => String::new(),
            (None, None) => format!("{}: ", self.keys.join(".")),
        };
        // Both parts can quote the policy, and end up in logs and terminals.
        f.write_str(&printable(&(place + &self.message)))
    }
}

/// As it displays, since this is what `main` and `unwrap` print.
impl fmt::Debug for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for PolicyError {}

/// Escapes control characters, and those that reorder the text around them.
pub(crate) fn printable(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::new();
    for c in text.chars() {
        if is_unsafe(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// "; did you mean …?" if one of `known` is close to what was written.
pub(super) fn suggestion<'a>(
    written: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let written = written.to_lowercase();
    let scored = known
        .into_iter()
        .map(|word| (strsim::jaro(&written, &word.to_lowercase()), word));
    let (_, best) = scored
        .filter(|(score, _)| *score > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("; did you mean `{best}`?"))
}
