//! How an outer layer knows that a response was screened for this very call, and has not changed since.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use http::{Response, StatusCode};
use http_body::Frame;
use http_body_util::BodyExt;

use super::answer::Streamed;
use super::call::Call;
use super::outlet::Outlet;
use super::report::lock;
use super::source::Source;
use crate::body::GuardBody;
use crate::wire::{Framing, Unreadable};

/// Room for hints beyond the limit that the answer itself had to keep.
const HINT_BYTES: usize = 1 << 20;

pub(super) struct Receipt {
    status: StatusCode,
    released: Released,
}

enum Released {
    Whole(Bytes),
    Stream(Framing, Arc<Mutex<InTransit>>),
}

/// What an inner layer has released and the outer one has not yet seen.
#[derive(Default)]
struct InTransit {
    data: VecDeque<Bytes>,
    /// The inner layer has sent all that it will.
    ended: bool,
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
    let released = if let Some(body) = response.body().as_whole().filter(|_| framing.is_none()) {
        Released::Whole(body.clone())
    } else {
        let in_transit = Arc::default();
        response = response.map(|body| tapped(body, &in_transit));
        Released::Stream(framing.unwrap_or(call.route.framing), in_transit)
    };
    call.state().receipt = Some(Receipt {
        status: response.status(),
        released,
    });
    response.body_mut().seal = Some(call.number);
    response
}

/// Notes each frame for as long as a layer holds the receipt.
fn tapped(mut body: GuardBody, in_transit: &Arc<Mutex<InTransit>>) -> GuardBody {
    let in_transit = Arc::downgrade(in_transit);
    let frames = futures_util::stream::poll_fn(move |cx| {
        let frame = std::task::ready!(http_body::Body::poll_frame(
            std::pin::Pin::new(&mut body),
            cx
        ));
        if let Some(in_transit) = in_transit.upgrade() {
            match frame
                .as_ref()
                .and_then(|frame| frame.as_ref().ok()?.data_ref())
            {
                Some(data) => lock(&in_transit).data.push_back(data.clone()),
                None => lock(&in_transit).ended = true,
            }
        }
        std::task::Poll::Ready(frame)
    });
    GuardBody::new(http_body_util::StreamBody::new(frames))
}

/// Whether an inner layer released this very body. Nobody can change one of our own type without reading or wrapping it.
pub(super) fn is_sealed(call: &Call, response: &Response<GuardBody>) -> bool {
    response.body().seal == Some(call.number)
}

/// The response to pass on if an inner layer has screened it, or else the response to screen.
pub(super) async fn check(
    call: &Arc<Call>,
    response: Response<GuardBody>,
) -> Result<Response<GuardBody>, Box<Response<GuardBody>>> {
    let Some(receipt) = call
        .state()
        .receipt
        .take()
        .filter(|receipt| receipt.status == response.status())
    else {
        return Err(response.into());
    };
    let (mut head, body) = response.into_parts();
    match receipt.released {
        Released::Stream(framing, in_transit) => {
            head.extensions.insert(Streamed(framing));
            super::headers::body_changed(&mut head.headers, None);
            Ok(Response::from_parts(
                head,
                Outlet::body(call.clone(), framing, |outlet| {
                    verify(body, in_transit, outlet)
                }),
            ))
        }
        Released::Whole(released) => {
            let mut source = Box::new(Source::new(body, call.limits().idle()));
            let body = match source
                .collect(call.limits().answer_bytes + HINT_BYTES)
                .await
            {
                Ok(body) => body,
                Err(fault) => return Ok(call.reject_answer(fault)),
            };
            let unchanged = is_same(&body, &released);
            let response = Response::from_parts(head, GuardBody::whole(body, source.trailers));
            if unchanged {
                Ok(response)
            } else {
                Err(response.into())
            }
        }
    }
}

async fn verify(mut body: GuardBody, in_transit: Arc<Mutex<InTransit>>, mut outlet: Outlet) {
    loop {
        let frame = body.frame().await;
        let is_released = match frame
            .as_ref()
            .map(|frame| frame.as_ref().map(Frame::data_ref))
        {
            Some(Ok(Some(data))) => lock(&in_transit).take(data),
            Some(Err(_)) => true,
            None | Some(Ok(None)) => lock(&in_transit).is_over(),
        };
        match frame {
            _ if !is_released => {
                drop(body);
                return outlet.fail(Unreadable::Altered).await;
            }
            Some(frame) => outlet.send(frame).await,
            None => return,
        }
    }
}

impl InTransit {
    /// Whether `data` is what was released next, however it has been cut since.
    fn take(&mut self, mut data: &[u8]) -> bool {
        while !data.is_empty() {
            let Some(released) = self.data.front_mut() else {
                return false;
            };
            let length = released.len().min(data.len());
            if !is_same(&released[..length], &data[..length]) {
                return false;
            }
            released.advance(length);
            data = &data[length..];
            self.data.pop_front_if(|released| released.is_empty());
        }
        true
    }

    fn is_over(&self) -> bool {
        self.ended && self.data.iter().all(Bytes::is_empty)
    }
}

fn is_same(a: &[u8], b: &[u8]) -> bool {
    std::ptr::eq(a, b) || a == b
}
