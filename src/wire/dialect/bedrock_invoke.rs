//! Anthropic Messages through Bedrock's InvokeModel, whose callers are Anthropic's SDKs and Amazon's.

use super::api::{Api, Urls};
use super::{anthropic, bedrock_errors};
use crate::rejection::Rejection;
use crate::wire::framing::Framing;

pub(super) const API: Api = Api {
    name: "bedrock_anthropic",
    urls: Urls {
        generates_at: |path| is_anthropic(path, "/invoke") || is_stream(path),
        stream_at: |path, _| is_stream(path).then_some(Framing::Aws),
        is_client: |_, headers| headers.contains_key("amz-sdk-invocation-id"),
        ..Urls::NONE
    },
    error_body,
    error_header: bedrock_errors::header,
    ..anthropic::API
};

fn is_stream(path: &str) -> bool {
    is_anthropic(path, "/invoke-with-response-stream")
}

/// Each vendor has its own body on these paths, and only the model's name tells which.
fn is_anthropic(path: &str, verb: &str) -> bool {
    path.ends_with(verb) && path.contains("/model/") && path.contains("anthropic.")
}

/// It has the members that either kind of SDK reads.
fn error_body(rejection: &Rejection) -> serde_json::Value {
    let mut body = bedrock_errors::body(rejection);
    body["type"] = "error".into();
    body["error"] = (anthropic::API.error_body)(rejection)["error"].take();
    body
}
