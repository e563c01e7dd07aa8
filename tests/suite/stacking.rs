//! The layers alone, in every order, among foreign layers, and on real servers.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::Router;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tower::util::{BoxCloneSyncService, BoxCloneSyncServiceLayer};
use tower::{Layer, ServiceBuilder, ServiceExt, service_fn};
use tower_guardrails::{
    GuardBody, GuardrailsLayer, InputScreenLayer, JudgeLayer, OutputScreenLayer, Policy,
    StreamHoldLayer, TermListLayer, Verdict, guardrail_fn,
};

use crate::support::*;

type Stack = BoxCloneSyncService<Request<GuardBody>, Response<GuardBody>, Infallible>;
type AnyLayer =
    BoxCloneSyncServiceLayer<Stack, Request<GuardBody>, Response<GuardBody>, Infallible>;

fn full_policy() -> Policy {
    let lists = [
        ("cheap", "block"),
        ("again", "retry"),
        ("refund", "approval"),
    ]
    .map(|(term, action)| list(json!({"name": term, "forbidden": [term], "action": action})));
    policy(merged(
        judges("block", "off"),
        json!({ "term_lists": lists }),
    ))
}

fn judge() -> Provider {
    Provider::default().answers(|call| {
        if call.body.contains("rude") {
            ruling(&[(1, "rude")])
        } else {
            ruling(&[])
        }
    })
}

/// The four answer layers, then the input layer.
fn layers(policy: &Policy, judge: &Provider) -> [AnyLayer; 5] {
    let custom = guardrail_fn("custom", |answer| async move {
        Ok(
            if answer
                .texts()
                .iter()
                .any(|text| text.as_str().contains("odd"))
            {
                Verdict::retry("Odd.")
            } else {
                Verdict::allow()
            },
        )
    });
    [
        AnyLayer::new(TermListLayer::new(policy.clone())),
        AnyLayer::new(JudgeLayer::new(policy.clone()).client(judge.clone())),
        AnyLayer::new(OutputScreenLayer::new(policy.clone()).guardrail(custom)),
        AnyLayer::new(StreamHoldLayer::new(policy.clone())),
        AnyLayer::new(InputScreenLayer::new(policy.clone())),
    ]
}

fn orders() -> impl Iterator<Item = Vec<usize>> {
    let digits = |n: usize| (0..4).map(|place| n >> (2 * place) & 3).collect::<Vec<_>>();
    let orders = (0..256)
        .map(digits)
        .filter(|order| (0..4).all(|layer| order.contains(&layer)));
    // The input layer takes each place in turn.
    orders
        .enumerate()
        .map(|(n, order)| [&order[..n % 5], &[4], &order[n % 5..]].concat())
}

/// Each layer by its own `Router::layer`, so that axum rewraps the bodies in between.
fn chained(layers: &[AnyLayer], order: &[usize], provider: &Provider) -> Stack {
    let router = order.iter().rev().fold(
        Router::new().fallback_service(provider.clone()),
        |router, &at| {
            let layer = layers[at].clone();
            router.layer(tower::layer::layer_fn(
                move |route: axum::routing::Route| {
                    let inner = ServiceExt::<Request<GuardBody>>::map_response(route, |it| {
                        it.map(GuardBody::new)
                    });
                    layer.layer(Stack::new(inner)).map_request(
                        |request: Request<axum::body::Body>| request.map(GuardBody::new),
                    )
                },
            ))
        },
    );
    Stack::new(ServiceExt::<Request<GuardBody>>::map_response(
        router,
        |it| it.map(GuardBody::new),
    ))
}

