//! LLM guardrails as composable tower layers.

mod audit;
mod context;
mod finding;
mod guardrail;
mod meter;
mod policy;
mod rejection;
mod secrets;
mod stream;
mod terms;
mod text;
mod verdict;
mod wire;

pub use audit::{AuditEvent, Observer, Outcome};
pub use context::{METADATA_GUARDRAIL_CONFIGURATIONS, ProviderCallContext};
pub use guardrail::{GuardrailFn, InputGuardrail, OutputGuardrail, guardrail_fn};
pub use policy::{Policy, PolicyError};
pub use rejection::{Rejection, RejectionCode};
pub use text::{Content, Role, Text, TextKind};
pub use verdict::{Hint, HintKind, Redaction, Stage, Verdict, Violation};
