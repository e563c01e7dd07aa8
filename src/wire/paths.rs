//! The dialect of an application's own JSON, given by paths.

use super::Unreadable;
use super::collector::{SpanCollector, hash};
use super::dialect::DialectError;
use super::event::LaneKey;
use super::json::{Type, Value, lower_case};
use crate::text::Role;

/// Keys in lower case. Arrays need no step, since every array on the way is entered.
type Path = Vec<String>;

#[derive(PartialEq, Hash)]
pub(super) struct Paths {
    prompt: Vec<Path>,
    answer: Vec<Path>,
}

impl Paths {
    pub(super) fn new(
        prompt: impl IntoIterator<Item = impl AsRef<str>>,
        answer: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, DialectError> {
        let prompt: Vec<_> = prompt
            .into_iter()
            .map(|path| parse(path.as_ref()))
            .collect::<Result<_, _>>()?;
        let answer: Vec<_> = answer
            .into_iter()
            .map(|path| parse(path.as_ref()))
            .collect::<Result<_, _>>()?;
        if prompt.is_empty() && answer.is_empty() {
            return Err(DialectError(
                "a JSON dialect needs at least one path".to_owned(),
            ));
        }
        Ok(Self { prompt, answer })
    }

    pub(super) fn prompt(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
        let mut found = self.prompt.is_empty() || root.is_empty();
        for path in &self.prompt {
            let lane = collector.turn(Role::User);
            found |= visit(collector, lane, root, path);
        }
        if !found {
            collector.refuse(Unreadable::NoPath);
        }
    }

    pub(super) fn answer(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
        collector.signals.is_answer = self.answer.is_empty();
        for (number, path) in self.answer.iter().enumerate() {
            collector.signals.is_answer |= visit(
                collector,
                LaneKey {
                    choice: hash(number),
                    ..LaneKey::ANSWER
                },
                root,
                path,
            );
        }
        let is_named = |key: &str| {
            self.answer.iter().any(|path| {
                path.first()
                    .is_some_and(|first| first == key || first == "*")
            })
        };
        for (key, value) in root
            .entries()
            .filter(|(key, _)| key == "guardrails" || key == "error")
        {
            if !is_named(&key) {
                collector.envelope(&key, value);
            }
        }
    }
}

fn parse(written: &str) -> Result<Path, DialectError> {
    let keys = written
        .strip_prefix("$.")
        .or(written.strip_prefix("[]."))
        .unwrap_or(written)
        .split('.');
    let keys: Path = keys
        .map(|key| lower_case(key.trim_end_matches("[]").trim_end_matches("[*]").into()).into())
        .collect();
    if keys
        .iter()
        .any(|key| key.is_empty() || key.contains(['[', ']']))
    {
        return Err(DialectError(format!(
            "{written:?} is no JSON path; write it like \"messages[].text\" or \"fields.*\""
        )));
    }
    Ok(keys)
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
                found |= visit(
                    collector,
                    LaneKey {
                        choice: hash((lane.choice, position)),
                        ..lane
                    },
                    element,
                    path,
                );
            }
        }
        Type::Object => {
            for (key, member) in value.fields() {
                if path
                    .first()
                    .is_none_or(|wanted| wanted == "*" || *wanted == key)
                {
                    found |= visit(
                        collector,
                        LaneKey {
                            choice: hash((lane.choice, key)),
                            ..lane
                        },
                        member,
                        rest,
                    );
                }
            }
        }
        // Also where the path expects more levels: a parser may take a string for an object.
        _ => collector.text(lane, value),
    }
    found
}
