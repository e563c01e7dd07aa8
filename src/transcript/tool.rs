//! What is known of a tool call besides its arguments, which are the text of its lane.

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Tool {
    pub(crate) name: String,
    /// The provider runs the tool itself, so the call does not end the answer.
    pub(crate) hosted: bool,
    /// Set if the lane is not all arguments, but the one string at this path among them.
    pub(crate) path: Option<String>,
}

impl Tool {
    /// A name may come in pieces, or again with every piece of the arguments.
    pub(super) fn add_name(&mut self, piece: &str, hosted: bool) {
        self.hosted |= hosted;
        if self.name != piece {
            self.name.push_str(piece);
        }
    }
}
