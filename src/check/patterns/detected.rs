//! What detectors have found, for the filters to act on as they do on patterns.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use sha2::{Digest as _, Sha256};

use crate::check::interface::Context;
use crate::remembered::Digest;
use crate::secrets::{MASK, Mask, Match};
use crate::transcript::TextRef;

#[derive(Default)]
pub(crate) struct Detected {
    pub(super) kinds: Vec<String>,
    /// By the digest of what the detectors were shown.
    matches: HashMap<Digest, Vec<Match>>,
}

impl Detected {
    pub(crate) fn is_empty(&self) -> bool {
        self.matches.is_empty()
    }

    pub(crate) fn add(&mut self, text: Digest, kind: &str, range: Range<usize>) {
        let known = self.kinds.iter().position(|known| known == kind);
        if known.is_none() {
            self.kinds.push(kind.to_owned());
        }
        self.matches.entry(text).or_default().push(Match {
            kind: known.unwrap_or(self.kinds.len() - 1),
            value: range.clone(),
            mask: Mask { range, with: MASK },
        });
    }

    /// In order. Two detectors may find the same.
    pub(super) fn matches_in(&self, cx: &Context, text: &TextRef<'_>) -> Vec<Match> {
        let known = self.matches.get(&digest_of(&shown(cx, text)));
        let mut matches = known.cloned().unwrap_or_default();
        matches.sort_by_key(|found| (found.value.start, found.value.end, found.kind));
        matches.dedup();
        matches
    }
}

pub(crate) fn digest_of(text: &str) -> Digest {
    Sha256::digest(text).into()
}

/// What a detector is shown of a text. Arguments and the input of embeddings keep their secrets, so
/// those are blanked here, in place, and offsets hold for the text itself.
pub(crate) fn shown<'t>(cx: &Context, text: &'t TextRef<'_>) -> Cow<'t, str> {
    let mut shown = Cow::Borrowed(&*text.text);
    if text.about.tool.is_none() && !cx.only_filters {
        return shown;
    }
    for secret in cx.policy.snapshot.detector.matches(&text.name, &text.text) {
        let range = secret.mask.range;
        let range = shown.floor_char_boundary(range.start)..shown.ceil_char_boundary(range.end);
        let blank: String = MASK
            .chars()
            .chain(std::iter::repeat(' '))
            .take(range.len())
            .collect();
        shown.to_mut().replace_range(range, &blank);
    }
    shown
}
