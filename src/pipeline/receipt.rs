//! How an outer layer knows that a response was screened for this very call, and has not changed since.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use http::Response;
use http_body::{Body, Frame};
use http_body_util::{BodyExt, StreamBody};

use super::body_writer::BodyWriter;
use super::respond::{Streamed, reject_unreadable};
use crate::body::GuardBody;
use crate::call::{Call, InTransit, Receipt, Released};
use crate::io::body_reader::BodyReader;
use crate::io::headers::body_changed;
use crate::lock::lock;
use crate::verdict::Stage;
use crate::wire::Unreadable;

/// Room for hints beyond the limit that the answer itself had to keep.
const HINT_BYTES: usize = 1 << 20;

pub(super) enum Receipted {
    /// An inner layer has screened it, or it is a rejection of ours.
    Screened(Response<GuardBody>),
    Unscreened(Response<GuardBody>),
}

/// Leaves a receipt for the next answer layer, if `depth` says that there is one.
pub(super) fn issue(
    call: &Call,
    depth: usize,
    mut response: Response<GuardBody>,
) -> Response<GuardBody> {
    if depth == 0 {
        call.state().receipt = None;
        return response;
    }
    if is_sealed(call, &response) {
        return response;
    }
    let framing = response
        .extensions()
        .get()
        .map(|&Streamed(framing)| framing);
    let released = match (framing, response.body().as_whole()) {
        (None, Some(body)) => Released::Whole(body.clone()),
        _ => {
            let in_transit = Arc::default();
            response = response.map(|body| noting_frames(body, &in_transit));
            Released::Stream(framing.unwrap_or(call.route.framing), in_transit)
        }
    };
    call.state().receipt = Some(Receipt {
        status: response.status(),
        released,
    });
    response.body_mut().seal = Some(call.number);
    response
}

/// Notes each frame for as long as a layer holds the receipt.
fn noting_frames(mut body: GuardBody, in_transit: &Arc<Mutex<InTransit>>) -> GuardBody {
    let in_transit = Arc::downgrade(in_transit);
    let frames = futures_util::stream::poll_fn(move |cx| {
        let frame = ready!(Pin::new(&mut body).poll_frame(cx));
        if let Some(in_transit) = in_transit.upgrade() {
            match frame
                .as_ref()
                .and_then(|frame| frame.as_ref().ok()?.data_ref())
            {
                Some(data) => lock(&in_transit).data.push_back(data.clone()),
                None => lock(&in_transit).has_ended = true,
            }
        }
        Poll::Ready(frame)
    });
    GuardBody::new(StreamBody::new(frames))
}

/// Whether an inner layer released this very body. Nobody can change one of our own type without
/// reading or wrapping it.
pub(super) fn is_sealed(call: &Call, response: &Response<GuardBody>) -> bool {
    response.body().seal == Some(call.number)
}

/// Compares a response with the receipt, if there is one. A stream is compared as it is read.
pub(super) async fn check(call: &Arc<Call>, response: Response<GuardBody>) -> Receipted {
    let receipt = call.state().receipt.take();
    let Some(receipt) = receipt.filter(|receipt| receipt.status == response.status()) else {
        return Receipted::Unscreened(response);
    };
    let (mut head, body) = response.into_parts();
    match receipt.released {
        Released::Stream(framing, in_transit) => {
            head.extensions.insert(Streamed(framing));
            body_changed(&mut head.headers, None);
            let body = BodyWriter::body(call.clone(), framing, |writer| {
                verify(body, in_transit, writer)
            });
            Receipted::Screened(Response::from_parts(head, body))
        }
        Released::Whole(released) => {
            let mut reader = Box::new(BodyReader::new(body, call.limits().idle()));
            let body = match reader
                .collect(call.limits().answer_bytes + HINT_BYTES, call.room())
                .await
            {
                Ok(body) => body,
                Err(fault) => {
                    return Receipted::Screened(reject_unreadable(call, Stage::Answer, fault));
                }
            };
            let is_unchanged = std::ptr::eq(&body[..], &released[..]) || body == released;
            let response = Response::from_parts(head, GuardBody::whole(body, reader.trailers));
            if is_unchanged {
                Receipted::Screened(response)
            } else {
                Receipted::Unscreened(response)
            }
        }
    }
}

async fn verify(mut body: GuardBody, in_transit: Arc<Mutex<InTransit>>, mut writer: BodyWriter) {
    loop {
        let frame = body.frame().await;
        let was_released = match &frame {
            Some(Err(_)) => true,
            Some(Ok(frame)) if frame.is_data() => {
                Frame::data_ref(frame).is_some_and(|data| lock(&in_transit).take(data))
            }
            Some(Ok(_)) | None => lock(&in_transit).is_over(),
        };
        if !was_released {
            drop(body);
            return writer.fail(Unreadable::Altered).await;
        }
        let Some(frame) = frame else { return };
        writer.send(frame).await;
    }
}
