//! An event in the index.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::event::Head;
use crate::audit::Outcome;
use crate::verdict::Stage;

/// A longer name of a rule or a guardrail is cut.
const MAX_NAME_BYTES: usize = 300;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// Where its line begins.
    pub(super) offset: u64,
    /// Since 1970.
    pub(super) secs: u32,
    pub(super) outcome: Outcome,
    pub(super) stage: Stage,
    /// Its place among the `Sources`.
    pub(super) source: u16,
    /// Hashes, or 0 for none.
    correlation_id: u64,
    approval_id: u32,
    caller: u32,
}

impl Entry {
    /// `None` if the line is no event, such as one that a crash has torn.
    pub(super) fn parse(line: &[u8], offset: u64, sources: &mut Sources) -> Option<Self> {
        let head: Head<'_> = serde_json::from_str(str::from_utf8(line).ok()?).ok()?;
        Some(Self {
            offset,
            secs: head.secs()?,
            outcome: head.outcome()?,
            stage: head.stage,
            source: sources.place_of(&head),
            correlation_id: hash(&*head.correlation_id.0),
            approval_id: head.approval_id.map_or(0, |id| hash(&*id.0) as u32),
            caller: head.caller.map_or(0, |caller| hash(&*caller.0) as u32),
        })
    }

    /// Whether this is the hash of its correlation id, its approval's id or its caller.
    pub(super) fn has_id(&self, hash: u64) -> bool {
        self.correlation_id == hash || self.approval_id == hash as u32 || self.caller == hash as u32
    }
}

/// Never 0, even when it is cut short.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() | 1
}

/// A rule on a configuration.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) guardrail: String,
    /// Empty if the guardrail has no named rules.
    pub(crate) rule: String,
    pub(crate) configuration: Option<i64>,
}

impl Source {
    /// The same for a rule on every configuration.
    pub(crate) fn key(&self) -> String {
        format!("{}:{}", self.guardrail, self.rule)
    }
}

/// The sources that the logs name. The first stands for all beyond the 65,535 that have room.
pub(super) struct Sources {
    pub(super) all: Vec<Source>,
    by_hash: HashMap<u64, u16>,
}

impl Sources {
    pub(super) fn new() -> Self {
        let others = Source {
            guardrail: "Other rules".to_owned(),
            rule: String::new(),
            configuration: None,
        };
        Self {
            all: vec![others],
            by_hash: HashMap::new(),
        }
    }

    fn place_of(&mut self, head: &Head<'_>) -> u16 {
        let (guardrail, rule) = (cut(&head.guardrail.0), cut(head.rule()));
        let hash = hash((guardrail, rule, head.configuration));
        if let Some(&place) = self.by_hash.get(&hash) {
            return place;
        }
        let Ok(place) = u16::try_from(self.all.len()) else {
            return 0;
        };
        self.by_hash.insert(hash, place);
        self.all.push(Source {
            guardrail: guardrail.to_owned(),
            rule: rule.to_owned(),
            configuration: head.configuration,
        });
        place
    }
}

fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}
