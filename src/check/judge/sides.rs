//! Whose judges are asked, and what their rulings add up to.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};

use super::ask::{Subject, ask};
use super::client::Client;
use super::ruling::comparable;
use crate::finding::{Finding, Rank, id};
use crate::policy::{CallPolicy, Mode};
use crate::terms::has_words;
use crate::verdict::{HintKind, Violation};

/// The most calls to judges that one answer has under way.
const MAX_CONCURRENT: usize = 128;

/// The findings of all sides, ranked by the strictest mode among them.
pub(super) async fn judge(
    policy: &CallPolicy,
    client: &Client,
    subjects: &[Subject],
) -> Vec<Finding> {
    let mut calls = Vec::new();
    for side in policy.sides() {
        let Some(judge) = side.active_judge() else {
            continue;
        };
        for subject in subjects {
            if has_words(&subject.text, judge.min_words) {
                calls.push(ask(policy, client, side.uid, judge, subject));
            }
        }
    }
    let rulings: Vec<_> = stream::iter(calls).buffered(MAX_CONCURRENT).collect().await;

    let rank = if policy.judge_mode() == Mode::Block {
        Rank::Deny
    } else {
        Rank::Hint
    };
    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for violations in rulings.iter().filter_map(|ruling| ruling.as_ref().ok()) {
        for violation in violations {
            if seen.insert((&violation.rule, comparable(&violation.passage))) {
                findings.push(broken(rank, violation));
            }
        }
    }
    if let Some(why) = rulings.iter().find_map(|ruling| ruling.as_ref().err()) {
        findings.push(not_checked(policy, why));
    }
    findings
}

/// The finding that a judge did not check the answer, which blocks unless all sides only report.
pub(super) fn not_checked(policy: &CallPolicy, why: &str) -> Finding {
    let rank = if policy.judge_mode() == Mode::Block {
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

/// A line for each side's judge.
pub(super) fn describe(policy: &CallPolicy) -> Vec<String> {
    let model = policy.model();
    let mut lines = Vec::new();
    for side in policy.sides() {
        let Some(judge) = side.active_judge() else {
            continue;
        };
        let detail = match model.judge_target(judge, model.writer_zone(policy.own())) {
            Ok(target) => format!(
                "{} rule(s), asks \"{}\" about answers of {} or more words",
                target.rules.len(),
                target.model,
                judge.min_words
            ),
            Err(why) => format!("NOT CHECKED, since {why}"),
        };
        lines.push(format!("of {}: {}, {detail}", side.uid, judge.mode));
    }
    if lines.len() > 1 && policy.judge_mode() == Mode::Block {
        lines.push("The strictest mode, block, decides for all.".to_owned());
    }
    lines
}
