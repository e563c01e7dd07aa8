//! The turns that a judge has passed, by digest, so that a chat's history is not judged again.

use std::collections::HashSet;
use std::sync::Mutex;

use crate::lock::lock;

/// The size of each of the two sets. Together they take about 4 MiB at most.
const MAX_DIGESTS: usize = 50_000;

pub(super) type Digest = [u8; 32];

#[derive(Default)]
pub(super) struct Passed(Mutex<Sets>);

/// When `recent` is full it replaces `older`, so what has not been used for longest is forgotten.
#[derive(Default)]
struct Sets {
    recent: HashSet<Digest>,
    older: HashSet<Digest>,
}

impl Passed {
    /// Asking counts as a use.
    pub(super) fn contains(&self, digest: Digest) -> bool {
        let mut sets = lock(&self.0);
        if sets.older.remove(&digest) {
            sets.add(digest);
        }
        sets.recent.contains(&digest)
    }

    pub(super) fn add(&self, digests: &[Digest]) {
        for &digest in digests {
            lock(&self.0).add(digest);
        }
    }
}

impl Sets {
    fn add(&mut self, digest: Digest) {
        if self.recent.len() == MAX_DIGESTS {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(digest);
    }
}
