//! gRPC messages, read through a descriptor set so that unknown fields survive an edit.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use prost::Message as _;
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, Kind as FieldKind, MessageDescriptor,
    MethodDescriptor, Value,
};

use super::collector::hash;
use super::error::DialectError;
use super::protobuf::visit_strings;
use crate::wire::event::{Event, LaneKey, Reencode, Slot, Span};
use crate::wire::unreadable::Unreadable;

/// One method of a [`Dialect::grpc`](crate::Dialect::grpc), and the string fields that hold its text.
///
/// A field path is field names joined by dots. Repeated fields and maps are entered on the way. Fields that no path
/// names, `bytes`, `Any` and unknown fields are not screened.
///
/// ```
/// use tower_guardrails::GrpcMethod;
///
/// let methods = [
///     GrpcMethod::screen("chat.Chat/Ask", ["text", "history.text"], ["text"]),
///     GrpcMethod::pass("chat.Chat/ListModels"),
/// ];
/// ```
#[derive(Clone, Debug)]
pub struct GrpcMethod {
    name: String,
    /// `None` passes the method.
    fields: Option<FieldPaths>,
}

#[derive(Clone, Debug)]
struct FieldPaths {
    prompt: Vec<String>,
    answer: Vec<String>,
}

impl GrpcMethod {
    /// Screens the unary or server-streaming method `package.Service/Method`.
    pub fn screen(
        name: impl Into<String>,
        prompt: impl IntoIterator<Item = impl Into<String>>,
        answer: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let fields = FieldPaths {
            prompt: prompt.into_iter().map(Into::into).collect(),
            answer: answer.into_iter().map(Into::into).collect(),
        };
        Self {
            name: name.into(),
            fields: Some(fields),
        }
    }

    /// Lets the method `package.Service/Method` pass unscreened.
    pub fn pass(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            fields: None,
        }
    }
}

/// By path. `None` passes.
#[derive(PartialEq)]
pub(crate) struct Methods(BTreeMap<String, Option<Arc<Method>>>);

#[derive(PartialEq, Hash)]
pub(crate) struct Method {
    prompt: Arc<Shape>,
    answer: Arc<Shape>,
    /// It answers with a stream of messages.
    pub(crate) streams: bool,
}

/// A message type and the ways to its text.
#[derive(PartialEq)]
struct Shape {
    descriptor: MessageDescriptor,
    paths: Vec<Vec<FieldDescriptor>>,
}

impl std::hash::Hash for Shape {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.descriptor.full_name().hash(state);
        for path in &self.paths {
            let numbers: Vec<u32> = path.iter().map(FieldDescriptor::number).collect();
            numbers.hash(state);
        }
    }
}

impl Methods {
    pub(crate) fn new(
        descriptor_set: &[u8],
        named: impl IntoIterator<Item = GrpcMethod>,
    ) -> Result<Self, DialectError> {
        let pool = DescriptorPool::decode(descriptor_set);
        let pool =
            pool.map_err(|error| DialectError(format!("the descriptor set is invalid: {error}")))?;
        let mut methods = BTreeMap::new();
        for GrpcMethod { name, fields } in named {
            let name = name.trim_start_matches('/');
            let fault = |what: &str| DialectError(format!("the method {name:?} {what}"));
            let descriptor = find_method(&pool, name).ok_or_else(|| {
                fault("is not in the descriptor set; write it like \"package.Service/Method\"")
            })?;
            let method = match fields {
                None => None,
                Some(_) if descriptor.is_client_streaming() => {
                    return Err(fault(
                        "takes a stream of requests, which cannot be screened; pass it or leave it out",
                    ));
                }
                Some(FieldPaths { prompt, answer }) => Some(Arc::new(Method {
                    prompt: Shape::new(descriptor.input(), &prompt)?,
                    answer: Shape::new(descriptor.output(), &answer)?,
                    streams: descriptor.is_server_streaming(),
                })),
            };
            if methods.insert(format!("/{name}"), method).is_some() {
                return Err(fault("is named twice"));
            }
        }
        Ok(Self(methods))
    }

    /// The method that the path ends in, if it is named. One that passes is `Some(None)`.
    pub(crate) fn find(&self, path: &str) -> Option<Option<Arc<Method>>> {
        let (service_start, _) = path.rmatch_indices('/').nth(1)?;
        self.0.get(&path[service_start..]).cloned()
    }
}

fn find_method(pool: &DescriptorPool, name: &str) -> Option<MethodDescriptor> {
    let (service, method) = name.split_once('/')?;
    pool.get_service_by_name(service)?
        .methods()
        .find(|it| it.name() == method)
}

impl Method {
    pub(crate) fn read_prompt(&self, body: Bytes, limit: usize) -> Result<Event, Unreadable> {
        self.prompt.read(body, LaneKey::USER, limit)
    }

