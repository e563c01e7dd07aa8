//! The two traits of custom guardrails.

use std::sync::Arc;

use tower::BoxError;

use super::live::LiveGuardrail;
use crate::content::Content;
use crate::verdict::Verdict;

/// A check of the prompt. It runs after secrets are masked and before the term lists.
///
/// It sees every role's text, but no media and no arguments of earlier tool calls.
/// [`guardrail_fn`](crate::guardrail_fn) and [`sync_guardrail_fn`](crate::sync_guardrail_fn) make one from a closure.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a guardrail for prompts",
    label = "this needs an `InputGuardrail`",
    note = "for a plain closure, write `sync_guardrail_fn(\"an-id\", |prompt| Verdict::allow())`",
    note = "for an async one, write `guardrail_fn(\"an-id\", |prompt| async move {{ Ok(Verdict::allow()) }})`"
)]
pub trait InputGuardrail: Send + Sync + 'static {
    /// A stable name, for rejections, audit events, metrics and a configuration's `skip`.
    fn id(&self) -> &str;

    /// Whether configurations may skip it. It is skipped only if every side of a call does.
    fn is_optional(&self) -> bool {
        false
    }

    /// Whether it changes and stops nothing. Whatever it says is then a hint, and so is its failure.
    fn is_report_only(&self) -> bool {
        false
    }

    /// Decides. An error, a panic, or no verdict within the policy's `idle_secs`, rejects the call as not checked.
    /// The error is then the [`Rejection`](crate::Rejection)'s `source`.
    fn check_prompt(
        &self,
        prompt: Content,
    ) -> impl Future<Output = Result<Verdict, BoxError>> + Send;
}

/// A check of the answer. It runs after secrets are masked and before the term lists and the judge.
///
/// It sees the whole answer, so a stream that it applies to is held, unless it
/// [only reports](Self::is_report_only) or is a [`LiveGuardrail`]. [`guardrail_fn`](crate::guardrail_fn) and
/// [`sync_guardrail_fn`](crate::sync_guardrail_fn) make one from a closure.
///
/// ```
/// use tower::BoxError;
/// use tower_guardrails::{Content, OutputGuardrail, Verdict};
///
/// struct MaxLength(usize);
///
/// impl OutputGuardrail for MaxLength {
///     fn id(&self) -> &str {
///         "max-length"
///     }
///
///     async fn check_answer(&self, answer: Content) -> Result<Verdict, BoxError> {
///         if answer.texts().iter().all(|text| text.as_str().len() <= self.0) {
///             return Ok(Verdict::allow());
///         }
///         Ok(Verdict::retry("The answer is too long.").with_feedback("Answer in two sentences."))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a guardrail for answers",
    label = "this needs an `OutputGuardrail`",
    note = "for a plain closure, write `sync_guardrail_fn(\"an-id\", |answer| Verdict::allow())`",
    note = "for an async one, write `guardrail_fn(\"an-id\", |answer| async move {{ Ok(Verdict::allow()) }})`"
)]
pub trait OutputGuardrail: Send + Sync + 'static {
    /// A stable name, for rejections, audit events, metrics and a configuration's `skip`.
    fn id(&self) -> &str;

    /// Whether configurations may skip it. It is skipped only if every side of a call does.
    fn is_optional(&self) -> bool {
        false
    }

    /// Whether it changes and stops nothing. Whatever it says is then a hint, and so is its failure.
    /// A stream stays live: the guardrail runs when the provider has finished, and only the closing events wait.
    fn is_report_only(&self) -> bool {
        false
    }

    /// What reads the text as it arrives, and is then asked in place of `check_answer`. Only a guardrail that wraps
    /// another needs this: unless it passes the inner one's on, it holds streams.
    fn as_live(&self) -> Option<&LiveGuardrail> {
        None
    }

    /// Decides. An error, a panic, or no verdict within the policy's `idle_secs`, rejects the call as not checked.
    /// The error is then the [`Rejection`](crate::Rejection)'s `source`.
    fn check_answer(
        &self,
        answer: Content,
    ) -> impl Future<Output = Result<Verdict, BoxError>> + Send;
}

impl<G: InputGuardrail> InputGuardrail for Arc<G> {
    fn id(&self) -> &str {
        G::id(self)
    }

    fn is_optional(&self) -> bool {
        G::is_optional(self)
    }

    fn is_report_only(&self) -> bool {
        G::is_report_only(self)
    }

    async fn check_prompt(&self, content: Content) -> Result<Verdict, BoxError> {
        G::check_prompt(self, content).await
    }
}

impl<G: OutputGuardrail> OutputGuardrail for Arc<G> {
    fn id(&self) -> &str {
        G::id(self)
    }

    fn is_optional(&self) -> bool {
        G::is_optional(self)
    }

    fn is_report_only(&self) -> bool {
        G::is_report_only(self)
    }

    fn as_live(&self) -> Option<&LiveGuardrail> {
        G::as_live(self)
    }

    async fn check_answer(&self, content: Content) -> Result<Verdict, BoxError> {
        G::check_answer(self, content).await
    }
}

impl OutputGuardrail for LiveGuardrail {
    fn id(&self) -> &str {
        &self.id
    }

    fn is_optional(&self) -> bool {
        self.is_optional
    }

    fn as_live(&self) -> Option<&LiveGuardrail> {
        Some(self)
    }

    async fn check_answer(&self, answer: Content) -> Result<Verdict, BoxError> {
        Ok(self.verdict_on(&answer))
    }
}
