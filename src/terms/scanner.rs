//! Runs the delivered and the rendered view over a text, and applies each list's exceptions to what they find.

use unicode_normalization::char::is_combining_mark;

use super::chars::WORD;
use super::fold::Mode;
use super::matcher::{Search, Term, Use};
use super::render::written_length;
use super::rendered::Rendered;
use super::simple_markup;
use super::view::{Match, View};

/// Text is taken in steps that stay in the processor's cache.
const STEP: usize = 8192;
/// While the views differ, steps start this short, so that the second view can be dropped soon.
const FORKED_STEP: usize = 48;

/// A forbidden or required term, and the byte offset at which it starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hit {
    pub(crate) offset: usize,
    pub(crate) term: Term,
    /// Where its last character starts.
    last: usize,
}

impl Hit {
    /// The offset after it in `text`, which is all that was scanned. It is at a character's boundary.
    ///
    /// The scanner keeps no text, so it cannot tell how long an escape or an accented letter was as written.
    pub(crate) fn end(&self, text: &str) -> usize {
        let last = &text[text.floor_char_boundary(self.last)..];
        let rest = last[written_length(last)..].trim_start_matches(is_combining_mark);
        text.len() - rest.len()
    }
}

/// Finds the same hits however the text is cut. One that several views see is reported once for each.
#[derive(Default)]
pub(crate) struct Scanner {
    delivered: View,
    rendered: Rendered,
    /// The length of the next step while the rendered view is in use.
    forked: Option<usize>,
    fed: usize,
    /// Before this offset, one view is known not to be enough.
    needs_fork_until: usize,
    /// Matches that an exception may still cover, and exceptions that may still cover one.
    matches: Vec<Match>,
}

impl Scanner {
    pub(crate) fn push(&mut self, search: Search<'_>, mut text: &str, hit: &mut dyn FnMut(Hit)) {
        self.delivered.folded.notes_look_alikes = search.wants_look_alikes();
        while !text.is_empty() {
            let piece = &text[..text.floor_char_boundary(self.forked.unwrap_or(STEP))];
            let mode = if self.forked.is_some() {
                Mode::Delivered
            } else {
                Mode::UntilMarkup
            };
            let mut taken = self.delivered.folded.push(piece, self.fed, mode);
            self.delivered.advance(search, false, &mut self.matches);
            if let Some(step) = self.forked {
                self.rendered
                    .push(search, piece, self.fed, false, &mut self.matches);
                let agree = self.rendered.agrees_with(&self.delivered);
                self.forked = (!agree).then_some(STEP.min(step * 2));
            } else if taken < piece.len() {
                self.rendered.fork_from(&self.delivered);
                match self.pass_simple_markup(search, &text[taken..], self.fed + taken) {
                    Some(passed) => taken += passed,
                    None => self.forked = Some(FORKED_STEP),
                }
            }
            self.fed += taken;
            text = &text[taken..];
            if !self.matches.is_empty() {
                self.report(search, self.settled(search), hit);
            }
        }
    }

    /// Ends the text. The scanner is then ready for another.
    pub(crate) fn finish(&mut self, search: Search<'_>, hit: &mut dyn FnMut(Hit)) {
        self.delivered.advance(search, true, &mut self.matches);
        if self.forked.take().is_some() {
            self.rendered
                .push(search, "", self.fed, true, &mut self.matches);
        }
        self.report(search, usize::MAX, hit);
        self.delivered.copy_from(&View::default());
        self.fed = 0;
        self.needs_fork_until = 0;
    }

    /// Every hit that starts before this offset has been reported.
    pub(crate) fn settled(&self, search: Search<'_>) -> usize {
        let mut settled = self.delivered.open_from(search).unwrap_or(self.fed);
        if self.forked.is_some()
            && let Some(open) = self.rendered.open_from(search)
        {
            settled = settled.min(open);
        }
        settled
    }

    /// Tries to go on with the delivered view alone, just after a fork. Returns how many bytes of `text` it passed.
    fn pass_simple_markup(
        &mut self,
        search: Search<'_>,
        text: &str,
        offset: usize,
    ) -> Option<usize> {
        if offset < self.needs_fork_until || self.delivered.folded.notes_look_alikes {
            return None;
        }
        let after_word = self.delivered.folded.kinds.last() == Some(&WORD);
        let simple = simple_markup::length(text, after_word);
        // After white space, the views have the same left boundary.
        if let Some(space) = memchr::memrchr2(b' ', b'\n', &text.as_bytes()[..simple]) {
            let known = self.matches.len();
            let stretch = &text[..=space];
            if self
                .delivered
                .advance_for_both(search, stretch, offset, &mut self.matches)
            {
                return Some(stretch.len());
            }
            self.matches.truncate(known);
            self.rendered.undo_in(&mut self.delivered);
        }
        self.needs_fork_until = offset + simple;
        None
    }

    fn report(&mut self, search: Search<'_>, settled: usize, hit: &mut dyn FnMut(Hit)) {
        let term = |found: &Match| search.entry(found.entry).term;
        let entry = |found: &Match| search.entry(found.entry);
        self.matches
            .sort_unstable_by_key(|found| (found.first, term(found).usage != Use::Allowed));
        let mut exceptions: Vec<Match> = Vec::new();
        let decided = self.matches.partition_point(|found| found.first < settled);
        for found in self.matches.drain(..decided) {
            exceptions.retain(|exception| exception.last >= found.first);
            // An exception's span in the source includes markup, in which any other term could hide.
            let covers = |exception: &Match| {
                exception.last >= found.last
                    && term(exception).list == term(&found).list
                    && search.matcher.is_part_of(entry(exception), entry(&found))
            };
            match term(&found).usage {
                Use::Allowed => exceptions.push(found),
                Use::Forbidden if exceptions.iter().any(covers) => {}
                Use::Forbidden | Use::Required => hit(Hit {
                    offset: found.first,
                    term: term(&found),
                    last: found.last,
                }),
            }
        }
        self.matches.extend(
            exceptions
                .into_iter()
                .filter(|exception| exception.last >= settled),
        );
    }
}
