//! Masks secrets, and what the policy's `[redaction]` names.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::interface::{Check, Checked, Context, LiveMode, Phase, Streaming, Work};
use super::live::{LiveCheck, TextId};
use crate::finding::id;
use crate::policy::CallPolicy;
use crate::secrets::{Detector, MASK, Mask, Scanner};
use crate::transcript::{About, Edits, TextRef, Transcript};
use crate::verdict::Stage;
use crate::wire::Edit;

pub(super) struct Redaction;

impl Check for Redaction {
    fn id(&self) -> &str {
        id::REDACTION
    }

    fn phase(&self) -> Phase {
        Phase::Mask
    }

    fn applies(&self, _: &Context) -> bool {
        true
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        let mut checked = Checked::default();
        for text in transcript.apart_and_joined(is_masked) {
            mask(&cx.policy.snapshot.detector, &text, &mut checked.edits);
        }
        Work::Done(checked)
    }

    fn describe(&self, cx: &Context) -> Option<(String, Vec<String>)> {
        let redaction = &cx.policy.model().redaction;
        let mut kinds = vec!["secrets".to_owned()];
        kinds.extend(redaction.pii.iter().map(ToString::to_string));
        kinds.extend(
            redaction
                .patterns
                .iter()
                .map(|pattern| format!("the pattern \"{}\"", pattern.name)),
        );
        (cx.stage == Stage::Prompt).then(|| ("Redaction".to_owned(), vec![kinds.join(", ")]))
    }

    fn streaming(&self, _: &Context) -> Streaming {
        Streaming::Live(LiveMode::scanning(|cx| {
            Box::new(LiveRedaction {
                policy: cx.policy.clone(),
                scanners: BTreeMap::new(),
            })
        }))
    }
}

/// A tool's arguments must stay functional.
fn is_masked(about: &About<'_>) -> bool {
    about.tool.is_none()
}

fn mask(detector: &Detector, text: &TextRef<'_>, edits: &mut Edits) {
    if text.is_number() {
        // As it would stand in a text, so that its key counts.
        let member = format!("\"{}\":{}", text.name, text.text);
        let start = member.len() - text.text.len();
        if detector
            .find(&member)
            .iter()
            .any(|mask| mask.range.end > start)
        {
            edits.add(
                text,
                [Edit {
                    range: 0..text.text.len(),
                    with: MASK.to_owned(),
                }],
            );
        }
        return;
    }
    edits.add(
        text,
        detector
            .find_in_member(&text.name, &text.text)
            .into_iter()
            .map(edit_of),
    );
}

fn edit_of(mask: Mask) -> Edit {
    Edit {
        range: mask.range,
        with: mask.with.to_owned(),
    }
}

struct LiveRedaction {
    policy: Arc<CallPolicy>,
    scanners: BTreeMap<TextId, Box<Scanner>>,
}

impl LiveCheck for LiveRedaction {
    fn reads(&self, about: &About<'_>) -> bool {
        is_masked(about)
    }

    fn push(&mut self, id: TextId, _: &About<'_>, text: &str, end: bool) -> Vec<Edit> {
        let scanner = self.scanners.entry(id).or_default();
        let masks = scanner.push(&self.policy.snapshot.detector, text, end);
        if end {
            self.scanners.remove(&id);
        }
        masks.into_iter().map(edit_of).collect()
    }

    fn settled(&self, id: TextId) -> usize {
        self.scanners
            .get(&id)
            .map_or(usize::MAX, |scanner| scanner.settled())
    }

    fn read_whole(&mut self, text: &TextRef<'_>, edits: &mut Edits) {
        mask(&self.policy.snapshot.detector, text, edits);
    }

    fn let_words_go(&mut self, id: TextId) -> bool {
        let detector = &self.policy.snapshot.detector;
        self.scanners
            .get_mut(&id)
            .is_some_and(|scanner| scanner.let_words_go(detector))
    }
}
