//! What is known of a tool call besides the text of its lane.

use std::collections::BTreeMap;

use crate::wire::{Member, string_members};

#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Tool {
    pub(super) name: String,
    pub(super) hosted: bool,
    /// Arguments that came as JSON values, not as JSON in the lane's text.
    values: Vec<Member>,
    /// Arguments that come in fragments, by their place in the call.
    fragmented: BTreeMap<u64, Member>,
}

impl Tool {
    /// A name may come in pieces, or again with every piece of the arguments.
    pub(super) fn add_name(&mut self, piece: &str, hosted: bool) {
        self.hosted |= hosted;
        if self.name != piece {
            self.name.push_str(piece);
        }
    }

    pub(super) fn add_value(&mut self, value: Member) {
        self.values.push(value);
    }

    pub(super) fn add_fragment(&mut self, place: u64, Member { name, value }: Member) {
        self.fragmented
            .entry(place)
            .or_insert(Member {
                name,
                value: String::new(),
            })
            .value
            .push_str(&value);
    }

    pub(super) fn forget_arguments(&mut self) {
        self.values.clear();
        self.fragmented.clear();
    }

    /// The strings among the arguments, of which `written` is the lane's text. A call without any has an empty one.
    pub(super) fn arguments(&self, written: &str) -> Vec<Member> {
        // What does not parse is searched as it is, and rendering decodes its escapes.
        let unparsed = || {
            vec![Member {
                name: String::new(),
                value: written.to_owned(),
            }]
        };
        let mut arguments = string_members(written).unwrap_or_else(unparsed);
        arguments.extend(self.values.iter().chain(self.fragmented.values()).cloned());
        arguments.retain(|argument| !argument.value.is_empty());
        // Some servers send a blank call beside every text. It calls nothing.
        if arguments.is_empty() && !self.name.is_empty() {
            arguments.push(Member::default());
        }
        arguments
    }
}
