//! One saved call, and the decision on it.

use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect};
use http::StatusCode;

use super::conversation::{Conversation, state};
use crate::approval::{
    ApprovalStore, Decision, Listing, MAX_NOTE, MAX_REVIEWER, Review, Signature, SqlStore,
    SuspendedCall,
};
use crate::console::fields::{Fields, Posted};
use crate::console::frame::{Frame, Page, Problem, off_thread, render};
use crate::console::session::Visitor;
use crate::console::state::{Console, Shared};
use crate::console::words::{self, Badge, Fact};
use crate::policy::Model;
use crate::verdict::Stage;

/// Goes on record behind a name that nobody has proved.
const BY_LINK: &str = "(signed in by link)";

#[derive(Template)]
#[template(path = "call.html")]
struct Call {
    frame: Frame,
    id: String,
    is_prompt: bool,
    state: Badge,
    conversation: Conversation,
    facts: Vec<Fact>,
    activity: String,
    decided: Option<Decided>,
    /// The call that has waited longest, once this one is decided.
    next: Option<String>,
    asks_name: bool,
    /// What the visitor sent, if it was not recorded.
    form: Fields,
    complaint: Option<String>,
}

struct Decided {
    /// Such as "by Legal on 4 Mar 2026, 05:06 UTC".
    by_whom: String,
    note: Option<String>,
}

impl Call {
    const MAX_NOTE: usize = MAX_NOTE;
    const MAX_NAME: usize = MAX_REVIEWER - BY_LINK.len() - 1;

    async fn load(console: &Console, visitor: Visitor, id: &str) -> Result<Self, Problem> {
        let store = store_for(console, id)?;
        let call = store
            .get(id)
            .await
            .map_err(Problem::store_failed)?
            .ok_or_else(gone)?;
        let mut decided = None;
        let mut next = None;
        if call.decision().is_some() {
            let review = store.review(id).await.map_err(Problem::store_failed)?;
            decided = Some(Decided::new(review));
            next = store
                .ids(Listing::Waiting, 0, 1)
                .await
                .map_err(Problem::store_failed)?
                .pop();
        }
        let policy = console.policy.handle.clone();
        off_thread(move || Self {
            asks_name: visitor.name.is_none(),
            frame: Frame::new("Approvals", visitor),
            id: call.id().to_owned(),
            is_prompt: call.stage() == Stage::Prompt,
            state: state(call.decision()),
            conversation: Conversation::of(&call, &policy),
            facts: facts(&call, policy.snapshot().model()),
            activity: Fields::default().link("/activity", "id", call.context().correlation_id()),
            decided,
            next,
            form: Fields::default(),
            complaint: None,
        })
        .await
    }
}

impl Decided {
    fn new(review: Review) -> Self {
        let mut parts = Vec::new();
        if let Some(reviewer) = &review.signature.reviewer {
            parts.push(format!("by {}", words::visible(reviewer)));
        }
        if let Some(time) = review.time {
            parts.push(format!("on {}", words::when(time)));
        }
        Self {
            by_whom: parts.join(" "),
            note: review.signature.note.as_deref().map(words::visible),
        }
    }
}

fn store_for<'a>(console: &'a Console, id: &str) -> Result<&'a SqlStore, Problem> {
    let is_id = id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    console.store.as_ref().filter(|_| is_id).ok_or_else(gone)
}

fn gone() -> Problem {
    let advice = "It may have expired. Calls and their decisions are kept for 24 hours.";
    Problem::new(StatusCode::NOT_FOUND, "There is no such call", advice)
}

fn facts(call: &SuspendedCall, model: &Model) -> Vec<Fact> {
    let context = call.context();
    let name = |uid| words::configuration(model, uid);
    let further: Vec<_> = context
        .guardrail_configurations()
        .into_iter()
        .map(name)
        .collect();
    let stated = |value: Option<&str>| words::visible(value.unwrap_or_default());
    let mut facts = vec![
        ("Arrived", words::when(call.created_at())),
        ("Expires", words::when(call.expires_at())),
        ("Caller", stated(context.caller_id())),
        (
            "Configuration",
            context.configuration().map(name).unwrap_or_default(),
        ),
        ("Also under", further.join(", ")),
        ("Site", stated(context.site())),
        ("Language", stated(context.language())),
        ("Call id", words::visible(context.correlation_id())),
        ("Approval id", call.id().to_owned()),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

pub(crate) async fn show(
    State(console): Shared,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Page {
    Ok(render(
        StatusCode::OK,
        &Call::load(&console, visitor, &id).await?,
    ))
}

pub(crate) async fn decide(
    State(console): Shared,
    Path(id): Path<String>,
    Posted(visitor, form): Posted,
) -> Page {
    let store = store_for(&console, &id)?;
    let (status, complaint) = match read_decision(&visitor, &form) {
        Ok((decision, signature)) => {
            let is_first = store.decide_signed(&id, decision, &signature).await;
            if is_first.map_err(Problem::store_failed)? {
                return Ok(Redirect::to(&format!("/approvals/{id}")).into_response());
            }
            (
                StatusCode::CONFLICT,
                "the call was already decided, and the first decision stands".to_owned(),
            )
        }
        Err(fault) => (StatusCode::BAD_REQUEST, fault),
    };
    let mut page = Call::load(&console, visitor, &id).await?;
    let mut complaint = format!("Your decision was not recorded: {complaint}.");
    if let Some(decided) = &page.decided {
        complaint += format!(" {} {}", page.state.label, decided.by_whom).trim_end();
        complaint += ".";
    }
    page.complaint = Some(complaint);
    page.form = form;
    Ok(render(status, &page))
}

fn read_decision(visitor: &Visitor, form: &Fields) -> Result<(Decision, Signature), String> {
    let decision = match form.get("decision") {
        "approve" => Decision::Approved,
        "deny" => Decision::Denied,
        _ => return Err("choose Approve or Deny".to_owned()),
    };
    let reviewer = match (&visitor.name, form.get("name").trim()) {
        (Some(name), _) => name.clone(),
        (None, "") => format!("somebody {BY_LINK}"),
        (None, name) => format!("{name} {BY_LINK}"),
    };
    Ok((decision, Signature::new(&reviewer, form.get("note"))?))
}
