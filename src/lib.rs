//! LLM guardrails as composable tower layers.
//!
//! One layer masks secrets or hides customer data behind placeholders, enforces term lists, limits tool calls and links,
//! asks judge models about prose rules, and holds or live-screens streams. It reads OpenAI's, Anthropic's, Gemini's,
//! Ollama's and Bedrock's formats and MCP by their paths, and your own by a [`Dialect`]. Three principles hold
//! throughout:
//!
//! 1. A ban can be added, never dropped. Of two rules that apply, the stricter one wins.
//! 2. Text that nobody could check has not passed.
//! 3. Clean traffic is untouched, byte for byte.
//!
//! # A policy
//!
//! A [`Policy`] has *configurations*, each with a uid, and says which term lists and judges belong to each. Secrets are
//! masked under any policy, even [`Policy::default`]. A term list searches answers only, unless it has
//! `applies_to = "both"`. The package's `docs/policy.md` lists every key.
//!
//! ```
//! use tower_guardrails::Policy;
//!
//! let policy = Policy::from_toml(r#"
//!     default_configuration = 1
//!
//!     [[configurations]]
//!     uid = 1
//!     name = "chat"
//!
//!     [[term_lists]]
//!     name = "Brand"
//!     configurations = [1]
//!     forbidden = ["cheap", "discount*"]
//! "#)?;
//! # Ok::<(), tower_guardrails::PolicyError>(())
//! ```
//!
//! # Mounting
//!
//! The layers need a tokio runtime. They take any request body and hand on a [`GuardBody`] in both directions.
//!
//! ## axum
//!
//! [`GuardrailsLayer`] is the whole pipeline. The same, or any part of it, can be stacked from single layers. Each is
//! safe alone, and their order does not matter as long as they share one policy handle.
//!
//! ```
//! use axum::{Router, routing::post};
//! use tower::ServiceBuilder;
//! use tower_guardrails::{GuardrailsLayer, InputScreenLayer, JudgeLayer, Policy, StreamHoldLayer, TermListLayer};
//!
//! # async fn chat() {}
//! # let policy = Policy::default();
//! let routes: Router = Router::new().route("/v1/chat/completions", post(chat));
//! let app = routes.clone().layer(GuardrailsLayer::new(policy.clone()));
//!
//! let same = routes.layer(
//!     ServiceBuilder::new()
//!         .layer(InputScreenLayer::new(policy.clone()))
//!         .layer(TermListLayer::new(policy.clone()))
//!         .layer(JudgeLayer::new(policy.clone()))
//!         .layer(StreamHoldLayer::new(policy)),
//! );
//! ```
//!
//! - The handler must answer in the format that its path's suffix stands for, here Chat Completions. Any other success
//!   is a 502, so a route of your own that ends in `/messages` or `/responses` needs a [`Dialect`].
//! - Other routes behind the layer pass if they are a plain `GET` or `HEAD`, and are refused otherwise. Add them after
//!   `.layer(..)`, give them a [`Dialect`], or name them in the policy's `pass_through`. With `route_layer`, unknown
//!   paths keep axum's own 404.
//! - Inside `Router::nest` the layer sees no prefix, so a nested `/api/chat` needs `Dialect::ollama().at("/chat")`.
//! - axum's `middleware::from_fn` takes axum's own body only. To have one inside these layers, give it a
//!   `Router::layer` call of its own.
//!
//! | Other layers | Go | Because |
//! |---|---|---|
//! | authentication, the context | outside | inside, the rules have been chosen already |
//! | CORS | outside | a rejection needs its headers too |
//! | compression, decompression of requests | outside | the inner service is asked for none, and an encoded body is refused |
//! | a timeout | inside | outside, it covers all of a held stream and its judges |
//!
//! ## hyper
//!
//! ```no_run
//! use hyper_util::{rt::TokioIo, service::TowerToHyperService};
//! use tower::{BoxError, Layer, service_fn};
//! use tower_guardrails::{GuardBody, GuardrailsLayer, Policy};
//!
//! async fn chat(request: http::Request<GuardBody>) -> Result<http::Response<String>, BoxError> {
//!     Ok(http::Response::new(r#"{"choices": [{"message": {"content": "Hello"}}]}"#.to_owned()))
//! }
//!
//! # async fn serve(stream: tokio::net::TcpStream) -> Result<(), BoxError> {
//! let service = TowerToHyperService::new(GuardrailsLayer::new(Policy::default()).layer(service_fn(chat)));
//! hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?;
//! # Ok(()) }
//! ```
//!
//! ## A client
//!
//! Around an HTTP client, the layers guard an application's own calls to a provider. For reqwest, reqwest-middleware
//! (and so rig) and async-openai, turn on the feature of that name and see `ClientGuard`, which has a whole program for
//! each. A hyper client needs no adapter:
//!
//! ```
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::Layer;
//! use tower_guardrails::{GuardBody, GuardrailsLayer, Policy};
//!
//! let http = Client::builder(TokioExecutor::new()).build_http::<GuardBody>();
//! let client = GuardrailsLayer::new(Policy::default()).layer(http);
//! ```
//!
//! ## tonic
//!
//! With the feature `grpc`, name each method's text fields in your descriptor set. gRPC-Web goes outside the layer.
//!
//! ```no_run
//! # #[cfg(feature = "grpc")]
//! # fn mount(descriptor_set: &[u8], channel: tonic::transport::Channel) -> Result<(), tower::BoxError> {
//! use tower::ServiceBuilder;
//! use tower_guardrails::{Dialect, GrpcMethod, GuardBody, GuardrailsLayer, Policy};
//!
//! let dialect = Dialect::grpc(descriptor_set, [GrpcMethod::screen("chat.Chat/Ask", ["question"], ["answer"])])?;
//! let guardrails = GuardrailsLayer::new(Policy::default()).dialect(dialect);
//!
//! let server = tonic::transport::Server::builder().layer(guardrails.clone());
//!
//! // A `Channel` takes tonic's own body only.
//! let channel = ServiceBuilder::new()
//!     .layer(guardrails)
//!     .map_request(|request: http::Request<GuardBody>| request.map(tonic::body::Body::new))
//!     .service(channel);
//! # let _ = tonic::client::Grpc::new(channel).ready();
//! # Ok(()) }
//! ```
//!
//! # The context
//!
//! A [`ProviderCallContext`] in the request's extensions says which configuration a call runs on, and which further
//! ones add their lists and judges. Without one, a call runs on the policy's `default_configuration`. Set it in your
//! own middleware or with a [`ContextLayer`], **outside** the guardrail layers: first in a `ServiceBuilder`, or last
//! among axum's chained `.layer` calls.
//!
//! ```
//! use axum::{Router, extract::Request, middleware::map_request, routing::post};
//! use tower_guardrails::{GuardrailsLayer, Policy, ProviderCallContext};
//!
//! async fn choose_rules(mut request: Request) -> Request {
//!     request.extensions_mut().insert(ProviderCallContext::new().with_configuration(2).with_guardrail_configurations([1]));
//!     request
//! }
//!
//! # async fn chat() {}
//! # let policy = Policy::default();
//! let app: Router = Router::new()
//!     .route("/v1/chat/completions", post(chat))
//!     .layer(GuardrailsLayer::new(policy))
//!     .layer(map_request(choose_rules));
//! ```
//!
//! # Writing a guardrail
//!
//! A guardrail gets the prompt or the answer as [`Content`], and returns a [`Verdict`]. Secrets are masked by then,
//! except in a tool call's arguments. Give [`sync_guardrail_fn`] a closure, or [`guardrail_fn`] an async one, or
//! implement [`InputGuardrail`] or [`OutputGuardrail`].
//!
//! ```
//! use tower_guardrails::{GuardrailsLayer, Policy, Verdict, sync_guardrail_fn};
//!
//! let no_tables = sync_guardrail_fn("no-tables", |answer| {
//!     if answer.texts().iter().any(|text| text.as_str().contains("|---")) {
//!         return Verdict::retry("The answer has a table.").with_feedback("Use no tables.");
//!     }
//!     Verdict::allow()
//! });
//! let layer = GuardrailsLayer::new(Policy::default()).output_guardrail(no_tables);
//! ```
//!
//! A guardrail for answers holds streams, unless it [only reports](GuardrailFn::report_only) or is a [`LiveGuardrail`].
//!
//! # Without HTTP
//!
//! For a queue, a WebSocket or a model in the same process, a [`Screening`] runs the same checks on a prompt, an answer
//! or a stream of deltas that you hand over yourself.
//!
//! # Handling a rejection
//!
//! A rejection is a response with the dialect's own error body, and a [`Rejection`] in its extensions. Once a stream's
//! headers are out, it comes as the stream's last event instead. The [`Report`] has it in both cases, and the hints.
//! Go by those and not by the status, which is 200 for a block under `on_block = "reply"` and in MCP.
//!
//! ```
//! use http_body_util::BodyExt;
//! use tower::{Layer, ServiceExt, service_fn};
//! use tower_guardrails::{GuardrailsLayer, Policy, RejectionCode, Report};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), tower::BoxError> {
//! # let policy = Policy::from_toml("default_configuration = 1\nconfigurations = [{ uid = 1 }]
//! # term_lists = [{ name = 'Brand', configurations = [1], forbidden = ['cheap'] }]")?;
//! let provider = service_fn(|_request| async {
//!     http::Response::builder().body(r#"{"choices": [{"message": {"content": "So cheap!"}}]}"#.to_owned())
//! });
//! let request = http::Request::post("/v1/chat/completions").body(r#"{"messages": []}"#.to_owned())?;
//! let response = GuardrailsLayer::new(policy).layer(provider).oneshot(request).await?;
//!
//! let report = response.extensions().get::<Report>().cloned().unwrap_or_default();
//! response.into_body().collect().await?;
//! let rejection = report.rejection().expect("the list forbids the word");
//! assert_eq!((rejection.code(), rejection.list()), (RejectionCode::Blocked, Some("Brand")));
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `toml` | yes | `Policy::load` and `Policy::from_toml`, and `term-files` |
//! | `term-files` | yes | `forbidden_file` and `required_file` in a policy |
//! | `judge-client` | yes | the HTTP(S) client that asks judges and remote detectors |
//! | `look-alikes` | yes | `look_alikes` on a term list |
//! | `links` | yes | `link_rules` in a policy |
//! | `reqwest`, `reqwest-middleware`, `async-openai` | no | the stack around that crate's client |
//! | `models` | no | detectors that run a Hugging Face model in the process |
//! | `grpc` | no | `Dialect::grpc` |
//! | `cache` | no | `GuardrailsLayer::cache` |
//! | `sqlite`, `postgres` | no | `SqlStore`, for `GuardrailsLayer::approvals` |
//! | `metrics` | no | counters and histograms through the `metrics` crate |
//! | `phone-regions` | no | `phone_regions` in a policy, for national phone numbers |
//! | `cli` | no | the `guardrails` command |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod approval;
mod audit;
mod body;
mod call;
mod check;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "reqwest")]
mod client;
#[cfg(feature = "cli")]
mod console;
mod content;
mod context;
mod detection;
mod finding;
#[cfg(feature = "cli")]
mod gateway;
mod guardrail;
mod io;
mod layer;
mod lock;
mod memory;
mod meter;
#[cfg(feature = "models")]
mod model;
mod pipeline;
mod place;
mod policy;
mod random;
mod rejection;
mod remembered;
mod screen;
mod screening;
mod secrets;
mod terms;
mod text;
mod tool_call;
mod transcript;
mod verdict;
mod wire;

