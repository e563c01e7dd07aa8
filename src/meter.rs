//! Metrics, recorded only with the `metrics` feature. No label takes its value from a request.

use std::borrow::Cow;
use std::time::Duration;

pub(crate) const CALLS: &str = "guardrails_calls_total";
pub(crate) const EVENTS: &str = "guardrails_events_total";
pub(crate) const JUDGE_TOKENS: &str = "guardrails_judge_tokens_total";
#[cfg(feature = "cli")]
pub(crate) const LOG_LINES_LOST: &str = "guardrails_log_lines_lost_total";
pub(crate) const RELOAD_FAILURES: &str = "guardrails_reload_failures_total";
pub(crate) const SCREENING_SECONDS: &str = "guardrails_screening_seconds";
pub(crate) const HOLD_SECONDS: &str = "guardrails_hold_seconds";
pub(crate) const JUDGE_SECONDS: &str = "guardrails_judge_seconds";

type Labels<'a> = &'a [(&'static str, Cow<'static, str>)];

#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
pub(crate) fn count(name: &'static str, labels: Labels<'_>, amount: u64) {
    #[cfg(feature = "metrics")]
    metrics::counter!(name, owned(labels)).increment(amount);
}

#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
pub(crate) fn time(name: &'static str, labels: Labels<'_>, taken: Duration) {
    #[cfg(feature = "metrics")]
    metrics::histogram!(name, owned(labels)).record(taken);
}

#[cfg(feature = "metrics")]
fn owned(labels: Labels<'_>) -> Vec<metrics::Label> {
    labels
        .iter()
        .map(|(key, value)| metrics::Label::new(*key, value.clone()))
        .collect()
}
