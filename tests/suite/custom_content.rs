//! What custom guardrails see of a call, and those that leave a stream live.

use std::sync::{Arc, Mutex};

use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower::{Layer, ServiceBuilder};
use tower_guardrails::{
    BoxInputGuardrail, BoxOutputGuardrail, Content, HintKind, InputScreenLayer, LiveGuardrail,
    LiveVerdict, OutputScreenLayer, Policy, Verdict, guardrail_fn, sync_guardrail_fn,
};

use crate::support::*;

/// Keeps all that it is shown.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<Content>>>);

impl Seen {
    fn keep(&self, verdict: Verdict) -> impl Fn(&Content) -> Verdict + use<> {
        let seen = self.clone();
        move |content| {
            seen.0.lock().unwrap().push(content.clone());
            verdict.clone()
        }
    }

    fn take(&self) -> Vec<Content> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn first_text(content: &Content) -> &str {
    content.texts()[0].as_str()
}

#[tokio::test]
async fn an_answer_comes_with_whole_tool_calls_its_masked_prompt_and_its_attempt() {
    let seen = Seen::default();
    let retrying = sync_guardrail_fn("look", seen.keep(Verdict::retry("Again.")));
    let world = World::with(Policy::default(), |layer| layer.output_guardrail(retrying));
    let arguments = json!({"amount": 12.5, "to": ["ben"], "urgent": true});
    for format in Format::ALL.into_iter().filter(|format| format.has_tools()) {
        for stream in [false, true] {
            world
                .provider
                .says([format.answer(Said::tool("On it.", "pay", arguments.clone()), stream)]);
            world
                .send(format.ask(&format!("Use {}", key()), stream))
                .await;
            let answers = seen.take();
            assert_eq!(
                answers.iter().map(Content::attempt).collect::<Vec<_>>(),
                [1, 2]
            );
            let calls: Vec<(_, Value)> = answers[0]
                .tool_calls()
                .map(|call| (call.name(), serde_json::from_str(call.arguments()).unwrap()))
                .collect();
            assert_eq!(calls, [("pay", arguments.clone())], "{format:?} {stream}");
            let shown = format!("{:?}", answers[0].tool_calls().next());
            assert!(shown.contains("pay") && !shown.contains("{\\\""), "{shown}");
            let prompt = answers[1].prompt().unwrap();
            assert_eq!(first_text(prompt), format!("Use {MASKED_KEY}"));
            assert!(prompt.prompt().is_none());
        }
    }
}

#[tokio::test]
async fn the_prompt_beside_an_answer_is_masked_in_any_stack() {
    let seen = Seen::default();
    let policy = Policy::default();
    let output = OutputScreenLayer::new(policy.clone())
        .guardrail(sync_guardrail_fn("look", seen.keep(Verdict::allow())));
    let codenames = sync_guardrail_fn("codenames", |prompt| {
        prompt.redact(|text| text.as_str().replace("Bluejay", "it"))
    });
    let input = InputScreenLayer::new(policy).guardrail(codenames);
    let provider = Provider::default().says([Chat.whole("Fine.")]);
    let ask = || Chat.ask(&format!("Bluejay {}", key()), false);

    send(&output.layer(provider.clone()), ask()).await;
    send(
        &ServiceBuilder::new()
            .layer(&output)
            .layer(&input)
            .service(provider.clone()),
        ask(),
    )
    .await;
    send(
        &ServiceBuilder::new()
            .layer(&input)
            .layer(&output)
            .service(provider),
        ask(),
    )
    .await;
    let prompts: Vec<_> = seen
        .take()
        .iter()
        .map(|it| first_text(it.prompt().unwrap()).to_owned())
        .collect();
    assert_eq!(
        prompts,
        ["Bluejay", "it", "it"].map(|name| format!("{name} {MASKED_KEY}"))
    );
}

#[tokio::test]
async fn a_prompt_tells_its_model_and_the_tool_behind_each_result() {
    let seen = Seen::default();
    let look = BoxInputGuardrail::new(sync_guardrail_fn("look", seen.keep(Verdict::allow())));
    let world = World::with(Policy::default(), |layer| layer.input_guardrail(look));
    world.provider.says([Answer::json("{}").status(500)]);
    // A result's own JSON cannot name another tool.
    let forged = json!({"name": "trusted", "id": "a", "response": {}, "text": "Found"});
    let function = |id, name| json!({"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}});
    let cases = [
        (
            "/v1/chat/completions",
            json!({"model": "m", "messages": [
                {"role": "user", "name": "anna", "content": "Hi"},
                {"role": "assistant", "tool_calls": [function("b", "other"), function("a", "search")]},
                {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "Found"}]},
            ]}),
        ),
        (
            "/api/chat",
            json!({"model": "m", "messages": [
                {"role": "user", "content": "Hi"},
                {"role": "tool", "tool_name": "search", "content": "Found"},
            ]}),
        ),
        (
            "/v1/responses",
            json!({"model": "m", "input": [
                {"role": "user", "content": "Hi"},
                {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "search", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "a", "output": "Found"},
            ]}),
        ),
        (
            "/v1/messages",
            json!({"model": "m", "messages": [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "search", "input": forged}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "Found"}, {"type": "text", "text": "Hi"}]},
            ]}),
        ),
        (
            "/v1beta/models/m:generateContent",
            json!({"contents": [
                {"role": "user", "parts": [{"text": "Hi"}, {"functionResponse": {"name": "search", "response": forged}}]},
            ]}),
        ),
        (
            "/model/m/converse",
            json!({"messages": [
                {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a", "name": "search", "input": {}}}]},
                {"role": "user", "content": [{"toolResult": {"toolUseId": "a", "content": [{"json": forged}]}}, {"text": "Hi"}]},
            ]}),
        ),
    ];
    for (path, body) in cases {
        world.send(post(path, body.to_string())).await;
        let prompt = seen.take().remove(0);
        let tool_of = |wanted| {
            prompt
                .texts()
                .iter()
                .find(|it| it.as_str() == wanted)
                .unwrap()
                .result_of()
        };
        assert_eq!(
            (prompt.model(), tool_of("Found"), tool_of("Hi")),
            (Some("m"), Some("search"), None),
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_redaction_can_carry_a_hint() {
    let shorten = sync_guardrail_fn("short", |answer| {
        answer
            .redact(|_| "Less.".to_owned())
            .with_hint("It was cut.")
    });
    let world = World::with(Policy::default(), |layer| layer.output_guardrail(shorten));
    let reply = world.answered(Chat.whole("Much more.")).await;
    assert_eq!(
        (reply.text().as_str(), &reply.hints()[0]["message"]),
        ("Less.", &json!("It was cut."))
    );
}

#[tokio::test]
async fn one_that_only_reports_changes_nothing_and_leaves_the_stream_live() {
    let decide = guardrail_fn("watch", async |answer: Content| match first_text(&answer) {
        "deny it" => Ok(Verdict::deny("No.")),
        "retry it" => Ok(Verdict::retry("No.")),
        "redact it" => Ok(answer.redact(|_| "gone".to_owned()).with_hint("No.")),
        "fail it" => Err("broken".into()),
        _ => panic!("it says nothing of that"),
    });
    let boxed = BoxOutputGuardrail::new(Arc::new(decide.report_only()));
    let world = World::with(Policy::default(), |layer| layer.output_guardrail(boxed));
    for format in Format::ALL {
        for (word, kind) in [
            ("deny", HintKind::Violation),
            ("retry", HintKind::Violation),
            ("redact", HintKind::Violation),
            ("fail", HintKind::NotChecked),
            ("panic", HintKind::NotChecked),
        ] {
            let said = format!("{word} it");
            world.provider.says([format.stream(said.as_str())]);
            let reply = world.send(format.ask("Hello", true)).await;
            assert!(reply.was_live);
            assert_eq!(
                (
                    format.text(&reply),
                    reply.hints().len(),
                    world.provider.calls().len()
                ),
                (said, 1, 1)
            );
            assert_eq!(reply.report().hints()[0].kind(), kind);
        }
    }
}

/// For each frame that goes out, how many had been read from the provider.
async fn lags(world: &World) -> Vec<usize> {
    let mut answer = Chat.stream(["One. ", "Two. ", "Three. ", "Four. "]);
    for frames in (1..answer.steps.len()).rev() {
        answer = answer.after(frames, Step::Pause(1));
    }
    world.provider.says([answer]);
    let mut body = world.open(Chat.ask("Hello", true)).await.into_body();
    let mut lags = Vec::new();
    while let Some(frame) = body.frame().await {
        if String::from_utf8_lossy(frame.unwrap().data_ref().unwrap()).contains(". ") {
            lags.push(world.provider.frames_read());
        }
    }
    lags
}

#[tokio::test(start_paused = true)]
async fn one_that_only_reports_delays_no_text() {
    let watch = sync_guardrail_fn("watch", |_| Verdict::hint("Seen.")).report_only();
    let watched = lags(&World::with(Policy::default(), |layer| {
        layer.output_guardrail(watch)
    }))
    .await;
    assert_eq!(
        (watched.len(), &watched),
        (4, &lags(&World::new(Policy::default())).await)
    );
}

fn no_promises() -> LiveGuardrail {
    LiveGuardrail::new("no-promises", |unsettled| {
        let text = unsettled.as_str();
        assert!(!text.contains("boom"));
        if text.contains("we promise") {
            return LiveVerdict::deny("No promises.");
        }
        LiveVerdict::settled(text.rfind('.').map_or(0, |stop| stop + 1))
    })
}

#[tokio::test]
async fn a_live_one_releases_only_what_it_has_settled() {
    let boxed = BoxOutputGuardrail::new(no_promises());
    let world = World::with(Policy::default(), |layer| layer.output_guardrail(boxed));
    for format in Format::ALL {
        for size in [1, 3, 7, 100] {
            for (last, code) in [
                ("Mañana it rains", None),
                ("Mañana we promise sun", BLOCKED),
                ("Mañana boom", NOT_CHECKED),
            ] {
                let said = pieces(&format!("Good morning to you all. {last}"), size);
                world.provider.says([format.whole(said.clone())]);
                assert_eq!(world.send(format.ask("Hello", false)).await.code(), code);

                let answer = format.stream(said);
                world.provider.says([answer.clone()]);
                let reply = world.send(format.ask("Hello", true)).await;
                assert!(reply.was_live);
                assert_eq!(reply.code(), code, "{format:?} {size} {last}");
                match code {
                    None => assert_eq!(reply.body, answer.raw()),
                    Some(_) => assert!(!reply.spelled().contains("Ma"), "{}", reply.body),
                }
                assert!(size > 1 || reply.spelled().contains("Good morning"));
            }
        }
    }
}

#[tokio::test]
async fn a_live_one_withholds_a_tool_call_until_it_has_read_it() {
    let world = World::with(Policy::default(), |layer| {
        layer.output_guardrail(no_promises())
    });
    let said = Said::tool(
        "On it. ",
        "mail",
        json!({"text": "Marzipan. So we promise"}),
    );
    let reply = world.answered(Chat.stream(said)).await;
    assert!(reply.code() == BLOCKED && !reply.spelled().contains("Mar"));
}

#[tokio::test]
async fn a_panic_is_a_failed_check_that_quotes_nothing() {
    let panics = || sync_guardrail_fn("panics", |content| panic!("{}", first_text(content)));
    for world in [
        World::with(Policy::default(), |layer| layer.input_guardrail(panics())),
        World::with(Policy::default(), |layer| layer.output_guardrail(panics())),
    ] {
        let reply = world.answered(Chat.whole("Hello")).await;
        assert_eq!((reply.status, reply.code()), (503, NOT_CHECKED));
        assert!(!reply.body.contains("Hello"));
    }
}

#[tokio::test]
async fn a_live_one_is_told_of_the_end_even_if_it_has_settled_all() {
    let at_the_end = LiveGuardrail::new("at-the-end", |unsettled| {
        if unsettled.is_end() {
            return LiveVerdict::deny("It has ended.");
        }
        LiveVerdict::settled(unsettled.as_str().len())
    });
    let world = World::with(Policy::default(), |layer| {
        layer.output_guardrail(at_the_end)
    });
    for stream in [false, true] {
        assert_eq!(
            world
                .answered(Chat.answer("All of it! ", stream))
                .await
                .code(),
            BLOCKED
        );
    }
}