#[tokio::test]
async fn the_order_of_the_layers_does_not_matter() {
    let (provider, judge) = (Provider::default(), judge());
    let layers = layers(&full_policy(), &judge);
    let key = key();
    assert_eq!(orders().count(), 24);
    for order in orders() {
        let stacked = order
            .iter()
            .rev()
            .fold(Stack::new(provider.clone()), |inner, &at| {
                layers[at].layer(inner)
            });
        for (service, stream) in [stacked, chained(&layers, &order, &provider)]
            .iter()
            .flat_map(|it| [(it, false), (it, true)])
        {
            for (answers, code, calls, judged) in [
                (&[key.as_str()][..], None, 1, 1),
                (&["cheap rude"], BLOCKED, 1, 0),
                (&["refund"], PENDING, 1, 1),
                (&["refund rude"], BLOCKED, 1, 1),
                (&["again odd", &key], None, 2, 1),
                (&["again", "odd", "fine"], BLOCKED, 2, 0),
            ] {
                provider.says(
                    answers
                        .iter()
                        .map(|text| Chat.answer([PROSE, " ", text], stream)),
                );
                let before = judge.calls().len();
                let reply = send(service, Chat.ask(&key, stream)).await;
                let counts = (provider.calls().len(), judge.calls().len() - before);
                assert_eq!(
                    (reply.code(), reply.status == 200, counts),
                    (code, code.is_none(), (calls, judged)),
                    "{order:?} {answers:?}"
                );
                assert!(
                    code.is_some() || reply.text() == format!("{PROSE} {MASKED_KEY}"),
                    "{order:?}"
                );
                assert!(!leaks_key(&provider.calls()[0].body));
            }
        }
    }
}

#[tokio::test]
async fn each_layer_alone_does_its_own_job_and_masks() {
    let provider = Provider::default();
    let own_words = ["cheap", "rude", "odd", "", ""];
    for (at, layer) in layers(&full_policy(), &judge()).iter().enumerate() {
        let service = layer.layer(Stack::new(provider.clone()));
        for (word, stream) in own_words[..3]
            .iter()
            .flat_map(|word| [(word, false), (word, true)])
        {
            provider.says([Chat.answer([PROSE, " ", word, " ", &key()], stream)]);
            let reply = send(&service, Chat.ask(&key(), stream)).await;
            let blocks = *word == own_words[at];
            // Only StreamHoldLayer keeps a stream's headers back.
            assert_eq!(
                (reply.code() == BLOCKED, reply.status),
                (blocks, if blocks && !stream { 400 } else { 200 }),
                "{at} {word}"
            );
            assert!(!blocks || reply.text().is_empty());
            assert_eq!(
                (leaks_key(&reply.body), leaks_key(&provider.calls()[0].body)),
                (at == 4, at != 4),
                "{at}"
            );
        }
    }
    provider.says([Chat.stream(["Hi. "]).cut_off_after(2)]);
    let holds_all = StreamHoldLayer::new(Policy::default())
        .hold_all_streams()
        .layer(provider);
    assert_eq!(send(&holds_all, Chat.ask("Hi", true)).await.status, 502);
}

/// TermListLayer, then `foreign` around JudgeLayer and StreamHoldLayer.
fn sandwich<F>(
    provider: &Provider,
    judge: &Provider,
    foreign: impl Fn(Stack, Request<GuardBody>) -> F + Clone + Send + Sync + 'static,
) -> Stack
where
    F: Future<Output = Response<GuardBody>> + Send + 'static,
{
    let [terms, judge, _, hold, _] = layers(&full_policy(), judge);
    let inner = judge.layer(hold.layer(Stack::new(provider.clone())));
    terms.layer(Stack::new(service_fn(move |request| {
        let response = foreign(inner.clone(), request);
        async { Ok(response.await) }
    })))
}

async fn buffered(inner: Stack, request: Request<GuardBody>) -> Response<String> {
    let reply = send(&inner, request).await;
    Response::from_parts(reply.head, reply.body)
}

#[tokio::test]
async fn what_a_foreign_layer_rewrites_is_screened_again_or_ended() {
    for (from, to, whole, streamed) in [
        ("ferry", "ferry", None, None),
        ("ferry", "barge", None, NOT_CHECKED),
        ("ferry", "cheap", BLOCKED, NOT_CHECKED),
        ("data: [DONE]\n\n", "", None, NOT_CHECKED),
    ] {
        let (provider, judge) = (Provider::default(), judge());
        let service = sandwich(&provider, &judge, move |inner, request| async move {
            buffered(inner, request)
                .await
                .map(|body| body.replace(from, to).into())
        });
        for (stream, code) in [(false, whole), (true, streamed)] {
            provider.says([Chat.answer([PROSE], stream)]);
            let reply = send(&service, Chat.ask("Hi", stream)).await;
            assert!(
                reply.code() == code && !reply.text().contains("cheap"),
                "{to} {stream}: {}",
                reply.body
            );
        }
        assert_eq!(
            judge.calls().len(),
            if to == "barge" { 3 } else { 2 },
            "{to}"
        );
    }
}

