//! A response as a remote caller sees it.

use std::collections::BTreeMap;

use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use serde_json::Value;
use tower_guardrails::{GuardBody, Rejection, Report};

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) head: http::response::Parts,
    pub(crate) body: String,
    pub(crate) trailers: Option<HeaderMap>,
    /// The body ended in an error.
    pub(crate) broke: bool,
    /// Set by `World`: the response's head came before the provider's body was read.
    pub(crate) was_live: bool,
}

impl Reply {
    pub(crate) async fn read(response: Response<GuardBody>) -> Self {
        let (head, mut body) = response.into_parts();
        let (mut bytes, mut trailers, mut broke) = (Vec::new(), None, false);
        while let Some(frame) = body.frame().await {
            match frame.map(http_body::Frame::into_data) {
                Ok(Ok(data)) => bytes.extend(data),
                Ok(Err(frame)) => trailers = frame.into_trailers().ok(),
                Err(_) => broke = true,
            }
        }
        if let Some(length) = head.headers.get("content-length") {
            assert_eq!(
                length.to_str().unwrap(),
                bytes.len().to_string(),
                "the stated length is wrong"
            );
        }
        Self {
            status: head.status.as_u16(),
            head,
            body: String::from_utf8_lossy(&bytes).into_owned(),
            trailers,
            broke,
            was_live: false,
        }
    }

    /// The body's JSON documents, in any framing. It fails on one that is not JSON.
    pub(crate) fn documents(&self) -> Vec<Value> {
        match serde_json::from_str(&self.body) {
            Ok(Value::Array(elements)) => elements,
            Ok(whole) => vec![whole],
            Err(error) if self.body.trim_start().starts_with('[') => {
                panic!("{error}: {}", self.body)
            }
            Err(_) => {
                let lines = self
                    .body
                    .split(['\n', '\r'])
                    .map(|line| line.strip_prefix("data:").unwrap_or(line).trim());
                lines
                    .filter(|line| line.starts_with('{'))
                    .map(|line| serde_json::from_str(line).unwrap())
                    .collect()
            }
        }
    }

    /// The last document, but for the event that follows an error in Responses.
    pub(crate) fn error_document(&self) -> Value {
        let mut documents = self.documents();
        documents.pop_if(|last| last["type"] == "response.failed");
        documents.pop().unwrap_or_default()
    }

    /// A rejection's details, from the body. `Null` if there is none.
    pub(crate) fn details(&self) -> Value {
        let last = self.error_document();
        if last["error"].is_string() {
            last["guardrails"].clone()
        } else {
            last["error"]["guardrails"].clone()
        }
    }

    /// The rejection's code, or `None` for a pass. It fails on a body that broke, which is neither.
    pub(crate) fn code(&self) -> Option<&'static str> {
        assert!(!self.broke, "the body ended in an error");
        let code = self.details()["code"].as_str()?.to_owned();
        [
            super::BLOCKED,
            super::PENDING,
            super::NOT_CHECKED,
            super::BAD,
        ]
        .into_iter()
        .flatten()
        .find(|known| *known == code)
    }

    pub(crate) fn hints(&self) -> Vec<Value> {
        let hints_of = |document: &Value| {
            document
                .get("response")
                .filter(|it| it.is_object())
                .unwrap_or(document)["guardrails"]["hints"]
                .clone()
        };
        self.documents()
            .iter()
            .flat_map(|document| hints_of(document).as_array().cloned().unwrap_or_default())
            .collect()
    }

    /// The text of a Chat answer.
    pub(crate) fn text(&self) -> String {
        super::Chat.text(self)
    }

    /// All that a reader could piece together: the strings under each key, joined across events.
    pub(crate) fn spelled(&self) -> String {
        fn gather(key: &str, value: &Value, lanes: &mut BTreeMap<String, String>) {
            match value {
                Value::String(text) => lanes.entry(key.to_owned()).or_default().push_str(text),
                Value::Array(elements) => elements
                    .iter()
                    .for_each(|element| gather(key, element, lanes)),
                Value::Object(members) => members
                    .iter()
                    .for_each(|(key, member)| gather(key, member, lanes)),
                _ => {}
            }
        }
        let mut lanes = BTreeMap::new();
        gather("", &self.documents().into(), &mut lanes);
        lanes.into_values().collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head
            .headers
            .get(name)
            .map(|value| value.to_str().unwrap())
    }

    pub(crate) fn report(&self) -> &Report {
        self.head.extensions.get().unwrap()
    }

    pub(crate) fn rejection(&self) -> &Rejection {
        self.head.extensions.get().unwrap()
    }
}
