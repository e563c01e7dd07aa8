//! Writes `tracing`'s lines to standard error, on a thread of its own.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::SystemTime;

use tower::BoxError;
use tracing_subscriber::EnvFilter;

use super::line_writer::LineWriter;
use super::log_queue::LogQueue;

const DEFAULT_FILTER: &str = "warn,tower_guardrails=info";
/// sqlx would quote an unknown parameter of the store's URL, such as a mistyped `password`, and h2 a request's head.
const NEVER_LOGGED: [&str; 2] = ["sqlx_postgres::options=off", "h2=off"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Dropping it waits a short time for the last lines.
pub(super) struct StderrLog(Arc<LogQueue>);

impl StderrLog {
    pub(super) fn start(format: LogFormat) -> Result<Self, BoxError> {
        let queue = Arc::new(LogQueue::new("stderr"));
        let lines = queue.clone();
        std::thread::Builder::new()
            .name("stderr-log".to_owned())
            .spawn(move || write_lines(&lines))?;
        let mut filter = filter();
        for directive in NEVER_LOGGED {
            filter = filter.add_directive(directive.parse()?);
        }
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_ansi(false)
            .with_writer(Arc::new(QueueWriter(queue.clone())));
        match format {
            LogFormat::Text => log.try_init()?,
            LogFormat::Json => log.json().flatten_event(true).try_init()?,
        }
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

/// Says why the gateway does not start, in the shape of the JSON log and whatever its level.
pub(crate) fn print_json_error(error: &BoxError) {
    let line = serde_json::json!({
        "timestamp": humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
        "level": "ERROR",
        "message": error.to_string(),
        "target": module_path!(),
    });
    let _ = writeln!(io::stderr(), "{line}");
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
