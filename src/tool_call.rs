//! A call to a tool, as guardrails and reviewers see it.

use std::fmt;

/// One whole call to a tool. Its `Debug` output leaves the arguments out.
#[derive(Clone, Copy)]
pub struct ToolCall<'a> {
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a str,
}

impl<'a> ToolCall<'a> {
    /// The tool's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The arguments as they were written. They are JSON, unless the model erred or the tool takes free text.
    pub fn arguments(&self) -> &'a str {
        self.arguments
    }
}

impl fmt::Debug for ToolCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolCall")
            .field("name", &self.name)
            .field("bytes", &self.arguments.len())
            .finish()
    }
}
