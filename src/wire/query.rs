//! The values in a URL's query, which on an application's own route are part of the prompt.

use std::ops::Range;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};

/// What stands for itself in a query's value.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'*');

/// Where each value is written. A parameter without `=` is all value.
pub(super) fn values(query: &Bytes) -> Vec<Range<usize>> {
    let mut values = Vec::new();
    let mut start = 0;
    for parameter in query.split(|&byte| byte == b'&') {
        let name_len = memchr::memchr(b'=', parameter).map_or(0, |at| at + 1);
        values.push(start + name_len..start + parameter.len());
        start += parameter.len() + 1;
    }
    values
}

pub(super) fn decode(written: &[u8]) -> String {
    let spaced: Vec<u8> = written
        .iter()
        .map(|&byte| if byte == b'+' { b' ' } else { byte })
        .collect();
    percent_decode(&spaced).decode_utf8_lossy().into_owned()
}

pub(super) fn encode(value: &str) -> String {
    utf8_percent_encode(value, ESCAPED).to_string()
}
