//! What custom guardrails can learn from a request. It is read only if one of them asks.

use bytes::Bytes;

use crate::call::Call;
use crate::check::content_of;
use crate::content::{Background, Lazy};
use crate::screen::{Plan, mask_only};
use crate::verdict::Stage;
use crate::wire::named_model;

pub(super) fn of_prompt(call: &Call, body: &Bytes) -> Background {
    let (path, body) = (call.path.clone(), body.clone());
    Background {
        model: Some(Lazy::new(move || named_model(&path, &body))),
        ..Background::default()
    }
}

/// `body` is the request as it was sent on. It is masked here too, since a stack may have no layer for prompts.
pub(super) fn of_answer(call: &Call, body: &Bytes) -> Background {
    let background = of_prompt(call, body);
    let mut checks = Plan::default().checks(&call.policy, Stage::Prompt);
    checks.cx.placeholders = call.placeholders();
    checks.cx.background = background.clone();
    let (route, body, limit) = (
        call.route.clone(),
        body.clone(),
        call.limits().request_bytes,
    );
    let prompt = Lazy::new(move || {
        let masked = mask_only(&checks, route.read_prompt(body, limit, false).ok()?);
        Some(content_of(&checks.cx, &masked.transcript))
    });
    Background {
        prompt: Some(prompt),
        ..background
    }
}
