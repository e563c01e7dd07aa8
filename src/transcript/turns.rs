//! A prompt's texts by turn, as judges need them.

use std::borrow::Cow;

use super::lane::Lane;
use super::queue::Transcript;
use crate::text::Role;
use crate::wire::{LaneKind, Leaf, Leaves};

pub(crate) struct Turn {
    pub(crate) role: Role,
    pub(crate) text: String,
    /// It follows the model's last turn.
    pub(crate) is_latest: bool,
}

impl Transcript {
    /// The turns that hold text, with what `mask` makes of each tool's argument and its key.
    /// The request's settings are no turn. With `all_are_arguments`, every text counts as an argument.
    pub(crate) fn turns(
        &self,
        all_are_arguments: bool,
        mask: impl for<'t> Fn(&str, &'t str) -> Cow<'t, str>,
    ) -> Vec<Turn> {
        let last_of_the_model = self.last_turn_of_the_model();
        let mut turns: Vec<Turn> = Vec::new();
        let mut previous: Option<&Lane> = None;
        for (_, lane) in self.originals() {
            let key = lane.key;
            let is_said = !matches!(key.kind, LaneKind::MaskOnly | LaneKind::EarlierCall);
            if !is_said || key.role == Role::Other {
                continue;
            }
            let text = readable(lane, all_are_arguments || lane.tool.is_some(), &mask);
            let same_turn =
                previous.filter(|it| (it.key.choice, it.key.role) == (key.choice, key.role));
            if let (Some(previous), Some(turn)) = (same_turn, turns.last_mut()) {
                let is_adjacent = lane.run.is_some() && lane.run == previous.run;
                if !is_adjacent {
                    turn.text.push('\n');
                }
                turn.text.push_str(&text);
            } else {
                turns.push(Turn {
                    role: key.role,
                    text,
                    is_latest: last_of_the_model.is_none_or(|last| key.choice > last),
                });
            }
            previous = Some(lane);
        }
        turns.retain(|turn| !turn.text.trim().is_empty());
        turns
    }
}

/// JSON keeps its keys and its shape but loses its escapes, so that a passage can be quoted from it.
fn readable(
    lane: &Lane,
    is_call: bool,
    mask: &impl for<'t> Fn(&str, &'t str) -> Cow<'t, str>,
) -> String {
    let written = lane.current();
    if !lane.is_json && is_call {
        return mask("", written).into_owned();
    }
    if !lane.is_json {
        return written.to_owned();
    }
    let mut text = String::new();
    let mut copied = 0;
    for leaf in Leaves::of(written) {
        text.push_str(&written[copied..leaf.start]);
        let value = Leaf::decode(leaf.written);
        if is_call {
            text.push_str(&mask(&Leaf::decode(leaf.name), &value));
        } else {
            text.push_str(&value);
        }
        copied = leaf.start + leaf.written.len();
    }
    text + &written[copied..]
}
