//! Gives a stream's texts to a `LiveGuardrail`.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tower::BoxError;

use super::verdict::finding;
use crate::check::live::{LiveCheck, TextId};
use crate::context::ProviderCallContext;
use crate::finding::{Finding, Rank};
use crate::guardrail::{LiveGuardrail, LiveVerdict, OutputGuardrail};
use crate::transcript::{About, Edits, TextRef};
use crate::wire::{Edit, LaneKind};

/// The error of a guardrail that panicked. The panic's own message could quote the text.
pub(super) const PANICKED: &str = "the guardrail panicked";

/// Reasoning has no end that a stream announces, so its last words would hold back the answer.
pub(super) fn is_read(about: &About<'_>) -> bool {
    !matches!(about.kind, LaneKind::Reasoning | LaneKind::MaskOnly)
}

#[derive(Default)]
struct Growing {
    settled: usize,
    unsettled: String,
}

pub(super) struct LiveCustom {
    guardrail: LiveGuardrail,
    context: ProviderCallContext,
    /// What a panic means.
    failure: Finding,
    texts: BTreeMap<TextId, Growing>,
    found: Option<Finding>,
}

impl LiveCustom {
    pub(super) fn new(
        guardrail: LiveGuardrail,
        context: ProviderCallContext,
        failure: Finding,
    ) -> Self {
        Self {
            guardrail,
            context,
            failure,
            texts: BTreeMap::new(),
            found: None,
        }
    }

    /// How much of the text is settled.
    fn ask(&mut self, text: &str, end: bool) -> usize {
        if self.found.is_some() {
            return 0;
        }
        let read = AssertUnwindSafe(|| self.guardrail.read(&self.context, text, end));
        self.found = Some(match catch_unwind(read) {
            Ok(LiveVerdict::Settled { bytes }) => return text.floor_char_boundary(bytes),
            Ok(LiveVerdict::Deny { message }) => finding(Rank::Deny, self.guardrail.id(), message),
            Err(_) => Finding {
                error: Some(BoxError::from(PANICKED).into()),
                ..self.failure.clone()
            },
        });
        0
    }
}

impl LiveCheck for LiveCustom {
    fn reads(&self, about: &About<'_>) -> bool {
        is_read(about)
    }

    fn push(&mut self, id: TextId, _: &About<'_>, text: &str, end: bool) -> Vec<Edit> {
        let mut growing = self.texts.remove(&id).unwrap_or_default();
        growing.unsettled.push_str(text);
        // A text that stays empty is none. Any other is asked about its end, even if all of it is settled.
        let has_begun = growing.settled > 0 || !growing.unsettled.is_empty();
        let mut settled = 0;
        if !text.is_empty() || (end && has_begun) {
            settled = self.ask(&growing.unsettled, end);
        }
        if !end {
            growing.unsettled.drain(..settled);
            growing.settled += settled;
            self.texts.insert(id, growing);
        }
        Vec::new()
    }

    fn settled(&self, id: TextId) -> usize {
        self.texts.get(&id).map_or(usize::MAX, |text| text.settled)
    }

    fn read_whole(&mut self, text: &TextRef<'_>, _: &mut Edits) {
        self.ask(&text.text, true);
    }

    fn found_count(&self) -> usize {
        usize::from(self.found.is_some())
    }

    fn findings(&self) -> Vec<Finding> {
        Vec::from_iter(self.found.clone())
    }
}
