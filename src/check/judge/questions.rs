//! Which side's judge is asked about which text.

use std::collections::HashSet;
use std::sync::Arc;

use super::ask::{Question, Subject};

use super::subjects;
use crate::io::fingerprint::Fingerprint;
use crate::policy::{CallPolicy, JudgeTarget};
use crate::remembered::{Digest, Remembered};
use crate::terms::has_words;
use crate::transcript::{Transcript, Turn};
use crate::verdict::Stage;

/// Turns share a question up to this many bytes, so that many short ones cost no call each.
const SHARED_BYTES: usize = 32 << 10;

pub(super) fn about_answer(policy: &CallPolicy, transcript: &Transcript) -> Vec<Question> {
    let subjects = subjects::of(policy, transcript);
    let mut questions = Vec::new();
    for (side, judge) in policy.judges(Stage::Answer) {
        for subject in &subjects {
            if has_words(&subject.text, judge.min_words) {
                questions.push(Question {
                    side,
                    subject: subject.clone(),
                    turns: Vec::new(),
                });
            }
        }
    }
    questions
}

/// Each side is asked about the turns that its judge has not passed before.
pub(super) fn about_prompt(
    policy: &CallPolicy,
    passed: &Remembered<()>,
    turns: &[Turn],
) -> Vec<Question> {
    let mut questions = Vec::new();
    if turns.is_empty() {
        return questions;
    }
    for (side, judge) in policy.judges(Stage::Prompt) {
        let question = |text, turns| Question {
            side,
            subject: Arc::new(Subject::new(text)),
            turns,
        };
        let Ok(target) = policy.judge_target(judge, Stage::Prompt) else {
            // Asking fails in the same way and says why, whatever has passed before.
            questions.push(question(String::new(), Vec::new()));
            continue;
        };
        let judging = digest_of_judging(policy, &target);
        let mut seen = HashSet::new();
        let mut text = String::new();
        let mut digests = Vec::new();
        for turn in turns {
            let digest = digest_of_turn(judging, turn);
            if passed.get(digest).is_some() || !seen.insert(digest) {
                continue;
            }
            if !text.is_empty() && text.len() + turn.text.len() > SHARED_BYTES {
                questions.push(question(
                    std::mem::take(&mut text),
                    std::mem::take(&mut digests),
                ));
            }
            if !text.is_empty() {
                text.push_str("\n\n");
            }
            text.push_str(&turn.text);
            digests.push(digest);
        }
        if !text.is_empty() {
            questions.push(question(text, digests));
        }
    }
    questions
}

/// The caller counts, so that a quick answer tells nobody what another has written.
fn digest_of_judging(policy: &CallPolicy, target: &JudgeTarget<'_>) -> Digest {
    let mut digest = Fingerprint::default();
    digest.add(policy.context.caller_id().unwrap_or_default());
    digest.add(&target.provider.url);
    digest.add(target.model);
    for (_, rule) in &target.rules {
        digest.add(rule);
    }
    digest.digest()
}

fn digest_of_turn(judging: Digest, turn: &Turn) -> Digest {
    let mut digest = Fingerprint::default();
    digest.add(judging);
    digest.add(&turn.text);
    digest.digest()
}
