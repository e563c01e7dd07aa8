//! A complete call to a tool, as rules and reviewers read it.

use super::lane::Lane;
use super::text_ref::About;
use super::tool::Tool;
use crate::wire::{LaneKind, Unreadable, dotted_path, visit_scalars, visit_scalars_of_each};

/// A call whose arguments come value by value is one of these for itself, and one for each value.
pub(crate) struct ToolCallRef<'a> {
    pub(crate) about: About<'a>,
    pub(crate) tool: &'a Tool,
    /// As they were written, with the edits so far.
    pub(crate) arguments: &'a str,
    /// The dialect took the arguments from the JSON of its body, perhaps from several members.
    is_from_body: bool,
}

impl ToolCallRef<'_> {
    /// Gives `visit` each string, number and boolean among the arguments, with its dotted path in
    /// lower case. It fails if they are not JSON.
    pub(crate) fn visit_values(&self, visit: &mut dyn FnMut(&str, &str)) -> Result<(), Unreadable> {
        if let Some(path) = &self.tool.path {
            visit(&dotted_path(path), self.arguments);
            return Ok(());
        }
        // A call without arguments may be streamed with no text at all.
        if self.is_from_body || self.arguments.trim().is_empty() {
            return visit_scalars_of_each(self.arguments, visit);
        }
        visit_scalars(self.arguments, visit)
    }
}

impl Lane {
    /// The call that a complete lane holds. One in a prompt's history does not count.
    pub(crate) fn tool_call(&self) -> Option<ToolCallRef<'_>> {
        let tool = self.tool.as_deref()?;
        let arguments = self.current();
        // Some servers send a blank call beside every text. It calls nothing.
        let is_blank = tool.name.is_empty() && matches!(arguments.trim(), "" | "{}");
        if is_blank || self.key.kind != LaneKind::Tool {
            return None;
        }
        Some(ToolCallRef {
            about: self.about(),
            tool,
            arguments,
            is_from_body: self.is_json,
        })
    }
}