#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use approval::SqlStore;
pub use approval::{ApprovalStore, BoxApprovalStore, Decision, SuspendedCall};
pub use audit::{AuditEvent, Outcome};
pub use body::GuardBody;
pub use call::Report;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as __cli_main;
#[cfg(feature = "async-openai")]
pub use client::ClientGuardService;
#[cfg(feature = "reqwest")]
pub use client::{CallScope, ClientError, ClientGuard};
pub use content::Content;
pub use context::{METADATA_GUARDRAIL_CONFIGURATIONS, ProviderCallContext};
pub use guardrail::{
    BoxInputGuardrail, BoxOutputGuardrail, GuardrailFn, InputGuardrail, LiveGuardrail, LiveVerdict,
    OutputGuardrail, Unsettled, guardrail_fn, sync_guardrail_fn,
};
#[cfg(feature = "cache")]
pub use layer::CacheOptions;
pub use layer::{
    ContextLayer, ContextService, Guardrails, GuardrailsLayer, InputScreenLayer, JudgeLayer,
    OutputScreenLayer, ResponseFuture, StreamHoldLayer, TermListLayer,
};
pub use policy::{Policy, PolicyError};
pub use rejection::{Rejection, RejectionCode};
pub use screening::{AnswerStream, Screening};
pub use text::{Role, Text, TextKind};
pub use tool_call::ToolCall;
pub use verdict::{Hint, HintKind, Redaction, Stage, Verdict, Violation};
#[cfg(feature = "grpc")]
pub use wire::GrpcMethod;
pub use wire::{Dialect, DialectError};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
