//! Runs local models on blocking threads, a few at a time, and turns away what could not be read in time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::job::Job;
use crate::check::interface::Context;
use crate::lock::lock;
use crate::policy::LocalModel;

/// The most prompts and answers that wait or are being read, in the whole process.
const MAX_JOBS: usize = 256;
/// A pass costs about as much as this many more bytes would.
const BYTES_PER_PASS: usize = 64;
/// What a model of BERT's size takes on one core, until it has been measured.
const FIRST_NANOS_PER_BYTE: u64 = 500_000;

/// A wait is reckoned at this many times its estimate, since a model is slower while the machine is busy.
const WAIT_MARGIN: u32 = 2;

/// Half of the cores stay free for the calls that need no model.
static WORKERS: LazyLock<usize> = LazyLock::new(|| {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1))
});
static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*WORKERS));
static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog {
    jobs: 0,
    work: Duration::ZERO,
});

struct Backlog {
    jobs: usize,
    work: Duration,
}

/// A job's share of the backlog. Dropping it also stops the text that is being read for it.
struct Admitted {
    work: Duration,
    is_cancelled: Arc<AtomicBool>,
}

impl Admitted {
    /// A job that finds a free worker is always let in, since its `work` is only an estimate.
    fn new(work: Duration, limit: Duration) -> Option<Self> {
        let mut backlog = lock(&BACKLOG);
        let would_end_in = WAIT_MARGIN * backlog.work / *WORKERS as u32 + work;
        if backlog.jobs >= *WORKERS && (backlog.jobs >= MAX_JOBS || would_end_in > limit) {
            return None;
        }
        // It gives up at its limit, so it holds up others for no longer.
        let work = work.min(limit);
        backlog.jobs += 1;
        backlog.work += work;
        let is_cancelled = Arc::default();
        Some(Self { work, is_cancelled })
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Relaxed);
        let mut backlog = lock(&BACKLOG);
        backlog.jobs -= 1;
        backlog.work -= self.work;
    }
}

pub(super) async fn read(
    cx: &Context,
    model: &LocalModel,
    limit: Duration,
    job: &mut Job,
) -> Result<(), String> {
    let speed = &cx.policy.snapshot.detectors[job.detector].nanos_per_byte;
    let mut nanos_per_byte = match speed.load(Relaxed) {
        0 => FIRST_NANOS_PER_BYTE,
        measured => measured,
    };
    let texts = std::mem::take(&mut job.unread);
    let bytes: usize = texts.iter().map(|it| it.text.len() + BYTES_PER_PASS).sum();
    let work = Duration::from_nanos(nanos_per_byte.saturating_mul(bytes as u64));
    let admitted = Admitted::new(work, limit).ok_or("it is overloaded")?;
    for unread in texts {
        // A turn is for one text, so that a long history does not shut out other calls.
        let turn = TURNS.acquire().await.map_err(|_| "it has stopped")?;
        let (model, text) = (model.clone(), unread.text.clone());
        let is_cancelled = admitted.is_cancelled.clone();
        let reading = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let start = Instant::now();
            let detections = model.classify(&text, &|| is_cancelled.load(Relaxed));
            (detections, start.elapsed())
        });
        let (detections, took) = reading.await.map_err(|_| "its model failed")?;
        job.finish(cx, &unread, &detections?);
        let measured = took.as_nanos() as u64 / (unread.text.len() + BYTES_PER_PASS) as u64;
        nanos_per_byte = (3 * nanos_per_byte + measured) / 4;
        speed.store(nanos_per_byte, Relaxed);
    }
    Ok(())
}
