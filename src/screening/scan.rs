//! A verdict on texts that nobody will answer: for `scan`, `test`, the console and the check endpoints.

use std::sync::{Arc, LazyLock};

use serde::{Serialize, Serializer};

use super::steps::Steps;
use super::stream::{push_delta, released};
use crate::call::LayerConfig;
use crate::check::Phase;
use crate::check::judge::is_too_short;
use crate::context::ProviderCallContext;
use crate::finding::{Finding, Rank, strictest};
use crate::place::{Place, number_lines};
use crate::policy::{CallPolicy, Policy};
use crate::rejection::Rejection;
use crate::screen::{Plan, ReleaseQueue, run_at_once};
use crate::text::{Role, Text};
use crate::transcript::Transcript;
use crate::verdict::{Hint, Stage};

/// Shared, so that all scans of a process use the same connections to judges and detectors.
static EVERY_CHECK: LazyLock<Plan> = LazyLock::new(Plan::full);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScanVerdict {
    Allow,
    Redact,
    Deny,
    Retry,
    Approval,
    NotChecked,
}

impl ScanVerdict {
    pub(crate) const ALL: [Self; 6] = [
        Self::Allow,
        Self::Redact,
        Self::Deny,
        Self::Retry,
        Self::Approval,
        Self::NotChecked,
    ];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Redact => "redact",
            Self::Deny => "deny",
            Self::Retry => "retry",
            Self::Approval => "approval",
            Self::NotChecked => "not_checked",
        }
    }

    fn of(findings: &[Finding], redactions: &[Finding]) -> Self {
        match strictest(findings) {
            Some(Rank::Deny) => Self::Deny,
            Some(Rank::NotChecked) => Self::NotChecked,
            Some(Rank::Retry) => Self::Retry,
            Some(Rank::Approval) => Self::Approval,
            Some(Rank::Hint) | None if redactions.is_empty() => Self::Allow,
            Some(Rank::Hint) | None => Self::Redact,
        }
    }
}

impl Serialize for ScanVerdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// The verdict on one text. With `file`, it is a line of `scan --json`.
#[derive(Serialize)]
pub(crate) struct Scanned {
    pub(crate) verdict: ScanVerdict,
    /// Masked.
    pub(crate) text: String,
    pub(crate) hints: Vec<Hint>,
    pub(crate) matches: Vec<Place>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) too_short_to_judge: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) message: Option<String>,
    #[serde(flatten)]
    pub(crate) rejection: Option<Rejection>,
}

/// The verdict on several texts together.
pub(crate) struct ScannedTexts {
    /// Masked, one for each that was given. Empty ones stand for those that could not be screened.
    pub(crate) texts: Vec<String>,
    pub(crate) rejection: Option<Rejection>,
    verdict: ScanVerdict,
    hints: Vec<Hint>,
    places: Vec<Place>,
    too_short_to_judge: bool,
}

/// Each text, or group of texts, is a call of its own under the same rules.
pub(crate) struct Scan {
    layer: Arc<LayerConfig>,
    policy: Arc<CallPolicy>,
    is_audited: bool,
}

impl Scan {
    /// For somebody who tries a policy. Nothing is audited.
    pub(crate) fn for_trial(
        policy: &Policy,
        context: Option<ProviderCallContext>,
    ) -> Result<Self, Rejection> {
        let call = CallPolicy::new(policy.snapshot(), context)?;
        Ok(Self::new(policy, call, false))
    }

    /// For another gateway, which cannot restore a placeholder. It is audited like any call.
    pub(crate) fn for_caller(
        policy: &Policy,
        request: &http::Extensions,
    ) -> Result<Self, Rejection> {
        // If the gateway has looked up a key, the rules come from the same snapshot.
        let snapshot = request.get().cloned().unwrap_or_else(|| policy.snapshot());
        let mut call = CallPolicy::new(snapshot, request.get().cloned())?;
        call.never_restores = true;
        Ok(Self::new(policy, call, true))
    }

    fn new(policy: &Policy, call: CallPolicy, is_audited: bool) -> Self {
        let answer = Some(EVERY_CHECK.clone());
        Self {
            layer: LayerConfig::new(policy.clone(), Some(Plan::terms()), answer),
            policy: Arc::new(call),
            is_audited,
        }
    }

