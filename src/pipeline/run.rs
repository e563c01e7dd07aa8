//! One layer's part in one call.

use std::sync::Arc;

use http::Response;
use http::request::Parts;

use super::admit::{Admission, admit};
use super::inner_service::InnerService;
use super::respond::with_report;
use super::{keep_alive, prompt, receipt};
use crate::body::GuardBody;
use crate::call::LayerConfig;

/// Heads and the rarer steps are boxed, since small futures are much cheaper to allocate.
pub(crate) async fn run<E: Send + 'static>(
    layer: Arc<LayerConfig>,
    mut inner: Box<dyn InnerService<E>>,
    mut request: Box<Parts>,
    body: GuardBody,
) -> Result<Response<GuardBody>, E> {
    let (call, mut body) = match admit(&layer, &mut request, body).await {
        Admission::Screen(call, body) => (call, body),
        Admission::Pass(body) => return inner.call(request, body).await,
        Admission::Refuse(response) => return Ok(response),
    };
    if let Some(plan) = &layer.prompt {
        body = match Box::pin(prompt::screen_request(
            &call,
            plan,
            &mut *inner,
            &mut request,
            body,
        ))
        .await
        {
            Ok(body) => body,
            Err(rejection) => return Ok(with_report(&call, *rejection)),
        };
    }
    let Some(plan) = &layer.answer else {
        let response = inner.call(request, body.into()).await?;
        return Ok(with_report(&call, response));
    };
    let depth = call.join(&layer, plan);
    #[cfg(feature = "cache")]
    if layer.cache.is_some()
        && let Some(hit) = Box::pin(super::cache::look_up(&call, &layer, &request, &body)).await
    {
        return Ok(with_report(&call, receipt::issue(&call, depth, hit)));
    }
    let response = keep_alive::await_answer(&call, depth, inner, request, body).await?;
    Ok(with_report(&call, receipt::issue(&call, depth, response)))
}
