//! What a Rust caller learns about a call.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::rejection::Rejection;
use crate::verdict::Hint;

/// A call's hints and its rejection, in the extensions of every screened response.
///
/// It is complete when the response's body has ended; until then a stream's looks like a pass. Clones see the same
/// call. A server that only wants a record of outcomes is better served by
/// [`Policy::add_observer`](crate::Policy::add_observer).
///
/// ```
/// use http_body_util::BodyExt;
/// use tower_guardrails::{GuardBody, Report};
///
/// async fn read(response: http::Response<GuardBody>) -> Result<(), tower::BoxError> {
///     let report = response.extensions().get::<Report>().cloned().unwrap_or_default();
///     let body = response.into_body().collect().await?.to_bytes();
///     if let Some(rejection) = report.rejection() {
///         return Err(rejection.into());
///     }
///     report.hints().iter().for_each(|hint| println!("{}", hint.message()));
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Report(Arc<Mutex<Entries>>);

#[derive(Debug, Default)]
pub(super) struct Entries {
    pub(super) prompt_hints: Vec<Hint>,
    pub(super) answer_hints: Vec<Hint>,
    pub(super) rejection: Option<Rejection>,
    /// The report of layers further in that have another policy.
    pub(super) inner: Option<Report>,
}

impl Report {
    /// The hints about the prompt, then those about the answer.
    pub fn hints(&self) -> Vec<Hint> {
        let entries = self.entries();
        let inner = entries.inner.as_ref().map(Self::hints).unwrap_or_default();
        [&entries.prompt_hints[..], &inner, &entries.answer_hints].concat()
    }

    /// The rejection, whether it came as a status or in-band, after a stream's headers.
    pub fn rejection(&self) -> Option<Rejection> {
        let entries = self.entries();
        entries.rejection.clone().or_else(|| entries.inner.as_ref()?.rejection())
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn entries(&self) -> MutexGuard<'_, Entries> {
        lock(&self.0)
    }
}

/// No state here is left half-written by a panic, so a poisoned lock is still good.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
