//! The kinds that one stage of a call looks for, and who asks for each.

use super::detected::Detected;
use crate::check::interface::Context;
use crate::check::searched::{Latest, is_searched};
use crate::policy::{FilterAction, FilterRule};
use crate::secrets::{Detector, Kind};
use crate::transcript::About;
use crate::verdict::Stage;
use crate::wire::LaneKind;

pub(super) struct Search {
    pub(super) cx: Context,
    pub(super) latest: Latest,
    /// `None` if the call has no filters, and so uses the policy's own.
    detector: Option<Detector>,
    /// With this, nothing is searched: the kinds and their matches are those that models have found.
    pub(super) detected: Option<Box<Detected>>,
    /// The kinds before this index are those that every call masks.
    redacted_kinds: usize,
    /// Each kind's index with the number of a filter that finds it, and what that does at this stage.
    wishes: Vec<(usize, usize, FilterAction)>,
}

/// What the model itself writes is nobody's to get back, so there a placeholder is a mask.
pub(super) fn action_at(filter: FilterRule<'_>, stage: Stage) -> FilterAction {
    match filter.action {
        FilterAction::Placeholder if stage == Stage::Answer => FilterAction::Mask,
        action => action,
    }
}

impl Search {
    pub(super) fn new(cx: &Context) -> Self {
        let redacted = if cx.only_filters {
            &[]
        } else {
            cx.policy.snapshot.detector.kinds()
        };
        let mut search = Self {
            cx: cx.clone(),
            latest: Latest::ALL,
            detector: None,
            detected: None,
            redacted_kinds: redacted.len(),
            wishes: Vec::new(),
        };
        if !cx.only_filters && cx.policy.filters(cx.stage).next().is_none() {
            return search;
        }
        let mut kinds: Vec<Kind> = redacted.to_vec();
        for filter in cx.policy.filters(cx.stage) {
            for kind in &filter.compiled.kinds {
                let index = kinds
                    .iter()
                    .position(|known| known.is_same(kind))
                    .unwrap_or(kinds.len());
                if index == kinds.len() {
                    kinds.push(kind.clone());
                }
                search
                    .wishes
                    .push((index, filter.number, action_at(filter, cx.stage)));
            }
        }
        search.detector = Some(Detector::of(kinds));
        search
    }

    pub(super) fn of_detected(cx: &Context, detected: Detected) -> Self {
        let mut wishes = Vec::new();
        for filter in cx.policy.filters(cx.stage) {
            for (index, kind) in detected.kinds.iter().enumerate() {
                if filter.compiled.detected.iter().any(|(_, it)| it == kind) {
                    wishes.push((index, filter.number, action_at(filter, cx.stage)));
                }
            }
        }
        Self {
            cx: cx.clone(),
            latest: Latest::ALL,
            detector: None,
            detected: Some(Box::new(detected)),
            redacted_kinds: 0,
            wishes,
        }
    }

    pub(super) fn detector(&self) -> &Detector {
        self.detector
            .as_ref()
            .unwrap_or(&self.cx.policy.snapshot.detector)
    }

    pub(super) fn kind_name(&self, kind: usize) -> &str {
        match &self.detected {
            Some(detected) => &detected.kinds[kind],
            None => self.detector().kinds()[kind].name(),
        }
    }

    pub(super) fn has_filters(&self) -> bool {
        !self.wishes.is_empty()
    }

    pub(super) fn hides_values(&self) -> bool {
        self.has_action(|action| action == FilterAction::Placeholder)
    }

    pub(super) fn is_redacted(&self, kind: usize) -> bool {
        kind < self.redacted_kinds
    }

    /// The filters that find a kind, each with what it does at this stage.
    pub(super) fn filters_of(
        &self,
        kind: usize,
    ) -> impl Iterator<Item = (FilterRule<'_>, FilterAction)> {
        let own = self
            .wishes
            .iter()
            .filter(move |(wanted, ..)| *wanted == kind);
        own.filter_map(|&(_, number, action)| Some((self.filter(number)?, action)))
    }

    pub(super) fn filter(&self, number: usize) -> Option<FilterRule<'_>> {
        self.cx
            .policy
            .filters(self.cx.stage)
            .find(|filter| filter.number == number)
    }

    /// A model's arguments to a tool must stay functional, so they are read only by filters that do not mask.
    pub(super) fn reads(&self, about: &About<'_>) -> bool {
        match about.kind {
            _ if about.may_be_filtered() => true,
            LaneKind::Tool => {
                self.searches(about) && self.has_action(|action| action != FilterAction::Mask)
            }
            _ => self.hides_values(),
        }
    }

    /// Whether such a text may be changed, or stop the call.
    pub(super) fn guards(&self, about: &About<'_>) -> bool {
        about.tool.is_none()
            || (self.searches(about) && self.has_action(|action| action == FilterAction::Block))
    }

    /// Whether the filters that do not mask look at such a text.
    pub(super) fn searches(&self, about: &About<'_>) -> bool {
        is_searched(&self.cx.policy, self.cx.stage, about)
    }

    fn has_action(&self, wanted: impl Fn(FilterAction) -> bool) -> bool {
        self.wishes.iter().any(|&(.., action)| wanted(action))
    }
}
