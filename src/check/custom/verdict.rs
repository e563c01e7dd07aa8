//! What a custom guardrail's verdict means to the pipeline.

use crate::check::interface::{Checked, Context};
use crate::finding::{Feedback, Finding, Rank};
use crate::guardrail::AnyGuardrail;
use crate::verdict::Verdict;

/// Its findings, and the new texts by their position in `Transcript::to_texts`.
pub(super) fn read(
    cx: &Context,
    guardrail: &AnyGuardrail,
    verdict: Verdict,
) -> (Checked, Vec<(usize, String)>) {
    let mut changes = Vec::new();
    let mut told = None;
    let (mut rank, messages) = match verdict {
        Verdict::Allow { hints } => (Rank::Hint, hints),
        Verdict::Redact { redaction, hints } => {
            changes = redaction.0;
            (Rank::Hint, hints)
        }
        Verdict::Deny { message } => (Rank::Deny, vec![message]),
        Verdict::Retry { .. } if cx.policy.ignores_retry(cx.stage) => (Rank::Hint, Vec::new()),
        Verdict::Retry { message, feedback } => {
            // It goes to the provider without being screened as a prompt.
            let detector = &cx.policy.snapshot.detector;
            told = feedback.map(|text| Feedback(detector.mask(&text).into_owned()));
            (Rank::Retry, vec![message])
        }
        Verdict::RequireApproval { message } => (Rank::Approval, vec![message]),
    };
    if guardrail.is_report_only {
        rank = Rank::Hint;
        told = None;
        changes.clear();
    }
    let mut findings = Vec::new();
    for message in messages {
        findings.push(Finding {
            feedback: told.clone(),
            ..finding(rank, &guardrail.id, message)
        });
    }
    (findings.into(), changes)
}

pub(super) fn finding(rank: Rank, id: &str, message: String) -> Finding {
    Finding {
        reply: Some(message.clone()),
        ..Finding::new(rank, id, message)
    }
}
