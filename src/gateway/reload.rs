//! Reloads the policy when one of its files changes, when asked to, and again after a failure.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use tokio::runtime::Handle;

use super::file_stamps::FileStamps;
use super::provider_key;
use super::warnings::{self, Deployment};
use crate::policy::{Policy, PolicyError};

const POLL: Duration = Duration::from_millis(200);
/// A change is taken once it has stood for one poll, or after this many if the files never rest.
const MAX_RESTLESS_POLLS: u32 = 5;
/// The pause before a failed reload is tried again doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// The files are followed until this is dropped.
pub(super) struct Reloader(SyncSender<()>);

impl Reloader {
    /// `loaded_at` is a moment before the policy was read.
    pub(super) fn start(
        policy: Policy,
        deployment: Deployment,
        loaded_at: SystemTime,
    ) -> io::Result<Self> {
        let (sender, requests) = sync_channel(1);
        let follower = Follower {
            policy,
            deployment,
            runtime: Handle::current(),
            failure: None,
        };
        std::thread::Builder::new()
            .name("reload".to_owned())
            .spawn(move || follower.run(&requests, loaded_at))?;
        Ok(Self(sender))
    }

    pub(super) fn reload_now(&self) {
        // If the channel is full, a reload is about to begin anyway.
        let _ = self.0.try_send(());
    }
}

struct Follower {
    policy: Policy,
    deployment: Deployment,
    runtime: Handle,
    failure: Option<Failure>,
}

/// A reload can fail for a reason that no file shows, such as a lack of file descriptors.
struct Failure {
    error: PolicyError,
    at: Instant,
    pause: Duration,
}

impl Follower {
    fn run(mut self, requests: &Receiver<()>, loaded_at: SystemTime) {
        let mut previous = FileStamps::of(self.policy.files());
        let mut applied = FileStamps::default();
        if previous.are_older_than(loaded_at) {
            applied = previous.clone();
        }
        let mut restless_polls = 0;
        loop {
            let is_requested = match requests.recv_timeout(POLL) {
                Ok(()) => true,
                Err(RecvTimeoutError::Timeout) => false,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let current = FileStamps::of(self.policy.files());
            restless_polls = if current == previous {
                0
            } else {
                restless_polls + 1
            };
            let is_changed = current != applied;
            if is_requested || (is_changed && restless_polls % MAX_RESTLESS_POLLS == 0) {
                applied = current.clone();
                self.failure = None;
                self.reload();
            } else if !is_changed && self.is_retry_due() {
                self.reload();
            }
            previous = current;
        }
    }

    fn is_retry_due(&self) -> bool {
        let failure = self.failure.as_ref();
        failure.is_some_and(|failure| failure.at.elapsed() >= failure.pause)
    }

    fn reload(&mut self) {
        let last_failure = self.failure.take();
        let before = self.policy.snapshot();
        let reloading = self.policy.reload_if(provider_key::check_all);
        let reloaded = self.runtime.block_on(reloading);
        if !before.model().callers.is_empty() && self.policy.snapshot().model().callers.is_empty() {
            tracing::warn!(
                "the policy has no callers any more, so the gateway asks nobody for a key, and adds none of its own"
            );
        }
        let Err(error) = reloaded else {
            tracing::info!("the policy was reloaded");
            warnings::log(&self.policy, self.deployment);
            return;
        };
        let pause = match last_failure {
            Some(last) if last.error == error => LONGEST_PAUSE.min(last.pause * 2),
            _ => {
                tracing::error!("the reload failed, and will be tried again: {error}");
                FIRST_PAUSE
            }
        };
        // If only a term file is at fault, the rest has taken effect.
        if self.policy.snapshot().model() != before.model() {
            warnings::log(&self.policy, self.deployment);
        }
        self.failure = Some(Failure {
            error,
            at: Instant::now(),
            pause,
        });
    }
}
