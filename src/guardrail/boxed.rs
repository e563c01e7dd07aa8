//! Guardrails whose type is chosen at run time.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tower::BoxError;

use super::live::LiveGuardrail;
use super::traits::{InputGuardrail, OutputGuardrail};
use crate::content::Content;
use crate::verdict::Verdict;

type Decide = dyn Fn(Content) -> BoxFuture<'static, Result<Verdict, BoxError>> + Send + Sync;

/// A guardrail of either trait, without its type.
#[derive(Clone)]
pub(crate) struct AnyGuardrail {
    pub(crate) id: String,
    pub(crate) is_optional: bool,
    pub(crate) is_report_only: bool,
    pub(crate) live: Option<LiveGuardrail>,
    pub(crate) decide: Arc<Decide>,
}

impl fmt::Debug for AnyGuardrail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

/// Any [`InputGuardrail`], as one type. See [`BoxOutputGuardrail`] for an example.
#[derive(Clone, Debug)]
pub struct BoxInputGuardrail(pub(crate) AnyGuardrail);

impl BoxInputGuardrail {
    /// Boxes it. Clones share it.
    pub fn new(guardrail: impl InputGuardrail) -> Self {
        let guardrail = Arc::new(guardrail);
        Self(AnyGuardrail {
            id: guardrail.id().to_owned(),
            is_optional: guardrail.is_optional(),
            is_report_only: guardrail.is_report_only(),
            live: None,
            decide: Arc::new(move |prompt| {
                let guardrail = guardrail.clone();
                Box::pin(async move { guardrail.check_prompt(prompt).await })
            }),
        })
    }
}

impl InputGuardrail for BoxInputGuardrail {
    fn id(&self) -> &str {
        &self.0.id
    }

    fn is_optional(&self) -> bool {
        self.0.is_optional
    }

    fn is_report_only(&self) -> bool {
        self.0.is_report_only
    }

    async fn check_prompt(&self, prompt: Content) -> Result<Verdict, BoxError> {
        (self.0.decide)(prompt).await
    }
}

/// Any [`OutputGuardrail`], as one type, for a list of them or a choice at run time.
///
/// ```
/// use tower_guardrails::{BoxOutputGuardrail, GuardrailsLayer, Policy, Verdict, sync_guardrail_fn};
///
/// # let is_strict = true;
/// let review = if is_strict {
///     BoxOutputGuardrail::new(sync_guardrail_fn("review", |_| Verdict::require_approval("All is reviewed.")))
/// } else {
///     BoxOutputGuardrail::new(sync_guardrail_fn("review", |_| Verdict::hint("Nobody has reviewed this.")))
/// };
/// let layer = GuardrailsLayer::new(Policy::default()).output_guardrail(review);
/// ```
#[derive(Clone, Debug)]
pub struct BoxOutputGuardrail(pub(crate) AnyGuardrail);

impl BoxOutputGuardrail {
    /// Boxes it. Clones share it.
    pub fn new(guardrail: impl OutputGuardrail) -> Self {
        let guardrail = Arc::new(guardrail);
        Self(AnyGuardrail {
            id: guardrail.id().to_owned(),
            is_optional: guardrail.is_optional(),
            is_report_only: guardrail.is_report_only(),
            live: guardrail.as_live().cloned(),
            decide: Arc::new(move |answer| {
                let guardrail = guardrail.clone();
                Box::pin(async move { guardrail.check_answer(answer).await })
            }),
        })
    }
}

impl OutputGuardrail for BoxOutputGuardrail {
    fn id(&self) -> &str {
        &self.0.id
    }

    fn is_optional(&self) -> bool {
        self.0.is_optional
    }

    fn is_report_only(&self) -> bool {
        self.0.is_report_only
    }

    fn as_live(&self) -> Option<&LiveGuardrail> {
        self.0.live.as_ref()
    }

    async fn check_answer(&self, answer: Content) -> Result<Verdict, BoxError> {
        (self.0.decide)(answer).await
    }
}
