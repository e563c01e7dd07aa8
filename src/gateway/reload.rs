//! Reloads the policy when one of its files changes.
//!
//! Polling their metadata also survives files that are replaced, and the symlink swaps of a mounted ConfigMap.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::policy::Policy;

const POLL: Duration = Duration::from_millis(200);
/// A change is taken once it has stood for one poll, or after this many if the files never rest.
const MAX_RESTLESS_POLLS: u32 = 5;

#[derive(Clone, PartialEq)]
struct Stamp {
    modified: SystemTime,
    length: u64,
    identity: (u64, i64, i64),
}

type Stamps = Vec<(PathBuf, Option<Stamp>)>;

/// `loaded_at` is a moment before the policy was read.
pub(super) fn start(policy: Policy, loaded_at: SystemTime) {
    let runtime = tokio::runtime::Handle::current();
    let mut previous = stamps(&policy);
    let changed_since = previous.iter().any(|(_, stamp)| {
        stamp
            .as_ref()
            .is_none_or(|stamp| stamp.modified > loaded_at)
    });
    let mut applied = if changed_since {
        Stamps::new()
    } else {
        previous.clone()
    };
    std::thread::spawn(move || {
        let mut restless = 0;
        loop {
            std::thread::sleep(POLL);
            let current = stamps(&policy);
            restless = if current == previous { 0 } else { restless + 1 };
            if current != applied && restless % MAX_RESTLESS_POLLS == 0 {
                applied = current.clone();
                match runtime.block_on(policy.reload()) {
                    Ok(()) => {
                        tracing::info!("the policy was reloaded");
                        for warning in policy.warnings() {
                            tracing::warn!("{warning}");
                        }
                    }
                    Err(error) => tracing::error!("the reload failed: {error}"),
                }
            }
            previous = current;
        }
    });
}

fn stamps(policy: &Policy) -> Stamps {
    let stamp = |file: Metadata| {
        Some(Stamp {
            modified: file.modified().ok()?,
            length: file.len(),
            identity: identity(&file),
        })
    };
    policy
        .files()
        .into_iter()
        .map(|path| (path.clone(), path.metadata().ok().and_then(stamp)))
        .collect()
}

/// Changes when a file is replaced or made readable, even if its time of modification is kept.
#[cfg(unix)]
fn identity(file: &Metadata) -> (u64, i64, i64) {
    use std::os::unix::fs::MetadataExt;
    (file.ino(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> (u64, i64, i64) {
    (0, 0, 0)
}
