//! Runs a plan on a complete prompt or answer: redaction, content filter, custom guardrails, terms, judge.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tower::BoxError;

use super::offload::offload;
use super::station::Plan;
use super::term_check;
use crate::check::judge;
use crate::finding::{Finding, Rank, id, strictest};
use crate::guardrail::Custom;
use crate::meter;
use crate::policy::{CallPolicy, Mode};
use crate::stream::{Transcript, View};
use crate::text::{Content, Text};
use crate::verdict::{Hint, Stage, Verdict};

pub(crate) struct Screened {
    pub(crate) transcript: Transcript,
    /// Masked and redacted.
    pub(crate) view: View,
    pub(crate) findings: Vec<Finding>,
    /// The guardrails that changed a text.
    pub(crate) redacted_by: Vec<String>,
}

pub(crate) async fn screen(
    scope: &Arc<CallPolicy>,
    stage: Stage,
    plan: &Plan,
    mut transcript: Transcript,
) -> Screened {
    let (start, size, shared) = (Instant::now(), transcript.size(), scope.clone());
    let mut screened = offload(size, move || {
        transcript.mask(&shared.snapshot.detector);
        Screened {
            view: transcript.view(),
            findings: content_filter(&shared, &transcript).into_iter().collect(),
            redacted_by: transcript
                .is_edited()
                .then(|| id::REDACTION.to_owned())
                .into_iter()
                .collect(),
            transcript,
        }
    })
    .await;
    for guardrail in plan.guardrails_for(scope).collect::<Vec<_>>() {
        if !screened.is_denied() {
            Box::pin(screened.ask(scope, stage, guardrail)).await;
        }
    }
    if plan.terms && !screened.is_denied() {
        let shared = scope.clone();
        screened = offload(size, move || {
            screened
                .findings
                .extend(term_check::check(&shared, stage, &screened.view.texts));
            screened
        })
        .await;
    }
    meter::time(
        meter::SCREENING_SECONDS,
        &[("stage", stage.as_str().into())],
        start.elapsed(),
    );
    if plan.judge_mode(scope) != Mode::Off
        && !matches!(
            strictest(&screened.findings),
            Some(Rank::Deny | Rank::Retry)
        )
    {
        screened
            .findings
            .extend(Box::pin(judged(scope, plan, screened.view.texts.clone())).await);
    }
    screened
}

pub(super) fn content_filter(scope: &CallPolicy, transcript: &Transcript) -> Option<Finding> {
    let denied = transcript.is_filtered() && !scope.skips(id::CONTENT_FILTER);
    denied.then(|| {
        Finding::new(
            Rank::Deny,
            id::CONTENT_FILTER,
            "The provider ended the answer for its content filter.",
        )
    })
}

pub(super) async fn judged(scope: &Arc<CallPolicy>, plan: &Plan, texts: Vec<Text>) -> Vec<Finding> {
    let Some(client) = &plan.judge else {
        return Vec::new();
    };
    let (size, shared) = (
        texts.iter().map(|text| text.as_str().len()).sum(),
        scope.clone(),
    );
    let subjects = offload(size, move || judge::subjects(&shared, &texts)).await;
    judge::judge(scope, client, &subjects).await
}

impl Screened {
    /// The body to deliver. It takes all of `self`, so that a large one is also freed where this runs.
    pub(super) fn render(self, hints: &[Hint]) -> Bytes {
        self.transcript.render(hints)
    }

    fn is_denied(&self) -> bool {
        strictest(&self.findings) == Some(Rank::Deny)
    }

    async fn ask(&mut self, scope: &CallPolicy, stage: Stage, guardrail: &Custom) {
        let content = Content::new(
            scope.context.clone(),
            stage,
            self.view.texts.iter().cloned(),
        );
        let verdict =
            tokio::time::timeout(scope.model().limits.idle(), (guardrail.check)(content)).await;
        let (rank, messages) = match verdict.unwrap_or_else(|late| Err(late.into())) {
            Ok(Verdict::Allow { hints }) => (Rank::Hint, hints),
            Ok(Verdict::Deny { message }) => (Rank::Deny, vec![message]),
            Ok(Verdict::Retry { .. }) if stage == Stage::Prompt => return,
            Ok(Verdict::Retry { message }) => (Rank::Retry, vec![message]),
            Ok(Verdict::RequireApproval { message }) => (Rank::Approval, vec![message]),
            Ok(Verdict::Redact { redaction }) => {
                if redaction
                    .0
                    .into_iter()
                    .all(|(at, new)| self.transcript.redact(&mut self.view, at, new))
                {
                    return self.redacted_by.push(guardrail.id.clone());
                }
                return self.fail(
                    stage,
                    guardrail,
                    "the redaction was made from other content".into(),
                );
            }
            Err(error) => return self.fail(stage, guardrail, error),
        };
        self.findings.extend(
            messages
                .into_iter()
                .map(|message| Finding::new(rank, &guardrail.id, message)),
        );
    }

    fn fail(&mut self, stage: Stage, guardrail: &Custom, error: BoxError) {
        let message = format!(
            "The {} was not checked: \"{}\" failed.",
            stage.as_str(),
            guardrail.id
        );
        self.findings.push(Finding {
            error: Some(error.into()),
            ..Finding::new(Rank::NotChecked, &guardrail.id, message)
        });
    }
}
