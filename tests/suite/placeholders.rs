//! Placeholders keep a value from the provider and give it back to the caller.

use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};
use tower::{Layer, ServiceBuilder};
use tower_guardrails::{ApprovalStore, Decision, InputScreenLayer, TermListLayer};

use crate::approvals::{Memory, ticket};
use crate::filters::{MAIL, OTHER_MAIL, conversation, every_way, filter, filtering, sent};
use crate::properties::random_cut;
use crate::support::*;

fn hiding(keys: Value) -> World {
    World::new(filtering(&[filter("placeholder", keys)]))
}

fn placeholders_in(text: &str) -> Vec<String> {
    static FORM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(EMAIL|SECRET|CARD)_[0-9a-f]{10}").unwrap());
    FORM.find_iter(text)
        .map(|found| found.as_str().to_owned())
        .collect()
}

/// A value of several lines.
fn private_key() -> String {
    let armour = |word: &str| format!("-----{word} PRIVATE KEY-----");
    [armour("BEGIN"), token(64, 31), token(64, 32), armour("END")].join("\n")
}

/// The arguments of the one tool call in a reply.
fn arguments(reply: &Reply) -> Value {
    fn gather(value: &Value, pieces: &mut Vec<Value>) {
        for (key, member) in value.as_object().into_iter().flatten() {
            if matches!(
                key.as_str(),
                "arguments" | "partial_json" | "input" | "args"
            ) && *member != json!({})
            {
                pieces.push(member.clone());
            } else {
                gather(member, pieces);
            }
        }
        for element in value.as_array().into_iter().flatten() {
            gather(element, pieces);
        }
    }
    let mut pieces = Vec::new();
    gather(&reply.documents().into(), &mut pieces);
    if pieces[0].is_object() {
        return pieces.remove(0);
    }
    // A stream may repeat them, and every copy must be the same.
    let joined: String = pieces.iter().map(|piece| piece.as_str().unwrap()).collect();
    let mut copies: Vec<Value> = serde_json::Deserializer::from_str(&joined)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    copies.dedup();
    assert_eq!(copies.len(), 1, "{joined}");
    copies.remove(0)
}

#[tokio::test]
async fn a_placeholder_follows_from_the_value_and_the_caller() {
    let world = hiding(json!({}));
    let prompt = format!("{MAIL}, {OTHER_MAIL}, {MAIL}, {}", key());
    let seen = sent(&world, &prompt).await;
    let names = placeholders_in(&seen);
    assert_eq!(seen, names.join(", "));
    assert!(names[0] == names[2] && names[0] != names[1] && names[3].starts_with("SECRET_"));
    assert_eq!(sent(&hiding(json!({})), &prompt).await, seen);

    world
        .send(
            Chat.ask(MAIL, false)
                .context(further(&[]).with_caller_id("shop")),
        )
        .await;
    assert_ne!(placeholders_in(&world.provider.calls()[1].body), names[..1]);
}

#[tokio::test]
async fn values_come_back_however_they_are_spelled_and_cut() {
    let world = hiding(json!({}));
    let values = [MAIL.to_owned(), key()];
    let prompt = values.join(" and ");
    let names = placeholders_in(&sent(&world, &prompt).await);
    let fillers = [
        " ",
        ". ",
        "e",
        "E",
        "EMAIL_",
        "SECRET",
        "_",
        "**",
        "\n",
        "ü",
        "です",
        " EMAIL_0123456789 ",
        "(",
        "3f",
    ];
    for seed in 0..600 {
        let random = &mut Rng::with_seed(seed);
        let (mut written, mut restored) = (String::new(), String::new());
        for _ in 0..random.usize(1..5) {
            let filler = random.choice(fillers).unwrap();
            let at = random.usize(..values.len());
            let name = &names[at];
            let spellings = [
                name.clone(),
                name.to_lowercase(),
                name.to_uppercase(),
                name.replace('_', "\\_"),
            ];
            let lead = random.choice(["", "", " API_KEY="]).unwrap();
            written += &format!("{filler}{lead}{} ", random.choice(spellings).unwrap());
            restored += &format!("{filler}{lead}{} ", values[at]);
        }
        let format = random.choice(Format::ALL).unwrap();
        let streamed = format
            .stream(random_cut(random, &written))
            .reframed(|| random.usize(1..200));
        world
            .provider
            .says([format.whole([written.as_str()]), streamed]);
        for stream in [false, true] {
            let reply = world.send(format.ask(&prompt, stream)).await;
            let case = format!("seed {seed}, {format:?}, {stream}: {written:?}");
            assert_eq!(
                (format.text(&reply), reply.was_live),
                (restored.clone(), stream),
                "{case}"
            );
            assert!(
                !names.iter().any(|name| reply
                    .spelled()
                    .to_lowercase()
                    .contains(&name[name.len() - 10..])),
                "{case}"
            );
        }
        assert!(
            !world
                .provider
                .calls()
                .iter()
                .any(|call| call.body.contains("anna") || leaks_key(&call.body))
        );
    }
}

