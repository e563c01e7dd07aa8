//! Requests and answers that cannot be screened.

use bytes::Bytes;
use http::Request;
use serde_json::json;
use tower::ServiceExt;
use tower_guardrails::GuardBody;

use crate::support::*;

const CHAT: &str = "/v1/chat/completions";

fn limited() -> World {
    let limits = json!({"request_bytes": 5000, "answer_bytes": 5000, "idle_secs": 9});
    World::new(policy(
        json!({"term_lists": [list(json!({"forbidden": ["cheap"]}))], "limits": limits, "pass_through": ["/v1/files"]}),
    ))
}

/// A request whose body comes as the steps of an answer do.
async fn piecemeal(body: Answer) -> Request<GuardBody> {
    let Ok(response) = Provider::default()
        .says([body])
        .oneshot(post("/", ""))
        .await;
    post(CHAT, "").map(|_| response.into_body())
}

#[tokio::test(start_paused = true)]
async fn a_bad_request_is_refused_and_the_next_call_works() {
    let world = limited();
    let nested = |depth: usize| {
        format!(
            "{{\"a\":{}{}}}",
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    let malformed = [
        "",
        "{",
        "[1]",
        "null",
        "{} x",
        "{}{}",
        "{\"a\":01}",
        "{\"a\":1.}",
        "{\"a\":\"\t\"}",
        "{\"a\":\"\\x\"}",
        "{\"a\":[1,]}",
        "{'a':1}",
        "\u{feff}{}",
        r#"{"messages": [], "Messages": []}"#,
        r#"{"messages": [{"role": "user", "content": "a", "content": "b"}]}"#,
        r#"{"messages": [{"Role": "system", "content": "a"}]}"#,
        r#"{"prompt": [1, 2]}"#,
        r#"{"prompt": ["a", [1]]}"#,
        &nested(129),
    ];
    let mut cases: Vec<_> = malformed
        .iter()
        .map(|&body| (post(CHAT, body.to_owned()), 400))
        .collect();
    cases.extend([
        (post(CHAT, Bytes::from_static(b"{\"a\":\"\xff\"}")), 400),
        (post("/api/generate", r#"{"context": [1]}"#), 400),
        (post("/v1/files/%2e%2e/chat/completions", "{}"), 400),
        (Chat.ask(&"a ".repeat(3000), false), 413),
        (
            piecemeal(Answer::json("a ".repeat(3000)).reframed(|| 100)).await,
            413,
        ),
        (
            piecemeal(Answer::json("{}").after(1, Step::Pause(10))).await,
            408,
        ),
        (
            piecemeal(Answer::json("{}").after(1, Step::Abort)).await,
            400,
        ),
        (post(CHAT, "{}").header("content-encoding", "gzip"), 415),
        (post("/completion", "{}"), 404),
        (post("/v1/filesystem", "{}"), 404),
        (
            Request::get("/v1/realtime")
                .header("upgrade", "websocket")
                .body(GuardBody::default())
                .unwrap(),
            404,
        ),
        (
            Request::get("/page")
                .header("content-length", 2)
                .body("{}".to_owned().into())
                .unwrap(),
            404,
        ),
    ]);
    world.provider.says([Chat.whole("ok")]);
    for (number, (request, status)) in cases.into_iter().enumerate() {
        let reply = world.send(request).await;
        assert_eq!(
            (reply.status, reply.code(), world.provider.calls().len()),
            (status, BAD, 0),
            "case {number}"
        );
        assert_eq!(status == 404, reply.body.contains("pass_through"));
    }
    assert_eq!(world.send(post(CHAT, nested(128))).await.status, 200);
}

#[tokio::test]
async fn no_spelling_of_a_request_skips_screening() {
    let world = limited();
    let body = json!({"messages": [{"role": "user", "content": key()}]}).to_string();
    let paths = [
        "/chat/completions/",
        "/v1/chat/%63ompletions",
        "//V1//Chat/Completions;x=1",
        "/v1/files/chat/completions",
        "/openai/deployments/d/chat/completions?a=1",
    ];
    let mut requests: Vec<_> = paths
        .iter()
        .map(|path| post(&format!("http://host{path}"), body.clone()))
        .collect();
    requests.push(
        post(CHAT, body.clone())
            .header("content-type", "text/plain")
            .header("accept-encoding", "gzip"),
    );
    requests.push(post(CHAT, body.replace("messages", "me\u{17f}\\u0073ages")));
    requests.push(Request::get(CHAT).body(body.into()).unwrap());
    for request in requests {
        world.provider.says([Chat.whole("ok")]);
        assert_eq!(world.send(request).await.status, 200);
        let call = &world.provider.calls()[0];
        assert!(
            call.body.contains(MASKED_KEY) && call.head.headers["accept-encoding"] == "identity"
        );
    }
}

#[tokio::test]
async fn harmless_requests_pass_untouched() {
    let world = limited();
    world.provider.says([Answer::json("cheap")]);
    for (method, path) in [
        ("POST", "/v1/embeddings"),
        ("POST", "/v1beta/models/m:embedContent"),
        ("POST", "/v1/files/a"),
        ("OPTIONS", CHAT),
        ("GET", "/health"),
        ("HEAD", CHAT),
    ] {
        let body = if method == "POST" {
            key()
        } else {
            String::new()
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("x-guardrails-site", "a")
            .body(body.clone().into())
            .unwrap();
        assert_eq!(world.send(request).await.body, "cheap", "{method} {path}");
        let call = world.provider.calls().pop().unwrap();
        assert!(call.body == body && call.head.headers.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_answer_does_not_pass() {
    let world = limited();
    for answer in [
        Answer::json(""),
        Answer::json(r#"{"choices": [{"message": {"content": "Marzipan"#),
        Answer::json(r#"{"output": "Marzipan"}"#),
        Answer::json(r#"{"choices": [{"message": {"content": "Marzipan", "content": "cheap"}}]}"#),
        Answer::json(r#"["Marzipan"]"#),
        Answer::new("text/html", ["<p>Marzipan</p>"]),
        sse(["Marzipan".into(), "[DONE]".into()]),
        Chat.whole("Marzipan").header("content-encoding", "gzip"),
        Chat.whole(&*"Marzipan ".repeat(600)),
        Chat.stream(&*"Marzipan ".repeat(60)),
        Answer::new("text/event-stream", vec!["data: Marzipan "; 400]),
        Chat.whole("Marzipan").after(1, Step::Abort),
        Chat.stream("Marzipan").after(2, Step::Pause(10)),
    ] {
        let reply = world.answered(answer.clone()).await;
        assert_eq!(
            (reply.status, reply.code()),
            (502, NOT_CHECKED),
            "{}",
            answer.raw()
        );
        assert!(!reply.body.contains("Marzipan"));
    }
}

#[tokio::test]
async fn an_answer_is_read_as_what_it_is() {
    let world = limited();
    for format in [
        Chat,
        Format::Responses,
        Format::Anthropic,
        Format::Gemini,
        Format::Ollama,
    ] {
        for (stream, label) in [
            (true, "application/json"),
            (true, "text/plain"),
            (false, "text/event-stream"),
            (false, "text/html"),
        ] {
            let clean = format
                .answer(["Fine."], stream)
                .header("content-type", label);
            world.provider.says([
                clean.clone(),
                format
                    .answer(["cheap"], stream)
                    .header("content-type", label),
            ]);
            assert_eq!(
                world.send(format.ask("Hi", !stream)).await.body,
                clean.raw(),
                "{format:?} as {label}"
            );
            assert_eq!(
                world.send(format.ask("Hi", !stream)).await.code(),
                BLOCKED,
                "{format:?} as {label}"
            );
        }
    }
}

#[tokio::test]
async fn a_providers_error_passes_with_its_secrets_masked() {
    let world = limited();
    let bodies = |secret: &str| {
        [
            json!({"error": {"message": format!("cheap\n{secret}")}})
                .to_string()
                .into_bytes(),
            [b"<p>\xe4 ", secret.as_bytes()].concat(),
        ]
    };
    for (body, masked) in bodies(&key()).into_iter().zip(bodies(MASKED_KEY)) {
        let reply = world
            .answered(
                Answer::new("text/plain", [body])
                    .status(429)
                    .header("retry-after", "7"),
            )
            .await;
        assert_eq!(
            (reply.status, reply.header("retry-after"), &*reply.body),
            (429, Some("7"), &*String::from_utf8_lossy(&masked))
        );
    }
}

#[tokio::test]
async fn large_bodies_are_screened_to_their_last_word() {
    let (world, filler) = (World::new(bans_cheap("live")), PROSE.repeat(2000));
    for stream in [false, true] {
        let answer = |tail: &str| Chat.answer([format!("{filler} {tail}").as_str()], stream);
        world
            .provider
            .says([answer(&key()).reframed(|| 10_000), answer("cheap")]);
        assert!(
            world
                .send(Chat.ask(&format!("{filler} {}", key()), stream))
                .await
                .body
                == answer(MASKED_KEY).raw()
        );
        assert!(world.provider.calls()[0].body.contains(MASKED_KEY));
        assert_eq!(world.send(Chat.ask("Hi", stream)).await.code(), BLOCKED);
    }
}

#[tokio::test]
async fn a_form_feed_between_lines_is_no_json_however_it_is_framed() {
    let world = World::new(bans_cheap("live"));
    let answer = Answer::new(
        "application/x-ndjson",
        ["{\"response\": \"a\"}\x0c{\"done\": true}\n"],
    );
    for size in [1, 100] {
        world.provider.says([answer.clone().reframed(|| size)]);
        assert_eq!(
            world
                .send(Format::OllamaGenerate.ask("Hi", true))
                .await
                .code(),
            NOT_CHECKED
        );
    }
}

#[tokio::test]
async fn spaces_before_the_first_event_read_alike_however_they_are_framed() {
    let world = World::new(bans_cheap("live"));
    let answer = Chat
        .stream("Fine.")
        .after(0, Step::Data("  : cheap\n\n".into()));
    for size in [1, 1000] {
        world.provider.says([answer.clone().reframed(|| size)]);
        assert_eq!(world.send(Chat.ask("Hi", true)).await.body, answer.raw());
    }
}

#[tokio::test]
async fn a_body_without_a_stated_length_is_screened_whatever_the_method() {
    let world = World::new(bans_cheap("hold"));
    let unsized_request = |method: &str, path: &str, body: String| {
        let frame = Ok::<_, tower::BoxError>(http_body::Frame::data(bytes::Bytes::from(body)));
        let body = http_body_util::StreamBody::new(futures_util::stream::iter([frame]));
        http::Request::builder()
            .method(method)
            .uri(path)
            .body(tower_guardrails::GuardBody::new(body))
            .unwrap()
    };
    let prompt = json!({"messages": [{"role": "user", "content": key()}]}).to_string();
    world.provider.says([Chat.whole("so cheap")]);
    let reply = world
        .send(unsized_request("GET", "/v1/chat/completions", prompt))
        .await;
    assert_eq!(reply.code(), BLOCKED);
    assert!(world.provider.calls()[0].body.contains(MASKED_KEY));
    // HTTP/2 may not say that a page's request has no body until that has been read.
    assert_eq!(
        world
            .send(unsized_request("GET", "/page", String::new()))
            .await
            .status,
        200
    );
    assert_eq!(
        world
            .send(unsized_request("GET", "/page", key()))
            .await
            .code(),
        BAD
    );
}
