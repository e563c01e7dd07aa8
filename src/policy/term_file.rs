//! Reads term files as people save them from an editor or a spreadsheet.

use std::path::Path;

use super::error::PolicyError;
use super::snapshot::TermFile;

/// The largest policy or term file.
const MAX_FILE: u64 = 256 << 20;
/// More rows than this above a single column's header are terms, whatever follows them.
const MAX_TITLE_ROWS: usize = 3;
/// In the order in which they are tried. Commas come last, since cells of the other two may hold them unquoted.
const SEPARATORS: [u8; 3] = [b'\t', b';', b','];

/// A file's text: UTF-8, or UTF-16 with a byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, PolicyError> {
    use std::io::Read;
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
pub(super) fn read_lines(path: &Path) -> Result<String, PolicyError> {
    Ok(read_text(path)?.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(super) fn read(path: &Path) -> Result<TermFile, PolicyError> {
    let text = read_lines(path)?;
    if text.trim().is_empty() {
        let message = "is empty, as it would be halfway through a save; add a term, or a comment such as `# none yet`";
        return Err(PolicyError::in_file(path, None, message));
    }
    if text.starts_with("{\\rtf") {
        return Err(PolicyError::in_file(
            path,
            None,
            "is rich text (RTF); save it as plain text",
        ));
    }
    let is_header = |line: &str| {
        line.contains([',', ';'])
            && line
                .split([',', ';'])
                .any(|cell| is_term_heading(&unquoted(cell.trim())))
    };
    let has_header = || {
        text.lines()
            .find(|line| !is_comment(line) && !line.trim().is_empty())
            .is_some_and(is_header)
    };
    let has_extension = |wanted| {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
    };
    let has_columns = || {
        text.lines()
            .any(|line| !is_comment(line) && line.trim().contains('\t'))
    };
    let table = |fallback| Table { path, text: &text }.terms(fallback);
    if has_extension("csv") || has_header() {
        table(&SEPARATORS)
    } else if has_extension("tsv") || has_columns() {
        table(b"\t")
    } else {
        let lines = text.lines().zip(1..).filter(|(line, _)| !is_comment(line));
        let terms = lines
            .map(|(line, number)| (number, unquoted(line.trim())))
            .filter(|(_, term)| !term.is_empty());
        Ok(TermFile {
            terms: terms.collect(),
            warning: None,
        })
    }
}

fn is_term_heading(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("term")
}

fn is_comment(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('#')
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
}

/// Spreadsheets quote a cell with a comma even in a text file, and people put a space before a quoted cell.
fn unquoted(cell: &str) -> String {
    match cell
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inner) if !inner.replace("\"\"", "").contains('"') => {
            inner.replace("\"\"", "\"").trim().to_owned()
        }
        _ => cell.to_owned(),
    }
}

struct Row {
    line: usize,
    cells: Vec<String>,
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cells[column].is_empty())
    }

    fn term_column(&self) -> Option<usize> {
        self.cells.iter().position(|cell| is_term_heading(cell))
    }
}

