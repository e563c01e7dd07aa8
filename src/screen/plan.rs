//! Which checks the layers bring to a call.

use std::ops::Deref;
use std::sync::Arc;

use crate::check::judge::client::Client;
use crate::check::{BUILT_IN, Check, Context, Custom, Phase, Placeholders, Restore, Streaming};
use crate::policy::CallPolicy;
use crate::verdict::Stage;

/// What one layer, or several together, do at one stage. The first three phases are in every layer's plan.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub(crate) guardrails: Vec<Arc<Custom>>,
    pub(crate) terms: bool,
    /// Judges are asked through this, if at all.
    pub(crate) judge: Option<Arc<Client>>,
    /// The judges' client, lent to the detectors of a prompt whose layer runs no judge.
    pub(crate) detector_client: Option<Arc<Client>>,
    pub(crate) hold_headers: bool,
    pub(crate) hold_all: bool,
    /// Another plan has run the first three phases on this very text.
    pub(crate) is_sequel: bool,
}

impl Plan {
    pub(crate) fn terms() -> Self {
        Self {
            terms: true,
            ..Self::default()
        }
    }

    /// Every built-in check.
    pub(crate) fn full() -> Self {
        Self {
            judge: Some(Arc::default()),
            ..Self::terms()
        }
    }

    /// Adds the checks of a layer further in.
    pub(crate) fn add(&mut self, inner: &Self) {
        for guardrail in &inner.guardrails {
            if !self
                .guardrails
                .iter()
                .any(|known| Arc::ptr_eq(known, guardrail))
            {
                self.guardrails.push(guardrail.clone());
            }
        }
        if inner.judge.is_some() {
            self.judge.clone_from(&inner.judge);
        }
        self.terms |= inner.terms;
        self.hold_headers |= inner.hold_headers;
        self.hold_all |= inner.hold_all;
    }

    /// What is left of it for a text that `done` has screened, if anything is.
    pub(crate) fn after(&self, done: &Self) -> Option<Self> {
        let mut rest = self.clone();
        rest.is_sequel = true;
        rest.guardrails
            .retain(|guardrail| !done.guardrails.iter().any(|it| Arc::ptr_eq(it, guardrail)));
        rest.terms &= !done.terms;
        if done.judge.is_some() {
            rest.judge = None;
        }
        (rest.terms || rest.judge.is_some() || !rest.guardrails.is_empty()).then_some(rest)
    }

    /// Those of its checks that apply to a call, in the order in which they run.
    pub(crate) fn checks(&self, policy: &Arc<CallPolicy>, stage: Stage) -> Checks {
        let cx = Context {
            client: self.judge.clone(),
            ..Context::new(policy, stage)
        };
        let mut list = Vec::new();
        for &check in BUILT_IN {
            if self.includes(check.phase()) && check.applies(&cx) {
                list.push(CheckRef::BuiltIn(check));
            }
        }
        for guardrail in &self.guardrails {
            if guardrail.applies(&cx) {
                list.push(CheckRef::Custom(guardrail.clone()));
            }
        }
        list.sort_by_key(|check| check.phase());
        Checks {
            cx,
            list,
            hold_all: self.hold_all,
        }
    }

    fn includes(&self, phase: Phase) -> bool {
        match phase {
            Phase::Mask | Phase::Rules | Phase::Detect => !self.is_sequel,
            Phase::Custom => true,
            Phase::Terms => self.terms,
            Phase::Judge => self.judge.is_some(),
        }
    }
}

/// For each built-in check that has something to say: a title, and a line for each of its rules.
#[cfg(feature = "cli")]
pub(crate) fn describe(policy: &Arc<CallPolicy>) -> Vec<(String, Vec<String>)> {
    let mut sections = Vec::new();
    for check in BUILT_IN {
        for stage in [Stage::Prompt, Stage::Answer] {
            sections.extend(check.describe(&Context::new(policy, stage)));
        }
    }
    sections
}

/// With the policy's content, this decides what the checks do. Code counts by its identity.
impl std::hash::Hash for Plan {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let guardrails: Vec<u64> = self
            .guardrails
            .iter()
            .map(|guardrail| guardrail.serial)
            .collect();
        let judge = self.judge.as_ref().map(|client| client.id);
        (guardrails, self.terms, judge).hash(state);
    }
}

/// The checks of one stage of one call.
#[derive(Clone)]
pub(crate) struct Checks {
    pub(crate) cx: Context,
    pub(super) list: Vec<CheckRef>,
    hold_all: bool,
}

impl Checks {
    /// The pass that puts a call's values back into its answer.
    pub(crate) fn restoring(policy: &Arc<CallPolicy>, placeholders: Arc<Placeholders>) -> Self {
        let cx = Context {
            placeholders: Some(placeholders),
            ..Context::new(policy, Stage::Answer)
        };
        Self {
            cx,
            list: vec![CheckRef::BuiltIn(&Restore)],
            hold_all: false,
        }
    }

    /// The first check that needs a stream held.
    pub(crate) fn holding_check(&self) -> Option<&CheckRef> {
        self.list
            .iter()
            .find(|check| matches!(check.streaming(&self.cx), Streaming::Hold))
    }

    pub(crate) fn holds_stream(&self) -> bool {
        self.hold_all || self.holding_check().is_some()
    }

    pub(crate) fn has_custom(&self) -> bool {
        self.list.iter().any(|it| it.phase() == Phase::Custom)
    }

    pub(crate) fn may_retry(&self) -> bool {
        self.list.iter().any(|check| check.may_retry(&self.cx))
    }
}

#[derive(Clone)]
pub(crate) enum CheckRef {
    BuiltIn(&'static dyn Check),
    Custom(Arc<Custom>),
}

impl Deref for CheckRef {
    type Target = dyn Check;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::BuiltIn(check) => *check,
            Self::Custom(guardrail) => &**guardrail,
        }
    }
}
