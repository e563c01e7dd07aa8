//! Resuming a stored Responses stream.
//!
//! The rest of a stream may begin inside a secret or a term, where nothing could tell. So the provider is asked for
//! the whole stream, and the events that the caller has seen are left out after screening.

use http::Uri;
use percent_encoding::percent_decode_str;

use super::model::Route;
use crate::wire::dialect::Endpoint;

impl Route {
    pub(super) fn can_resume(&self) -> bool {
        self.endpoint == Endpoint::Fetch && self.codec.api().urls.can_resume
    }

    /// Makes a request that resumes a stream ask for all of it.
    pub(crate) fn ask_from_start(&self, uri: &mut Uri) {
        let query = uri.query().unwrap_or_default();
        if !self.can_resume() || !query.split('&').any(|it| resume_point(it).is_some()) {
            return;
        }
        let others: Vec<_> = query
            .split('&')
            .filter(|it| resume_point(it).is_none())
            .collect();
        let mut parts = uri.clone().into_parts();
        parts.path_and_query = format!("{}?{}", uri.path(), others.join("&")).parse().ok();
        *uri = Uri::from_parts(parts).unwrap_or_default();
    }
}

/// The number of the last event that the caller has.
pub(super) fn last_seen(query: &str) -> Option<u64> {
    query.split('&').find_map(resume_point)?.parse().ok()
}

fn resume_point(parameter: &str) -> Option<&str> {
    let (name, value) = parameter.split_once('=')?;
    percent_decode_str(name)
        .decode_utf8_lossy()
        .eq_ignore_ascii_case("starting_after")
        .then_some(value)
}
