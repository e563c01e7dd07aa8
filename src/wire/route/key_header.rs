//! The header in which a dialect's providers expect their key.

use http::HeaderName;
use http::header::AUTHORIZATION;
use http::request::Parts;

use super::model::Route;
use super::routing::Routing;
use crate::wire::dialect::{anthropic, gemini};

const ANTHROPIC: HeaderName = HeaderName::from_static("x-api-key");
const GEMINI: HeaderName = HeaderName::from_static("x-goog-api-key");

impl Route {
    pub(crate) fn key_header(&self) -> HeaderName {
        let api = self.codec.api();
        if *api == anthropic::API {
            ANTHROPIC
        } else if *api == gemini::API {
            GEMINI
        } else {
            AUTHORIZATION
        }
    }
}

impl Routing {
    /// The same for a request that is not screened. Its own credentials tell the dialect, so ask before they are gone.
    pub(crate) fn key_header(request: &Parts) -> HeaderName {
        let path = request.uri.path();
        if path.contains("/v1beta/") && !path.contains("/openai/") {
            return GEMINI;
        }
        Self::error_route(request).key_header()
    }
}