#[tokio::test]
async fn json_stays_json_wherever_a_value_came_from_and_goes_to() {
    let world = hiding(json!({"restore_tools": ["crm_*"]}));
    let key = private_key();
    let in_json = json!({ "key": key }).to_string();
    let name = sent(&world, &key).await;
    assert_eq!(
        sent(&world, &in_json).await,
        json!({ "key": name }).to_string()
    );
    for ((format, stream), prompt) in every_way().flat_map(|way| [(way, &key), (way, &in_json)]) {
        let ask = async |said: Said| {
            world.provider.says([format.answer(said, stream)]);
            world.send(format.ask(prompt, stream)).await
        };
        let text = |value: &str| {
            format!(
                "KEY=\"{value}\" or {}",
                json!({"a": [1, value], "b": json!([value]).to_string()})
            )
        };
        assert_eq!(
            format.text(&ask(text(&name).as_str().into()).await),
            text(&key),
            "{format:?}"
        );
        if format.has_tools() {
            let call =
                |value: &str| json!({"key": value, "file": json!({ "key": value }).to_string()});
            assert_eq!(
                arguments(&ask(Said::tool("", "crm_add", call(&name))).await),
                call(&key),
                "{format:?}"
            );
            assert_eq!(
                arguments(&ask(Said::tool("", "fetch", call(&name))).await),
                call(&name),
                "{format:?}"
            );
        }
        let thinking = Said {
            reasoning: pieces(&name, 3),
            .."Fine.".into()
        };
        assert_eq!(
            ask(thinking.clone()).await.body,
            format.answer(thinking, stream).raw()
        );
    }
}

#[tokio::test]
async fn a_value_is_hidden_wherever_else_it_stands() {
    let world = hiding(json!({}));
    let password = token(14, 30);
    let result = format!("DB_PASSWORD={password}");
    let said = format!("Try {password}, not x{password}");
    let call = json!({"login": [password], MAIL: 1, "password": "SECRET_0123456789"});
    for (path, body) in [
        (
            "/v1/chat/completions",
            json!({"messages": [
                {"role": "assistant", "content": said, "tool_calls": [{"function": {"arguments": call.to_string()}}]},
                {"role": "tool", "content": result},
            ]}),
        ),
        (
            "/v1/messages",
            json!({"messages": [
                {"role": "assistant", "content": [{"type": "text", "text": said}, {"type": "tool_use", "input": call}]},
                {"role": "user", "content": [{"type": "tool_result", "content": result}]},
            ]}),
        ),
        (
            "/v1/responses",
            json!({"input": [
                {"role": "assistant", "content": said},
                {"type": "function_call", "arguments": call.to_string()},
                {"type": "function_call_output", "output": result},
            ]}),
        ),
        (
            "/m:generateContent",
            json!({"contents": [
                {"role": "model", "parts": [{ "text": said }, {"functionCall": {"args": call}}]},
                {"role": "user", "parts": [{"functionResponse": {"response": { "out": result }}}]},
            ]}),
        ),
    ] {
        world.provider.says([Answer::json("{}").status(500)]);
        world.send(post(path, body.to_string())).await;
        let seen = world.provider.calls()[0].body.clone();
        let names = placeholders_in(&seen);
        let secret = names
            .iter()
            .find(|name| name.starts_with('S') && !name.ends_with("0123456789"))
            .unwrap();
        let mail = names.iter().find(|name| name.starts_with('E')).unwrap();
        assert_eq!(
            (
                seen.matches(secret).count(),
                seen.matches(&password).count()
            ),
            (3, 1),
            "{seen}"
        );
        assert_eq!(
            seen.replace(secret, &password).replace(mail, MAIL),
            body.to_string()
        );
    }
}

#[tokio::test]
async fn no_caller_gets_a_value_that_it_did_not_send() {
    let filters = [filter("placeholder", json!({"configurations": [1, 3]}))];
    let world = World::new(filtering(&filters));
    let key = key();
    let [mail, secret] = [sent(&world, MAIL).await, sent(&world, &key).await];
    let guess = format!("{mail} {secret}");
    let named = further(&[1]).with_configuration(2);
    for (request, seen, told) in [
        (
            conversation(&[("user", OTHER_MAIL)]),
            "EMAIL_",
            guess.clone(),
        ),
        (conversation(&[("user", &guess)]), &mail, guess.clone()),
        (
            conversation(&[("user", MAIL)]).context(named),
            "\"***\"",
            guess.clone(),
        ),
        (
            conversation(&[("system", &key), ("user", MAIL)]),
            MASKED_KEY,
            format!("{MAIL} {secret}"),
        ),
        (
            conversation(&[("system", &key), ("user", &key)]),
            &secret,
            format!("{mail} {key}"),
        ),
    ] {
        world.provider.says([Chat.whole(guess.as_str())]);
        assert_eq!(world.send(request).await.text(), told);
        assert!(world.provider.calls()[0].body.contains(seen), "{seen}");
    }
}

