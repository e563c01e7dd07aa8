//! The service that carries a judge's calls.

use std::fmt;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, Limited};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

use crate::body::GuardBody;

/// The largest answer of a judge.
const MAX_ANSWER: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Client(
    Option<BoxCloneSyncService<Request<GuardBody>, Response<GuardBody>, BoxError>>,
    pub(crate) u64,
);

impl Client {
    pub(crate) fn new<S, B>(service: S) -> Self
    where
        S: Service<Request<GuardBody>, Response = Response<B>> + Clone + Send + Sync + 'static,
        S::Error: Into<BoxError>,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        let service = service
            .map_response(|response: Response<B>| response.map(GuardBody::new))
            .map_err(Into::into);
        Self(
            Some(BoxCloneSyncService::new(service)),
            crate::random::serial(),
        )
    }

    /// The body of a successful answer, or why there is none. The reason quotes nothing that the judge sent.
    pub(super) async fn send(&self, request: Request<GuardBody>) -> Result<Bytes, String> {
        let service = self
            .0
            .clone()
            .ok_or("there is no client; turn on the `judge-client` feature or set one")?;
        let response = service
            .oneshot(request)
            .await
            .map_err(|_| "it cannot be reached")?;
        if !response.status().is_success() {
            return Err(format!(
                "it answered with status {}",
                response.status().as_u16()
            ));
        }
        let body = Limited::new(response.into_body(), MAX_ANSWER)
            .collect()
            .await;
        Ok(body
            .map_err(|_| "its answer is cut or too large")?
            .to_bytes())
    }
}

impl Default for Client {
    #[cfg(feature = "judge-client")]
    fn default() -> Self {
        Self::new(crate::io::https::https_client())
    }

    #[cfg(not(feature = "judge-client"))]
    fn default() -> Self {
        Self(None, 0)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
