//! A store whose type is chosen at run time.

use std::fmt;
use std::sync::Arc;

use tower::BoxError;

use super::store::{ApprovalStore, DynStore};
use super::suspended::{Decision, SuspendedCall};

/// Any [`ApprovalStore`] behind one type, so that it can be chosen at run time. Clones share the store.
///
/// ```
/// use tower_guardrails::{ApprovalStore, BoxApprovalStore};
///
/// fn choose(shared: Option<impl ApprovalStore>, local: impl ApprovalStore) -> BoxApprovalStore {
///     match shared {
///         Some(shared) => BoxApprovalStore::new(shared),
///         None => BoxApprovalStore::new(local),
///     }
/// }
/// ```
#[derive(Clone)]
pub struct BoxApprovalStore(Arc<dyn DynStore>);

impl BoxApprovalStore {
    /// Boxes a store.
    pub fn new(store: impl ApprovalStore) -> Self {
        Self(Arc::new(store))
    }
}

impl ApprovalStore for BoxApprovalStore {
    async fn insert(&self, call: SuspendedCall) -> Result<(), BoxError> {
        self.0.save(call).await
    }

    async fn get(&self, id: &str) -> Result<Option<SuspendedCall>, BoxError> {
        self.0.load(id).await
    }

    async fn pending(&self, limit: usize) -> Result<Vec<SuspendedCall>, BoxError> {
        self.0.load_pending(limit).await
    }

    async fn decide(&self, id: &str, decision: Decision) -> Result<bool, BoxError> {
        self.0.save_decision(id, decision).await
    }
}

impl fmt::Debug for BoxApprovalStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxApprovalStore").finish_non_exhaustive()
    }
}
