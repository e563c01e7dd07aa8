//! What one layer brings to a call, and the plan that the layers add up to.

use std::sync::Arc;

use crate::approval::DynStore;
use crate::check::judge;
use crate::guardrail::Custom;
use crate::policy::{Action, CallPolicy, Mode, Policy};
use crate::verdict::Stage;
use crate::wire::Routing;

#[derive(Clone, Debug)]
pub(crate) struct Station {
    pub(crate) policy: Policy,
    pub(crate) routing: Arc<Routing>,
    pub(crate) prompt: Option<Plan>,
    pub(crate) answer: Option<Plan>,
    pub(crate) store: Option<Arc<dyn DynStore>>,
    #[cfg(feature = "cache")]
    pub(crate) cache: Option<super::Cache>,
}

impl Station {
    pub(crate) fn new(policy: Policy, prompt: Option<Plan>, answer: Option<Plan>) -> Arc<Self> {
        Arc::new(Self {
            policy,
            routing: Arc::default(),
            prompt,
            answer,
            store: None,
            #[cfg(feature = "cache")]
            cache: None,
        })
    }
}

/// The checks of one stage beyond redaction and the content filter, which always run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub(crate) guardrails: Vec<Arc<Custom>>,
    pub(crate) terms: bool,
    pub(crate) judge: Option<Arc<judge::Client>>,
    pub(crate) hold_headers: bool,
    pub(crate) hold_all: bool,
}

impl Plan {
    pub(crate) fn terms() -> Self {
        Self {
            terms: true,
            ..Self::default()
        }
    }

    /// Adds the checks of a layer further in.
    pub(super) fn add(&mut self, inner: &Self) {
        for guardrail in &inner.guardrails {
            if !self
                .guardrails
                .iter()
                .any(|known| Arc::ptr_eq(known, guardrail))
            {
                self.guardrails.push(guardrail.clone());
            }
        }
        self.terms |= inner.terms;
        self.judge = inner.judge.clone().or(self.judge.take());
        self.hold_headers |= inner.hold_headers;
        self.hold_all |= inner.hold_all;
    }

    pub(super) fn guardrails_for<'a>(
        &'a self,
        scope: &'a CallPolicy,
    ) -> impl Iterator<Item = &'a Arc<Custom>> {
        self.guardrails
            .iter()
            .filter(|guardrail| !(guardrail.optional && scope.skips(&guardrail.id)))
    }

    pub(super) fn judge_mode(&self, scope: &CallPolicy) -> Mode {
        if self.judge.is_some() {
            scope.judge_mode()
        } else {
            Mode::Off
        }
    }

    pub(super) fn holds(&self, scope: &CallPolicy) -> bool {
        self.hold_all
            || self.guardrails_for(scope).next().is_some()
            || (self.terms && scope.holding_list().is_some())
            || (self.judge.is_some() && scope.judge_holds())
    }

    pub(super) fn may_retry(&self, scope: &CallPolicy) -> bool {
        !self.guardrails.is_empty()
            || (self.terms
                && scope
                    .lists(Stage::Answer)
                    .any(|list| list.settings.action == Action::Retry))
    }
}
