//! `guardrails approvals`

use std::io::Write;

use clap::{Args, Subcommand};
use humantime::format_rfc3339_seconds;
use tower::BoxError;

use super::messages::warn;
use crate::approval::{ApprovalStore, Decision, Review, Signature, SqlStore, SuspendedCall};
use crate::policy::printable;
use crate::text::{Text, TextKind};
use crate::tool_call::ToolCall;
use crate::verdict::Hint;

/// Review the calls that wait for approval
#[derive(Args)]
#[command(
    after_help = "Examples:\n  guardrails approvals --store sqlite:approvals.db list\n  \
                        guardrails approvals --store postgres://reviewer@db/guardrails approve ID --reviewer Anna --note 'Within the terms'"
)]
pub(super) struct Approvals {
    /// The store that `serve --store` writes: sqlite:PATH or postgres://… [required]
    // It may also follow the action. clap cannot require such a flag.
    #[arg(long, value_name = "URL", global = true)]
    store: Option<String>,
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
    /// Show a call's findings, its masked prompt and answer, and who decided it
    Show { id: String },
    /// Lift the findings that `show` prints
    Approve(Deciding),
    /// Block the call
    Deny(Deciding),
}

#[derive(Args)]
struct Deciding {
    id: String,
    /// Who decides, for the record
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// Why, for the record; the caller is not told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
}

impl Approvals {
    pub(super) async fn run(self) -> Result<(), BoxError> {
        let url = self
            .store
            .ok_or("name the store, as in --store sqlite:approvals.db")?;
        // The error leaves the URL out, since it may hold a password.
        let store = SqlStore::connect_existing(&url)
            .await
            .map_err(|error| format!("--store cannot be opened: {error}"))?;
        let lines = act(&store, self.action).await;
        store.close().await;
        let mut out = std::io::stdout().lock();
        for line in lines? {
            writeln!(out, "{}", printable(&line))?;
        }
        Ok(())
    }
}

/// The lines to print.
async fn act(store: &SqlStore, action: Action) -> Result<Vec<String>, BoxError> {
    Ok(match action {
        Action::List { limit } => list(store, limit).await?,
        Action::Show { id } => {
            let call = get(store, &id).await?;
            show(&call, &store.review(call.id()).await?)
        }
        Action::Approve(deciding) => vec![decide(store, deciding, Decision::Approved).await?],
        Action::Deny(deciding) => vec![decide(store, deciding, Decision::Denied).await?],
    })
}

async fn list(store: &SqlStore, limit: usize) -> Result<Vec<String>, BoxError> {
    let pending = store.pending(limit.saturating_add(1)).await?;
    if pending.len() > limit {
        warn(&format_args!(
            "more than {limit} calls are pending; raise --limit to see the newer ones"
        ));
    }
    Ok(pending.iter().take(limit).map(summary).collect())
}

async fn get(store: &SqlStore, id: &str) -> Result<SuspendedCall, BoxError> {
    match store.get(id.trim()).await? {
        Some(call) => Ok(call),
        None => Err(format!(
            "there is no call {id}; it may have expired, and `list` shows the pending ones"
        )
        .into()),
    }
}

async fn decide(
    store: &SqlStore,
    deciding: Deciding,
    decision: Decision,
) -> Result<String, BoxError> {
    let id = deciding.id.trim();
    let signature = Signature::new(
        &deciding.reviewer.unwrap_or_default(),
        &deciding.note.unwrap_or_default(),
    )?;
    if store.decide_signed(id, decision, &signature).await? {
        return Ok(format!("{id} is {}.", state(Some(decision))));
    }
    let mut message = format!(
        "{id} is already {}",
        state(get(store, id).await?.decision())
    );
    let review = store.review(id).await?;
    if let Some(reviewer) = review.signature.reviewer {
        message += &format!(", by {reviewer}");
    }
    if let Some(time) = review.time {
        message += &format!(", at {}", format_rfc3339_seconds(time));
    }
    Err(message.into())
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

fn show(call: &SuspendedCall, review: &Review) -> Vec<String> {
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
    if let Some(time) = review.time {
        lines.push(format!("Decided:         {}", format_rfc3339_seconds(time)));
    }
    if let Some(reviewer) = &review.signature.reviewer {
        lines.push(format!("Reviewer:        {reviewer}"));
    }
    section(
        &mut lines,
        "Note",
        review.signature.note.as_slice(),
        |note| behind_bar(note),
    );
    section(&mut lines, "Findings", call.findings(), finding);
    section(&mut lines, "Prompt", call.prompt(), text);
    let tool_calls: Vec<_> = call.tool_calls().collect();
    // The first release saved no whole calls, but only the strings among their arguments.
    let mut answer = call.answer().to_vec();
    answer.retain(|text| tool_calls.is_empty() || text.kind() != TextKind::ToolArgument);
    section(&mut lines, "Answer", &answer, text);
    section(&mut lines, "Tool calls", &tool_calls, tool_call);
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
    if !finding.hosts().is_empty() {
        lines.push(format!("    hosts: {}", finding.hosts().join(", ")));
    }
    if !finding.missing().is_empty() {
        lines.push(format!("    missing: {}", finding.missing().join(", ")));
    }
    lines
}

fn text(text: &Text) -> Vec<String> {
    let heading = match (text.tool_name(), text.kind()) {
        (Some(tool), _) => format!("argument to {tool}"),
        (None, TextKind::Prose) => format!("{:?}", text.role()).to_lowercase(),
        (None, kind) => format!("{kind:?}").to_lowercase(),
    };
    quoted(&heading, text.as_str())
}

fn tool_call(call: &ToolCall<'_>) -> Vec<String> {
    quoted(&format!("call to {}", call.name()), call.arguments())
}

fn quoted(heading: &str, text: &str) -> Vec<String> {
    let mut lines = vec![format!("  {heading}:")];
    lines.extend(behind_bar(text));
    lines
}

/// Every line of the text stands behind a bar, so that it cannot pose as a heading.
fn behind_bar(text: &str) -> Vec<String> {
    text.lines().map(|line| format!("  | {line}")).collect()
}
