//! The service that carries the calls to judges and remote detectors.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, Limited};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

use super::refused::RefusalMemory;
use crate::body::GuardBody;
use crate::remembered::Remembered;

/// The largest answer of a judge.
const MAX_ANSWER: usize = 1 << 20;

type BoxedService = BoxCloneSyncService<Request<GuardBody>, Response<GuardBody>, BoxError>;

#[derive(Clone)]
pub(crate) struct Client {
    service: Option<BoxedService>,
    /// Tells this client and its clones from others.
    #[cfg_attr(not(feature = "cache"), allow(dead_code))]
    pub(crate) id: u64,
    pub(super) refusals: Arc<RefusalMemory>,
    /// The turns that a judge has passed.
    pub(super) passed: Arc<Remembered<()>>,
}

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
        Self {
            service: Some(BoxCloneSyncService::new(service)),
            id: crate::random::serial(),
            refusals: Arc::default(),
            passed: Arc::default(),
        }
    }

    pub(crate) async fn send(
        &self,
        request: Request<GuardBody>,
    ) -> Result<Response<GuardBody>, &'static str> {
        let Some(service) = self.service.clone() else {
            return Err("there is no client; turn on the `judge-client` feature or set one");
        };
        service
            .oneshot(request)
            .await
            .map_err(|_| "it cannot be reached")
    }
}

/// The address of an endpoint of OpenAI's API. A base URL that holds a version, as `/v1beta/openai`
/// and `/api/paas/v4` do, gets no second one.
pub(crate) fn versioned_url(base: &str, path: &str) -> String {
    let base = base.trim_end_matches('/');
    // The first three are `https:`, nothing, and the host.
    let mut segments = base.split('/').skip(3);
    if segments.any(|segment| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..])) {
        format!("{base}{path}")
    } else {
        format!("{base}/v1{path}")
    }
}

pub(crate) async fn read_body(response: Response<GuardBody>) -> Result<Bytes, &'static str> {
    match Limited::new(response.into_body(), MAX_ANSWER)
        .collect()
        .await
    {
        Ok(body) => Ok(body.to_bytes()),
        Err(_) => Err("its answer is cut or too large"),
    }
}

impl Default for Client {
    #[cfg(feature = "judge-client")]
    fn default() -> Self {
        let client = Arc::new(crate::io::https::HttpsClient::new());
        Self::new(tower::service_fn(move |request| {
            let client = client.clone();
            async move { client.send(request).await }
        }))
    }

    #[cfg(not(feature = "judge-client"))]
    fn default() -> Self {
        Self {
            service: None,
            id: 0,
            refusals: Arc::default(),
            passed: Arc::default(),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
