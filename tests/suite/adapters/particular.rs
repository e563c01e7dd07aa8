//! What only one of the clients can show.

use std::time::Duration;

use async_openai::error::OpenAIError;
use async_openai::middleware::retry::OpenAIRetryLayer;
use async_openai::middleware::{HttpRequestFactory, ReqwestService};
use http_body_util::BodyExt;
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use serde_json::json;
use tower::{BoxError, Layer, ServiceExt};
use tower_guardrails::{
    CallScope, ClientError, ClientGuard, GuardBody, GuardrailsLayer, ProviderCallContext,
    Rejection, RejectionCode, Report,
};

use super::clients::{Kind, Site, answer, chat, guard, http};
use crate::support::*;

const CHAT: &str = "/v1/chat/completions";

/// Ends a chain with a scripted provider, so that a paused clock meets no socket.
struct Scripted(Provider);

#[async_trait::async_trait]
impl Middleware for Scripted {
    async fn handle(
        &self,
        request: reqwest::Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        let request = http::Request::<reqwest::Body>::try_from(request)?;
        let Ok(response) = self.0.clone().oneshot(request).await;
        Ok(response.map(reqwest::Body::wrap).into())
    }
}

/// A request that `provider` answers, behind `guards`.
fn scripted(
    guards: &[ClientGuard],
    provider: &Provider,
    prompt: &str,
) -> reqwest_middleware::RequestBuilder {
    let mut client = ClientBuilder::new(http());
    for guard in guards {
        client = client.with(guard.clone());
    }
    let client = client.with(Scripted(provider.clone())).build();
    client
        .post(format!("http://provider.test{CHAT}"))
        .body(chat(prompt, true).to_string())
}

#[tokio::test(start_paused = true)]
async fn a_slow_stream_gets_no_keep_alives() {
    for mode in ["hold", "live"] {
        // The pause comes while a possible match is withheld.
        let slow = answer("Try chea, or tea", true)
            .delayed(40)
            .after(2, Step::Pause(40));
        let on_a_server = World::new(bans_cheap(mode)).answered(slow.clone()).await;
        assert!(on_a_server.body.len() > slow.raw().len(), "{mode}");

        let provider = Provider::default().says([slow.clone()]);
        let response = scripted(&[guard(bans_cheap(mode))], &provider, "Hi")
            .send()
            .await;
        assert_eq!(response.unwrap().text().await.unwrap(), slow.raw());
    }
}