    /// An answer with `text` in its first screened field, unless a map is on the way there.
    pub(crate) fn reply(&self, text: &str) -> Option<Bytes> {
        let mut value = Value::String(text.to_owned());
        for field in self.answer.paths.first()?.iter().rev() {
            if field.is_list() {
                value = Value::List(vec![value]);
            }
            let mut message = DynamicMessage::new(field.parent_message().clone());
            message.try_set_field(field, value).ok()?;
            value = Value::Message(message);
        }
        Some(framed(&value.as_message()?.encode_to_vec()))
    }

    pub(crate) fn read_answer(&self, raw: Bytes, limit: usize) -> Result<Event, Unreadable> {
        self.answer.read(raw, LaneKey::ANSWER, limit)
    }
}

impl Shape {
    fn new(descriptor: MessageDescriptor, written: &[String]) -> Result<Arc<Self>, DialectError> {
        let mut paths = Vec::new();
        for path in written {
            let fields = fields_of(&descriptor, path)?;
            if !paths.contains(&fields) {
                paths.push(fields);
            }
        }
        Ok(Arc::new(Self { descriptor, paths }))
    }

    fn read(
        self: &Arc<Self>,
        raw: Bytes,
        lane: LaneKey,
        limit: usize,
    ) -> Result<Event, Unreadable> {
        let payload = payload(&raw, limit)?;
        let mut event = Event::blank(raw);
        event.decoded_len = payload.len();
        event.encoder = Some(self.clone());
        for (number, path) in self.paths.iter().enumerate() {
            visit_strings(&payload, path, hash(number), &mut |place, text| {
                let slot = Slot::Field(event.spans.len());
                let span = Span::new(lane.with_choice(place), text, slot);
                event.add_span(span, payload.len())?;
                Ok(None)
            })?;
        }
        // Of a field that is written twice, a decoder takes the last. The others are texts of their own.
        if event.spans.len() > 1 {
            let mut places = HashSet::new();
            for span in event.spans.iter_mut().rev() {
                if !places.insert(span.lane.choice) {
                    span.lane = span.lane.single();
                }
            }
        }
        Ok(event)
    }

    fn edited(
        &self,
        mut payload: Bytes,
        edit: &mut dyn FnMut(usize, &str) -> Option<String>,
    ) -> Result<Bytes, Unreadable> {
        let mut count = 0;
        for path in &self.paths {
            let edited = visit_strings(&payload, path, 0, &mut |_, text| {
                count += 1;
                Ok(edit(count - 1, text))
            })?;
            if let Some(edited) = edited {
                payload = edited.into();
            }
        }
        Ok(payload)
    }
}

impl Reencode for Shape {
    fn reencode(
        &self,
        raw: &Bytes,
        decoded_len: usize,
        edit: &mut dyn FnMut(usize, &str) -> Option<String>,
    ) -> Bytes {
        // These bytes were read before. Were that to fail now, nothing unedited would go out.
        let Ok(payload) = payload(raw, decoded_len).and_then(|it| self.edited(it, edit)) else {
            return Bytes::new();
        };
        framed(&payload)
    }
}

/// The message after its flag and length, not compressed.
fn framed(payload: &[u8]) -> Bytes {
    let length = (payload.len() as u32).to_be_bytes();
    [&[0][..], &length, payload].concat().into()
}

/// The bytes of exactly one message. gzip is the only encoding that the provider is offered or the caller may use.
fn payload(raw: &Bytes, limit: usize) -> Result<Bytes, Unreadable> {
    let ([flag, length @ ..], payload) = raw
        .split_first_chunk::<5>()
        .ok_or(Unreadable::NotProtobuf)?;
    if u32::from_be_bytes(*length) as usize != payload.len() {
        return Err(Unreadable::NotProtobuf);
    }
    match flag {
        0 => Ok(raw.slice(5..)),
        1 => {
            let mut inflated = Vec::new();
            MultiGzDecoder::new(payload)
                .take(limit as u64 + 1)
                .read_to_end(&mut inflated)
                .map_err(|_| Unreadable::Encoded)?;
            if inflated.len() > limit {
                Err(Unreadable::TooLarge)
            } else {
                Ok(inflated.into())
            }
        }
        _ => Err(Unreadable::NotProtobuf),
    }
}

fn fields_of(
    message: &MessageDescriptor,
    path: &str,
) -> Result<Vec<FieldDescriptor>, DialectError> {
    let fault = |what: String| {
        DialectError(format!(
            "the path {path:?} in {} {what}",
            message.full_name()
        ))
    };
    let mut fields = Vec::new();
    let mut kind = FieldKind::Message(message.clone());
    for name in path.split('.').map(|name| name.trim_end_matches("[]")) {
        let field = kind
            .as_message()
            .and_then(|message| message.get_field_by_name(name));
        let field = field.ok_or_else(|| fault(format!("has no field {name:?}")))?;
        kind = match field.kind() {
            FieldKind::Message(entry) if field.is_map() => entry.map_entry_value_field().kind(),
            kind => kind,
        };
        fields.push(field);
    }
    if kind == FieldKind::String {
        Ok(fields)
    } else {
        Err(fault("does not end at a string field".to_owned()))
    }
}
