//! The line and column of each match, in the text as its author sees it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::finding::{Finding, id};
use crate::policy::CallPolicy;
use crate::terms::{Hit, Scanner, Use};
use crate::verdict::Stage;

#[derive(Default, Serialize)]
pub(super) struct Place {
    /// Both count from 1. Columns count characters.
    pub(super) line: usize,
    pub(super) column: usize,
    guardrail: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    list: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    term: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
}

impl Place {
    pub(super) fn describe(&self) -> String {
        match (&self.list, &self.term, &self.rule) {
            (Some(list), Some(term), _) => format!("\"{term}\" is on the list \"{list}\""),
            (Some(list), None, _) => format!("a concealed term of the list \"{list}\""),
            (None, _, Some(rule)) => format!("breaks the rule: {rule}"),
            (None, _, None) => "masked".to_owned(),
        }
    }
}

/// Terms and passages are found in the `masked` text, and placed in the `original`.
pub(super) fn find(
    scope: &CallPolicy,
    stage: Stage,
    original: &str,
    masked: &str,
    findings: &[Finding],
) -> Vec<Place> {
    let mut places = terms(scope, stage, masked);
    for violation in findings
        .iter()
        .filter_map(|finding| finding.detail.violation())
    {
        let place = Place {
            guardrail: id::JUDGE,
            rule: Some(violation.rule().to_owned()),
            ..Place::default()
        };
        places.push((
            crate::check::judge::ruling::locate(masked, violation.passage()).unwrap_or(0),
            place,
        ));
    }
    places.sort_by_key(|(offset, _)| *offset);

    let secrets = scope.snapshot.detector.find(original);
    let (mut ahead, mut removed, mut added) = (secrets.iter().peekable(), 0, 0);
    for (offset, _) in &mut places {
        while let Some(secret) = ahead
            .next_if(|secret| secret.range.start - removed + added + secret.with.len() <= *offset)
        {
            (removed, added) = (removed + secret.range.len(), added + secret.with.len());
        }
        *offset = original.floor_char_boundary(*offset + removed - added);
    }
    places.extend(secrets.iter().map(|secret| {
        (
            secret.range.start,
            Place {
                guardrail: id::REDACTION,
                ..Place::default()
            },
        )
    }));
    places.sort_by_key(|(offset, _)| *offset);

    let (mut line, mut column, mut from) = (1, 1, 0);
    let place = |(offset, place): (usize, Place)| {
        for c in original[std::mem::replace(&mut from, offset)..offset].chars() {
            (line, column) = if c == '\n' {
                (line + 1, 1)
            } else {
                (line, column + 1)
            };
        }
        Place {
            line,
            column,
            ..place
        }
    };
    places.into_iter().map(place).collect()
}

fn terms(scope: &CallPolicy, stage: Stage, text: &str) -> Vec<(usize, Place)> {
    let (mut scanner, mut hits) = (Scanner::default(), BTreeSet::new());
    let hit = &mut |hit: Hit| hits.extend((hit.term.usage == Use::Forbidden).then_some(hit));
    scanner.push(scope.search(stage), text, hit);
    scanner.finish(scope.search(stage), hit);
    let place = |Hit { offset, term }| {
        let list = &scope.model().term_lists[term.list];
        let spelling =
            (!list.conceal).then(|| scope.snapshot.lists[term.list].forbidden[term.index].clone());
        (
            offset,
            Place {
                guardrail: id::TERM_LIST,
                list: Some(list.name.clone()),
                term: spelling,
                ..Place::default()
            },
        )
    };
    hits.into_iter().map(place).collect()
}
