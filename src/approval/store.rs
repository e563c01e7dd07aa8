//! The trait of approval stores.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tower::BoxError;

use super::suspended::{Decision, SuspendedCall};

/// Keeps suspended calls, for [`GuardrailsLayer::approvals`](crate::GuardrailsLayer::approvals) and for an
/// application's own review page.
///
/// `SqlStore` implements it for SQLite and PostgreSQL. Another store saves each [`SuspendedCall`] in a self-describing
/// serde format, and may delete it once it has expired. If it fails or panics, the call is not checked.
///
/// ```
/// use tower_guardrails::{ApprovalStore, Decision};
///
/// async fn approve_refunds(store: &impl ApprovalStore) -> Result<(), tower::BoxError> {
///     for call in store.pending(100).await? {
///         if call.findings().iter().all(|finding| finding.terms() == ["refund"]) {
///             store.decide(call.id(), Decision::Approved).await?;
///         }
///     }
///     Ok(())
/// }
/// ```
pub trait ApprovalStore: Send + Sync + 'static {
    /// Saves a new call. It must be durable when this returns, since its id is then handed out.
    fn insert(&self, call: SuspendedCall) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// The call with this id, with its decision if it has one.
    fn get(&self, id: &str)
    -> impl Future<Output = Result<Option<SuspendedCall>, BoxError>> + Send;

    /// The oldest calls that await a decision and have not expired, `limit` at most.
    fn pending(
        &self,
        limit: usize,
    ) -> impl Future<Output = Result<Vec<SuspendedCall>, BoxError>> + Send;

    /// Decides a pending call, and says whether this was the decision that counts. Of several at once, only one is.
    fn decide(
        &self,
        id: &str,
        decision: Decision,
    ) -> impl Future<Output = Result<bool, BoxError>> + Send;
}

impl<S: ApprovalStore> ApprovalStore for Arc<S> {
    async fn insert(&self, call: SuspendedCall) -> Result<(), BoxError> {
        S::insert(self, call).await
    }

    async fn get(&self, id: &str) -> Result<Option<SuspendedCall>, BoxError> {
        S::get(self, id).await
    }

    async fn pending(&self, limit: usize) -> Result<Vec<SuspendedCall>, BoxError> {
        S::pending(self, limit).await
    }

    async fn decide(&self, id: &str, decision: Decision) -> Result<bool, BoxError> {
        S::decide(self, id, decision).await
    }
}

/// A store as a trait object.
pub(crate) trait DynStore: Send + Sync {
    fn save(&self, call: SuspendedCall) -> BoxFuture<'_, Result<(), BoxError>>;
    fn load<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<SuspendedCall>, BoxError>>;
    fn load_pending(&self, limit: usize) -> BoxFuture<'_, Result<Vec<SuspendedCall>, BoxError>>;
    fn save_decision<'a>(
        &'a self,
        id: &'a str,
        decision: Decision,
    ) -> BoxFuture<'a, Result<bool, BoxError>>;
}

impl<S: ApprovalStore> DynStore for S {
    fn save(&self, call: SuspendedCall) -> BoxFuture<'_, Result<(), BoxError>> {
        without_panic(async move { self.insert(call).await })
    }

    fn load<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<SuspendedCall>, BoxError>> {
        without_panic(async move { self.get(id).await })
    }

    fn load_pending(&self, limit: usize) -> BoxFuture<'_, Result<Vec<SuspendedCall>, BoxError>> {
        without_panic(async move { self.pending(limit).await })
    }

    fn save_decision<'a>(
        &'a self,
        id: &'a str,
        decision: Decision,
    ) -> BoxFuture<'a, Result<bool, BoxError>> {
        without_panic(async move { self.decide(id, decision).await })
    }
}

/// A panic becomes an error, without its message, which could quote a call.
fn without_panic<'a, T>(
    operation: impl Future<Output = Result<T, BoxError>> + Send + 'a,
) -> BoxFuture<'a, Result<T, BoxError>> {
    Box::pin(async move {
        match AssertUnwindSafe(operation).catch_unwind().await {
            Ok(result) => result,
            Err(_) => Err("the approval store panicked".into()),
        }
    })
}

impl fmt::Debug for dyn DynStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ApprovalStore")
    }
}
