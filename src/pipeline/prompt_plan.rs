//! Which checks a layer runs on a prompt.
//!
//! Judges come last, and read what the other checks have left. So that this holds in any order of
//! layers, the one with the judges also runs the prompt checks of those further in, and no layer
//! repeats what has run on the very same request.

use std::borrow::Cow;
use std::sync::Arc;

use super::inner_service::InnerService;
use crate::call::{Call, LayerConfig, RequestText};
use crate::check::judge::client::Client;
use crate::screen::Plan;
use crate::verdict::Stage;
use crate::wire::Endpoint;

/// `None` if the layer leaves the prompt to others.
pub(super) fn of<'a, E>(
    call: &Call,
    layer: &'a LayerConfig,
    inner: &dyn InnerService<E>,
) -> Option<Cow<'a, Plan>> {
    let mut plan = own(call, layer)?;
    if plan.judge.is_some() {
        plan.to_mut().add(&further_in(call, inner));
    }
    if call.policy.has_detectors(Stage::Prompt) {
        plan.to_mut().detector_client = judges_client(call, layer, inner);
    }
    Some(plan)
}

/// That of the stack's layer with the judges, wherever that stands.
fn judges_client<E>(
    call: &Call,
    layer: &LayerConfig,
    inner: &dyn InnerService<E>,
) -> Option<Arc<Client>> {
    let of = |layer: &LayerConfig| {
        let is_of_the_call = layer.policy.is_same_handle(&call.handle);
        layer
            .answer
            .as_ref()
            .filter(|_| is_of_the_call)?
            .judge
            .clone()
    };
    let further_out = call.state().plan.judge.clone();
    of(layer)
        .or(further_out)
        .or_else(|| inner.guardrail_layers().into_iter().find_map(|it| of(&it)))
}

/// The sum of the plans of the layers further in.
pub(super) fn further_in<E>(call: &Call, inner: &dyn InnerService<E>) -> Plan {
    let mut sum = Plan::default();
    for layer in inner.guardrail_layers() {
        if layer.policy.is_same_handle(&call.handle)
            && let Some(plan) = own(call, &layer)
        {
            sum.add(&plan);
        }
    }
    sum
}

/// A layer that brings judges to the answer brings them to the prompt too, if one of them reads that.
fn own<'a>(call: &Call, layer: &'a LayerConfig) -> Option<Cow<'a, Plan>> {
    if let Some(answer) = &layer.answer
        && answer.judge.is_some()
        && call.policy.a_judge_reads_prompt()
        && call.route.endpoint != Endpoint::Embed
    {
        let mut plan = layer.prompt.clone().unwrap_or_default();
        plan.judge.clone_from(&answer.judge);
        return Some(Cow::Owned(plan));
    }
    layer.prompt.as_ref().map(Cow::Borrowed)
}

/// What layers further out have run on this very request.
pub(super) fn already_run(call: &Call, request: &RequestText) -> Option<Plan> {
    let state = call.state();
    let (passed, plan) = state.passed_prompt.as_ref()?;
    (passed == request).then(|| plan.clone())
}

/// Tells the layers further in that the request has passed `plan`, and before that `earlier`.
pub(super) fn note_passed(call: &Call, request: &RequestText, plan: &Plan, earlier: Option<Plan>) {
    if call.policy.a_judge_reads_prompt() {
        let mut sum = earlier.unwrap_or_default();
        sum.add(plan);
        call.state().passed_prompt = Some((request.clone(), sum));
    }
}
