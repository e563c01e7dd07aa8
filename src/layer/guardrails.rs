use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tower::{BoxError, Service};

use super::service::guardrail_layer;
use crate::approval::ApprovalStore;
use crate::body::GuardBody;
use crate::call::LayerConfig;
use crate::check::Custom;
use crate::check::judge::client::Client;
use crate::context::ProviderCallContext;
use crate::guardrail::{InputGuardrail, OutputGuardrail};
use crate::policy::Policy;
use crate::rejection::Rejection;
use crate::screen::Plan;
use crate::screening::Screening;

/// The whole pipeline in one layer: prompt screening, custom guardrails, term lists, judges and held streams.
///
/// It does what [`InputScreenLayer`](crate::InputScreenLayer), [`OutputScreenLayer`](crate::OutputScreenLayer),
/// [`TermListLayer`](crate::TermListLayer), [`JudgeLayer`](crate::JudgeLayer) and
/// [`StreamHoldLayer`](crate::StreamHoldLayer) do together, and adds approvals and a cache.
///
/// ```
/// use axum::{Router, routing::post};
/// use tower_guardrails::{GuardrailsLayer, Policy};
///
/// # async fn chat() {}
/// let app: Router = Router::new()
///     .route("/v1/chat/completions", post(chat))
///     .layer(GuardrailsLayer::new(Policy::default()));
/// ```
#[derive(Clone, Debug)]
pub struct GuardrailsLayer {
    pub(crate) config: Arc<LayerConfig>,
}

impl GuardrailsLayer {
    /// Enforces all of `policy`.
    pub fn new(policy: Policy) -> Self {
        let answer = Plan {
            hold_headers: true,
            ..Plan::full()
        };
        Self {
            config: LayerConfig::new(policy, Some(Plan::terms()), Some(answer)),
        }
    }

    /// Adds a guardrail for prompts, which runs after those added before.
    #[must_use]
    pub fn input_guardrail(mut self, guardrail: impl InputGuardrail) -> Self {
        self.config()
            .prompt
            .get_or_insert_default()
            .guardrails
            .push(Custom::input(guardrail));
        self
    }

    /// Adds a guardrail for answers, which runs after those added before. Streams are then held, unless it only reports
    /// or is a [`LiveGuardrail`](crate::LiveGuardrail).
    #[must_use]
    pub fn output_guardrail(mut self, guardrail: impl OutputGuardrail) -> Self {
        self.answer().guardrails.push(Custom::output(guardrail));
        self
    }

    /// Sends the requests of judges and remote detectors to this service, as
    /// [`JudgeLayer::client`](crate::JudgeLayer::client) does.
    #[must_use]
    pub fn judge_client<S, B>(mut self, client: S) -> Self
    where
        S: Service<Request<GuardBody>, Response = Response<B>> + Clone + Send + Sync + 'static,
        S::Error: Into<BoxError>,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        self.answer().judge = Some(Arc::new(Client::new(client)));
        self
    }

    /// Holds every stream, also those that could be live.
    #[must_use]
    pub fn hold_all_streams(mut self) -> Self {
        self.answer().hold_all = true;
        self
    }

    /// Saves each call that needs approval, so that it can resume once a reviewer has decided.
    ///
    /// The rejection then has an [`approval_id`](crate::Rejection::approval_id), and the caller repeats the same
    /// request with the header `x-guardrails-approval: ID`. The call resumes under its saved context, and every check
    /// runs again. Mount no other guardrail layer outside this one, since it would not see that context.
    #[must_use]
    pub fn approvals(mut self, store: impl ApprovalStore) -> Self {
        self.config().store = Some(Arc::new(store));
        self
    }

    /// Keeps up to `max_bytes` of screened answers for `lifetime` each, and answers repeated calls from them.
    ///
    /// The key covers the request, its credentials, its context and the policy's content, so a hit never slips past a
    /// stricter policy. A call with neither a credential header nor a caller id is not cached, and
    /// `Cache-Control: no-store` or `no-cache` bypasses the cache. A hit has the header `x-guardrails-cache: hit`.
    #[cfg(feature = "cache")]
    #[must_use]
    pub fn cache(mut self, max_bytes: usize, lifetime: std::time::Duration) -> Self {
        self.config().cache = Some(crate::call::Cache::new(max_bytes, lifetime));
        self
    }

    /// Begins a call whose texts you hand over yourself, with no HTTP around them.
    ///
    /// # Errors
    ///
    /// If the context names an own configuration that does not exist or is disabled, or too many further ones.
    pub fn screening(&self, context: ProviderCallContext) -> Result<Screening, Rejection> {
        Screening::new(&self.config, context)
    }

    /// Refuses a plain GET that no dialect claims, since no application's pages are behind it.
    #[cfg(feature = "cli")]
    pub(crate) fn for_gateway(mut self) -> Self {
        Arc::make_mut(&mut self.config().routing).gateway = true;
        self
    }

    fn answer(&mut self) -> &mut Plan {
        self.config().answer.get_or_insert_default()
    }
}

guardrail_layer!(GuardrailsLayer);
