//! The service that every guardrail layer makes.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;

use http::{Request, Response};
use http_body::Body;
use tower::{BoxError, Service};

use crate::body::GuardBody;
use crate::call::LayerConfig;
use crate::pipeline::{self, ReadyService};

/// Gives a layer over a `config` its `dialect` method and its `Layer` impl.
macro_rules! guardrail_layer {
    ($layer:ident) => {
        impl $layer {
            /// Adds a [`Dialect`](crate::Dialect) for the application's own routes. Of several layers, give it to the
            /// outermost: those further in inherit it.
            #[must_use]
            pub fn dialect(mut self, dialect: crate::wire::Dialect) -> Self {
                std::sync::Arc::make_mut(&mut self.config().routing)
                    .dialects
                    .push(dialect);
                self
            }

            pub(super) fn config(&mut self) -> &mut crate::call::LayerConfig {
                std::sync::Arc::make_mut(&mut self.config)
            }
        }

        impl<S> tower::Layer<S> for $layer {
            type Service = super::service::Guardrails<S>;

            fn layer(&self, inner: S) -> Self::Service {
                super::service::Guardrails {
                    inner,
                    config: self.config.clone(),
                }
            }
        }
    };
}
pub(super) use guardrail_layer;

/// The service that [`GuardrailsLayer`](crate::GuardrailsLayer) and each of its parts make.
///
/// A rejection is a response, so the inner service's error type passes through unchanged. It needs a tokio runtime
/// with timers. Dropping its future or the response's body cancels the provider and the judges.
#[derive(Debug)]
pub struct Guardrails<S> {
    pub(crate) inner: S,
    pub(crate) config: Arc<LayerConfig>,
}

impl<S: Clone> Clone for Guardrails<S> {
    fn clone(&self) -> Self {
        pipeline::note_cloned(&self.config);
        Self {
            inner: self.inner.clone(),
            config: self.config.clone(),
        }
    }
}

/// Gives a service the accessors that tower's own have.
macro_rules! inner_accessors {
    ($service:ident) => {
        impl<S> $service<S> {
            /// The inner service.
            pub fn get_ref(&self) -> &S {
                &self.inner
            }

            /// The inner service, mutably.
            pub fn get_mut(&mut self) -> &mut S {
                &mut self.inner
            }

            /// The inner service, without this one.
            pub fn into_inner(self) -> S {
                self.inner
            }
        }
    };
}
pub(super) use inner_accessors;

inner_accessors!(Guardrails);

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Guardrails<S>
where
    S: Service<Request<GuardBody>, Response = Response<ResBody>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Send + 'static,
    ReqBody: Body<Data = Bytes> + Send + 'static,
    ReqBody::Error: Into<BoxError>,
    ResBody: Body<Data = Bytes> + Send + 'static,
    ResBody::Error: Into<BoxError>,
{
    type Response = Response<GuardBody>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        // The service that was driven to readiness goes along, since a clone holds no reservation.
        let clone = self.inner.clone();
        let inner = ReadyService::new(std::mem::replace(&mut self.inner, clone));
        let (head, body) = request.into_parts();
        ResponseFuture(Box::pin(pipeline::run(
            self.config.clone(),
            inner,
            head.into(),
            GuardBody::new(body),
        )))
    }
}

/// The response future of [`Guardrails`] and [`ContextService`](crate::ContextService).
#[must_use = "futures do nothing unless polled"]
pub struct ResponseFuture<E>(pub(super) BoxFuture<'static, Result<Response<GuardBody>, E>>);

impl<E> Future for ResponseFuture<E> {
    type Output = Result<Response<GuardBody>, E>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx)
    }
}

impl<E> fmt::Debug for ResponseFuture<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
