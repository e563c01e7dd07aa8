//! Tells whether files have changed.
//!
//! Comparing their metadata also notices files that are replaced, and the symlink swaps of a mounted ConfigMap.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The default differs from the stamps of any file.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct FileStamps(Vec<(PathBuf, Option<Stamp>)>);

#[derive(Clone, PartialEq)]
struct Stamp {
    modified: SystemTime,
    length: u64,
    identity: (u64, i64, i64),
}

impl FileStamps {
    pub(crate) fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut stamps = Vec::new();
        for path in files {
            let stamp = stamp(&path);
            stamps.push((path, stamp));
        }
        Self(stamps)
    }

    pub(crate) fn are_older_than(&self, moment: SystemTime) -> bool {
        let mut stamps = self.0.iter().map(|(_, stamp)| stamp.as_ref());
        stamps.all(|stamp| stamp.is_some_and(|stamp| stamp.modified <= moment))
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok()?;
    Some(Stamp {
        modified: file.modified().ok()?,
        length: file.len(),
        identity: identity(&file),
    })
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
