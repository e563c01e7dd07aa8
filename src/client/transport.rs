//! The service at the inner end of a guard's layers.
//!
//! The layers are built once, so that they can keep state, and each call brings its own way to the provider.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::{Request, Response};
use tower::BoxError;
use tower::util::BoxCloneSyncService;

use super::convert::{request_for_client, response_for_layers};
use crate::body::GuardBody;

pub(super) type HttpService =
    BoxCloneSyncService<Request<GuardBody>, Response<GuardBody>, BoxError>;
pub(super) type Sending = BoxFuture<'static, Result<reqwest::Response, BoxError>>;

/// Sends a call's requests. It travels in their extensions.
#[derive(Clone)]
pub(super) struct Transport(Arc<dyn Fn(reqwest::Request) -> Sending + Send + Sync>);

impl Transport {
    pub(super) fn new(send: impl Fn(reqwest::Request) -> Sending + Send + Sync + 'static) -> Self {
        Self(Arc::new(send))
    }

    /// The service that sends each request by its own transport.
    pub(super) fn service() -> HttpService {
        BoxCloneSyncService::new(tower::service_fn(send))
    }
}

async fn send(mut request: Request<GuardBody>) -> Result<Response<GuardBody>, BoxError> {
    let Some(Transport(send)) = request.extensions_mut().remove() else {
        return Err(
            "a layer inside the ClientGuard did not pass the request's extensions on".into(),
        );
    };
    let response = send(request_for_client(request)?).await?;
    Ok(response_for_layers(response))
}
