//! Finds the column of terms in a file that a spreadsheet saved.

use std::collections::BTreeSet;
use std::path::Path;

use super::error::PolicyError;
use super::oddities::{has_bullet, has_number};
use super::sheet::{Row, Sheet, UNCLOSED_QUOTE};
pub(super) use super::sheet::{SEPARATORS, is_comment, unquoted};
use super::written_terms::{TermFile, WrittenTerm};

/// More rows than this above a single column's header are terms, whatever follows them.
const MAX_TITLE_ROWS: usize = 3;

/// `fallback` are the separators that make several columns in a file without a header.
pub(super) fn read(path: &Path, text: &str, fallback: &[u8]) -> Result<TermFile, PolicyError> {
    let tables = SEPARATORS.map(|separator| Table::parse(path, text, separator));
    let first_header = tables
        .iter()
        .filter_map(|table| Some((table, table.header()?)))
        .min_by_key(|(table, header)| table.rows[*header].line);
    if let Some((table, header)) = first_header
        && table.filled_columns() > 1
    {
        table.check_quotes()?;
        return table.headed_column(header);
    }

    let mut candidates: Vec<&Table<'_>> = tables
        .iter()
        .filter(|table| fallback.contains(&table.separator))
        .collect();
    // Rows that all end in the same separator are one column beside an empty one.
    if let Some(&table) = candidates.iter().find(|table| table.splits_every_row()) {
        candidates = vec![table];
    }
    if let Some(table) = candidates.iter().find(|table| table.filled_columns() > 1) {
        return Err(table.missing_header());
    }
    let widest = candidates
        .into_iter()
        .max_by_key(|table| table.cell_count());
    let table = widest.unwrap_or(&tables[0]);
    table.check_quotes()?;
    table.only_column()
}

pub(super) fn is_term_heading(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("term")
}

impl Row<'_> {
    fn term_column(&self) -> Option<usize> {
        self.cells.iter().position(|cell| is_term_heading(cell))
    }
}

/// The file as it reads with one separator.
struct Table<'a> {
    path: &'a Path,
    separator: u8,
    /// Those that are neither empty nor comments.
    rows: Vec<Row<'a>>,
    /// The line of a quote that is never closed.
    unclosed_quote: Option<usize>,
}

impl<'a> Table<'a> {
    fn parse(path: &'a Path, text: &'a str, separator: u8) -> Self {
        let sheet = Sheet::parse(text, separator);
        let mut rows = Vec::new();
        for mut row in sheet.rows {
            for cell in &mut row.cells {
                *cell = unquoted(cell.trim());
            }
            if !is_comment(row.written)
                && !is_comment(&row.cells[0])
                && row.filled().next().is_some()
            {
                rows.push(row);
            }
        }
        Self {
            path,
            separator,
            rows,
            unclosed_quote: sheet.unclosed_quote,
        }
    }

    /// The first row with a `term` cell, if it has other cells too.
    fn header(&self) -> Option<usize> {
        let at = self
            .rows
            .iter()
            .position(|row| row.term_column().is_some())?;
        (self.rows[at].cells.len() > 1).then_some(at)
    }

    fn filled_columns(&self) -> usize {
        let filled: BTreeSet<usize> = self.rows.iter().flat_map(Row::filled).collect();
        filled.len()
    }

    fn cell_count(&self) -> usize {
        self.rows.iter().map(|row| row.cells.len()).sum()
    }

    fn splits_every_row(&self) -> bool {
        self.rows.iter().all(|row| row.cells.len() > 1)
    }

    fn fault(&self, row: &Row<'_>, message: impl Into<String>) -> PolicyError {
        PolicyError::in_file(self.path, Some(row.line), message)
    }

    fn missing_header(&self) -> PolicyError {
        let row = self.rows.iter().find(|row| row.filled().count() > 1);
        // A word processor puts a tab after each bullet or number.
        if let Some(row) = row
            && (has_bullet(row.written.trim()) || has_number(row.written.trim()))
        {
            return self.fault(
                row,
                "this is an item of a list; write one term a line, without bullet or number",
            );
        }
        let message = format!(
            "there are several columns and none is headed `term`; add that header, \
             or put the term in double quotes if the {:?} is part of it",
            char::from(self.separator)
        );
        PolicyError::in_file(self.path, row.map(|row| row.line), message)
    }

    fn check_quotes(&self) -> Result<(), PolicyError> {
        if let Some(line) = self.unclosed_quote {
            return Err(PolicyError::in_file(self.path, Some(line), UNCLOSED_QUOTE));
        }
        Ok(())
    }

    fn headed_column(&self, header_at: usize) -> Result<TermFile, PolicyError> {
        let header = &self.rows[header_at];
        let rows = &self.rows[header_at + 1..];
        let headings = header.cells.iter().filter(|cell| is_term_heading(cell));
        if headings.count() > 1 {
            let message = "two columns are headed `term`; keep all terms in one";
            return Err(self.fault(header, message));
        }
        let column = header.term_column().unwrap_or(0);
        let mut file = self.column(rows, column)?;
        if let Some(short) = rows.iter().find(|row| row.cells.len() <= column) {
            let message = "this row ends before the `term` column, so it adds no term";
            file.warning = Some(self.fault(short, message));
        }
        Ok(file)
    }

    fn only_column(&self) -> Result<TermFile, PolicyError> {
        let rows = &self.rows;
        let column = rows.iter().find_map(|row| row.filled().next()).unwrap_or(0);
        let header = rows.iter().position(|row| row.term_column().is_some());
        let Some(header @ 1..) = header else {
            return self.column(rows, column);
        };
        // Only an empty row tells a title from a term here, and dropping a term would lift a ban.
        let is_title = header <= MAX_TITLE_ROWS && rows[header].line > rows[header - 1].line + 1;
        let (first, effect) = if is_title {
            (header, "are skipped as its title")
        } else {
            (0, "count as terms")
        };
        let mut file = self.column(&rows[first..], column)?;
        let message = format!(
            "rows above the `term` header of a single column {effect}; begin a title with `# `"
        );
        file.warning = Some(self.fault(&rows[0], message));
        Ok(file)
    }

    fn column(&self, rows: &[Row<'_>], column: usize) -> Result<TermFile, PolicyError> {
        let mut terms = Vec::new();
        for row in rows {
            let Some(cell) = row.cells.get(column) else {
                continue;
            };
            if cell.contains('\n') {
                let message =
                    "a cell holds several lines; write one term a row, and close every quote";
                return Err(self.fault(row, message));
            }
            if !cell.is_empty() && !is_comment(cell) && !is_term_heading(cell) {
                terms.push(WrittenTerm {
                    place: row.line,
                    text: cell.clone(),
                    is_quoted: row
                        .written
                        .contains(&format!("\"{}\"", cell.replace('"', "\"\""))),
                });
            }
        }
        Ok(TermFile {
            terms,
            warning: None,
        })
    }
}
