//! Writes audit events to a file, on a thread of its own.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use tower::BoxError;

use crate::audit::AuditEvent;
use crate::policy::Policy;
use crate::wire::to_json;

/// When the disk is this many events behind, calls wait for it rather than lose one.
const BACKLOG: usize = 16_384;

pub(super) struct AuditLog {
    /// `None` ends the writer.
    lines: SyncSender<Option<String>>,
    writer: JoinHandle<()>,
}

impl AuditLog {
    pub(super) fn open(path: &Path, policy: &Policy) -> Result<Self, BoxError> {
        let file = OpenOptions::new().create(true).append(true).open(path);
        let mut file = file.map_err(|error| {
            format!("the audit log {} cannot be opened: {error}", path.display())
        })?;
        let (lines, queue) = sync_channel::<Option<String>>(BACKLOG);
        let writer = std::thread::spawn(move || {
            while let Ok(Some(line)) = queue.recv() {
                // One write a line, so that replicas can append to the same file.
                if let Err(error) = file.write_all(line.as_bytes()) {
                    tracing::error!(%error, event = line.trim_end(), "an audit event was not written");
                }
            }
        });
        let sender = lines.clone();
        policy
            .add_observer(move |event: &AuditEvent| drop(sender.send(Some(to_json(event) + "\n"))));
        Ok(Self { lines, writer })
    }

    /// Waits until all events so far are written.
    pub(super) fn close(self) {
        let _ = self.lines.send(None);
        let _ = self.writer.join();
    }
}
