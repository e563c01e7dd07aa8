//! Decides from a request's head whether it is screened, passed or refused.

use std::borrow::Cow;

use http::header::{CONTENT_TYPE, UPGRADE};
use http::request::Parts;
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;

use super::dialect::{Dialect, Format};
use super::dialects::{Api, anthropic, chat, gemini, ollama, responses};
use super::framing::Framing;
use super::resume;
use super::route::{Codec, Endpoint, Route};
use crate::rejection::Rejection;

/// Path suffixes in lower case. Of two that fit, the earlier counts.
const SUFFIXES: &[(&str, &Api, Endpoint)] = &[
    ("/completions", &chat::API, Endpoint::Generate),
    ("/responses", &responses::API, Endpoint::Generate),
    ("/responses/compact", &responses::API, Endpoint::Generate),
    ("/responses/input_tokens", &responses::API, Endpoint::Count),
    ("/messages", &anthropic::API, Endpoint::Generate),
    ("/messages/count_tokens", &anthropic::API, Endpoint::Count),
    ("/count-tokens:rawpredict", &anthropic::API, Endpoint::Count),
    (":rawpredict", &anthropic::API, Endpoint::Generate),
    (":streamrawpredict", &anthropic::API, Endpoint::Generate),
    (":generatecontent", &gemini::API, Endpoint::Generate),
    (":streamgeneratecontent", &gemini::API, Endpoint::Generate),
    (":counttokens", &gemini::API, Endpoint::Count),
    (":computetokens", &gemini::API, Endpoint::Count),
    ("/api/chat", &ollama::API, Endpoint::Generate),
    ("/api/generate", &ollama::API, Endpoint::Generate),
];
const EMBEDDINGS: &[&str] = &[
    "/embeddings",
    "/api/embed",
    ":embedcontent",
    ":batchembedcontents",
];
const LISTINGS: &[&str] = &["/models", "/api/tags", "/api/ps"];
const GRPC_SERVICES: &[&str] = &["/grpc.health.v1.", "/grpc.reflection.v1"];

pub(crate) enum RouteDecision {
    Screen(Route),
    Pass,
    /// The route only words the rejection.
    Refuse(Route, Rejection),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Routing {
    pub(crate) dialects: Vec<Dialect>,
    /// There is no application behind the layer, so a plain GET is not one of its pages.
    pub(crate) gateway: bool,
}

impl Routing {
    pub(crate) fn decide(
        &self,
        request: &Parts,
        has_body: bool,
        pass_through: &[String],
    ) -> RouteDecision {
        let written = request.uri.path();
        let path = normal_path(written);
        let refuse = |status, message: String| {
            RouteDecision::Refuse(
                Self::error_route(request),
                Rejection::bad_request(status, message),
            )
        };
        let method = &request.method;
        if path
            .split('/')
            .any(|segment| segment == "." || segment == "..")
        {
            return refuse(
                StatusCode::BAD_REQUEST,
                "The path has a dot segment, so it reads in two ways.".to_owned(),
            );
        }
        if method == Method::OPTIONS {
            return RouteDecision::Pass;
        }
        let upgrade = request
            .headers
            .get_all(UPGRADE)
            .iter()
            .any(|to| to != "h2c")
            || method == Method::CONNECT;
        let is_under = |prefix: &String| {
            let rest = written.strip_prefix(prefix.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':']))
        };
        let passes = pass_through.iter().any(is_under)
            || (!self.gateway && GRPC_SERVICES.iter().any(|it| written.starts_with(it)));
        match self
            .own(request, has_body, &path, passes)
            .or_else(|| built_in(request, has_body, &path).map(RouteDecision::Screen))
        {
            Some(RouteDecision::Screen(_)) | None if upgrade && !passes => {}
            Some(claim) if !upgrade => return claim,
            _ if passes || self.is_harmless(request, has_body, &path) => {
                return RouteDecision::Pass;
            }
            _ => {}
        }
        let what = if upgrade {
            "a protocol upgrade"
        } else {
            "this method and path"
        };
        let screen = if upgrade || self.gateway {
            ""
        } else {
            " To screen it, give the outermost layer a `Dialect` for it."
        };
        let message = format!(
            "The guardrails cannot screen {what}.{screen} To forward it unscreened, add its path to `pass_through` in the policy."
        );
        refuse(StatusCode::NOT_FOUND, message)
    }

    /// The route whose error body suits a request that is not screened.
    pub(crate) fn error_route(request: &Parts) -> Route {
        let path = normal_path(request.uri.path());
        let is_grpc = request
            .headers
            .get(CONTENT_TYPE)
            .is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"));
        let api = match SUFFIXES.iter().find(|(suffix, ..)| path.ends_with(suffix)) {
            _ if is_grpc => {
                return Route {
                    framing: Framing::Grpc,
                    ..Route::text()
                };
            }
            Some((_, api, _)) => api,
            None if request.headers.contains_key("anthropic-version") => &anthropic::API,
            None if request.headers.contains_key("x-goog-api-key") => &gemini::API,
            None if path.starts_with("/api/") && !path.contains("/v1") => &ollama::API,
            None => &chat::API,
        };
        Route::new(Codec::Api(api), Endpoint::Generate)
    }

    /// The claim of one of the application's own dialects. Those bound to a path come first.
    fn own(
        &self,
        request: &Parts,
        has_body: bool,
        path: &str,
        passes: bool,
    ) -> Option<RouteDecision> {
        let bound = self.dialects.iter().filter(|it| it.is_at(path));
        let unbound = self.dialects.iter().filter(|it| it.paths.is_empty());
        bound
            .chain(unbound)
            .find_map(|dialect| match &dialect.format {
                #[cfg(feature = "grpc")]
                Format::Grpc(methods) => methods.decide(request.uri.path()),
                Format::Http(_)
                    if request.method == Method::HEAD || (passes && dialect.paths.is_empty()) =>
                {
                    None
                }
                Format::Http(codec) => {
                    let bodiless = request.method == Method::GET && !has_body;
                    let endpoint = if bodiless {
                        Endpoint::Fetch
                    } else {
                        Endpoint::Generate
                    };
                    Some(RouteDecision::Screen(streaming(
                        Route::new(codec.clone(), endpoint),
                        request,
                        path,
                    )))
                }
            })
    }

    fn is_harmless(&self, request: &Parts, has_body: bool, path: &str) -> bool {
        let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| path.ends_with(suffix));
        if matches!(request.method, Method::GET | Method::HEAD) {
            !has_body && (!self.gateway || ends_with(LISTINGS) || is_model(path))
        } else {
            ends_with(EMBEDDINGS)
        }
    }
}

