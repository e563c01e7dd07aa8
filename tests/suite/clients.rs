//! What particular clients need in order to notice an error, or to keep waiting.

use serde_json::{Value, json};

use crate::support::*;

/// The ways in which a stream ends in an error after its headers, each with that error's message.
async fn failed_streams(format: Format) -> Vec<(Reply, &'static str)> {
    let error = json!({"error": {"code": 429, "message": format!("Slow down, {}", key())}});
    let mut event = error.clone();
    if format == Format::Responses {
        event = json!({"type": "error", "code": "rate_limit_exceeded", "message": error["error"]["message"], "sequence_number": 7});
    }
    let cases = [
        ("live", format.stream(["Marzipan ", "is cheap"]), "Brand"),
        (
            "live",
            format.stream(["Marzipan ", "is ", "nice"]).cut_off_after(1),
            "not checked",
        ),
        ("live", sse([event.clone()]), "Slow down"),
        ("hold", sse([event]), "Slow down"),
        (
            "hold",
            Answer::json(error).status(429).delayed(40),
            "Slow down",
        ),
    ];
    let mut replies = Vec::new();
    for (mode, answer, message) in cases {
        let world = World::new(bans_cheap(mode));
        world.provider.says([answer]);
        let reply = world.send(format.ask("Hi", true)).await;
        assert!(reply.status == 200 && !leaks_key(&reply.body));
        replies.push((reply, message));
    }
    replies
}

#[tokio::test(start_paused = true)]
async fn a_gemini_stream_repeats_its_error_as_bare_json() {
    for (reply, message) in failed_streams(Format::Gemini).await {
        let (events, bare) = reply.body.rsplit_once("\n\n").unwrap();
        let (_, event) = events.rsplit_once("data: ").unwrap();
        let bare: Value = serde_json::from_str(bare).unwrap();
        assert_eq!(bare, serde_json::from_str::<Value>(event).unwrap());
        assert!(bare["error"]["message"].as_str().unwrap().contains(message));
    }
}

#[tokio::test(start_paused = true)]
async fn a_responses_stream_fails_after_its_error() {
    let codes = [
        "invalid_prompt",
        "server_error",
        "rate_limit_exceeded",
        "rate_limit_exceeded",
        "server_error",
    ];
    for ((reply, message), code) in failed_streams(Format::Responses)
        .await
        .into_iter()
        .zip(codes)
    {
        let documents = reply.documents();
        let [.., error, failed] = &documents[..] else {
            panic!("{}", reply.body)
        };
        assert_eq!(
            [&error["type"], &failed["type"]],
            ["error", "response.failed"]
        );
        assert!(reply.body.contains("\n\nevent: response.failed\ndata: "));
        assert_eq!(
            failed["sequence_number"],
            error["sequence_number"].as_u64().unwrap_or(0) + 1
        );
        let response = &failed["response"];
        assert_eq!(
            [&response["status"], &response["error"]["code"]],
            ["failed", code]
        );
        assert_eq!(response["output"], json!([]));
        assert!(
            response["error"]["message"]
                .as_str()
                .unwrap()
                .contains(message)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn only_codex_is_kept_alive_by_events() {
    let event = "event: keepalive\ndata: {\"sequence_number\":0,\"type\":\"keepalive\"}\n\n";
    let world = World::new(bans_cheap("hold"));
    for (format, originator, keep_alive) in [
        (Format::Responses, "codex_cli_rs", event),
        (Format::Responses, "another", ": keep-alive\n\n"),
        (Chat, "codex_cli_rs", ": keep-alive\n\n"),
    ] {
        let answer = format.stream("Fine.");
        world.provider.says([answer.clone().delayed(40)]);
        let reply = world
            .send(format.ask("Hi", true).header("originator", originator))
            .await;
        assert_eq!(reply.body, format!("{keep_alive}{}", answer.raw()));
    }
}
