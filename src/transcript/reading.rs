//! The ways in which checks read a complete transcript.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use super::lane::{Lane, LaneId};
use super::queue::Transcript;
use super::text_ref::{About, Edits, TextRef};
use super::tool_call::ToolCallRef;
use crate::text::{Role, Text, TextKind};
use crate::wire::LaneKind;

/// A reviewer gets this many texts one by one, and as many more by turn. The rest come by role.
const MANY_TEXTS: usize = 5000;

impl Transcript {
    /// Says that no event will follow, and finds the copies and the runs of adjacent blocks.
    pub(crate) fn finish(&mut self) {
        if std::mem::replace(&mut self.is_finished, true) {
            return;
        }
        self.find_copies();
        // Each choice's first block, as long as its run can go on.
        let mut open: BTreeMap<u64, LaneId> = BTreeMap::new();
        let mut runs: BTreeMap<LaneId, Vec<LaneId>> = BTreeMap::new();
        for id in self.lanes.ids() {
            let lane = &mut self.lanes[id];
            if lane.copy_of.is_some() {
                continue;
            }
            lane.complete();
            if matches!(lane.key.kind, LaneKind::Tool | LaneKind::Reasoning) {
                open.remove(&lane.key.choice);
            } else if lane.key.joins {
                let first = *open.entry(lane.key.choice).or_insert(id);

                if first != id {
                    runs.entry(first).or_insert_with(|| vec![first]).push(id);
                }
            }
        }
        for (&first, members) in &runs {
            for &id in members {
                self.lanes[id].run = Some(first);
            }
        }
        self.runs = runs.into_values().collect();
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub(super) fn originals(&self) -> impl Iterator<Item = (LaneId, &Lane)> {
        self.lanes.iter().filter(|(_, lane)| lane.copy_of.is_none())
    }

    /// Every text, in the order of the body.
    pub(crate) fn texts(&self) -> impl Iterator<Item = TextRef<'_>> {
        self.originals().flat_map(|(id, lane)| lane.texts(id))
    }

    /// Every text that is `wanted`, and then each run of adjacent ones joined.
    pub(crate) fn apart_and_joined(
        &self,
        wanted: impl Fn(&About<'_>) -> bool + Copy,
    ) -> impl Iterator<Item = TextRef<'_>> {
        let lanes = self
            .originals()
            .filter(move |(_, lane)| wanted(&lane.about()));
        let apart = lanes
            .flat_map(|(id, lane)| lane.texts(id))
            .filter(move |text| wanted(&text.about));
        let runs = self
            .runs
            .iter()
            .filter(move |run| wanted(&self.lanes[run[0]].about()));
        apart.chain(runs.map(|run| {
            let blocks: Vec<_> = run.iter().map(|&id| (id, &self.lanes[id])).collect();
            TextRef::joined(&blocks)
        }))
    }

    /// The number of a prompt's last turn of the model that has been answered.
    pub(crate) fn last_turn_of_the_model(&self) -> Option<u64> {
        let is_mark =
            |lane: &Lane| lane.key.role == Role::Assistant && lane.key.kind == LaneKind::MaskOnly;
        let (_, mark) = self
            .lanes
            .iter()
            .filter(|(_, lane)| is_mark(lane) && lane.end() == 0)
            .last()?;
        Some(mark.key.choice)
    }

    /// Each tool call, in the order of the body.
    pub(crate) fn tool_calls(&self) -> impl Iterator<Item = ToolCallRef<'_>> {
        self.originals().filter_map(|(_, lane)| lane.tool_call())
    }

    /// The texts as custom guardrails get them.
    pub(crate) fn to_texts(&self) -> Vec<Text> {
        let mut texts = Vec::new();
        let mut groups = HashMap::new();
        let tools = self.tools_of_results();
        self.visit_public(|id, about, text| {
            let text = text.map_or("", |it| &it.text);
            texts.push(Text {
                result_of: tools.get(&id).cloned(),
                ..public_text(about, text, &mut groups)
            });
        });
        texts
    }

    /// The texts as a reviewer gets them, with what `mask` makes of each tool's argument and its key.
    ///
    /// Each takes some 300 bytes to save, so past a number that nobody reads they are joined as lines.
    pub(crate) fn to_review(
        &self,
        mask: impl for<'t> Fn(&str, &'t str) -> Cow<'t, str>,
    ) -> Vec<Text> {
        let mut texts: Vec<Text> = Vec::new();
        let mut groups = HashMap::new();
        let mut joined: HashMap<_, usize> = HashMap::new();
        self.visit_public(|_, about, text| {
            let text = match text {
                Some(it) if about.kind == LaneKind::Tool => mask(&it.name, &it.text),
                Some(it) => Cow::Borrowed(&*it.text),
                None => Cow::Borrowed(""),
            };
            if texts.len() >= MANY_TEXTS {
                let turn = (texts.len() < 2 * MANY_TEXTS).then_some(about.choice);
                let key = (turn, about.role, about.kind, about.tool_name().to_owned());
                let at = *joined.entry(key).or_insert(texts.len());
                if let Some(known) = texts.get_mut(at) {
                    known.text.push('\n');
                    known.text.push_str(&text);
                    return;
                }
            }
            texts.push(public_text(about, &text, &mut groups));
        });
        texts
    }

    /// The edits that put new texts at these positions of `to_texts`, unless one of them may not change.
    pub(crate) fn replacing(&self, changes: &BTreeMap<usize, String>) -> Option<Edits> {
        let mut edits = Edits::default();
        let (mut position, mut replaced) = (0, 0);
        self.visit_public(|_, about, text| {
            if let (Some(new), Some(text), None) = (changes.get(&position), text, about.tool) {
                edits.replace(text, new);
                replaced += 1;
            }
            position += 1;
        });
        (replaced == changes.len()).then_some(edits)
    }

    /// A call to a tool that has no string among its arguments is visited without a text.
    fn visit_public(&self, mut visit: impl FnMut(LaneId, About<'_>, Option<&TextRef<'_>>)) {
        for (id, lane) in self.originals() {
            let mut has_text = false;
            for text in lane.texts(id).filter(|text| is_public(text.about.kind)) {
                visit(id, text.about, Some(&text));
                has_text = true;
            }
            if !has_text && !lane.about().tool_name().is_empty() {
                visit(id, lane.about(), None);
            }
        }
    }
}

/// `groups` numbers the choices or turns in the order in which they come.
fn public_text(about: About<'_>, text: &str, groups: &mut HashMap<u64, usize>) -> Text {
    let next_group = groups.len();
    let kind = match about.kind {
        LaneKind::Prose => TextKind::Prose,
        LaneKind::Refusal => TextKind::Refusal,
        LaneKind::Reasoning => TextKind::Reasoning,
        LaneKind::Tool => TextKind::ToolArgument,
        _ => TextKind::Other,
    };
    Text {
        kind,
        choice: *groups.entry(about.choice).or_insert(next_group),
        tool_name: about.tool.map(|tool| tool.name.as_str().into()),
        ..Text::new(about.role, text)
    }
}

fn is_public(kind: LaneKind) -> bool {
    !matches!(kind, LaneKind::MaskOnly | LaneKind::EarlierCall)
}
