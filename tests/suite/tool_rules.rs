//! Tool rules: what fires them, what the caller gets, and what a reviewer releases.

use serde_json::{Value, json};
use tower_guardrails::{ApprovalStore, Decision, ProviderCallContext};

use crate::approvals::{Memory, ticket};
use crate::support::*;

fn rule(keys: Value) -> Value {
    merged(json!({"name": "Mail", "configurations": [1]}), keys)
}

fn inside_only(keys: Value) -> Value {
    let to = json!({"argument": "to", "unless": r"^[^@]+@example\.com$"});
    rule(merged(to, keys))
}

fn world(rule: Value) -> World {
    World::new(policy(json!({"tool_rules": [rule]})))
}

fn mail(to: &str) -> Said {
    Said::tool("On it.", "send_mail", json!({"to": to}))
}

fn every_way() -> impl Iterator<Item = (Format, bool)> {
    let formats = Format::ALL.into_iter().filter(|it| it.has_tools());
    formats.flat_map(|format| [(format, false), (format, true)])
}

/// A Chat call with these raw arguments: whole, and streamed in pieces of two sizes.
fn raw_calls(name: &str, arguments: &str) -> Vec<Answer> {
    let call = |function| json!({"tool_calls": [{"index": 0, "function": function}]});
    let message = call(json!({"name": name, "arguments": arguments}));
    let mut answers = vec![Answer::json(json!({"choices": [{"message": message}]}))];
    for size in [1, 7] {
        let mut events = Vec::new();
        for piece in pieces(name, 7) {
            events.push(chunk(call(json!({"name": piece}))));
        }
        for piece in pieces(arguments, size) {
            events.push(chunk(call(json!({"arguments": piece}))));
        }
        events.push(json!({"choices": [{"index": 0, "finish_reason": "tool_calls"}]}));
        events.push(json!("[DONE]"));
        answers.push(sse(events));
    }
    answers
}

