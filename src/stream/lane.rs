//! One text of a body or a stream, and the edits to it.

use std::collections::VecDeque;
use std::ops::Range;

use super::tool::Tool;
use crate::secrets::{Detector, Mask};
use crate::text::{Text, TextKind};
use crate::wire::{Edit, LaneKey, LaneKind, Member, splice_text};

pub(super) struct Lane {
    pub(super) key: LaneKey,
    /// The text as the provider wrote it, from offset `base` on.
    pub(super) text: String,
    pub(super) base: usize,
    /// In order and without overlaps.
    pub(super) edits: VecDeque<Edit>,
    pub(super) tool: Tool,
    /// As in `Span`.
    pub(super) name: String,
    /// The first half of a surrogate pair whose second half may open the next span.
    pub(super) high_surrogate: Option<u16>,
}

impl Lane {
    pub(super) fn new(key: LaneKey) -> Self {
        Self {
            key,
            text: String::new(),
            base: 0,
            edits: VecDeque::new(),
            tool: Tool::default(),
            name: String::new(),
            high_surrogate: None,
        }
    }

    pub(super) fn end(&self) -> usize {
        self.base + self.text.len()
    }

    /// Tool arguments must stay functional, so they are never masked.
    pub(super) fn is_tool(&self) -> bool {
        self.key.kind == LaneKind::Tool
    }

    pub(super) fn mask(&mut self, secrets: Vec<Mask>) {
        self.edits
            .extend(secrets.into_iter().map(|Mask { range, with }| Edit {
                range,
                with: with.to_owned(),
            }));
    }

    /// Masks the secrets of a complete lane.
    pub(super) fn mask_whole(&mut self, detector: &Detector) {
        if !self.is_tool() {
            self.mask(detector.find_in_member(&self.name, &self.text));
        }
    }

    /// The edits inside `range`, relative to it. A replacement belongs to the range in which its edit starts.
    pub(super) fn edits_in(&self, range: Range<usize>) -> Vec<Edit> {
        let starts_here = |edit: &Edit| {
            range.contains(&edit.range.start)
                || (edit.range.start == range.end && range.end == self.end() && !range.is_empty())
        };
        let first = self
            .edits
            .partition_point(|edit| edit.range.end < range.start);
        let near = self
            .edits
            .range(first..)
            .take_while(|edit| edit.range.start <= range.end);
        near.filter(|edit| {
            starts_here(edit) || (edit.range.start < range.start && edit.range.end > range.start)
        })
        .map(|edit| Edit {
            range: edit.range.start.max(range.start) - range.start
                ..edit.range.end.min(range.end) - range.start,
            with: if starts_here(edit) {
                edit.with.clone()
            } else {
                String::new()
            },
        })
        .collect()
    }

    /// A stretch of the text as it will be delivered.
    pub(super) fn edited(&self, range: Range<usize>) -> String {
        let written = &self.text[range.start - self.base..range.end - self.base];
        if self.edits.is_empty() {
            written.to_owned()
        } else {
            splice_text(written, &self.edits_in(range))
        }
    }

    /// Has the lane deliver `new`, by one edit between what the two texts share at both ends.
    pub(super) fn replace(&mut self, new: &str) {
        let shared =
            |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| -> usize {
                a.zip(b)
                    .take_while(|(a, b)| a == b)
                    .map(|(c, _)| c.len_utf8())
                    .sum()
            };
        let start = shared(&mut self.text.chars(), &mut new.chars());
        let tail = shared(
            &mut self.text[start..].chars().rev(),
            &mut new[start..].chars().rev(),
        );
        self.edits = [Edit {
            range: start..self.text.len() - tail,
            with: new[start..new.len() - tail].to_owned(),
        }]
        .into();
    }

    /// Forgets what lies before `offset`.
    pub(super) fn trim(&mut self, offset: usize) {
        while self
            .edits
            .front()
            .is_some_and(|edit| edit.range.end <= offset)
        {
            self.edits.pop_front();
        }
        if offset - self.base > self.text.len() / 2 {
            self.text.drain(..offset - self.base);
            self.base = offset;
        }
    }

    /// The lane as checks see it: its text, or each string among a tool's arguments.
    pub(super) fn texts(&self, choice: usize) -> Vec<Text> {
        let text = |kind, text| Text {
            kind,
            choice,
            ..Text::new(self.key.role, text)
        };
        let kind = match self.key.kind {
            LaneKind::MaskOnly => return Vec::new(),
            LaneKind::Prose => TextKind::Prose,
            LaneKind::Refusal => TextKind::Refusal,
            LaneKind::Reasoning => TextKind::Reasoning,
            LaneKind::Auxiliary => TextKind::Other,
            LaneKind::Tool => {
                let (tool_name, hosted) = (Some(self.tool.name.as_str().into()), self.tool.hosted);
                let argument = |Member { name, value }| Text {
                    tool_name: Option::clone(&tool_name),
                    hosted,
                    name,
                    ..text(TextKind::ToolArgument, value)
                };
                return self
                    .tool
                    .arguments(&self.text)
                    .into_iter()
                    .map(argument)
                    .collect();
            }
        };
        vec![text(kind, self.edited(self.base..self.end()))]
    }
}
