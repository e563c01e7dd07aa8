//! What all pages share.

use std::sync::{Arc, Mutex};

use axum::extract::State;

use super::followed_policy::FollowedPolicy;
use super::log::AuditLogs;
use super::origin::Origins;
use super::session::Sessions;
use crate::approval::SqlStore;

pub(super) struct Console {
    pub(super) policy: FollowedPolicy,
    pub(super) store: Option<SqlStore>,
    pub(super) logs: Option<Arc<Mutex<AuditLogs>>>,
    pub(super) origins: Origins,
    pub(super) sessions: Sessions,
}

pub(super) type Shared = State<Arc<Console>>;
