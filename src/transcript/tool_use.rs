//! Whole tool calls, and the tools behind results, for custom guardrails.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::lane::LaneId;
use super::queue::Transcript;
use crate::text::Role;
use crate::wire::{Slot, tool_results};

impl Transcript {
    /// Each call's tool and arguments. Those that came value by value are put together again.
    pub(crate) fn whole_calls(&self) -> Vec<(String, String)> {
        let mut calls = Vec::new();
        // The place in `calls` of each choice's item, and the values of those that came in pieces.
        let mut places = BTreeMap::new();
        let mut pieces: BTreeMap<usize, Value> = BTreeMap::new();
        for (_, lane) in self.originals() {
            let Some(call) = lane.tool_call() else {
                continue;
            };
            let item = (lane.key.choice, lane.key.item);
            if let (Some(path), Some(&at)) = (&call.tool.path, places.get(&item)) {
                set_at(pieces.entry(at).or_default(), path, call.arguments);
                continue;
            }
            places.insert(item, calls.len());
            let is_blank = call.arguments.trim().is_empty();
            let arguments = if is_blank { "{}" } else { call.arguments };
            calls.push((call.tool.name.clone(), arguments.to_owned()));
        }
        for (at, arguments) in pieces {
            calls[at].1 = arguments.to_string();
        }
        calls
    }

    /// The tool behind each lane that is a part of a result, where the prompt tells.
    pub(super) fn tools_of_results(&self) -> BTreeMap<LaneId, Arc<str>> {
        let mut tools = self.given_tools.clone();
        let has_results = self.lanes.iter().any(|(_, it)| it.key.role == Role::Tool);
        let Some(body) = self.queue.front().filter(|_| has_results) else {
            return tools;
        };
        let results = tool_results(&body.event.raw);
        for part in &body.parts {
            let (Slot::Json(written) | Slot::Plain(written, _)) = &part.slot else {
                continue;
            };
            let at = results.partition_point(|(range, _)| range.end <= written.start);
            if let Some((range, tool)) = results.get(at)
                && range.start <= written.start
                && self.lanes[part.lane].key.role == Role::Tool
            {
                tools.insert(part.lane, tool.clone());
            }
        }
        tools
    }
}

/// Sets the string at a path such as `$.items[0].name`. A repeated or skipped index adds one element.
fn set_at(mut value: &mut Value, path: &str, text: &str) {
    /// Dropping a deeper value could overflow the stack.
    const MAX_DEPTH: usize = 64;
    let steps = path.trim_start_matches('$').split(['.', '[']);
    for step in steps.filter(|step| !step.is_empty()).take(MAX_DEPTH) {
        if let Some(index) = step.strip_suffix(']').and_then(|it| it.parse().ok()) {
            if !value.is_array() {
                *value = Value::Array(Vec::new());
            }
            let Value::Array(elements) = value else {
                return;
            };
            let index = elements.len().min(index);
            elements.resize(elements.len().max(index + 1), Value::Null);
            value = &mut elements[index];
        } else {
            if !value.is_object() {
                *value = Value::Null;
            }
            value = &mut value[step.trim_matches(['\'', '"', ']'])];
        }
    }
    *value = text.into();
}
