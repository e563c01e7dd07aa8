//! Models that find kinds for the call's filters, in the process or behind an API.

mod apis;
mod job;
mod local;
mod remote;
mod spans;
mod windows;

use std::time::Duration;

use futures_util::future::join_all;

use self::job::Job;
use super::interface::{Check, Context, Finish, LiveMode, Phase, Streaming, Withhold, Work};
use super::patterns::{self, detected::Detected};
use crate::finding::{Finding, Rank, id};
use crate::policy::{FilterAction, FilterRule};
use crate::transcript::Transcript;

pub(super) struct Detectors;

impl Check for Detectors {
    fn id(&self) -> &str {
        id::FILTER
    }

    fn phase(&self) -> Phase {
        Phase::Detect
    }

    fn applies(&self, cx: &Context) -> bool {
        cx.policy.has_detectors(cx.stage)
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        let jobs = job::all(cx, transcript);
        let cx = cx.clone();
        Work::Pending(Box::pin(async move {
            let jobs = join_all(jobs.into_iter().map(|job| ask(&cx, job))).await;
            let finish: Finish = Box::new(move |transcript| {
                let mut detected = Detected::default();
                for job in &jobs {
                    job.add_to(&cx, &mut detected);
                }
                let mut checked = patterns::act_on(&cx, detected, transcript);
                for job in &jobs {
                    let Some(why) = &job.failure else { continue };
                    for filter in job::filters_of(&cx, job.detector) {
                        checked.leaves_unmasked |= filter.action.replaces();
                        checked
                            .findings
                            .push(failure(&cx, filter, job.detector, why));
                    }
                }
                Ok(checked)
            });
            Ok(finish)
        }))
    }

    fn streaming(&self, cx: &Context) -> Streaming {
        if holding_filter(cx).is_some() {
            return Streaming::Hold;
        }
        Streaming::Live(LiveMode {
            at_end: Some(Withhold::Closing),
            may_stop: false,
            may_hint: true,
        })
    }

    /// Each detector has its own `timeout_secs`.
    fn time_limit(&self, _: &Context) -> Option<Duration> {
        None
    }

    fn rank_of_failure(&self, cx: &Context) -> Rank {
        match holding_filter(cx) {
            Some(_) => Rank::NotChecked,
            None => Rank::Hint,
        }
    }

    fn reason_to_hold(&self, cx: &Context) -> String {
        let name = holding_filter(cx).map_or("", |filter| &filter.settings.name);
        format!("the detector of the filter \"{name}\"")
    }

    fn describe(&self, cx: &Context) -> Option<(String, Vec<String>)> {
        let mut lines = Vec::new();
        for (number, settings) in cx.policy.model().detectors.iter().enumerate() {
            if job::filters_of(cx, number).next().is_none() {
                continue;
            }
            let asks = match (settings.api, &settings.provider) {
                (Some(api), Some(provider)) => match cx.policy.detector_target(settings) {
                    Ok(_) => format!("{api} at {provider}"),
                    Err(why) => format!("{api} at {provider}, not asked: {why}"),
                },
                _ => format!("{} in the process", settings.model.as_deref()?),
            };
            let (name, threshold) = (&settings.name, settings.threshold);
            lines.push(format!("\"{name}\": {asks}; from a score of {threshold}"));
        }
        let title = format!("Detectors on the {}", cx.stage.as_str());
        (!lines.is_empty()).then_some((title, lines))
    }
}

/// The first filter with a detector that does more than report.
fn holding_filter(cx: &Context) -> Option<FilterRule<'_>> {
    let mut filters = cx.policy.filters(cx.stage);
    filters.find(|it| !it.compiled.detected.is_empty() && it.action != FilterAction::Report)
}

/// Has a detector read the texts that it does not remember. What it has finished when it fails still counts.
async fn ask(cx: &Context, mut job: Job) -> Job {
    let settings = &cx.policy.model().detectors[job.detector];
    if !job.unread.is_empty() {
        let limit = Duration::from_secs(settings.timeout_secs);
        let reading = async {
            match &cx.policy.snapshot.detectors[job.detector].local {
                Some(model) => local::read(cx, model, limit, &mut job).await,
                None => remote::read(cx, &mut job).await,
            }
        };
        job.failure = match tokio::time::timeout(limit, reading).await {
            Ok(read) => read.err(),
            Err(_) => Some(format!("it took longer than {} s", settings.timeout_secs)),
        };
    }
    if let Some(why) = &job.failure {
        let correlation_id = cx.policy.context.correlation_id();
        tracing::warn!(
            correlation_id,
            detector = settings.name.as_str(),
            why = why.as_str(),
            "a detector did not check"
        );
    }
    job
}

/// `why` quotes nothing that the detector sent.
fn failure(cx: &Context, filter: FilterRule<'_>, detector: usize, why: &str) -> Finding {
    let (stage, name) = (
        cx.stage.as_str(),
        &cx.policy.model().detectors[detector].name,
    );
    let message = format!("The {stage} was not checked by the detector \"{name}\": {why}.");
    let mut finding = Finding::new(Rank::NotChecked, id::FILTER, message);
    finding.detail.list = Some(filter.settings.name.clone());
    if filter.action == FilterAction::Report {
        finding.rank = Rank::Hint;
    }
    finding
}
