use std::sync::Arc;

use super::service::guardrail_layer;
use crate::call::LayerConfig;
use crate::policy::Policy;
use crate::screen::Plan;

/// Keeps a held stream's headers back until the verdict, so that a block is a real HTTP status.
///
/// After the policy's `keep_alive_secs` the headers go out anyway, and a block comes in-band. Like every answer layer,
/// this one also does [what they share](crate::OutputScreenLayer), such as masking.
///
/// ```
/// use tower_guardrails::{Policy, StreamHoldLayer};
///
/// let layer = StreamHoldLayer::new(Policy::default()).hold_all_streams();
/// ```
#[derive(Clone, Debug)]
pub struct StreamHoldLayer {
    config: Arc<LayerConfig>,
}

impl StreamHoldLayer {
    /// Holds the headers of the streams that the other layers' checks hold.
    pub fn new(policy: Policy) -> Self {
        Self {
            config: LayerConfig::new(
                policy,
                None,
                Some(Plan {
                    hold_headers: true,
                    ..Plan::default()
                }),
            ),
        }
    }

    /// Holds every stream, also those that could be live.
    #[must_use]
    pub fn hold_all_streams(mut self) -> Self {
        self.config().answer.get_or_insert_default().hold_all = true;
        self
    }
}

guardrail_layer!(StreamHoldLayer);
