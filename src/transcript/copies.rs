//! Finds the lanes that repeat an earlier one, so that checks read each text once.

use std::collections::HashMap;

use super::lane::{Lane, LaneId};
use super::queue::Transcript;
use crate::wire::Continuity;

impl Transcript {
    /// Equal texts are edited alike, so any of them serves as the original. Not so with blocks, whose
    /// edits depend on their neighbours: a copy must find the very block that it repeats.
    pub(super) fn find_copies(&mut self) {
        let repeats = |lane: &Lane| lane.key.continuity == Continuity::Repeat;
        if !self.lanes.iter().any(|(_, lane)| repeats(lane)) {
            return;
        }
        let answers = self.events_of_repeated_answers();
        let mut by_content: HashMap<_, Vec<LaneId>> = HashMap::new();
        let mut by_place = HashMap::new();
        let mut seen_in_answer: HashMap<_, usize> = HashMap::new();
        let mut copies = Vec::new();
        for (id, lane) in self.lanes.iter() {
            let (key, text) = (lane.key, lane.written_from(0));
            let content = (key.kind, key.joins, lane.is_json, text, &lane.tool);
            let place = (key.choice, key.item, key.part, text);
            let equals = by_content.entry(content).or_default();
            let original = if !repeats(lane) {
                None
            } else if !key.joins {
                equals.first()
            } else if let Some(event) = answers.get(&id) {
                // A whole answer does not number its blocks, but has them in order.
                let seen = seen_in_answer.entry((event, text)).or_default();
                *seen += 1;
                equals.get(*seen - 1)
            } else {
                // Some servers number an item otherwise than its deltas.
                let streamed = equals.last().filter(|&&it| !repeats(&self.lanes[it]));
                by_place.get(&place).or(streamed)
            };
            if let Some(&original) = original {
                copies.push((id, original));
                continue;
            }
            equals.push(id);
            if key.joins {
                by_place.insert(place, id);
            }
        }
        for (id, original) in copies {
            self.lanes[id].copy_of = Some(original);
        }
    }

    /// For each block of an event that repeats the whole answer, that event's place in the queue.
    fn events_of_repeated_answers(&self) -> HashMap<LaneId, usize> {
        let mut events = HashMap::new();
        for (at, queued) in self.queue.iter().enumerate() {
            for part in &queued.parts {
                let key = self.lanes[part.lane].key;
                let is_block = key.joins && key.continuity == Continuity::Repeat;
                if is_block && queued.event.signals.is_answer {
                    events.insert(part.lane, at);
                }
            }
        }
        events
    }
}
