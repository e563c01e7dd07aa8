//! A check's side of a live stream.

use crate::finding::Finding;
use crate::transcript::{About, Edits, LaneId, TextRef, ToolCallRef};
use crate::wire::{Edit, Signals};

/// One of the texts that grow side by side in a stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TextId {
    Lane(LaneId),
    /// The adjacent blocks of this choice, joined.
    Joined(u64),
}

/// Synchronous and incremental, one for each stream. It must find what `Check::run` would.
pub(crate) trait LiveCheck: Send + Sync {
    /// Whether it is to be given such a text.
    fn reads(&self, about: &About<'_>) -> bool;

    /// Whether a tool call with such arguments waits until it is complete and has been read.
    fn guards(&self, about: &About<'_>) -> bool {
        self.reads(about)
    }

    /// Takes more of a text, and returns the edits that are now final. Their ranges count from the
    /// start of the text. With `end`, the text is complete and its id may come again.
    fn push(&mut self, id: TextId, about: &About<'_>, text: &str, end: bool) -> Vec<Edit>;

    /// All edits and findings that start before this offset of a growing text are known.
    fn settled(&self, id: TextId) -> usize;

    /// Takes a text that came in one piece, or an argument of a complete tool call.
    fn read_whole(&mut self, text: &TextRef<'_>, edits: &mut Edits);

    /// Takes a complete tool call that it `reads`, even one with no string among its arguments.
    fn read_call(&mut self, _: &ToolCallRef<'_>) {}

    /// Stops holding back the last word of a text that will probably not go on. It takes effect
    /// with the next `push`, and says whether that is worth making.
    fn let_words_go(&mut self, _: TextId) -> bool {
        false
    }

    /// Sees what each event says besides its text.
    fn note(&mut self, _: Signals) {}

    /// Grows whenever `findings` would say more.
    fn found_count(&self) -> usize {
        0
    }

    fn findings(&self) -> Vec<Finding> {
        Vec::new()
    }

    /// What its edits were for, for the audit.
    fn redactions(&self) -> Vec<Finding> {
        Vec::new()
    }
}
