//! The guard as the HTTP service of an async-openai client.

use std::sync::Mutex;
use std::task::{Context, Poll};

use async_openai::error::OpenAIError;
use async_openai::middleware::retry::{OpenAIRetry, OpenAIRetryLayer};
use async_openai::middleware::{HttpRequestFactory, ReqwestService};
use futures_util::future::BoxFuture;
use http::Extensions;
use tower::{BoxError, Layer, Service, ServiceExt};

use super::guard::ClientGuard;
use super::transport::Transport;
use crate::lock::lock;

impl ClientGuard {
    /// The service for async-openai's `with_http_service`. It sends through `http`, and keeps the retries that
    /// async-openai makes by default: of the provider's 429 and 5xx, and of failed connections.
    ///
    /// For a service of your own, the guard is a [`Layer`]. Put it inside the retries, which can then repeat uploads.
    ///
    /// ```
    /// use async_openai::middleware::{ReqwestService, retry::OpenAIRetryLayer};
    /// # let guard = tower_guardrails::ClientGuard::new(tower_guardrails::GuardrailsLayer::new(Default::default()));
    ///
    /// let service = tower::ServiceBuilder::new()
    ///     .layer(OpenAIRetryLayer::new(5))
    ///     .layer(guard)
    ///     .service(ReqwestService::default());
    /// let client = async_openai::Client::new().with_http_service(service);
    /// ```
    pub fn async_openai_service(
        &self,
        http: reqwest::Client,
    ) -> OpenAIRetry<ClientGuardService<ReqwestService>> {
        OpenAIRetryLayer::default().layer(self.layer(ReqwestService::new(http)))
    }
}

impl<S> Layer<S> for ClientGuard {
    type Service = ClientGuardService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ClientGuardService {
            guard: self.clone(),
            inner,
        }
    }
}

/// The service that a [`ClientGuard`] makes of an async-openai service. A rejection is an `OpenAIError::Boxed`.
///
/// It is always ready, and waits for the inner service once a request has passed the prompt's checks.
#[derive(Clone, Debug)]
pub struct ClientGuardService<S> {
    guard: ClientGuard,
    inner: S,
}

impl<S> Service<HttpRequestFactory> for ClientGuardService<S>
where
    S: Service<HttpRequestFactory, Response = reqwest::Response> + Clone + Send + Sync + 'static,
    S::Error: Into<OpenAIError>,
    S::Future: Send,
{
    type Response = reqwest::Response;
    type Error = OpenAIError;
    type Future = BoxFuture<'static, Result<reqwest::Response, OpenAIError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), OpenAIError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, factory: HttpRequestFactory) -> Self::Future {
        let Self { guard, inner } = self.clone();
        let transport = Transport::new(move |request| Box::pin(send(inner.clone(), request)));
        Box::pin(async move {
            let request = factory.build().await?;
            let response = guard.run(request, Extensions::new(), transport).await;
            response.map_err(openai_error)
        })
    }
}

async fn send<S>(inner: S, request: reqwest::Request) -> Result<reqwest::Response, BoxError>
where
    S: Service<HttpRequestFactory, Response = reqwest::Response>,
    S::Error: Into<OpenAIError>,
{
    match inner.oneshot(factory_of(request)).await {
        Ok(response) => Ok(response),
        Err(error) => Err(Box::<OpenAIError>::new(error.into())),
    }
}

/// Gives the screened request each time. One whose body is a stream can be given once.
fn factory_of(request: reqwest::Request) -> HttpRequestFactory {
    let kept = Mutex::new(Some(request));
    HttpRequestFactory::new(move || {
        let mut kept = lock(&kept);
        let copy = kept.as_ref().and_then(reqwest::Request::try_clone);
        let request = copy.or_else(|| kept.take()).ok_or_else(|| {
            let message = "an upload cannot be sent twice; put the retries outside the ClientGuard";
            OpenAIError::InvalidArgument(message.to_owned())
        });
        std::future::ready(request)
    })
}

/// The inner service's errors stay what they were, since retries tell by them what to repeat.
fn openai_error(error: BoxError) -> OpenAIError {
    match error.downcast() {
        Ok(error) => *error,
        Err(error) => OpenAIError::Boxed(error),
    }
}
