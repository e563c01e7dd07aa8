//! LLM guardrails as composable tower layers.

mod approval;
mod audit;
mod body;
#[cfg(feature = "cli")]
mod cli;
mod context;
mod engine;
mod finding;
mod guardrail;
mod judge;
mod layer;
mod meter;
mod policy;
mod random;
mod rejection;
mod secrets;
mod stream;
mod terms;
mod text;
mod verdict;
mod wire;

#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use approval::SqlStore;
pub use approval::{ApprovalStore, Decision, SuspendedCall};
pub use audit::{AuditEvent, Observer, Outcome};
pub use body::GuardBody;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as __cli_main;
pub use context::{METADATA_GUARDRAIL_CONFIGURATIONS, ProviderCallContext};
pub use engine::Report;
pub use guardrail::{GuardrailFn, InputGuardrail, OutputGuardrail, guardrail_fn};
pub use layer::{
    ContextLayer, ContextService, Guardrails, GuardrailsLayer, InputScreenLayer, JudgeLayer, OutputScreenLayer,
    ResponseFuture, StreamHoldLayer, TermListLayer,
};
pub use policy::{Policy, PolicyError};
pub use rejection::{Rejection, RejectionCode};
pub use text::{Content, Role, Text, TextKind};
pub use verdict::{Hint, HintKind, Redaction, Stage, Verdict, Violation};
#[cfg(feature = "grpc")]
pub use wire::GrpcMethod;
pub use wire::{Dialect, DialectError};
