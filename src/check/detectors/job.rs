//! Which texts each detector reads for one prompt or answer, and what it has found in them.

use std::collections::HashSet;
use std::sync::Arc;

use super::spans::found_in;
use crate::check::interface::Context;
use crate::check::patterns::detected::{Detected, digest_of, shown};
use crate::check::searched::{Latest, is_searched};
use crate::detection::Detection;
use crate::policy::{DetectorApi, FilterAction, FilterRule, Found, Turns};
use crate::remembered::Digest;
use crate::transcript::{About, Transcript};
use crate::verdict::Stage;
use crate::wire::LaneKind;

#[derive(Clone)]
pub(super) struct Unread {
    digest: Digest,
    pub(super) text: Arc<str>,
}

pub(super) struct Job {
    /// Its place in the policy.
    pub(super) detector: usize,
    /// The texts that it does not remember, each once.
    pub(super) unread: Vec<Unread>,
    found: Vec<(Digest, Arc<[Found]>)>,
    /// Why it has not checked, in words that quote no text.
    pub(super) failure: Option<String>,
}

/// The call's filters that need a detector at this stage.
pub(super) fn filters_of(cx: &Context, detector: usize) -> impl Iterator<Item = FilterRule<'_>> {
    let needs_it = move |filter: &FilterRule<'_>| {
        let is_idle = filter.action == FilterAction::Retry && cx.policy.ignores_retry(cx.stage);
        !is_idle
            && filter
                .compiled
                .detected
                .iter()
                .any(|(it, _)| *it == detector)
    };
    cx.policy.filters(cx.stage).filter(needs_it)
}

/// One for each detector that the call needs.
pub(super) fn all(cx: &Context, transcript: &Transcript) -> Vec<Job> {
    let mut jobs = Vec::new();
    for (detector, settings) in cx.policy.model().detectors.iter().enumerate() {
        if filters_of(cx, detector).next().is_none() {
            continue;
        }
        let mut job = Job {
            detector,
            unread: Vec::new(),
            found: Vec::new(),
            failure: None,
        };
        // What a barred detector remembers does not count either.
        if settings.api.is_some() {
            job.failure = cx.policy.detector_target(settings).err();
        }
        if job.failure.is_none() {
            job.collect(cx, transcript);
        }
        jobs.push(job);
    }
    jobs
}

/// Whether a filter could act on anything in such a text.
fn concerns(cx: &Context, latest: Latest, filter: FilterRule<'_>, about: &About<'_>) -> bool {
    if filter.action.replaces() {
        let is_hidden =
            filter.action == FilterAction::Placeholder && about.kind == LaneKind::EarlierCall;
        return about.may_be_filtered() || is_hidden;
    }
    is_searched(&cx.policy, cx.stage, about)
        && (filter.settings.turns == Turns::All || latest.holds(about))
}

impl Job {
    fn collect(&mut self, cx: &Context, transcript: &Transcript) {
        let latest = Latest::of(transcript, cx.stage);
        let filters: Vec<_> = filters_of(cx, self.detector).collect();
        let is_read = |about: &About<'_>| filters.iter().any(|it| concerns(cx, latest, *it, about));
        let memory = &cx.policy.snapshot.detectors[self.detector].memory;
        let mut seen = HashSet::new();
        for text in transcript.apart_and_joined(is_read) {
            if text.is_number() || text.text.trim().is_empty() {
                continue;
            }
            let text = shown(cx, &text);
            let digest = digest_of(&text);
            if !seen.insert(digest) {
                continue;
            }
            match memory.get(self.memory_key(cx, digest)) {
                Some(found) => self.found.push((digest, found)),
                None => self.unread.push(Unread {
                    digest,
                    text: text.into(),
                }),
            }
        }
    }

    /// Llama Guard is told who wrote a text, so it may decide otherwise at the other stage.
    fn memory_key(&self, cx: &Context, digest: Digest) -> Digest {
        let api = cx.policy.model().detectors[self.detector].api;
        if api == Some(DetectorApi::LlamaGuard) && cx.stage == Stage::Answer {
            return digest.map(|byte| !byte);
        }
        digest
    }

    /// Takes all that the detector has said about one text.
    pub(super) fn finish(&mut self, cx: &Context, read: &Unread, detections: &[Detection]) {
        let threshold = cx.policy.model().detectors[self.detector].threshold;
        let detector = &cx.policy.snapshot.detectors[self.detector];
        let found: Arc<[Found]> = found_in(&read.text, detections, detector, threshold).into();
        let key = self.memory_key(cx, read.digest);
        detector.memory.add(key, found.clone(), 1 + found.len() / 3);
        self.found.push((read.digest, found));
    }

    pub(super) fn add_to(&self, cx: &Context, detected: &mut Detected) {
        let labels = &cx.policy.snapshot.detectors[self.detector].labels;
        for (digest, all) in &self.found {
            for found in all.iter() {
                detected.add(*digest, &labels[found.label].1, found.range.clone());
            }
        }
    }
}
