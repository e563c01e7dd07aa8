//! The public name of a wire format.

use std::fmt;
use std::sync::Arc;

use http::Method;

use super::path::{fits_pattern, normal_path};
use crate::wire::dialect::{
    Codec, DialectError, Paths, anthropic, chat, gemini, mcp, ollama, responses,
};
#[cfg(feature = "grpc")]
use crate::wire::dialect::{GrpcMethod, GrpcMethods};

/// Says where the text is in the bodies of an application's own routes.
///
/// The providers' own paths need none: their dialect follows from the path's suffix. Any layer takes one or more with
/// `.dialect(..)`, and the layers inside it inherit them. A dialect claims every path behind the layer, `GET` included,
/// unless [`at`](Self::at) and [`methods`](Self::methods) bind it to some.
///
/// ```
/// use tower_guardrails::{Dialect, GuardrailsLayer, Policy};
///
/// let layer = GuardrailsLayer::new(Policy::default())
///     .dialect(Dialect::json(["question", "history[].text"], ["answer"])?.at("/ask"))
///     .dialect(Dialect::plain_text().at("/summarise"))
///     .dialect(Dialect::openai_chat().at("/assistant"));
/// # Ok::<(), tower_guardrails::DialectError>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Dialect {
    pub(super) format: Format,
    /// The suffixes that it is bound to.
    pub(super) paths: Vec<String>,
    /// Empty for all.
    methods: Vec<Method>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Format {
    Http(Codec),
    #[cfg(feature = "grpc")]
    Grpc(Arc<GrpcMethods>),
}

impl Dialect {
    /// OpenAI Chat Completions and legacy Completions.
    pub fn openai_chat() -> Self {
        Self::http(Codec::Api(&chat::API))
    }

    /// OpenAI Responses.
    pub fn openai_responses() -> Self {
        Self::http(Codec::Api(&responses::API))
    }

    /// Anthropic Messages.
    pub fn anthropic() -> Self {
        Self::http(Codec::Api(&anthropic::API))
    }

    /// Gemini's `generateContent`.
    pub fn gemini() -> Self {
        Self::http(Codec::Api(&gemini::API))
    }

    /// Ollama's chat and generate.
    pub fn ollama() -> Self {
        Self::http(Codec::Api(&ollama::API))
    }

    /// The Model Context Protocol over Streamable HTTP, for an endpoint whose path does not end in `/mcp`.
    ///
    /// What a client sends is the prompt, and what the server sends is the answer. Each message is screened whole and
    /// by itself. A refusal is a JSON-RPC response with the request's id and status 200.
    pub fn mcp() -> Self {
        Self::http(Codec::Api(&mcp::API))
    }