#[tokio::test]
async fn what_a_foreign_layer_cached_is_screened_for_this_call() {
    let policy = one_list(json!({"configurations": [2], "forbidden": ["cheap"]}));
    let provider = Provider::default().says([Chat.whole("cheap")]);
    let inner = Stack::new(StreamHoldLayer::new(policy.clone()).layer(provider.clone()));
    let stored = Arc::new(Mutex::new(None));
    let cache = service_fn(move |request| {
        let (inner, stored) = (inner.clone(), stored.clone());
        async move {
            let hit = stored.lock().unwrap().clone();
            let response = if let Some(hit) = hit {
                hit
            } else {
                buffered(inner, request).await
            };
            Ok::<_, Infallible>(stored.lock().unwrap().insert(response).clone())
        }
    });
    let service = TermListLayer::new(policy).layer(cache);
    assert_eq!(send(&service, Chat.ask("Hi", false)).await.code(), None);
    assert_eq!(
        send(&service, Chat.ask("Hi", false).context(further(&[2])))
            .await
            .code(),
        BLOCKED
    );
    assert_eq!(provider.calls().len(), 1);
}

#[tokio::test]
async fn a_foreign_retry_gets_the_same_checks_and_no_second_retry_of_ours() {
    let (provider, judge) = (Provider::default(), judge());
    let service = sandwich(&provider, &judge, |inner, request| async move {
        let (head, body) = request.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        let attempt = || {
            inner
                .clone()
                .oneshot(Request::from_parts(head.clone(), body.clone().into()))
        };
        let Ok(first) = attempt().await;
        if first.status().is_success() {
            first
        } else {
            attempt().await.unwrap()
        }
    });
    provider.says([Answer::json("{}").status(500), Chat.whole(PROSE)]);
    assert_eq!(
        (
            send(&service, Chat.ask("Hi", false)).await.text().as_str(),
            judge.calls().len()
        ),
        (PROSE, 1)
    );
    provider.says([Chat.whole("again")]);
    assert_eq!(
        (
            send(&service, Chat.ask("Hi", false)).await.code(),
            provider.calls().len()
        ),
        (BLOCKED, 3)
    );
}

#[tokio::test]
async fn layers_with_different_policies_both_apply() {
    let provider = Provider::default();
    let inner =
        TermListLayer::new(one_list(json!({"forbidden": ["rare"]}))).layer(provider.clone());
    let service = GuardrailsLayer::new(bans_cheap("live")).layer(inner);
    for (text, stream) in ["cheap", "rare"]
        .into_iter()
        .flat_map(|text| [(text, false), (text, true)])
    {
        provider.says([Chat.answer(text, stream)]);
        let reply = send(&service, Chat.ask("Hi", stream)).await;
        assert_eq!(
            (
                &reply.details()["terms"],
                reply.report().rejection().unwrap().terms()
            ),
            (&json!([text]), &[text.to_owned()][..])
        );
    }
}

#[test]
fn a_policy_may_stand_on_both_sides_of_another() {
    let reports =
        |term: &str| one_list(json!({"name": term, "forbidden": [term], "action": "report"}));
    let (a, b) = (
        TermListLayer::new(reports("cheap")),
        TermListLayer::new(reports("rare")),
    );
    let provider = Provider::default();
    let service = ServiceBuilder::new()
        .layer(a.clone())
        .layer(b)
        .layer(a)
        .service(provider.clone());
    let (sender, receiver) = std::sync::mpsc::channel();
    // A deadlock would block its thread, so this runs on a spare one.
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        provider.says([Chat.whole("cheap and rare")]);
        let whole = runtime.block_on(send(&service, Chat.ask("Hi", false)));
        provider.says([Chat.stream("all fine")]);
        let live = runtime.block_on(send(&service, Chat.ask("Hi", true)));
        sender.send((whole.report().hints(), live.text())).unwrap();
    });
    let (hints, text) = receiver
        .recv_timeout(std::time::Duration::from_secs(60))
        .unwrap();
    let lists: Vec<_> = hints.iter().map(|hint| hint.list().unwrap()).collect();
    assert_eq!((lists, text.as_str()), (vec!["rare", "cheap"], "all fine"));
}

