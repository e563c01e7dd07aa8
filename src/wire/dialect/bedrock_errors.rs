//! Rejections as the exceptions of Amazon's SDKs.

use serde_json::json;

use crate::rejection::Rejection;

pub(crate) fn body(rejection: &Rejection) -> serde_json::Value {
    json!({"message": rejection.message(), "guardrails": rejection})
}

pub(super) fn header(rejection: &Rejection) -> Option<(&'static str, &'static str)> {
    Some(("x-amzn-errortype", exception_name(rejection)))
}

pub(crate) fn exception_name(rejection: &Rejection) -> &'static str {
    match rejection.status().as_u16() {
        401 | 403 => "AccessDeniedException",
        404 => "ResourceNotFoundException",
        429 => "ThrottlingException",
        503 => "ServiceUnavailableException",
        500.. => "InternalServerException",
        _ => "ValidationException",
    }
}
