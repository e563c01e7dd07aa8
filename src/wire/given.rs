//! Texts that an application hands over itself, with no dialect around them.

use bytes::Bytes;

use super::event::{Event, LaneKey, LaneKind, Piece, Slot, Span};
use crate::text::{Role, Text, TextKind};
use crate::verdict::Stage;

impl Event {
    /// One lane for each text, in their order. In a prompt each is a turn.
    pub(crate) fn of_texts(stage: Stage, texts: Vec<Text>) -> Self {
        let mut event = Self::default();
        let mut model_turn = None;
        let mut answered_turn = None;
        for (position, text) in (1..).zip(texts) {
            let lane = lane_of(stage, position, &text);
            match lane.role {
                Role::Assistant => model_turn = Some(lane),
                Role::User | Role::Tool => answered_turn = model_turn,
                _ => {}
            }
            if lane.kind == LaneKind::Tool {
                let name = text.tool_name().unwrap_or_default();
                event.spans.push(Span {
                    piece: Piece::Name { hosted: false },
                    ..Span::new(lane, name, Slot::Nowhere)
                });
            }
            event.spans.push(Span::new(lane, text.text, Slot::Nowhere));
        }
        if let Some(turn) = answered_turn {
            // As in a body, an empty span marks where the prompt's history ends.
            let mark = turn.of_kind(LaneKind::MaskOnly);
            event.spans.push(Span::new(mark, "", Slot::Nowhere));
        }
        event
    }

    /// The next piece of an answer that is plain text.
    pub(crate) fn of_delta(text: &str) -> Self {
        let mut event = Self::blank(Bytes::copy_from_slice(text.as_bytes()));
        event.plain(LaneKey::ANSWER, text, 0..text.len(), "\n");
        event
    }
}

fn lane_of(stage: Stage, position: u64, text: &Text) -> LaneKey {
    if stage == Stage::Prompt {
        let turn = LaneKey::SETTING.with_choice(position);
        if text.kind == TextKind::ToolArgument {
            return LaneKey {
                role: Role::Assistant,
                ..turn.of_kind(LaneKind::EarlierCall)
            };
        }
        return LaneKey {
            role: text.role,
            ..turn
        };
    }
    let kind = match text.kind {
        TextKind::Prose => LaneKind::Prose,
        TextKind::Refusal => LaneKind::Refusal,
        TextKind::Reasoning => LaneKind::Reasoning,
        TextKind::ToolArgument => LaneKind::Tool,
        TextKind::Other => LaneKind::Auxiliary,
    };
    LaneKey::ANSWER.single().with_item(position).of_kind(kind)
}
