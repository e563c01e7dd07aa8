use std::sync::Arc;

use super::service::guardrail_layer;
use crate::call::LayerConfig;
use crate::check::Custom;
use crate::guardrail::InputGuardrail;
use crate::policy::Policy;
use crate::screen::Plan;

/// Screens the prompt before the provider is called: masks its secrets, applies the policy's filters, runs custom
/// input guardrails, and enforces the term lists that apply to prompts.
///
/// A rejection costs no provider call. The answer is left to the other layers; without one of them, hints about the
/// prompt are in the [`Report`](crate::Report) only.
///
/// ```
/// use tower_guardrails::{InputScreenLayer, Policy, Role, Verdict, guardrail_fn};
///
/// let layer = InputScreenLayer::new(Policy::default()).guardrail(guardrail_fn("length", |prompt| async move {
///     let too_long = prompt.texts().iter().any(|text| text.role() == Role::User && text.as_str().len() > 10_000);
///     Ok(if too_long { Verdict::deny("Please write less.") } else { Verdict::allow() })
/// }));
/// ```
#[derive(Clone, Debug)]
pub struct InputScreenLayer {
    config: Arc<LayerConfig>,
}

impl InputScreenLayer {
    /// Screens prompts under `policy`.
    pub fn new(policy: Policy) -> Self {
        Self {
            config: LayerConfig::new(policy, Some(Plan::terms()), None),
        }
    }

    /// Adds a guardrail, which runs after those added before.
    #[must_use]
    pub fn guardrail(mut self, guardrail: impl InputGuardrail) -> Self {
        self.config()
            .prompt
            .get_or_insert_default()
            .guardrails
            .push(Custom::input(guardrail));
        self
    }
}

guardrail_layer!(InputScreenLayer);
