//! Leads from a position in a derived text back to the source.

use std::ops::Range;

/// Holds an anchor only where the two texts drift apart, so plain text costs nothing.
#[derive(Default)]
pub(super) struct Offsets(Vec<Anchor>);

#[derive(Clone, Copy)]
struct Anchor {
    at: usize,
    source: usize,
}

impl Offsets {
    /// Says that what is about to be written at `at` comes from `source`.
    #[inline]
    pub(super) fn note(&mut self, at: usize, source: usize) {
        if self
            .0
            .last()
            .is_none_or(|last| last.source + (at - last.at) != source)
        {
            self.0.push(Anchor { at, source });
        }
    }

    pub(super) fn source_of(&self, at: usize) -> usize {
        let anchor = self.0[..self.after(at)].last();
        anchor.map_or(0, |anchor| anchor.source + (at - anchor.at))
    }

    /// Cuts `range` into the stretches that run in step with the source, each with its source offset.
    pub(super) fn stretches(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, usize)> {
        let inner = self.0[self.after(range.start)..]
            .iter()
            .take_while(move |anchor| anchor.at < range.end);
        let mut from = (range.start, self.source_of(range.start));
        inner
            .map(|anchor| (anchor.at, anchor.source))
            .chain([(range.end, 0)])
            .map(move |next| {
                let (at, source) = std::mem::replace(&mut from, next);
                (at..next.0, source)
            })
    }

    pub(super) fn truncate(&mut self, at: usize) {
        self.0
            .truncate(self.0.partition_point(|anchor| anchor.at < at));
    }

    /// Follows the derived text when it loses its first `count` bytes.
    pub(super) fn drop_front(&mut self, count: usize) {
        let Some(first) = self.after(count).checked_sub(1) else {
            return;
        };
        self.0[first] = Anchor {
            at: count,
            source: self.source_of(count),
        };
        self.0.drain(..first);
        for anchor in &mut self.0 {
            anchor.at -= count;
        }
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    fn after(&self, at: usize) -> usize {
        self.0.partition_point(|anchor| anchor.at <= at)
    }
}
