//! Screens cases under a policy, and under the one that it is compared with.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use tower::BoxError;

use super::case::{Case, quoted};
use super::file::CaseFile;
use crate::cli::call::Call;
use crate::cli::messages::warn;
use crate::policy::Policy;
use crate::screening::{Scan, ScanVerdict};
use crate::verdict::Stage;

/// Judges limit their callers, and a local detector fails a check when its queue is full.
const IN_FLIGHT: usize = 8;

/// What `--against` says of a case whose configuration the old policy lacks.
const REFUSED: &str = "refused";

/// A case with all that is needed to screen it.
pub(super) struct Trial<'a> {
    file: &'a str,
    case: &'a Case,
    scans: Arc<Scans>,
}

struct Scans {
    new: Scan,
    old: Old,
}

enum Old {
    NotCompared,
    Refused,
    Scan(Scan),
}

pub(super) struct Tried<'a> {
    pub(super) file: &'a str,
    pub(super) case: &'a Case,
    pub(super) verdict: ScanVerdict,
    /// The verdict under the old policy.
    pub(super) before: Option<&'static str>,
    /// The beginning of the masked text.
    pub(super) excerpt: String,
    /// What the caller would be told.
    pub(super) message: Option<String>,
}

/// Finds every case that cannot be tried, before any judge is paid.
pub(super) fn prepare<'a>(
    files: &'a [CaseFile],
    policy: &Policy,
    old: Option<&Policy>,
) -> Result<Vec<Trial<'a>>, BoxError> {
    let mut by_call: HashMap<&Call, Arc<Scans>> = HashMap::new();
    let mut trials = Vec::new();
    for file in files {
        for case in &file.cases {
            let place = format!("{}:{}", file.name, case.line);
            if case.expect.is_none() && old.is_none() {
                return Err(format!(
                    "{place}: the case has no `expect`; add one, or compare two policies with --against"
                )
                .into());
            }
            if !by_call.contains_key(&case.call) {
                let scans =
                    scans(&case.call, policy, old).map_err(|fault| format!("{place}: {fault}"))?;
                for warning in case.call.unknown_further(policy.snapshot().model()) {
                    warn(&format_args!("{place}: {warning}"));
                }
                by_call.insert(&case.call, Arc::new(scans));
            }
            let scans = by_call[&case.call].clone();
            let limit = limit(&scans.new, case.stage);
            if case.text.len() > limit {
                return Err(format!(
                    "{place}: the text is larger than the policy's limit of {limit} bytes"
                )
                .into());
            }
            trials.push(Trial {
                file: &file.name,
                case,
                scans,
            });
        }
    }
    Ok(trials)
}

fn scans(call: &Call, policy: &Policy, old: Option<&Policy>) -> Result<Scans, BoxError> {
    let new = Scan::for_trial(policy, Some(call.context()))?;
    if new.policy().sides().next().is_none() && new.policy().model().has_rules() {
        return Err("no list or judge would apply, since the policy has no default_configuration; give the case a `configuration`".into());
    }
    let old = match old.map(|old| Scan::for_trial(old, Some(call.context()))) {
        None => Old::NotCompared,
        Some(Err(_)) => Old::Refused,
        Some(Ok(scan)) => Old::Scan(scan),
    };
    Ok(Scans { new, old })
}

fn limit(scan: &Scan, stage: Stage) -> usize {
    let limits = scan.policy().model().limits;
    match stage {
        Stage::Prompt => limits.request_bytes,
        Stage::Answer => limits.answer_bytes,
    }
}

/// The results, in the order of the trials.
pub(super) async fn run<'a>(trials: &[Trial<'a>]) -> Result<Vec<Tried<'a>>, BoxError> {
    // It draws on a terminal only.
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} cases, {eta} left")?;
    let progress = ProgressBar::new(trials.len() as u64).with_style(style);
    // Out of order, so that one slow answer of a judge does not idle the others.
    let mut running = stream::iter(trials.iter().enumerate())
        .map(|(at, trial)| async move { (at, trial.run().await) })
        .buffer_unordered(IN_FLIGHT);
    let mut results = Vec::new();
    while let Some(result) = running.next().await {
        results.push(result);
        progress.inc(1);
    }
    progress.finish_and_clear();
    results.sort_by_key(|(at, _)| *at);
    Ok(results.into_iter().map(|(_, tried)| tried).collect())
}

impl<'a> Trial<'a> {
    async fn run(&self) -> Tried<'a> {
        let Case { stage, text, .. } = self.case;
        let scanned = self.scans.new.text(*stage, text).await;
        let before = match &self.scans.old {
            Old::NotCompared => None,
            Old::Refused => Some(REFUSED),
            Old::Scan(old) => Some(old.verdict(*stage, text).await.as_str()),
        };
        Tried {
            file: self.file,
            case: self.case,
            verdict: scanned.verdict,
            before,
            excerpt: quoted(&scanned.text),
            message: scanned.message,
        }
    }
}
