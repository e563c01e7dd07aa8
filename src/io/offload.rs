//! Keeps the screening of large bodies off the runtime's threads.

/// Work on this many bytes takes a few milliseconds at worst.
pub(crate) const LARGE: usize = 256 << 10;

/// Runs `work`, which reads about `bytes` bytes: in place if that is quick, or else on a blocking thread.
pub(crate) async fn offload<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes < LARGE || tokio::runtime::Handle::try_current().is_err() {
        return work();
    }
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this future.
        Err(_) => std::future::pending().await,
    }
}
