//! The lines on their way to a log. Whoever adds one never waits for the log.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::meter;

/// The most that waits. As much again may be with the writer.
const MAX_BYTES: usize = 8 << 20;
/// How long the shutdown waits for a log.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct LogQueue {
    /// The `log` label of the metric of lost lines.
    name: &'static str,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    next: Batch,
    is_writing: bool,
}

/// What the writer has to do.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) reopen: bool,
    text: Vec<u8>,
}

impl Batch {
    pub(super) fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.text.split_inclusive(|&byte| byte == b'\n')
    }
}

impl LogQueue {
    pub(super) fn new(name: &'static str) -> Self {
        let queue = Self {
            name,
            state: Mutex::default(),
            changed: Condvar::new(),
        };
        // An alert on an increase needs the series before the first loss.
        queue.count_lost(0);
        queue
    }

    /// Adds a line that ends in a line feed, and says whether there was room. If not, it counts as lost.
    pub(super) fn push(&self, line: &[u8]) -> bool {
        let mut state = self.lock();
        if state.next.text.len() + line.len() > MAX_BYTES {
            drop(state);
            self.count_lost(1);
            return false;
        }
        state.next.text.extend_from_slice(line);
        drop(state);
        self.changed.notify_all();
        true
    }

    pub(super) fn ask_to_reopen(&self) {
        self.lock().next.reopen = true;
        self.changed.notify_all();
    }

    /// For the writer: says that the last batch is done, and waits for the next.
    pub(super) fn next_batch(&self) -> Batch {
        let mut state = self.lock();
        state.is_writing = false;
        self.changed.notify_all();
        let is_idle = |state: &mut State| state.next.text.is_empty() && !state.next.reopen;
        let mut state = self
            .changed
            .wait_while(state, is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        state.is_writing = true;
        std::mem::take(&mut state.next)
    }

    /// Waits a short time for the writer to catch up, and says whether it did.
    pub(super) fn flush(&self) -> bool {
        let is_behind = |state: &mut State| state.is_writing || !state.next.text.is_empty();
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), FLUSH_TIMEOUT, is_behind);
        waited.is_ok_and(|(_, wait)| !wait.timed_out())
    }

    pub(super) fn count_lost(&self, lines: u64) {
        meter::count(meter::LOG_LINES_LOST, &[("log", self.name.into())], lines);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
