//! The last step of a call whose prompt has placeholders: its answer gets the values back.
//!
//! This reads what is about to be delivered, after the checks, the cache and the approval store,
//! so none of those ever holds a value. What it cannot read goes on with its placeholders.

use std::sync::Arc;

use bytes::Bytes;
use http::{Response, response};
use http_body::{Body, Frame};

use super::body_writer::BodyWriter;
use super::respond::{Streamed, reject_unreadable};
use crate::body::GuardBody;
use crate::call::Call;
use crate::check::Placeholders;
use crate::io::body_reader::BodyReader;
use crate::io::headers::{body_changed, is_encoded};
use crate::io::offload::offload;
use crate::memory::SCREENING_FACTOR;
use crate::rejection::Rejection;
use crate::screen::{Checks, ReleaseQueue, mask_only};
use crate::verdict::Stage;
use crate::wire::{Endpoint, Reader, Unreadable, grpc_failed};

/// Room for hints beyond the limit that the answer itself had to keep.
const HINT_BYTES: usize = 1 << 20;

pub(super) async fn restore(
    call: &Arc<Call>,
    placeholders: Arc<Placeholders>,
    response: Response<GuardBody>,
) -> Response<GuardBody> {
    let is_answer = call.route.endpoint == Endpoint::Generate
        && response.status().is_success()
        && response.extensions().get::<Rejection>().is_none()
        && grpc_failed(response.headers()).is_none();
    if !is_answer || is_encoded(response.headers()) {
        return response;
    }
    let (head, body) = response.into_parts();
    match restore_body(
        call,
        Checks::restoring(&call.policy, placeholders),
        head,
        body,
    )
    .await
    {
        Ok(response) => response,
        Err(fault) => reject_unreadable(call, Stage::Answer, fault),
    }
}

async fn restore_body(
    call: &Arc<Call>,
    checks: Checks,
    mut head: response::Parts,
    body: GuardBody,
) -> Result<Response<GuardBody>, Unreadable> {
    let is_screened = !call.state().layers.is_empty();
    let mut framing = head.extensions.get().map(|&Streamed(framing)| framing);
    if !is_screened {
        framing = call
            .route
            .label(&head.headers, body.size_hint().exact().is_some());
    }
    let mut reader = BodyReader::new(body, call.limits().idle());
    if is_screened {
        // The layers further in watch the provider, and may rightly be silent for longer.
        reader.idle = reader
            .idle
            .max(std::time::Duration::from_secs(u32::MAX.into()));
    } else if framing.is_none() {
        framing = call.route.unlabelled(reader.peek().await?);
    }
    if let Some(framing) = framing {
        body_changed(&mut head.headers, None);
        let stream = Box::new(Stream {
            events: Reader::new(
                call.route.clone(),
                Some(framing),
                call.limits().answer_bytes + HINT_BYTES,
            ),
            queue: ReleaseQueue::new(&checks, false, false),
            has_failed: false,
        });
        let body = BodyWriter::body(call.clone(), framing, |writer| {
            deliver(stream, reader, writer)
        });
        return Ok(Response::from_parts(head, body));
    }
    let written = reader
        .collect(call.limits().answer_bytes + HINT_BYTES, call.room())
        .await?;
    let mut room = call.room();
    room.resize(SCREENING_FACTOR * written.len()).await?;
    let (route, whole) = (call.route.clone(), written.clone());
    let mut body = offload(written.len(), move || {
        match route.read_whole(whole.clone()) {
            Ok(event) => mask_only(&checks, event).render(&[]),
            Err(_) => whole,
        }
    })
    .await;
    if body.as_ptr() != written.as_ptr() {
        body = room.attach(body);
        body_changed(
            &mut head.headers,
            reader.trailers.is_none().then_some(body.len()),
        );
    }
    Ok(Response::from_parts(
        head,
        GuardBody::whole(body, reader.trailers),
    ))
}

struct Stream {
    events: Reader,
    queue: ReleaseQueue,
    /// An error has come. It and all after it go on as they are.
    has_failed: bool,
}

async fn deliver(mut stream: Box<Stream>, mut reader: BodyReader, mut writer: BodyWriter) {
    let mut room = writer.call.room();
    loop {
        let read = if stream.queue.transcript().queue.is_empty() {
            reader.next().await
        } else {
            writer.keeping_alive(reader.next()).await
        };
        let Ok(chunk) = read else {
            // Plain text has no place for an error, so that is how a rejection ends it.
            let rejection = writer
                .call
                .report
                .rejection()
                .unwrap_or_else(|| Rejection::bad_answer(Unreadable::Broken));
            return writer.send(Err(rejection.into())).await;
        };
        let has_ended = chunk.is_none();
        let size = stream.queue.size() + stream.events.buffered();
        if room.resize(SCREENING_FACTOR * size).await.is_err() {
            return writer.fail(Unreadable::NoRoom).await;
        }
        let restored;
        (stream, restored) = offload(
            stream.queue.transcript().text_len() + stream.events.buffered(),
            move || {
                let restored = stream.take(chunk);
                (stream, restored)
            },
        )
        .await;
        match restored {
            Ok(data) => writer.data(data).await,
            Err(fault) => return writer.fail(fault).await,
        }
        if has_ended {
            break;
        }
    }
    if let Some(trailers) = reader.trailers {
        writer.send(Ok(Frame::trailers(trailers))).await;
    }
}

impl Stream {
    /// Takes the next bytes, or `None` at the end, and gives what may go out.
    fn take(&mut self, chunk: Option<Bytes>) -> Result<Bytes, Unreadable> {
        if self.has_failed {
            return Ok(chunk.unwrap_or_default());
        }
        if let Some(chunk) = &chunk {
            self.events.push(chunk);
        }
        let mut restored = Vec::new();
        while let Some(event) = self.events.next(chunk.is_none())? {
            self.has_failed = event.signals.failed;
            self.queue.push(event)?;
            if self.has_failed {
                break;
            }
            self.release(&mut restored);
        }
        if self.has_failed || chunk.is_none() {
            self.queue.finish();
            self.release(&mut restored);
            restored.extend_from_slice(&self.queue.release_rest(&[]));
            restored.extend_from_slice(&self.events.take_buffered());
        }
        Ok(restored.into())
    }

    fn release(&mut self, restored: &mut Vec<u8>) {
        while let Some(released) = self.queue.release() {
            restored.extend_from_slice(&released.bytes);
        }
    }
}
