//! The signals that the gateway acts on. Each is caught from the moment that its type is made.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::{Poll, Waker};

use tokio::sync::watch;
use tokio::task::coop::unconstrained;

#[cfg(not(unix))]
pub(crate) use other::{Hangup, Stop, survive_file_size_limit};
#[cfg(unix)]
pub(crate) use unix::{Hangup, Stop, survive_file_size_limit};

/// Returns once the shutdown has begun.
///
/// A connection polls this with each of its reads and writes, and polling the channel takes a lock that all workers
/// share. So the channel is polled only to leave a waker there, and when it has changed.
pub(super) async fn has_begun_closing(closing: &mut watch::Receiver<bool>) {
    let watched = closing.clone();
    let mut waiting = pin!(unconstrained(closing.wait_for(|closing| *closing)));
    let mut left: Option<Waker> = None;
    let is_closing = poll_fn(|cx| {
        let is_waiting = left.as_ref().is_some_and(|it| it.will_wake(cx.waker()));
        if is_waiting && matches!(watched.has_changed(), Ok(false)) {
            return Poll::Pending;
        }
        left = Some(cx.waker().clone());
        waiting.as_mut().poll(cx).map(|value| value.is_ok())
    });
    if !is_closing.await {
        pending().await
    }
}

#[cfg(unix)]
mod unix {
    use std::io;

    use tokio::signal::unix::{Signal, SignalKind, signal};

    /// SIGTERM and Ctrl-C.
    pub(crate) struct Stop {
        terminate: Signal,
        interrupt: Signal,
    }

    impl Stop {
        pub(crate) fn catch() -> io::Result<Self> {
            Ok(Self {
                terminate: signal(SignalKind::terminate())?,
                interrupt: signal(SignalKind::interrupt())?,
            })
        }

        pub(crate) async fn next(&mut self) {
            tokio::select! {
                _ = self.terminate.recv() => {}
                _ = self.interrupt.recv() => {}
            }
        }
    }

    /// SIGHUP.
    pub(crate) struct Hangup(Signal);

    impl Hangup {
        pub(crate) fn catch() -> io::Result<Self> {
            signal(SignalKind::hangup()).map(Self)
        }

        pub(crate) async fn next(&mut self) {
            self.0.recv().await;
        }
    }

    /// A log that reaches `ulimit -f` would end the process. With the signal caught, only the write fails.
    pub(crate) fn survive_file_size_limit() -> io::Result<()> {
        signal(SignalKind::from_raw(libc::SIGXFSZ)).map(drop)
    }
}

#[cfg(not(unix))]
mod other {
    use std::io;

    /// Ctrl-C.
    pub(crate) struct Stop;

    impl Stop {
        pub(crate) fn catch() -> io::Result<Self> {
            Ok(Self)
        }

        pub(crate) async fn next(&mut self) {
            let _ = tokio::signal::ctrl_c().await;
        }
    }

    /// It never comes.
    pub(crate) struct Hangup;

    impl Hangup {
        pub(crate) fn catch() -> io::Result<Self> {
            Ok(Self)
        }

        pub(crate) async fn next(&mut self) {
            std::future::pending().await
        }
    }

    pub(crate) fn survive_file_size_limit() -> io::Result<()> {
        Ok(())
    }
}
