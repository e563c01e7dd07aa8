//! What all layers of one policy share about one call.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use bytes::Bytes;
use http::HeaderMap;
use http::request::Parts;

use super::approval_state::{ApprovalState, RequestText};
#[cfg(feature = "cache")]
use super::cache::CacheSlot;
use super::layer_config::LayerConfig;
use super::receipt::Receipt;
use super::report::Report;
use crate::check::Placeholders;
use crate::content::Background;
use crate::context::ProviderCallContext;
use crate::finding::{Finding, Rank, strictest};
use crate::lock::lock;
use crate::memory::Reservation;
use crate::meter;
use crate::policy::{CallPolicy, Limits, OnBlock, Policy};
use crate::random;
use crate::rejection::RejectionCode;
use crate::screen::{Checks, Plan};
use crate::transcript::Turn;
use crate::verdict::Stage;
use crate::wire::{Endpoint, Route, Signals};

/// In the extensions of a request that a client in this very process sends.
#[derive(Clone)]
#[cfg_attr(not(feature = "reqwest"), allow(dead_code))]
pub(crate) struct InProcess;

/// It travels in the request's extensions.
pub(crate) struct Call {
    pub(crate) number: u64,
    pub(crate) handle: Policy,
    pub(crate) policy: Arc<CallPolicy>,
    pub(crate) route: Route,
    /// As the first layer saw them. The path is a copy, since a request's own keeps the server's read buffer alive.
    pub(crate) path: Arc<str>,
    pub(crate) given_context: Option<ProviderCallContext>,
    /// The call of a layer further out that has another policy or dialect.
    pub(crate) outer: Option<Arc<Call>>,
    pub(crate) report: Report,
    /// The caller has no connection to keep alive, so nothing goes out ahead of a held answer.
    pub(crate) is_in_process: bool,
    /// Set if a layer has an approval store.
    pub(crate) approval: OnceLock<ApprovalState>,
    /// Set if the answer may be cached.
    #[cfg(feature = "cache")]
    pub(crate) cache_slot: OnceLock<CacheSlot>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    /// The answer layers, outermost first, and the sum of their plans.
    pub(crate) layers: Vec<Arc<LayerConfig>>,
    pub(crate) plan: Plan,
    /// Those checks of the plan that apply, once somebody has asked.
    checks: Option<Arc<Checks>>,
    /// What the prompt says besides its text, once a layer has read it.
    pub(crate) prompt_signals: Option<Signals>,
    /// Those that the prompt has given rise to.
    placeholders: Option<Arc<Placeholders>>,
    /// The request as it last passed a layer, and all that has run on it. Kept only if a judge reads the prompt.
    pub(crate) passed_prompt: Option<(RequestText, Plan)>,
    /// The masked prompt, if an answer's judge is to see it.
    conversation: Option<Arc<[Turn]>>,
    /// The request's body, if a block is to be delivered as a reply.
    pub(crate) request_for_reply: Option<Bytes>,
    /// For the answer's custom guardrails, if there are any.
    background: Background,
    has_retried: bool,
    pub(crate) receipt: Option<Receipt>,
    /// What a rejection keeps of the provider's latest answer.
    pub(crate) provider_headers: HeaderMap,
    pub(crate) usage: BTreeMap<String, u64>,
    pub(crate) ending: Ending,
}

/// How a call is counted when it ends.
#[derive(Clone, Copy, Default)]
pub(crate) enum Ending {
    #[default]
    Cancelled,
    Passed,
    #[cfg(feature = "cache")]
    Cached,
    ProviderError,
    Rejected(RejectionCode),
}

impl Call {
    pub(crate) fn new(
        number: u64,
        handle: &Policy,
        mut policy: CallPolicy,
        route: Route,
        request: &Parts,
    ) -> Self {
        policy.has_messages = route.has_messages();
        let mut call = Self::on_route(number, handle, Arc::new(policy), route);
        call.path = request.uri.path().into();
        call.is_in_process =
            cfg!(feature = "reqwest") && request.extensions.get::<InProcess>().is_some();
        call.given_context = request.extensions.get().cloned();
        call.outer = request.extensions.get().cloned();
        call
    }

    /// One whose texts the application hands over itself.
    pub(crate) fn without_request(handle: &Policy, policy: Arc<CallPolicy>) -> Self {
        Self::on_route(random::serial(), handle, policy, Route::text())
    }

