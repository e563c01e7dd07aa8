//! A stack of layers as a client's guard.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::{Extensions, Request, Response};
use http_body::Body;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Layer, Service, ServiceExt};

use super::convert::{request_for_layers, response_for_client};
use super::error::ClientError;
use super::scope;
use super::transport::{HttpService, Transport};
use crate::body::GuardBody;
use crate::call::{Call, InProcess, Report};
use crate::rejection::Rejection;

/// Guards the calls of an HTTP client: reqwest, reqwest-middleware (and so rig), or async-openai.
///
/// With each of them:
///
/// - **A rejection is an error**, so that no retry repeats it. [`Rejection::find`] gets it out of the client's error
///   type. But **a live stream is rejected in-band**: its body ends with an error event, and its [`Report`] then has the
///   rejection.
/// - A [`CallScope`](crate::CallScope) gives a call its context, resumes it, and gets its report.
/// - No keep-alives are sent, and a held stream's headers wait for its verdict.
/// - A `POST` to a path of no known dialect, such as a file's upload, is refused unless the policy's `pass_through`
///   names it.
///
/// Clones are cheap, and share the layers.
///
/// # reqwest
///
/// ```toml
/// [dependencies]
/// tower-guardrails = { version = "0.1", features = ["reqwest"] }
/// reqwest = { version = "0.13", features = ["json"] }
/// serde_json = "1"
/// tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
/// ```
///
/// Give [`send`](Self::send) each request in place of calling its own `send`.
///
/// ```no_run
/// use serde_json::{Value, json};
/// use tower_guardrails::{ClientError, ClientGuard, GuardrailsLayer, Policy};
///
/// #[tokio::main]
/// async fn main() -> Result<(), Box<dyn std::error::Error>> {
///     let guard = ClientGuard::new(GuardrailsLayer::new(Policy::load("policy.toml")?));
///
///     let request = reqwest::Client::new()
///         .post("http://127.0.0.1:11434/v1/chat/completions")
///         .json(&json!({"model": "llama3.2", "messages": [{"role": "user", "content": "Hello"}]}));
///     match guard.send(request).await {
///         Ok(response) => println!("{}", response.json::<Value>().await?),
///         Err(ClientError::Rejected(rejection)) => println!("rejected: {rejection}"),
///         Err(error) => return Err(error.into()),
///     }
///     Ok(())
/// }
/// ```
///
/// A stream's verdict is known once its body has ended. The request's `timeout` covers the provider, not the checks.
///
/// ```no_run
/// # use tower_guardrails::{ClientGuard, Report};
/// # async fn stream(guard: ClientGuard, request: reqwest::RequestBuilder) -> Result<(), tower::BoxError> {
/// let mut response = guard.send(request).await?;
/// let report = response.extensions().get::<Report>().cloned().unwrap_or_default();
/// while let Some(events) = response.chunk().await? {
///     print!("{}", String::from_utf8_lossy(&events));
/// }
/// if let Some(rejection) = report.rejection() {
///     return Err(rejection.into());
/// }
/// # Ok(()) }
/// ```
///
/// # reqwest-middleware
///
/// ```toml
/// [dependencies]
/// tower-guardrails = { version = "0.1", features = ["reqwest-middleware"] }
/// reqwest = "0.13"
/// reqwest-middleware = "0.5"
/// tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
/// ```
///
/// The guard is a middleware. Those after it see the masked request, so add one that signs or logs there. A
/// [`ProviderCallContext`](crate::ProviderCallContext) can also go into `with_extension`.
///
/// ```no_run
/// # #[cfg(not(feature = "reqwest-middleware"))] fn main() {}
/// use tower_guardrails::{ClientGuard, GuardrailsLayer, Policy, Rejection};
///
/// # #[cfg(feature = "reqwest-middleware")]
/// #[tokio::main]
/// async fn main() -> Result<(), Box<dyn std::error::Error>> {
///     let guard = ClientGuard::new(GuardrailsLayer::new(Policy::load("policy.toml")?));
///     let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new()).with(guard).build();
///
///     let request = client
///         .post("http://127.0.0.1:11434/v1/chat/completions")
///         .header("content-type", "application/json")
///         .body(r#"{"model": "llama3.2", "messages": [{"role": "user", "content": "Hello"}]}"#);
///     match request.send().await {
///         Ok(response) => println!("{}", response.text().await?),
///         Err(error) => match Rejection::find(&error) {
///             Some(rejection) => println!("rejected: {rejection}"),
///             None => return Err(error.into()),
///         },
///     }
///     Ok(())
/// }
/// ```
///
/// rig sends through such a client as `rig_reqwest::ReqwestMiddlewareClient::from(client)`, which rig-reqwest has
/// under its feature `reqwest-middleware`.
///
/// # async-openai
///
/// ```toml
/// [dependencies]
/// tower-guardrails = { version = "0.1", features = ["async-openai"] }
/// async-openai = { version = "0.43", features = ["chat-completion", "middleware"] }
/// reqwest = "0.13"
/// tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
/// ```
///
/// ```no_run
/// # #[cfg(not(feature = "async-openai"))] fn main() {}
/// use async_openai::Client;
/// use async_openai::types::chat::{ChatCompletionRequestUserMessage, CreateChatCompletionRequestArgs};
/// use tower_guardrails::{ClientGuard, GuardrailsLayer, Policy, Rejection};
///
/// # #[cfg(feature = "async-openai")]
/// #[tokio::main]
/// async fn main() -> Result<(), Box<dyn std::error::Error>> {
///     let guard = ClientGuard::new(GuardrailsLayer::new(Policy::load("policy.toml")?));
///     let client = Client::new().with_http_service(guard.async_openai_service(reqwest::Client::new()));
///
///     let request = CreateChatCompletionRequestArgs::default()
///         .model("gpt-5-mini")
///         .messages([ChatCompletionRequestUserMessage::from("Hello").into()])
///         .build()?;
///     match client.chat().create(request).await {
///         Ok(answer) => println!("{:?}", answer.choices[0].message.content),
///         Err(error) => match Rejection::find(&error) {
///             Some(rejection) => println!("rejected: {rejection}"),
///             None => return Err(error.into()),
///         },
///     }
///     Ok(())
/// }
/// ```
///
/// In a Chat stream, a rejection is an item's error. It prints as a failure to deserialise, and `Rejection::find` reads
/// it all the same. Call `with_http_service` last: a later `with_http_client` takes the guard off again.
#[derive(Clone)]
pub struct ClientGuard {
    stack: HttpService,
}

