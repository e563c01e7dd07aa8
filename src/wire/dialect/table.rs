//! The list of built-in dialects.

use super::api::Api;
use super::{anthropic, bedrock, bedrock_invoke, chat, gemini, mcp, ollama, responses};

/// A request's path is looked up in each of these.
pub(crate) const APIS: &[&Api] = &[
    &chat::API,
    &responses::API,
    &anthropic::API,
    &gemini::API,
    &mcp::API,
    &ollama::API,
    &bedrock::API,
    &bedrock_invoke::API,
];
