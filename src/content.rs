//! A whole prompt or answer, as a custom guardrail sees it.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use crate::context::ProviderCallContext;
use crate::text::{Text, TextKind};
use crate::tool_call::ToolCall;
use crate::verdict::{Redaction, Stage, Verdict};

/// A value that is worked out when a guardrail first asks for it, since most never do.
pub(crate) struct Lazy<T>(AssertUnwindSafe<LazyLock<T, Box<dyn FnOnce() -> T + Send>>>);

impl<T> Lazy<T> {
    pub(crate) fn new(make: impl FnOnce() -> T + Send + 'static) -> Arc<Self> {
        Arc::new(Self(AssertUnwindSafe(LazyLock::new(Box::new(make)))))
    }

    fn get(&self) -> &T {
        &self.0.0
    }
}

/// What a guardrail can learn of a call besides the texts at hand.
#[derive(Clone, Default)]
pub(crate) struct Background {
    pub(crate) model: Option<Arc<Lazy<Option<String>>>>,
    /// Only beside an answer.
    pub(crate) prompt: Option<Arc<Lazy<Option<Content>>>>,
    pub(crate) is_retry: bool,
}

/// A whole prompt or answer, as a guardrail sees it. Clones share the texts.
///
/// ```
/// use tower_guardrails::{Verdict, sync_guardrail_fn};
///
/// let refunds = sync_guardrail_fn("refunds", |answer| {
///     let asked = answer.prompt().map_or(&[][..], |prompt| prompt.texts());
///     let was_asked_for = asked.iter().any(|text| text.as_str().contains("refund"));
///     for call in answer.tool_calls() {
///         if call.name() == "refund" && !was_asked_for {
///             return Verdict::require_approval("Nobody asked for this refund.");
///         }
///     }
///     Verdict::allow()
/// });
/// ```
#[derive(Clone)]
pub struct Content {
    context: ProviderCallContext,
    stage: Stage,
    texts: Arc<[Text]>,
    pub(crate) tool_calls: Arc<[(String, String)]>,
    pub(crate) background: Background,
}

impl Content {
    /// Content for trying a guardrail without a request. For one that reads tool calls or the prompt, use
    /// [`Screening`](crate::Screening).
    pub fn new(
        context: ProviderCallContext,
        stage: Stage,
        texts: impl IntoIterator<Item = Text>,
    ) -> Self {
        Self {
            context,
            stage,
            texts: texts.into_iter().collect(),
            tool_calls: Arc::default(),
            background: Background::default(),
        }
    }

    /// The call's context.
    pub fn context(&self) -> &ProviderCallContext {
        &self.context
    }

    /// Whether this is the prompt or the answer.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The texts, in the order of the body.
    pub fn texts(&self) -> &[Text] {
        &self.texts
    }

    /// Each call to a tool in an answer or an MCP request, whole. The secrets in its arguments are not masked.
    pub fn tool_calls(&self) -> impl Iterator<Item = ToolCall<'_>> {
        let calls = self.tool_calls.iter();
        calls.map(|(name, arguments)| ToolCall { name, arguments })
    }

    /// The model that the request asks for, if it names one. A [`Screening`](crate::Screening) has no request.
    pub fn model(&self) -> Option<&str> {
        self.background.model.as_ref()?.get().as_deref()
    }

    /// Beside an answer, the masked prompt that it answers.
    pub fn prompt(&self) -> Option<&Self> {
        self.background.prompt.as_ref()?.get().as_ref()
    }

    /// 1, or 2 for the answer after a retry.
    pub fn attempt(&self) -> u32 {
        1 + u32::from(self.background.is_retry)
    }

    /// The verdict that replaces each text by what `rewrite` makes of it, or allows if nothing changes.
    ///
    /// Tool arguments are not offered, since they must stay functional.
    pub fn redact(&self, mut rewrite: impl FnMut(&Text) -> String) -> Verdict {
        let mut changes = Vec::new();
        for (position, text) in self.texts.iter().enumerate() {
            if text.kind == TextKind::ToolArgument {
                continue;
            }
            let new = rewrite(text);
            if new != text.text {
                changes.push((position, new));
            }
        }
        if changes.is_empty() {
            return Verdict::allow();
        }
        Verdict::Redact {
            redaction: Redaction(changes),
            hints: Vec::new(),
        }
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Content")
            .field("context", &self.context)
            .field("stage", &self.stage)
            .field("texts", &self.texts)
            .finish_non_exhaustive()
    }
}
