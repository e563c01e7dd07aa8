//! The provider's token counts, for the audit of an answer that the caller never gets.

use std::collections::BTreeMap;

use memchr::memmem;

use super::json::{LeafKind, Leaves};

/// Where the dialects put them. Ollama has them at the top.
const MEMBERS: [&str; 4] = [
    "\"usage\":",
    "\"usageMetadata\":",
    "\"prompt_eval_count\":",
    "\"eval_count\":",
];
/// More than any usage object takes.
const MAX_BYTES: usize = 2048;

/// Adds the counts in a body or an event. Only numbers under known names are taken, so no text is.
pub(crate) fn add_usage(raw: &[u8], usage: &mut BTreeMap<String, u64>) {
    for member in MEMBERS {
        let Some(start) = memmem::rfind(raw, member.as_bytes()) else {
            continue;
        };
        let near = String::from_utf8_lossy(&raw[start..raw.len().min(start + MAX_BYTES)]);
        for leaf in Leaves::of(&near).filter(|leaf| leaf.kind == LeafKind::Number) {
            if let (true, Ok(count)) = (is_count(leaf.name), leaf.written.parse()) {
                usage.insert(leaf.name.to_owned(), count);
            }
        }
    }
}

#[rustfmt::skip]
fn is_count(name: &str) -> bool {
    matches!(name,
        "prompt_tokens" | "completion_tokens" | "total_tokens" | "input_tokens" | "output_tokens"
        | "cached_tokens" | "reasoning_tokens" | "cache_read_input_tokens"
        | "cache_creation_input_tokens" | "promptTokenCount" | "candidatesTokenCount"
        | "thoughtsTokenCount" | "cachedContentTokenCount" | "totalTokenCount"
        | "prompt_eval_count" | "eval_count" | "inputTokens" | "outputTokens" | "totalTokens"
        | "cacheReadInputTokens" | "cacheWriteInputTokens"
    )
}
