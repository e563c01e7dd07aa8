//! Reads the body of a request that the layer does not, within the same limits.

use bytes::Bytes;

use http::request::Parts;

use crate::body::GuardBody;
use crate::io::body_reader::BodyReader;
use crate::io::headers::is_encoded;
use crate::memory::{Reservation, SCREENING_FACTOR};
use crate::pipeline::unreadable;
use crate::policy::{Limits, Policy};
use crate::random;
use crate::rejection::Rejection;
use crate::verdict::Stage;
use crate::wire::Unreadable;

/// The body, and room for working on it.
pub(super) async fn read(
    policy: &Policy,
    limits: Limits,
    head: &Parts,
    body: GuardBody,
) -> Result<(Bytes, Reservation), Unreadable> {
    if is_encoded(&head.headers) {
        return Err(Unreadable::Encoded);
    }
    let number = random::serial();
    let reservation = || Reservation::new(policy.memory(), limits.memory_bytes, number);
    let mut room = reservation();
    room.wait_for_room().await?;
    let mut reader = BodyReader::new(body, limits.idle());
    reader.idle_covers_all = true;
    let body = reader.collect(limits.request_bytes, reservation()).await?;
    room.resize(SCREENING_FACTOR * body.len()).await?;
    Ok((body, room))
}

pub(super) fn rejection(fault: Unreadable) -> Rejection {
    unreadable(Stage::Prompt, fault)
}
