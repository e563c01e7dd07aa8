//! Dialects for an application's own routes.

mod options;

use serde_json::json;
use tower::ServiceBuilder;
use tower_guardrails::{Dialect, InputScreenLayer, TermListLayer};

use crate::support::*;

fn json_dialect() -> Dialect {
    Dialect::json(
        ["question", "history[].text", "fields.*"],
        ["reply.parts[]"],
    )
    .unwrap()
}

fn deliveries(texts: &[&str]) -> [Answer; 3] {
    let events = || {
        texts
            .iter()
            .map(|text| json!({"reply": {"parts": [text]}, "note": "cheap"}))
    };
    let whole = json!({"reply": {"parts": [texts.concat()]}, "note": "cheap"});
    [
        Answer::json(whole),
        sse(events()),
        Answer::new(
            "application/x-ndjson",
            events().map(|event| format!("{event}\n")),
        ),
    ]
}

#[tokio::test]
async fn json_paths_whole_as_events_and_as_lines() {
    let key = key();
    for mode in ["hold", "live"] {
        let lists = [
            list(json!({"forbidden": ["cheap"], "stream": mode})),
            list(json!({"name": "Noted", "forbidden": ["rare"], "action": "report"})),
        ];
        let world = World::with(policy(json!({ "term_lists": lists })), |layer| {
            layer.dialect(json_dialect())
        });
        let reply = async |answer| {
            world.provider.says([answer]);
            world
                .send(post(
                    "/ask",
                    json!({"Question": key, "history": [{"text": key}], "fields": {"a": {"b": key}}, "kept": key})
                        .to_string(),
                ))
                .await
        };
        for way in 0..3 {
            let answer = |texts: &[&str]| deliveries(texts)[way].clone();
            assert_eq!(
                reply(answer(&["All ", "fine"])).await.body,
                answer(&["All ", "fine"]).raw()
            );
            assert_eq!(
                world.provider.calls()[0].body.matches(MASKED_KEY).count(),
                3
            );
            assert_eq!(
                reply(answer(&[&key[..20], &key[20..]])).await.body,
                answer(&[MASKED_KEY, ""]).raw()
            );
            assert_eq!(reply(answer(&["so che", "ap"])).await.code(), BLOCKED);
            assert_eq!(
                reply(answer(&["so ra", "re. "]))
                    .await
                    .documents()
                    .pop()
                    .unwrap()["guardrails"]["hints"][0]["list"],
                "Noted"
            );
        }
        assert_eq!(
            reply(Answer::json(json!({"renamed": "cheap"})))
                .await
                .code(),
            NOT_CHECKED
        );
        assert_eq!(
            world
                .send(post("/ask", json!({"renamed": key}).to_string()))
                .await
                .code(),
            BAD
        );
    }
}

#[tokio::test]
async fn plain_text_whole_streamed_and_as_events() {
    let world = World::with(bans_cheap("live"), |layer| {
        layer.dialect(Dialect::plain_text())
    });
    let reply = async |answer| {
        world.provider.says([answer]);
        world
            .send(post("/summarise", format!("Grüße {}", key())))
            .await
    };
    let text = |text: String| Answer::new("text/plain", [text]);
    assert_eq!(
        reply(text(format!("ü {} ü", key())).reframed(|| 1))
            .await
            .body,
        format!("ü {MASKED_KEY} ü")
    );
    assert_eq!(
        world.provider.calls()[0].body,
        format!("Grüße {MASKED_KEY}")
    );
    assert_eq!(reply(text("so cheap".into())).await.status, 400);

    let streamed = reply(text("so cheap".into()).reframed(|| 3)).await;
    assert!(streamed.body == "so " && streamed.broke && streamed.report().rejection().is_some());
    let events = reply(sse(["so ", "che", "ap"].map(Into::into))).await;
    assert!(events.body.starts_with("data: so \n\nevent: error\n") && events.code() == BLOCKED);
}

#[tokio::test]
async fn a_dialect_bound_to_a_path_leaves_the_others_and_is_inherited() {
    let (policy, provider) = (bans_cheap("hold"), Provider::default());
    let outer = InputScreenLayer::new(policy.clone())
        .dialect(
            json_dialect()
                .at("/ask")
                .at("/threads/{id}/reply")
                .at("/docs/{*rest}"),
        )
        .dialect(Dialect::anthropic().at("/Claude/"));
    let service = ServiceBuilder::new()
        .layer(outer)
        .layer(TermListLayer::new(policy))
        .service(provider.clone());
    let [whole, ..] = deliveries(&["cheap"]);
    for (path, answer) in [
        ("/app/ask", whole.clone()),
        ("/threads/7/reply", whole.clone()),
        ("/app/docs/a/b", whole),
        ("/claude", Format::Anthropic.whole("cheap")),
        ("/v1/chat/completions", Chat.whole("cheap")),
    ] {
        provider.says([answer]);
        assert_eq!(
            send(&service, post(path, "{}")).await.code(),
            BLOCKED,
            "{path}"
        );
    }
    for path in ["/task", "/threads/reply", "/threads/7/8/reply", "/docs"] {
        assert_eq!(send(&service, post(path, "{}")).await.status, 404, "{path}");
    }
    assert_eq!(
        send(
            &service,
            http::Request::get("/health")
                .body(Default::default())
                .unwrap()
        )
        .await
        .status,
        200
    );
}

