//! A guardrail that reads an answer as it arrives.

use std::fmt;
use std::sync::Arc;

use crate::content::Content;
use crate::context::ProviderCallContext;
use crate::text::TextKind;
use crate::verdict::Verdict;

type Read = dyn Fn(Unsettled<'_>) -> LiveVerdict + Send + Sync;

/// An [`OutputGuardrail`](crate::OutputGuardrail) that reads text as it arrives, and so leaves a stream live.
///
/// Its closure gets the part of a text that it has not yet settled, and says how much of that may go out. The rest
/// comes again with the next delta. A whole answer comes in one piece, so write the closure to decide alike however
/// the text is cut. It reads masked text, and tool calls once they are complete, but no reasoning.
///
/// ```
/// use tower_guardrails::{GuardrailsLayer, LiveGuardrail, Policy, LiveVerdict};
///
/// // Releases an answer sentence by sentence.
/// let no_promises = LiveGuardrail::new("no-promises", |unsettled| {
///     let text = unsettled.as_str();
///     if text.contains("we guarantee") {
///         return LiveVerdict::deny("The answer makes a promise.");
///     }
///     LiveVerdict::settled(text.rfind('.').map_or(0, |stop| stop + 1))
/// });
/// let layer = GuardrailsLayer::new(Policy::default()).output_guardrail(no_promises);
/// ```
#[derive(Clone)]
pub struct LiveGuardrail {
    pub(super) id: String,
    pub(super) is_optional: bool,
    read: Arc<Read>,
}

impl LiveGuardrail {
    /// `read` runs for every delta, on the call's task, so it must be quick. A panic in it is a failed check.
    pub fn new(
        id: impl Into<String>,
        read: impl Fn(Unsettled<'_>) -> LiveVerdict + Send + Sync + 'static,
    ) -> Self {
        Self {
            id: id.into(),
            is_optional: false,
            read: Arc::new(read),
        }
    }

    /// Lets configurations skip this guardrail.
    #[must_use]
    pub fn optional(self) -> Self {
        Self {
            is_optional: true,
            ..self
        }
    }

    pub(crate) fn read(
        &self,
        context: &ProviderCallContext,
        text: &str,
        is_end: bool,
    ) -> LiveVerdict {
        (self.read)(Unsettled {
            context,
            text,
            is_end,
        })
    }

    pub(super) fn verdict_on(&self, answer: &Content) -> Verdict {
        for text in answer.texts() {
            if text.kind() != TextKind::Reasoning
                && let LiveVerdict::Deny { message } =
                    self.read(answer.context(), text.as_str(), true)
            {
                return Verdict::deny(message);
            }
        }
        Verdict::allow()
    }
}

impl fmt::Debug for LiveGuardrail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveGuardrail")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// What a [`LiveGuardrail`] has not yet settled of one text. Its `Debug` output leaves the text out.
#[derive(Clone, Copy)]
pub struct Unsettled<'a> {
    context: &'a ProviderCallContext,
    text: &'a str,
    is_end: bool,
}

impl<'a> Unsettled<'a> {
    /// The text from the last settled byte on. At the end, that may be nothing.
    pub fn as_str(&self) -> &'a str {
        self.text
    }

    /// Whether no more will follow. All of it is then settled, unless it is denied.
    pub fn is_end(&self) -> bool {
        self.is_end
    }

    /// The call's context.
    pub fn context(&self) -> &'a ProviderCallContext {
        self.context
    }
}

impl fmt::Debug for Unsettled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unsettled")
            .field("bytes", &self.text.len())
            .field("is_end", &self.is_end)
            .finish()
    }
}

/// What a [`LiveGuardrail`] makes of an [`Unsettled`] text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LiveVerdict {
    /// Let a part of it go.
    #[non_exhaustive]
    Settled {
        /// This many of its first bytes are fine, whatever follows.
        bytes: usize,
    },
    /// Stop the answer. Nothing unsettled goes out.
    #[non_exhaustive]
    Deny {
        /// What to tell the caller.
        message: String,
    },
}

impl LiveVerdict {
    /// Says that this many of the text's first bytes are fine, whatever follows.
    pub fn settled(bytes: usize) -> Self {
        Self::Settled { bytes }
    }

    /// Denies.
    pub fn deny(message: impl Into<String>) -> Self {
        Self::Deny {
            message: message.into(),
        }
    }
}
