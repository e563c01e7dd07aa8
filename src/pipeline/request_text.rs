//! A request as a transcript, and back: its body, and on an application's own route its query.

use bytes::Bytes;
use http::Uri;

use crate::call::{Call, RequestText};
use crate::io::offload::offload;

use crate::policy::FilterAction;

use crate::transcript::Transcript;
use crate::verdict::Stage;
use crate::wire::{Endpoint, Event, Unreadable, named_model};

/// What there is to screen of a request. A fetch has no body.
pub(super) fn of(call: &Call, uri: &Uri, body: Bytes) -> RequestText {
    RequestText {
        body: (call.route.endpoint != Endpoint::Fetch).then_some(body),
        query: uri
            .query()
            .filter(|_| call.route.is_own())
            .map(str::to_owned),
    }
}

/// The body is the first event, and the query the second if there is one.
pub(super) fn read(call: &Call, text: RequestText) -> Result<Box<Transcript>, Unreadable> {
    let hides_values = call
        .policy
        .filters(Stage::Prompt)
        .any(|filter| filter.action == FilterAction::Placeholder);
    let event = match text.body {
        Some(body) => call
            .route
            .read_prompt(body, call.limits().request_bytes, hides_values)?,
        None => Event::default(),
    };
    let mut transcript = Transcript::of(event);
    if let Some(query) = text.query {
        transcript.add(Event::of_query(&query));
    }
    // Here, a large one is on a blocking thread already.
    transcript.finish();
    Ok(transcript)
}

/// The request with the checks' edits. This takes the transcript, so that a large one is also freed
/// where this runs.
#[expect(clippy::boxed_local)]
pub(super) fn write(call: &Call, transcript: Box<Transcript>) -> RequestText {
    let render = |at| {
        transcript
            .queue
            .get(at)
            .map(|queued| transcript.render_one(queued, &[]))
    };
    RequestText {
        body: render(0).filter(|_| call.route.endpoint != Endpoint::Fetch),
        query: render(1).map(|query| String::from_utf8_lossy(&query).into_owned()),
    }
}

/// The model that a request asks for. This reads the body once more, so it is only for calls that need it.
pub(super) async fn model_of(uri: &Uri, body: &Bytes) -> Option<String> {
    let (uri, body) = (uri.clone(), body.clone());
    Box::pin(offload(body.len(), move || named_model(uri.path(), &body))).await
}

pub(super) fn with_query(uri: &Uri, query: &str) -> Option<Uri> {
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(format!("{}?{query}", uri.path()).parse().ok()?);
    Uri::from_parts(parts).ok()
}
