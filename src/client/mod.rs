//! The layers around the HTTP clients that programs use. Begin with [`ClientGuard`].

mod convert;
mod error;
mod guard;
#[cfg(feature = "reqwest-middleware")]
mod middleware;
#[cfg(feature = "async-openai")]
mod openai;
mod scope;
mod transport;

pub use error::ClientError;
pub use guard::ClientGuard;
#[cfg(feature = "async-openai")]
pub use openai::ClientGuardService;
pub use scope::CallScope;
