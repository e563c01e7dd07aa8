//! Stands in for `egress` outside the command. A library's client ignores the environment's proxies, and an
//! application that needs one gives the layer its own client.

use std::sync::Arc;

use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use rustls::ClientConfig;

pub(super) type Egress = HttpConnector;

pub(super) fn over(tcp: HttpConnector, _: Arc<ClientConfig>) -> Egress {
    tcp
}

pub(super) fn is_relayed(_: &Uri) -> bool {
    false
}

pub(super) fn relay_credentials(_: &Uri) -> Option<HeaderValue> {
    None
}
