//! Counts words, for the minimum lengths of required terms and judges.

use super::chars::{SYMBOL, UNSPACED, WORD};
use super::fold::{Folded, Mode};
use super::render::Renderer;

/// Whether the rendered text has `wanted` words. Two characters of a script without spaces count as one.
pub(crate) fn has_words(mut text: &str, wanted: usize) -> bool {
    let mut renderer = Renderer::default();
    let mut folded = Folded::default();
    let mut halves = 0;
    let mut previous = 0;
    while halves / 2 < wanted && !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(1024));
        text = rest;
        renderer.push(piece, 0, rest.is_empty(), &mut |shown, offset| {
            folded.push(shown, offset, Mode::Rendered);
        });
        let stable = if rest.is_empty() {
            folded.kinds.len()
        } else {
            folded.stable_len()
        };
        for &kind in &folded.kinds[..stable] {
            if kind == WORD && previous != WORD {
                halves += 2;
            } else if kind == UNSPACED | SYMBOL {
                halves += 1;
            }
            previous = kind;
        }
        folded.drop_front(stable);
    }
    halves / 2 >= wanted
}
