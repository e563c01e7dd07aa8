//! `guardrails scan`

mod places;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use console::style;
use indicatif::ProgressBar;
use serde::Serialize;
use tower::BoxError;

use self::places::Place;
use super::call::CallFlags;
use super::messages::complain;
use crate::check::judge::is_too_short;
use crate::finding::{Finding, Rank, strictest};
use crate::policy::{Policy, decode, printable, read_text};
use crate::rejection::Rejection;
use crate::screen::{Checks, Plan, Screened, screen, transcript_of};

use crate::verdict::{Hint, Stage};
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
    call: CallFlags,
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

/// The verdict on one text, and a line of `--json`.
#[derive(Serialize)]
struct Scanned {
    file: String,
    verdict: &'static str,
    text: String,
    hints: Vec<Hint>,
    matches: Vec<Place>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    too_short_to_judge: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(flatten)]
    rejection: Option<Rejection>,
}

impl Scan {
    pub(super) async fn run(self) -> Result<ExitCode, BoxError> {
        let call = Arc::new(self.call.rules(&Policy::load(&self.call.policy)?)?);
        if call.sides().next().is_none() && call.model().has_rules() {
            return Err(
                "no list or judge would apply, since the policy has no default_configuration; add --configuration"
                    .into(),
            );
        }
        let stage = if self.prompt {
            Stage::Prompt
        } else {
            Stage::Answer
        };
        let checks = Plan::full().checks(&call, stage);
        // It draws on a terminal only.
        let progress = if self.files.len() > 1 {
            ProgressBar::new(self.files.len() as u64)
        } else {
            ProgressBar::hidden()
        };
        let mut status = 0;
        for file in &self.files {
            match scan(&checks, file).await {
                Ok(scanned) => {
                    status = status.max(u8::from(scanned.rejection.is_some()));
                    let report = if self.json {
                        to_json(&scanned) + "\n"
                    } else {
                        scanned.for_people()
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

async fn scan(checks: &Checks, file: &Path) -> Result<Scanned, BoxError> {
    let (call, stage) = (&checks.cx.policy, checks.cx.stage);
    let limits = call.model().limits;
    let original = read(
        file,
        if stage == Stage::Prompt {
            limits.request_bytes
        } else {
            limits.answer_bytes
        },
    )?;
    let screened = screen(checks, transcript_of(stage, &original)).await;
    let Screened {
        transcript,
        findings,
        redactions,
        ..
    } = screened;
    let text: String = transcript.texts().map(|text| text.text).collect();
    let rejection = Rejection::from_findings(stage, &findings);
    Ok(Scanned {
        file: file.display().to_string(),
        verdict: match strictest(&findings) {
            Some(Rank::Deny) => "deny",
            Some(Rank::NotChecked) => "not_checked",
            Some(Rank::Retry) => "retry",
            Some(Rank::Approval) => "approval",
            Some(Rank::Hint) | None if redactions.is_empty() => "allow",
            Some(Rank::Hint) | None => "redact",
        },
        hints: findings
            .iter()
            .filter(|finding| finding.rank == Rank::Hint)
            .map(Finding::for_caller)
            .collect(),
        matches: places::find(
            &checks.cx,
            &original,
            &text,
            transcript.lanes[0].edits(),
            &findings,
        ),
        text,
        too_short_to_judge: stage == Stage::Answer && is_too_short(call, &transcript),
        message: rejection.as_ref().map(Rejection::to_string),
        rejection,
    })
}

impl Scanned {
    fn for_people(&self) -> String {
        let file = printable(&self.file);
        let mut report = String::new();
        for place in &self.matches {
            let at = style(format!("{file}:{}:{}:", place.line, place.column)).bold();
            report += &format!("{at} {}\n", printable(&place.describe()));
        }
        for hint in &self.hints {
            report += &format!(
                "{file}: {}: {}\n",
                style("hint").yellow(),
                printable(hint.message())
            );
        }
        if self.too_short_to_judge {
            let note = style("note").yellow();
            report += &format!(
                "{file}: {note}: a judge is not asked, since the text has fewer than its min_words\n"
            );
        }
        let verdict = match &self.message {
            Some(message) => format!(
                "{}: {}",
                style(self.verdict).red().bold(),
                printable(message)
            ),
            None => style(self.verdict).green().to_string(),
        };
        report + &format!("{file}: {verdict}\n")
    }
}
