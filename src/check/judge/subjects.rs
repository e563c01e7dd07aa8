//! The texts that are judged.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::ask::Subject;
use crate::policy::CallPolicy;
use crate::text::Role;
use crate::transcript::{Choice, Transcript, Turn};
use crate::wire::{LaneKind, Leaf, LeafKind, Leaves};

/// Each choice's finished text, or in a tool step the arguments of its writing calls.
pub(super) fn of(policy: &CallPolicy, transcript: &Transcript) -> Vec<Arc<Subject>> {
    let texts = if policy.is_tool_step() {
        writes(policy, transcript)
    } else {
        finished_texts(policy, transcript)
    };
    let mut seen = HashSet::new();
    let mut subjects = Vec::new();
    for text in texts {
        if !text.trim().is_empty() && seen.insert(text.clone()) {
            subjects.push(Arc::new(Subject::new(text)));
        }
    }
    subjects
}

/// A prompt's turns of every role, as a judge may read them.
pub(crate) fn conversation(policy: &CallPolicy, prompt: &Transcript) -> Vec<Turn> {
    prompt.turns(policy.has_messages, |key, argument| {
        policy.snapshot.detector.mask_member(key, argument)
    })
}

/// A prompt's user turns and tool results.
pub(super) fn turns(policy: &CallPolicy, prompt: &Transcript) -> Vec<Turn> {
    let mut turns = conversation(policy, prompt);
    turns.retain(|turn| matches!(turn.role, Role::User | Role::Tool));
    turns
}

/// Whether some side's judge is not asked about the answer, for its `min_words`.
#[cfg(feature = "cli")]
pub(crate) fn is_too_short(policy: &CallPolicy, transcript: &Transcript) -> bool {
    let subjects = of(policy, transcript);
    let mut judges = policy.judges(crate::verdict::Stage::Answer);
    judges.any(|(_, judge)| {
        !subjects
            .iter()
            .any(|it| crate::terms::has_words(&it.text, judge.min_words))
    })
}

fn writes(policy: &CallPolicy, transcript: &Transcript) -> Vec<String> {
    let mut by_choice: BTreeMap<u64, String> = BTreeMap::new();
    for text in transcript.texts() {
        if text.about.kind == LaneKind::Tool && !policy.only_reads(text.about.tool_name()) {
            add_value(
                policy,
                by_choice.entry(text.about.choice).or_default(),
                &text.name,
                &text.text,
            );
        }
    }
    by_choice.into_values().collect()
}

fn finished_texts(policy: &CallPolicy, transcript: &Transcript) -> Vec<String> {
    let mut texts = Vec::new();
    for choice in Choice::all(transcript)
        .into_values()
        .filter(|choice| !choice.calls_a_tool)
    {
        let Some(json) = choice.as_json() else {
            texts.push(choice.prose);
            continue;
        };
        let mut values = String::new();
        for leaf in Leaves::of(json).filter(|leaf| leaf.kind == LeafKind::String) {
            add_value(
                policy,
                &mut values,
                &Leaf::decode(leaf.name),
                &Leaf::decode(leaf.written),
            );
        }
        texts.push(values);
    }
    texts
}

/// Adds a line. Arguments reach their tool unmasked, but not the judge.
fn add_value(policy: &CallPolicy, text: &mut String, name: &str, value: &str) {
    if !text.is_empty() {
        text.push('\n');
    }
    text.push_str(&policy.snapshot.detector.mask_member(name, value));
}