#[tokio::test]
async fn prompt_layers_share_their_hints_and_one_ranking() {
    let policy =
        one_list(json!({"forbidden": ["rare"], "action": "report", "applies_to": "prompts"}));
    let deciding = |id: &str, verdict: Verdict| {
        let guardrail = guardrail_fn(id, move |_| std::future::ready(Ok(verdict.clone())));
        AnyLayer::new(InputScreenLayer::new(policy.clone()).guardrail(guardrail))
    };
    let (hint, approval) = (Verdict::hint("Noted."), Verdict::require_approval("Ask."));
    for (outer, inner, code, hints) in [
        (hint.clone(), Verdict::allow(), None, 2),
        (hint.clone(), hint, None, 3),
        (approval.clone(), Verdict::deny("No."), BLOCKED, 0),
        (Verdict::deny("No."), approval.clone(), BLOCKED, 0),
        (approval, Verdict::allow(), PENDING, 0),
    ] {
        let provider = Provider::default().says([Chat.whole("ok")]);
        let layers = [deciding("outer", outer), deciding("inner", inner)];
        let stacked = layers[0].layer(layers[1].layer(Stack::new(provider.clone())));
        for service in [stacked, chained(&layers, &[0, 1], &provider)] {
            let reply = send(&service, Chat.ask("so rare", false)).await;
            assert_eq!((reply.code(), reply.report().hints().len()), (code, hints));
        }
        assert_eq!(provider.calls().is_empty(), code.is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn readiness_is_respected_behind_a_concurrency_limit_and_a_buffer() {
    let provider = Provider::default().answers(|call| {
        Chat.whole(call.json()["messages"][0]["content"].as_str().unwrap())
            .delayed(1)
    });
    let limited = ServiceBuilder::new()
        .buffer(2)
        .concurrency_limit(1)
        .service(provider.clone());
    let service = ServiceBuilder::new()
        .layer(InputScreenLayer::new(full_policy()))
        .layer(TermListLayer::new(full_policy()))
        .service(limited);
    let start = tokio::time::Instant::now();
    let replies = futures_util::future::join_all(
        ["fine", "again", "fine", "cheap"].map(|text| send(&service, Chat.ask(text, false))),
    )
    .await;
    assert_eq!(
        replies.iter().map(Reply::code).collect::<Vec<_>>(),
        [None, BLOCKED, None, BLOCKED]
    );
    assert_eq!((provider.calls().len(), start.elapsed().as_secs()), (5, 5));
}

#[tokio::test]
async fn the_inner_services_error_passes_through() {
    let failing = service_fn(async |_| Err::<Response<String>, _>("down"));
    assert_eq!(
        GuardrailsLayer::new(Policy::default())
            .layer(failing)
            .oneshot(Chat.ask("Hi", false))
            .await
            .unwrap_err(),
        "down"
    );
}

#[tokio::test]
async fn on_a_plain_hyper_server_and_around_a_hyper_client() {
    let provider = Provider::default();
    let guardrails = |term: &str, stream: &str, regex: &str| {
        let lists = [list(json!({"forbidden": [term], "stream": stream}))];
        let redaction = json!({"patterns": [{"name": "own", "regex": regex}]});
        GuardrailsLayer::new(policy(json!({"term_lists": lists, "redaction": redaction})))
    };
    let server =
        TowerToHyperService::new(guardrails("cheap", "live", r"SERVER-\d").layer(provider.clone()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "http://{}/v1/chat/completions",
        listener.local_addr().unwrap()
    );
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), server.clone()),
            );
        }
    });
    let client = guardrails("rare", "hold", r"CLIENT-\d")
        .layer(Client::builder(TokioExecutor::new()).build_http());
    for stream in [false, true] {
        for (text, code) in [
            (key().as_str(), None),
            ("cheap", BLOCKED),
            ("rare", BLOCKED),
        ] {
            provider.says([Chat.answer(text, stream)]);
            let reply = send(
                &client,
                post(&url, Bytes::from(json!({"prompt": key()}).to_string())),
            )
            .await;
            assert_eq!(
                (reply.code(), reply.text().as_str()),
                (code, if code.is_none() { MASKED_KEY } else { "" })
            );
            assert!(!leaks_key(&provider.calls()[0].body));
        }
        // Each side masks what the other does not.
        provider.says([Chat.answer("CLIENT-1 SERVER-1", stream)]);
        let reply = send(
            &client,
            post(&url, json!({"prompt": "CLIENT-2 SERVER-2"}).to_string()),
        )
        .await;
        assert_eq!(
            [
                reply.text().as_str(),
                provider.calls()[0].json()["prompt"].as_str().unwrap()
            ],
            ["*** ***"; 2]
        );
    }
}
