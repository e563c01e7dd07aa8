use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tower::{BoxError, Service};

use super::service::guardrail_layer;
use crate::body::GuardBody;
use crate::call::LayerConfig;
use crate::check::judge::client::Client;
use crate::policy::Policy;
use crate::screen::Plan;

/// Asks the judge of each of the call's configurations whether the prompt or the answer breaks its rules.
///
/// Judges run last, concurrently and on masked text, and the strictest mode among them decides. Like every answer
/// layer, this one also does [what they share](crate::OutputScreenLayer), such as masking.
///
/// It reads the prompt only if a rule set applies to prompts or has `sees_prompt`. It then masks the prompt and applies
/// its filters first, as well as the checks of an [`InputScreenLayer`](crate::InputScreenLayer) further in.
///
/// ```
/// use tower_guardrails::{GuardBody, JudgeLayer, Policy};
///
/// // A stand-in for tests. Without `client`, the judges' providers are called over HTTP(S).
/// let finds_nothing = tower::service_fn(|_request: http::Request<GuardBody>| async {
///     let answer = r#"{"choices": [{"message": {"content": "{\"violations\": []}"}}]}"#;
///     Ok::<_, tower::BoxError>(http::Response::new(GuardBody::from(answer)))
/// });
/// let layer = JudgeLayer::new(Policy::default()).client(finds_nothing);
/// ```
#[derive(Clone, Debug)]
pub struct JudgeLayer {
    config: Arc<LayerConfig>,
}

impl JudgeLayer {
    /// Asks the judges of `policy`. Without the `judge-client` feature, they count as not checked until
    /// [`client`](Self::client) sets a client.
    pub fn new(policy: Policy) -> Self {
        Self {
            config: LayerConfig::new(
                policy,
                None,
                Some(Plan {
                    judge: Some(Arc::default()),
                    ..Plan::default()
                }),
            ),
        }
    }

    /// Sends the requests of judges and remote detectors, which have absolute URIs, to this service.
    ///
    /// It should not share a concurrency limit with the guarded service, or calls could starve their own judges.
    #[must_use]
    pub fn client<S, B>(mut self, client: S) -> Self
    where
        S: Service<Request<GuardBody>, Response = Response<B>> + Clone + Send + Sync + 'static,
        S::Error: Into<BoxError>,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        self.config().answer.get_or_insert_default().judge = Some(Arc::new(Client::new(client)));
        self
    }
}

guardrail_layer!(JudgeLayer);
