//! A text as checks read it, and the way back to its lane for their edits.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::edits;
use super::lane::{Lane, LaneId};
use super::tool::Tool;
use crate::text::Role;
use crate::wire::{
    Continuity, Edit, LaneKind, Leaf, LeafKind, Leaves, StringEditor, is_json, to_json,
};

/// A shorter key of letters and underscores is a plain name, and no text.
const PLAIN_KEY: usize = 24;
/// A shorter number holds nothing to mask.
const SHORTEST_NUMBER: usize = 4;

/// Each edit takes some 250 bytes until it is spliced. Past this many, those near each other become one.
const MANY_EDITS: usize = 4096;
/// A body may have eight times as many that stay apart, and one more for so many of its bytes.
const BYTES_PER_EDIT: usize = 64;

/// What a text is. Of a stream's text, this is known before the text itself.
#[derive(Clone, Copy)]
pub(crate) struct About<'a> {
    pub(crate) role: Role,
    pub(crate) kind: LaneKind,
    /// Tells apart the choices of an answer, or the turns of a prompt.
    pub(crate) choice: u64,
    /// The tool whose argument it is.
    pub(crate) tool: Option<&'a Tool>,
    /// It probably repeats or joins texts that are also read by themselves.
    pub(crate) is_read_again: bool,
}

impl About<'_> {
    /// Whether a filter may mask it. A model's arguments to a tool stay as they are; a caller's do not.
    pub(crate) fn may_be_filtered(&self) -> bool {
        self.tool.is_none() || self.role == Role::User
    }

    pub(crate) fn tool_name(&self) -> &str {
        self.tool.map_or("", |tool| &tool.name)
    }
}

/// One decoded text: a lane, a value in a lane of JSON, or adjacent blocks joined.
pub(crate) struct TextRef<'a> {
    pub(crate) about: About<'a>,
    pub(crate) text: Cow<'a, str>,
    /// The key of a value in JSON, which may tell that it is a credential.
    pub(crate) name: Cow<'a, str>,
    /// The same for adjacent blocks, which a reader sees joined.
    pub(crate) run: Option<LaneId>,
    place: Place<'a>,
}

enum Place<'a> {
    Lane(LaneId),
    /// A lane whose text is also read as part of another, whose edits may reach in between its own.
    SharedLane(LaneId),
    /// A string in the lane's `json`, whose inside is `written` from `start` on.
    String {
        lane: LaneId,
        json: &'a str,
        start: usize,
        written: &'a str,
    },
    Number {
        lane: LaneId,
        json: &'a str,
        range: Range<usize>,
    },
    /// Lanes one after another, each with its place in the joined text.
    Joined(Vec<(LaneId, Range<usize>)>),
}

impl<'a> TextRef<'a> {
    pub(crate) fn is_number(&self) -> bool {
        matches!(self.place, Place::Number { .. })
    }

    fn whole(id: LaneId, lane: &'a Lane) -> Self {
        let path = lane.tool.as_ref().and_then(|tool| tool.path.as_deref());
        Self {
            about: lane.about(),
            text: lane.current().into(),
            name: path.unwrap_or_default().into(),
            run: lane.run,
            place: if lane.run.is_some() || lane.shares_spans {
                Place::SharedLane(id)
            } else {
                Place::Lane(id)
            },
        }
    }

