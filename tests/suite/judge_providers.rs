//! The habits of the servers and models that judge.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::*;

const FOUND: &str = r#"{"violations": [{"passage": "after dawn", "reason": "", "rule": 1}]}"#;
const CLEAN: &str = r#"{"violations": []}"#;

fn world() -> World {
    World::new(policy(judges("block", "off")))
}

async fn code(world: &World) -> Option<&'static str> {
    let reply = world.answered(Chat.whole(PROSE)).await;
    [BLOCKED, NOT_CHECKED, None]
        .into_iter()
        .find(|code| reply.code() == *code)
        .unwrap()
}

fn completion(content: Value, finish_reason: &str, prompt_tokens: usize) -> Answer {
    Answer::json(json!({
        "choices": [{"message": {"content": content}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": prompt_tokens},
    }))
}

fn error(status: u16, message: &str) -> Answer {
    Answer::json(json!({"error": {"message": message}})).status(status)
}

/// For each call to the judge, whether it had a temperature and a schema.
fn settings(world: &World) -> Vec<[bool; 2]> {
    let mut settings = Vec::new();
    for call in world.judge.calls() {
        settings.push(["temperature", "response_format"].map(|key| call.json().get(key).is_some()));
    }
    settings
}

#[tokio::test]
async fn a_judge_that_read_fewer_tokens_than_words_has_not_checked() {
    let world = world();
    world.judge.says([completion(json!(CLEAN), "stop", 0)]);
    assert_eq!(code(&world).await, None);
    let mut words = 0;
    for message in world.judge.calls()[0].json()["messages"]
        .as_array()
        .unwrap()
    {
        words += message["content"]
            .as_str()
            .unwrap()
            .split_whitespace()
            .count();
    }
    for (tokens, expected) in [(1, NOT_CHECKED), (words - 1, NOT_CHECKED), (words, None)] {
        world.judge.says([completion(json!(CLEAN), "stop", tokens)]);
        assert_eq!(code(&world).await, expected, "{tokens} of {words}");
    }
}

#[tokio::test]
async fn a_refused_setting_is_left_out_from_then_on() {
    let temperature = error(400, "Temperature must be 1.");
    let schema = error(422, "This response_format is unavailable.");
    let both = error(400, "No temperature, no response_format.");
    let found = || Chat.whole(FOUND);
    let all = [true, true];
    for (answers, expected, sent, next) in [
        (
            vec![temperature.clone(), found()],
            BLOCKED,
            vec![all, [false, true]],
            [false, true],
        ),
        (
            vec![schema.clone(), found()],
            BLOCKED,
            vec![all, [true, false]],
            [true, false],
        ),
        (
            vec![schema, temperature.clone(), found()],
            BLOCKED,
            vec![all, [true, false], [false, false]],
            [false, false],
        ),
        (vec![both], NOT_CHECKED, vec![all, [false, false]], all),
        (
            vec![temperature],
            NOT_CHECKED,
            vec![all, [false, true]],
            all,
        ),
        (
            vec![error(400, "No such model.")],
            NOT_CHECKED,
            vec![all],
            all,
        ),
        (vec![error(403, "temperature")], NOT_CHECKED, vec![all], all),
    ] {
        let world = world();
        world.judge.says(answers);
        assert_eq!((code(&world).await, settings(&world)), (expected, sent));
        world.judge.says([found()]);
        assert_eq!(
            (code(&world).await, settings(&world)),
            (BLOCKED, vec![next])
        );
    }
}

#[tokio::test]
async fn refusals_are_remembered_per_url_and_model_for_256_models() {
    let world = world();
    let calls_for = async |url: &str, model: usize| {
        let mut keys = judges("block", "off");
        keys["providers"]["own"]["url"] = json!(url);
        keys["configurations"][2]["model"] = json!(model.to_string());
        world.policy.replace(&policy(keys));
        world
            .judge
            .answers(|call| match call.json().get("temperature") {
                Some(_) => error(400, "temperature"),
                None => Chat.whole(CLEAN),
            });
        assert_eq!(code(&world).await, None);
        world.judge.calls().len()
    };
    for model in 0..256 {
        assert_eq!(calls_for("http://a.test", model).await, 2);
    }
    assert_eq!(calls_for("http://a.test", 0).await, 1);
    assert_eq!(calls_for("http://b.test", 0).await, 2);
    assert_eq!(calls_for("http://a.test", 1).await, 1);
    assert_eq!(calls_for("http://a.test", 0).await, 2);
}

#[tokio::test]
async fn the_url_gets_no_second_version() {
    for (base, path) in [
        ("own.test/v1beta/openai/", "/v1beta/openai"),
        ("own.test/api/paas/v4", "/api/paas/v4"),
        ("own.test/openai/v1/", "/openai/v1"),
        ("own.test/openai", "/openai/v1"),
        ("own.test/vllm", "/vllm/v1"),
        ("v1.test", "/v1"),
    ] {
        let mut keys = judges("block", "off");
        keys["providers"]["own"]["url"] = json!(format!("http://{base}"));
        let world = World::new(policy(keys));
        world.judge.says([Chat.whole(CLEAN)]);
        assert_eq!(code(&world).await, None);
        assert_eq!(
            world.judge.calls()[0].head.uri.path(),
            format!("{path}/chat/completions")
        );
    }
}

#[tokio::test]
async fn the_ruling_is_never_taken_from_the_reasoning() {
    let world = world();
    let (start, end) = FOUND.split_at(20);
    let parts = json!([
        {"type": "thinking", "text": CLEAN},
        {"type": "text", "text": start},
        {"type": "text", "text": end},
    ]);
    let quoting = FOUND.replace(r#""reason": """#, r#""reason": "</think>""#);
    for (content, finish_reason, expected) in [
        (
            json!(format!("<think>{CLEAN}</think>\n{FOUND}")),
            "stop",
            BLOCKED,
        ),
        (
            json!(format!("{CLEAN}</think>\n```json\n{FOUND}\n```")),
            "stop",
            BLOCKED,
        ),
        (
            json!(format!("<think>{FOUND}</think>{CLEAN}")),
            "stop",
            None,
        ),
        (json!(quoting), "stop", BLOCKED),
        (parts, "stop", BLOCKED),
        (
            json!([{"type": "thinking", "text": CLEAN}]),
            "stop",
            NOT_CHECKED,
        ),
        (json!(format!("<think>{CLEAN}")), "stop", NOT_CHECKED),
        (
            json!(format!("<think>{CLEAN}</think>")),
            "stop",
            NOT_CHECKED,
        ),
        (
            json!(format!("</think>{FOUND}</think>{CLEAN}")),
            "stop",
            NOT_CHECKED,
        ),
        (
            json!(format!("<think>It says </think>{CLEAN}")),
            "length",
            NOT_CHECKED,
        ),
    ] {
        world
            .judge
            .says([completion(content.clone(), finish_reason, 0)]);
        assert_eq!(code(&world).await, expected, "{content}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_judge_is_asked_once_more_if_its_wait_fits() {
    let world = world();
    let busy = |status, wait: &str| error(status, "Busy.").header("retry-after", wait);
    let tomorrow = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    for (first, expected, millis) in [
        (busy(429, "2"), None, 2000),
        (busy(503, "0.5"), None, 500),
        (busy(529, "60").header("retry-after-ms", "250"), None, 250),
        (busy(429, "Sun, 06 Nov 1994 08:49:37 GMT"), None, 0),
        (busy(429, &tomorrow), NOT_CHECKED, 0),
        (busy(429, "20"), NOT_CHECKED, 0),
        (busy(429, "10").delayed(15), NOT_CHECKED, 15_000),
        (busy(429, "-1"), NOT_CHECKED, 0),
        (busy(429, "1e400"), NOT_CHECKED, 0),
        (busy(500, "1"), NOT_CHECKED, 0),
        (error(429, "Spend cap."), NOT_CHECKED, 0),
    ] {
        let case = format!("{} {:?}", first.status, first.headers);
        world.judge.says([first, Chat.whole(CLEAN)]);
        let start = Instant::now();
        assert_eq!(code(&world).await, expected, "{case}");
        assert_eq!(start.elapsed().as_millis(), millis, "{case}");
    }
    world.judge.says([busy(429, "1")]);
    assert_eq!(
        (code(&world).await, world.judge.calls().len()),
        (NOT_CHECKED, 2)
    );
    // One deadline covers both calls and the wait.
    world
        .judge
        .says([busy(429, "10"), Chat.whole(CLEAN).delayed(15)]);
    assert_eq!(code(&world).await, NOT_CHECKED);
}
