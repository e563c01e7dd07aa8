//! What surrounds every page, and the page that says that something went wrong.

use std::fmt::Display;

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;

use super::session::Visitor;

/// The path and the name of each.
const SECTIONS: [(&str, &str); 4] = [
    ("/try", "Try"),
    ("/approvals", "Approvals"),
    ("/activity", "Activity"),
    ("/policy", "Policy"),
];

/// What `base.html` needs. Each page has one, named `frame`.
pub(super) struct Frame {
    /// The name of the page's section, or else its title.
    pub(super) title: &'static str,
    pub(super) visitor: Option<Visitor>,
}

impl Frame {
    pub(super) fn new(title: &'static str, visitor: Visitor) -> Self {
        Self {
            title,
            visitor: Some(visitor),
        }
    }

    pub(super) fn signed_out(title: &'static str) -> Self {
        Self {
            title,
            visitor: None,
        }
    }

    pub(super) fn sections(&self) -> &'static [(&'static str, &'static str)] {
        &SECTIONS
    }

    pub(super) fn is_in(&self, section: &str) -> bool {
        self.title == section
    }

    pub(super) fn form_token(&self) -> &str {
        self.visitor
            .as_ref()
            .map_or("", |visitor| &visitor.form_token)
    }
}

pub(super) fn render(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// A handler's result.
pub(super) type Page = Result<Response, Problem>;

#[derive(Template)]
#[template(path = "problem.html")]
pub(super) struct Problem {
    frame: Frame,
    status: StatusCode,
    advice: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, title: &'static str, advice: impl Into<String>) -> Self {
        Self {
            frame: Frame::signed_out(title),
            status,
            advice: advice.into(),
        }
    }

    pub(super) fn not_found() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "There is no such page",
            "The link may be mistyped, or out of date.",
        )
    }

    pub(super) fn store_failed(error: impl Display) -> Self {
        let advice =
            format!("Try again in a moment. If this lasts, tell whoever runs the console: {error}");
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "The store of waiting calls failed",
            advice,
        )
    }

    pub(super) fn internal() -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Something went wrong",
            "Try again in a moment.",
        )
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        render(self.status, &self)
    }
}

/// Keeps long work from stalling other visitors.
pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Problem::internal())
}
