//! What is found by its shape: secrets, the policy's `[redaction]`, and the call's filters.
//!
//! They are one check, since they decide together. A placeholder takes the place of a mask, a
//! filter that blocks secrets must see them unmasked, and each kind is searched once for all.

pub(super) mod detected;
mod hide;
mod live;
mod masking;
mod scanner;
mod search;
mod tally;
mod values;

use self::detected::Detected;
use self::live::LivePatterns;
use self::search::Search;
use self::tally::Tally;
use super::interface::{Check, Checked, Context, LiveMode, Phase, Streaming, Work};
use super::live::LiveCheck;
use super::searched::Latest;
use crate::finding::{Finding, Rank, id};
use crate::policy::{FilterAction, FilterRule};
use crate::transcript::Transcript;

pub(super) struct Patterns;

impl Check for Patterns {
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
        Work::Done(act(Search::new(cx), transcript))
    }

    fn streaming(&self, cx: &Context) -> Streaming {
        if holding_filter(cx).is_some() {
            return Streaming::Hold;
        }
        Streaming::Live(LiveMode {
            may_hint: cx
                .policy
                .filters(cx.stage)
                .any(|filter| filter.action == FilterAction::Report),
            ..LiveMode::SCANNING
        })
    }

    fn scanner(&self, cx: &Context) -> Option<Box<dyn LiveCheck>> {
        Some(Box::new(LivePatterns::new(cx)))
    }

    fn may_retry(&self, cx: &Context) -> bool {
        cx.policy
            .filters(cx.stage)
            .any(|filter| filter.action == FilterAction::Retry)
    }

    fn reason_to_hold(&self, cx: &Context) -> String {
        let name = holding_filter(cx).map_or("", |filter| &filter.settings.name);
        format!("the filter \"{name}\"")
    }

    fn describe(&self, cx: &Context) -> Option<(String, Vec<String>)> {
        let redacted: Vec<_> = cx
            .policy
            .snapshot
            .detector
            .kinds()
            .iter()
            .map(|kind| kind.name())
            .collect();
        let mut lines = vec![format!("on every call: mask {}", redacted.join(", "))];
        for filter in cx.policy.filters(cx.stage) {
            let kinds: Vec<_> = filter.compiled.kind_names().collect();
            let action = search::action_at(filter, cx.stage);
            lines.push(format!(
                "\"{}\": {action} {}",
                filter.settings.name,
                kinds.join(", ")
            ));
        }
        Some((
            format!("Redaction and filters on the {}", cx.stage.as_str()),
            lines,
        ))
    }
}

/// Has the call's filters act on what detectors have found.
pub(super) fn act_on(cx: &Context, detected: Detected, transcript: &Transcript) -> Checked {
    if detected.is_empty() {
        return Checked::default();
    }
    act(Search::of_detected(cx, detected), transcript)
}

fn act(mut search: Search, transcript: &Transcript) -> Checked {
    if search.has_filters() {
        search.latest = Latest::of(transcript, search.cx.stage);
    }
    let mut tally = Tally::default();
    let mut checked = Checked::default();
    if search.hides_values() {
        if hide::hide_values(&search, transcript, &mut tally, &mut checked).is_err() {
            let message = "The prompt was not checked: it holds more values than placeholders can hide in one call.";
            return Checked {
                leaves_unmasked: true,
                ..vec![Finding::new(Rank::NotChecked, id::FILTER, message)].into()
            };
        }
    } else {
        for text in transcript.apart_and_joined(|about| search.reads(about)) {
            scanner::mask_whole(&search, &text, &mut tally, &mut checked.edits);
        }
    }
    checked.findings = tally.findings(&search);
    checked.redactions = tally.redactions(&search);
    checked.places = tally.places;
    checked
}

fn holding_filter(cx: &Context) -> Option<FilterRule<'_>> {
    let holds = |filter: &FilterRule<'_>| {
        matches!(filter.action, FilterAction::Retry | FilterAction::Approval)
    };
    cx.policy.filters(cx.stage).find(holds)
}
