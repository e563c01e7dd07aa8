//! What a member's key says about its value, in every dialect. Keys are in lower case.

use crate::wire::json::{Type, Value};

/// The value is never text for a model or a reader, or must reach the other side as it is.
#[rustfmt::skip]
pub(crate) fn is_opaque(key: &str) -> bool {
    key.ends_with("_id") || key.starts_with("encrypted_") || matches!(key,
        // Identifiers and enumerations
        "id" | "type" | "object" | "role" | "status" | "model" | "phase" | "created_at" | "service_tier" | "provider"
        | "system_fingerprint" | "fingerprint" | "obfuscation" | "responseid" | "modelversion" | "createtime"
        | "finish_reason" | "native_finish_reason" | "stop_reason" | "done_reason" | "cache_control" | "server_label"
        | "usage" | "usagemetadata" | "usage_metadata" | "timings" | "safetyratings" | "safety_ratings"
        | "content_filter_results" | "prompt_filter_results" | "format" | "channel"
        // Media
        | "image_url" | "audio_url" | "video_url" | "file_url" | "document_url" | "file_data" | "filedata"
        | "input_audio" | "images" | "inline_data" | "inlinedata" | "b64_json" | "partial_image_b64" | "media_type"
        | "mime_type" | "mimetype"
        // Signed or encrypted
        | "signature" | "thought_signature" | "thoughtsignature" | "cachedcontent" | "cached_content"
        | "continuationtoken" | "continuation_token" | "sdkblob" | "resumption" | "fallback_credit_token"
    )
}

/// Among a request's settings, the value is a credential that is sent on purpose, for a tool server.
#[rustfmt::skip]
pub(crate) fn is_for_tool_server(key: &str) -> bool {
    matches!(key,
        "authorization" | "authorization_token" | "authentication" | "authconfig" | "auth_config" | "api_key" | "apikey"
        | "api_auth" | "apiauth" | "domain_secrets" | "headers" | "server_url" | "mcp_servers" | "mcpservers"
    )
}

/// The value is JSON that a user or a tool wrote, so the keys beneath it mean nothing to the provider.
#[rustfmt::skip]
pub(crate) fn is_free_form(key: &str, value: Value<'_>) -> bool {
    matches!(value.kind(), Type::Array | Type::Object) && (key.ends_with("schema") || matches!(key,
        "metadata" | "labels" | "attributes" | "partmetadata" | "part_metadata" | "parameters" | "input_examples"
        | "format" | "response" | "chat_template_kwargs"
    ))
}

/// The value spells the text out again.
#[rustfmt::skip]
pub(crate) fn spells_text(key: &str, value: Value<'_>) -> bool {
    matches!(value.kind(), Type::Array | Type::Object) && matches!(key,
        "logprobs" | "token_ids" | "prompt_logprobs" | "logprobsresult" | "logprobs_result" | "completion_probabilities"
    )
}

/// The value is media or cipher text, which for these keys only their neighbours in `object` tell.
pub(crate) fn is_media(object: Value<'_>, key: &str, value: Value<'_>) -> bool {
    let names_media_type = || {
        object
            .entries()
            .any(|(key, _)| matches!(&*key, "media_type" | "mime_type" | "mimetype"))
    };
    match key {
        "source" => is_typed(value, &["base64", "url", "file"]),
        "url" => is_typed(object, &["image", "audio", "video"]),
        "data" => {
            is_typed(
                object,
                &["base64", "redacted_thinking", "reasoning.encrypted"],
            ) || (names_media_type()
                && !types(object).any(|it| it.as_str().is_some_and(|name| name == "text")))
        }
        _ => false,
    }
}

/// Whether the object has one of these types, whichever of its `type` members a parser takes.
fn is_typed(object: Value<'_>, names: &[&str]) -> bool {
    types(object).next().is_some()
        && types(object).all(|it| it.as_str().is_some_and(|name| names.contains(&&*name)))
}

fn types(object: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    object
        .entries()
        .filter(|(key, _)| key == "type")
        .map(|(_, value)| value)
}