#[tokio::test]
async fn the_stricter_of_two_filters_wins_and_the_models_own_values_are_masked() {
    let world = World::new(filtering(&[
        filter("placeholder", json!({})),
        filter("mask", json!({"name": "Keys", "find": ["secret"]})),
    ]));
    let seen = sent(&world, &format!("{MAIL} {}", key())).await;
    let mail = &placeholders_in(&seen)[0];
    assert_eq!(seen, format!("{mail} {MASKED_KEY}"));
    world
        .provider
        .says([Chat.stream(&*format!("{mail} {OTHER_MAIL}"))]);
    assert_eq!(
        world.send(Chat.ask(MAIL, true)).await.text(),
        format!("{MAIL} ***")
    );
}

#[tokio::test]
async fn judges_lists_the_store_and_the_audit_see_placeholders_only() {
    let store = Memory::default();
    let lists = [
        list(json!({"forbidden": ["berg"], "applies_to": "both"})),
        list(json!({"name": "Money", "forbidden": ["refund"], "action": "approval"})),
    ];
    let keys = merged(
        judges("block", "off"),
        json!({"filters": [filter("placeholder", json!({}))], "term_lists": lists}),
    );
    let world = World::with(policy(keys), |layer| layer.approvals(store.clone()));
    world.provider.answers(|call| {
        Chat.stream(&*format!(
            "{PROSE} A refund for {}.",
            placeholders_in(&call.body)[0]
        ))
    });
    world.judge.says([ruling(&[])]);
    let id = ticket(&world.send(Chat.ask(MAIL, true)).await);
    let saved = json!(store.get(&id).await.unwrap()).to_string();
    store.decide(&id, Decision::Approved).await.unwrap();
    let released = world
        .send(Chat.ask(MAIL, true).header("x-guardrails-approval", &id))
        .await;
    assert_eq!(released.text(), format!("{PROSE} A refund for {MAIL}."));
    for seen in [saved, world.judge.calls()[0].body.clone()] {
        assert!(seen.contains("EMAIL_") && !seen.contains("anna"), "{seen}");
    }
    assert!(!format!("{:?}", world.events()).contains("anna"));
}

#[cfg(feature = "cache")]
#[tokio::test]
async fn the_cache_holds_placeholders() {
    let policy = filtering(&[filter("placeholder", json!({}))]);
    let world = World::with(policy, |layer| {
        layer.cache(1 << 20, std::time::Duration::MAX)
    });
    world
        .provider
        .answers(|call| Chat.stream(&*format!("Hello {}!", placeholders_in(&call.body)[0])));
    assert_eq!(
        world.send(Chat.ask(MAIL, true)).await.text(),
        format!("Hello {MAIL}!")
    );
    let name = &placeholders_in(&world.provider.calls()[0].body)[0];
    for prompt in [MAIL, name] {
        let hit = world.send(Chat.ask(prompt, true)).await;
        assert_eq!(
            (hit.text(), hit.header("x-guardrails-cache")),
            (format!("Hello {prompt}!"), Some("hit"))
        );
    }
}

#[tokio::test]
async fn any_stack_restores_once_and_a_block_still_ends_the_stream() {
    let lists = [list(json!({"forbidden": ["cheap"], "stream": "live"}))];
    let policy =
        policy(json!({"filters": [filter("placeholder", json!({}))], "term_lists": lists}));
    let (input, terms) = (
        InputScreenLayer::new(policy.clone()),
        TermListLayer::new(policy),
    );
    let provider = Provider::default();
    let alone = input.layer(provider.clone());
    let twice = ServiceBuilder::new()
        .layer(terms)
        .layer(input.clone())
        .layer(input)
        .service(provider.clone());
    let prompt = format!("PASSWORD={}", token(14, 30));
    for (format, stream) in every_way() {
        provider.answers(move |call| {
            format.answer(
                &*format!("PASSWORD={} is fine", placeholders_in(&call.body)[0]),
                stream,
            )
        });
        for reply in [
            send(&alone, format.ask(&prompt, stream)).await,
            send(&twice, format.ask(&prompt, stream)).await,
        ] {
            assert_eq!(
                format.text(&reply),
                format!("{prompt} is fine"),
                "{format:?}"
            );
        }
        assert_eq!(provider.calls()[0].body, provider.calls()[1].body);
        provider.answers(move |call| {
            format.answer(
                &*format!("{} is so cheap", placeholders_in(&call.body)[0]),
                stream,
            )
        });
        let blocked = send(&twice, format.ask(MAIL, stream)).await;
        assert_eq!(blocked.code(), BLOCKED, "{format:?}: {}", blocked.body);
        assert!(
            !stream || format.text(&blocked).starts_with(MAIL),
            "{format:?}"
        );
    }
}

#[tokio::test]
async fn a_prompt_with_more_values_than_the_limit_is_refused() {
    let world = hiding(json!({"find": ["email"]}));
    let addresses = |count| {
        (0..count)
            .map(|number| format!("u{number}@example.com "))
            .collect::<String>()
    };
    assert_eq!(
        placeholders_in(&sent(&world, &addresses(5000)).await).len(),
        5000
    );
    assert_eq!(
        world.send(Chat.ask(&addresses(20_001), false)).await.code(),
        NOT_CHECKED
    );
}
