//! Resuming a stored Responses stream.
//!
//! The rest of a stream may begin inside a secret or a term, where nothing could tell. So the provider is asked for
//! the whole stream, and the events that the caller has seen are left out after screening.

use http::Uri;
use percent_encoding::percent_decode_str;

use super::dialects::responses;
use super::route::{Codec, Endpoint, Route};

impl Route {
    pub(super) fn can_resume(&self) -> bool {
        self.endpoint == Endpoint::Fetch && self.codec == Codec::Api(&responses::API)
    }

    /// Makes a request that resumes a stream ask for all of it.
    pub(crate) fn ask_from_start(&self, uri: &mut Uri) {
        if !self.can_resume() || !parameters(uri).any(|it| resume_point(it).is_some()) {
            return;
        }
        let others: Vec<_> = parameters(uri)
            .filter(|it| resume_point(it).is_none())
            .collect();
        let mut parts = uri.clone().into_parts();
        parts.path_and_query = format!("{}?{}", uri.path(), others.join("&")).parse().ok();
        *uri = Uri::from_parts(parts).unwrap_or_default();
    }
}

/// The number of the last event that the caller has.
pub(super) fn last_seen(uri: &Uri) -> Option<u64> {
    parameters(uri).find_map(resume_point)?.parse().ok()
}

fn parameters(uri: &Uri) -> impl Iterator<Item = &str> {
    uri.query().unwrap_or_default().split('&')
}

fn resume_point(parameter: &str) -> Option<&str> {
    let (name, value) = parameter.split_once('=')?;
    percent_decode_str(name)
        .decode_utf8_lossy()
        .eq_ignore_ascii_case("starting_after")
        .then_some(value)
}
