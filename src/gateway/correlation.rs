//! The correlation id that a request brings along.

use http::{HeaderMap, HeaderName};

static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const MAX_ID_BYTES: usize = 128;

pub(super) fn given_id(headers: &HeaderMap) -> Option<&str> {
    if let Some(id) = headers.get(&REQUEST_ID)
        && (1..=MAX_ID_BYTES).contains(&id.len())
        && id.as_bytes().iter().all(u8::is_ascii_graphic)
    {
        return id.to_str().ok();
    }
    trace_id(headers.get(&TRACEPARENT)?.to_str().ok()?)
}

/// W3C Trace Context writes `version-trace-parent-flags`, and later versions may add to that.
fn trace_id(traceparent: &str) -> Option<&str> {
    let mut fields = traceparent.split('-');
    let mut hex_field = |length: usize| {
        let field = fields.next()?;
        let is_hex = field
            .bytes()
            .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        (is_hex && field.len() == length).then_some(field)
    };
    let version = hex_field(2)?;
    let trace = hex_field(32)?;
    let _parent = hex_field(16)?;
    let _flags = hex_field(2)?;
    let is_zero = trace.bytes().all(|it| it == b'0');
    (version != "ff" && !is_zero).then_some(trace)
}
