//! Denies an answer that the provider itself ended for its content filter.

use super::interface::{Check, Context, LiveMode, Phase, Streaming, Work};
use super::live::{LiveCheck, TextId};
use crate::finding::{Finding, Rank, id};
use crate::transcript::{About, Edits, TextRef, Transcript};
use crate::verdict::Stage;
use crate::wire::{Edit, Signals};

pub(super) struct ContentFilter;

impl Check for ContentFilter {
    fn id(&self) -> &str {
        id::CONTENT_FILTER
    }

    fn phase(&self) -> Phase {
        Phase::Rules
    }

    fn applies(&self, cx: &Context) -> bool {
        cx.stage == Stage::Answer && !cx.policy.skips(id::CONTENT_FILTER)
    }

    fn run(&self, _: &Context, transcript: &Transcript) -> Work {
        Work::Done(findings(transcript.is_filtered()).into())
    }

    fn streaming(&self, _: &Context) -> Streaming {
        Streaming::Live(LiveMode::SCANNING)
    }

    fn scanner(&self, _: &Context) -> Option<Box<dyn LiveCheck>> {
        Some(Box::new(LiveContentFilter { is_filtered: false }))
    }
}

fn findings(is_filtered: bool) -> Vec<Finding> {
    if !is_filtered {
        return Vec::new();
    }
    let message = "The provider ended the answer for its content filter.";
    vec![Finding::new(Rank::Deny, id::CONTENT_FILTER, message)]
}

struct LiveContentFilter {
    is_filtered: bool,
}

impl LiveCheck for LiveContentFilter {
    fn reads(&self, _: &About<'_>) -> bool {
        false
    }

    fn push(&mut self, _: TextId, _: &About<'_>, _: &str, _: bool) -> Vec<Edit> {
        Vec::new()
    }

    fn settled(&self, _: TextId) -> usize {
        usize::MAX
    }

    fn read_whole(&mut self, _: &TextRef<'_>, _: &mut Edits) {}

    fn note(&mut self, signals: Signals) {
        self.is_filtered |= signals.filtered;
    }

    fn found_count(&self) -> usize {
        self.is_filtered.into()
    }

    fn findings(&self) -> Vec<Finding> {
        findings(self.is_filtered)
    }
}
