//! The service that a layer wraps, which leads to the provider.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use tower::{BoxError, Service, ServiceExt};

use super::inner_layers::find_layers_in;
use crate::body::GuardBody;
use crate::call::LayerConfig;

/// With its type erased, so that the pipeline is compiled once for each error type.
pub(crate) trait InnerService<E>: Send {
    /// Waits until the service is ready, and calls it.
    fn call(
        &mut self,
        request: Box<Parts>,
        body: GuardBody,
    ) -> BoxFuture<'_, Result<Response<GuardBody>, E>>;

    /// The guardrail layers in it.
    fn guardrail_layers(&self) -> Vec<Arc<LayerConfig>>;
}

/// A service that is ready for its first call.
pub(crate) struct ReadyService<S> {
    service: S,
    was_called: bool,
}

impl<S> ReadyService<S> {
    pub(crate) fn new(service: S) -> Box<Self> {
        Box::new(Self {
            service,
            was_called: false,
        })
    }
}

impl<S, B> InnerService<S::Error> for ReadyService<S>
where
    S: Service<Request<GuardBody>, Response = Response<B>> + Clone + Send,
    S::Future: Send,
    B: Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    fn call(
        &mut self,
        request: Box<Parts>,
        body: GuardBody,
    ) -> BoxFuture<'_, Result<Response<GuardBody>, S::Error>> {
        Box::pin(async move {
            if self.was_called {
                self.service.ready().await?;
            }
            self.was_called = true;
            let response = self
                .service
                .call(Request::from_parts(*request, body))
                .await?;
            Ok(response.map(GuardBody::new))
        })
    }

    fn guardrail_layers(&self) -> Vec<Arc<LayerConfig>> {
        find_layers_in(&self.service)
    }
}
