use std::sync::Arc;

use super::service::guardrail_layer;
use crate::call::LayerConfig;
use crate::policy::Policy;
use crate::screen::Plan;

/// Enforces, on the answer, the term lists of the call's own configuration and of every further one that it names.
///
/// Like every answer layer, it also does [what they share](crate::OutputScreenLayer), such as masking. A stream
/// that a list holds gets its headers at once and a block in-band, unless a
/// [`StreamHoldLayer`](crate::StreamHoldLayer) is mounted too.
///
/// ```
/// # #[cfg(feature = "toml")] {
/// use tower_guardrails::{Policy, TermListLayer};
///
/// let layer = TermListLayer::new(Policy::from_toml(r#"
///     default_configuration = 1
///     configurations = [{ uid = 1 }]
///     term_lists = [{ name = "Brand", configurations = [1], forbidden = ["cheap", "discount*"] }]
/// "#).unwrap());
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct TermListLayer {
    config: Arc<LayerConfig>,
}

impl TermListLayer {
    /// Enforces the lists of `policy`.
    pub fn new(policy: Policy) -> Self {
        Self {
            config: LayerConfig::new(policy, None, Some(Plan::terms())),
        }
    }
}

guardrail_layer!(TermListLayer);
