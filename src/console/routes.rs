//! The console's paths, and the protections that hold on all of them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};

use super::frame::{Page, Problem};
use super::pages::{activity, approvals, call, policy, terms, trial};
use super::sign_in;
use super::state::{Console, Shared};

/// Room for the longest text of Try, whose characters take up to twelve bytes in a form.
const MAX_FORM_BYTES: usize = 4 << 20;
/// The sign-in form is read from anybody.
const MAX_SIGN_IN_BYTES: usize = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Under `no-referrer`, browsers would hide the origin of our own forms.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(super) fn router(console: Arc<Console>) -> Router {
    let signed_in = Router::new()
        .route("/", get(async || Redirect::to("/try")))
        .route("/try", get(trial::empty).post(trial::screen))
        .route("/approvals", get(approvals::waiting))
        .route("/approvals/decided", get(approvals::decided))
        .route("/approvals/{id}", get(call::show).post(call::decide))
        .route("/activity", get(activity::show))
        .route("/policy", get(policy::show))
        .route("/policy/terms", get(terms::show))
        .route("/sign-out", post(sign_in::sign_out))
        .fallback(async || Problem::not_found())
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(from_fn_with_state(console.clone(), sign_in::require));
    let style = (
        [(CONTENT_TYPE, "text/css; charset=utf-8")],
        include_str!("style.css"),
    );
    let icon = ([(CONTENT_TYPE, "image/svg+xml")], include_str!("icon.svg"));
    Router::new()
        .route("/style.css", get(style))
        .route("/icon.svg", get(icon))
        .route("/sign-in", get(sign_in::by_link).post(sign_in::by_key))
        .layer(DefaultBodyLimit::max(MAX_SIGN_IN_BYTES))
        .merge(signed_in)
        .layer(from_fn_with_state(console.clone(), protect))
        .with_state(console)
}

async fn protect(State(console): Shared, request: Request, next: Next) -> Response {
    let mut response = admit(&console, request, next).await.into_response();
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn admit(console: &Console, request: Request, next: Next) -> Page {
    if !console.origins.knows_host(request.headers()) {
        // Plain text, since the style sheet would be refused too.
        let advice = "The console does not answer to this host name. Whoever runs it can allow one with --public-url.\n";
        return Ok((StatusCode::FORBIDDEN, advice).into_response());
    }
    if !request.method().is_safe() && console.origins.is_foreign(request.headers()) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "This form came from another site",
            "Nothing was changed. If the console stands behind a proxy, start it with --public-url.",
        ));
    }
    console.policy.refresh().await;
    let answered = tokio::time::timeout(REQUEST_TIMEOUT, next.run(request)).await;
    answered.map_err(|_| {
        Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "That took too long",
            "Try again in a moment.",
        )
    })
}
