//! Searches a stream for forbidden terms as it arrives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::findings::findings;
use crate::check::live::{LiveCheck, TextId};
use crate::check::searched::is_searched;
use crate::finding::Finding;
use crate::policy::CallPolicy;
use crate::terms::{Hit, Scanner, Term, Use};
use crate::transcript::{About, Edits, TextRef};
use crate::verdict::Stage;
use crate::wire::Edit;

pub(super) struct LiveTerms {
    policy: Arc<CallPolicy>,
    scanners: BTreeMap<TextId, Box<Scanner>>,
    found: BTreeSet<Term>,
}

impl LiveTerms {
    pub(super) fn new(policy: Arc<CallPolicy>) -> Self {
        Self {
            policy,
            scanners: BTreeMap::new(),
            found: BTreeSet::new(),
        }
    }
}

fn scan(
    policy: &CallPolicy,
    scanner: &mut Scanner,
    text: &str,
    end: bool,
    found: &mut BTreeSet<Term>,
) {
    let search = policy.search(Stage::Answer);
    let hit = &mut |Hit { term, .. }| {
        if term.usage == Use::Forbidden {
            found.insert(term);
        }
    };
    scanner.push(search, text, hit);
    if end {
        scanner.finish(search, hit);
    }
}

impl LiveCheck for LiveTerms {
    fn reads(&self, about: &About<'_>) -> bool {
        is_searched(&self.policy, Stage::Answer, about)
    }

    fn push(&mut self, id: TextId, _: &About<'_>, text: &str, end: bool) -> Vec<Edit> {
        scan(
            &self.policy,
            self.scanners.entry(id).or_default(),
            text,
            end,
            &mut self.found,
        );
        if end {
            self.scanners.remove(&id);
        }
        Vec::new()
    }

    fn settled(&self, id: TextId) -> usize {
        let search = self.policy.search(Stage::Answer);
        self.scanners
            .get(&id)
            .map_or(usize::MAX, |scanner| scanner.settled(search))
    }

    fn read_whole(&mut self, text: &TextRef<'_>, _: &mut Edits) {
        scan(
            &self.policy,
            &mut Scanner::default(),
            &text.text,
            true,
            &mut self.found,
        );
    }

    fn found_count(&self) -> usize {
        self.found.len()
    }

    fn findings(&self) -> Vec<Finding> {
        findings(&self.policy, Stage::Answer, &self.found, |_| false)
    }
}
