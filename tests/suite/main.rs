//! The integration tests, in one binary so that they link once. Each goes through the public API.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[cfg(all(
    feature = "reqwest-middleware",
    feature = "async-openai",
    feature = "sqlite"
))]
mod adapters;
mod adjacent_blocks;
mod approvals;
mod audit;
mod bedrock;
mod boilerplate;
#[cfg(feature = "cache")]
mod cache;
#[cfg(feature = "cli")]
mod cases;
mod clients;
#[cfg(feature = "cli")]
mod command;
#[cfg(all(feature = "cli", unix))]
mod console;
#[cfg(all(feature = "cli", unix))]
mod console_browser;
mod context;
mod context_layers;
mod credentials;
mod custom;
mod custom_content;
mod detectors;
mod dialects;
mod edits;
mod faults;
mod feedback;
mod filters;
#[cfg(all(feature = "cli", unix))]
mod gateway;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod gateway_logs;
#[cfg(all(feature = "cli", unix))]
mod gateway_peers;
#[cfg(all(feature = "cli", unix))]
mod gateway_process;
#[cfg(all(feature = "cli", unix))]
mod gateway_start;
#[cfg(feature = "grpc")]
mod grpc;
mod judge;
mod judge_providers;
mod judged_prompts;
mod limits;
#[cfg(feature = "links")]
mod links;
mod lists;
mod long_texts;
#[cfg(feature = "look-alikes")]
mod look_alikes;
mod matching;
mod mcp;
mod mcp_rules;
mod mcp_streams;
#[cfg(feature = "models")]
mod models;
mod own_routes;
mod personal_data;
mod placeholders;
mod policy;
mod policy_messages;
mod policy_rules;
mod properties;
#[cfg(feature = "grpc")]
mod protobuf;
mod provider_habits;
mod provider_state;
mod public_api;
mod queries;
mod recipes;
mod review;
mod routing;
mod screening;
mod secrets;
mod stacking;
#[cfg(all(feature = "sqlite", feature = "postgres"))]
mod stores;
mod streams;
mod structure;
mod support;
#[cfg(all(feature = "cli", unix))]
mod teams;
#[cfg(all(feature = "cli", unix))]
mod teams_check;
#[cfg(all(feature = "cli", unix))]
mod teams_transport;
mod term_files;
mod tool_rules;
