//! The headers that belong to one connection, and so are not forwarded.

use http::header::{CONNECTION, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue};

fn is_always_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "transfer-encoding"
            | "upgrade"
    )
}

/// Removes the headers of one connection.
pub(super) fn strip(headers: &mut HeaderMap) {
    // Most requests and answers have none, and `Connection` is itself one.
    if !headers.keys().any(is_always_hop_by_hop) {
        return;
    }
    let own: Vec<_> = headers
        .keys()
        .filter(|name| is_always_hop_by_hop(name) || is_named_by_connection(headers, name))
        .cloned()
        .collect();
    for name in own {
        headers.remove(name);
    }
}

/// States an upgrade for the next connection.
pub(super) fn set_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, protocol);
}

fn is_named_by_connection(headers: &HeaderMap, name: &HeaderName) -> bool {
    for value in headers.get_all(CONNECTION) {
        let mut names = value.to_str().unwrap_or_default().split(',');
        if names.any(|named| named.trim().eq_ignore_ascii_case(name.as_str())) {
            return true;
        }
    }
    false
}
