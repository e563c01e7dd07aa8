//! Writes `tracing`'s lines to standard error, on a thread of its own.

use std::io::{self, Write};
use std::sync::Arc;

use tower::BoxError;
use tracing_subscriber::EnvFilter;

use super::line_writer::LineWriter;
use super::log_queue::LogQueue;

const DEFAULT_FILTER: &str = "warn,tower_guardrails=info";
/// sqlx would quote an unknown parameter of the store's URL, such as a mistyped `password`.
const NEVER_LOGGED: &str = "sqlx_postgres::options=off";

/// Dropping it waits a short time for the last lines.
pub(super) struct StderrLog(Arc<LogQueue>);

impl StderrLog {
    pub(super) fn start() -> Result<Self, BoxError> {
        let queue = Arc::new(LogQueue::new("stderr"));
        let lines = queue.clone();
        std::thread::Builder::new()
            .name("stderr-log".to_owned())
            .spawn(move || write_lines(&lines))?;
        tracing_subscriber::fmt()
            .with_env_filter(filter().add_directive(NEVER_LOGGED.parse()?))
            .with_writer(Arc::new(QueueWriter(queue.clone())))
            .try_init()?;
        // The default hook waits for standard error, and a panic's message can quote a prompt.
        std::panic::set_hook(Box::new(|panic| {
            let location = panic.location().map(tracing::field::display);
            tracing::error!(location, "the gateway met a bug of its own");
        }));
        Ok(Self(queue))
    }
}

impl Drop for StderrLog {
    fn drop(&mut self) {
        self.0.flush();
    }
}

fn filter() -> EnvFilter {
    let written = std::env::var(EnvFilter::DEFAULT_ENV).unwrap_or_default();
    match EnvFilter::try_new(&written) {
        Ok(filter) if !written.trim().is_empty() => filter,
        _ => EnvFilter::new(DEFAULT_FILTER),
    }
}

fn write_lines(queue: &LogQueue) {
    let mut writer = LineWriter::new(io::stderr(), false);
    loop {
        for line in queue.next_batch().lines() {
            if writer.write_line(line).is_err() {
                queue.count_lost(1);
            }
        }
    }
}

struct QueueWriter(Arc<LogQueue>);

impl Write for &QueueWriter {
    /// The formatter hands over each event whole.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.push(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
