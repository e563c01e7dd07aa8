//! A file of cases, in either format.

use std::path::Path;

use tower::BoxError;

use super::case::{Case, Remark};
use super::{json_lines, table};
use crate::cli::messages::warn;
use crate::policy::read_lines;
use crate::policy::sheet::is_comment;

pub(super) struct CaseFile {
    pub(super) name: String,
    pub(super) cases: Vec<Case>,
}

impl CaseFile {
    pub(super) fn read(path: &Path) -> Result<Self, BoxError> {
        let name = path.display().to_string();
        let text = read_lines(path)?;
        let read = if is_json(path, &text) {
            json_lines::read(&text)
        } else {
            table::read(&text)
        };
        let file = read.map_err(|Remark { line, message }| format!("{name}:{line}: {message}"))?;
        for Remark { line, message } in file.warnings {
            warn(&format_args!("{name}:{line}: {message}"));
        }
        // A test without a case would pass whatever the policy does.
        if file.cases.is_empty() {
            return Err(format!("{name}: holds no case").into());
        }
        Ok(Self {
            name,
            cases: file.cases,
        })
    }
}

fn is_json(path: &Path, text: &str) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str() {
        Some("csv" | "tsv") => false,
        Some("jsonl" | "ndjson" | "json") => true,
        _ => {
            let mut lines = text.lines().map(str::trim);
            let first = lines.find(|line| !line.is_empty() && !is_comment(line));
            first.is_none_or(|line| line.starts_with('{'))
        }
    }
}