    fn on_route(number: u64, handle: &Policy, policy: Arc<CallPolicy>, route: Route) -> Self {
        Self {
            number,
            handle: handle.clone(),
            policy,
            route,
            path: Arc::default(),
            given_context: None,
            outer: None,
            report: Report::default(),
            is_in_process: true,
            approval: OnceLock::new(),
            #[cfg(feature = "cache")]
            cache_slot: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn limits(&self) -> Limits {
        self.policy.model().limits
    }

    /// An empty reservation of the policy's memory.
    pub(crate) fn room(&self) -> Reservation {
        Reservation::new(
            self.handle.memory(),
            self.limits().memory_bytes,
            self.number,
        )
    }

    /// Adds an answer layer's checks, and returns how many such layers are further out.
    pub(crate) fn join(&self, layer: &Arc<LayerConfig>, plan: &Plan) -> usize {
        let mut state = self.state();
        state.receipt = None;
        // A foreign layer that retries passes through the inner ones again.
        if let Some(depth) = state
            .layers
            .iter()
            .position(|known| Arc::ptr_eq(known, layer))
        {
            return depth;
        }
        state.plan.add(plan);
        state.checks = None;
        state.layers.push(layer.clone());
        state.layers.len() - 1
    }

    /// The checks of the answer layers that have joined so far.
    pub(crate) fn answer_checks(&self) -> Arc<Checks> {
        let state = &mut *self.state();
        if let Some(checks) = &state.checks {
            return checks.clone();
        }
        let mut checks = state.plan.checks(&self.policy, Stage::Answer);
        checks.cx.placeholders.clone_from(&state.placeholders);
        checks.cx.conversation.clone_from(&state.conversation);
        checks.cx.background.clone_from(&state.background);
        checks.cx.background.is_retry = state.has_retried;
        state.checks.insert(Arc::new(checks)).clone()
    }

    pub(crate) fn placeholders(&self) -> Option<Arc<Placeholders>> {
        self.state().placeholders.clone()
    }

    pub(crate) fn set_placeholders(&self, placeholders: Arc<Placeholders>) {
        let mut state = self.state();
        state.placeholders = Some(placeholders);
        state.checks = None;
    }

    pub(crate) fn set_conversation(&self, turns: Vec<Turn>) {
        let mut state = self.state();
        state.conversation = Some(turns.into());
        state.checks = None;
    }

    /// Whether some answer layer so far has brought a custom guardrail.
    pub(crate) fn has_output_guardrails(&self) -> bool {
        !self.state().plan.guardrails.is_empty()
    }

    pub(crate) fn has_background(&self) -> bool {
        self.state().background.prompt.is_some()
    }

    pub(crate) fn set_background(&self, background: Background) {
        let mut state = self.state();
        state.background = background;
        state.checks = None;
    }

    /// Uses up the call's one retry. If that is gone or there can be none, a wish for it becomes a denial.
    pub(crate) fn takes_retry(&self, findings: &mut [Finding], may_retry: bool) -> bool {
        let mut state = self.state();
        if may_retry && !state.has_retried {
            state.has_retried = strictest(findings) == Some(Rank::Retry);
            if state.has_retried {
                state.checks = None;
            }
            return state.has_retried;
        }
        for finding in findings.iter_mut().filter(|it| it.rank == Rank::Retry) {
            finding.rank = Rank::Deny;
        }
        false
    }

    /// Whether a block is delivered as an answer of the model.
    pub(crate) fn replies_on_block(&self) -> bool {
        let wants_it = self
            .policy
            .own()
            .is_some_and(|own| own.on_block == OnBlock::Reply);
        wants_it && self.route.endpoint == Endpoint::Generate && !self.route.has_messages()
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.state().ending.count();
    }
}

impl Ending {
    pub(crate) fn count(self) {
        let outcome = match self {
            Self::Cancelled => "cancelled",
            Self::Passed => "passed",
            #[cfg(feature = "cache")]
            Self::Cached => "cached",
            Self::ProviderError => "provider_error",
            Self::Rejected(code) => code.as_str().trim_start_matches("guardrail_"),
        };
        meter::count(meter::CALLS, &[("outcome", outcome.into())], 1);
    }
}
