//! Which tool each result in a prompt came from.
//!
//! The dialects differ only in their words for it: a result names its tool, or has the id of an earlier call that does.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::json::{Document, Type, Value};

/// Under which a result has its call's id.
const RESULT_IDS: [&str; 4] = ["tool_call_id", "tool_use_id", "call_id", "toolUseId"];
/// Under which a call has its own.
const CALL_IDS: [&str; 3] = ["call_id", "toolUseId", "id"];
/// What leads to calls and results. Nothing that a tool or a model wrote is entered.
#[rustfmt::skip]
const CONTAINERS: [&str; 11] = [
    "messages", "input", "contents", "content", "parts", "tool_calls", "tooluse", "toolresult",
    "functionresponse", "function_response", "generatecontentrequest",
];

#[derive(Default)]
struct Found {
    /// By the id of their latest call.
    tools: HashMap<String, Arc<str>>,
    results: Vec<(Range<usize>, Arc<str>)>,
}

/// The place of each result in the body, in order, with its tool's name.
pub(crate) fn tool_results(body: &[u8]) -> Vec<(Range<usize>, Arc<str>)> {
    let mut found = Found::default();
    if let Ok(text) = std::str::from_utf8(body)
        && let Ok(document) = Document::parse(text, 0..text.len())
    {
        found.enter(document.root());
    }
    found.results
}

impl Found {
    fn enter(&mut self, object: Value<'_>) {
        for (key, value) in object.entries() {
            if CONTAINERS.contains(&&*key) {
                for element in value.each().filter(|it| it.kind() == Type::Object) {
                    self.read(element);
                }
            }
        }
    }

    fn read(&mut self, object: Value<'_>) {
        let function = object.get("function").or_else(|| object.get("custom"));
        let name = first_of(function.unwrap_or(object), &["name", "tool_name"]);
        let is_turn_of_a_tool = matches!(&*object.tag("role"), "tool" | "function");
        let is_named_result = is_turn_of_a_tool || object.get("response").is_some();
        match (name, first_of(object, &CALL_IDS)) {
            (Some(name), _) if is_named_result => self.results.push((object.range(), name.into())),
            (Some(name), Some(id)) => drop(self.tools.insert(id, name.into())),
            _ => match first_of(object, &RESULT_IDS) {
                Some(id) => {
                    if let Some(tool) = self.tools.get(&id) {
                        self.results.push((object.range(), tool.clone()));
                    }
                }
                None => self.enter(object),
            },
        }
    }
}

fn first_of(object: Value<'_>, keys: &[&str]) -> Option<String> {
    let mut values = keys.iter().filter_map(|key| object.get(key)?.as_str());
    values.next().map(|value| value.into_owned())
}
