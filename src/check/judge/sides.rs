//! What the rulings of all sides add up to.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};

use super::ask::{Question, ask};
use super::client::Client;
use super::ruling::comparable;
use crate::check::interface::Context;
use crate::check::searched::EARLIER_TURN;
use crate::finding::{Finding, Rank, id};
use crate::policy::{CallPolicy, Mode};
use crate::transcript::Turn;
use crate::verdict::{HintKind, Stage, Violation};

/// The most calls to judges that one prompt or answer has under way.
const MAX_CONCURRENT: usize = 128;

/// The findings of all sides, ranked by the strictest mode among them.
pub(super) async fn judge(cx: &Context, client: &Client, questions: &[Question]) -> Vec<Finding> {
    let mut calls = Vec::new();
    for question in questions {
        calls.push(ask(cx, client, question));
    }
    let rulings: Vec<_> = stream::iter(calls).buffered(MAX_CONCURRENT).collect().await;

    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for violations in rulings.iter().filter_map(|ruling| ruling.as_ref().ok()) {
        for violation in violations {
            if seen.insert((&violation.rule, comparable(&violation.passage))) {
                findings.push(broken(cx, violation));
            }
        }
    }
    if let Some(why) = rulings.iter().find_map(|ruling| ruling.as_ref().err()) {
        findings.push(not_checked(cx, why));
    }
    findings
}

/// Says so in the messages, if only a prompt's history is denied.
pub(super) fn note_earlier_turns(findings: &mut [Finding], turns: &[Turn]) {
    let is_denial = |finding: &&mut Finding| finding.rank == Rank::Deny;
    let denials: Vec<_> = findings.iter_mut().filter(is_denial).collect();
    if denials.is_empty() {
        return;
    }
    let mut latest = String::new();
    for turn in turns.iter().filter(|turn| turn.is_latest) {
        latest += &comparable(&turn.text);
    }
    let mut violations = denials.iter().filter_map(|it| it.detail.violation());
    if violations.any(|it| latest.contains(&comparable(&it.passage))) {
        return;
    }
    for denial in denials {
        denial.detail.message += &format!(" {EARLIER_TURN}");
    }
}

/// The finding that a judge did not check the text, which blocks unless all sides only report.
pub(super) fn not_checked(cx: &Context, why: &str) -> Finding {
    let stage = cx.stage.as_str();
    let message = format!("The {stage} was not checked by a judge: {why}.");
    let mut finding = Finding::new(rank(cx, Rank::NotChecked), id::JUDGE, message);
    finding.detail.kind = HintKind::NotChecked;
    finding
}

fn broken(cx: &Context, violation: &Violation) -> Finding {
    let message = format!(
        "The {} breaks a rule of \"{}\": {}",
        cx.stage.as_str(),
        violation.rule_set,
        violation.rule
    );
    let mut finding = Finding::new(rank(cx, Rank::Deny), id::JUDGE, message);
    finding.detail.violation = Some(violation.clone());
    finding
}

fn rank(cx: &Context, when_blocking: Rank) -> Rank {
    if cx.policy.judge_mode(cx.stage) == Mode::Block {
        when_blocking
    } else {
        Rank::Hint
    }
}

/// A line for each side that is asked at the stage.
pub(super) fn describe(policy: &CallPolicy, stage: Stage) -> Vec<String> {
    let mut lines = Vec::new();
    for (side, judge) in policy.judges(stage) {
        let detail = match policy.judge_target(judge, stage) {
            Ok(target) => {
                let mut about = "prompts".to_owned();
                if stage == Stage::Answer {
                    about = format!("answers of {} or more words", judge.min_words);
                }
                if target.sees_prompt {
                    about += ", and shows it the conversation";
                }
                let count = target.rules.len();
                format!("{count} rule(s), asks \"{}\" about {about}", target.model)
            }
            Err(why) if stage == Stage::Prompt => format!("prompts are NOT CHECKED, since {why}"),
            Err(why) => format!("NOT CHECKED, since {why}"),
        };
        lines.push(format!("of {side}: {}, {detail}", judge.mode));
    }
    if lines.len() > 1 && policy.judge_mode(stage) == Mode::Block {
        lines.push("The strictest mode, block, decides for all.".to_owned());
    }
    lines
}
