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
    /// The request's body once it is masked, for the reviewer.
    pub(crate) prompt: OnceLock<Bytes>,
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
