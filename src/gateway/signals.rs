//! The signals that the gateway acts on. Each is caught from the moment that its type is made.

#[cfg(not(unix))]
pub(super) use other::{Hangup, Stop, survive_file_size_limit};
#[cfg(unix)]
pub(super) use unix::{Hangup, Stop, survive_file_size_limit};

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
