//! Times one wait for a peer. It costs nothing as long as the peer is ready.

use std::pin::Pin;
use std::task::Context;

use tokio::time::{Instant, Sleep, sleep_until};

#[derive(Default)]
pub(super) struct WaitTimer(Option<Pin<Box<Sleep>>>);

impl WaitTimer {
    /// `deadline` is asked when a wait begins. Until it passes, the task is set to wake then.
    pub(super) fn has_expired(
        &mut self,
        cx: &mut Context<'_>,
        deadline: impl FnOnce() -> Instant,
    ) -> bool {
        let sleep = self
            .0
            .get_or_insert_with(|| Box::pin(sleep_until(deadline())));
        sleep.as_mut().poll(cx).is_ready()
    }

    /// Ends the wait.
    pub(super) fn stop(&mut self) {
        self.0 = None;
    }
}
