//! The neutral view: a prompt or an answer as plain texts, whatever dialect carried it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::context::ProviderCallContext;
use crate::verdict::{Redaction, Stage, Verdict};

/// Who wrote a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// System and developer instructions.
    System,
    /// The user, and any role that the dialect does not define.
    User,
    /// The model, now or in an earlier turn.
    Assistant,
    /// A tool's result or a retrieved document.
    Tool,
    /// Text outside the conversation, such as a tool's description or the request's metadata.
    Other,
}

/// What a text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TextKind {
    /// What a turn says.
    Prose,
    /// The model's refusal.
    Refusal,
    /// The model's reasoning.
    Reasoning,
    /// One string value of a tool call's arguments, or an empty text for a call that has none.
    ToolArgument,
    /// Anything else in an answer: a citation, a server-side tool's result, a field that we do not know.
    Other,
}

/// One text of a prompt or an answer. Its `Debug` output leaves the text out.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text {
    pub(crate) role: Role,
    pub(crate) kind: TextKind,
    pub(crate) text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tool_name: Option<Arc<str>>,
    #[serde(default)]
    pub(crate) choice: usize,
}

impl Text {
    /// A text on its own, for trying a guardrail without a request.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self {
            role,
            kind: TextKind::Prose,
            text: text.into(),
            tool_name: None,
            choice: 0,
        }
    }

    /// The same text as another kind. It begins as [`TextKind::Prose`].
    #[must_use]
    pub fn with_kind(self, kind: TextKind) -> Self {
        Self { kind, ..self }
    }

    /// The same text as an argument of this tool.
    #[must_use]
    pub fn with_tool_name(self, name: &str) -> Self {
        Self {
            kind: TextKind::ToolArgument,
            tool_name: Some(name.into()),
            ..self
        }
    }

    /// The text, decoded, with its secrets masked unless it is a tool's argument.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Who wrote it.
    pub fn role(&self) -> Role {
        self.role
    }

    /// What it is.
    pub fn kind(&self) -> TextKind {
        self.kind
    }

    /// The tool whose argument it is.
    pub fn tool_name(&self) -> Option<&str> {
        self.tool_name.as_deref()
    }

    /// Groups texts: it is the same for all texts of one choice of an answer, or of one turn of a prompt.
    pub fn group(&self) -> usize {
        self.choice
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Text")
            .field("role", &self.role)
            .field("kind", &self.kind)
            .field("bytes", &self.text.len())
            .finish()
    }
}

/// A whole prompt or answer, as a guardrail sees it. Clones share the texts.
#[derive(Clone, Debug)]
pub struct Content {
    context: ProviderCallContext,
    stage: Stage,
    texts: Arc<[Text]>,
}

impl Content {
    /// Content for trying a guardrail without a request.
    pub fn new(
        context: ProviderCallContext,
        stage: Stage,
        texts: impl IntoIterator<Item = Text>,
    ) -> Self {
        Self {
            context,
            stage,
            texts: texts.into_iter().collect(),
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
        }
    }
}
