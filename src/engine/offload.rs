//! Keeps the screening of large bodies off the runtime's threads.

/// Work on this many bytes takes a few milliseconds at worst.
pub(super) const LARGE: usize = 256 << 10;

/// Runs `work`, which reads about `bytes` bytes: in place if that is quick, or else on a blocking thread.
pub(super) async fn offload<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes < LARGE || tokio::runtime::Handle::try_current().is_err() {
        return work();
    }
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}
