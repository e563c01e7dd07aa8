//! What one layer brings to a call.

use std::sync::Arc;

#[cfg(feature = "cache")]
use super::cache::Cache;
use crate::approval::DynStore;
use crate::policy::Policy;
use crate::screen::Plan;
use crate::wire::Routing;

#[derive(Clone, Debug)]
pub(crate) struct LayerConfig {
    pub(crate) policy: Policy,
    pub(crate) routing: Arc<Routing>,
    /// Its checks at each stage. `None` leaves that stage to other layers.
    pub(crate) prompt: Option<Plan>,
    pub(crate) answer: Option<Plan>,
    pub(crate) store: Option<Arc<dyn DynStore>>,
    #[cfg(feature = "cache")]
    pub(crate) cache: Option<Cache>,
}

impl LayerConfig {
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
