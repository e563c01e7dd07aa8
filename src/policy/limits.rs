//! The `[limits]` table.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const DEFAULT_MEMORY: usize = 1 << 30;
/// A body costs at most this many times its size, plus `BODY_OVERHEAD`.
const BODY_COST: usize = 8;
const BODY_OVERHEAD: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "WrittenLimits")]
pub(crate) struct Limits {
    pub(crate) request_bytes: usize,
    pub(crate) answer_bytes: usize,
    /// What all calls together may buffer.
    pub(crate) memory_bytes: usize,
    pub(crate) keep_alive_secs: u32,
    pub(crate) idle_secs: u32,
}

impl Limits {
    pub(crate) fn idle(self) -> Duration {
        Duration::from_secs(self.idle_secs.into())
    }

    pub(crate) fn keep_alive(self) -> Option<Duration> {
        (self.keep_alive_secs > 0).then(|| Duration::from_secs(self.keep_alive_secs.into()))
    }
}

impl Default for Limits {
    fn default() -> Self {
        WrittenLimits::default().into()
    }
}

/// The table before the default of `memory_bytes` is worked out from the other limits.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenLimits {
    request_bytes: usize,
    answer_bytes: usize,
    memory_bytes: Option<usize>,
    keep_alive_secs: u32,
    idle_secs: u32,
}

impl Default for WrittenLimits {
    fn default() -> Self {
        Self {
            request_bytes: 32 << 20,
            answer_bytes: 64 << 20,
            memory_bytes: None,
            keep_alive_secs: 30,
            idle_secs: 600,
        }
    }
}

impl From<WrittenLimits> for Limits {
    fn from(written: WrittenLimits) -> Self {
        let largest_call = written
            .request_bytes
            .saturating_add(written.answer_bytes)
            .saturating_mul(BODY_COST)
            .saturating_add(2 * BODY_OVERHEAD);
        Self {
            request_bytes: written.request_bytes,
            answer_bytes: written.answer_bytes,
            memory_bytes: written
                .memory_bytes
                .unwrap_or(DEFAULT_MEMORY.max(largest_call)),
            keep_alive_secs: written.keep_alive_secs,
            idle_secs: written.idle_secs,
        }
    }
}
