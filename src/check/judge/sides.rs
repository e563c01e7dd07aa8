//! What is judged, by whom, and what the sides' rulings add up to.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};

use super::ask::{Subject, ask};
use super::client::Client;
use super::ruling;
use crate::finding::{Finding, Rank, id};
use crate::policy::{CallPolicy, Mode};
use crate::stream::Choice;
use crate::terms::has_words;
use crate::text::Text;
use crate::verdict::{HintKind, Violation};
use crate::wire::Member;

/// The most calls to judges that one answer has under way.
const MAX_CONCURRENT: usize = 128;

/// Each choice's finished text, or in a tool step the arguments of its writing calls.
pub(crate) fn subjects(scope: &CallPolicy, texts: &[Text]) -> Vec<Subject> {
    let detector = &scope.snapshot.detector;
    let of_choice = |choice: Choice<'_>| {
        if scope.is_tool_step() {
            let writes = choice
                .arguments
                .iter()
                .filter(|it| !scope.only_reads(it.tool_name().unwrap_or_default()));
            // Arguments reach the tool unmasked, but not the judge.
            Some(
                writes
                    .map(|it| detector.mask_member(&it.name, it.as_str()))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        } else if choice.calls_a_tool() {
            None
        } else {
            let decoded = |strings: Vec<Member>| {
                strings
                    .iter()
                    .map(|it| detector.mask_member(&it.name, &it.value))
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            Some(choice.json_values().map_or(choice.prose, decoded))
        }
    };
    let mut seen = HashSet::new();
    let texts = Choice::all(texts).into_values().filter_map(of_choice);
    let texts = texts.filter(|text| !text.trim().is_empty() && seen.insert(text.clone()));
    texts
        .map(|text| Subject {
            comparable: ruling::comparable(&text),
            text,
        })
        .collect()
}

/// The findings of all sides, ranked by the strictest mode among them.
pub(crate) async fn judge(
    scope: &CallPolicy,
    client: &Client,
    subjects: &[Subject],
) -> Vec<Finding> {
    let mut calls = Vec::new();
    for (side, judge) in scope
        .sides()
        .filter_map(|side| Some((side.uid, side.active_judge()?)))
    {
        let long_enough = subjects
            .iter()
            .filter(|subject| has_words(&subject.text, judge.min_words));
        calls.extend(long_enough.map(|subject| ask(scope, client, side, judge, subject)));
    }
    let rulings: Vec<_> = stream::iter(calls).buffered(MAX_CONCURRENT).collect().await;

    let rank = if scope.judge_mode() == Mode::Block {
        Rank::Deny
    } else {
        Rank::Hint
    };
    let mut seen = HashSet::new();
    let violations = rulings.iter().flatten().flatten();
    let distinct = violations
        .filter(|violation| seen.insert((&violation.rule, ruling::comparable(&violation.passage))));
    let mut findings: Vec<_> = distinct.map(|violation| broken(rank, violation)).collect();
    findings.extend(
        rulings
            .iter()
            .find_map(|ruling| ruling.as_ref().err())
            .map(|why| not_checked(scope, why)),
    );
    findings
}

/// The finding that a judge did not check the answer, which blocks unless all sides only report.
pub(crate) fn not_checked(scope: &CallPolicy, why: &str) -> Finding {
    let rank = if scope.judge_mode() == Mode::Block {
        Rank::NotChecked
    } else {
        Rank::Hint
    };
    let mut finding = Finding::new(
        rank,
        id::JUDGE,
        format!("The answer was not checked by a judge: {why}."),
    );
    finding.detail.kind = HintKind::NotChecked;
    finding
}

fn broken(rank: Rank, violation: &Violation) -> Finding {
    let message = format!(
        "The answer breaks a rule of \"{}\": {}",
        violation.rule_set, violation.rule
    );
    let mut finding = Finding::new(rank, id::JUDGE, message);
    finding.detail.violation = Some(violation.clone());
    finding
}
