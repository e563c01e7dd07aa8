//! Between reqwest's types and those of the layers. Extensions go along, and with them a request's timeout.

use http::{Request, Response};
use http_body_util::BodyExt;
use reqwest::{ResponseBuilderExt, Url};
use tower::BoxError;

use crate::body::GuardBody;

/// Where a response came from, after any redirects. reqwest's own conversion drops it.
#[derive(Clone)]
struct FinalUrl(Url);

pub(super) async fn request_for_layers(
    request: reqwest::Request,
) -> Result<Request<GuardBody>, BoxError> {
    let (head, body) = Request::<reqwest::Body>::try_from(request)?.into_parts();
    let body = match body.as_bytes() {
        // This gives the same `Bytes`, without a copy.
        Some(_) => body.collect().await?.to_bytes().into(),
        None => GuardBody::new(body),
    };
    Ok(Request::from_parts(head, body))
}

/// A body that is at hand stays one that reqwest can send again, for a redirect or a retry.
pub(super) fn request_for_client(request: Request<GuardBody>) -> reqwest::Result<reqwest::Request> {
    reqwest::Request::try_from(request.map(|body| match body.as_whole() {
        Some(data) => reqwest::Body::from(data.clone()),
        None => reqwest::Body::wrap(body),
    }))
}

pub(super) fn response_for_layers(response: reqwest::Response) -> Response<GuardBody> {
    let url = FinalUrl(response.url().clone());
    let mut response = Response::<reqwest::Body>::from(response).map(GuardBody::new);
    response.extensions_mut().insert(url);
    response
}

/// `asked` stands for the URL of a response that no provider gave, such as one from the cache.
pub(super) fn response_for_client(
    mut response: Response<GuardBody>,
    asked: Url,
) -> Result<reqwest::Response, BoxError> {
    let url = match response.extensions_mut().remove() {
        Some(FinalUrl(url)) => url,
        None => asked,
    };
    // Only a builder can make the extension from which reqwest takes the URL.
    let (with_url, ()) = Response::builder().url(url).body(())?.into_parts();
    response.extensions_mut().extend(with_url.extensions);
    Ok(response.map(reqwest::Body::wrap).into())
}
