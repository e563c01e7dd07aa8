//! The scanners of one growing lane, and how much of it they have cleared.

use std::collections::VecDeque;

use super::lane::Lane;
use crate::secrets::{self, Detector};
use crate::terms::{self, Hit, Search};

/// Searches the blocks of one choice as the single text that a reader sees.
#[derive(Default)]
pub(super) struct Joined {
    scanner: terms::Scanner,
    /// The length of the runs of blocks that have ended.
    base: usize,
}

impl Joined {
    pub(super) fn finish(&mut self, search: Search<'_>, hit: &mut dyn FnMut(Hit)) {
        self.base += self.scanner.fed();
        self.scanner.finish(search, hit);
    }
}

/// The end of a span: in the lane, in its masked text, and in the choice's joined text.
struct Mark {
    raw: usize,
    masked: usize,
    joined: usize,
}

#[derive(Default)]
pub(super) struct Watch {
    secrets: secrets::Scanner,
    /// It reads the masked text, as it would in a whole answer.
    terms: terms::Scanner,
    /// How far the lane has gone to each scanner.
    scanned: usize,
    searched: usize,
    /// The ends of the spans that have not gone to the term scanner yet.
    span_ends: VecDeque<usize>,
    marks: VecDeque<Mark>,
    cleared: usize,
    ended: bool,
}

/// Where a lane's masked text goes.
pub(super) struct Terms<'a> {
    pub(super) search: Search<'a>,
    pub(super) joined: Option<&'a mut Joined>,
    pub(super) hit: &'a mut dyn FnMut(Hit),
}

impl Watch {
    pub(super) fn add_span(&mut self, end: usize) {
        self.span_ends.push_back(end);
    }

    /// Scans what the lane has gained. With `end`, it will gain no more.
    pub(super) fn advance(
        &mut self,
        lane: &mut Lane,
        detector: &Detector,
        mut terms: Option<Terms<'_>>,
        end: bool,
    ) {
        let secrets = self
            .secrets
            .push(detector, &lane.text[self.scanned - lane.base..], end);
        lane.mask(secrets);
        self.scanned = lane.end();
        let settled = self.secrets.settled();
        while let Some(&span_end) = self.span_ends.front() {
            let to = span_end.min(settled);
            if let Some(Terms {
                search,
                joined,
                hit,
            }) = terms.as_mut().filter(|_| to > self.searched)
            {
                let masked = lane.edited(self.searched..to);
                self.terms.push(*search, &masked, hit);
                joined
                    .iter_mut()
                    .for_each(|joined| joined.scanner.push(*search, &masked, hit));
            }
            self.searched = to;
            if to < span_end {
                break;
            }
            let joined = terms
                .as_ref()
                .and_then(|terms| terms.joined.as_ref())
                .map_or(0, |it| it.base + it.scanner.fed());
            self.marks.push_back(Mark {
                raw: to,
                masked: self.terms.fed(),
                joined,
            });
            self.span_ends.pop_front();
        }
        if end {
            terms
                .into_iter()
                .for_each(|terms| self.terms.finish(terms.search, terms.hit));
            (self.secrets, self.terms, self.ended) =
                (secrets::Scanner::default(), terms::Scanner::default(), true);
        }
    }

    /// See `secrets::Scanner::let_words_go`. It takes effect with the next `advance`.
    pub(super) fn let_words_go(&mut self, detector: &Detector) -> bool {
        self.secrets.let_words_go(detector)
    }

    /// The offset up to which the lane can go out. `search` is `None` if no term could stop it.
    pub(super) fn cleared(&mut self, search: Option<Search<'_>>, joined: Option<&Joined>) -> usize {
        if self.marks.is_empty() {
            return self.cleared;
        }
        let masked = search
            .filter(|_| !self.ended)
            .map_or(usize::MAX, |search| self.terms.settled(search));
        let joined = search.zip(joined).map_or(usize::MAX, |(search, it)| {
            it.base + it.scanner.settled(search)
        });
        while let Some(mark) = self
            .marks
            .pop_front_if(|mark| mark.masked <= masked && mark.joined <= joined)
        {
            self.cleared = mark.raw;
        }
        self.cleared
    }
}
