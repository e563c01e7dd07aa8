//! Writes audit events to a file, on a thread of its own.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Once, mpsc};
use std::time::Duration;

use tower::BoxError;

use super::line_writer::LineWriter;
use super::log_queue::LogQueue;
use crate::audit::AuditEvent;
use crate::policy::Policy;
use crate::wire::to_json;

/// How long the start waits for the file. A named pipe opens only once it has a reader.
const OPEN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct AuditLog(Arc<LogQueue>);

impl AuditLog {
    pub(super) fn open(path: &Path, policy: &Policy) -> Result<Self, BoxError> {
        let refuse = |why: String| Err(format!("--audit-log {}: {why}", path.display()).into());
        if policy.files().iter().any(|file| is_same_file(file, path)) {
            return refuse("this file is part of the policy; name another".to_owned());
        }
        if path == "-" {
            tracing::warn!(
                "--audit-log - writes to a file named `-`; for standard output, write /dev/stdout"
            );
        }
        let queue = Arc::new(LogQueue::new("audit"));
        match start_writer(path, queue.clone())?.recv_timeout(OPEN_TIMEOUT) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => return refuse(explain(&error)),
            Err(_) => tracing::warn!(
                ?path,
                "the audit log has not opened yet; events wait for it"
            ),
        }
        let log = Self(queue.clone());
        let warning = Once::new();
        policy.add_observer(move |event: &AuditEvent| {
            let line = to_json(event) + "\n";
            if !queue.push(line.as_bytes()) {
                warning.call_once(|| {
                    tracing::error!("the audit log does not keep up, so events are lost")
                });
            }
        });
        Ok(log)
    }

    /// Events from now on go to the file that has the log's name now.
    pub(super) fn reopen(&self) {
        self.0.ask_to_reopen();
    }

    /// Waits a short time for the last events.
    pub(super) fn flush(&self) {
        if !self.0.flush() {
            tracing::error!("the audit log is blocked, so its last events are lost");
        }
    }
}

/// The receiver learns whether the file opened.
fn start_writer(path: &Path, queue: Arc<LogQueue>) -> io::Result<mpsc::Receiver<io::Result<()>>> {
    let path = path.to_owned();
    let (opened, receiver) = mpsc::channel();
    let run = move || match open_file(&path, false) {
        Ok(writer) => {
            let _ = opened.send(Ok(()));
            write_events(&path, Some(writer), &queue);
        }
        Err(error) => {
            // If the start has not waited for this, the gateway is running, and SIGHUP can still open the file.
            if let Err(mpsc::SendError(Err(error))) = opened.send(Err(error)) {
                tracing::error!(?path, %error, "the audit log cannot be opened");
                write_events(&path, None, &queue);
            }
        }
    };
    std::thread::Builder::new()
        .name("audit-log".to_owned())
        .spawn(run)?;
    Ok(receiver)
}

fn write_events(path: &Path, mut writer: Option<LineWriter>, queue: &LogQueue) {
    let mut is_failing = false;
    loop {
        let batch = queue.next_batch();
        if batch.reopen {
            match open_file(path, writer.as_ref().is_some_and(LineWriter::is_torn)) {
                Ok(reopened) => writer = Some(reopened),
                Err(error) => {
                    tracing::error!(?path, %error, "the audit log cannot be reopened, and stays as it was")
                }
            }
        }
        for line in batch.lines() {
            let written = match &mut writer {
                Some(writer) => writer.write_line(line),
                None => Err(ErrorKind::NotFound.into()),
            };
            if let Err(error) = &written {
                queue.count_lost(1);
                if !is_failing {
                    tracing::error!(?path, %error, "the audit log cannot be written, so events are lost");
                }
            }
            is_failing = written.is_err();
        }
    }
}

/// `was_torn` counts for a pipe or a device, whose end cannot be read.
fn open_file(path: &Path, was_torn: bool) -> io::Result<LineWriter> {
    let file = OpenOptions::new().create(true).append(true).open(path)?;
    let metadata = file.metadata()?;
    let is_torn = if metadata.is_file() {
        // Where the file may be written but not read, an empty line is the lesser harm.
        metadata.len() > 0 && last_byte(path).ok() != Some(b'\n')
    } else {
        was_torn
    };
    Ok(LineWriter::new(file, is_torn))
}

fn last_byte(path: &Path) -> io::Result<u8> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::End(-1))?;
    let mut byte = [0];
    file.read_exact(&mut byte)?;
    Ok(byte[0])
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::IsADirectory => {
            "this is a folder; name a file in it, such as audit.jsonl".to_owned()
        }
        ErrorKind::NotFound => "its folder does not exist; create that first".to_owned(),
        _ => format!("it cannot be opened: {error}"),
    }
}
