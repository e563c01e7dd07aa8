//! What a Rust caller learns about a call.

use crate::lock::lock;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::rejection::Rejection;
use crate::verdict::Hint;

/// A call's hints and its rejection, in the extensions of every screened response.
///
/// Until it [is complete](Self::is_complete), a stream's looks like a pass. Clones see the same call. A server that
/// only wants a record of outcomes is better served by [`Policy::add_observer`](crate::Policy::add_observer).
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
///     for hint in report.hints() {
///         println!("{}", hint.message());
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Report(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    own: Arc<Mutex<Entries>>,
    /// Those of the layers further in that have another policy, outermost first. Entries name no
    /// report, so a policy that stands on both sides of another makes no circle.
    inner: Mutex<Vec<Arc<Mutex<Entries>>>>,
}

#[derive(Debug, Default)]
pub(crate) struct Entries {
    pub(crate) prompt_hints: Vec<Hint>,
    pub(crate) answer_hints: Vec<Hint>,
    pub(crate) rejection: Option<Rejection>,
    /// The streams that are still being written for the call.
    open_streams: usize,
    /// The last of those was dropped before the answer had a verdict.
    was_abandoned: bool,
}

/// Keeps a report incomplete until it is dropped, and for good unless the answer has a verdict by then.
pub(crate) struct OpenStream {
    entries: Arc<Mutex<Entries>>,
    pub(crate) has_verdict: bool,
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        let mut entries = lock(&self.entries);
        entries.open_streams -= 1;
        entries.was_abandoned = !self.has_verdict;
    }
}

impl Report {
    /// The hints about the prompt, then those about the answer.
    pub fn hints(&self) -> Vec<Hint> {
        let inner = lock(&self.0.inner);
        let mut hints = self.entries().prompt_hints.clone();
        for entries in inner.iter() {
            hints.extend_from_slice(&lock(entries).prompt_hints);
        }
        for entries in inner.iter().rev() {
            hints.extend_from_slice(&lock(entries).answer_hints);
        }
        hints.extend_from_slice(&self.entries().answer_hints);
        hints
    }

    /// The rejection, whether it came as a status or in-band, after a stream's headers.
    pub fn rejection(&self) -> Option<Rejection> {
        if let Some(rejection) = &self.entries().rejection {
            return Some(rejection.clone());
        }
        let inner = lock(&self.0.inner);
        inner
            .iter()
            .find_map(|entries| lock(entries).rejection.clone())
    }

    /// Whether the call has its outcome, so that no rejection here means that there was none.
    ///
    /// That is so at once for a whole answer, and for a stream when its body has been read to the end. If the body is
    /// dropped before the answer has a verdict, the report never becomes complete. Without HTTP, it is about the
    /// steps so far, and is false while an [`AnswerStream`](crate::AnswerStream) is unfinished.
    pub fn is_complete(&self) -> bool {
        let mut all = lock(&self.0.inner).clone();
        all.push(self.0.own.clone());
        let mut was_abandoned = false;
        for entries in &all {
            let entries = lock(entries);
            if entries.open_streams > 0 {
                return false;
            }
            was_abandoned |= entries.was_abandoned;
        }
        // A layer that rejects a stream drops that of the layers further in.
        !was_abandoned || self.rejection().is_some()
    }

    /// That of a call which has no response yet.
    #[cfg(feature = "reqwest")]
    pub(crate) fn without_verdict() -> Self {
        let report = Self::default();
        report.entries().was_abandoned = true;
        report
    }

    pub(crate) fn open_stream(&self) -> OpenStream {
        self.entries().open_streams += 1;
        OpenStream {
            entries: self.0.own.clone(),
            has_verdict: false,
        }
    }

    /// Takes in the report that came with a response from further in.
    pub(crate) fn include(&self, inner: &Self) {
        if Arc::ptr_eq(&self.0, &inner.0) {
            return;
        }
        let mut included = vec![inner.0.own.clone()];
        included.extend_from_slice(&lock(&inner.0.inner));
        included.retain(|entries| !Arc::ptr_eq(entries, &self.0.own));
        *lock(&self.0.inner) = included;
    }

    pub(crate) fn entries(&self) -> MutexGuard<'_, Entries> {
        lock(&self.0.own)
    }
}
