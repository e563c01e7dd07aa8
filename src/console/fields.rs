//! The fields of a query or a form.

use std::convert::Infallible;

use axum::extract::{FromRequest, FromRequestParts, Request};
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use url::form_urlencoded;

use super::frame::Problem;
use super::session::Visitor;

/// No form of ours has more.
const MAX_FIELDS: usize = 1000;

/// As an extractor, the fields of the query.
#[derive(Clone, Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    fn parse(encoded: &[u8]) -> Self {
        Self(
            form_urlencoded::parse(encoded)
                .into_owned()
                .take(MAX_FIELDS)
                .collect(),
        )
    }

    pub(super) async fn of_body(request: Request) -> Result<Self, Problem> {
        match Bytes::from_request(request, &()).await {
            Ok(body) => Ok(Self::parse(&body)),
            Err(error) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(Problem::new(
                error.status(),
                "That is too long",
                "Go back and shorten the text.",
            )),
            Err(error) => Err(Problem::new(
                error.status(),
                "The form did not arrive whole",
                "Go back and send it again.",
            )),
        }
    }

    /// Empty if it is missing.
    pub(super) fn get(&self, name: &str) -> &str {
        let field = self.0.iter().find(|(key, _)| key == name);
        field.map_or("", |(_, value)| value)
    }

    pub(super) fn numbers(&self, name: &str) -> Vec<i64> {
        let named = self.0.iter().filter(|(key, _)| key == name);
        named.filter_map(|(_, value)| value.parse().ok()).collect()
    }

    /// A link to the first page of `path` with these fields, of which one is set, or removed if `value` is empty.
    pub(super) fn link(&self, path: &str, name: &str, value: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        for (key, old) in &self.0 {
            if key != name && key != "page" && !old.is_empty() {
                query.append_pair(key, old);
            }
        }
        if !value.is_empty() {
            query.append_pair(name, value);
        }
        match query.finish().as_str() {
            "" => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Fields {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(
            request.uri.query().unwrap_or_default().as_bytes(),
        ))
    }
}

/// A form that a visitor sent from one of their own pages.
pub(super) struct Posted(pub(super) Visitor, pub(super) Fields);

impl<S: Sync> FromRequest<S> for Posted {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let visitor = request.extensions().get::<Visitor>().cloned();
        let fields = Fields::of_body(request).await?;
        match visitor {
            Some(visitor) if visitor.has_form_token(fields.get("form_token")) => {
                Ok(Self(visitor, fields))
            }
            _ => Err(Problem::new(
                StatusCode::FORBIDDEN,
                "This form is out of date",
                "Nothing was changed. Open the page again, and send it from there.",
            )),
        }
    }
}
