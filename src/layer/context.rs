use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body::Body;
use tower::{BoxError, Layer, Service};

use super::service::{ResponseFuture, inner_accessors};
use crate::body::GuardBody;
use crate::call::Call;
use crate::context::{METADATA_GUARDRAIL_CONFIGURATIONS, ProviderCallContext};
use crate::io::headers::strip_private;
use crate::rejection::Rejection;
use crate::wire::Routing;

type Build = dyn Fn(&Parts) -> Result<ProviderCallContext, String> + Send + Sync;

/// Gives each request its [`ProviderCallContext`]. It belongs outside the guardrail layers.
///
/// If the request already has a context, no ban and no identity is dropped. If that context names a
/// configuration, a site or a language, all rules that would have applied under it still apply, and its own
/// configuration becomes a further one. Its caller id stays unless this layer sets one. Whether the call is a tool
/// step is for this layer to say.
///
/// ```
/// use tower::ServiceBuilder;
/// use tower_guardrails::{ContextLayer, GuardrailsLayer, Policy, ProviderCallContext};
///
/// let stack = ServiceBuilder::new()
///     .layer(ContextLayer::from_fn(|request| {
///         let site = if request.uri.path().starts_with("/shop/") { "shop" } else { "blog" };
///         ProviderCallContext::new().with_site(site)
///     }))
///     .layer(GuardrailsLayer::new(Policy::default()));
/// ```
#[derive(Clone)]
pub struct ContextLayer {
    build: Arc<Build>,
}

impl ContextLayer {
    /// Gives every request this context, each with a correlation id of its own.
    pub fn new(context: ProviderCallContext) -> Self {
        Self::from_fn(move |_| context.clone().with_fresh_id())
    }

    /// Builds the context from each request's head. To look something up or refuse a caller, use your own middleware.
    pub fn from_fn(build: impl Fn(&Parts) -> ProviderCallContext + Send + Sync + 'static) -> Self {
        Self {
            build: Arc::new(move |request| Ok(build(request))),
        }
    }

    /// Builds the context from the headers `x-guardrails-configuration`, `-further-configurations`, `-site`,
    /// `-language` and `-read-tools`, on top of any context that the request has.
    ///
    /// **Whoever can set these headers chooses the rules.** Use it only behind a proxy or an application that sets
    /// them itself and removes the caller's.
    pub fn from_headers() -> Self {
        Self {
            build: Arc::new(from_headers),
        }
    }
}

fn from_headers(request: &Parts) -> Result<ProviderCallContext, String> {
    let context: ProviderCallContext = request.extensions.get().cloned().unwrap_or_default();
    context.with_headers(&request.headers)
}

impl ProviderCallContext {
    /// This context with what the `x-guardrails-*` headers state, or a sentence on what is wrong with them.
    pub(crate) fn with_headers(self, headers: &HeaderMap) -> Result<Self, String> {
        let mut context = self;
        for (header, value) in headers {
            let Some(name) = header.as_str().strip_prefix("x-guardrails-") else {
                continue;
            };
            let value = std::str::from_utf8(value.as_bytes())
                .map_err(|_| format!("The header {header} is not UTF-8."))?
                .trim();
            let is_repeated = || headers.get_all(header).iter().nth(1).is_some();
            context = match name {
                "further-configurations" => {
                    let mut parts = value
                        .split(',')
                        .map(str::trim)
                        .filter(|part| !part.is_empty());
                    if parts.any(|part| part.parse::<i64>().is_err()) {
                        let correlation_id = context.correlation_id();
                        tracing::warn!(
                            correlation_id,
                            "a part of {header} is no number, and adds no rules"
                        );
                    }
                    context.with_metadata(METADATA_GUARDRAIL_CONFIGURATIONS, value)
                }
                "read-tools" => {
                    let mut tools: Vec<&str> = value.split(',').map(str::trim).collect();
                    if let Some(known) = context.read_tools() {
                        tools.splice(0..0, known);
                    }
                    context.clone().as_tool_step(tools)
                }
                "configuration" | "site" | "language" if is_repeated() || value.contains(',') => {
                    return Err(format!("The header {header} takes one value."));
                }
                "configuration" => match value.parse() {
                    Ok(uid) => context.with_configuration(uid),
                    Err(_) => return Err(format!("The header {header} is not a uid.")),
                },
                "site" => context.with_site(value),
                "language" => context.with_language(value),
                _ => context,
            };
        }
        Ok(context)
    }
}

impl<S> Layer<S> for ContextLayer {
    type Service = ContextService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ContextService {
            inner,
            layer: self.clone(),
        }
    }
}

impl fmt::Debug for ContextLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextLayer").finish_non_exhaustive()
    }
}

/// The service that [`ContextLayer`] makes.
#[derive(Clone, Debug)]
pub struct ContextService<S> {
    inner: S,
    layer: ContextLayer,
}

inner_accessors!(ContextService);

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for ContextService<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    S::Future: Send + 'static,
    S::Error: Send + 'static,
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
        let (mut head, body) = request.into_parts();
        let built = match head.extensions.get::<Arc<Call>>() {
            Some(_) => Err(
                "The ContextLayer is inside a guardrail layer. Mount it outside all of them."
                    .to_owned(),
            ),
            None => (self.layer.build)(&head),
        };
        match built {
            Ok(context) => {
                let context = match head.extensions.get() {
                    Some(earlier) => context.after(earlier),
                    None => context,
                };
                head.extensions.insert(context);
                strip_private(&mut head);
                let response = self.inner.call(Request::from_parts(head, body));
                ResponseFuture(Box::pin(async { Ok(response.await?.map(GuardBody::new)) }))
            }
            Err(message) => {
                let response = Routing::error_route(&head)
                    .reject(Rejection::bad_request(StatusCode::BAD_REQUEST, message));
                ResponseFuture(Box::pin(std::future::ready(Ok(
                    response.map(GuardBody::from)
                ))))
            }
        }
    }
}
