//! Finds providers' URLs and `pass_through` prefixes that lead elsewhere than their author meant.

use http::Uri;

use super::error::PolicyError;
use super::model::Model;

/// How the paths of calls end, in lower case. Of two that fit, the earlier counts.
const ENDPOINTS: [&str; 9] = [
    "/chat/completions",
    "/completions",
    "/messages",
    "/api/chat",
    "/api/generate",
    ":generatecontent",
    ":streamgeneratecontent",
    "/responses",
    "/embeddings",
];
/// Paths that a provider's whole API stands under.
const ROOTS: [&str; 4] = ["", "/v1", "/v1beta", "/api"];

pub(super) fn of(model: &Model) -> Vec<PolicyError> {
    let mut warnings = Vec::new();
    for (at, prefix) in model.pass_through.iter().enumerate() {
        if let Some(what) = prefix_remark(prefix) {
            let message = format!("the `pass_through` prefix {prefix:?} {what}");
            warnings.push(PolicyError::at(&[&"pass_through", &at], message));
        }
    }
    for (name, provider) in &model.providers {
        let Ok(url) = provider.url.parse::<Uri>() else {
            continue;
        };
        for what in [port_remark(&url), path_remark(&url)].into_iter().flatten() {
            let message = format!("the url of provider {name:?} {what}");
            warnings.push(PolicyError::at(&[&"providers", name, &"url"], message));
        }
    }
    warnings
}

fn endpoint_of(path: &str) -> Option<&'static str> {
    let path = path.to_ascii_lowercase();
    ENDPOINTS
        .into_iter()
        .find(|endpoint| path.ends_with(endpoint))
}

fn prefix_remark(prefix: &str) -> Option<&'static str> {
    let path = prefix.trim_end_matches('/');
    if path.contains(['*', '{', '<']) || path.contains("/:") {
        Some(
            "has no effect, since it is compared as it is written; end it before the wildcard, as all paths below it pass",
        )
    } else if path.contains(['?', '#', ','])
        || path.contains("//")
        || !path.bytes().all(|byte| byte.is_ascii_graphic())
    {
        Some(
            "has no effect, since no path begins so; write one path, without host, query or spaces",
        )
    } else if ROOTS.contains(&path) {
        Some(
            "lets all that cannot be screened pass, such as batches, files and audio; name only the paths that you need",
        )
    } else {
        match endpoint_of(path) {
            // A stored response can be deleted only under such a prefix.
            None | Some("/responses" | "/embeddings") => None,
            Some(_) => Some(
                "does not lift the screening of calls to it, but lets the paths below it pass; name only those, or remove it",
            ),
        }
    }
}

fn port_remark(url: &Uri) -> Option<String> {
    let after_host = url.authority()?.as_str().strip_prefix(url.host()?)?;
    let port = after_host.strip_prefix(':')?;
    match (url.scheme_str()?, port.parse::<u16>()) {
        (_, Ok(0) | Err(_)) => Some(format!(
            "has the port {port:?}, which cannot be; write one from 1 to 65535"
        )),
        ("http", Ok(443)) => Some("has the port of HTTPS; begin it with https://".to_owned()),
        ("https", Ok(80)) => {
            Some("has the port of plain HTTP; remove the port, or begin it with http://".to_owned())
        }
        _ => None,
    }
}

fn path_remark(url: &Uri) -> Option<String> {
    let path = url.path().trim_end_matches('/');
    if let Some(endpoint) = endpoint_of(path) {
        let rest = if endpoint.starts_with(':') {
            "/v1beta"
        } else {
            endpoint
        };
        return Some(format!(
            "is a whole endpoint, and each call's path is appended to it; end it before `{rest}`"
        ));
    }
    // Other services do have their API under `/api`.
    let is_ollama = url.port_u16() == Some(11434);
    if path == "/v1beta" || (path == "/api" && is_ollama) {
        return Some(format!(
            "ends in `{path}`, which each call's path would repeat; remove it"
        ));
    }
    None
}
