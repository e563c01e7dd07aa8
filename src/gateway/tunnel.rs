//! Carries the bytes of an upgraded connection both ways, unscreened.

use std::time::Duration;

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tower::BoxError;

const BUFFER_BYTES: usize = 8 << 10;
/// A tunnel does not show where its calls end. So the shutdown waits until it is silent for this long,
const CLOSING_IDLE: Duration = Duration::from_secs(2);
/// but no longer than this.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(20);

/// Runs until both sides have closed, or no byte has moved either way for `idle`.
pub(super) async fn run(
    caller: OnUpgrade,
    provider: OnUpgrade,
    idle: Duration,
    mut closing: watch::Receiver<bool>,
) {
    let moved = Notify::new();
    let time_is_up = async {
        tokio::select! {
            () = silence(&moved, idle) => return,
            _ = closing.wait_for(|closing| *closing) => {}
        }
        let _ = timeout(CLOSING_TIMEOUT, silence(&moved, idle.min(CLOSING_IDLE))).await;
    };
    tokio::select! {
        _ = relay(caller, provider, &moved) => {}
        () = time_is_up => {}
    }
}

async fn silence(moved: &Notify, length: Duration) {
    while timeout(length, moved.notified()).await.is_ok() {}
}

async fn relay(caller: OnUpgrade, provider: OnUpgrade, moved: &Notify) -> Result<(), BoxError> {
    let (from_caller, to_caller) = split(TokioIo::new(caller.await?));
    let (from_provider, to_provider) = split(TokioIo::new(provider.await?));
    tokio::try_join!(
        copy(from_caller, to_provider, moved),
        copy(from_provider, to_caller, moved)
    )?;
    Ok(())
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    moved: &Notify,
) -> std::io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        let length = from.read(&mut buffer).await?;
        if length == 0 {
            return to.shutdown().await;
        }
        to.write_all(&buffer[..length]).await?;
        to.flush().await?;
        moved.notify_one();
    }
}
