//! All terms of a long list.

use askama::Template;
use axum::Extension;
use axum::extract::State;
use http::StatusCode;

use super::rules::term_groups;
use crate::console::fields::Fields;
use crate::console::frame::{Frame, Page, Problem, render};
use crate::console::pager::Pager;
use crate::console::session::Visitor;
use crate::console::state::Shared;

const PAGE_SIZE: usize = 300;

#[derive(Template)]
#[template(path = "terms.html")]
struct Terms<'a> {
    frame: Frame,
    query: &'a Fields,
    name: &'a str,
    terms: Vec<&'a String>,
    pager: Pager,
}

pub(crate) async fn show(
    State(console): Shared,
    Extension(visitor): Extension<Visitor>,
    query: Fields,
) -> Page {
    let policy = console.policy.handle.snapshot();
    let number: usize = query
        .get("list")
        .parse()
        .map_err(|_| Problem::not_found())?;
    let list = policy
        .model()
        .term_lists
        .get(number)
        .ok_or_else(Problem::not_found)?;
    let mut groups = term_groups(&policy, number).into_iter();
    let (_, all) = groups
        .find(|(label, _)| *label == query.get("group"))
        .ok_or_else(Problem::not_found)?;
    let wanted = query.get("find").trim().to_lowercase();
    let found: Vec<_> = all
        .iter()
        .filter(|term| term.to_lowercase().contains(&wanted))
        .collect();
    let pager = Pager::new("/policy/terms", &query, found.len(), PAGE_SIZE);
    let page = Terms {
        frame: Frame::new("Policy", visitor),
        query: &query,
        name: &list.name,
        terms: found.into_iter().skip(pager.skip).take(PAGE_SIZE).collect(),
        pager,
    };
    Ok(render(StatusCode::OK, &page))
}
