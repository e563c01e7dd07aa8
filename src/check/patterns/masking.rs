//! What becomes of one match.

use std::ops::Range;

use super::search::Search;
use super::tally::Tally;
use crate::check::placeholders::table::has_placeholder_form;
use crate::policy::{FilterAction, Turns};
use crate::secrets::{MASK, Match};
use crate::transcript::{About, join_overlaps};
use crate::wire::Edit;

/// The text around some matches.
pub(super) struct Around<'a> {
    pub(super) about: &'a About<'a>,
    /// The text from offset `base` on.
    pub(super) text: &'a str,
    pub(super) base: usize,
    /// The call's own placeholders in it, in order. They may look like anything, and are left alone.
    pub(super) placeholders: &'a [Range<usize>],
}

/// Who wants a match gone.
#[derive(Default)]
pub(super) struct Wishes {
    /// It is of a kind that every call masks.
    pub(super) redaction: bool,
    /// The first filter that masks it, by its number.
    pub(super) mask: Option<usize>,
    /// The filters that put a placeholder there.
    pub(super) placeholder: Vec<usize>,
}

impl Wishes {
    pub(super) fn is_empty(&self) -> bool {
        !self.redaction && self.mask.is_none() && self.placeholder.is_empty()
    }

    /// The filter that is credited with the change, if any is.
    pub(super) fn filter(&self) -> Option<usize> {
        self.mask.or(self.placeholder.first().copied())
    }
}

impl Around<'_> {
    fn get(&self, range: &Range<usize>) -> Option<&str> {
        self.text
            .get(range.start.checked_sub(self.base)?..range.end - self.base)
    }

    pub(super) fn touches_placeholder(&self, range: &Range<usize>) -> bool {
        !self.placeholders_in(range).is_empty()
    }

    fn placeholders_in(&self, range: &Range<usize>) -> &[Range<usize>] {
        let first = self
            .placeholders
            .partition_point(|it| it.end <= range.start);
        let end = self.placeholders.partition_point(|it| it.start < range.end);
        &self.placeholders[first..end.max(first)]
    }

    /// The masks of a match. Of one that holds placeholders, they cover what else it holds.
    pub(super) fn masks(&self, found: &Match) -> Vec<Edit> {
        let range = found.mask.range.clone();
        let placeholders = self.placeholders_in(&range);
        if placeholders.is_empty() {
            return vec![Edit {
                range,
                with: found.mask.with.to_owned(),
            }];
        }
        let mut masks = Vec::new();
        let mut start = range.start;
        for next in placeholders.iter().chain([&(range.end..range.end)]) {
            let rest = start..next.start;
            if !rest.is_empty()
                && self
                    .get(&rest)
                    .is_none_or(|text| text.contains(char::is_alphanumeric))
            {
                masks.push(Edit {
                    range: rest,
                    with: MASK.to_owned(),
                });
            }
            start = next.end;
        }
        masks
    }
}

/// Notes a match for the filters that do not mask, and says who wants it changed.
pub(super) fn wishes(
    search: &Search,
    around: &Around<'_>,
    found: &Match,
    tally: &mut Tally,
) -> Wishes {
    let about = around.about;
    let mut wishes = Wishes::default();
    let value = around.get(&found.value);
    let lies_in_placeholder =
        around.touches_placeholder(&found.mask.range) && around.masks(found).is_empty();
    if lies_in_placeholder
        || value.is_some_and(|value| has_placeholder_form(&search.cx.policy, value))
    {
        return wishes;
    }
    wishes.redaction = search.is_redacted(found.kind) && about.tool.is_none();
    for (filter, action) in search.filters_of(found.kind) {
        if value.is_some_and(|value| filter.compiled.allows(value)) {
            continue;
        }
        match action {
            FilterAction::Placeholder => wishes.placeholder.push(filter.number),
            FilterAction::Mask if about.may_be_filtered() => {
                wishes.mask = wishes.mask.or(Some(filter.number))
            }
            FilterAction::Mask => {}
            _ => {
                let is_latest = search.latest.holds(about);
                if search.searches(about) && (is_latest || filter.settings.turns != Turns::Latest) {
                    tally.note_found(filter.number, found.kind, about, is_latest);
                    tally.note_place(search, Some(filter.number), found.kind, &found.value);
                }
            }
        }
    }
    wishes
}

/// The edits that mask these matches, in order and without overlaps.
pub(super) fn mask(
    search: &Search,
    around: &Around<'_>,
    matches: &[Match],
    tally: &mut Tally,
) -> Vec<Edit> {
    let mut edits = Vec::new();
    for found in matches {
        let wishes = wishes(search, around, found, tally);
        if !wishes.is_empty() {
            tally.note_changed(wishes.filter(), found.kind, around.about);
            tally.note_place(search, wishes.filter(), found.kind, &found.mask.range);
            edits.extend(around.masks(found));
        }
    }
    join_overlaps(&mut edits);
    edits
}
