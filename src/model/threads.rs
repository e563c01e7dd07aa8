//! Keeps a pass on one core.
//!
//! candle spreads its work over the rayon pool that it is called in, and the global one would take every core from the
//! calls that need no model. So each calling thread has a small pool of its own.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

static THREADS_PER_PASS: LazyLock<usize> = LazyLock::new(|| {
    let stated = std::env::var("RAYON_NUM_THREADS").unwrap_or_default();
    stated.parse().unwrap_or(1).max(1)
});

thread_local! {
    static POOL: Result<ThreadPool, ThreadPoolBuildError> = ThreadPoolBuilder::new()
        .num_threads(*THREADS_PER_PASS)
        .thread_name(|_| "guardrails-model".to_owned())
        .build();
}

/// Runs `pass` and waits for it.
pub(super) fn run<T: Send>(
    pass: impl FnOnce() -> candle_core::Result<T> + Send,
) -> candle_core::Result<T> {
    POOL.with(|pool| match pool {
        Ok(pool) => pool.install(pass),
        Err(error) => candle_core::bail!("no thread could be started: {error}"),
    })
}
