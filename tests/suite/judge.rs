//! Judges: who is asked, with what, and what their answers add up to.

use serde_json::{Value, json};

use crate::support::*;

fn edited(mut keys: Value, edits: &[(&str, Value)]) -> World {
    for (pointer, value) in edits {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        keys.pointer_mut(parent).unwrap()[key] = value.clone();
    }
    World::new(policy(keys))
}

#[tokio::test]
async fn the_strictest_mode_decides_for_all_sides() {
    const MODES: [&str; 3] = ["off", "report", "block"];
    let outcomes = || {
        [
            ruling(&[]),
            ruling(&[(1, "strong tea")]),
            Answer::json("{}").status(500),
        ]
        .into_iter()
        .enumerate()
    };
    for (own, named) in (0..9).map(|n| (n / 3, n % 3)) {
        let world = World::new(policy(judges(MODES[own], MODES[named])));
        for (((first, a), (second, b)), stream) in outcomes()
            .flat_map(|a| outcomes().map(move |b| (a.clone(), b)))
            .flat_map(|it| [(it.clone(), false), (it, true)])
        {
            world.judge.answers(move |call| {
                if call.head.uri.host() == Some("own.test") {
                    a.clone()
                } else {
                    b.clone()
                }
            });
            let reply = world
                .answered_under(further(&[2]), Chat.answer(PROSE, stream))
                .await;
            let asked: Vec<_> = [(own, first), (named, second)]
                .into_iter()
                .filter(|(mode, _)| *mode > 0)
                .map(|(_, it)| it)
                .collect();
            let (violations, failed) = (
                asked.iter().filter(|&&it| it == 1).count(),
                asked.contains(&2),
            );
            assert_eq!(world.judge.calls().len(), asked.len());
            match own.max(named) {
                2 if violations > 0 => {
                    assert_eq!(
                        (reply.status, reply.rejection().violations().len()),
                        (400, violations)
                    )
                }
                2 if failed => assert_eq!((reply.status, reply.code()), (503, NOT_CHECKED)),
                _ => {
                    let kinds: Vec<_> = reply
                        .hints()
                        .iter()
                        .map(|hint| hint["kind"].clone())
                        .collect();
                    assert_eq!(
                        kinds,
                        [
                            vec!["violation"; violations],
                            vec!["not_checked"; usize::from(failed)]
                        ]
                        .concat()
                    );
                    assert_eq!(reply.text(), PROSE);
                }
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_judge_gets_its_own_rules_and_masked_text_at_the_same_time() {
    // Cargo sets this variable for tests, so it can stand in for a key's.
    let world = edited(
        judges("block", "block"),
        &[
            ("/providers/own/api_key_env", json!("CARGO_PKG_NAME")),
            ("/configurations/1/enabled", json!(false)),
        ],
    );
    world.judge.says([ruling(&[]).delayed(15)]);
    let start = tokio::time::Instant::now();
    assert_eq!(
        world
            .answered_under(further(&[2]), Chat.whole(&*format!("{PROSE} {}", key())))
            .await
            .status,
        200
    );
    assert_eq!(start.elapsed().as_secs(), 15);

    let [own, named] = &world.judge.calls()[..] else {
        panic!("two judges were to be asked")
    };
    assert_eq!(
        [&own.head.uri, &named.head.uri],
        [
            "http://own.test/v1/chat/completions",
            "http://named.test/v1/chat/completions"
        ]
    );
    assert_eq!(
        (
            own.head.headers["authorization"].to_str().unwrap(),
            named.head.headers.get("authorization")
        ),
        ("Bearer tower-guardrails", None)
    );
    assert_eq!(
        [
            &own.json()["model"],
            &own.json()["temperature"],
            &own.json()["response_format"]["json_schema"]["strict"]
        ],
        [&json!("eight"), &json!(0), &json!(true)]
    );
    assert!(
        own.body.contains("1. Name no time of day.")
            && !own.body.contains("drink")
            && !named.body.contains("time of day")
    );
    let [own_text, named_text] = [own, named].map(|call| {
        call.json()["messages"][1]["content"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    assert_eq!(
        own_text.lines().nth(1).unwrap(),
        format!("{PROSE} {MASKED_KEY}")
    );
    assert_ne!(
        own_text.lines().next(),
        named_text.lines().next(),
        "the markers are not random"
    );
}

#[tokio::test]
async fn only_verified_violations_count_and_each_once() {
    let world = edited(
        judges("report", "block"),
        &[("/rule_sets/1/rules", json!(["Name no time of day."]))],
    );
    world.judge.says([
        ruling(&[
            (1, "after dawn"),
            (1, "never written"),
            (0, "gulls"),
            (2, "gulls"),
        ]),
        ruling(&[(1, "After \n dawn")]),
    ]);
    let reply = world.answered_under(further(&[2]), Chat.whole(PROSE)).await;
    assert_eq!(
        reply.details()["violations"],
        json!([{"rule_set": "Own", "rule": "Name no time of day.", "passage": "after dawn"}])
    );
    assert!(
        !reply.body.contains("kept private")
            && !format!("{0} {0:?}", reply.rejection()).contains("dawn")
    );
}

#[tokio::test(start_paused = true)]
async fn an_unusable_answer_is_no_pass() {
    let world = World::new(policy(judges("block", "off")));
    let texts = [
        "Looks fine.",
        "",
        "{}",
        "[[]]",
        r#"{"violations": []} {"violations": [1]}"#,
        r#"{"violations": [1], "violations": []}"#,
    ];
    let others = [
        (Answer::json("<html>"), "no chat completion"),
        (ruling(&[(1, "never written")]), "do not exist"),
        (ruling(&[(1, " ")]), "do not exist"),
        (ruling(&[]).delayed(21), "longer than 20 s"),
        (ruling(&[]).after(0, Step::Pause(21)), "longer than 20 s"),
        (ruling(&[]).status(307), "status 307"),
    ];
    for (answer, cause) in texts
        .map(|text| (Chat.whole(text), "not the JSON"))
        .into_iter()
        .chain(others)
    {
        world.judge.says([answer.clone()]);
        let reply = world.answered(Chat.whole(PROSE)).await;
        assert_eq!(
            (reply.code(), world.judge.calls().len()),
            (NOT_CHECKED, 1),
            "{}",
            answer.raw()
        );
        assert!(
            reply.rejection().message().contains(cause),
            "{}",
            reply.body
        );
    }
    world
        .judge
        .says([Chat.whole("```json\n{\"violations\": []}\n```")]);
    assert_eq!(world.answered(Chat.whole(PROSE)).await.code(), None);
}

#[tokio::test]
async fn a_judge_that_may_not_or_cannot_be_asked_has_not_checked() {
    let zones = |writer: Value, judge: Value| {
        vec![
            ("/providers/main/trust_zone", writer),
            ("/providers/named/trust_zone", judge),
        ]
    };
    for (mut edits, asked) in [
        (zones(json!("external-eu"), json!("external-eu")), true),
        (zones(json!("external-eu"), json!("private-hosted")), true),
        (zones(json!("local"), json!("external-global")), false),
        (zones(Value::Null, json!("private-hosted")), false),
        (zones(json!("external-eu"), Value::Null), false),
        (
            vec![
                ("/providers/named/trust_zone", json!("external-eu")),
                ("/rule_sets/1/max_zone", json!("private-hosted")),
            ],
            false,
        ),
        (
            vec![(
                "/providers/named/api_key_env",
                json!("GUARDRAILS_TEST_UNSET"),
            )],
            false,
        ),
        (vec![("/configurations/3/enabled", json!(false))], false),
        (
            vec![("/configurations/1/judge/configuration", json!(77))],
            false,
        ),
        (
            vec![("/configurations/1/judge/tags", json!(["none"]))],
            false,
        ),
    ] {
        // The named side's own provider is as far away as its judge, and must not count as the writer.
        edits.push(("/configurations/1/provider", json!("named")));
        let world = edited(judges("off", "block"), &edits);
        world.judge.says([ruling(&[])]);
        let code = world
            .answered_under(further(&[2]), Chat.whole(PROSE))
            .await
            .code();
        assert_eq!(
            (code, world.judge.calls().len()),
            if asked { (None, 1) } else { (NOT_CHECKED, 0) },
            "{edits:?}"
        );
    }
}

#[tokio::test]
async fn what_is_judged() {
    let lists = [
        list(json!({"forbidden": ["cheap"]})),
        list(json!({"name": "Review", "forbidden": ["refund"], "action": "approval"})),
    ];
    let world = World::new(policy(merged(
        judges("block", "off"),
        json!({ "term_lists": lists }),
    )));
    let (plain, step) = (further(&[]), further(&[]).as_tool_step(["search"]));
    let write = json!({"title": key(), "body": [PROSE]});
    for (context, said, judged) in [
        (&plain, Said::from("Yes."), None),
        (&plain, Said::from(&*format!("{PROSE} cheap")), None),
        (
            &plain,
            Said::from(&*format!("{PROSE} refund")),
            Some(format!("{PROSE} refund")),
        ),
        (
            &plain,
            Said::from(&*json!({"a": [PROSE, "b"]}).to_string()),
            Some(format!("{PROSE}\nb")),
        ),
        (&plain, Said::tool(PROSE, "save", write.clone()), None),
        (&step, Said::from(PROSE), None),
        (&step, Said::tool(PROSE, "search", write.clone()), None),
        (
            &step,
            Said::tool("Saving.", "save", write),
            Some(format!("{PROSE}\n{MASKED_KEY}")),
        ),
    ] {
        for stream in [false, true] {
            world.judge.says([ruling(&[(1, "after dawn")])]);
            let reply = world
                .answered_under(context.clone(), Chat.answer(said.clone(), stream))
                .await;
            let texts: Vec<_> = world
                .judge
                .calls()
                .iter()
                .map(|call| {
                    call.json()["messages"][1]["content"]
                        .as_str()
                        .unwrap()
                        .to_owned()
                })
                .collect();
            assert_eq!(
                texts.len(),
                usize::from(judged.is_some()),
                "{}",
                said.text.concat()
            );
            if let Some(judged) = &judged {
                assert!(
                    texts[0].contains(&format!("\n{judged}\nEND")),
                    "{}",
                    texts[0]
                );
                assert_eq!(reply.details()["guardrail"], "rule-set-judge");
            }
        }
    }
}

#[tokio::test]
async fn a_tool_step_stays_live_while_its_writes_wait_for_the_judge() {
    let world = World::new(policy(judges("block", "off")));
    world.judge.says([ruling(&[(1, "after dawn")])]);
    let reply = world
        .answered_under(
            further(&[]).as_tool_step([""; 0]),
            Chat.stream(Said::tool("Saving. ", "save", json!({"body": PROSE}))),
        )
        .await;
    assert_eq!(
        (reply.status, reply.text().as_str(), reply.code()),
        (200, "Saving. ", BLOCKED)
    );
    assert!(!reply.body.contains("tool_calls"));
}
