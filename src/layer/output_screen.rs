use std::sync::Arc;

use super::service::guardrail_layer;
use crate::call::LayerConfig;
use crate::check::Custom;
use crate::guardrail::OutputGuardrail;
use crate::policy::Policy;
use crate::screen::Plan;

/// Runs custom output guardrails on the answer.
///
/// Like every answer layer, it also masks secrets and applies the policy's filters, tool rules and link rules, and the
/// provider's content filter. A guardrail holds streams, unless it only reports or is a
/// [`LiveGuardrail`](crate::LiveGuardrail).
///
/// ```
/// use tower_guardrails::{OutputScreenLayer, Policy, Verdict, guardrail_fn};
///
/// let layer = OutputScreenLayer::new(Policy::default()).guardrail(guardrail_fn("not-empty", |answer| async move {
///     Ok(if answer.texts().is_empty() { Verdict::retry("The answer is empty.") } else { Verdict::allow() })
/// }));
/// ```
#[derive(Clone, Debug)]
pub struct OutputScreenLayer {
    config: Arc<LayerConfig>,
}

impl OutputScreenLayer {
    /// Screens answers under `policy`.
    pub fn new(policy: Policy) -> Self {
        Self {
            config: LayerConfig::new(policy, None, Some(Plan::default())),
        }
    }

    /// Adds a guardrail, which runs after those added before and those of layers further out.
    #[must_use]
    pub fn guardrail(mut self, guardrail: impl OutputGuardrail) -> Self {
        self.config()
            .answer
            .get_or_insert_default()
            .guardrails
            .push(Custom::output(guardrail));
        self
    }
}

guardrail_layer!(OutputScreenLayer);
