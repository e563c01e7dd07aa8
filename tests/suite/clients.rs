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

#[test]
fn the_body_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<tower_guardrails::GuardBody>();
}

#[tokio::test(start_paused = true)]
async fn a_report_is_complete_once_the_call_has_its_outcome() {
    use tower::{Layer, ServiceExt};
    use tower_guardrails::{GuardrailsLayer, InputScreenLayer, Report};

    let slow = |text: &str| Chat.stream(pieces(text, 4)).after(2, Step::Pause(40));
    let broken = Chat.stream(pieces(PROSE, 4)).after(4, Step::Abort);
    for (mode, answer, is_complete_at_once, is_rejected) in [
        ("live", Chat.whole("All is well"), true, false),
        ("live", Chat.whole("So cheap"), true, true),
        ("hold", Chat.stream(["All ", "is well"]), true, false),
        ("hold", slow("All is well"), false, false),
        ("hold", slow("All is cheap"), false, true),
        ("live", slow("All is well"), false, false),
        ("live", slow("All is cheap"), false, true),
        ("live", broken, false, true),
    ] {
        // The outer layer has a policy of its own, so its report takes in the inner one.
        let provider = Provider::default().says([answer.clone()]);
        let inner = GuardrailsLayer::new(bans_cheap(mode)).layer(provider);
        let service = InputScreenLayer::new(policy(json!({}))).layer(inner);
        for is_read in [true, false] {
            let request = Chat.ask("Hi", answer.is_stream());
            let Ok(response) = service.clone().oneshot(request).await;
            let report: Report = response.extensions().get().cloned().unwrap();
            assert_eq!(
                report.is_complete(),
                is_complete_at_once,
                "{}",
                answer.raw()
            );
            if is_read {
                Reply::read(response).await;
                assert_eq!(report.rejection().is_some(), is_rejected);
            } else {
                drop(response);
            }
            assert_eq!(report.is_complete(), is_read || is_complete_at_once);
        }
    }
}

#[tokio::test]
async fn without_http_a_report_is_incomplete_while_a_stream_is_unfinished() {
    for mode in ["hold", "live"] {
        for (text, is_finished) in [
            ("All is well", true),
            ("So cheap too", true),
            ("All is well", false),
        ] {
            let layer = tower_guardrails::GuardrailsLayer::new(bans_cheap(mode));
            let screening = layer.screening(further(&[])).unwrap();
            let mut stream = screening.answer_stream();
            assert!(!screening.report().is_complete());
            let pushed = stream.push(text);
            assert_eq!(screening.report().is_complete(), pushed.is_err());
            if is_finished {
                assert_eq!(stream.finish().await.is_err(), text.contains("cheap"));
            } else {
                drop(stream);
            }
            assert_eq!(screening.report().is_complete(), is_finished);
        }
    }
}