    pub(crate) fn policy(&self) -> &Arc<CallPolicy> {
        &self.policy
    }

    /// A user's turn, or a finished answer.
    pub(crate) async fn text(&self, stage: Stage, text: &str) -> Scanned {
        let texts = vec![Text::new(Role::User, text)];
        let mut scanned = self.run(stage, texts, true).await;
        number_lines(&mut scanned.places, text);
        Scanned {
            verdict: scanned.verdict,
            text: scanned.texts.remove(0),
            hints: scanned.hints,
            matches: scanned.places,
            too_short_to_judge: scanned.too_short_to_judge,
            message: scanned.rejection.as_ref().map(Rejection::to_string),
            rejection: scanned.rejection,
        }
    }

    pub(crate) async fn verdict(&self, stage: Stage, text: &str) -> ScanVerdict {
        let texts = vec![Text::new(Role::User, text)];
        self.run(stage, texts, false).await.verdict
    }

    pub(crate) async fn texts(&self, stage: Stage, texts: Vec<Text>) -> ScannedTexts {
        self.run(stage, texts, false).await
    }

    /// The matches in a text, but for those that only a judge or a detector would find.
    pub(crate) fn places(&self, stage: Stage, text: &str) -> Vec<Place> {
        let mut checks = Plan::terms().checks(&self.policy, stage);
        checks.cx.locates = true;
        let transcript = Transcript::of_texts(stage, vec![Text::new(Role::User, text)]);
        let mut places = run_at_once(&checks, &[Phase::Mask, Phase::Terms], transcript).places;
        number_lines(&mut places, text);
        places
    }

    /// How many bytes of the masked answer so far a stream would have released.
    pub(crate) fn settled_len(&self, answer: &str) -> usize {
        /// Only whole deltas are released, so the end is cut fine. The rest goes in larger ones.
        const FINE_END: usize = 256;
        const COARSE: usize = 256;
        let checks = EVERY_CHECK.checks(&self.policy, Stage::Answer);
        if checks.holds_stream() {
            return 0;
        }
        let mut queue = ReleaseQueue::new(&checks, false, false);
        let mut settled = 0;
        let mut rest = answer;
        while !rest.is_empty() {
            let size = rest.len().saturating_sub(FINE_END).clamp(1, COARSE);
            let delta;
            (delta, rest) = rest.split_at(rest.ceil_char_boundary(size));
            if push_delta(&mut queue, delta).is_err() || queue.must_stop() {
                break;
            }
            settled += released(&mut queue).len();
        }
        settled
    }

    async fn run(&self, stage: Stage, texts: Vec<Text>, locates: bool) -> ScannedTexts {
        let steps = Steps::begin(&self.layer, self.policy.clone());
        let mut checks = steps.checks(stage);
        checks.cx.locates = locates;
        let count = texts.len();
        let mut screened = match steps.screen(&checks, texts).await {
            Ok(screened) => screened,
            Err(rejection) if self.is_audited => return unscreened(count, steps.refuse(rejection)),
            Err(rejection) => return unscreened(count, rejection),
        };
        let hints = screened.findings.iter().filter(|it| it.rank == Rank::Hint);
        let is_answer_for_people = locates && stage == Stage::Answer;
        let scanned = ScannedTexts {
            texts: screened.transcript.edited_texts(count),
            rejection: Rejection::from_findings(stage, &screened.findings),
            verdict: ScanVerdict::of(&screened.findings, &screened.redactions),
            hints: hints.map(Finding::for_caller).collect(),
            places: screened.places,
            too_short_to_judge: is_answer_for_people
                && is_too_short(&self.policy, &screened.transcript),
        };
        if self.is_audited {
            let _ = steps.conclude(stage, &mut screened.findings, &screened.redactions, false);
        }
        scanned
    }
}

fn unscreened(count: usize, rejection: Rejection) -> ScannedTexts {
    ScannedTexts {
        texts: vec![String::new(); count],
        rejection: Some(rejection),
        verdict: ScanVerdict::NotChecked,
        hints: Vec::new(),
        places: Vec::new(),
        too_short_to_judge: false,
    }
}
