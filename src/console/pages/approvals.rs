//! Approvals: the calls that wait, and those that were decided.

use askama::Template;
use axum::Extension;
use axum::extract::State;
use http::StatusCode;
use tower::BoxError;

use super::conversation::{gist, rule_of, state};
use crate::approval::{ApprovalStore, Damaged, Listing, SqlStore};
use crate::console::fields::Fields;
use crate::console::frame::{Frame, Page, Problem, render};
use crate::console::pager::Pager;
use crate::console::session::Visitor;
use crate::console::state::{Console, Shared};
use crate::console::words::{self, Badge};
use crate::policy::Model;

const PAGE_SIZE: usize = 20;

#[derive(Template)]
#[template(path = "approvals.html")]
struct Approvals {
    frame: Frame,
    /// `None` without a store.
    list: Option<List>,
}

struct List {
    shows_waiting: bool,
    waiting: String,
    decided: String,
    rows: Vec<Row>,
    pager: Pager,
}

struct Row {
    id: String,
    /// `None` while it waits, which the list's name says.
    state: Option<Badge>,
    title: String,
    gist: String,
    /// Short facts, shown in one line.
    about: Vec<String>,
    time: String,
    exact_time: String,
    note: Option<String>,
}

pub(crate) async fn waiting(
    State(console): Shared,
    Extension(visitor): Extension<Visitor>,
    query: Fields,
) -> Page {
    show(&console, visitor, &query, Listing::Waiting).await
}

pub(crate) async fn decided(
    State(console): Shared,
    Extension(visitor): Extension<Visitor>,
    query: Fields,
) -> Page {
    show(&console, visitor, &query, Listing::Decided).await
}

async fn show(console: &Console, visitor: Visitor, query: &Fields, listing: Listing) -> Page {
    let mut page = Approvals {
        frame: Frame::new("Approvals", visitor),
        list: None,
    };
    if let Some(store) = &console.store {
        let policy = console.policy.handle.snapshot();
        let list = list(store, policy.model(), query, listing).await;
        page.list = Some(list.map_err(Problem::store_failed)?);
    }
    Ok(render(StatusCode::OK, &page))
}

async fn list(
    store: &SqlStore,
    model: &Model,
    query: &Fields,
    listing: Listing,
) -> Result<List, BoxError> {
    let waiting = store.count(Listing::Waiting).await?;
    let decided = store.count(Listing::Decided).await?;
    let pager = match listing {
        Listing::Waiting => Pager::new("/approvals", query, waiting, PAGE_SIZE),
        Listing::Decided => Pager::new("/approvals/decided", query, decided, PAGE_SIZE),
    };
    let mut rows = Vec::new();
    for id in store.ids(listing, pager.skip, PAGE_SIZE).await? {
        match row(store, model, &id).await {
            Ok(Some(row)) => rows.push(row),
            Ok(None) => {}
            // One damaged call must not hide the others.
            Err(error) if error.is::<Damaged>() => rows.push(damaged(id)),
            Err(error) => return Err(error),
        }
    }
    Ok(List {
        shows_waiting: listing == Listing::Waiting,
        waiting: words::number(waiting),
        decided: words::number(decided),
        rows,
        pager,
    })
}

/// `None` if the call has just expired.
async fn row(store: &SqlStore, model: &Model, id: &str) -> Result<Option<Row>, BoxError> {
    let Some(call) = store.get(id).await? else {
        return Ok(None);
    };
    let mut rules: Vec<_> = call.findings().iter().map(rule_of).collect();
    rules.dedup();
    let mut about = vec![words::stage(call.stage()).to_owned()];
    if let Some(uid) = call.context().configuration() {
        about.push(words::configuration(model, uid));
    }
    if let Some(caller) = call.context().caller_id() {
        about.push(format!("from {}", words::excerpt(caller, 60)));
    }
    let review = store.review(id).await?;
    if let Some(reviewer) = &review.signature.reviewer {
        about.push(format!("decided by {}", words::visible(reviewer)));
    }
    let time = review.time.unwrap_or(call.created_at());
    Ok(Some(Row {
        id: id.to_owned(),
        state: call.decision().map(|decision| state(Some(decision))),
        title: words::excerpt(&rules.join(", "), 120),
        gist: gist(&call),
        about,
        time: words::ago(time),
        exact_time: words::when(time),
        note: review.signature.note.map(|note| words::excerpt(&note, 200)),
    }))
}

fn damaged(id: String) -> Row {
    Row {
        id,
        state: Some(Badge::new("Damaged", "not_checked")),
        title: "A call that cannot be read".to_owned(),
        gist: "It stays blocked, and expires by itself.".to_owned(),
        about: Vec::new(),
        time: String::new(),
        exact_time: String::new(),
        note: None,
    }
}
