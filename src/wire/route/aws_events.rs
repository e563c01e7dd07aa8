//! Reads and writes the events of Amazon's binary stream.
//!
//! An event of Converse is a frame's payload, and is named in a header. An event of a vendor's own
//! dialect stands in base64 in a frame named `chunk`.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde_json::{Value, json};

use super::model::Route;
use super::read::utf8;
use crate::rejection::Rejection;
use crate::wire::dialect::{Api, SpanCollector, bedrock, bedrock_errors};
use crate::wire::event::{Envelope, Event, Reseal};
use crate::wire::framing::aws::{self, Message};
use crate::wire::json::{Document, Type, to_json};
use crate::wire::unreadable::Unreadable;

const CHUNK: &str = "chunk";
/// The exception for a failure of the provider that has no type of its own.
const STREAM_ERROR: &str = "ModelStreamErrorException";

/// Locates the text of a frame.
pub(super) fn read(route: &Route, frame: Bytes) -> Result<Event, Unreadable> {
    let message = Message::read(&frame)?;
    let is_converse = *route.codec.api() == bedrock::API;
    let name = utf8(message.header(":event-type"))?;
    let (mut event, reseal): (_, Reseal) = match message.header(":message-type") {
        b"exception" => (failure(frame.slice_ref(message.payload)), with_payload),
        b"error" if message.payload.is_empty() => {
            let text = frame.slice_ref(message.header(":error-message"));
            (failure(text), with_error_message)
        }
        b"error" => return Err(Unreadable::Shape),
        _ if name == CHUNK && !is_converse => {
            let document = chunk_document(message.payload)?;
            (route.read_unit(document.into(), 0, usize::MAX)?, with_chunk)
        }
        _ => {
            let name = if is_converse { name } else { "" };
            let payload = frame.slice_ref(message.payload);
            (named_event(name, payload)?, with_payload)
        }
    };
    event.decoded_len = frame.len();
    event.envelope = Some(Box::new(Envelope { frame, reseal }));
    Ok(event)
}

fn failure(text: Bytes) -> Event {
    let mut event = Route::read_for_masking(text);
    event.signals.failed = true;
    event
}

fn named_event(name: &str, payload: Bytes) -> Result<Event, Unreadable> {
    let mut event = Event::blank(payload.clone());
    if payload.is_empty() {
        return Ok(event);
    }
    let text = utf8(&payload)?;
    SpanCollector::run(&mut event, text, 0..text.len(), false, |collector, root| {
        bedrock::event(collector, name, root)
    })?;
    if !event.signals.finishing {
        event.hint_slot = None;
    }
    Ok(event)
}

/// The JSON that a frame carries, if it is an event.
pub(super) fn document(frame: &[u8]) -> Option<String> {
    let message = Message::read(frame).ok()?;
    if message.header(":event-type") == CHUNK.as_bytes() {
        return String::from_utf8(chunk_document(message.payload).ok()?).ok();
    }
    String::from_utf8(message.payload.to_vec()).ok()
}

fn chunk_document(payload: &[u8]) -> Result<Vec<u8>, Unreadable> {
    let (_, encoded) = chunk_bytes(payload)?;
    BASE64_STANDARD
        .decode(encoded)
        .map_err(|_| Unreadable::Shape)
}

/// Where a chunk's member `bytes` is written, and its text.
fn chunk_bytes(payload: &[u8]) -> Result<(Range<usize>, String), Unreadable> {
    let text = utf8(payload)?;
    let document = Document::parse(text, 0..text.len())?;
    for (key, value) in document.root().fields() {
        // `p` is padding. Any other string would pass unscreened.
        if key != "bytes" && key != "p" && value.contains(Type::String) {
            return Err(Unreadable::Shape);
        }
    }
    let bytes = document.root().get("bytes").ok_or(Unreadable::Shape)?;
    if let Some(fault) = document.fault() {
        return Err(fault);
    }
    let encoded = bytes.as_str().ok_or(Unreadable::Shape)?;
    Ok((bytes.range(), encoded.into_owned()))
}

