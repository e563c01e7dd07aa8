//! Guardrails from closures.

use std::fmt;
use std::future::{Ready, ready};
use std::sync::Arc;

use tower::BoxError;

use super::traits::{InputGuardrail, OutputGuardrail};
use crate::content::Content;
use crate::verdict::Verdict;

/// Makes a guardrail, for prompts or answers, from an id and a closure that returns a future.
/// For one that awaits nothing, [`sync_guardrail_fn`] is shorter.
///
/// The future cannot borrow from the closure, so give it a clone of any state:
///
/// ```
/// # use std::sync::Arc;
/// # use tower_guardrails::{Verdict, guardrail_fn};
/// # struct Catalogue;
/// # impl Catalogue { async fn has_all(&self, _: &str) -> std::io::Result<bool> { Ok(true) } }
/// let catalogue = Arc::new(Catalogue);
/// let real_products = guardrail_fn("real-products", move |answer| {
///     let catalogue = catalogue.clone();
///     async move {
///         for text in answer.texts() {
///             if !catalogue.has_all(text.as_str()).await? {
///                 return Ok(Verdict::deny("The answer names a product that we do not sell."));
///             }
///         }
///         Ok(Verdict::allow())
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
        report_only: false,
        check,
    }
}

/// Makes a guardrail, for prompts or answers, from an id and a plain closure. It runs on the call's task, so it
/// must not block.
///
/// ```
/// use tower_guardrails::{InputScreenLayer, Policy, sync_guardrail_fn};
///
/// let codenames = sync_guardrail_fn("codenames", |prompt| {
///     prompt.redact(|text| text.as_str().replace("Bluejay", "the project"))
/// });
/// let layer = InputScreenLayer::new(Policy::default()).guardrail(codenames);
/// ```
pub fn sync_guardrail_fn(
    id: impl Into<String>,
    check: impl Fn(&Content) -> Verdict + Send + Sync + 'static,
) -> GuardrailFn<impl Fn(Content) -> Ready<Result<Verdict, BoxError>> + Clone + Send + Sync + 'static>
{
    let check = Arc::new(check);
    guardrail_fn(id.into(), move |content| ready(Ok(check(&content))))
}

/// The guardrail that [`guardrail_fn`] and [`sync_guardrail_fn`] return.
#[derive(Clone)]
pub struct GuardrailFn<F> {
    id: String,
    optional: bool,
    report_only: bool,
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

    /// Makes whatever it says a hint, and its failure too. It then leaves a stream live.
    #[must_use]
    pub fn report_only(self) -> Self {
        Self {
            report_only: true,
            ..self
        }
    }
}

impl<F> fmt::Debug for GuardrailFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardrailFn")
            .field("id", &self.id)
            .field("optional", &self.optional)
            .field("report_only", &self.report_only)
            .finish_non_exhaustive()
    }
}

macro_rules! closure_impl {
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

            fn is_report_only(&self) -> bool {
                self.report_only
            }

            async fn $check(&self, content: Content) -> Result<Verdict, BoxError> {
                (self.check)(content).await
            }
        }
    };
}

closure_impl!(InputGuardrail, check_prompt);
closure_impl!(OutputGuardrail, check_answer);
