//! Answers a blocked call with a text, as its provider would have answered.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response};

use super::aws_events;
use super::begun::Begun;
use super::model::Route;
use crate::rejection::{Rejection, RejectionCode};
use crate::wire::dialect::{Api, Codec, Ending, Endpoint, Reply, reply_trailers};
use crate::wire::framing::{Framing, OwnEvent, Sent};
use crate::wire::json::to_json;

impl Route {
    /// The reply as a response of its own, with the rejection in its extensions. It is a stream if the request asks for one. `None` if only the rejection will do.
    pub(crate) fn reply(
        &self,
        request_body: &[u8],
        text: &str,
        rejection: &Rejection,
    ) -> Option<Response<Bytes>> {
        if !self.can_reply(rejection) {
            return None;
        }
        let begun = Begun::new(request_body);
        let reply = self.reply_to(&begun, text, rejection);
        let mut response = match self.reply_framing(&begun) {
            Some(framing) => {
                let body = self.end_with_reply(Sent::nothing(framing), &begun, &reply)?;
                typed(body, framing.content_type())
            }
            None => {
                let body = to_json(&self.whole_reply(&reply)?);
                typed(body.into(), HeaderValue::from_static("application/json"))
            }
        };
        let code = HeaderValue::from_static(rejection.code().as_str());
        response.headers_mut().insert("x-guardrails-code", code);
        response.extensions_mut().insert(rejection.clone());
        Some(response)
    }

    /// The rest of a stream whose headers are out. `None` if only the rejection will do.
    pub(crate) fn reply_in_band(
        &self,
        sent: Sent,
        begun: &Begun,
        text: &str,
        rejection: &Rejection,
    ) -> Option<Bytes> {
        if !self.can_reply(rejection) {
            return None;
        }
        self.end_with_reply(sent, begun, &self.reply_to(begun, text, rejection))
    }

    /// The trailers that must follow either kind of reply. Only gRPC has any.
    pub(crate) fn reply_trailers(&self, rejection: &Rejection) -> Option<HeaderMap> {
        self.is_grpc().then(|| reply_trailers(rejection))
    }

    fn can_reply(&self, rejection: &Rejection) -> bool {
        let gives_answer = matches!(self.endpoint, Endpoint::Generate | Endpoint::Fetch);
        rejection.code() == RejectionCode::Blocked
            && gives_answer
            && !self.replaces_history
            && self.resumes_after.is_none()
    }

    fn reply_to<'a>(
        &'a self,
        begun: &'a Begun,
        text: &'a str,
        rejection: &'a Rejection,
    ) -> Reply<'a> {
        let model = self.model_in_path.as_deref().or(begun.model.as_deref());
        Reply {
            text,
            rejection,
            model: model.unwrap_or_default(),
            is_completion: begun.is_completion,
        }
    }

    /// `None` for one JSON document.
    fn reply_framing(&self, begun: &Begun) -> Option<Framing> {
        let streams_by_default = self.codec.api().streams_by_default;
        let streams = self.streams || begun.stream_flag.unwrap_or(streams_by_default);
        match self.framing {
            Framing::Text if streams => Some(Framing::Sse),
            Framing::Text | Framing::Grpc => Some(self.framing),
            framing => streams.then_some(framing),
        }
    }

    fn whole_reply(&self, reply: &Reply<'_>) -> Option<serde_json::Value> {
        match &self.codec {
            Codec::Api(api) => Some((api.replier.whole)(reply)),
            Codec::Paths(paths) => paths.reply(reply, false),
            _ => None,
        }
    }

    fn end_with_reply(&self, sent: Sent, begun: &Begun, reply: &Reply<'_>) -> Option<Bytes> {
        let follows_text = begun.progress.has_text;
        let events = match &self.codec {
            Codec::Api(api) if sent.framing == Framing::Aws => {
                let documents = (api.replier.ending)(reply, &begun.progress);
                return Some(aws_events::write(api, &documents));
            }
            Codec::Api(api) => api_events(api, sent.framing, begun, reply),
            // Nothing tells under which name the application's clients expect text.
            _ if begun.has_named_events => return None,
            Codec::Paths(paths) => vec![unnamed(to_json(&paths.reply(reply, follows_text)?))],
            Codec::Text if sent.framing == Framing::Text => {
                return Some(reply.paragraph(follows_text).into());
            }
            Codec::Text => vec![unnamed(reply.paragraph(follows_text))],
            #[cfg(feature = "grpc")]
            Codec::Grpc(method) => return method.reply(&reply.paragraph(follows_text)),
        };
        let text = sent.framing.framer().end_with(sent, &events)?;
        Some(text.into())
    }
}

fn api_events(api: &Api, framing: Framing, begun: &Begun, reply: &Reply<'_>) -> Vec<OwnEvent> {
    let mut events = Vec::new();
    for document in (api.replier.ending)(reply, &begun.progress) {
        events.push(OwnEvent {
            name: api.event_name(&document),
            data: to_json(&document),
        });
    }
    if api.ending == Ending::Done && framing == Framing::Sse {
        events.push(unnamed("[DONE]".to_owned()));
    }
    events
}

fn unnamed(data: String) -> OwnEvent {
    OwnEvent { name: None, data }
}

fn typed(body: Bytes, content_type: HeaderValue) -> Response<Bytes> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}
