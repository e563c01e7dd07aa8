//! How a guarded call fails, and how to get the rejection back out of a client's error.

use std::error::Error;
use std::fmt;

use tower::BoxError;

use crate::rejection::Rejection;

/// Why [`ClientGuard::send`](crate::ClientGuard::send) got no response.
#[derive(Debug)]
#[non_exhaustive]
pub enum ClientError {
    /// The guardrails stopped the call.
    Rejected(Rejection),
    /// The request could not be built or sent.
    Http(reqwest::Error),
    /// Anything else, such as the error of a layer of your own.
    Other(BoxError),
}

impl ClientError {
    pub(super) fn from_boxed(error: BoxError) -> Self {
        let error = match error.downcast() {
            Ok(rejection) => return Self::Rejected(*rejection),
            Err(error) => error,
        };
        match error.downcast() {
            Ok(error) => Self::Http(*error),
            Err(error) => Self::Other(error),
        }
    }

    fn inner(&self) -> &(dyn Error + 'static) {
        match self {
            Self::Rejected(rejection) => rejection,
            Self::Http(error) => error,
            Self::Other(error) => &**error,
        }
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.inner(), f)
    }
}

impl Error for ClientError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.inner().source()
    }
}

impl Rejection {
    /// The rejection behind the error of a guarded client, or behind any error that has that one among its sources.
    ///
    /// That includes the error with which async-openai ends a Chat stream that is rejected in-band.
    ///
    /// ```
    /// use tower_guardrails::Rejection;
    ///
    /// fn explain(error: &(dyn std::error::Error + 'static)) {
    ///     match Rejection::find(error) {
    ///         Some(rejection) => println!("{rejection} (approval: {:?})", rejection.approval_id()),
    ///         None => println!("the call failed: {error}"),
    ///     }
    /// }
    /// ```
    pub fn find(error: &(dyn Error + 'static)) -> Option<Self> {
        let mut next = Some(error);
        while let Some(error) = next {
            if let Some(rejection) = error.downcast_ref::<Self>() {
                return Some(rejection.clone());
            }
            #[cfg(feature = "async-openai")]
            if let Some(async_openai::error::OpenAIError::JSONDeserialize(_, event)) =
                error.downcast_ref()
            {
                return in_event(event);
            }
            next = wrapped(error).or_else(|| error.source());
        }
        None
    }
}

/// The error inside a transparent one, which `source` skips.
fn wrapped<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    #[cfg(feature = "reqwest-middleware")]
    if let Some(reqwest_middleware::Error::Middleware(inner)) = error.downcast_ref() {
        return Some(inner.as_ref());
    }
    #[cfg(feature = "async-openai")]
    if let Some(async_openai::error::OpenAIError::Boxed(inner)) = error.downcast_ref() {
        return Some(&**inner);
    }
    if let Some(inner) = error.downcast_ref().and_then(std::io::Error::get_ref) {
        return Some(inner);
    }
    error.downcast_ref().map(ClientError::inner)
}

/// The rejection in the data of an OpenAI stream's error event.
#[cfg(feature = "async-openai")]
fn in_event(data: &str) -> Option<Rejection> {
    use serde::Deserialize;

    let event: serde_json::Value = serde_json::from_str(data).ok()?;
    let error = &event["error"];
    let rejection = Rejection::deserialize(&error["guardrails"]).ok()?;
    let status = rejection.status();
    Some(rejection.with_wire(status, error["message"].as_str()?))
}
