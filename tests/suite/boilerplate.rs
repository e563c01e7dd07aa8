//! Words in an answer that no model wrote are masked, and not searched.

use serde_json::{Value, json};

use crate::support::*;

fn grounded(metadata: Value) -> (Format, Value) {
    let candidate = json!({"content": {"parts": [{"text": "Fine."}]}, "finishReason": "STOP", "groundingMetadata": metadata});
    (Format::Gemini, json!({"candidates": [candidate]}))
}

fn source(web: Value) -> (Format, Value) {
    grounded(json!({"groundingChunks": [{"web": web}]}))
}

#[tokio::test]
async fn the_providers_own_words_are_only_masked() {
    let world = World::new(bans_cheap("hold"));
    let text = format!("cheap {}", key());
    let mut cases = vec![
        (
            grounded(json!({"searchEntryPoint": {"renderedContent": text}})),
            None,
        ),
        (
            source(json!({"uri": format!("https://vertexaisearch.cloud.google.com/{text}")})),
            None,
        ),
        (
            source(json!({"uri": format!("https://vertexaisearch.cloud.google.com.test/{text}")})),
            BLOCKED,
        ),
        (source(json!({"title": text})), BLOCKED),
        (grounded(json!({"webSearchQueries": [text]})), BLOCKED),
    ];
    for (key, code) in [
        ("prompt_cache_options", None),
        ("access_programs", None),
        ("moderation", None),
        ("unknown", BLOCKED),
    ] {
        cases.push(((Chat, json!({"choices": [], key: {"mode": text}})), code));
        cases.push((
            (
                Format::Responses,
                json!({"output": [], key: {"mode": text}}),
            ),
            code,
        ));
    }
    for ((format, answer), code) in cases {
        world.provider.says([Answer::json(&answer)]);
        let reply = world.send(format.ask("Hi", false)).await;
        assert_eq!(reply.code(), code, "{answer}");
        if code.is_none() {
            assert_eq!(reply.body, answer.to_string().replace(&key(), MASKED_KEY));
        }
    }
}
