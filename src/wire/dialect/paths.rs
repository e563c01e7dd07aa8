//! The dialect of an application's own JSON, given by paths.

use serde_json::json;

use super::collector::{SpanCollector, hash};
use super::error::DialectError;
use super::reply::Reply;
use crate::text::Role;
use crate::wire::event::LaneKey;
use crate::wire::json::{Type, Value, lower_case};
use crate::wire::unreadable::Unreadable;

/// Keys in lower case. Arrays need no step, since every array on the way is entered.
type Path = Vec<String>;

#[derive(PartialEq, Hash)]
pub(crate) struct Paths {
    prompt: Vec<Path>,
    answer: Vec<Path>,
    /// The first answer path as it is written, which is where a reply stands.
    reply_path: Option<String>,
}

impl Paths {
    pub(crate) fn new(
        prompt: impl IntoIterator<Item = impl AsRef<str>>,
        answer: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, DialectError> {
        let prompt = parse_all(prompt)?;
        let written: Vec<_> = answer.into_iter().collect();
        let reply_path = written.first().map(|path| path.as_ref().to_owned());
        let answer = parse_all(&written)?;
        if prompt.is_empty() && answer.is_empty() {
            return Err(DialectError(
                "a JSON dialect needs at least one path".to_owned(),
            ));
        }
        Ok(Self {
            prompt,
            answer,
            reply_path,
        })
    }

    pub(crate) fn prompt(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
        let mut found = self.prompt.is_empty() || root.is_empty();
        for path in &self.prompt {
            let lane = collector.turn(Role::User);
            found |= visit(collector, lane, root, path);
        }
        if !found {
            collector.refuse(Unreadable::NoPath);
        }
    }

    pub(crate) fn answer(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
        collector.signals.is_answer = self.answer.is_empty();
        for (number, path) in self.answer.iter().enumerate() {
            let lane = LaneKey::ANSWER.with_choice(hash(number));
            collector.signals.is_answer |= visit(collector, lane, root, path);
        }
        for (key, value) in root.entries() {
            if (key == "guardrails" || key == "error") && !self.is_in_answer(&key) {
                collector.envelope(&key, value);
            }
        }
    }

    /// An answer with the reply at the first answer path, if that names one place in an object.
    pub(crate) fn reply(&self, reply: &Reply<'_>, follows_text: bool) -> Option<serde_json::Value> {
        let path = self.reply_path.as_deref()?;
        let mut value = json!(reply.paragraph(follows_text));
        for mut key in path.strip_prefix("$.").unwrap_or(path).rsplit('.') {
            while let Some(array) = key.strip_suffix("[]").or(key.strip_suffix("[*]")) {
                value = json!([value]);
                key = array;
            }
            if key.is_empty() || key == "*" {
                return None;
            }
            value = json!({ key: value });
        }
        value
            .as_object_mut()?
            .entry("guardrails")
            .or_insert_with(|| reply.details());
        Some(value)
    }

    /// Whether an answer path begins with this key.
    fn is_in_answer(&self, key: &str) -> bool {
        self.answer.iter().any(|path| leads_through(path, key))
    }
}

fn leads_through(path: &[String], key: &str) -> bool {
    path.first()
        .is_none_or(|first| first == "*" || first == key)
}

fn parse_all(paths: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Path>, DialectError> {
    paths.into_iter().map(|path| parse(path.as_ref())).collect()
}

fn parse(written: &str) -> Result<Path, DialectError> {
    let keys = written
        .strip_prefix("$.")
        .or(written.strip_prefix("[]."))
        .unwrap_or(written);
    let mut path = Path::new();
    for key in keys.split('.') {
        let key = key.trim_end_matches("[]").trim_end_matches("[*]");
        if key.is_empty() || key.contains(['[', ']']) {
            return Err(DialectError(format!(
                "{written:?} is no JSON path; write it like \"messages[].text\" or \"fields.*\""
            )));
        }
        path.push(lower_case(key.into()).into_owned());
    }
    Ok(path)
}

/// Locates the strings at `path`, each place as a choice of its own, and says whether the path exists.
fn visit(
    collector: &mut SpanCollector<'_>,
    lane: LaneKey,
    value: Value<'_>,
    path: &[String],
) -> bool {
    let rest = path.get(1..).unwrap_or_default();
    let mut found = path.is_empty();
    match value.kind() {
        Type::Array => {
            found |= value.is_empty();
            for (position, element) in value.each().enumerate() {
                let place = lane.with_choice(hash((lane.choice, position)));
                found |= visit(collector, place, element, path);
            }
        }
        Type::Object => {
            for (key, member) in value.fields() {
                if leads_through(path, &key) {
                    let place = lane.with_choice(hash((lane.choice, key)));
                    found |= visit(collector, place, member, rest);
                }
            }
        }
        // Also where the path expects more levels: a parser may take a string for an object.
        _ => collector.text(lane, value),
    }
    found
}
