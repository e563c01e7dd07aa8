//! A request's way through the gateway: CORS, its caller and context, decoding, and then the layer or a question.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use futures_util::future::{BoxFuture, Either};
use http::header::{CONTENT_ENCODING, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use tokio::sync::watch;
use tower::{Layer, Service, ServiceBuilder, ServiceExt, service_fn};
use tower_http::cors::CorsLayer;
use tower_http::decompression::RequestDecompressionLayer;

use super::forward::Forwarder;
use super::provider_key::PassedKeyHeader;
use super::question::Question;
use super::{correlation, cors, credentials};
use crate::body::GuardBody;
use crate::call::Ending;
use crate::context::ProviderCallContext;
use crate::io::headers::drop_validators;
use crate::layer::{GuardrailsLayer, ResponseFuture};
use crate::policy::{Policy, Snapshot};
use crate::rejection::Rejection;
use crate::wire::{RouteDecision, Routing};

const ID: HeaderName = HeaderName::from_static("x-guardrails-id");

type Responded = Result<Response<GuardBody>, Infallible>;
/// The layer's own future for the usual call, so that only the others pay for a box.
type Responding = Either<ResponseFuture<Infallible>, BoxFuture<'static, Responded>>;

/// What all workers' proxies are made from.
#[derive(Clone)]
pub(super) struct ProxySettings {
    pub(super) policy: Policy,
    pub(super) layer: GuardrailsLayer,
    pub(super) trust_headers: bool,
    pub(super) cors: Option<CorsLayer>,
}

pub(super) struct Proxy {
    settings: ProxySettings,
    forwarder: Arc<Forwarder>,
}

impl Proxy {
    pub(super) fn new(settings: ProxySettings, closing: watch::Sender<bool>) -> Self {
        let forwarder = Arc::new(Forwarder::new(settings.policy.clone(), closing));
        Self {
            settings,
            forwarder,
        }
    }

    pub(super) fn policy(&self) -> &Policy {
        &self.settings.policy
    }

    pub(super) fn handle(
        &self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Responded> + Send + use<> {
        let context = match correlation::given_id(request.headers()) {
            Some(id) => ProviderCallContext::of_id(id.to_owned()),
            None => ProviderCallContext::new(),
        };
        let id = HeaderValue::from_str(context.correlation_id());
        let responding = match &self.settings.cors {
            Some(cors) => self.respond_with_cors(cors, request, &context),
            None => self.respond(request, context),
        };
        async move {
            let mut response = responding.await?;
            if let Ok(id) = id {
                response.headers_mut().insert(ID, id);
            }
            Ok(response)
        }
    }

    fn respond_with_cors(
        &self,
        cors: &CorsLayer,
        request: Request<Incoming>,
        context: &ProviderCallContext,
    ) -> Responding {
        let inner = service_fn(|request| self.respond(request, context.clone()));
        let inner = inner.map_response(|mut response: Response<GuardBody>| {
            cors::strip(response.headers_mut());
            response
        });
        Either::Right(Box::pin(cors.layer(inner).call(request)))
    }

    fn respond(&self, request: Request<Incoming>, context: ProviderCallContext) -> Responding {
        let (mut head, body) = request.into_parts();
        let snapshot = self.policy().snapshot();
        let admitted = if snapshot.model().callers.is_empty() {
            self.admit_anyone(&mut head, &snapshot, context)
        } else if cors::is_preflight(&head) {
            // It has no key, so it must not reach a provider. Nor does it allow anything.
            let mut response = Response::new(GuardBody::default());
            *response.status_mut() = StatusCode::NO_CONTENT;
            return at_once(response);
        } else {
            self.admit_caller(&mut head, &snapshot, &context)
        };
        if let Err(rejection) = admitted {
            return at_once(refusal(&head, rejection));
        }

        if let Some(question) = Question::of(&head) {
            let policy = self.policy().clone();
            let answering = service_fn(move |request| question.answer(policy.clone(), request));
            return decoding(answering, head, body);
        }
        let forwarder = self.forwarder.clone();
        let forwarding = service_fn(move |request| forwarder.clone().forward(request));
        let mut guarded = self.settings.layer.layer(forwarding);
        if head.headers.contains_key(CONTENT_ENCODING) && is_screened(&head, &snapshot) {
            return decoding(guarded, head, body);
        }
        // The forwarder is always ready.
        Either::Left(guarded.call(Request::from_parts(head, body)))
    }

    /// Gives a request its context under a policy without callers.
    fn admit_anyone(
        &self,
        head: &mut Parts,
        snapshot: &Snapshot,
        context: ProviderCallContext,
    ) -> Result<(), Rejection> {
        let model = snapshot.model();
        if self.settings.trust_headers {
            let context = context.with_headers(&head.headers).map_err(bad_header)?;
            head.extensions.insert(context);
        } else if model.default_configuration.is_some() || !model.has_rules() {
            // Otherwise nothing chooses among the rules, and a request without a context is refused for that.
            head.extensions.insert(context);
        }
        Ok(())
    }

    /// Gives a request the context of its key, and takes that key out of it.
    fn admit_caller(
        &self,
        head: &mut Parts,
        snapshot: &Arc<Snapshot>,
        given: &ProviderCallContext,
    ) -> Result<(), Rejection> {
        let caller = credentials::caller_of(head, snapshot)?;
        let mut context = caller.context().with_correlation_id(given.correlation_id());
        if self.settings.trust_headers {
            // The key has the last word. What the headers ask for only adds its rules.
            let asked = context.clone().with_headers(&head.headers);
            context = context.after(&asked.map_err(bad_header)?);
        }
        let key_header = PassedKeyHeader(Routing::key_header(head));
        credentials::strip(head)?;
        head.extensions.insert(key_header);
        head.extensions.insert(context);
        // A reload must not come between the key and its rules.
        head.extensions.insert(snapshot.clone());
        Ok(())
    }
}

/// Calls `service` with the body decoded. An encoding that is not known stays in the headers, and is refused there.
fn decoding<S>(service: S, mut head: Parts, body: Incoming) -> Responding
where
    S: Service<Request<GuardBody>, Response = Response<GuardBody>, Error = Infallible>,
    S: Send + 'static,
    S::Future: Send,
{
    drop_validators(&mut head.headers);
    let decoding = ServiceBuilder::new()
        .map_response(|response: Response<_>| response.map(GuardBody::new))
        .layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
        .map_request(|request: Request<_>| request.map(GuardBody::new))
        .service(service);
    Either::Right(Box::pin(decoding.oneshot(Request::from_parts(head, body))))
}

fn is_screened(head: &Parts, snapshot: &Snapshot) -> bool {
    let routing = Routing {
        gateway: true,
        ..Routing::default()
    };
    let decision = routing.decide(head, true, &snapshot.model().pass_through);
    matches!(decision, RouteDecision::Screen(_))
}

fn bad_header(message: String) -> Rejection {
    Rejection::bad_request(StatusCode::BAD_REQUEST, message)
}

fn refusal(head: &Parts, rejection: Rejection) -> Response<GuardBody> {
    Ending::Rejected(rejection.code()).count();
    let mut response = Routing::error_route(head).reject(rejection);
    if response.status() == StatusCode::UNAUTHORIZED {
        let scheme = HeaderValue::from_static("Bearer");
        response.headers_mut().insert(WWW_AUTHENTICATE, scheme);
    }
    response.map(GuardBody::from)
}

fn at_once(response: Response<GuardBody>) -> Responding {
    Either::Right(Box::pin(ready(Ok(response))))
}
