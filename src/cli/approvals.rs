//! `guardrails approvals`

use std::io::Write;
use std::path::Path;

use clap::{Args, Subcommand};
use humantime::format_rfc3339_seconds;
use tower::BoxError;

use crate::approval::{ApprovalStore, Decision, SqlStore, SuspendedCall};
use crate::policy::printable;
use crate::text::{Text, TextKind};
use crate::verdict::Hint;

/// Review the calls that wait for approval
#[derive(Args)]
#[command(
    after_help = "Examples:\n  guardrails approvals --store sqlite:approvals.db list\n  \
                        guardrails approvals --store postgres://reviewer@db/guardrails approve ID"
)]
pub(super) struct Approvals {
    /// The store that `serve --store` writes: sqlite:PATH or postgres://…
    #[arg(long, value_name = "URL")]
    store: String,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the pending calls, oldest first
    List {
        /// Show no more than this many
        #[arg(long, value_name = "N", default_value_t = 1000)]
        limit: usize,
    },
    /// Show a call's findings and its masked prompt and answer
    Show { id: String },
    /// Lift the findings that `show` prints
    Approve { id: String },
    /// Block the call
    Deny { id: String },
}

impl Approvals {
    pub(super) async fn run(self) -> Result<(), BoxError> {
        // A mistyped path would otherwise become a new store with nothing to review.
        if let Some(path) =
            SqlStore::sqlite_path(&self.store).filter(|path| !Path::new(path).exists())
        {
            return Err(format!(
                "there is no store at {path}; `guardrails serve --store` creates it"
            )
            .into());
        }
        let store = open(&self.store).await?;
        let lines = match self.action {
            Action::List { limit } => {
                let pending = store.pending(limit.saturating_add(1)).await?;
                if pending.len() > limit {
                    eprintln!(
                        "More than {limit} calls are pending; raise --limit to see the newer ones."
                    );
                }
                pending.iter().take(limit).map(summary).collect()
            }
            Action::Show { id } => show(&get(&store, &id).await?),
            Action::Approve { id } => vec![decide(&store, &id, Decision::Approved).await?],
            Action::Deny { id } => vec![decide(&store, &id, Decision::Denied).await?],
        };
        let mut out = std::io::stdout().lock();
        for line in lines {
            writeln!(out, "{}", printable(&line))?;
        }
        Ok(())
    }
}

/// The error leaves the URL out, since it may hold a password.
async fn open(url: &str) -> Result<SqlStore, BoxError> {
    Ok(SqlStore::connect(url)
        .await
        .map_err(|error| format!("the approval store cannot be opened: {error}"))?)
}

async fn get(store: &SqlStore, id: &str) -> Result<SuspendedCall, BoxError> {
    Ok(store
        .get(id.trim())
        .await?
        .ok_or_else(|| format!("there is no call {id}; it may have expired"))?)
}

async fn decide(store: &SqlStore, id: &str, decision: Decision) -> Result<String, BoxError> {
    if store.decide(id.trim(), decision).await? {
        Ok(format!("{id} is {}.", state(Some(decision))))
    } else {
        Err(format!(
            "{id} is already {}",
            state(get(store, id).await?.decision())
        )
        .into())
    }
}

fn state(decision: Option<Decision>) -> &'static str {
    match decision {
        None => "pending",
        Some(Decision::Approved) => "approved",
        Some(Decision::Denied) => "denied",
    }
}

fn summary(call: &SuspendedCall) -> String {
    let causes: Vec<_> = call
        .findings()
        .iter()
        .map(|finding| finding.list().unwrap_or(finding.guardrail()))
        .collect();
    format!(
        "{}  {}  {}  {}",
        call.id(),
        format_rfc3339_seconds(call.created_at()),
        call.stage().as_str(),
        causes.join(", ")
    )
}

fn show(call: &SuspendedCall) -> Vec<String> {
    let context = call.context();
    let mut configurations = Vec::new();
    if let Some(own) = context.configuration() {
        configurations.push(own.to_string());
    }
    for further in context.guardrail_configurations() {
        configurations.push(further.to_string());
    }
    let state = state(call.decision());
    let expires = format_rfc3339_seconds(call.expires_at());
    let mut lines = vec![
        format!("Id:              {}", call.id()),
        format!("State:           {state} at the {}", call.stage().as_str()),
        format!("Expires:         {expires}"),
        format!("Correlation id:  {}", context.correlation_id()),
        format!("Configurations:  {}", configurations.join(", ")),
    ];
    section(&mut lines, "Findings", call.findings(), finding);
    section(&mut lines, "Prompt", call.prompt(), text);
    section(&mut lines, "Answer", call.answer(), text);
    lines
}

fn section<T>(
    lines: &mut Vec<String>,
    title: &str,
    entries: &[T],
    describe: fn(&T) -> Vec<String>,
) {
    if entries.is_empty() {
        return;
    }
    lines.push(String::new());
    lines.push(title.to_owned());
    for entry in entries {
        lines.extend(describe(entry));
    }
}

fn finding(finding: &Hint) -> Vec<String> {
    let mut lines = vec![format!("  {}: {}", finding.guardrail(), finding.message())];
    if !finding.terms().is_empty() {
        lines.push(format!("    found: {}", finding.terms().join(", ")));
    }
    if !finding.missing().is_empty() {
        lines.push(format!("    missing: {}", finding.missing().join(", ")));
    }
    lines
}

/// Every line of the text stands behind a bar, so that it cannot pose as a heading.
fn text(text: &Text) -> Vec<String> {
    let heading = match (text.tool_name(), text.kind()) {
        (Some(tool), _) => format!("argument to {tool}"),
        (None, TextKind::Prose) => format!("{:?}", text.role()).to_lowercase(),
        (None, kind) => format!("{kind:?}").to_lowercase(),
    };
    let mut lines = vec![format!("  {heading}:")];
    for line in text.as_str().lines() {
        lines.push(format!("  | {line}"));
    }
    lines
}