fn with_payload(frame: &[u8], edited: &[u8]) -> Result<Bytes, Unreadable> {
    let message = Message::read(frame)?;
    Ok(message.with_payload(edited))
}

fn with_chunk(frame: &[u8], edited: &[u8]) -> Result<Bytes, Unreadable> {
    let message = Message::read(frame)?;
    let (range, _) = chunk_bytes(message.payload)?;
    let mut payload = message.payload.to_vec();
    payload.splice(range, to_json(&BASE64_STANDARD.encode(edited)).bytes());
    Ok(message.with_payload(&payload))
}

fn with_error_message(frame: &[u8], edited: &[u8]) -> Result<Bytes, Unreadable> {
    let message = Message::read(frame)?;
    let code = String::from_utf8_lossy(message.header(":error-code"));
    let text = String::from_utf8_lossy(edited);
    let headers = [
        (":error-code", &*code),
        (":error-message", &*text),
        (":message-type", "error"),
    ];
    Ok(aws::write(&headers, &[]))
}

/// The frames of a dialect's documents. Each of Converse has one member, which names the event.
pub(super) fn write(api: &Api, documents: &[Value]) -> Bytes {
    let mut frames = Vec::new();
    for document in documents {
        if *api != bedrock::API {
            let encoded = BASE64_STANDARD.encode(to_json(document));
            frames.push(event_frame(CHUNK, &json!({"bytes": encoded})));
        } else if let Some(members) = document.as_object() {
            for (name, payload) in members {
                frames.push(event_frame(name, payload));
            }
        }
    }
    frames.concat().into()
}

/// Clients skip an event whose name they do not know.
pub(super) fn keep_alive() -> Bytes {
    event_frame("keepAlive", &json!({}))
}

pub(super) fn rejection(rejection: &Rejection) -> Bytes {
    let name = if rejection.status().is_server_error() {
        bedrock_errors::exception_name(rejection)
    } else {
        // A stream has few of the exceptions that a response has.
        "ValidationException"
    };
    exception_frame(name, &bedrock_errors::body(rejection))
}

/// The exception for the provider's error, which is a response's body or a frame.
pub(super) fn provider_error(error: &[u8]) -> Option<Bytes> {
    let error: Value = match document(error) {
        Some(document) => serde_json::from_str(&document).ok()?,
        None => serde_json::from_slice(error).ok()?,
    };
    let places = ["/message", "/Message", "/error/message"];
    let message = places.iter().find_map(|it| error.pointer(it)?.as_str())?;
    Some(exception_frame(STREAM_ERROR, &json!({"message": message})))
}

/// The provider's error frame. Amazon's clients do not raise on an error inside a chunk, so an
/// exception follows that.
pub(super) fn pass_error(frame: Bytes) -> Bytes {
    let is_exception = Message::read(&frame)
        .is_ok_and(|message| matches!(message.header(":message-type"), b"exception" | b"error"));
    if is_exception {
        return frame;
    }
    let exception = provider_error(&frame).unwrap_or_else(|| {
        exception_frame(STREAM_ERROR, &json!({"message": "The provider failed."}))
    });
    [frame, exception].concat().into()
}

fn event_frame(name: &str, payload: &Value) -> Bytes {
    let headers = [
        (":event-type", name),
        (":content-type", "application/json"),
        (":message-type", "event"),
    ];
    aws::write(&headers, to_json(payload).as_bytes())
}

fn exception_frame(name: &str, payload: &Value) -> Bytes {
    // In a stream, clients know the name only with a small first letter.
    let name = name[..1].to_ascii_lowercase() + &name[1..];
    let headers = [
        (":exception-type", &*name),
        (":content-type", "application/json"),
        (":message-type", "exception"),
    ];
    aws::write(&headers, to_json(payload).as_bytes())
}