struct Table<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Table<'_> {
    /// `fallback` are the separators that make several columns in a file without a header.
    fn terms(&self, fallback: &[u8]) -> Result<TermFile, PolicyError> {
        let readings = SEPARATORS.map(|separator| (separator, self.rows(separator)));
        let headers = readings.iter().filter_map(|(_, reading)| {
            let header = reading
                .0
                .iter()
                .position(|row| row.cells.len() > 1 && row.term_column().is_some())?;
            let lone = reading.0[..header]
                .iter()
                .any(|row| row.term_column().is_some());
            (!lone).then_some((reading, header))
        });
        if let Some(((rows, unclosed), header)) =
            headers.min_by_key(|(reading, header)| reading.0[*header].line)
            && columns(rows) > 1
        {
            self.closed(*unclosed)?;
            return self.headed_column(&rows[header], &rows[header + 1..]);
        }

        let mut readings: Vec<_> = readings
            .iter()
            .filter(|(separator, _)| fallback.contains(separator))
            .collect();
        // Rows that all end in the same separator are one column beside an empty one.
        readings.sort_by_key(|(_, (rows, _))| !rows.iter().all(|row| row.cells.len() > 1));
        if readings
            .first()
            .is_some_and(|(_, (rows, _))| rows.iter().all(|row| row.cells.len() > 1))
        {
            readings.truncate(1);
        }
        if let Some((separator, (rows, _))) =
            readings.iter().find(|(_, (rows, _))| columns(rows) > 1)
        {
            let line = rows
                .iter()
                .find(|row| row.filled().count() > 1)
                .map(|row| row.line);
            let message = format!(
                "there are several columns and none is headed `term`; add that header, \
                 or put the term in double quotes if the {:?} is part of it",
                char::from(*separator)
            );
            return Err(PolicyError::in_file(self.path, line, message));
        }
        let widest = readings
            .iter()
            .max_by_key(|(_, (rows, _))| rows.iter().map(|row| row.cells.len()).sum::<usize>());
        let Some((_, (rows, unclosed))) = widest else {
            return self.column(&[], 0, None);
        };
        self.closed(*unclosed)?;
        self.only_column(rows)
    }

    fn headed_column(&self, header: &Row, rows: &[Row]) -> Result<TermFile, PolicyError> {
        let about =
            |row: &Row, message: &str| PolicyError::in_file(self.path, Some(row.line), message);
        if header
            .cells
            .iter()
            .filter(|cell| is_term_heading(cell))
            .count()
            > 1
        {
            return Err(about(
                header,
                "two columns are headed `term`; keep all terms in one",
            ));
        }
        let column = header.term_column().unwrap_or(0);
        let short = rows.iter().find(|row| row.cells.len() <= column);
        self.column(
            rows,
            column,
            short.map(|row| {
                about(
                    row,
                    "this row ends before the `term` column, so it adds no term",
                )
            }),
        )
    }

    fn only_column(&self, rows: &[Row]) -> Result<TermFile, PolicyError> {
        let column = rows.iter().find_map(|row| row.filled().next()).unwrap_or(0);
        let Some(header) = rows
            .iter()
            .position(|row| row.term_column().is_some())
            .filter(|&header| header > 0)
        else {
            return self.column(rows, column, None);
        };
        // Only an empty row tells a title from a term here, and dropping a term would lift a ban.
        let is_title = header <= MAX_TITLE_ROWS && rows[header].line > rows[header - 1].line + 1;
        let message = format!(
            "rows above the `term` header of a single column {}; begin a title with `# `",
            if is_title {
                "are skipped as its title"
            } else {
                "count as terms"
            }
        );
        let warning = PolicyError::in_file(self.path, Some(rows[0].line), message);
        self.column(
            &rows[if is_title { header } else { 0 }..],
            column,
            Some(warning),
        )
    }

    fn column(
        &self,
        rows: &[Row],
        column: usize,
        warning: Option<PolicyError>,
    ) -> Result<TermFile, PolicyError> {
        let mut terms = Vec::new();
        for row in rows {
            let Some(cell) = row.cells.get(column) else {
                continue;
            };
            if cell.contains('\n') {
                let message =
                    "a cell holds several lines; write one term a row, and close every quote";
                return Err(PolicyError::in_file(self.path, Some(row.line), message));
            }
            if !cell.is_empty() && !is_comment(cell) && !is_term_heading(cell) {
                terms.push((row.line, cell.clone()));
            }
        }
        Ok(TermFile { terms, warning })
    }

    fn closed(&self, unclosed: Option<usize>) -> Result<(), PolicyError> {
        let message =
            "a quote is never closed, which would hide the rows after it; close it or remove it";
        unclosed.map_or(Ok(()), |line| {
            Err(PolicyError::in_file(self.path, Some(line), message))
        })
    }

    /// The rows that are neither empty nor comments, and the line of a quote that is never closed.
    fn rows(&self, separator: u8) -> (Vec<Row>, Option<usize>) {
        // A text holds no NUL, so this last row is missing only if a quote swallowed it.
        let text = format!("{}\n\0", self.text);
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut rows = Vec::new();
        for record in reader.records().flatten() {
            let (start, line) = record
                .position()
                .map_or((0, 1), |it| (it.byte() as usize, it.line() as usize));
            let written = text[start..].trim_start_matches('\n');
            let line = line + (text.len() - start - written.len());
            if record.as_slice().contains('\0') {
                return (rows, (record.as_slice() != "\0").then_some(line));
            }
            let row = Row {
                line,
                cells: record.iter().map(|cell| unquoted(cell.trim())).collect(),
            };
            let first_line = written.lines().next().unwrap_or_default();
            let is_hint = line == 1 && first_line.len() == 5 && first_line.starts_with("sep=");
            if !is_comment(first_line)
                && !is_comment(&row.cells[0])
                && !is_hint
                && row.filled().next().is_some()
            {
                rows.push(row);
            }
        }
        (rows, None)
    }
}

/// How many columns hold anything.
fn columns(rows: &[Row]) -> usize {
    rows.iter()
        .flat_map(Row::filled)
        .collect::<std::collections::BTreeSet<_>>()
        .len()
}
