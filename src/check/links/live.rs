//! Applies link rules to a stream as it arrives.

use std::collections::BTreeMap;

use super::reader::Reader;
use super::tally::Tally;
use crate::check::interface::Context;
use crate::check::live::{LiveCheck, TextId};
use crate::finding::Finding;
use crate::policy::LinkAction;
use crate::transcript::{About, Edits, TextRef};
use crate::wire::{Edit, LaneKind};

/// Whether such a text is shown to a reader, and its links with it.
pub(super) fn is_shown(about: &About<'_>) -> bool {
    matches!(about.kind, LaneKind::Prose | LaneKind::Refusal)
}

pub(super) struct LiveLinks {
    cx: Context,
    /// Then no text waits.
    only_reports: bool,
    readers: BTreeMap<TextId, Box<Reader>>,
    tally: Tally,
}

impl LiveLinks {
    pub(super) fn new(cx: &Context) -> Self {
        let mut rules = cx.policy.link_rules();
        Self {
            cx: cx.clone(),
            only_reports: rules.all(|rule| rule.settings.action == LinkAction::Report),
            readers: BTreeMap::new(),
            tally: Tally::default(),
        }
    }
}

impl LiveCheck for LiveLinks {
    fn reads(&self, about: &About<'_>) -> bool {
        is_shown(about)
    }

    fn push(&mut self, id: TextId, _: &About<'_>, text: &str, end: bool) -> Vec<Edit> {
        let reader = self.readers.entry(id).or_default();
        let edits = reader.push(&self.cx, text, end, &mut self.tally);
        if end {
            self.readers.remove(&id);
        }
        edits
    }

    fn settled(&self, id: TextId) -> usize {
        match self.readers.get(&id) {
            Some(reader) if !self.only_reports => reader.settled(),
            _ => usize::MAX,
        }
    }

    fn read_whole(&mut self, text: &TextRef<'_>, edits: &mut Edits) {
        let masks = Reader::default().push(&self.cx, &text.text, true, &mut self.tally);
        edits.add(text, masks);
    }

    fn found_count(&self) -> usize {
        self.tally.found_count()
    }

    fn findings(&self) -> Vec<Finding> {
        self.tally.findings(&self.cx.policy)
    }

    fn redactions(&self) -> Vec<Finding> {
        self.tally.redactions(&self.cx.policy)
    }
}
