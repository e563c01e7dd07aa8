//! What an edit changes in a body, and what it leaves as it was written.

use serde_json::{Value, json};
use tower_guardrails::{Content, guardrail_fn};

use crate::support::*;

const CHAT: &str = "/v1/chat/completions";

fn card() -> String {
    format!("4{}", "1".repeat(15))
}

fn masks_cards() -> World {
    World::new(policy(json!({"redaction": {"pii": ["card", "email"]}})))
}

#[tokio::test]
async fn a_masked_number_becomes_a_string_and_other_numbers_keep_their_spelling() {
    let world = masks_cards();
    let data = |card: &str| {
        format!(r#"{{"card": {card}, "all":[1.50,{card},-0,1e3,[{card}]],"n":12345}}"#)
    };
    let part = |card: &str| {
        format!(
            r#"{{"functionResponse":{{"name":"f","response":{}}}}}"#,
            data(card)
        )
    };
    let body = |card: &str| {
        format!(
            r#"{{"contents":[{{"role":"user","parts":[{}]}}]}}"#,
            part(card)
        )
    };
    world.provider.says([Format::Gemini.whole("ok")]);
    world
        .send(post("/v1beta/models/m:generateContent", body(&card())))
        .await;
    assert_eq!(world.provider.calls()[0].body, body("\"***\""));

    let error = world
        .answered(Answer::json(data(&card())).status(422))
        .await;
    assert_eq!(error.body, data("\"***\""));

    for format in Format::ALL {
        for stream in [false, true] {
            world
                .provider
                .says([format.answer(&*data(&card()), stream)]);
            let reply = world.send(format.ask("Hi", stream)).await;
            assert_eq!(format.text(&reply), data("\"***\""), "{format:?}");
        }
    }
}

fn redacting(changes: &'static [(&'static str, &'static str)]) -> World {
    World::with(policy(json!({})), |mut layer| {
        for &(old, new) in changes {
            let guardrail = guardrail_fn(old, move |content: Content| async move {
                Ok(content.redact(|text| text.as_str().replace(old, new)))
            });
            layer = layer
                .input_guardrail(guardrail.clone())
                .output_guardrail(guardrail);
        }
        layer
    })
}

#[tokio::test]
async fn a_guardrails_redaction_composes_with_masks_and_keeps_other_escapes() {
    let written = |middle: &str| format!(r"caf\u00E9\/ {middle} \ud83d\ude00\u000a");
    let original = written(&format!(r"Bluejay \u0041 {} \u0042 Heron", key()));
    let cases: [(&[_], &str); 5] = [
        (
            &[("Bluejay", "a \"bird\"")],
            r#"a \"bird\" \u0041 sk-proj-*** \u0042 Heron"#,
        ),
        (
            &[("Heron", "X"), ("Bluejay", "Y")],
            r"Y \u0041 sk-proj-*** \u0042 X",
        ),
        (
            &[("***", "gone")],
            r"Bluejay \u0041 sk-proj-gone \u0042 Heron",
        ),
        (&[("* B He", "")], r"Bluejay \u0041 sk-proj-**ron"),
        (
            &[("Heron", "Heron Gull"), ("Gull", "Tern")],
            r"Bluejay \u0041 sk-proj-*** \u0042 Heron Tern",
        ),
    ];
    let prompt = |text: &str| {
        format!(
            r#"{{"messages":[{{"role":"user","content":"{text}"}}],"metadata":{{"a":"{text}"}}}}"#
        )
    };
    let answer = |text: &str| format!(r#"{{"choices":[{{"message":{{"content":"{text}"}}}}]}}"#);
    for (changes, expected) in cases {
        let (world, expected) = (redacting(changes), written(expected));
        world.provider.says([Answer::json(answer(&original))]);
        let reply = world.send(post(CHAT, prompt(&original))).await;
        assert_eq!(world.provider.calls()[0].body, prompt(&expected));
        assert_eq!(reply.body, answer(&expected));

        let decoded = |text: &str| serde_json::from_str::<String>(&format!("\"{text}\"")).unwrap();
        for format in Format::ALL {
            world.provider.says([format.stream(&*decoded(&original))]);
            let reply = world.send(format.ask("Hi", true)).await;
            assert_eq!(format.text(&reply), decoded(&expected), "{format:?}");
        }
    }
}

#[tokio::test]
async fn an_unknown_field_of_very_many_objects_is_screened() {
    let world = masks_cards();
    let body = |last: &str| {
        format!(
            r#"{{"messages":[],"x":[{}{{"a":"{last}"}}]}}"#,
            r#"{"a":"b"},"#.repeat(60_000)
        )
    };
    world.provider.says([Chat.whole("ok")]);
    assert_eq!(world.send(post(CHAT, body(&key()))).await.code(), None);
    assert!(world.provider.calls()[0].body == body(MASKED_KEY));
}

#[tokio::test]
async fn what_is_denser_than_any_real_body_is_refused() {
    let world = masks_cards();
    let keys: serde_json::Map<_, _> = (0..70_000).map(|n| (n.to_string(), Value::Null)).collect();
    let nested = format!("{}{},", "[".repeat(100), "]".repeat(100));
    for body in [
        json!(keys).to_string(),
        json!({"messages": [{"role": "user", "content": vec!["a"; 60_000]}]}).to_string(),
        format!(r#"{{"x":[{}0]}}"#, nested.repeat(20_000)),
    ] {
        let reply = world.send(post(CHAT, body)).await;
        assert_eq!((reply.status, reply.code()), (413, BAD));
        assert!(reply.rejection().message().contains("too many tiny parts"));
    }
}
