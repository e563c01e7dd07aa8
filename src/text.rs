//! The neutral view: a prompt or an answer as plain texts, whatever dialect carried it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) result_of: Option<Arc<str>>,
    #[serde(default)]
    pub(crate) choice: usize,
}

impl Text {
    /// A text on its own, for a [`Screening`](crate::Screening) or for trying a guardrail.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self {
            role,
            kind: TextKind::Prose,
            text: text.into(),
            tool_name: None,
            result_of: None,
            choice: 0,
        }
    }

    /// The same text as another kind. It begins as [`TextKind::Prose`].
    #[must_use]
    pub fn with_kind(self, kind: TextKind) -> Self {
        Self { kind, ..self }
    }

    /// The same text as an argument of this tool. For a [`Screening`](crate::Screening), it is all of the call's
    /// arguments, as JSON.
    #[must_use]
    pub fn with_tool_name(self, name: &str) -> Self {
        Self {
            kind: TextKind::ToolArgument,
            tool_name: Some(name.into()),
            ..self
        }
    }

    /// The same text as a result of this tool.
    #[must_use]
    pub fn with_result_of(self, tool: &str) -> Self {
        Self {
            role: Role::Tool,
            result_of: Some(tool.into()),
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

    /// The tool whose result it is, if the prompt names that or holds the call.
    pub fn result_of(&self) -> Option<&str> {
        self.result_of.as_deref()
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