    pub(super) fn joined(blocks: &[(LaneId, &'a Lane)]) -> Self {
        let mut text = String::new();
        let mut places = Vec::new();
        for (id, lane) in blocks {
            let start = text.len();
            text.push_str(lane.current());
            places.push((*id, start..text.len()));
        }
        let (id, first) = blocks[0];
        Self {
            about: About {
                is_read_again: true,
                ..first.about()
            },
            text: text.into(),
            place: Place::Joined(places),
            ..Self::whole(id, first)
        }
    }

    /// Keys and numbers are only masked.
    fn leaf(id: LaneId, lane: &'a Lane, leaf: Leaf<'a>) -> Option<Self> {
        let Leaf {
            kind,
            name,
            written,
            start,
        } = leaf;
        let mut about = lane.about();
        if kind != LeafKind::String {
            let is_name = written
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
            let is_plain = match kind {
                LeafKind::Key => is_name && written.len() < PLAIN_KEY,
                _ => written.len() < SHORTEST_NUMBER,
            };
            if is_plain {
                return None;
            }
            about.kind = LaneKind::MaskOnly;
        }
        let json = lane.current();
        let place = match kind {
            LeafKind::Number => Place::Number {
                lane: id,
                json,
                range: start..start + written.len(),
            },
            _ => Place::String {
                lane: id,
                json,
                start,
                written,
            },
        };
        let text = Leaf::decode(written);
        Some(Self {
            about,
            text,
            name: Leaf::decode(name),
            run: None,
            place,
        })
    }
}

impl Lane {
    pub(crate) fn about(&self) -> About<'_> {
        About {
            role: self.key.role,
            kind: self.key.kind,
            choice: self.key.choice,
            tool: self.tool.as_deref(),
            is_read_again: self.key.continuity == Continuity::Repeat,
        }
    }

    /// The texts of a complete lane: itself, or the values in its JSON.
    pub(crate) fn texts(&self, id: LaneId) -> impl Iterator<Item = TextRef<'_>> {
        let text = self.current();
        // Arguments that do not parse are searched as they are, and rendering decodes their escapes.
        let has_values = match &self.tool {
            Some(tool) => tool.path.is_none() && is_json(text),
            None => self.is_json,
        };
        let mut whole = (!has_values).then(|| TextRef::whole(id, self));
        let mut leaves = Leaves::of(if has_values { text } else { "" });
        std::iter::from_fn(move || {
            if let Some(whole) = whole.take() {
                return (!whole.text.is_empty()).then_some(whole);
            }
            leaves.find_map(|leaf| TextRef::leaf(id, self, leaf).filter(|it| !it.text.is_empty()))
        })
    }
}

/// What one check wants changed, by lane.
#[derive(Default)]
pub(crate) struct Edits {
    pub(super) by_lane: BTreeMap<LaneId, Vec<Edit>>,
    count: usize,
}

impl Edits {
    /// Adds edits to `text`, which are in order and do not overlap.
    pub(crate) fn add(&mut self, text: &TextRef<'_>, edits: impl IntoIterator<Item = Edit>) {
        let mut string_editor = None;
        for edit in edits {
            // A range from a model or a guardrail may split a character.
            let range = text.text.floor_char_boundary(edit.range.start)
                ..text.text.ceil_char_boundary(edit.range.end);
            let edit = Edit { range, ..edit };
            match &text.place {
                Place::SharedLane(lane) => self.push(*lane, edit),
                Place::Lane(lane) => self.push_or_extend(*lane, &text.text, edit),
                Place::String {
                    lane,
                    json,
                    start,
                    written,
                } => {
                    let editor = string_editor
                        .get_or_insert_with(|| StringEditor::new(written.as_bytes(), *start));
                    self.push_or_extend(*lane, json, editor.written_edit(edit));
                }
                Place::Number { lane, json, range } => {
                    self.push_or_extend(
                        *lane,
                        json,
                        Edit {
                            range: range.clone(),
                            with: to_json(&edit.with),
                        },
                    );
                }
                Place::Joined(blocks) => self.spread(blocks, edit, text.about.role),
            }
        }
    }

    /// Has `text` read `new`.
    pub(crate) fn replace(&mut self, text: &TextRef<'_>, new: &str) {
        self.add(text, [edits::difference(&text.text, new)]);
    }

    fn spread(&mut self, blocks: &[(LaneId, Range<usize>)], edit: Edit, role: Role) {
        let first = blocks.partition_point(|(_, block)| block.end <= edit.range.start);
        for (lane, block) in &blocks[first..] {
            if block.start >= edit.range.end {
                break;
            }
            if let Some(mut share) = edits::share_of_edit(&edit, block.clone()) {
                // Providers refuse a prompt with an empty block.
                if share.with.is_empty()
                    && share.range.len() == block.len()
                    && role != Role::Assistant
                {
                    share.with = "***".to_owned();
                }
                self.push(*lane, share);
            }
        }
    }

    /// Whether there are so many that they would take many times the memory of a body of `size`.
    pub(crate) fn are_too_many(&self, size: usize) -> bool {
        self.count > 8 * MANY_EDITS + size / BYTES_PER_EDIT
    }

    /// Once there are very many edits, one that is near the last becomes part of that.
    fn push_or_extend(&mut self, lane: LaneId, lane_text: &str, edit: Edit) {
        if self.count >= MANY_EDITS
            && let Some(last) = self
                .by_lane
                .get_mut(&lane)
                .and_then(|edits| edits.last_mut())
            && edits::join_if_near(last, &edit, lane_text, 0)
        {
            return;
        }
        self.push(lane, edit);
    }

    fn push(&mut self, lane: LaneId, edit: Edit) {
        // Most lanes have one edit, and an empty `Vec` would make room for four.
        let edits = self.by_lane.entry(lane);
        edits.or_insert_with(|| Vec::with_capacity(1)).push(edit);
        self.count += 1;
    }
}