    /// JSON whose text is at the given paths, in a whole answer, server-sent events or NDJSON.
    ///
    /// A path is keys joined by dots. `*` is every key and `[]` every element, and a path that ends at an object or
    /// an array means all strings beneath. Only what the paths name is screened, so a request, an answer or a stream
    /// that has none of its paths is refused: a field has probably been renamed. In a stream, the strings at one place
    /// continue each other, an event that is not JSON is screened as plain text, and the end of the body is the end of
    /// the answer. Errors have OpenAI's shape, and in-band they are events named `error`.
    ///
    /// # Errors
    ///
    /// If a path is malformed, or there is none at all.
    pub fn json(
        prompt: impl IntoIterator<Item = impl AsRef<str>>,
        answer: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, DialectError> {
        let paths = Paths::new(prompt, answer)?;
        Ok(Self::http(Codec::Paths(Arc::new(paths))))
    }

    /// Bodies that are UTF-8 text: whole, streamed, or as the data of server-sent events.
    ///
    /// Text has no place for hints, so they are in the [`Report`](crate::Report) only. Outside server-sent events it
    /// has none for an error either, so a stream that is rejected after its headers ends with a body error.
    pub fn plain_text() -> Self {
        Self::http(Codec::Text)
    }

    /// gRPC, from an encoded `FileDescriptorSet` and the methods to screen or pass. Other methods are refused, except
    /// health checks and reflection.
    ///
    /// # Errors
    ///
    /// If the descriptor set is invalid, a method or a field is not in it, a field holds no text, or a method to
    /// screen takes a stream of requests.
    #[cfg(feature = "grpc")]
    pub fn grpc(
        descriptor_set: &[u8],
        methods: impl IntoIterator<Item = GrpcMethod>,
    ) -> Result<Self, DialectError> {
        Ok(Self {
            format: Format::Grpc(Arc::new(GrpcMethods::new(descriptor_set, methods)?)),
            paths: Vec::new(),
            methods: Vec::new(),
        })
    }

    /// Binds the dialect to the paths that end in `suffix`, besides those that it is bound to already.
    ///
    /// As in axum, `{id}` stands for one segment and `{*rest}` for all that follow. A layer inside `Router::nest` sees
    /// its paths without that prefix.
    #[must_use]
    pub fn at(mut self, suffix: &str) -> Self {
        self.paths.push(normal_path(suffix).into());
        self
    }

    /// Limits the dialect to requests with these methods, and those that it is limited to already.
    ///
    /// Any other request fares as if the dialect were not there: the next dialect may claim it, a plain `GET` passes,
    /// and the rest is refused unless the policy's `pass_through` names its path.
    ///
    /// ```
    /// use http::Method;
    /// use tower_guardrails::Dialect;
    ///
    /// // `GET /ask` is the page with the form.
    /// let dialect = Dialect::json(["question"], ["answer"])?.at("/ask").methods([Method::POST]);
    /// # Ok::<(), tower_guardrails::DialectError>(())
    /// ```
    #[must_use]
    pub fn methods(mut self, methods: impl IntoIterator<Item = Method>) -> Self {
        self.methods.extend(methods);
        self
    }

    /// Says that only the server-sent events of these names hold the answer. An event without a name is a `message`.
    ///
    /// **Other events go on unscreened**, as the fields outside the paths do. An event named `error` is read all the
    /// same, and a top-level `error` is masked in every event. Whole answers and NDJSON are read as before.
    ///
    /// ```
    /// use tower_guardrails::Dialect;
    ///
    /// let dialect = Dialect::json(["question"], ["text"])?.events(["token", "final"])?;
    /// # Ok::<(), tower_guardrails::DialectError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the dialect is not from [`json`](Self::json), or no name is given.
    pub fn events(
        mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, DialectError> {
        self.json_paths("events")?.add_events(names)?;
        Ok(self)
    }

    /// Names the path of the role in a prompt's turns. Without it, all of a prompt is the user's.
    ///
    /// `system` and `developer` are [`Role::System`](crate::Role::System), `assistant` and `model` are the model,
    /// `tool` and `function` are a tool's result, and anything else is the user. Term lists and judges then skip the
    /// system's and the model's turns, as in the providers' dialects, so **whoever writes the roles chooses what they
    /// read**. Secrets are masked in every turn. The prompt paths outside the turns are the user's latest words.
    ///
    /// ```
    /// use tower_guardrails::Dialect;
    ///
    /// let dialect = Dialect::json(["history[].text", "question"], ["answer"])?.role_path("history[].from")?;
    /// # Ok::<(), tower_guardrails::DialectError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the dialect is not from [`json`](Self::json) or has a role already, or if the path is malformed or does not
    /// name one value beside a prompt path.
    pub fn role_path(mut self, path: &str) -> Result<Self, DialectError> {
        self.json_paths("role_path")?.set_role(path)?;
        Ok(self)
    }

    fn json_paths(&mut self, option: &str) -> Result<&mut Paths, DialectError> {
        match &mut self.format {
            Format::Http(Codec::Paths(paths)) => Ok(Arc::make_mut(paths)),
            _ => Err(Paths::needed_for(option)),
        }
    }

    pub(super) fn takes(&self, method: &Method) -> bool {
        self.methods.is_empty() || self.methods.contains(method)
    }

    /// Whether it is bound to this path, which is in normal form.
    pub(super) fn is_at(&self, path: &str) -> bool {
        self.paths.iter().any(|pattern| fits_pattern(path, pattern))
    }

    fn http(codec: Codec) -> Self {
        Self {
            format: Format::Http(codec),
            paths: Vec::new(),
            methods: Vec::new(),
        }
    }
}

impl fmt::Debug for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.format {
            Format::Http(Codec::Api(api)) => api.name,
            Format::Http(Codec::Paths(_)) => "json",
            Format::Http(Codec::Text) => "plain_text",
            #[cfg(feature = "grpc")]
            Format::Http(Codec::Grpc(_)) | Format::Grpc(_) => "grpc",
        };
        f.debug_struct("Dialect")
            .field("name", &name)
            .field("at", &self.paths)
            .field("methods", &self.methods)
            .finish()
    }
}
