//! Reads a text file in the encodings that editors and spreadsheets save.

use std::io::Read;
use std::path::Path;

use super::error::PolicyError;

/// The largest policy or term file.
const MAX_FILE: u64 = 256 << 20;

/// A file's text: UTF-8, or UTF-16 with a byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, PolicyError> {
    let fault = |message: String| PolicyError::in_file(path, None, message);
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes));
    match read {
        Err(error) => Err(fault(format!(
            "cannot be read ({error}); check the path and its permissions"
        ))),
        Ok(size) if size as u64 > MAX_FILE => Err(fault(format!(
            "is larger than {} MiB; split it",
            MAX_FILE >> 20
        ))),
        Ok(_) => decode(&bytes)
            .map_err(|(line, message)| PolicyError::in_file(path, Some(line), message)),
    }
}

/// The text, or the first line that is none and what to do about it.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, (usize, &'static str)> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(at) => Err((
            1 + text[..at].matches('\n').count(),
            "this is not UTF-8 text; save the file as UTF-8 (in a spreadsheet: \"CSV UTF-8\")",
        )),
    }
}

/// A file's text with `\n` for every kind of line ending.
pub(crate) fn read_lines(path: &Path) -> Result<String, PolicyError> {
    Ok(read_text(path)?.replace("\r\n", "\n").replace('\r', "\n"))
}
