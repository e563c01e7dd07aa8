//! `/healthz` and `/metrics`.

use std::future::ready;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::sync::watch;
use tower::BoxError;

use super::caller_stream::CallerStream;
use super::connection;
use super::listener::Listener;
use crate::body::GuardBody;
use crate::meter;
use crate::policy::Policy;

/// From screening a short text to a long hold, in seconds.
const BUCKETS: &[f64] = &[
    0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 60.0, 300.0,
];
/// Samples pile up between scrapes unless they are folded into their buckets.
const UPKEEP: Duration = Duration::from_secs(5);

/// Makes the process record metrics. What is counted before this is lost.
pub(super) fn record_metrics() -> Result<PrometheusHandle, BoxError> {
    let metrics = PrometheusBuilder::new()
        .set_buckets(BUCKETS)?
        .install_recorder()?;
    // An alert on an increase needs the series before the first failure.
    meter::count(meter::RELOAD_FAILURES, &[], 0);
    Ok(metrics)
}

pub(super) async fn serve(mut listener: Listener, metrics: PrometheusHandle, policy: Policy) {
    let never_closing = watch::Sender::new(false);
    let mut upkeep = tokio::time::interval(UPKEEP);
    loop {
        let stream = tokio::select! {
            stream = listener.accept() => CallerStream::new(stream, policy.clone()),
            _ = upkeep.tick() => {
                metrics.run_upkeep();
                continue;
            }
        };
        let metrics = metrics.clone();
        let handle = move |request: Request<_>| ready(Ok(respond(request.uri().path(), &metrics)));
        let closing = never_closing.subscribe();
        let policy = policy.clone();
        tokio::spawn(async move { connection::serve(stream, &policy, closing, handle).await });
    }
}

fn respond(path: &str, metrics: &PrometheusHandle) -> Response<GuardBody> {
    let (status, text) = match path {
        "/healthz" => (StatusCode::OK, "ok\n".to_owned()),
        "/metrics" => (StatusCode::OK, metrics.render()),
        _ => (
            StatusCode::NOT_FOUND,
            "There are /healthz and /metrics.\n".to_owned(),
        ),
    };
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"),
    );
    response
}
