//! Asks Hugging Face, or a mirror of it, for the files of one model.
//!
//! hf-hub's client reads a file's revision from a `GET`. Python's reads it from a `HEAD`, and some mirrors state it only
//! there.

use std::error::Error;
use std::time::Duration;

use hub_client::header::{CONTENT_LENGTH, ETAG, LOCATION, RANGE};
use hub_client::redirect::Policy;
use hub_client::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use tower::BoxError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A mirror may fetch a whole file before it sends the first byte.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_REDIRECTS: usize = 10;

pub(super) struct Hub {
    client: Client,
    /// The model's files are below this.
    base: Url,
    token: Option<String>,
}

pub(super) struct HubFile {
    pub(super) name: &'static str,
    pub(super) commit: String,
    /// Its name among the cache's blobs.
    pub(super) etag: String,
    /// The hub states this for large files.
    pub(super) sha256: Option<String>,
    pub(super) size: Option<u64>,
}

impl Hub {
    pub(super) fn new(model: &str) -> Result<Self, BoxError> {
        let endpoint =
            variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let base = format!("{}/{model}/resolve/main/", endpoint.trim_end_matches('/'));
        let base = match Url::parse(&base) {
            Ok(base) if matches!(base.scheme(), "http" | "https") => base,
            _ => return Err("HF_ENDPOINT must be a URL, such as https://huggingface.co".into()),
        };
        let client = Client::builder()
            .user_agent(concat!("guardrails/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT)
            .build()
            .map_err(with_causes)?;
        Ok(Self {
            client,
            base,
            token: variable("HF_TOKEN").or_else(saved_token),
        })
    }

    /// `None` if the model has no such file.
    pub(super) async fn find(&self, name: &'static str) -> Result<Option<HubFile>, BoxError> {
        // A large file is a redirect to its storage, and only the redirect describes it.
        let is_described = |response: &Response| response.headers().contains_key("x-linked-etag");
        let response = self
            .ask(Method::HEAD, name, |request| request, is_described)
            .await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        check_status(&response, name)?;
        let linked_etag = file_name(&response, "x-linked-etag");
        let (Some(commit), Some(etag)) = (
            file_name(&response, "x-repo-commit"),
            linked_etag
                .clone()
                .or_else(|| file_name(&response, ETAG.as_str())),
        ) else {
            return Err(format!(
                "the answer for {name} names no revision; is HF_ENDPOINT a Hugging Face hub?"
            )
            .into());
        };
        let size = if response.status().is_redirection() {
            header(&response, "x-linked-size")
        } else {
            header(&response, CONTENT_LENGTH.as_str())
        };
        Ok(Some(HubFile {
            name,
            commit,
            etag,
            sha256: linked_etag.filter(|etag| etag.len() == 64),
            size: size
                .and_then(|size| size.parse().ok())
                .filter(|&size| size > 0),
        }))
    }

    /// Asks for the file from byte `start` on. Unless the status is 206, the answer has all of it.
    pub(super) async fn get(&self, file: &HubFile, start: u64) -> Result<Response, BoxError> {
        let with_range = |request: RequestBuilder| match start {
            0 => request,
            _ => request.header(RANGE, format!("bytes={start}-")),
        };
        let response = self
            .ask(Method::GET, file.name, with_range, |_| false)
            .await?;
        check_status(&response, file.name)?;
        Ok(response)
    }

    /// Follows redirects until an answer `suffices`.
    async fn ask(
        &self,
        method: Method,
        name: &str,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
        suffices: impl Fn(&Response) -> bool,
    ) -> Result<Response, BoxError> {
        let mut url = self.base.join(name)?;
        for _ in 0..=MAX_REDIRECTS {
            let mut request = prepare(self.client.request(method.clone(), url.clone()));
            if let Some(token) = &self.token
                && url.origin() == self.base.origin()
            {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(|error| {
                let host = url.host_str().unwrap_or_default();
                format!("{host}: {}", with_causes(error))
            })?;
            if !response.status().is_redirection() || suffices(&response) {
                return Ok(response);
            }
            url =
                url.join(header(&response, LOCATION.as_str()).ok_or("a redirect leads nowhere")?)?;
        }
        Err(format!("{name} is redirected more than {MAX_REDIRECTS} times").into())
    }
}

fn check_status(response: &Response, name: &str) -> Result<(), String> {
    let status = response.status();
    match status.as_u16() {
        200..=399 => Ok(()),
        401 | 403 => Err(format!(
            "the hub answers {status} for {name}; check the model's name, and set HF_TOKEN if it is private or gated"
        )),
        _ => Err(format!("the hub answers {status} for {name}")),
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// A header's value, if it is safe as the name of a file.
fn file_name(response: &Response, name: &str) -> Option<String> {
    let value = header(response, name)?
        .trim_start_matches("W/")
        .trim_matches('"');
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    (!value.is_empty() && value.chars().all(is_safe)).then(|| value.to_owned())
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// What `hf auth login` saved.
fn saved_token() -> Option<String> {
    crate::model::hub_cache().ok()?.token()
}

/// reqwest's own message says only that a request failed. Its URL is left out, since a signed one is a credential.
pub(super) fn with_causes(error: hub_client::Error) -> String {
    let error = error.without_url();
    let mut message = error.to_string();
    let mut source = error.source();
    while let Some(cause) = source {
        message = format!("{message}: {cause}");
        source = cause.source();
    }
    message
}
