//! Follows what a caller has got of a stream, so that a reply can end it.

use std::ops::Range;

use bytes::{Buf, BytesMut};

use super::aws_events;
use super::model::Route;
use crate::wire::dialect::{Codec, Progress, short_name};
use crate::wire::event::Event;
use crate::wire::framing::{BOM, Frame, Framing, sse};
use crate::wire::json::{Document, Type, is_blank};

/// What a reply needs to know of a request, and of the stream that has gone out for it.
#[derive(Default)]
pub(crate) struct Begun {
    /// The model that the request's body names.
    pub(super) model: Option<String>,
    /// The request's member `stream`.
    pub(super) stream_flag: Option<bool>,
    /// The request has no messages, as in legacy Completions.
    pub(super) is_completion: bool,
    pub(super) progress: Progress,
    /// Some data has gone out in a server-sent event with a name.
    pub(super) has_named_events: bool,
}

impl Begun {
    /// The state before anything has gone out.
    pub(crate) fn new(request_body: &[u8]) -> Self {
        let text = std::str::from_utf8(request_body).unwrap_or_default();
        let Ok(document) = Document::parse(text, 0..text.len()) else {
            return Self::default();
        };
        let request = document.root();
        Self {
            model: short_name(&request.tag("model")),
            stream_flag: request.get("stream").map(|it| it.kind() == Type::True),
            is_completion: request.get("messages").is_none(),
            ..Self::default()
        }
    }
}

impl Route {
    /// Notes bytes that have gone out. They must be whole events or keep-alives.
    pub(crate) fn note_delivered(&self, begun: &mut Begun, framing: Framing, bytes: &[u8]) {
        if matches!(framing, Framing::Text | Framing::Grpc) {
            begun.progress.has_text |= !bytes.is_empty();
            return;
        }
        // Without what stands between them, an array's elements read as lines do.
        let is_array = framing == Framing::Array;
        let framing = if is_array { Framing::Lines } else { framing };
        let is_skipped = |byte: &&u8| is_array && (is_blank(byte) || b"[,]".contains(byte));

        let mut buffer = BytesMut::from(bytes.strip_prefix(BOM).unwrap_or(bytes));
        let mut cutter = framing.framer().cutter();
        loop {
            let skipped = buffer.iter().take_while(is_skipped).count();
            buffer.advance(skipped);
            if buffer.is_empty() {
                return;
            }
            let Ok(Some(frame)) = cutter.cut(&mut buffer, true) else {
                return;
            };
            let Frame::Unit { raw, .. } = frame else {
                continue;
            };
            if framing == Framing::Aws {
                let text = aws_events::document(&raw).unwrap_or_default();
                self.note_event(begun, framing, &text);
            } else if let Ok(text) = std::str::from_utf8(&raw) {
                self.note_event(begun, framing, text);
            }
        }
    }

    fn note_event(&self, begun: &mut Begun, framing: Framing, text: &str) {
        if framing != Framing::Sse {
            return self.note_data(begun, text, 0..text.len());
        }
        let fields = sse::Fields::read(text, &mut Event::default());
        if !fields.is_blank() {
            begun.has_named_events |= fields.name() != "message";
            self.note_data(begun, &fields.data_in_place(), fields.data_range());
        }
    }

    fn note_data(&self, begun: &mut Begun, text: &str, data: Range<usize>) {
        let Codec::Api(api) = self.codec else {
            begun.progress.has_text = true;
            return;
        };
        if let Ok(document) = Document::parse(text, data) {
            (api.replier.note)(&mut begun.progress, document.root());
        }
    }
}
