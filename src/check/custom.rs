//! An application's own guardrail as a check.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tower::BoxError;

use super::interface::{Check, Checked, Context, Phase, Work};
use crate::finding::{Finding, Rank};
use crate::guardrail::{InputGuardrail, OutputGuardrail};
use crate::text::Content;
use crate::transcript::Transcript;
use crate::verdict::Verdict;

type Decide = dyn Fn(Content) -> BoxFuture<'static, Result<Verdict, BoxError>> + Send + Sync;

/// A guardrail of either trait with its type erased.
pub(crate) struct Custom {
    /// Tells it from another guardrail with the same id.
    pub(crate) serial: u64,
    id: String,
    is_optional: bool,
    decide: Box<Decide>,
}

impl Custom {
    pub(crate) fn input(guardrail: impl InputGuardrail) -> Arc<Self> {
        let guardrail = Arc::new(guardrail);
        Arc::new(Self {
            serial: crate::random::serial(),
            id: guardrail.id().to_owned(),
            is_optional: guardrail.is_optional(),
            decide: Box::new(move |prompt| {
                let guardrail = guardrail.clone();
                Box::pin(async move { guardrail.check_prompt(prompt).await })
            }),
        })
    }

    pub(crate) fn output(guardrail: impl OutputGuardrail) -> Arc<Self> {
        let guardrail = Arc::new(guardrail);
        Arc::new(Self {
            serial: crate::random::serial(),
            id: guardrail.id().to_owned(),
            is_optional: guardrail.is_optional(),
            decide: Box::new(move |answer| {
                let guardrail = guardrail.clone();
                Box::pin(async move { guardrail.check_answer(answer).await })
            }),
        })
    }
}

impl Check for Custom {
    fn id(&self) -> &str {
        &self.id
    }

    fn phase(&self) -> Phase {
        Phase::Custom
    }

    fn applies(&self, cx: &Context) -> bool {
        !(self.is_optional && cx.policy.skips(&self.id))
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        let stage = cx.stage;
        let content = Content::new(cx.policy.context.clone(), stage, transcript.to_texts());
        let verdict = (self.decide)(content);
        let id = self.id.clone();
        let ignores_retry = cx.policy.ignores_retry(stage);
        Work::Pending(Box::pin(async move {
            Ok(checked(&id, ignores_retry, verdict.await?))
        }))
    }

    fn may_retry(&self, _: &Context) -> bool {
        true
    }
}

fn checked(id: &str, ignores_retry: bool, verdict: Verdict) -> Checked {
    let (rank, messages) = match verdict {
        Verdict::Allow { hints } => (Rank::Hint, hints),
        Verdict::Deny { message } => (Rank::Deny, vec![message]),
        Verdict::Retry { .. } if ignores_retry => return Checked::default(),
        Verdict::Retry { message } => (Rank::Retry, vec![message]),
        Verdict::RequireApproval { message } => (Rank::Approval, vec![message]),
        Verdict::Redact { redaction } => {
            return Checked {
                replacements: redaction.0.into_iter().collect(),
                ..Checked::default()
            };
        }
    };
    let mut findings = Vec::new();
    for message in messages {
        findings.push(Finding {
            reply: Some(message.clone()),
            ..Finding::new(rank, id, message)
        });
    }
    findings.into()
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}
