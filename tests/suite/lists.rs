//! Which lists apply to a call, and what each action does.

use serde_json::{Value, json};
use tower_guardrails::{ProviderCallContext, RejectionCode, Stage};

use crate::support::*;

#[tokio::test]
async fn the_lists_of_all_sides_apply() {
    let world = World::new(policy(json!({
        "sites": {"shop": 2},
        "configurations": [{"uid": 1}, {"uid": 2}, {"uid": 3, "enabled": false}],
        "term_lists": [list(json!({"configurations": [2, 3], "forbidden": ["cheap"]}))],
    })));
    for (context, code) in [
        (further(&[]), None),
        (further(&[2]), BLOCKED),
        (further(&[0, -2, 77, 1]), None),
        (further(&[77, 3]), BLOCKED),
        (further(&[]).with_site("Shop"), BLOCKED),
        (further(&[]).with_site("shop").with_configuration(1), None),
        (
            further(&[2]).with_configuration(2).with_configuration(1),
            BLOCKED,
        ),
    ] {
        for stream in [false, true] {
            assert_eq!(
                world
                    .answered_under(context.clone(), Chat.answer("so cheap", stream))
                    .await
                    .code(),
                code,
                "{context:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_rejection_names_the_first_list_and_no_generated_text() {
    let many: Vec<_> = (0..30).map(|n| format!("word{n}")).collect();
    let world = World::new(policy(json!({"term_lists": [
        list(json!({"name": "Named", "configurations": [2], "forbidden": ["cheap"]})),
        list(json!({"name": "Own", "configurations": [2, 1], "forbidden": ["Cheap", "rare", "discount*", "cheap"], "message": "Ask Legal."})),
        list(json!({"name": "Many", "forbidden": many})),
        list(json!({"name": "Secret", "forbidden": ["bluejay"], "conceal": true})),
    ]})));
    let reply = world
        .answered_under(further(&[2]), Chat.whole("Marzipan at a discount is CHEAP"))
        .await;
    let details = json!({"code": "guardrail_blocked", "guardrail": "term-list", "stage": "answer", "list": "Own", "terms": ["Cheap", "discount*"]});
    assert_eq!((reply.status, reply.details()), (400, details));
    assert!(
        reply.rejection().message().ends_with("Ask Legal.") && !reply.body.contains("Marzipan")
    );
    assert_eq!(
        [
            reply.header("x-guardrails-code"),
            reply.header("x-should-retry")
        ],
        [BLOCKED, Some("false")]
    );

    let backwards = many.iter().rev().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(
        world
            .answered(Chat.whole(&*backwards))
            .await
            .rejection()
            .terms(),
        &many[..20]
    );
    let concealed = world.answered(Chat.whole("Project Bluejay")).await;
    assert!(concealed.code() == BLOCKED && !concealed.body.to_lowercase().contains("bluejay"));
}

#[tokio::test]
async fn required_terms_are_demanded_of_finished_prose() {
    let world = World::new(one_list(
        json!({"required": ["imprint", "privacy", "IMPRINT"]}),
    ));
    let both = json!(["imprint", "privacy"]);
    for (said, missing) in [
        (
            Said::from(&*format!("{PROSE} Imprint.")),
            json!(["privacy"]),
        ),
        (
            Said::from(&*format!("{PROSE} Im**print**, privacy.")),
            Value::Null,
        ),
        (Said::from(&*"word ".repeat(29)), Value::Null),
        (Said::from(&*"word ".repeat(30)), both.clone()),
        (
            Said::from(&*"<a href=x title=y>word</a> ".repeat(29)),
            Value::Null,
        ),
        (Said::from(&*"晴".repeat(59)), Value::Null),
        (Said::from(&*"晴".repeat(60)), both.clone()),
        (Said::from(&*json!({"a": PROSE}).to_string()), Value::Null),
        (
            Said::from(&*format!("```json\n{}\n```", json!([PROSE]))),
            Value::Null,
        ),
        (Said::tool(PROSE, "save", json!({})), Value::Null),
        (
            Said {
                reasoning: vec!["imprint privacy".into()],
                ..PROSE.into()
            },
            both,
        ),
    ] {
        for stream in [false, true] {
            assert_eq!(
                world
                    .answered(Chat.answer(said.clone(), stream))
                    .await
                    .details()["missing"],
                missing,
                "{}",
                said.text.concat()
            );
        }
    }
    let choices = [format!("{PROSE} imprint privacy"), PROSE.to_owned()]
        .map(|text| json!({"message": {"content": text}}));
    assert_eq!(
        world
            .answered(Answer::json(json!({ "choices": choices })))
            .await
            .code(),
        BLOCKED
    );
}

#[tokio::test]
async fn site_and_language_only_narrow() {
    let world = World::new(one_list(
        json!({"forbidden": ["cheap"], "required": ["imprint"], "site": "shop", "language": "de"}),
    ));
    let new = ProviderCallContext::new;
    for (context, forbids, requires) in [
        (new(), true, false),
        (new().with_site("shop"), true, false),
        (new().with_site("shop").with_language("DE-at"), true, true),
        (new().with_site("").with_language(" "), true, false),
        (
            new().with_site("shop").with_language("de;q=0.9"),
            true,
            true,
        ),
        (new().with_site("shop").with_language("*"), true, false),
        (
            new().with_site("shop").with_language("de_DE.UTF-8"),
            true,
            true,
        ),
        (new().with_site("shop").with_language("deu"), true, true),
        (new().with_site("shop").with_language("GER"), true, true),
        (new().with_site("shop").with_language("xx"), true, false),
        (new().with_site("shop").with_language("und"), true, false),
        (new().with_site("shop").with_language("any"), true, false),
        (new().with_site("shop").with_language("German"), true, false),
        (new().with_language("eng"), false, false),
        (new().with_language("fil-PH"), false, false),
        (new().with_site("blog"), false, false),
        (new().with_language("en"), false, false),
    ] {
        let blocks = |text| {
            world
                .policy
                .check_terms(&context, Stage::Answer, text)
                .is_err()
        };
        assert_eq!(
            (blocks("cheap"), blocks(PROSE)),
            (forbids, requires),
            "{context:?}"
        );
    }
}

#[test]
fn a_list_bound_to_an_unknown_language_forbids_in_all_and_requires_in_that_one() {
    let policy =
        one_list(json!({"forbidden": ["cheap"], "required": ["imprint"], "language": "jp"}));
    for (language, requires) in [("ja", false), ("en", false), ("JP", true)] {
        let context = ProviderCallContext::new().with_language(language);
        let blocks = |text| policy.check_terms(&context, Stage::Answer, text).is_err();
        assert_eq!(
            (blocks("cheap"), blocks(PROSE)),
            (true, requires),
            "{language}"
        );
    }
}

#[tokio::test]
async fn prompt_lists_search_user_turns_and_tool_results() {
    let world = World::new(one_list(
        json!({"forbidden": ["cheap"], "required": ["imprint"], "applies_to": "prompts"}),
    ));
    let parts = |texts: [&str; 2]| json!(texts.map(|text| json!({"type": "text", "text": text})));
    for (role, content, blocked) in [
        ("user", json!("so cheap"), true),
        ("tool", json!("so cheap"), true),
        ("stranger", json!("so cheap"), true),
        ("user", parts(["so che", "ap"]), true),
        ("user", parts(["so cheap", "Really"]), true),
        ("user", json!(PROSE), false),
        ("system", json!("Never say cheap."), false),
        ("assistant", json!("cheap"), false),
    ] {
        world.provider.says([Chat.whole("cheap")]);
        let reply = world
            .send(post(
                "/v1/chat/completions",
                json!({"stream": true, "messages": [{"role": role, "content": content}]})
                    .to_string(),
            ))
            .await;
        assert_eq!(
            (reply.code() == BLOCKED, world.provider.calls().is_empty()),
            (blocked, blocked),
            "{role}: {content}"
        );
        assert!(
            !blocked
                || (reply.rejection().stage(), reply.rejection().code())
                    == (Stage::Prompt, RejectionCode::Blocked)
        );
    }
}

#[tokio::test]
async fn actions_rank_as_verdicts_do() {
    let lists = ["report", "approval", "retry", "block"]
        .map(|action| list(json!({"name": action, "forbidden": [action], "action": action})));
    let world = World::new(policy(json!({ "term_lists": lists })));
    for (text, code, list, calls) in [
        ("report approval retry block", BLOCKED, "block", 1),
        ("report approval retry", BLOCKED, "retry", 2),
        ("report approval", PENDING, "approval", 1),
    ] {
        let reply = world.answered(Chat.whole(text)).await;
        assert_eq!(
            (
                reply.code(),
                reply.rejection().list(),
                world.provider.calls().len()
            ),
            (code, Some(list), calls)
        );
    }
    let reply = world.answered(Chat.whole("report")).await;
    assert_eq!(
        (reply.text(), &reply.hints()[0]["terms"]),
        ("report".to_owned(), &json!(["report"]))
    );
    assert_eq!(json!(reply.report().hints()), json!(reply.hints()));
}

#[tokio::test]
async fn a_retry_repeats_the_masked_request_and_screens_from_the_start() {
    let world = World::new(one_list(
        json!({"forbidden": ["cheap"], "action": "retry", "applies_to": "both"}),
    ));
    for stream in [false, true] {
        world.provider.says([
            Chat.answer("cheap", stream),
            Chat.answer(&*format!("good {}", key()), stream),
        ]);
        let reply = world
            .send(Chat.ask(&format!("cheap {}", key()), stream))
            .await;
        assert_eq!(reply.text(), format!("good {MASKED_KEY}"));
        let calls = world.provider.calls();
        assert!(calls.len() == 2 && calls[0].body == calls[1].body && !leaks_key(&calls[1].body));
        assert_eq!(calls[0].head.headers, calls[1].head.headers);
    }
}

#[tokio::test]
async fn the_content_filter_is_skipped_only_if_every_side_skips_it() {
    let skip = ["provider-content-filter"];
    let keys = json!({"default_configuration": null, "configurations": [{"uid": 1}, {"uid": 2, "skip": skip}, {"uid": 3, "skip": skip}]});
    let world = World::new(policy(keys));
    for (own, named, code) in [
        (Some(1), vec![2], BLOCKED),
        (Some(2), vec![3], None),
        (Some(2), vec![1], BLOCKED),
        (None, vec![2], BLOCKED),
    ] {
        let context = own
            .into_iter()
            .fold(further(&named), ProviderCallContext::with_configuration);
        let reply = world
            .answered_under(
                context,
                Chat.whole(Said {
                    filtered: true,
                    ..(&*key()).into()
                }),
            )
            .await;
        assert!(
            reply.code() == code && !leaks_key(&reply.body),
            "{own:?} naming {named:?}"
        );
    }
}
