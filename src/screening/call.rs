//! The public face of one call without HTTP.

use std::fmt;
use std::sync::Arc;

use super::steps::Steps;
use super::stream::AnswerStream;
use crate::call::{LayerConfig, Report};
use crate::context::ProviderCallContext;
use crate::policy::CallPolicy;
use crate::rejection::Rejection;
use crate::text::{Role, Text};
use crate::verdict::Stage;

/// One call to a model, screened without HTTP: for queues, WebSockets and models in the same process.
///
/// [`GuardrailsLayer::screening`](crate::GuardrailsLayer::screening) begins one. It runs the checks that the layer
/// would, judges and custom guardrails included, and audits alike. Screen the prompt first, since that is where the
/// answer's placeholders come from.
///
/// ```
/// # #[cfg(feature = "toml")]
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), tower::BoxError> {
/// # async fn ask_model(prompt: &str) -> String { prompt.replace("I am", "Hello") }
/// use tower_guardrails::{GuardrailsLayer, Policy, ProviderCallContext};
///
/// let policy = Policy::from_toml(r#"
///     filters = [{ name = "Mail", configurations = "all", find = ["email"], action = "placeholder" }]
/// "#)?;
/// let guardrails = GuardrailsLayer::new(policy);
///
/// let call = guardrails.screening(ProviderCallContext::new())?;
/// let prompt = call.screen_prompt("I am anna@example.com").await?;
/// assert!(prompt.starts_with("I am EMAIL_"));
/// let answer = call.screen_answer(&ask_model(&prompt).await).await?;
/// assert_eq!(answer, "Hello anna@example.com");
/// # Ok(()) }
/// # #[cfg(not(feature = "toml"))] fn main() {}
/// ```
///
/// What the layer does with a request is left to the application:
///
/// - **Retry.** If a rejection [`asks_for_retry`](Rejection::asks_for_retry), ask the model again, with its
///   [`feedback`](Rejection::feedback) if it has any, and screen the new answer here.
/// - **Approval.** Nothing is saved, so such a rejection has no approval id. The cache is not used either.
///
/// It needs a tokio runtime with timers.
pub struct Screening(Steps);

impl Screening {
    pub(crate) fn new(
        layer: &Arc<LayerConfig>,
        context: ProviderCallContext,
    ) -> Result<Self, Rejection> {
        let policy = CallPolicy::new(layer.policy.snapshot(), Some(context))?;
        Ok(Self(Steps::begin(layer, Arc::new(policy))))
    }

    /// Screens a user's turn, and gives what to send to the model.
    ///
    /// # Errors
    ///
    /// The rejection that the layer would give. Do not ask the model then: any answer gets the same rejection, until
    /// another prompt has passed. So give the turns of one prompt to [`screen_texts`](Self::screen_texts) together.
    pub async fn screen_prompt(&self, text: &str) -> Result<String, Rejection> {
        let texts = vec![Text::new(Role::User, text)];
        Ok(self.0.run(Stage::Prompt, texts).await?.remove(0))
    }

    /// Screens a finished answer, and gives what to show.
    ///
    /// # Errors
    ///
    /// The rejection that the layer would give, or one that [asks for a retry](Rejection::asks_for_retry).
    pub async fn screen_answer(&self, text: &str) -> Result<String, Rejection> {
        let texts = vec![Text::new(Role::Assistant, text)];
        Ok(self.0.run(Stage::Answer, texts).await?.remove(0))
    }

    /// Screens a prompt of several turns, or an answer of several parts, and gives one string for each.
    ///
    /// A text [with a tool's name](Text::with_tool_name) is a whole call to that tool: its arguments, as JSON.
    ///
    /// ```
    /// # use tower_guardrails::{Rejection, Role, Screening, Stage, Text};
    /// # async fn step(call: Screening) -> Result<(), Rejection> {
    /// let turns = [
    ///     Text::new(Role::System, "You answer mail."),
    ///     Text::new(Role::User, "Reply to the last one."),
    ///     Text::new(Role::Tool, "From: anna@example.com").with_result_of("read_mail"),
    /// ];
    /// let masked_turns = call.screen_texts(Stage::Prompt, turns).await?;
    ///
    /// let tool_call = Text::new(Role::Assistant, r#"{"to": "EMAIL_3fa29c01b7"}"#).with_tool_name("send_mail");
    /// let restored_arguments = call.screen_texts(Stage::Answer, [tool_call]).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`screen_prompt`](Self::screen_prompt) and [`screen_answer`](Self::screen_answer).
    pub fn screen_texts(
        &self,
        stage: Stage,
        texts: impl IntoIterator<Item = Text>,
    ) -> impl Future<Output = Result<Vec<String>, Rejection>> + Send {
        self.0.run(stage, texts.into_iter().collect())
    }

    /// Begins to screen an answer that comes in pieces. It restores the placeholders of the prompt so far.
    pub fn answer_stream(&self) -> AnswerStream {
        AnswerStream::new(self.0.clone())
    }

    /// The hints about the prompts and the latest answer, and the latest step's rejection.
    pub fn report(&self) -> Report {
        self.0.call.report.clone()
    }
}

impl fmt::Debug for Screening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Screening")
            .field("context", &self.0.call.policy.context)
            .finish_non_exhaustive()
    }
}
