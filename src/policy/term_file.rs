//! Reads term files as people save them from an editor or a spreadsheet.

use std::path::Path;

use super::error::PolicyError;
use super::term_table::{self, SEPARATORS, is_comment, is_term_heading, unquoted};
use super::text_file::read_lines;
use super::written_terms::{TermFile, WrittenTerm};

pub(super) fn read(path: &Path) -> Result<TermFile, PolicyError> {
    let text = read_lines(path)?;
    if text.trim().is_empty() {
        let message = "is empty, as it would be halfway through a save; add a term, or a comment such as `# none yet`";
        return Err(PolicyError::in_file(path, None, message));
    }
    if text.starts_with("{\\rtf") {
        let message = "is rich text (RTF); save it as plain text";
        return Err(PolicyError::in_file(path, None, message));
    }
    if has_extension(path, "csv") || has_header(&text) {
        term_table::read(path, &text, &SEPARATORS)
    } else if has_extension(path, "tsv") || has_tabs_between_columns(&text) {
        term_table::read(path, &text, b"\t")
    } else {
        Ok(one_term_a_line(&text))
    }
}

fn one_term_a_line(text: &str) -> TermFile {
    let mut terms = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let term = unquoted(line.trim());
        if !is_comment(line) && !term.is_empty() {
            terms.push(WrittenTerm {
                place: number,
                is_quoted: term != line.trim(),
                text: term,
            });
        }
    }
    TermFile {
        terms,
        warning: None,
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn has_header(text: &str) -> bool {
    let mut lines = text.lines();
    let Some(first) = lines.find(|line| !is_comment(line) && !line.trim().is_empty()) else {
        return false;
    };
    first.contains([',', ';'])
        && first
            .split([',', ';'])
            .any(|cell| is_term_heading(&unquoted(cell.trim())))
}

fn has_tabs_between_columns(text: &str) -> bool {
    text.lines()
        .any(|line| !is_comment(line) && line.trim().contains('\t'))
}
