//! Keeps what all calls of a policy buffer together within its `memory_bytes`.
//!
//! A call takes room as its bytes arrive, so one that only announces a large body takes none. The
//! first call that crosses the limit may go on beyond it; else calls that have each read a part
//! would wait for each other. The total is therefore at most the limit and one call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Notify;

/// How long a call waits for room.
const PATIENCE: Duration = Duration::from_secs(5);
/// Less than this is not counted. It is about what a call's connections take anyway.
const SMALL: usize = 128 << 10;
/// Screening a body takes up to this many times its size, besides the body itself.
pub(crate) const SCREENING_FACTOR: usize = 5;

#[derive(Default)]
pub(crate) struct MemoryPool {
    used: AtomicUsize,
    /// The number of the call that crossed the limit last.
    crossed_by: AtomicU64,
    freed: Notify,
}

/// No room came free in time.
pub(crate) struct NoRoom;

/// Room in the pool, which is given back on drop.
pub(crate) struct Reservation {
    pool: Arc<MemoryPool>,
    limit: usize,
    call: u64,
    bytes: usize,
}

impl Reservation {
    /// An empty one, for the call of this number.
    pub(crate) fn new(pool: &Arc<MemoryPool>, limit: usize, call: u64) -> Self {
        Self {
            pool: pool.clone(),
            limit,
            call,
            bytes: 0,
        }
    }

    /// Waits until the pool is not used up.
    pub(crate) async fn wait_for_room(&self) -> Result<(), NoRoom> {
        self.take(0).await
    }

    /// Gives room back, or waits for more.
    pub(crate) async fn resize(&mut self, bytes: usize) -> Result<(), NoRoom> {
        if bytes <= self.bytes || bytes < SMALL {
            self.shrink(bytes);
            return Ok(());
        }
        self.take(bytes - self.bytes).await?;
        self.bytes = bytes;
        Ok(())
    }

    /// Keeps room for `data` for as long as it, or any part of it, is alive.
    pub(crate) fn attach(mut self, data: Bytes) -> Bytes {
        self.shrink(data.len() + SMALL);
        if self.bytes == 0 {
            return data;
        }
        Bytes::from_owner(Counted { data, _room: self })
    }

    async fn take(&self, more: usize) -> Result<(), NoRoom> {
        if self.try_take(more) {
            return Ok(());
        }
        let waiting = async {
            loop {
                let freed = self.pool.freed.notified();
                if self.try_take(more) {
                    return;
                }
                freed.await;
            }
        };
        Box::pin(tokio::time::timeout(PATIENCE, waiting))
            .await
            .map_err(|_| NoRoom)
    }

    fn try_take(&self, more: usize) -> bool {
        let pool = &self.pool;
        if more == 0 {
            return pool.used.load(SeqCst) < self.limit;
        }
        let may_go_on = pool.crossed_by.load(SeqCst) == self.call;
        let add = |used| (used < self.limit || may_go_on).then_some(used + more);
        let Ok(before) = pool.used.fetch_update(SeqCst, SeqCst, add) else {
            return false;
        };
        if before + more >= self.limit {
            pool.crossed_by.store(self.call, SeqCst);
        }
        true
    }

    fn shrink(&mut self, bytes: usize) {
        if bytes < self.bytes {
            self.pool.used.fetch_sub(self.bytes - bytes, SeqCst);
            self.pool.freed.notify_waiters();
            self.bytes = bytes;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(0);
    }
}

struct Counted {
    data: Bytes,
    _room: Reservation,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}
