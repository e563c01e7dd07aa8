//! A streaming body written by an async function. Nothing is spawned: reading the body runs it.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::{Body, Frame};
use tower::BoxError;

use crate::body::GuardBody;
use crate::lock::lock;

type Item = Result<Frame<Bytes>, BoxError>;

/// Hands frames to the body's reader, one at a time.
#[derive(Clone, Default)]
pub(crate) struct FrameSender(Arc<Mutex<Option<Item>>>);

impl FrameSender {
    pub(crate) async fn send(&self, frame: Item) {
        *lock(&self.0) = Some(frame);
        // No waker is needed: the body returns the frame, and its reader then polls again.
        let mut is_handed_over = false;
        poll_fn(|_| {
            if is_handed_over {
                return Poll::Ready(());
            }
            is_handed_over = true;
            Poll::Pending
        })
        .await;
    }
}

/// The body of what `write` sends. That runs only while the body is read, which is how
/// backpressure reaches it.
pub(crate) fn written_by<F>(write: impl FnOnce(FrameSender) -> F) -> GuardBody
where
    F: Future<Output = ()> + Send + 'static,
{
    let sender = FrameSender::default();
    GuardBody::new(WrittenBody {
        writer: Some(Box::pin(write(sender.clone()))),
        sender,
    })
}

struct WrittenBody {
    writer: Option<BoxFuture<'static, ()>>,
    sender: FrameSender,
}

impl Body for WrittenBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Item>> {
        let Some(writer) = &mut self.writer else {
            return Poll::Ready(None);
        };
        if writer.as_mut().poll(cx).is_ready() {
            self.writer = None;
            return Poll::Ready(None);
        }
        match lock(&self.sender.0).take() {
            Some(frame) => Poll::Ready(Some(frame)),
            None => Poll::Pending,
        }
    }
}
