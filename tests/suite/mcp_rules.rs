//! MCP: tool rules and judges.

use serde_json::json;

use crate::mcp::{call, refusal, request, result, rpc};
use crate::support::*;

#[tokio::test]
async fn a_tool_rule_stops_a_call_before_the_server() {
    let rule = list(json!({"argument": "to", "unless": "@example[.]com$"}));
    let world = World::new(policy(json!({"tool_rules": [rule]})));
    let outside = json!({"to": "jo@example.org"});
    let prompt = json!({"name": "page", "arguments": outside});
    for (sent, is_refused) in [
        (call(json!({"to": "jo@example.com"})), false),
        (call(json!({})), false),
        (call(json!(null)), false),
        (request(json!(7), "prompts/get", prompt), false),
        (call(outside.to_string().into()), true),
        (call(outside), true),
    ] {
        world.provider.says([Answer::json(result("Sent."))]);
        let response = world.send(rpc(&sent)).await.documents().remove(0);
        assert_eq!(refusal(&response)["tool"] == "page", is_refused, "{sent}");
        assert_eq!(world.provider.calls().is_empty(), is_refused);
    }
}

#[tokio::test]
async fn a_judge_reads_a_result_and_not_a_short_message() {
    let world = World::new(policy(judges("block", "off")));
    world.judge.says([ruling(&[(1, "shortly after dawn")])]);
    for (text, code) in [("Sent.", None), (PROSE, BLOCKED)] {
        world.provider.says([Answer::json(result(text))]);
        let reply = world.send(rpc(&call(json!({})))).await;
        assert_eq!(reply.header("x-guardrails-code"), code);
    }
    assert_eq!(world.judge.calls().len(), 1);
}

#[tokio::test]
async fn a_judge_reads_arguments_without_their_secrets() {
    let mut keys = judges("block", "off");
    keys["rule_sets"][0]["applies_to"] = "prompts".into();
    let world = World::new(policy(keys));
    for method in ["tools/call", "prompts/get"] {
        world.judge.says([ruling(&[(1, "shortly after dawn")])]);
        let params = json!({"name": "page", "arguments": {"q": PROSE, "k": key()}});
        let reply = world.send(rpc(&request(json!(7), method, params))).await;
        assert_eq!(reply.header("x-guardrails-code"), BLOCKED);
        assert!(!leaks_key(&world.judge.calls()[0].body));
    }
}

#[tokio::test]
async fn a_link_rule_reads_results_and_not_schemas() {
    let rule = list(json!({"allowed_hosts": ["example.com"]}));
    let world = World::new(policy(json!({"link_rules": [rule]})));
    let address = "https://example.org/a";
    for (result, code) in [
        (json!({"structuredContent": {"see": address}}), BLOCKED),
        (
            json!({"content": [{"type": "resource_link", "uri": address}]}),
            BLOCKED,
        ),
        (
            json!({"tools": [{"inputSchema": {"$schema": address}}]}),
            None,
        ),
    ] {
        let answer = json!({"jsonrpc": "2.0", "id": 7, "result": result});
        world.provider.says([Answer::json(answer)]);
        let reply = world.send(rpc(&call(json!({})))).await;
        assert_eq!(reply.header("x-guardrails-code"), code, "{result}");
    }
}
