//! An application's own guardrails: the two traits, and the ready-made types that implement them.

mod boxed;
mod closure;
mod live;
mod traits;

pub(crate) use boxed::AnyGuardrail;
pub use boxed::{BoxInputGuardrail, BoxOutputGuardrail};
pub use closure::{GuardrailFn, guardrail_fn, sync_guardrail_fn};
pub use live::{LiveGuardrail, LiveVerdict, Unsettled};
pub use traits::{InputGuardrail, OutputGuardrail};
