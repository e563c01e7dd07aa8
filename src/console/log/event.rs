//! A line of an audit log.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;

use crate::audit::Outcome;
use crate::verdict::Stage;

/// In the order in which pages show them.
pub(crate) const OUTCOMES: [Outcome; 6] = [
    Outcome::Blocked,
    Outcome::ApprovalRequired,
    Outcome::Retried,
    Outcome::Redacted,
    Outcome::Reported,
    Outcome::NotChecked,
];

/// What the index needs of a line. It is read without copying.
#[derive(Deserialize)]
pub(crate) struct Head<'a> {
    #[serde(borrow)]
    time: Text<'a>,
    #[serde(borrow)]
    outcome: Text<'a>,
    #[serde(borrow)]
    pub(super) correlation_id: Text<'a>,
    #[serde(borrow)]
    pub(super) guardrail: Text<'a>,
    pub(super) configuration: Option<i64>,
    pub(super) stage: Stage,
    #[serde(borrow)]
    pub(super) caller: Option<Text<'a>>,
    #[serde(borrow)]
    pub(super) approval_id: Option<Text<'a>>,
    #[serde(borrow)]
    list: Option<Text<'a>>,
    #[serde(borrow, default)]
    rules: Vec<Text<'a>>,
}

/// serde borrows a `Cow` only where it is a field by itself.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

impl Head<'_> {
    /// Since 1970.
    pub(super) fn secs(&self) -> Option<u32> {
        let time = humantime::parse_rfc3339(&self.time.0).ok()?;
        time.duration_since(UNIX_EPOCH)
            .ok()?
            .as_secs()
            .try_into()
            .ok()
    }

    pub(super) fn outcome(&self) -> Option<Outcome> {
        OUTCOMES
            .into_iter()
            .find(|outcome| outcome.as_str() == self.outcome.0)
    }

    /// The rule's name, or the first rule that a judge found broken.
    pub(super) fn rule(&self) -> &str {
        self.list
            .as_ref()
            .or(self.rules.first())
            .map_or("", |rule| &rule.0)
    }
}

/// An event as a page shows it.
pub(crate) struct Event {
    pub(crate) time: SystemTime,
    pub(crate) outcome: Outcome,
    pub(crate) details: Details,
}

#[derive(Deserialize)]
pub(crate) struct Details {
    pub(crate) correlation_id: String,
    pub(crate) guardrail: String,
    pub(crate) configuration: Option<i64>,
    pub(crate) stage: Stage,
    pub(crate) caller: Option<String>,
    pub(crate) approval_id: Option<String>,
    pub(crate) list: Option<String>,
    pub(crate) tool: Option<String>,
    #[serde(default)]
    pub(crate) terms: Vec<String>,
    #[serde(default)]
    pub(crate) missing: Vec<String>,
    #[serde(default)]
    pub(crate) rules: Vec<String>,
    #[serde(default)]
    pub(crate) hosts: Vec<String>,
    #[serde(default)]
    pub(crate) kinds: BTreeMap<String, usize>,
}
