//! Stands in for `cache` without that feature.

use http::{HeaderMap, response};

use crate::call::Call;
use crate::finding::Finding;

pub(super) fn storable_bytes(_: &Call) -> Option<usize> {
    None
}

pub(super) fn store(_: &Call, _: &response::Parts, _: &[u8], _: Option<&HeaderMap>, _: &[Finding]) {
}
