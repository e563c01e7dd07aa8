//! The routes that give a verdict on a text, and call no provider.

use std::convert::Infallible;

use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::{litellm, request_body};
use crate::body::GuardBody;
use crate::io::offload::offload;
use crate::policy::Policy;
use crate::rejection::Rejection;
use crate::screening::Scan;
use crate::verdict::Stage;
use crate::wire::{Routing, Unreadable, to_json};

/// A parsed value takes hundreds of bytes at worst, however short it is written. So a body may have this many,
const VALUES_IN_ANY_BODY: usize = 50_000;
/// and one more for so many of its bytes.
const BYTES_PER_VALUE: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Question {
    Check,
    LiteLlm,
}

#[derive(Deserialize)]
struct CheckRequest {
    text: String,
    stage: Stage,
}

impl Question {
    pub(super) fn of(head: &Parts) -> Option<Self> {
        match (&head.method, head.uri.path()) {
            (&Method::POST, "/guardrails/check") => Some(Self::Check),
            (&Method::POST, "/beta/litellm_basic_guardrail_api") => Some(Self::LiteLlm),
            _ => None,
        }
    }

    pub(super) async fn answer(
        self,
        policy: Policy,
        request: Request<GuardBody>,
    ) -> Result<Response<GuardBody>, Infallible> {
        let (head, body) = request.into_parts();
        let verdict = match self.verdict(&policy, &head, body).await {
            Ok(verdict) => verdict,
            Err(rejection) => {
                let refusal = Routing::error_route(&head).reject(rejection);
                return Ok(refusal.map(GuardBody::from));
            }
        };
        let mut response = Response::new(verdict.into());
        let json = HeaderValue::from_static("application/json");
        response.headers_mut().insert(CONTENT_TYPE, json);
        Ok(response)
    }

    /// As JSON.
    async fn verdict(
        self,
        policy: &Policy,
        head: &Parts,
        body: GuardBody,
    ) -> Result<String, Rejection> {
        let scan = Scan::for_caller(policy, &head.extensions)?;
        let limits = scan.policy().model().limits;
        let read = request_body::read(policy, limits, head, body).await;
        let (body, _room) = read.map_err(request_body::rejection)?;
        let document = offload(body.len(), move || parse(&body)).await?;
        match self {
            Self::Check => check(&scan, document).await,
            Self::LiteLlm => litellm::verdict(scan, document).await,
        }
    }
}

async fn check(scan: &Scan, document: Value) -> Result<String, Rejection> {
    // serde's own message could quote the text.
    let Ok(CheckRequest { text, stage }) = serde_json::from_value(document) else {
        let message = r#"Send {"text": "…", "stage": "prompt"}, or the same with "answer"."#;
        return Err(Rejection::bad_request(StatusCode::BAD_REQUEST, message));
    };
    Ok(to_json(&scan.text(stage, &text).await))
}

fn parse(body: &[u8]) -> Result<Value, Rejection> {
    if count_values(body) > VALUES_IN_ANY_BODY + body.len() / BYTES_PER_VALUE {
        return Err(request_body::rejection(Unreadable::TooDense));
    }
    match serde_json::from_slice(body) {
        Ok(document @ Value::Object(_)) => Ok(document),
        _ => Err(Rejection::bad_request(
            StatusCode::BAD_REQUEST,
            "The request's body is no JSON object.",
        )),
    }
}

/// About how many values and keys a JSON text has, without parsing it.
fn count_values(json: &[u8]) -> usize {
    let mut count = 0;
    let mut is_in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' | b',' | b':' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}