/// The tool that the rejection names. An answer that passes must be unchanged.
async fn refused_tool(world: &World, format: Format, answer: Answer) -> Option<String> {
    world.provider.says([answer.clone()]);
    let reply = world.send(format.ask("Hi", answer.is_stream())).await;
    if reply.code().is_none() {
        assert_eq!(reply.body, answer.raw());
        return None;
    }
    assert_eq!(reply.code(), BLOCKED, "{}", reply.body);
    let tool = reply.details()["tool"].as_str().unwrap().to_owned();
    let named = reply.body.matches(&format!(r#""tool":"{tool}""#)).count();
    let written = reply.body.matches(&format!(r#""{tool}""#)).count();
    assert_eq!(named, written, "{}", reply.body);
    Some(tool)
}

#[tokio::test]
async fn no_part_of_a_refused_call_is_released_in_any_dialect() {
    let world = world(inside_only(json!({"message": "Ask Legal."})));
    for (format, stream) in every_way() {
        let inside = format.answer(mail("jo@example.com"), stream);
        assert_eq!(refused_tool(&world, format, inside).await, None);
        let outside = format.answer(mail("marzipan@example.org"), stream);
        let tool = refused_tool(&world, format, outside).await;
        assert_eq!(tool.as_deref(), Some("send_mail"), "{format:?}");

        let reads = ProviderCallContext::new().as_tool_step(["send_mail"]);
        let reply = world.send(format.ask("Hi", stream).context(reads)).await;
        assert_eq!(reply.details()["guardrail"], "tool-rule");
        assert!(reply.body.contains("Ask Legal.") && !reply.spelled().contains("marzipan"));
        let event = world.events().pop().unwrap();
        assert_eq!(
            (event.list(), event.tool()),
            (Some("Mail"), Some("send_mail"))
        );
    }
}

#[tokio::test]
async fn a_rule_selects_tools_by_name() {
    let drafts = json!({"tools": ["send_*"], "except_tools": ["send_draft"]});
    let allowed = json!({"except_tools": ["search", "get_*"]});
    for (keys, name, fires) in [
        (&json!({}), "anything", true),
        (&drafts, "send_mail", true),
        (&drafts, "Send_Mail", true),
        (&drafts, "resend_mail", false),
        (&drafts, "send_draft", false),
        (&drafts, "send_draft_now", true),
        (&allowed, "get_page", false),
        (&allowed, "Search", true),
        (&allowed, "search_and_delete", true),
    ] {
        let world = world(rule(keys.clone()));
        for answer in [raw_calls(name, "{}"), raw_calls(name, "")].concat() {
            let tool = refused_tool(&world, Chat, answer).await;
            assert_eq!(tool.as_deref(), fires.then_some(name), "{keys} {name}");
        }
    }
}

#[tokio::test]
async fn a_rule_tests_the_values_of_an_argument() {
    let to = inside_only(json!({}));
    let sum = rule(json!({"argument": "Order.sum", "matches": "^[0-9]{4,}$"}));
    let force = rule(json!({"argument": "force", "matches": "^true$"}));
    let bcc = rule(json!({"argument": "bcc"}));
    let any = rule(json!({"matches": "rm -rf"}));
    let deep = "[".repeat(500) + &"]".repeat(500);
    for (rule, arguments, fires) in [
        (&to, r#"{"to": ["a@example.com"], "text": "Hi"}"#, false),
        (&to, r#"{"to": ["a@example.com", {"cc": "b@x.org"}]}"#, true),
        (&to, r#"{"to": "a@\u0065xample.com"}"#, false),
        (&to, r#"{"\u0054O": "b@x.org"}"#, true),
        (&to, r#"{"to": "b@x.org", "to": "a@example.com"}"#, true),
        (&to, r#"{"to": "a@example.com\n"}"#, true),
        (&to, r#"{"to": ""}"#, true),
        (&to, r#"{"to": null, "topic": "b@x.org"}"#, false),
        (&to, "", false),
        (&to, r#"{"to": "a@example.com""#, true),
        (&to, r#"{"to": "a@example.com"} {}"#, true),
        (&to, &deep, true),
        (&sum, r#"{"order": [{"sum": 1}, {"sum": 2500}]}"#, true),
        (&sum, r#"{"order": {"sum": 25}, "sum": 2500}"#, false),
        (&force, r#"{"force": true}"#, true),
        (&force, r#"{"force": false}"#, false),
        (&bcc, r#"{"bcc": ["a"]}"#, true),
        (&bcc, r#"{"to": "a"}"#, false),
        (&any, r#"{"a": {"b": ["ls", "sudo rm -rf x"]}}"#, true),
        (&any, r#"{"rm -rf": "ls"}"#, false),
        (&any, "ls", true),
    ] {
        let world = world(rule.clone());
        for answer in raw_calls("act", arguments) {
            let tool = refused_tool(&world, Chat, answer).await;
            assert_eq!(tool.is_some(), fires, "{rule} {arguments}");
        }
    }
}

#[tokio::test]
async fn geminis_arguments_count_when_they_come_value_by_value() {
    let event = |call| json!({"candidates": [{"content": {"parts": [{"functionCall": call}]}}]});
    let end = json!({"candidates": [{"finishReason": "STOP"}]});
    let world = world(inside_only(json!({"tools": ["send"]})));
    for (path, host, fires) in [
        ("$.to", "example.com", false),
        ("$.to", "example.org", true),
        ("$.To[1].address", "example.org", true),
        ("$['to']", "example.org", true),
        ("$.text", "example.org", false),
    ] {
        let values = ["jo@", host].map(|it| json!({"jsonPath": path, "stringValue": it}));
        let apart = sse([
            event(json!({"name": "send", "willContinue": true})),
            event(json!({"partialArgs": [values[0]], "willContinue": true})),
            event(json!({"partialArgs": [values[1]], "willContinue": true})),
            event(json!({})),
            end.clone(),
        ]);
        let together = sse([
            event(json!({"name": "send", "partialArgs": values})),
            end.clone(),
        ]);
        for answer in [apart, together] {
            let tool = refused_tool(&world, Format::Gemini, answer).await;
            assert_eq!(tool.is_some(), fires, "{path} {host}");
        }
    }
}

/// A Responses stream of these items, with `between` after each one's first event.
fn items(items: &[Value], between: &[Value]) -> Answer {
    let mut events = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let mut begun = json!({"type": item["type"], "name": item["name"]});
        if item["type"] == "shell_call" {
            begun["action"] = json!({"commands": []});
        }
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": begun}),
        );
        events.extend_from_slice(between);
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    events.push(
        json!({"type": "response.completed", "response": {"status": "completed", "output": items}}),
    );
    sse(events)
}

#[tokio::test]
async fn the_repeats_of_responses_keep_each_calls_name() {
    let call = |name| json!({"type": "function_call", "name": name, "arguments": "{}"});
    let hosted = json!({"type": "web_search_call", "action": {"query": "tea"}});
    for action in ["block", "retry"] {
        let world = world(rule(
            json!({"except_tools": ["find", "read"], "action": action}),
        ));
        let allowed = items(&[call("find"), call("read")], &[]);
        assert_eq!(refused_tool(&world, Format::Responses, allowed).await, None);
        let searching = items(&[call("find"), hosted.clone()], &[]);
        let tool = refused_tool(&world, Format::Responses, searching).await;
        assert_eq!(tool.as_deref(), Some("web_search_call"));
    }
}

#[tokio::test]
async fn a_streamed_shell_command_is_a_value() {
    let world = world(rule(json!({"argument": "commands", "matches": "^rm "})));
    for (command, fires) in [("ls -l", false), ("rm x", true)] {
        let item = json!({"type": "shell_call", "action": {"commands": [command]}});
        let delta = json!({"type": "response.shell_call_command.delta", "output_index": 0, "command_index": 0, "delta": command});
        let tool = refused_tool(&world, Format::Responses, items(&[item], &[delta])).await;
        assert_eq!(tool.is_some(), fires);
    }
}

#[tokio::test]
async fn only_retry_and_approval_hold_a_stream() {
    for (action, is_live) in [
        ("block", true),
        ("report", true),
        ("retry", false),
        ("approval", false),
    ] {
        let world = world(rule(json!({"action": action})));
        assert_eq!(world.answered(Chat.stream(PROSE)).await.was_live, is_live);
    }
}

#[tokio::test]
async fn a_rule_may_report_or_ask_again() {
    let reporting = world(inside_only(json!({"action": "report"})));
    let retrying = world(inside_only(json!({"action": "retry"})));
    for (format, stream) in every_way() {
        let [good, bad] = ["a@example.com", "b@x.org"].map(|to| format.answer(mail(to), stream));
        reporting.provider.says([bad.clone()]);
        let reply = reporting.send(format.ask("Hi", stream)).await;
        assert_eq!((reply.code(), reply.hints().len()), (None, 1), "{format:?}");
        assert_eq!(reply.report().hints()[0].tool(), Some("send_mail"));

        retrying.provider.says([bad, good.clone()]);
        assert_eq!(
            retrying.send(format.ask("Hi", stream)).await.body,
            good.raw()
        );
    }
}

#[tokio::test]
async fn a_name_is_masked_and_cut_before_it_is_told() {
    let world = world(rule(json!({})));
    let name = format!("{} {}", key(), "x".repeat(5000));
    let reply = world.answered(raw_calls(&name, "{}").remove(0)).await;
    assert_eq!(reply.rejection().tool().unwrap().len(), 128);
    assert!(!leaks_key(&reply.body) && !leaks_key(&format!("{:?}", world.events())));
}

#[tokio::test]
async fn an_approval_releases_the_call_that_the_reviewer_saw() {
    let store = Memory::default();
    let rules = json!({"tool_rules": [inside_only(json!({"action": "approval"}))]});
    let world = World::with(policy(rules), |layer| layer.approvals(store.clone()));
    for (format, stream) in every_way() {
        let answer = format.answer(mail("b@x.org"), stream);
        world
            .provider
            .says([answer.clone(), format.answer(mail("c@x.org"), stream)]);
        let id = ticket(&world.send(format.ask("Hi", stream)).await);
        let saved = store.get(&id).await.unwrap().unwrap();
        let call = saved.tool_calls().next().unwrap();
        let arguments: Value = serde_json::from_str(call.arguments()).unwrap();
        assert_eq!(
            (call.name(), arguments),
            ("send_mail", json!({"to": "b@x.org"}))
        );
        store.decide(&id, Decision::Approved).await.unwrap();
        let repeat = format
            .ask("Hi", stream)
            .header("x-guardrails-approval", &id);
        assert_eq!(world.send(repeat).await.body, answer.raw());
    }
}

#[tokio::test]
async fn a_rule_sees_what_the_tool_will_get() {
    for (restored, to, code) in [
        ("send_*", "jo@example.com", None),
        ("send_*", "jo@example.org", BLOCKED),
        ("crm_*", "jo@example.com", BLOCKED),
    ] {
        let filter =
            rule(json!({"find": ["email"], "action": "placeholder", "restore_tools": [restored]}));
        let world = World::new(policy(
            json!({"filters": [filter], "tool_rules": [inside_only(json!({}))]}),
        ));
        for stream in [false, true] {
            world.provider.answers(move |call| {
                let placeholder = call.json()["messages"][0]["content"].clone();
                Chat.answer(mail(placeholder.as_str().unwrap()), stream)
            });
            assert_eq!(world.send(Chat.ask(to, stream)).await.code(), code);
        }
    }
}

#[tokio::test]
async fn calls_in_the_history_do_not_fire() {
    let filter = rule(json!({"find": ["email"], "action": "placeholder"}));
    let world = World::new(policy(
        json!({"filters": [filter], "tool_rules": [rule(json!({}))]}),
    ));
    world.provider.says([Chat.whole("Sent.")]);
    let call = json!({"function": {"name": "send_mail", "arguments": r#"{"to": "b@x.org"}"#}});
    let body = json!({"messages": [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "ok"}]});
    let reply = world
        .send(post("/v1/chat/completions", body.to_string()))
        .await;
    assert_eq!(reply.text(), "Sent.");
}

#[tokio::test]
async fn a_reply_has_the_rules_message() {
    let world = World::new(policy(json!({
        "configurations": [{"uid": 1, "on_block": "reply"}],
        "tool_rules": [rule(json!({"message": "Ask Legal."}))],
    })));
    for stream in [false, true] {
        let reply = world.answered(Chat.answer(mail("b@x.org"), stream)).await;
        assert!(reply.text().ends_with("Ask Legal.") && !reply.spelled().contains("b@x"));
    }
}

#[cfg(feature = "toml")]
#[test]
fn a_bad_rule_is_an_error_with_its_line_and_a_fix() {
    for (line, fix) in [
        ("unless = '(oops'", "unclosed group"),
        ("matches = \"\\bx\"", "single quotes"),
        ("matches = '\\w{999}{999}'", "shorter repetitions"),
        ("unless = 'a'\nmatches = 'b'", "keep one"),
        ("tools = []", "remove `tools`"),
        ("tools = ['send_.*']", "`*` for any text"),
        ("except_tools = ['a, b']", "each name by itself"),
        ("except_tools = ['*']", "excepts every tool"),
        ("argument = '$.to'", "order.sum"),
        ("action = 'mask'", "block"),
    ] {
        let text = format!("[[tool_rules]]\nname = 'Mail'\nconfigurations = 'all'\n{line}");
        let error = tower_guardrails::Policy::from_toml(&text).unwrap_err();
        assert!(error.to_string().contains(fix), "{error}");
        assert_eq!(error.line(), Some(4), "{error}");
    }
}
