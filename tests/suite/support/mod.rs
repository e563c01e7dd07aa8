//! A scripted provider, policies, and calls without a socket.

pub(crate) mod bedrock;
mod formats;
mod masking;
mod provider;
mod reply;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use http::{Request, Response};
use serde_json::{Value, json};
use tower::{Layer, Service, ServiceExt};
use tower_guardrails::{
    AuditEvent, GuardBody, Guardrails, GuardrailsLayer, Policy, ProviderCallContext,
};

pub(crate) use self::formats::{Format, Format::Chat, Said, chunk, pieces, sse};
pub(crate) use self::masking::{assert_masks, masked_alike};
pub(crate) use self::provider::{Answer, Provider, Step};
pub(crate) use self::reply::Reply;

pub(crate) const BLOCKED: Option<&str> = Some("guardrail_blocked");
pub(crate) const PENDING: Option<&str> = Some("guardrail_approval_required");
pub(crate) const NOT_CHECKED: Option<&str> = Some("guardrail_not_checked");
pub(crate) const BAD: Option<&str> = Some("guardrail_bad_request");

/// Long enough for required terms and for a judge.
pub(crate) const PROSE: &str = "The ferry leaves the northern harbour shortly after dawn and crosses the sound in about \
    an hour, while gulls follow its wake and the first passengers warm their hands on paper cups of strong tea.";

/// The body of a made-up credential. It has a digit and both cases.
pub(crate) fn token(length: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric())
        .take(length - 3)
        .chain("Qx7".chars())
        .collect()
}

pub(crate) fn key() -> String {
    format!("sk-{}-{}", "proj", token(48, 1))
}

pub(crate) const MASKED_KEY: &str = "sk-proj-***";

/// Whether any six characters in a row of `secret` are in `text`.
pub(crate) fn shows(secret: &str, text: &str) -> bool {
    secret
        .chars()
        .collect::<Vec<_>>()
        .windows(6)
        .any(|run| text.contains(&String::from_iter(run)))
}

pub(crate) fn leaks_key(text: &str) -> bool {
    shows(&token(48, 1), text)
}

pub(crate) fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    base
}

/// A list named Brand on configuration 1, unless `keys` say otherwise.
pub(crate) fn list(keys: Value) -> Value {
    merged(json!({"name": "Brand", "configurations": [1]}), keys)
}

/// Configurations 1 to 3, of which 1 is the default, unless `keys` say otherwise.
pub(crate) fn policy(keys: Value) -> Policy {
    let base =
        json!({"default_configuration": 1, "configurations": [{"uid": 1}, {"uid": 2}, {"uid": 3}]});
    serde_json::from_value(merged(base, keys)).unwrap()
}

pub(crate) fn one_list(keys: Value) -> Policy {
    policy(json!({"term_lists": [list(keys)]}))
}

pub(crate) fn bans_cheap(stream: &str) -> Policy {
    one_list(json!({"forbidden": ["cheap"], "stream": stream}))
}

/// Policy keys by which 8 judges configuration 1, at `own.test`, and 9 judges configuration 2, at `named.test`.
pub(crate) fn judges(own: &str, named: &str) -> Value {
    json!({
        "providers": {
            "main": {"url": "http://main.test", "trust_zone": "external-global"},
            "own": {"url": "http://own.test", "trust_zone": "local"},
            "named": {"url": "http://named.test/v1/", "trust_zone": "local"},
        },
        "configurations": [
            {"uid": 1, "provider": "main", "judge": {"mode": own, "tags": ["own"], "configuration": 8}},
            {"uid": 2, "provider": "main", "judge": {"mode": named, "tags": ["named"], "configuration": 9}},
            {"uid": 8, "provider": "own", "model": "eight"},
            {"uid": 9, "provider": "named", "model": "nine"},
        ],
        "rule_sets": [
            {"name": "Own", "tags": ["own"], "rules": ["Name no time of day."]},
            {"name": "Named", "tags": ["named"], "rules": ["Name no drink."]},
        ],
    })
}

/// A judge's answer, from pairs of a rule's number and a passage.
pub(crate) fn ruling(violations: &[(u32, &str)]) -> Answer {
    let violations: Vec<_> = violations
        .iter()
        .map(|(rule, passage)| json!({"passage": passage, "reason": "kept private", "rule": rule}))
        .collect();
    Chat.whole(json!({ "violations": violations }).to_string().as_str())
}

