//! Lets a layer learn of the guardrail layers inside it, without calling them.
//!
//! A prompt layer that wants approval must not pass the request on, since the next service may be
//! the provider. Yet a denial further in outranks its wish. Services cannot be downcast through
//! generic or boxed wrappers, but cloning a stack clones each of its services. So every guardrail
//! service makes itself known when it is cloned during a search. One behind a `Buffer` or a nested
//! router is not found, and denies only once the call resumes.

use std::cell::RefCell;
use std::sync::Arc;

use crate::call::LayerConfig;

thread_local! {
    /// `Some` during a search.
    static FOUND: RefCell<Option<Vec<Arc<LayerConfig>>>> = const { RefCell::new(None) };
}

/// The guardrail layers in `service`, outermost first.
pub(crate) fn find_layers_in(service: &impl Clone) -> Vec<Arc<LayerConfig>> {
    FOUND.set(Some(Vec::new()));
    drop(service.clone());
    FOUND.take().unwrap_or_default()
}

/// Called by a guardrail service that is being cloned, before it clones its inner service.
pub(crate) fn note_cloned(config: &Arc<LayerConfig>) {
    FOUND.with_borrow_mut(|found| {
        if let Some(found) = found {
            found.push(config.clone());
        }
    });
}
