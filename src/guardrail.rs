//! The two traits of custom guardrails.

use std::fmt;
use std::sync::Arc;

use tower::BoxError;

use crate::text::Content;
use crate::verdict::Verdict;

/// A check of the prompt. It runs after secrets are masked and before the term lists.
///
/// It sees every role's text, but no media and no arguments of earlier tool calls. [`guardrail_fn`] makes one from a
/// closure.
pub trait InputGuardrail: Send + Sync + 'static {
    /// A stable name, for rejections, audit events, metrics and a configuration's `skip`.
    fn id(&self) -> &str;

    /// Whether configurations may skip it. It is skipped only if every side of a call does.
    fn is_optional(&self) -> bool {
        false
    }

    /// Decides. An error, or no verdict within the policy's `idle_secs`, rejects the call as not checked.
    /// The error is then the [`Rejection`](crate::Rejection)'s `source`.
    fn check_prompt(
        &self,
        prompt: Content,
    ) -> impl Future<Output = Result<Verdict, BoxError>> + Send;
}

/// A check of the answer. It runs after secrets are masked and before the term lists and the judge.
///
/// It sees the whole answer, so a stream that it applies to is held. [`guardrail_fn`] makes one from a closure.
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
///         let too_long = answer.texts().iter().any(|text| text.as_str().len() > self.0);
///         Ok(if too_long { Verdict::retry("The answer is too long.") } else { Verdict::allow() })
///     }
/// }
/// ```
pub trait OutputGuardrail: Send + Sync + 'static {
    /// A stable name, for rejections, audit events, metrics and a configuration's `skip`.
    fn id(&self) -> &str;

    /// Whether configurations may skip it. It is skipped only if every side of a call does.
    fn is_optional(&self) -> bool {
        false
    }

    /// Decides. An error, or no verdict within the policy's `idle_secs`, rejects the call as not checked.
    /// The error is then the [`Rejection`](crate::Rejection)'s `source`.
    fn check_answer(
        &self,
        answer: Content,
    ) -> impl Future<Output = Result<Verdict, BoxError>> + Send;
}

/// Makes a guardrail, for prompts or answers, from an id and a closure that returns a future.
///
/// ```
/// use tower_guardrails::{InputScreenLayer, Policy, guardrail_fn};
///
/// let codenames = guardrail_fn("codenames", |prompt| async move {
///     Ok(prompt.redact(|text| text.as_str().replace("Bluejay", "the project")))
/// });
/// let layer = InputScreenLayer::new(Policy::default()).guardrail(codenames);
/// ```
///
/// The future cannot borrow from the closure, so give it a clone of any state:
///
/// ```
/// # use std::sync::Arc;
/// # use tower_guardrails::{Verdict, guardrail_fn};
/// let rivals = Arc::new(vec!["Acme".to_owned()]);
/// let no_rivals = guardrail_fn("no-rivals", move |answer| {
///     let rivals = rivals.clone();
///     async move {
///         let named = answer.texts().iter().any(|text| rivals.iter().any(|rival| text.as_str().contains(rival)));
///         Ok(if named { Verdict::deny("The answer names a rival.") } else { Verdict::allow() })
///     }
/// });
/// ```
pub fn guardrail_fn<F, Fut>(id: impl Into<String>, check: F) -> GuardrailFn<F>
where
    F: Fn(Content) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Verdict, BoxError>> + Send,
{
    GuardrailFn {
        id: id.into(),
        optional: false,
        check,
    }
}

/// The guardrail that [`guardrail_fn`] returns.
#[derive(Clone)]
pub struct GuardrailFn<F> {
    id: String,
    optional: bool,
    check: F,
}

impl<F> GuardrailFn<F> {
    /// Lets configurations skip this guardrail.
    #[must_use]
    pub fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }
}

impl<F> fmt::Debug for GuardrailFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardrailFn")
            .field("id", &self.id)
            .field("optional", &self.optional)
            .finish_non_exhaustive()
    }
}

/// Implements a guardrail trait for a closure, and for a guardrail that is shared.
macro_rules! stock_impls {
    ($guardrail:ident, $check:ident) => {
        impl<F, Fut> $guardrail for GuardrailFn<F>
        where
            F: Fn(Content) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<Verdict, BoxError>> + Send,
        {
            fn id(&self) -> &str {
                &self.id
            }

            fn is_optional(&self) -> bool {
                self.optional
            }

            async fn $check(&self, content: Content) -> Result<Verdict, BoxError> {
                (self.check)(content).await
            }
        }

        impl<G: $guardrail> $guardrail for Arc<G> {
            fn id(&self) -> &str {
                G::id(self)
            }

            fn is_optional(&self) -> bool {
                G::is_optional(self)
            }

            async fn $check(&self, content: Content) -> Result<Verdict, BoxError> {
                G::$check(self, content).await
            }
        }
    };
}

stock_impls!(InputGuardrail, check_prompt);
stock_impls!(OutputGuardrail, check_answer);
