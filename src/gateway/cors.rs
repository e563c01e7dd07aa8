//! What `--allow-origin` lets browsers do.

use std::time::Duration;

use http::header::{ACCESS_CONTROL_REQUEST_METHOD, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, Any, CorsLayer};

const PREFLIGHT_MAX_AGE: Duration = Duration::from_secs(600);

/// Reads a value of the flag, and spells it as browsers do.
pub(crate) fn parse_origin(written: &str) -> Result<HeaderValue, &'static str> {
    const ADVICE: &str = "write one origin without a path, such as https://app.example.com, and repeat the flag for more; * alone allows all";
    if written == "*" {
        return Ok(HeaderValue::from_static("*"));
    }
    let url: Uri = written.to_ascii_lowercase().parse().map_err(|_| ADVICE)?;
    let (Some(scheme), Some(host)) = (url.scheme_str(), url.authority()) else {
        return Err(ADVICE);
    };
    let host = host.as_str();
    if url.path() != "/" || url.query().is_some() || host.contains(['*', '@', ',']) {
        return Err(ADVICE);
    }
    let host = match scheme {
        "https" => host.trim_end_matches(":443"),
        "http" => host.trim_end_matches(":80"),
        _ => host,
    };
    format!("{scheme}://{host}").try_into().map_err(|_| ADVICE)
}

/// `None` if no origin is allowed, and CORS is left to the provider.
pub(super) fn layer(origins: &[HeaderValue]) -> Option<CorsLayer> {
    if origins.is_empty() {
        return None;
    }
    let allowed = if origins.iter().any(|origin| origin == "*") {
        AllowOrigin::any()
    } else {
        AllowOrigin::list(origins.to_vec())
    };
    let layer = CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(Any)
        .max_age(PREFLIGHT_MAX_AGE);
    Some(layer)
}

pub(super) fn is_preflight(head: &Parts) -> bool {
    head.method == Method::OPTIONS
        && head.headers.contains_key(ORIGIN)
        && head.headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD)
}

/// Removes a provider's own CORS headers, which may allow more than the operator has.
pub(super) fn strip(headers: &mut HeaderMap) {
    let names = headers.keys();
    let own: Vec<HeaderName> = names
        .filter(|name| name.as_str().starts_with("access-control-"))
        .cloned()
        .collect();
    for name in own {
        headers.remove(name);
    }
}
