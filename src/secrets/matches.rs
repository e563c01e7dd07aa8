//! What was found, and how overlapping finds are put together.

use std::ops::Range;

use super::json_numbers::Number;
use super::mask::{Mask, join_overlaps};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Match {
    /// An index into `Detector::kinds`.
    pub(crate) kind: usize,
    /// The whole value, with a telling prefix such as `ghp_`, but without a lead such as `PASSWORD=` or `Bearer`.
    pub(crate) value: Range<usize>,
    /// It spares the telling prefix. If the value stands in a JSON number, it covers that number and has quotes.
    pub(crate) mask: Mask,
}

impl Match {
    /// The value and the mask together.
    pub(super) fn span(&self) -> Range<usize> {
        cover(&self.value, &self.mask.range)
    }

    /// Makes a string of the JSON number in which the mask stands, if it is one of these.
    pub(super) fn quote_number(&mut self, numbers: &[Number]) {
        let at = numbers.partition_point(|number| number.range.end < self.mask.range.end);
        if let Some(number) = numbers.get(at)
            && number.range.start <= self.mask.range.start
        {
            self.mask = Mask {
                range: number.range.clone(),
                with: number.mask(),
            };
        }
    }
}

fn cover(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// Makes one of the matches of a kind that overlap, and sorts all by their start.
pub(super) fn put_in_order(matches: &mut Vec<Match>) {
    matches.sort_unstable_by_key(|found| {
        (
            found.kind,
            found.span().start,
            found.span().end,
            found.mask.range.start,
        )
    });
    matches.dedup_by(|later, earlier| {
        let overlaps = later.kind == earlier.kind && later.span().start < earlier.span().end;
        if overlaps {
            earlier.value = cover(&earlier.value, &later.value);
            earlier.mask.range = cover(&earlier.mask.range, &later.mask.range);
        }
        overlaps
    });
    matches.sort_unstable_by_key(|found| (found.value.start, found.kind));
}

/// What to mask, in order and without overlaps.
#[inline]
pub(super) fn masks(matches: Vec<Match>) -> Vec<Mask> {
    if matches.is_empty() {
        return Vec::new();
    }
    let mut masks = matches.into_iter().map(|found| found.mask).collect();
    join_overlaps(&mut masks);
    masks
}
