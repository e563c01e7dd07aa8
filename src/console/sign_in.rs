//! Signing in and out.

use askama::Template;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::SET_COOKIE;
use http::{HeaderMap, StatusCode};

use super::fields::{Fields, Posted};
use super::frame::{Frame, Page, Problem, render};
use super::state::{Console, Shared};
use crate::policy::Reviewer;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    frame: Frame,
    has_reviewers: bool,
    has_link: bool,
    /// Where the visitor wanted to go.
    next: &'a str,
    complaint: Option<&'static str>,
}

fn form(
    console: &Console,
    status: StatusCode,
    next: &str,
    complaint: Option<&'static str>,
) -> Response {
    let page = SignIn {
        frame: Frame::signed_out("Sign in"),
        has_reviewers: has_reviewers(console),
        has_link: console.sessions.has_link(),
        next,
        complaint,
    };
    render(status, &page)
}

fn has_reviewers(console: &Console) -> bool {
    !console
        .policy
        .handle
        .snapshot()
        .model()
        .reviewers
        .is_empty()
}

/// Gives a request its `Visitor`, or answers with the sign-in page.
pub(super) async fn require(State(console): Shared, mut request: Request, next: Next) -> Response {
    let policy = console.policy.handle.snapshot();
    let Some(visitor) = console.sessions.visitor(request.headers(), &policy) else {
        let wanted = request.uri().path_and_query().map_or("/", |it| it.as_str());
        let wanted = if wanted == "/sign-out" { "/" } else { wanted };
        let mut complaint = None;
        if !request.method().is_safe() {
            complaint = Some("You were signed out, so nothing was changed.");
        }
        return form(&console, StatusCode::UNAUTHORIZED, wanted, complaint);
    };
    request.extensions_mut().insert(visitor);
    next.run(request).await
}

pub(super) async fn by_link(State(console): Shared, query: Fields) -> Page {
    let token = query.get("token");
    if token.is_empty() {
        return Ok(form(&console, StatusCode::OK, "/", None));
    }
    if has_reviewers(&console) || !console.sessions.is_link_token(token) {
        let complaint = "This link is incomplete, or no longer valid.";
        return Ok(form(
            &console,
            StatusCode::UNAUTHORIZED,
            "/",
            Some(complaint),
        ));
    }
    enter(&console, None, "/")
}

pub(super) async fn by_key(State(console): Shared, request: Request) -> Page {
    let fields = Fields::of_body(request).await?;
    let next = own_path(fields.get("next"));
    let policy = console.policy.handle.snapshot();
    let Some(reviewer) = policy.reviewer_of(fields.get("key").trim().as_bytes()) else {
        let complaint = "That is no reviewer's key.";
        return Ok(form(
            &console,
            StatusCode::UNAUTHORIZED,
            next,
            Some(complaint),
        ));
    };
    enter(&console, Some(reviewer), next)
}

fn enter(console: &Console, reviewer: Option<&Reviewer>, next: &str) -> Page {
    let cookie = console
        .sessions
        .begin(reviewer)
        .map_err(|_| Problem::internal())?;
    Ok(([(SET_COOKIE, cookie)], Redirect::to(next)).into_response())
}

/// Browsers take `//host` and `/\host` for other sites.
fn own_path(wanted: &str) -> &str {
    let is_plain = wanted
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && wanted.starts_with('/') && !wanted.starts_with("//") {
        wanted
    } else {
        "/"
    }
}

pub(super) async fn sign_out(State(console): Shared, headers: HeaderMap, _: Posted) -> Response {
    let cookie = console.sessions.end(&headers);
    ([(SET_COOKIE, cookie)], Redirect::to("/sign-in")).into_response()
}