#[test]
fn a_malformed_path_is_named() {
    for path in ["", "a..b", "a[0].b"] {
        assert!(
            Dialect::json([path], ["a"])
                .unwrap_err()
                .to_string()
                .starts_with(&format!("{path:?} is no JSON path"))
        );
    }
    assert!(Dialect::json([""; 0], [""; 0]).is_err());
}

/// Server-sent events from pairs of a name and data.
fn named(events: &[(&str, &str)]) -> Answer {
    let frames = events.iter().map(|(name, data)| match *name {
        "" => format!("data: {data}\n\n"),
        name => format!("event: {name}\ndata: {data}\n\n"),
    });
    Answer::new("text/event-stream", frames)
}

async fn own_reply(dialect: Dialect, mode: &str, answer: Answer) -> Reply {
    let keys = json!({
        "term_lists": [list(json!({"forbidden": ["cheap"], "stream": mode}))],
        "limits": {"answer_bytes": 20_000},
    });
    let world = World::with(policy(keys), |layer| layer.dialect(dialect));
    world.provider.says([answer]);
    world.send(post("/ask", "{}")).await
}

#[tokio::test]
async fn the_events_of_each_name_are_searched_on_their_own_and_joined() {
    let key = key();
    let (head, tail) = key.split_at(20);
    let cases: [(&[(&str, &str)], _); 7] = [
        (
            &[("token", "so che"), ("status", "busy"), ("token", "ap")],
            BLOCKED,
        ),
        (
            &[("", "so che"), ("status", "busy"), ("message", "ap")],
            BLOCKED,
        ),
        (
            &[("status", "busy"), ("token", "cheap"), ("status", "done")],
            BLOCKED,
        ),
        (
            &[("a", "so ch"), ("b", "e"), ("a", "a"), ("b", "p")],
            BLOCKED,
        ),
        (
            &[("token", head), ("status", " busy "), ("token", tail)],
            None,
        ),
        (&[("a", head), ("b", tail)], None),
        (
            &[("token", "All "), ("status", "busy"), ("token", "fine")],
            None,
        ),
    ];
    for mode in ["hold", "live"] {
        for (events, code) in cases {
            let documents: Vec<_> = events
                .iter()
                .map(|(_, text)| json!({"reply": {"parts": [text]}}).to_string())
                .collect();
            let as_json: Vec<_> = events
                .iter()
                .zip(&documents)
                .map(|((name, _), json)| (*name, &**json))
                .collect();
            for (dialect, answer) in [
                (Dialect::plain_text(), named(events)),
                (json_dialect(), named(&as_json)),
            ] {
                let reply = own_reply(dialect, mode, answer.clone()).await;
                assert_eq!(reply.code(), code, "{mode} {events:?}");
                assert!(
                    !leaks_key(&reply.body) && !reply.body.contains("so ch"),
                    "{}",
                    reply.body
                );
                if code.is_none() && !leaks_key(&answer.raw()) {
                    assert_eq!(reply.body, answer.raw());
                }
            }
        }
    }
}

#[tokio::test]
async fn a_stream_goes_out_only_once_it_has_data_at_the_paths() {
    let renamed = r#"{"renamed": "Marzipan"}"#;
    let matching = r#"{"reply": {"parts": ["Fine."]}}"#;
    let lines = |lines: &[&str]| {
        Answer::new(
            "application/x-ndjson",
            lines.iter().map(|line| format!("{line}\n")),
        )
    };
    let mut too_late = vec![renamed; 1000];
    too_late.push(matching);
    for mode in ["hold", "live"] {
        for answer in [
            named(&[("", renamed)]),
            named(&[("", renamed), ("", "[DONE]"), ("", matching)]),
            named(&[("", "Marzipan"), ("", renamed)]),
            lines(&[renamed, renamed]),
            lines(&too_late),
        ] {
            let reply = own_reply(json_dialect(), mode, answer).await;
            assert_eq!(reply.code(), NOT_CHECKED);
            assert!(!reply.body.contains("Marzipan"), "{}", reply.body);
        }
        for answer in [
            named(&[
                ("start", renamed),
                ("", "ping"),
                ("", matching),
                ("end", renamed),
            ]),
            named(&[("", "[DONE]")]),
            lines(&[renamed, matching]),
            Answer::new("text/event-stream", [": nothing to say\n\n".to_owned()]),
        ] {
            assert_eq!(
                own_reply(json_dialect(), mode, answer.clone()).await.body,
                answer.raw()
            );
        }
        let error = r#"{"error": "Overloaded"}"#;
        let reply = own_reply(json_dialect(), mode, named(&[("", renamed), ("", error)])).await;
        assert_eq!(reply.body, named(&[("", error)]).raw());
    }
}

#[tokio::test]
async fn an_event_that_is_not_json_is_screened_as_text_and_an_error_is_named() {
    let first = ("", r#"{"reply": {"parts": ["Fine. "]}}"#);
    for before in ["", "{", "[1] ", "\"a\" "] {
        let reply = own_reply(
            json_dialect(),
            "live",
            named(&[first, ("", &format!("{before}{}", key()))]),
        )
        .await;
        assert_eq!(
            reply.body,
            named(&[first, ("", &format!("{before}{MASKED_KEY}"))]).raw()
        );
    }
    let reply = own_reply(
        json_dialect(),
        "live",
        named(&[first, ("", "che"), ("", "ap")]),
    )
    .await;
    assert_eq!(reply.code(), BLOCKED);
    let sent = named(&[first]).raw();
    assert!(
        reply
            .body
            .starts_with(&format!("{sent}event: error\ndata: ")),
        "{}",
        reply.body
    );
}
