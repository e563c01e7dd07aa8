//! The one body type that the layers hand on in both directions.

use std::any::Any;
use std::fmt;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use tower::BoxError;

use crate::lock::lock;

/// The body of the requests and responses that leave a guardrail layer.
///
/// A service that accepts any body takes it as it is. For one that wants its own type, as tonic's `Channel` does, put
/// a `map_request` in between. It is `Send` and `Sync`, also around a body that is only `Send`.
#[derive(Default)]
pub struct GuardBody {
    source: Source,
    /// The call for which a layer released this very body, as long as nobody has read from it.
    pub(crate) seal: Option<u64>,
}

enum Source {
    Whole(Bytes, Option<Box<HeaderMap>>),
    /// The mutex only makes it `Sync`. Reading has the body to itself, and takes no lock.
    Boxed(Mutex<UnsyncBoxBody<Bytes, BoxError>>),
}

impl Default for Source {
    fn default() -> Self {
        Self::Whole(Bytes::new(), None)
    }
}

impl GuardBody {
    /// Wraps any body. A `GuardBody` is not wrapped again.
    pub fn new<B>(mut body: B) -> Self
    where
        B: Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        match (&mut body as &mut dyn Any).downcast_mut::<Self>() {
            Some(own) => std::mem::take(own),
            None => Self {
                source: Source::Boxed(Mutex::new(body.map_err(Into::into).boxed_unsync())),
                seal: None,
            },
        }
    }

    pub(crate) fn whole(data: Bytes, trailers: Option<HeaderMap>) -> Self {
        Self {
            source: Source::Whole(data, trailers.map(Box::new)),
            seal: None,
        }
    }

    /// All its data, if that is at hand.
    pub(crate) fn as_whole(&self) -> Option<&Bytes> {
        if let Source::Whole(data, _) = &self.source {
            Some(data)
        } else {
            None
        }
    }
}

impl From<Bytes> for GuardBody {
    fn from(data: Bytes) -> Self {
        Self::whole(data, None)
    }
}

impl From<String> for GuardBody {
    fn from(text: String) -> Self {
        Bytes::from(text).into()
    }
}

impl From<&'static str> for GuardBody {
    fn from(text: &'static str) -> Self {
        Bytes::from(text).into()
    }
}

impl From<Vec<u8>> for GuardBody {
    fn from(data: Vec<u8>) -> Self {
        Bytes::from(data).into()
    }
}

impl Body for GuardBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        self.seal = None;
        match &mut self.source {
            Source::Boxed(body) => {
                let body = body.get_mut().unwrap_or_else(PoisonError::into_inner);
                Pin::new(body).poll_frame(cx)
            }
            Source::Whole(data, _) if !data.is_empty() => {
                Poll::Ready(Some(Ok(Frame::data(std::mem::take(data)))))
            }
            Source::Whole(_, trailers) => Poll::Ready(
                trailers
                    .take()
                    .map(|trailers| Ok(Frame::trailers(*trailers))),
            ),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Boxed(body) => lock(body).is_end_stream(),
            Source::Whole(data, trailers) => data.is_empty() && trailers.is_none(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Boxed(body) => lock(body).size_hint(),
            Source::Whole(data, None) => SizeHint::with_exact(data.len() as u64),
            // With an exact size, HTTP/1 would have no way to send the trailers.
            Source::Whole(_, Some(_)) => SizeHint::new(),
        }
    }
}

impl fmt::Debug for GuardBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardBody").finish_non_exhaustive()
    }
}
