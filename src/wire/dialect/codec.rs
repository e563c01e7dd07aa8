//! The kinds of dialect.

use std::sync::Arc;

use super::api::{Api, Ending};
use super::chat;
#[cfg(feature = "grpc")]
use super::grpc::Method;
use super::paths::Paths;
use crate::wire::framing::Framing;

/// What locates the text of a call's bodies.
#[derive(Clone, PartialEq, Hash)]
pub(crate) enum Codec {
    /// A built-in dialect.
    Api(&'static Api),
    /// An application's own JSON.
    Paths(Arc<Paths>),
    /// The whole body is the text.
    Text,
    #[cfg(feature = "grpc")]
    Grpc(Arc<Method>),
}

impl Codec {
    /// Whose errors and keep-alives it uses. An application's own dialects borrow OpenAI's.
    pub(crate) fn api(&self) -> &'static Api {
        match self {
            Self::Api(api) => api,
            _ => &chat::API,
        }
    }

    /// Whether it is the dialect of an application's own route.
    pub(crate) fn is_own(&self) -> bool {
        !matches!(self, Self::Api(_))
    }

    pub(crate) fn ending(&self) -> Ending {
        match self {
            Self::Api(api) => api.ending,
            _ => Ending::Unmarked,
        }
    }

    /// The usual framing of its streams.
    pub(crate) fn framing(&self) -> Framing {
        match self {
            Self::Api(api) => api.framing,
            Self::Paths(_) => Framing::Sse,
            Self::Text => Framing::Text,
            #[cfg(feature = "grpc")]
            Self::Grpc(_) => Framing::Grpc,
        }
    }
}