/// Whether the path names one model, as `/v1/models/org/name` does.
fn is_model(path: &str) -> bool {
    path.split_once("/models/")
        .is_some_and(|(_, name)| name.matches('/').count() <= 1 && !name.contains("/operations"))
}

fn built_in(request: &Parts, has_body: bool, path: &str) -> Option<Route> {
    let (api, endpoint) = if request.method == Method::HEAD {
        return None;
    } else if request.method == Method::GET && !has_body {
        (stored(path)?, Endpoint::Fetch)
    } else if let Some(api) = path.strip_suffix("/cancel").and_then(stored) {
        (api, Endpoint::Fetch)
    } else if path.ends_with("/invoke") && path.contains("/model/") && path.contains("anthropic.") {
        // On Bedrock, the model's name tells the dialect.
        (&anthropic::API, Endpoint::Generate)
    } else {
        SUFFIXES
            .iter()
            .find(|(suffix, ..)| path.ends_with(suffix))
            .map(|&(_, api, endpoint)| (api, endpoint))?
    };
    Some(streaming(
        Route::new(Codec::Api(api), endpoint),
        request,
        path,
    ))
}

/// The dialect of a stored answer's path.
fn stored(path: &str) -> Option<&'static Api> {
    match path.rsplit_once('/')?.0 {
        collection if collection.ends_with("/responses") => Some(&responses::API),
        collection if collection.ends_with("/chat/completions") => Some(&chat::API),
        _ => None,
    }
}

/// Adds what the URL says about a stream.
fn streaming(route: Route, request: &Parts, path: &str) -> Route {
    let has = |parameter| {
        request
            .uri
            .query()
            .is_some_and(|query| query.split('&').any(|it| it == parameter))
    };
    if path.ends_with(":streamgeneratecontent") {
        Route {
            streams: true,
            framing: if has("alt=sse") {
                Framing::Sse
            } else {
                Framing::Array
            },
            ..route
        }
    } else {
        let resumes_after = resume::last_seen(&request.uri).filter(|_| route.can_resume());
        Route {
            streams: route.endpoint == Endpoint::Fetch && has("stream=true"),
            resumes_after,
            ..route
        }
    }
}

/// The path as the most lenient server would read it.
pub(super) fn normal_path(written: &str) -> Cow<'_, str> {
    let is_plain =
        |byte: u8| byte.is_ascii() && !byte.is_ascii_uppercase() && !b"%;\\".contains(&byte);
    if written.bytes().all(is_plain)
        && written.starts_with('/')
        && !written.ends_with('/')
        && !written.contains("//")
    {
        return written.into();
    }
    let decoded = percent_decode_str(written)
        .decode_utf8_lossy()
        .to_ascii_lowercase();
    let segments = decoded
        .split(['/', '\\'])
        .filter_map(|segment| segment.split(';').next())
        .filter(|it| !it.is_empty());
    segments.flat_map(|segment| ["/", segment]).collect()
}