pub(crate) fn further(uids: &[i64]) -> ProviderCallContext {
    ProviderCallContext::new().with_guardrail_configurations(uids.iter().copied())
}

pub(crate) fn post(path: &str, body: impl Into<bytes::Bytes>) -> Request<GuardBody> {
    let request = Request::post(path)
        .header("content-type", "application/json")
        .header("authorization", "Bearer caller");
    request.body(body.into().into()).unwrap()
}

pub(crate) trait With {
    fn context(self, context: ProviderCallContext) -> Self;
    fn header(self, name: &'static str, value: &str) -> Self;
}

impl With for Request<GuardBody> {
    fn context(mut self, context: ProviderCallContext) -> Self {
        self.extensions_mut().insert(context);
        self
    }

    fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers_mut().insert(name, value.parse().unwrap());
        self
    }
}

pub(crate) async fn send<S, B>(service: &S, request: Request<GuardBody>) -> Reply
where
    S: Service<Request<GuardBody>, Response = Response<B>, Error: std::fmt::Debug> + Clone,
    B: http_body::Body<Data = bytes::Bytes, Error: Into<tower::BoxError>> + Send + 'static,
{
    Reply::read(
        service
            .clone()
            .oneshot(request)
            .await
            .unwrap()
            .map(GuardBody::new),
    )
    .await
}

/// `GuardrailsLayer` before a scripted provider, with a scripted judge and a record of the audit events.
#[derive(Clone)]
pub(crate) struct World {
    pub(crate) policy: Policy,
    pub(crate) provider: Provider,
    pub(crate) judge: Provider,
    pub(crate) service: Guardrails<Provider>,
    events: Arc<Mutex<Vec<AuditEvent>>>,
}

impl World {
    pub(crate) fn new(policy: Policy) -> Self {
        Self::with(policy, |layer| layer)
    }

    pub(crate) fn with(
        policy: Policy,
        build: impl FnOnce(GuardrailsLayer) -> GuardrailsLayer,
    ) -> Self {
        let (provider, judge, events) = (
            Provider::default(),
            Provider::default(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let record = events.clone();
        policy.add_observer(move |event: &AuditEvent| record.lock().unwrap().push(event.clone()));
        let service = build(GuardrailsLayer::new(policy.clone()).judge_client(judge.clone()))
            .layer(provider.clone());
        Self {
            policy,
            provider,
            judge,
            service,
            events,
        }
    }

    pub(crate) async fn send(&self, request: Request<GuardBody>) -> Reply {
        let frames_before = self.provider.frames_read();
        let response = self.open(request).await;
        // `GuardrailsLayer` gives the head of any other answer only once it has read all of it.
        let was_live =
            self.provider.under_way() > 0 && self.provider.frames_read() <= frames_before + 16;
        Reply {
            was_live,
            ..Reply::read(response).await
        }
    }

    /// The response with its body unread.
    pub(crate) async fn open(&self, request: Request<GuardBody>) -> Response<GuardBody> {
        let Ok::<_, Infallible>(response) = self.service.clone().oneshot(request).await;
        response
    }

    /// A Chat call that the provider answers with `answer`.
    pub(crate) async fn answered(&self, answer: Answer) -> Reply {
        self.answered_under(ProviderCallContext::new(), answer)
            .await
    }

    pub(crate) async fn answered_under(
        &self,
        context: ProviderCallContext,
        answer: Answer,
    ) -> Reply {
        let request = Chat.ask("Hello", answer.is_stream()).context(context);
        self.provider.says([answer]);
        self.send(request).await
    }

    /// The audit events since this was last asked.
    pub(crate) fn events(&self) -> Vec<AuditEvent> {
        std::mem::take(&mut self.events.lock().unwrap())
    }

    /// The same as `stage guardrail outcome`.
    pub(crate) fn trail(&self) -> Vec<String> {
        self.events()
            .iter()
            .map(|it| {
                format!(
                    "{} {} {}",
                    it.stage().as_str(),
                    it.guardrail(),
                    it.outcome().as_str()
                )
            })
            .collect()
    }
}
