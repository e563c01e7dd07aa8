//! A labelled text, and the values of its keys or columns.

use std::collections::BTreeMap;

use crate::cli::call::Call;
use crate::screening::ScanVerdict;
use crate::verdict::Stage;

pub(super) const KEYS: [&str; 8] = [
    "text",
    "expect",
    "name",
    "stage",
    "configuration",
    "further",
    "site",
    "language",
];

/// The values of a case as they are written, by their key.
pub(super) type Written = BTreeMap<&'static str, String>;

/// The known key that a heading or a JSON key stands for.
pub(super) fn key_of(written: &str) -> Option<&'static str> {
    KEYS.into_iter()
        .find(|key| key.eq_ignore_ascii_case(written.trim()))
}

/// The cases of one file.
#[derive(Default)]
pub(super) struct Cases {
    pub(super) cases: Vec<Case>,
    pub(super) warnings: Vec<Remark>,
}

/// A fault or a warning, and its line.
pub(super) struct Remark {
    pub(super) line: usize,
    pub(super) message: String,
}

impl Remark {
    pub(super) fn new(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }
}

pub(super) struct Case {
    /// Where it begins in its file.
    pub(super) line: usize,
    pub(super) name: Option<String>,
    pub(super) text: String,
    pub(super) expect: Option<ScanVerdict>,
    pub(super) stage: Stage,
    pub(super) call: Call,
}

impl Case {
    pub(super) fn new(line: usize, written: Written) -> Result<Self, Remark> {
        Self::parse(line, written).map_err(|message| Remark::new(line, message))
    }

    fn parse(line: usize, mut written: Written) -> Result<Self, String> {
        let text = written.remove("text").ok_or("the case has no `text`")?;
        let value = |key| {
            written
                .get(key)
                .map(|it| it.trim())
                .filter(|it| !it.is_empty())
        };
        Ok(Self {
            line,
            name: value("name").map(str::to_owned),
            text,
            expect: value("expect").map(verdict).transpose()?,
            stage: value("stage").map_or(Ok(Stage::Answer), stage)?,
            call: Call {
                configuration: value("configuration").map(configuration).transpose()?,
                further: further(value("further").unwrap_or_default())?,
                site: value("site").map(str::to_owned),
                language: value("language").map(str::to_owned),
            },
        })
    }
}

pub(super) fn verdict(written: &str) -> Result<ScanVerdict, String> {
    let word = written.trim().to_lowercase().replace([' ', '-'], "_");
    if let Some(verdict) = ScanVerdict::ALL.into_iter().find(|it| it.as_str() == word) {
        return Ok(verdict);
    }
    let known = ScanVerdict::ALL.map(ScanVerdict::as_str).join(", ");
    Err(format!(
        "`expect` is {}; write one of {known}",
        quoted(written)
    ))
}

fn stage(written: &str) -> Result<Stage, String> {
    match written.to_lowercase().as_str() {
        "answer" => Ok(Stage::Answer),
        "prompt" => Ok(Stage::Prompt),
        _ => Err(format!(
            "`stage` is {}; write prompt or answer",
            quoted(written)
        )),
    }
}

fn configuration(written: &str) -> Result<i64, String> {
    // Data frames write whole numbers like this in a column with gaps.
    let number = written.strip_suffix(".0").unwrap_or(written);
    number.parse().map_err(|_| {
        format!(
            "`configuration` is {}; write its `uid`, which is a number",
            quoted(written)
        )
    })
}

fn further(written: &str) -> Result<Vec<i64>, String> {
    let mut uids = Vec::new();
    for part in written.split([',', ';', ' ']).filter(|it| !it.is_empty()) {
        let Ok(uid) = configuration(part) else {
            return Err(format!(
                "`further` is {}; write `uid` numbers with commas between them, as in 2,3",
                quoted(written)
            ));
        };
        uids.push(uid);
    }
    Ok(uids)
}

/// A value in the wrong column may be a whole text.
pub(super) fn quoted(written: &str) -> String {
    const MAX_CHARS: usize = 60;
    match written.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("\"{}…\"", &written[..end]),
        None => format!("\"{written}\""),
    }
}
