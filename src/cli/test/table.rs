//! Reads cases from a file that a spreadsheet saved.

use std::cmp::Reverse;

use super::case::{Case, Cases, Remark, Written, key_of, quoted, verdict};
use crate::policy::sheet::{Row, SEPARATORS, Sheet, UNCLOSED_QUOTE, is_comment, unquoted};

pub(super) fn read(text: &str) -> Result<Cases, Remark> {
    let sheet = with_best_separator(text);
    if let Some(line) = sheet.unclosed_quote {
        return Err(Remark::new(line, UNCLOSED_QUOTE));
    }
    let Some(header_at) = find_header(&sheet) else {
        let line = sheet.rows.first().map_or(1, |row| row.line);
        let message = "no column is headed `text`; add a first row such as text,expect";
        return Err(Remark::new(line, message));
    };
    let header = &sheet.rows[header_at];
    let mut file = Cases::default();
    let columns = columns(header, &mut file.warnings)?;
    for row in &sheet.rows[header_at + 1..] {
        // Joined files repeat their header.
        if row.cells != header.cells {
            add_row(&mut file, row, &columns)?;
        }
    }
    Ok(file)
}

/// The separator that gives the header the most known columns.
fn with_best_separator(text: &str) -> Sheet<'_> {
    let rank = |sheet: &Sheet<'_>| {
        let header = &sheet.rows[find_header(sheet)?];
        let is_padded = header.cells.len() > 1;
        Some((keys(header).count(), Reverse(header.line), is_padded))
    };
    let mut best = Sheet::parse(text, SEPARATORS[0]);
    for &separator in &SEPARATORS[1..] {
        let sheet = Sheet::parse(text, separator);
        if rank(&sheet) > rank(&best) {
            best = sheet;
        }
    }
    best
}

fn keys<'a>(row: &'a Row<'_>) -> impl Iterator<Item = &'static str> + 'a {
    row.cells.iter().filter_map(|cell| key_of(&value(cell)))
}

/// The first row with `text` and `expect`, or else the first with `text`.
fn find_header(sheet: &Sheet<'_>) -> Option<usize> {
    let has =
        |row: &Row<'_>, wanted| !is_comment(row.written) && keys(row).any(|key| key == wanted);
    let rows = &sheet.rows;
    let labelled = rows
        .iter()
        .position(|row| has(row, "text") && has(row, "expect"));
    labelled.or_else(|| rows.iter().position(|row| has(row, "text")))
}

/// The key of each column, if it has a known one.
fn columns(
    header: &Row<'_>,
    warnings: &mut Vec<Remark>,
) -> Result<Vec<Option<&'static str>>, Remark> {
    let mut columns = Vec::new();
    for cell in &header.cells {
        let heading = value(cell);
        let key = key_of(&heading);
        if key.is_none() && !heading.is_empty() {
            let message = format!("the column {} is not read", quoted(&heading));
            warnings.push(Remark::new(header.line, message));
        }
        if key.is_some() && columns.contains(&key) {
            let message = format!("two columns are headed `{heading}`; keep one");
            return Err(Remark::new(header.line, message));
        }
        columns.push(key);
    }
    Ok(columns)
}

fn add_row(
    file: &mut Cases,
    row: &Row<'_>,
    columns: &[Option<&'static str>],
) -> Result<(), Remark> {
    let mut written = Written::new();
    for (at, column) in columns.iter().enumerate() {
        if let Some(key) = column {
            let cell = row.cells.get(at).map_or("", String::as_str);
            written.insert(key, value(cell));
        }
    }
    let expect = written.get("expect").map_or("", String::as_str);
    if is_comment_row(row) {
        if verdict(expect).is_ok() {
            let message = "this row is skipped as a comment; if it is a case, put its first cell in double quotes";
            file.warnings.push(Remark::new(row.line, message));
        }
        return Ok(());
    }
    if row.filled().any(|at| at >= columns.len()) {
        let message = "this row has more cells than the header; put a text that holds the separator in double quotes";
        return Err(Remark::new(row.line, message));
    }
    if expect.is_empty() && written.get("text").is_some_and(String::is_empty) {
        let message = "this row has no `text`, and is skipped";
        file.warnings.push(Remark::new(row.line, message));
        return Ok(());
    }
    file.cases.push(Case::new(row.line, written)?);
    Ok(())
}

/// A quoted text may begin with a Markdown heading.
fn is_comment_row(row: &Row<'_>) -> bool {
    let first = &row.cells[0];
    is_comment(row.written)
        || (is_comment(first) && !first.contains('\n') && row.filled().count() == 1)
}

/// Quotes that are left in a cell are part of its text, unless a space kept them from being read.
fn value(cell: &str) -> String {
    if cell.starts_with(' ') {
        unquoted(cell.trim())
    } else {
        cell.trim().to_owned()
    }
}
