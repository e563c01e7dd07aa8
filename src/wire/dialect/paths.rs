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

#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Paths {
    prompt: Vec<Path>,
    answer: Vec<Path>,
    /// The first answer path as it is written, which is where a reply stands.
    reply_path: Option<String>,
    /// The names of the events that hold the answer. Empty for all.
    events: Vec<String>,
    role: Option<RolePath>,
}

#[derive(Clone, PartialEq, Hash)]
struct RolePath {
    /// Leads to each turn: what the role's path shares with a prompt path.
    turn: Path,
    /// Leads on from there to the role, with keys as they are written.
    keys: Vec<String>,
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
            events: Vec::new(),
            role: None,
        })
    }

    /// The error of a dialect that has no paths and is given an option for them.
    pub(crate) fn needed_for(option: &str) -> DialectError {
        DialectError(format!(
            "only a dialect from `Dialect::json` takes `{option}`"
        ))
    }

    pub(crate) fn add_events(
        &mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(), DialectError> {
        for name in names {
            self.events.push(name.as_ref().to_owned());
        }
        if self.events.is_empty() {
            return Err(DialectError("`events` needs at least one name".to_owned()));
        }
        Ok(())
    }

    pub(crate) fn reads_event(&self, name: &str) -> bool {
        self.events.is_empty() || name == "error" || self.events.iter().any(|it| it == name)
    }

    pub(crate) fn set_role(&mut self, written: &str) -> Result<(), DialectError> {
        if self.role.is_some() {
            return Err(DialectError(
                "a JSON dialect has one path of a role".to_owned(),
            ));
        }
        let mut turn = parse(written)?;
        turn.pop();
        while !turn.is_empty() && !self.prompt.iter().any(|path| path.starts_with(&turn)) {
            turn.pop();
        }
        let keys: Vec<_> = written_keys(written)
            .skip(turn.len())
            .map(str::to_owned)
            .collect();
        if keys.iter().any(|key| key == "*" || key.contains('[')) {
            return Err(DialectError(format!(
                "{written:?} names no single role beside a prompt path; for \"messages[].text\", write it like \"messages[].role\""
            )));
        }
        self.role = Some(RolePath { turn, keys });
        Ok(())
    }

    pub(crate) fn prompt(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
        let mut found = self.prompt.is_empty() || root.is_empty();
        if let Some(role) = &self.role {
            found |= self.visit_turns(collector, role, root, &role.turn);
        }
        for path in &self.prompt {
            if let Some(role) = &self.role {
                // A turn of the user that is not there would make history of the latest one.
                let is_there = root.entries().any(|(key, _)| leads_through(path, &key));
                if path.starts_with(&role.turn) || !is_there {
                    continue;
                }
            }
            let lane = collector.turn(Role::User);
            found |= visit(collector, lane, as_choice, root, path);
        }
        if !found {
            collector.refuse(Unreadable::NoPath);
        }
    }

    /// Locates the texts of each turn at `path`, and says whether a prompt path exists there.
    fn visit_turns(
        &self,
        collector: &mut SpanCollector<'_>,
        role: &RolePath,
        value: Value<'_>,
        path: &[String],
    ) -> bool {
        let mut found = false;
        match (value.kind(), path.split_first()) {
            (Type::Array, _) => {
                found = value.is_empty();
                for element in value.each() {
                    found |= self.visit_turns(collector, role, element, path);
                }
            }
            (Type::Object, Some((_, rest))) => {
                for (key, member) in value.fields() {
                    if leads_through(path, &key) {
                        found |= self.visit_turns(collector, role, member, rest);
                    }
                }
            }
            (Type::Object, None) => {
                let turn = collector.turn(role.of(value));
                for (number, text_path) in self.prompt.iter().enumerate() {
                    if let Some(rest) = text_path.strip_prefix(&role.turn[..]) {
                        let lane = turn.with_part(hash(number));
                        found |= visit(collector, lane, as_part, value, rest);
                    }
                }
            }
            // A parser may take a string for an object.
            _ => {
                let lane = collector.turn(Role::User);
                collector.text(lane, value);
                found = path.is_empty() && self.prompt.contains(&role.turn);
            }
        }
        found
    }

    pub(crate) fn answer(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
        collector.signals.is_answer = self.answer.is_empty();
        for (number, path) in self.answer.iter().enumerate() {
            let lane = LaneKey::ANSWER.with_choice(hash(number));
            collector.signals.is_answer |= visit(collector, lane, as_choice, root, path);
        }
        self.envelope(collector, root);
    }

    /// Locates what stands beside an answer: the application's error, and earlier hints.
    pub(crate) fn envelope(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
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

impl RolePath {
    /// What the application might read otherwise, such as a key in another case, is the user's.
    fn of(&self, turn: Value<'_>) -> Role {
        let mut value = turn;
        for wanted in &self.keys {
            // This refuses a repeated key.
            value.fields();
            let mut members = value.pairs();
            match members.find(|(key, _)| key.as_str().is_some_and(|key| key == *wanted)) {
                Some((_, member)) => value = member,
                None => return Role::User,
            }
        }
        match value.as_str().as_deref() {
            Some("system" | "developer") => Role::System,
            Some("assistant" | "model") => Role::Assistant,
            Some("tool" | "function") => Role::Tool,
            _ => Role::User,
        }
    }
}

fn leads_through(path: &[String], key: &str) -> bool {
    path.first()
        .is_none_or(|first| first == "*" || first == key)
}

fn parse_all(paths: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Path>, DialectError> {
    paths.into_iter().map(|path| parse(path.as_ref())).collect()
}

fn written_keys(path: &str) -> impl Iterator<Item = &str> {
    let keys = path.strip_prefix("$.").or(path.strip_prefix("[]."));
    keys.unwrap_or(path).split('.')
}

fn parse(written: &str) -> Result<Path, DialectError> {
    let mut path = Path::new();
    for key in written_keys(written) {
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

fn as_choice(lane: LaneKey, step: u64) -> LaneKey {
    lane.with_choice(hash((lane.choice, step)))
}

/// A turn keeps its number, which gives the order of the conversation.
fn as_part(lane: LaneKey, step: u64) -> LaneKey {
    lane.with_part(hash((lane.part, step)))
}

/// Locates the strings at `path`, each place in a lane from `lane_at`, and says whether the path exists.
fn visit(
    collector: &mut SpanCollector<'_>,
    lane: LaneKey,
    lane_at: impl Fn(LaneKey, u64) -> LaneKey + Copy,
    value: Value<'_>,
    path: &[String],
) -> bool {
    let rest = path.get(1..).unwrap_or_default();
    let mut found = path.is_empty();
    match value.kind() {
        Type::Array => {
            found |= value.is_empty();
            for (position, element) in value.each().enumerate() {
                let place = lane_at(lane, position as u64);
                found |= visit(collector, place, lane_at, element, path);
            }
        }
        Type::Object => {
            for (key, member) in value.fields() {
                if leads_through(path, &key) {
                    let place = lane_at(lane, hash(key));
                    found |= visit(collector, place, lane_at, member, rest);
                }
            }
        }
        // Also where the path expects more levels: a parser may take a string for an object.
        _ => collector.text(lane, value),
    }
    found
}
