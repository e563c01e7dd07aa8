//! One layer's part in one call.

use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use http::request::Parts;

use super::admit::{Admission, admit};
use super::inner_service::InnerService;
use super::messages::{Server, answer_refused_responses};
use super::respond::with_report;
use super::{keep_alive, prompt, prompt_plan, receipt, restore};
use crate::body::GuardBody;
use crate::call::{Call, LayerConfig};
use crate::wire::Endpoint;

/// Heads and the rarer steps are boxed, since small futures are much cheaper to allocate.
pub(crate) async fn run<E: Send + 'static>(
    layer: Arc<LayerConfig>,
    mut inner: Box<dyn InnerService<E>>,
    mut request: Box<Parts>,
    body: GuardBody,
) -> Result<Response<GuardBody>, E> {
    let (call, mut body, is_outermost) = match admit(&layer, &mut request, body).await {
        Admission::Begin(call, body) => (call, body, true),
        Admission::Join(call, body) => (call, body, false),
        Admission::Pass(body) => return inner.call(request, body).await,
        Admission::Refuse(response) => return Ok(response),
    };
    if let Some(plan) = prompt_plan::of(&call, &layer, &*inner) {
        let screening = prompt::screen_request(&call, &plan, &mut *inner, &mut request, body);
        body = match Box::pin(screening).await {
            Ok(body) => body,
            Err(rejection) => {
                if call.route.has_messages() {
                    Box::pin(answer_refused_responses(&call, Server::new(inner, request))).await;
                }
                return Ok(with_report(&call, *rejection));
            }
        };
    }
    let mut response = answer(&call, &layer, inner, request, body).await?;
    if is_outermost && let Some(placeholders) = call.placeholders() {
        response = Box::pin(restore::restore(&call, placeholders, response)).await;
    }
    Ok(with_report(&call, response))
}

/// The answer as this layer hands it on: from the cache or the inner service, and screened if that
/// is this layer's job.
async fn answer<E: Send + 'static>(
    call: &Arc<Call>,
    layer: &Arc<LayerConfig>,
    mut inner: Box<dyn InnerService<E>>,
    request: Box<Parts>,
    body: Bytes,
) -> Result<Response<GuardBody>, E> {
    let has_text = call.route.endpoint != Endpoint::Embed;
    let Some(plan) = layer.answer.as_ref().filter(|_| has_text) else {
        return inner.call(request, body.into()).await;
    };
    let depth = call.join(layer, plan);
    #[cfg(feature = "cache")]
    if layer.cache.is_some()
        && let Some(hit) = Box::pin(super::cache::look_up(call, layer, &request, &body)).await
    {
        return Ok(receipt::issue(call, depth, hit));
    }
    let response = keep_alive::await_answer(call, depth, inner, request, body).await?;
    Ok(receipt::issue(call, depth, response))
}
