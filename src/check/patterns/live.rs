//! Masks and filters a stream as it arrives.

use std::collections::BTreeMap;

use super::scanner::{Scanner, mask_whole};
use super::search::Search;
use super::tally::Tally;
use crate::check::interface::Context;
use crate::check::live::{LiveCheck, TextId};
use crate::finding::Finding;
use crate::transcript::{About, Edits, TextRef};
use crate::wire::Edit;

pub(super) struct LivePatterns {
    search: Search,
    scanners: BTreeMap<TextId, Box<Scanner>>,
    tally: Tally,
}

impl LivePatterns {
    pub(super) fn new(cx: &Context) -> Self {
        Self {
            search: Search::new(cx),
            scanners: BTreeMap::new(),
            tally: Tally::default(),
        }
    }
}

impl LiveCheck for LivePatterns {
    fn reads(&self, about: &About<'_>) -> bool {
        self.search.reads(about)
    }

    fn guards(&self, about: &About<'_>) -> bool {
        self.search.guards(about)
    }

    fn push(&mut self, id: TextId, about: &About<'_>, text: &str, end: bool) -> Vec<Edit> {
        let scanner = self.scanners.entry(id).or_default();
        let edits = scanner.push(&self.search, about, text, end, &mut self.tally);
        if end {
            self.scanners.remove(&id);
        }
        edits
    }

    fn settled(&self, id: TextId) -> usize {
        self.scanners
            .get(&id)
            .map_or(usize::MAX, |scanner| scanner.settled())
    }

    fn read_whole(&mut self, text: &TextRef<'_>, edits: &mut Edits) {
        mask_whole(&self.search, text, &mut self.tally, edits);
    }

    fn let_words_go(&mut self, id: TextId) -> bool {
        self.scanners
            .get_mut(&id)
            .is_some_and(|scanner| scanner.let_words_go(&self.search))
    }

    fn found_count(&self) -> usize {
        self.tally.found_count()
    }

    fn findings(&self) -> Vec<Finding> {
        self.tally.findings(&self.search)
    }

    fn redactions(&self) -> Vec<Finding> {
        self.tally.redactions(&self.search)
    }
}
