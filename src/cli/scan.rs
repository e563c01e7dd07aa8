//! `guardrails scan`

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use console::style;
use indicatif::ProgressBar;
use serde::Serialize;
use tower::BoxError;

use super::call::CallFlags;
use super::messages::complain;

use crate::policy::{Policy, decode, printable, read_text};
use crate::screening::{self, Scanned};
use crate::verdict::Stage;
use crate::wire::to_json;

const STDIN: &str = "-";

/// Try a policy on texts, judges included
#[derive(Args)]
#[command(
    after_help = "Examples:\n  echo 'So cheap!' | guardrails scan --policy policy.toml\n  \
                        guardrails scan --policy policy.toml --configuration 2 --json drafts/*.md"
)]
pub(super) struct Scan {
    #[command(flatten)]
    flags: CallFlags,
    /// Screen each text as a user's prompt, not as an answer
    #[arg(long)]
    prompt: bool,
    /// Print one line of JSON for each text
    #[arg(long)]
    json: bool,
    /// The texts, one a file; - is standard input
    #[arg(value_name = "FILE", default_value = STDIN)]
    files: Vec<PathBuf>,
}

/// The verdict on one file, and a line of `--json`.
#[derive(Serialize)]
struct Line {
    file: String,
    #[serde(flatten)]
    scanned: Scanned,
}

impl Scan {
    pub(super) async fn run(self) -> Result<ExitCode, BoxError> {
        let policy = Policy::load(&self.flags.policy)?;
        let scan = screening::Scan::for_trial(&policy, Some(self.flags.call.context()))?;
        let call = scan.policy();
        self.flags.call.warn_of_unknown_names(call.model());
        if call.sides().next().is_none() && call.model().has_rules() {
            return Err(
                "no list or judge would apply, since the policy has no default_configuration; add --configuration"
                    .into(),
            );
        }
        let limits = call.model().limits;
        let (stage, limit) = if self.prompt {
            (Stage::Prompt, limits.request_bytes)
        } else {
            (Stage::Answer, limits.answer_bytes)
        };
        // It draws on a terminal only.
        let progress = if self.files.len() > 1 {
            ProgressBar::new(self.files.len() as u64)
        } else {
            ProgressBar::hidden()
        };
        let mut status = 0;
        for file in &self.files {
            match read(file, limit) {
                Ok(text) => {
                    let line = Line {
                        file: file.display().to_string(),
                        scanned: scan.text(stage, &text).await,
                    };
                    status = status.max(u8::from(line.scanned.rejection.is_some()));
                    let report = if self.json {
                        to_json(&line) + "\n"
                    } else {
                        line.for_people()
                    };
                    progress.suspend(|| std::io::stdout().write_all(report.as_bytes()))?;
                }
                Err(error) => {
                    status = 2;
                    progress.suspend(|| complain(&error));
                }
            }
            progress.inc(1);
        }
        progress.finish_and_clear();
        Ok(status.into())
    }
}

fn read(file: &Path, limit: usize) -> Result<String, BoxError> {
    let too_large = || {
        format!(
            "{}: is larger than the policy's limit of {limit} bytes",
            file.display()
        )
        .into()
    };
    if file != Path::new(STDIN) {
        let text = read_text(file)?;
        return if text.len() <= limit {
            Ok(text)
        } else {
            Err(too_large())
        };
    }
    let mut bytes = Vec::new();
    if std::io::stdin()
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)?
        > limit
    {
        return Err(too_large());
    }
    Ok(decode(&bytes).map_err(|(line, fault)| format!("{STDIN}:{line}: {fault}"))?)
}

impl Line {
    fn for_people(&self) -> String {
        let (file, scanned) = (printable(&self.file), &self.scanned);
        let mut report = String::new();
        for place in &scanned.matches {
            let at = style(format!("{file}:{}:{}:", place.line, place.column)).bold();
            report += &format!("{at} {}\n", printable(&place.describe()));
        }
        for hint in &scanned.hints {
            report += &format!(
                "{file}: {}: {}\n",
                style("hint").yellow(),
                printable(hint.message())
            );
        }
        if scanned.too_short_to_judge {
            let note = style("note").yellow();
            report += &format!(
                "{file}: {note}: a judge is not asked, since the text has fewer than its min_words\n"
            );
        }
        let verdict = match &scanned.message {
            Some(message) => format!(
                "{}: {}",
                style(scanned.verdict.as_str()).red().bold(),
                printable(message)
            ),
            None => style(scanned.verdict.as_str()).green().to_string(),
        };
        report + &format!("{file}: {verdict}\n")
    }
}
