//! Which texts the rules that stop a call look at.

use crate::policy::CallPolicy;
use crate::text::Role;
use crate::transcript::{About, Transcript};
use crate::verdict::Stage;
use crate::wire::LaneKind;

/// Added to the message of a prompt that is stopped only for its history.
pub(super) const EARLIER_TURN: &str =
    "The cause is an earlier turn, so change that or begin a new conversation.";

pub(super) fn is_searched(policy: &CallPolicy, stage: Stage, about: &About<'_>) -> bool {
    match (stage, about.kind) {
        (_, LaneKind::MaskOnly) => false,
        // A system prompt may well name what is banned.
        (Stage::Prompt, _) => matches!(about.role, Role::User | Role::Tool),
        (_, LaneKind::Reasoning) => false,
        (_, LaneKind::Tool) => !policy.only_reads(about.tool_name()),
        _ => !policy.is_tool_step(),
    }
}

/// Tells the latest turns of a prompt, those after the model's last one, from its history.
#[derive(Clone, Copy)]
pub(super) struct Latest {
    /// Turns are numbered in the order of the body.
    last_of_the_model: Option<u64>,
}

impl Latest {
    /// Every text counts as one of the latest.
    pub(super) const ALL: Self = Self {
        last_of_the_model: None,
    };
    pub(super) fn of(transcript: &Transcript, stage: Stage) -> Self {
        let last_of_the_model = if stage == Stage::Prompt {
            transcript.last_turn_of_the_model()
        } else {
            None
        };
        Self { last_of_the_model }
    }

    pub(super) fn holds(self, about: &About<'_>) -> bool {
        self.last_of_the_model
            .is_none_or(|last| about.choice > last)
    }
}