#[tokio::test(start_paused = true)]
async fn a_live_stream_stays_live_and_dropping_it_cancels_the_provider() {
    let provider = Provider::default().says([answer(PROSE, true).after(8, Step::Pause(40))]);
    let request = scripted(&[guard(bans_cheap("live"))], &provider, "Hi");
    let mut response = request.send().await.unwrap();
    assert!(response.chunk().await.unwrap().is_some());
    assert_eq!(
        (provider.under_way(), provider.frames_read() <= 8),
        (1, true)
    );
    drop(response);
    assert_eq!(provider.under_way(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_gives_up_cancels_the_rest_of_the_chain() {
    let provider = Provider::default().says([answer("Late", true).delayed(40)]);
    let impatient =
        tower::layer::layer_fn(|inner: tower::util::BoxCloneSyncService<_, _, BoxError>| {
            inner.map_future(|call| async {
                match tokio::time::timeout(Duration::from_secs(1), call).await {
                    Ok(response) => response,
                    Err(_) => Err(BoxError::from("too slow")),
                }
            })
        });
    let guard = ClientGuard::new((GuardrailsLayer::new(bans_cheap("hold")), impatient));
    let error = scripted(&[guard], &provider, "Hi")
        .send()
        .await
        .unwrap_err();
    assert_eq!(
        (error.to_string(), provider.under_way()),
        ("too slow".to_owned(), 0)
    );
}

#[tokio::test]
async fn a_context_in_a_middleware_extension_joins_that_of_the_scope() {
    let provider = Provider::default().says([answer("So cheap", true)]);
    let policy = one_list(json!({"configurations": [2], "forbidden": ["cheap"]}));
    let on = |uid| ProviderCallContext::new().with_configuration(uid);
    for guards in [vec![guard(policy.clone())], vec![guard(policy.clone()); 2]] {
        for (scope, extension, code) in [
            (1, 3, None),
            (1, 2, Some(RejectionCode::Blocked)),
            (2, 1, Some(RejectionCode::Blocked)),
        ] {
            let request = scripted(&guards, &provider, "Hi").with_extension(on(extension));
            let (response, _) = CallScope::new()
                .with_context(on(scope))
                .run(request.send())
                .await;
            let found = response
                .err()
                .map(|error| Rejection::find(&error).unwrap().code());
            assert_eq!(found, code, "{scope} {extension}");
        }
    }
}

#[tokio::test]
async fn a_response_has_its_url_length_and_report_also_from_the_cache() {
    let site = Site::echoing().await;
    site.provider.says([
        Answer::json("{}")
            .status(307)
            .header("location", "/v2/chat/completions"),
        answer(&key(), false),
    ]);
    let layer = GuardrailsLayer::new(policy(json!({})));
    #[cfg(feature = "cache")]
    let layer = layer.cache(1 << 20, Duration::from_secs(600));
    let guard = ClientGuard::new(layer);
    let after_a_hit = cfg!(feature = "cache").then_some(CHAT);
    for path in [Some("/v2/chat/completions"), after_a_hit]
        .into_iter()
        .flatten()
    {
        let request = http().post(site.url(CHAT)).bearer_auth("caller");
        let response = guard
            .send(request.json(&chat(&key(), false)))
            .await
            .unwrap();
        assert_eq!(response.url().as_str(), site.url(path));
        assert!(response.extensions().get::<Report>().unwrap().is_complete());
        let length = response.content_length();
        let body = response.text().await.unwrap();
        assert_eq!(length, Some(body.len() as u64));
        assert!(body.contains(MASKED_KEY));
    }
    let calls = site.provider.calls();
    assert_eq!(calls.len(), 2);
    assert!(calls.iter().all(|call| call.body.contains(MASKED_KEY)));
}

#[tokio::test]
async fn other_paths_pass_as_they_are_or_are_refused() {
    let site = Site::echoing().await;
    site.provider.says([Answer::json("{}")]);
    let guard = guard(policy(json!({"pass_through": ["/v1/files"]})));
    let streamed = |text: String| reqwest::Body::wrap(GuardBody::from(text));

    guard
        .send(http().get(site.url("/v1/models")))
        .await
        .unwrap();
    guard
        .send(http().post(site.url("/v1/files")).body(streamed(key())))
        .await
        .unwrap();
    let refused = guard
        .send(http().post(site.url("/v1/other")).body("{}"))
        .await;
    assert!(matches!(refused, Err(ClientError::Rejected(it)) if it.status() == 404));

    let [listing, upload] = &site.provider.calls()[..] else {
        panic!("two calls should have passed");
    };
    for name in ["content-length", "transfer-encoding"] {
        assert!(!listing.head.headers.contains_key(name));
    }
    assert_eq!(upload.body, key());
    assert_eq!(
        upload.head.headers["content-length"],
        key().len().to_string()
    );

    // A prompt that comes as a stream is screened all the same.
    site.provider.says([answer("Fine", false)]);
    let request = http()
        .post(site.url(CHAT))
        .body(streamed(chat(&key(), false).to_string()));
    guard.send(request).await.unwrap();
    assert!(site.provider.calls()[0].body.contains(MASKED_KEY));
}

#[tokio::test]
async fn a_timeout_of_the_request_applies_and_keeps_its_type() {
    let site = Site::echoing().await;
    site.provider.says([answer("Late", false).delayed(100)]);
    let guard = guard(policy(json!({})));
    let request = || {
        let request = http().post(site.url(CHAT)).json(&chat("Hi", false));
        request.timeout(Duration::from_millis(20))
    };
    let error = guard.send(request()).await.unwrap_err();
    assert!(matches!(error, ClientError::Http(it) if it.is_timeout()));

    let client = ClientBuilder::new(http()).with(guard.clone()).build();
    let error = client
        .execute(request().build().unwrap())
        .await
        .unwrap_err();
    assert!(error.is_timeout());

    let error = guard.send(http().post("no url")).await.unwrap_err();
    assert!(matches!(error, ClientError::Http(it) if it.is_builder()));
}

#[tokio::test]
async fn async_openai_still_repeats_the_providers_own_failures() {
    let site = Site::echoing().await;
    let guard = guard(policy(json!({})));
    let busy = Answer::json(json!({"error": {"message": "Busy."}})).header("retry-after", "0");
    let script = [
        busy.clone().status(503),
        busy.status(429),
        answer("Fine", false),
    ];

    site.provider.says(script.clone());
    let text = site
        .client(Kind::OpenAi, guard.clone())
        .ask(&key(), false)
        .await;
    assert_eq!(text.unwrap(), "Fine");
    let mut calls = site.provider.calls();

    site.provider.says(script);
    let retries_inside = OpenAIRetryLayer::default().layer(ReqwestService::new(http()));
    let client = site.openai().with_http_service(guard.layer(retries_inside));
    let request = serde_json::from_value(chat(&key(), false)).unwrap();
    client.chat().create(request).await.unwrap();
    calls.extend(site.provider.calls());

    assert_eq!(calls.len(), 6);
    assert!(calls.iter().all(|call| call.body.contains(MASKED_KEY)));
}

#[tokio::test]
async fn an_upload_is_repeated_only_by_retries_outside_the_guard() {
    let site = Site::echoing().await;
    let guard = guard(policy(json!({"pass_through": ["/v1/files"]})));
    let url = site.url("/v1/files");
    let upload = HttpRequestFactory::new(move || {
        let body =
            reqwest::Body::wrap(http_body_util::Full::new(bytes::Bytes::from("data")).boxed());
        std::future::ready(
            http()
                .post(&url)
                .body(body)
                .build()
                .map_err(OpenAIError::from),
        )
    });
    let script = [
        Answer::json("{}").status(503).header("retry-after", "0"),
        Answer::json("{}"),
    ];

    site.provider.says(script.clone());
    let response = guard
        .async_openai_service(http())
        .oneshot(upload.clone())
        .await;
    assert_eq!(response.unwrap().status(), 200);
    assert_eq!(site.provider.calls()[1].body, "data");

    site.provider.says(script);
    let retries_inside = OpenAIRetryLayer::default().layer(ReqwestService::new(http()));
    let error = guard
        .layer(retries_inside)
        .oneshot(upload)
        .await
        .unwrap_err();
    assert!(matches!(error, OpenAIError::InvalidArgument(it) if it.contains("outside")));
}

#[test]
fn a_guarded_call_can_be_spawned() {
    fn sendable(_: impl Future + Send + 'static) {}
    let guard = guard(policy(json!({})));
    sendable(CallScope::new().run(async move { guard.send(http().get("no url")).await }));
}
