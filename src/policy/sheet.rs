//! Splits a file that a spreadsheet saved into rows and cells.

/// In the order in which they are tried. Commas come last, since cells of the other two may hold them unquoted.
pub(crate) const SEPARATORS: [u8; 3] = [b'\t', b';', b','];

pub(crate) const UNCLOSED_QUOTE: &str =
    "a quote is never closed, which would hide the rows after it; close it or remove it";

pub(crate) struct Row<'a> {
    /// Where it begins.
    pub(crate) line: usize,
    /// Its first line.
    pub(crate) written: &'a str,
    pub(crate) cells: Vec<String>,
}

impl Row<'_> {
    /// The columns of the cells that are not blank.
    pub(crate) fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cells[column].trim().is_empty())
    }
}

/// A file as it reads with one separator.
pub(crate) struct Sheet<'a> {
    /// Those that are not blank.
    pub(crate) rows: Vec<Row<'a>>,
    /// The line of a quote that is never closed.
    pub(crate) unclosed_quote: Option<usize>,
}

impl<'a> Sheet<'a> {
    /// The lines of `text` end in `\n`, and it holds no NUL.
    pub(crate) fn parse(text: &'a str, separator: u8) -> Self {
        let mut sheet = Self {
            rows: Vec::new(),
            unclosed_quote: None,
        };
        // This last row is missing only if a quote swallowed it.
        let with_end = std::io::Read::chain(text.as_bytes(), &b"\n\0"[..]);
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(with_end);
        for record in reader.records().flatten() {
            let (start, line) = record
                .position()
                .map_or((0, 1), |it| (it.byte() as usize, it.line() as usize));
            // The position stands before the empty lines that the reader skipped.
            let rest = text.get(start..).unwrap_or_default();
            let written = rest.trim_start_matches('\n');
            let line = line + (rest.len() - written.len());
            if record.as_slice().contains('\0') {
                if record.as_slice() != "\0" {
                    sheet.unclosed_quote = Some(line);
                }
                break;
            }
            let row = Row {
                line,
                written: written.lines().next().unwrap_or_default(),
                cells: record.iter().map(str::to_owned).collect(),
            };
            let is_hint = line == 1 && row.written.len() == 5 && row.written.starts_with("sep=");
            if !is_hint && row.filled().next().is_some() {
                sheet.rows.push(row);
            }
        }
        sheet
    }
}

pub(crate) fn is_comment(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('#')
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
}

/// Spreadsheets quote a cell with a comma even in a text file, and people put a space before a quoted cell.
pub(crate) fn unquoted(cell: &str) -> String {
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
