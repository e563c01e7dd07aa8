//! A complete transcript as the texts that checks see, and the way back for their redactions.

use std::collections::{BTreeMap, HashMap};

use super::transcript::{LaneId, Transcript};
use crate::policy::CallPolicy;
use crate::text::{Role, Text, TextKind};
use crate::verdict::Stage;
use crate::wire::{Continuity, LaneKind};

/// Whether forbidden terms are searched in a text.
pub(crate) fn is_searched(scope: &CallPolicy, stage: Stage, text: &Text) -> bool {
    match (stage, text.kind) {
        // A system prompt may well name what is banned.
        (Stage::Prompt, _) => matches!(text.role, Role::User | Role::Tool),
        (_, TextKind::Reasoning) => false,
        (_, TextKind::ToolArgument) => !scope.only_reads(text.tool_name().unwrap_or_default()),
        _ => !scope.is_tool_step(),
    }
}

pub(crate) struct View {
    pub(crate) texts: Vec<Text>,
    /// The lane of each text.
    lanes: Vec<LaneId>,
    /// For a lane, those that repeat it. Checks do not see them, and they are redacted alike.
    copies: HashMap<LaneId, Vec<LaneId>>,
}

impl Transcript {
    pub(crate) fn view(&self) -> View {
        let mut view = View {
            texts: Vec::new(),
            lanes: Vec::new(),
            copies: HashMap::new(),
        };
        let has_copies = self
            .lanes
            .values()
            .any(|lane| lane.key.continuity == Continuity::Repeat);
        let mut originals = HashMap::new();
        // Each choice's number, and its run of adjacent blocks if that can be continued.
        let mut choices: BTreeMap<u64, (usize, Option<usize>)> = BTreeMap::new();
        for (&id, lane) in &self.lanes {
            if has_copies {
                let original = *originals
                    .entry((lane.key.kind, &lane.text, &lane.tool))
                    .or_insert(id);
                if original != id && lane.key.continuity == Continuity::Repeat {
                    view.copies.entry(original).or_default().push(id);
                    continue;
                }
            }
            let count = choices.len();
            let (choice, open) = choices.entry(lane.key.choice).or_insert((count, None));
            if matches!(lane.key.kind, LaneKind::Tool | LaneKind::Reasoning) {
                *open = None;
            }
            let run = lane.key.joins.then(|| *open.get_or_insert(id));
            view.texts.extend(
                lane.texts(*choice)
                    .into_iter()
                    .map(|text| Text { run, ..text }),
            );
            view.lanes.resize(view.texts.len(), id);
        }
        view
    }

    /// Replaces the view's text at `position`. False if there is none that may change.
    pub(crate) fn redact(&mut self, view: &mut View, position: usize, new: String) -> bool {
        let Some(text) = view
            .texts
            .get_mut(position)
            .filter(|text| text.kind != TextKind::ToolArgument)
        else {
            return false;
        };
        let original = view.lanes[position];
        for id in view
            .copies
            .get(&original)
            .into_iter()
            .flatten()
            .chain([&original])
        {
            self.lanes.entry(*id).and_modify(|lane| lane.replace(&new));
        }
        text.text = new;
        self.edited = true;
        true
    }
}
