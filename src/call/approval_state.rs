//! What a call needs for being suspended, and what it has been granted.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::approval::{DynStore, RequestDigest, SuspendedCall};
use crate::finding::{Finding, Rank};
use crate::verdict::Stage;

pub(crate) struct ApprovalState {
    pub(crate) store: Arc<dyn DynStore>,
    pub(crate) request: RequestDigest,
    /// The approved call that this one resumes.
    pub(crate) resumed: Option<SuspendedCall>,
    /// The request once it is masked, for the reviewer.
    pub(crate) prompt: OnceLock<RequestText>,
}

/// The parts of a request that hold its prompt.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct RequestText {
    pub(crate) body: Option<Bytes>,
    pub(crate) query: Option<String>,
}

impl RequestText {
    pub(crate) fn body(&self) -> &[u8] {
        self.body.as_deref().unwrap_or_default()
    }
}

impl ApprovalState {
    /// Drops the wishes for approval that a reviewer has granted.
    pub(crate) fn remove_approved(&self, stage: Stage, findings: &mut Vec<Finding>) {
        if let Some(resumed) = &self.resumed {
            findings.retain(|finding| {
                finding.rank != Rank::Approval || !resumed.lifts(stage, &finding.detail)
            });
        }
    }
}
