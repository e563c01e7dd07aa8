//! `guardrails test`

mod case;
mod file;
mod json_lines;
mod report;
mod run;
mod table;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use tower::BoxError;

use self::file::CaseFile;
use self::report::Report;
use crate::policy::Policy;
use crate::wire::to_json;

/// Hold a policy to labelled cases, or list what a change to it alters
#[derive(Args)]
#[command(
    after_help = "Examples:\n  guardrails test --policy policy.toml cases.csv\n  \
    guardrails test --policy new.toml --against old.toml traffic.jsonl\n\n\
    A case has `text` and `expect`: allow, redact, deny, retry, approval or not_checked.\n\
    It may have `name`, `stage` (answer or prompt), `configuration`, `further`, `site` and `language`.\n\
    A miss exits with 1. Changes alone exit with 0."
)]
pub(super) struct Test {
    /// The policy file
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// Also list the cases that this older policy gives another verdict; `expect` is then optional
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Files of cases: JSON Lines, or CSV with a header
    #[arg(value_name = "CASES", required = true)]
    files: Vec<PathBuf>,
}

impl Test {
    pub(super) async fn run(self) -> Result<ExitCode, BoxError> {
        let policy = Policy::load(&self.policy)?;
        let old = self.against.map(Policy::load).transpose()?;
        let mut files = Vec::new();
        for path in &self.files {
            files.push(CaseFile::read(path)?);
        }
        let trials = run::prepare(&files, &policy, old.as_ref())?;
        let results = run::run(&trials).await?;
        let report = Report::of(&results);
        let printed = if self.json {
            to_json(&report)
        } else {
            report.for_people()
        };
        writeln!(std::io::stdout(), "{printed}")?;
        Ok(u8::from(report.has_miss()).into())
    }
}
