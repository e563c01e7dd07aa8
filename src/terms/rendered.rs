//! The search in the text as it is rendered.
//!
//! Whether `[1][2]` is a link depends on definitions that may come later, and some readers show no links at all. So
//! the text is searched both with link syntax and without it.

use super::fold::Mode;
use super::links::LinkStripper;
use super::matcher::Search;
use super::render::Renderer;
use super::view::{Match, View};

#[derive(Default)]
pub(super) struct Rendered {
    renderer: Renderer,
    with_syntax: View,
    links: LinkStripper,
    without_syntax: View,
    /// Whether `links` and `without_syntax` are in use.
    near_link: bool,
}

impl Rendered {
    /// Goes on from where the delivered view stands.
    pub(super) fn fork_from(&mut self, delivered: &View) {
        self.with_syntax.copy_from(delivered);
    }

    /// Takes the delivered view back to the fork. This one must not have gone on since.
    pub(super) fn undo_in(&self, delivered: &mut View) {
        delivered.copy_from(&self.with_syntax);
    }

    /// Searches `piece`, which begins at `offset`. With `end`, nothing stays undecided.
    pub(super) fn push(
        &mut self,
        search: Search<'_>,
        piece: &str,
        offset: usize,
        end: bool,
        found: &mut Vec<Match>,
    ) {
        self.renderer
            .push(piece, offset, end, &mut |shown, source| {
                if !self.near_link && LinkStripper::is_needed_for(shown) {
                    self.without_syntax.copy_from(&self.with_syntax);
                    self.near_link = true;
                }
                self.with_syntax.folded.push(shown, source, Mode::Rendered);
                if self.near_link {
                    self.links.push(shown, source);
                }
            });
        self.with_syntax.advance(search, end, found);
        if self.near_link {
            self.search_without_syntax(search, end, found);
            let agree = self.links.is_idle() && self.without_syntax.agrees_with(&self.with_syntax);
            self.near_link = !end && !agree;
        }
    }

    fn search_without_syntax(&mut self, search: Search<'_>, end: bool, found: &mut Vec<Match>) {
        let view = &mut self.without_syntax;
        loop {
            self.links.strip(end, &mut view.folded);
            view.advance(search, end, found);
            // Between words and outside any term, the same is found with a `[` as without it. So a stream need not
            // wait to learn whether that begins a link.
            let makes_no_difference = !self.links.is_idle()
                && view.is_between_words()
                && !search.has_term_starting_with(b'[')
                && !search.has_term_starting_with(b'!');
            if !makes_no_difference || !self.links.pass_opener(&mut view.folded) {
                return;
            }
        }
    }

    /// Whether the delivered view alone would find the same in further text without markup.
    pub(super) fn agrees_with(&self, delivered: &View) -> bool {
        !self.near_link
            && self.renderer.open_from().is_none()
            && self.with_syntax.agrees_with(delivered)
    }

    /// Where the source begins that may still be part of a match.
    pub(super) fn open_from(&self, search: Search<'_>) -> Option<usize> {
        let open = self.with_syntax.open_from(search);
        let open = open.or(self.renderer.open_from());
        if !self.near_link {
            return open;
        }
        let waiting = match self.links.waiting() {
            Some((byte, offset)) if search.has_term_starting_with(byte) => Some(offset),
            Some((_, offset)) => Some(offset + 1),
            None => None,
        };
        let candidates = [open, self.without_syntax.open_from(search), waiting];
        candidates.into_iter().flatten().min()
    }
}