impl ClientGuard {
    /// Guards with `stack`: a [`GuardrailsLayer`](crate::GuardrailsLayer), or several layers in a tuple or a
    /// `ServiceBuilder`, outermost first. A layer of your own must pass the request's extensions on.
    ///
    /// ```
    /// use tower_guardrails::{ClientGuard, ContextLayer, GuardrailsLayer, Policy, ProviderCallContext};
    ///
    /// let context = ContextLayer::new(ProviderCallContext::new().with_site("shop"));
    /// let guard = ClientGuard::new((context, GuardrailsLayer::new(Policy::default())));
    /// ```
    pub fn new<L, S, B>(stack: L) -> Self
    where
        L: Layer<
                BoxCloneSyncService<Request<GuardBody>, Response<GuardBody>, BoxError>,
                Service = S,
            >,
        S: Service<Request<GuardBody>, Response = Response<B>> + Clone + Send + Sync + 'static,
        S::Error: Into<BoxError>,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        let stack = stack
            .layer(Transport::service())
            .map_response(|response| response.map(GuardBody::new))
            .map_err(Into::into);
        Self {
            stack: BoxCloneSyncService::new(stack),
        }
    }

    /// Sends a request through the layers, with the client that it was built on. The response has the call's
    /// [`Report`] in its extensions.
    ///
    /// # Errors
    ///
    /// If the call is rejected, or cannot be sent. A provider's error status is a response, as in reqwest.
    pub async fn send(
        &self,
        request: reqwest::RequestBuilder,
    ) -> Result<reqwest::Response, ClientError> {
        let (client, request) = request.build_split();
        let request = match request {
            Ok(request) => request,
            Err(error) => {
                scope::hand_over(Report::without_verdict());
                return Err(ClientError::Http(error));
            }
        };
        let transport = Transport::new(move |request| {
            let response = client.execute(request);
            Box::pin(async { Ok(response.await?) })
        });
        let response = self.run(request, Extensions::new(), transport).await;
        response.map_err(ClientError::from_boxed)
    }

    /// One call. An error is a boxed [`Rejection`], or what a layer or the transport gave.
    pub(super) async fn run(
        &self,
        request: reqwest::Request,
        extensions: Extensions,
        transport: Transport,
    ) -> Result<reqwest::Response, BoxError> {
        // Whatever fails from here on, the scope must not be left with an earlier call's report.
        scope::hand_over(Report::without_verdict());
        let url = request.url().clone();
        let mut request = request_for_layers(request).await?;
        // Otherwise a guard further out has settled the context.
        if request.extensions().get::<Arc<Call>>().is_none() {
            add_extensions(&mut request, extensions);
            scope::apply(&mut request)?;
        }
        request.extensions_mut().insert(InProcess);
        request.extensions_mut().insert(transport);
        let mut stack = self.stack.clone();
        std::future::poll_fn(|cx| stack.poll_ready(cx)).await?;
        let response = stack.call(request).await?;
        let report: Option<&Report> = response.extensions().get();
        scope::hand_over(report.cloned().unwrap_or_default());
        // A block that is worded as a reply has the status of an answer, and stays one.
        if let Some(rejection) = response.extensions().get::<Rejection>()
            && !response.status().is_success()
        {
            return Err(rejection.clone().into());
        }
        response_for_client(response, url)
    }
}

/// A context among them joins the one that the request has.
fn add_extensions(request: &mut Request<GuardBody>, mut extensions: Extensions) {
    if let Some(context) = scope::joined(request.extensions().get(), extensions.remove()) {
        extensions.insert(context);
    }
    request.extensions_mut().extend(extensions);
}

impl fmt::Debug for ClientGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientGuard").finish_non_exhaustive()
    }
}
