//! The streams of an application's own routes, whose events no specification describes.

use std::collections::VecDeque;

use super::model::Route;
use crate::wire::dialect::{Codec, Paths, SpanCollector, hash};
use crate::wire::event::{Continuity, Event, LaneKey, LaneKind, Span};
use crate::wire::framing::sse::Fields;
use crate::wire::unreadable::Unreadable;

/// Locates the text of a server-sent event's data.
pub(super) fn locate(
    route: &Route,
    fields: &Fields<'_>,
    event: &mut Event,
) -> Result<(), Unreadable> {
    if let Codec::Paths(paths) = &route.codec
        && !paths.reads_event(fields.name())
    {
        return locate_error(paths, fields, event);
    }
    let is_plain = route.is_text() || !(fields.is_blank() || locate_json(route, fields, event)?);
    if is_plain {
        fields.add_as_text(LaneKey::ANSWER, event);
    }
    add_lanes_of_name(fields.name(), event);
    Ok(())
}

/// An event that holds no answer may still hold the application's error.
fn locate_error(paths: &Paths, fields: &Fields<'_>, event: &mut Event) -> Result<(), Unreadable> {
    if !fields.may_be_json() {
        return Ok(());
    }
    let text = fields.data_in_place();
    let located = SpanCollector::run(
        event,
        &text,
        fields.data_range(),
        false,
        |collector, root| paths.envelope(collector, root),
    );
    match located {
        Err(Unreadable::NotJson | Unreadable::Trailing) => Ok(()),
        located => located,
    }
}

/// False if the data is not JSON.
fn locate_json(route: &Route, fields: &Fields<'_>, event: &mut Event) -> Result<bool, Unreadable> {
    if !fields.may_be_json() {
        return Ok(false);
    }
    match route.locate_answer(event, &fields.data_in_place(), fields.data_range(), false) {
        Ok(()) => Ok(true),
        Err(Unreadable::NotJson | Unreadable::Trailing) => Ok(false),
        Err(fault) => Err(fault),
    }
}

/// A client may join all events, or only those of one name. So each text is screened in a second lane, that of its name.
fn add_lanes_of_name(name: &str, event: &mut Event) {
    for at in 0..event.spans.len() {
        let span = &event.spans[at];
        if span.lane.continuity == Continuity::Stream {
            let lane = span.lane.of_kind(LaneKind::Auxiliary).with_item(hash(name));
            let copy = Span::new(lane, span.text.clone(), span.slot.clone());
            event.spans.push(copy);
        }
    }
}

/// Keeps a stream's events back until one has data at the dialect's paths. If none has, a field has probably been renamed, and the text stands where nothing screens it.
#[derive(Default)]
pub(super) struct Unmatched {
    events: VecDeque<Event>,
    /// About the memory that they take.
    size: usize,
    has_matched: bool,
}

impl Unmatched {
    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Takes the next event, and gives it back if it can go on at once. White space, comments and `[DONE]` are no data.
    pub(super) fn admit(
        &mut self,
        event: Event,
        has_data: bool,
        limit: usize,
    ) -> Result<Option<Event>, Unreadable> {
        if event.signals.failed {
            self.events.clear();
            return Ok(Some(event));
        }
        self.has_matched |= event.signals.is_answer;
        if self.events.is_empty() && (self.has_matched || !has_data) {
            return Ok(Some(event));
        }
        if !self.has_matched {
            self.size += event.raw.len() + size_of::<Event>();
            if event.signals.last || self.size > limit {
                return Err(Unreadable::NoPath);
            }
        }
        self.events.push_back(event);
        Ok(None)
    }

    /// The first event that was kept back, once one has matched.
    pub(super) fn release(&mut self) -> Option<Event> {
        if !self.has_matched {
            return None;
        }
        self.size = 0;
        self.events.pop_front()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }
}
