//! The policy as its files have it now. It is looked at when a page is asked for.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::gateway::FileStamps;
use crate::policy::{Policy, PolicyError};

/// A reload can fail for a reason that no file shows.
const RETRY_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct FollowedPolicy {
    pub(super) handle: Policy,
    last: Mutex<Reading>,
}

#[derive(Default)]
struct Reading {
    stamps: FileStamps,
    failure: Option<(PolicyError, Instant)>,
}

impl FollowedPolicy {
    pub(super) fn load(path: &Path) -> Result<Self, PolicyError> {
        let loaded_at = std::time::SystemTime::now();
        let handle = Policy::load(path)?;
        let mut reading = Reading::default();
        let stamps = FileStamps::of(handle.files());
        if stamps.are_older_than(loaded_at) {
            reading.stamps = stamps;
        }
        Ok(Self {
            handle,
            last: Mutex::new(reading),
        })
    }

    /// Takes up a change to the files. A policy that no longer loads leaves the last good one in force.
    pub(super) async fn refresh(&self) {
        let mut last = self.last.lock().await;
        let stamps = FileStamps::of(self.handle.files());
        let is_retry_due = last
            .failure
            .as_ref()
            .is_some_and(|(_, at)| at.elapsed() > RETRY_PAUSE);
        if stamps != last.stamps || is_retry_due {
            let failure = self.handle.reload().await.err();
            *last = Reading {
                stamps,
                failure: failure.map(|error| (error, Instant::now())),
            };
        }
    }

    /// Why the files' latest state is not in force.
    pub(super) async fn fault(&self) -> Option<String> {
        let last = self.last.lock().await;
        last.failure.as_ref().map(|(error, _)| error.to_string())
    }
}
