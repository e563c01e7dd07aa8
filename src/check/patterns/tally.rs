//! Counts what was found and changed, by rule and kind. It never holds a value.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::search::Search;
use crate::check::searched::EARLIER_TURN;
use crate::finding::{Finding, Rank, id};
use crate::place::Place;
use crate::policy::{FilterAction, FilterRule};
use crate::transcript::About;

/// By a kind's index.
type Counts = BTreeMap<usize, usize>;

#[derive(Default)]
pub(super) struct Tally {
    /// By the number of a filter that does not mask.
    found: BTreeMap<usize, Counts>,
    /// The filters that found something outside a prompt's history.
    with_news: BTreeSet<usize>,
    /// By the number of a filter. `None` is what every call masks.
    changed: BTreeMap<Option<usize>, Counts>,
    /// Only with `Context::locates`.
    pub(super) places: Vec<Place>,
}

impl Tally {
    pub(super) fn note_found(
        &mut self,
        filter: usize,
        kind: usize,
        about: &About<'_>,
        is_latest: bool,
    ) {
        count(self.found.entry(filter).or_default(), kind, about);
        if is_latest {
            self.with_news.insert(filter);
        }
    }

    pub(super) fn note_changed(&mut self, filter: Option<usize>, kind: usize, about: &About<'_>) {
        count(self.changed.entry(filter).or_default(), kind, about);
    }

    /// `filter` is `None` for what every call masks.
    pub(super) fn note_place(
        &mut self,
        search: &Search,
        filter: Option<usize>,
        kind: usize,
        range: &Range<usize>,
    ) {
        if !search.cx.locates {
            return;
        }
        let mut place = Place::new(id::REDACTION, range.clone());
        place.kind = Some(search.kind_name(kind).to_owned());
        if let Some(filter) = filter.and_then(|number| search.filter(number)) {
            place.guardrail = id::FILTER;
            place.list = Some(filter.settings.name.clone());
        }
        self.places.push(place);
    }

    pub(super) fn found_count(&self) -> usize {
        self.found.values().map(BTreeMap::len).sum()
    }

    /// One for each filter that found something, in the order of the call's filters.
    pub(super) fn findings(&self, search: &Search) -> Vec<Finding> {
        let stage = search.cx.stage;
        let mut findings = Vec::new();
        for filter in search.cx.policy.filters(stage) {
            let Some(counts) = self.found.get(&filter.number) else {
                continue;
            };
            let rank = match filter.action {
                FilterAction::Retry if search.cx.policy.ignores_retry(stage) => continue,
                FilterAction::Retry => Rank::Retry,
                FilterAction::Approval => Rank::Approval,
                FilterAction::Report => Rank::Hint,
                _ => Rank::Deny,
            };
            let mut finding = about(search, Some(filter), rank, counts);
            let (name, kinds) = (&filter.settings.name, finding.detail.kinds.join(", "));
            let mut message = format!(
                "The {} contains what the filter \"{name}\" looks for: {kinds}.",
                stage.as_str()
            );
            if rank == Rank::Deny && !self.with_news.contains(&filter.number) {
                message = format!("{message} {EARLIER_TURN}");
            }
            if let Some(own) = &filter.settings.message {
                message = format!("{message} {own}");
            }
            finding.detail.message = message;
            finding.reply.clone_from(&filter.settings.message);
            findings.push(finding.with_feedback(filter.settings.feedback));
        }
        findings
    }

    /// One for each rule that changed something.
    pub(super) fn redactions(&self, search: &Search) -> Vec<Finding> {
        let mut redactions = Vec::new();
        for (filter, counts) in &self.changed {
            redactions.push(about(
                search,
                filter.and_then(|number| search.filter(number)),
                Rank::Hint,
                counts,
            ));
        }
        redactions
    }
}

/// Text that is read a second time counts only if nothing else does.
fn count(counts: &mut Counts, kind: usize, about: &About<'_>) {
    *counts.entry(kind).or_default() += usize::from(!about.is_read_again);
}

fn about(search: &Search, filter: Option<FilterRule<'_>>, rank: Rank, counts: &Counts) -> Finding {
    let guardrail = if filter.is_some() {
        id::FILTER
    } else {
        id::REDACTION
    };
    let mut finding = Finding::new(rank, guardrail, "");
    finding.detail.list = filter.map(|filter| filter.settings.name.clone());
    for (&kind, &count) in counts {
        *finding
            .counts
            .entry(search.kind_name(kind).to_owned())
            .or_default() += count.max(1);
    }
    finding.detail.kinds = finding.counts.keys().cloned().collect();
    finding
}
