//! MCP: requests, whole answers, refusals, sessions and approvals.

use std::sync::{Arc, Mutex};

use http::{Method, Request};
use serde_json::{Value, json};
use tower::ServiceBuilder;
use tower_guardrails::{
    ApprovalStore, Content, Decision, Dialect, GuardBody, InputScreenLayer, Policy,
    ProviderCallContext, Role, TermListLayer, Verdict, guardrail_fn,
};

use crate::approvals::{Memory, replica};
use crate::support::*;

pub(crate) fn brand(keys: Value) -> Policy {
    let base = json!({"forbidden": ["cheap"], "applies_to": "both"});
    one_list(merged(base, keys))
}

pub(crate) fn message(keys: Value) -> Value {
    merged(json!({"jsonrpc": "2.0"}), keys)
}

pub(crate) fn request(id: Value, method: &str, params: Value) -> Value {
    message(json!({"id": id, "method": method, "params": params}))
}

pub(crate) fn call(arguments: Value) -> Value {
    let params = json!({"name": "page", "arguments": arguments});
    request(json!(7), "tools/call", params)
}

pub(crate) fn result(text: &str) -> Value {
    message(json!({"id": 7, "result": {"content": [{"type": "text", "text": text}]}}))
}

pub(crate) fn rpc(body: &Value) -> Request<GuardBody> {
    post("/mcp", body.to_string())
}

pub(crate) fn bodiless(method: Method) -> Request<GuardBody> {
    let request = Request::builder().method(method).uri("/mcp");
    let request = request.body(GuardBody::default()).unwrap();
    request.header("mcp-session-id", "s1")
}

pub(crate) fn accepted() -> Answer {
    Answer::json("").status(202)
}

/// The details of a refusal of either form.
pub(crate) fn refusal(response: &Value) -> &Value {
    match response.get("result") {
        Some(result) => &result["_meta"]["guardrails"],
        None => &response["error"]["data"]["guardrails"],
    }
}

async fn exchange(world: &World, sent: &Value, answer: &Value) -> Reply {
    world.provider.says([Answer::json(answer)]);
    world.send(rpc(sent)).await
}

fn one(reply: &Reply) -> Value {
    serde_json::from_str(&reply.body).unwrap()
}

#[tokio::test]
async fn clean_traffic_is_untouched_whatever_is_required() {
    let world = World::new(brand(json!({"required": ["warranty"]})));
    let sent = call(json!({"q": "Grüße", "token": key()}));
    let opaque = json!({
        "requestState": "cheap", "nextCursor": key(), "_meta": {"note": key()},
        "content": [{"type": "image", "mimeType": "image/png", "data": key()}],
    });
    for answer in [
        result(PROSE),
        message(json!({"id": 7, "result": opaque})),
        message(json!({"id": 7, "error": {"code": -32602, "message": "No."}})),
    ] {
        let reply = exchange(&world, &sent, &answer).await;
        assert_eq!(reply.body, answer.to_string());
        assert_eq!(world.provider.calls()[0].body, sent.to_string());
    }
    assert_eq!(world.trail(), [""; 0]);
}

#[cfg(feature = "cache")]
#[tokio::test]
async fn nothing_is_cached() {
    let lifetime = std::time::Duration::from_secs(60);
    let world = World::with(brand(json!({})), |layer| layer.cache(1 << 20, lifetime));
    world.provider.says([Answer::json(result("Fine."))]);
    for _ in 0..2 {
        world.send(rpc(&call(json!({})))).await;
    }
    assert_eq!(world.provider.calls().len(), 2);
}

#[tokio::test]
async fn every_text_of_the_server_is_masked_and_searched() {
    let places: [fn(&str) -> Value; 12] = [
        |text| json!({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": text}}]}),
        |text| json!({"content": [{"type": "resource_link", "uri": "a:b", "name": text}]}),
        |text| json!({"structuredContent": {"id": {"type": [text]}}}),
        |text| json!({"structuredContent": text}),
        |text| json!({"contents": [{"uri": "a:b", "text": text}]}),
        |text| json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}),
        |text| json!({"tools": [{"name": "a", "description": text}]}),
        |text| json!({"tools": [{"inputSchema": {"properties": {"id": {"title": text}}}}]}),
        |text| json!({"prompts": [{"arguments": [{"name": "a", "description": text}]}]}),
        |text| json!({"completion": {"values": [text]}, "instructions": "Hi"}),
        |text| json!({"inputRequests": {"_meta": {"params": {"message": text}}}}),
        |text| json!({"status": "completed", "result": {"novel": {"thing": text}}}),
    ];
    // A step's context lifts no ban here.
    let step = ProviderCallContext::new().as_tool_step(["page"]);
    let world = World::new(brand(json!({})));
    let sent = request(json!(7), "any/method", json!({}));
    for place in places {
        let answer = |text: &str| message(json!({"id": 7, "result": place(text)}));
        let masked = exchange(&world, &sent, &answer(&key())).await;
        assert_eq!(one(&masked), answer(MASKED_KEY));
        world.provider.says([Answer::json(answer("so cheap"))]);
        let refused = world.send(rpc(&sent).context(step.clone())).await;
        assert_eq!(refusal(&one(&refused))["stage"], "answer", "{}", place(""));
    }
    let blocks = ["so ch", "eap"].map(|text| json!({"type": "text", "text": text}));
    let split = message(json!({"id": 7, "result": {"content": blocks}}));
    let reply = exchange(&world, &sent, &split).await;
    assert_eq!(reply.header("x-guardrails-code"), BLOCKED);
}

#[tokio::test]
async fn a_refusal_keeps_the_id_and_retry_counts_as_block() {
    for action in ["block", "retry"] {
        let world = World::new(policy(json!({
            "configurations": [{"uid": 1, "on_block": "reply"}],
            "term_lists": [list(json!({"forbidden": ["cheap"], "applies_to": "both", "action": action}))],
        })));
        for id in ["0", "\"a-1\"", "123456789012345678901234567890"] {
            for method in ["tools/call", "prompts/get"] {
                for (stage, asked, calls) in [("prompt", "cheap", 0), ("answer", "fine", 1)] {
                    let with_id = |body: Value| body.to_string().replace(":7", &format!(":{id}"));
                    let params = json!({"name": "page", "arguments": {"q": asked}});
                    let answer = Answer::json(with_id(result("Marzipan is cheap")));
                    world.provider.says([answer.header("mcp-session-id", "s1")]);
                    let sent = with_id(request(json!(7), method, params));
                    let reply = world.send(post("/mcp", sent)).await;
                    assert_eq!((reply.status, world.provider.calls().len()), (200, calls));
                    assert!(reply.body.contains(&format!("\"id\":{id},")));
                    assert!(!reply.body.contains("Marzipan"));
                    assert_eq!(reply.header("mcp-session-id").is_some(), calls == 1);
                    assert_eq!(reply.rejection().stage().as_str(), stage);
                    let response = one(&reply);
                    assert_eq!(refusal(&response)["code"].as_str(), BLOCKED);
                    assert_eq!(
                        response["result"]["isError"] == true,
                        method == "tools/call"
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn only_a_filter_masks_arguments_and_their_mirrors_follow() {
    for action in ["mask", "placeholder"] {
        let filter = list(json!({"find": ["email"], "action": action}));
        let world = World::new(policy(json!({"filters": [filter]})));
        world.provider.says([Answer::json(result("Sent."))]);
        let arguments = |mail: &str| json!({"to": mail, "cc": {"name": format!("Jö {mail}")}, "n": 42, "key": key()});
        let sent = rpc(&call(arguments("jo@example.org")))
            .header("mcp-method", "tools/call")
            .header("mcp-name", "page")
            .header("mcp-param-to", "jo@example.org")
            .header("mcp-param-cc", "=?base64?SsO2IGpvQGV4YW1wbGUub3Jn?=")
            .header("mcp-param-n", "42")
            .header("mcp-param-other", "al@example.org");
        world.send(sent).await;
        let read = |uri: &str| request(json!(7), "resources/read", json!({"uri": uri}));
        let uri = |mail: &str| format!("crm://people/?key={}&mail={mail}", key());
        let written = uri("jo@example.org");
        let sent = rpc(&read(&written)).header("mcp-name", &written);
        world.send(sent).await;

        let calls = world.provider.calls();
        assert_eq!(calls[0].json(), call(arguments("***")));
        let headers = &calls[0].head.headers;
        for (name, value) in [
            ("mcp-method", "tools/call"),
            ("mcp-name", "page"),
            ("mcp-param-to", "***"),
            ("mcp-param-cc", "=?base64?SsO2ICoqKg==?="),
            ("mcp-param-n", "42"),
        ] {
            assert_eq!(headers[name], value);
        }
        assert!(!headers.contains_key("mcp-param-other"));
        assert_eq!(calls[1].json(), read(&uri("***")));
        assert_eq!(calls[1].head.headers["mcp-name"], uri("***"));
    }
}

#[tokio::test]
async fn a_mirror_that_disagrees_with_the_body_is_removed() {
    let world = World::new(brand(json!({})));
    for name in ["mcp-method", "mcp-name", "mcp-param-q"] {
        for sent in [
            rpc(&call(json!({"q": "fine"}))),
            bodiless(Method::GET),
            bodiless(Method::DELETE),
        ] {
            world.provider.says([accepted()]);
            world.send(sent.header(name, "so cheap")).await;
            assert!(!world.provider.calls()[0].head.headers.contains_key(name));
        }
    }
}

#[tokio::test]
async fn a_guardrail_reads_arguments_as_a_users_text() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let guardrail = guardrail_fn("record", move |content: Content| {
        record.lock().unwrap().extend_from_slice(content.texts());
        async { Ok(Verdict::allow()) }
    });
    let world = World::with(policy(json!({})), |layer| layer.input_guardrail(guardrail));
    exchange(&world, &call(json!({"q": ["Hi"]})), &result("Fine.")).await;
    let seen = seen.lock().unwrap();
    let texts = seen
        .iter()
        .map(|it| (it.role(), it.tool_name(), it.as_str()));
    assert_eq!(Vec::from_iter(texts), [(Role::User, Some("page"), "Hi")]);
}

#[tokio::test]
async fn a_clients_response_is_a_prompt_and_the_server_hears_of_its_refusal() {
    let world = World::new(brand(json!({})));
    let results: [fn(&str) -> Value; 2] = [
        |text| json!({"role": "assistant", "content": {"type": "text", "text": text}}),
        |text| json!({"action": "accept", "content": {"type": text}}),
    ];
    for result in results {
        let response = |text: &str| message(json!({"id": "s-1", "result": result(text)}));
        let again = |text: &str| {
            let params = json!({"name": "a", "arguments": {"k": key()}, "inputResponses": {"id": result(text)}});
            request(json!(8), "tools/call", params)
        };
        world.provider.says([accepted()]);
        assert_eq!(world.send(rpc(&response(&key()))).await.status, 202);
        world.send(rpc(&again(&key()))).await;
        for sent in [again("cheap"), response("cheap")] {
            let reply = world.send(rpc(&sent)).await;
            assert_eq!(reply.header("x-guardrails-code"), BLOCKED);
        }
        let calls = world.provider.calls();
        assert_eq!(calls.len(), 3);
        assert_eq!(calls[0].json(), response(MASKED_KEY));
        assert_eq!(calls[1].json(), again(MASKED_KEY));
        assert_eq!(calls[2].json()["id"], "s-1");
        assert_eq!(refusal(&calls[2].json())["code"].as_str(), BLOCKED);
        assert!(!calls[2].body.contains("cheap"));
    }
}

#[tokio::test]
async fn sessions_and_messages_without_text_pass() {
    let world = World::new(brand(json!({})));
    let notification = || rpc(&message(json!({"method": "notifications/initialized"})));
    for (sent, status, body) in [
        (notification(), 202, ""),
        (notification(), 202, "Accepted"),
        (bodiless(Method::DELETE), 200, ""),
        (bodiless(Method::DELETE), 200, "{}"),
        (bodiless(Method::GET), 405, "Not allowed"),
        (rpc(&request(json!(8), "ping", json!({}))), 404, "{}"),
    ] {
        let answer = Answer::json(body).status(status);
        world.provider.says([answer.header("mcp-session-id", "s2")]);
        let reply = world.send(sent.header("mcp-session-id", "s1")).await;
        assert_eq!((reply.status, &*reply.body), (status, body));
        assert_eq!(reply.header("mcp-session-id"), Some("s2"));
        assert_eq!(
            world.provider.calls()[0].head.headers["mcp-session-id"],
            "s1"
        );
    }
}

#[tokio::test]
async fn a_batch_is_screened_where_the_revision_has_it() {
    let world = World::new(brand(json!({})));
    let batch = |text: &str| {
        json!([
            call(json!({"q": text})),
            request(json!(8), "ping", json!({}))
        ])
    };
    let pong = message(json!({"id": 8, "result": {}}));
    let clean = json!([result("Fine."), pong]);
    let reply = exchange(&world, &batch("fine"), &clean).await;
    assert_eq!(reply.body, clean.to_string());

    let reply = exchange(&world, &batch("fine"), &json!([result("cheap"), pong])).await;
    assert_eq!(one(&reply)[0]["result"]["isError"], true);
    assert_eq!(one(&reply)[1], pong);

    let refused = one(&exchange(&world, &batch("cheap"), &clean).await);
    assert_eq!(
        (&refused[0]["id"], &refused[1]["id"]),
        (&json!(7), &json!(8))
    );
    let later = rpc(&batch("fine")).header("mcp-protocol-version", "2025-11-25");
    assert_eq!(world.send(later).await.status, 400);
    assert!(world.provider.calls().is_empty());
}

#[tokio::test]
async fn what_reads_in_two_ways_or_in_none_is_refused() {
    let world = World::new(brand(json!({})));
    for (sent, status) in [
        ("", 400),
        ("[]", 400),
        ("[[]]", 400),
        (r#"{"q":"cheap"}"#, 400),
        (r#"{"id":7,"method":"tools/call","method":"ping"}"#, 200),
        (
            r#"{"id":7,"Method":"tools/call","params":{"name":"a"}}"#,
            200,
        ),
        (r#"{"id":7,"method":["tools/call"]}"#, 200),
        (r#"{"id":7,"method":"tools/call","params":["a",{}]}"#, 200),
        (
            r#"{"id":7,"method":"tools/call","params":{"name":"a","name":"b"}}"#,
            200,
        ),
    ] {
        let reply = world.send(post("/mcp", sent)).await;
        assert_eq!(reply.status, status, "{sent}");
        assert_eq!(refusal(&one(&reply))["code"].as_str(), BAD, "{sent}");
    }
    for answer in [
        "Marzipan",
        r#"{"Marzipan":1}"#,
        r#"{"id":7,"result":{"a":"Marzipan","a":1}}"#,
    ] {
        world.provider.says([Answer::json(answer)]);
        let reply = world.send(rpc(&call(json!({})))).await;
        assert_eq!((reply.status, &one(&reply)["id"]), (200, &json!(7)));
        assert_eq!(refusal(&one(&reply))["code"].as_str(), NOT_CHECKED);
        assert!(!reply.body.contains("Marzipan"));
    }
}

#[tokio::test]
async fn hints_stand_in_the_results_metadata() {
    let world = World::new(brand(json!({"action": "report"})));
    for result in [
        json!({}),
        json!({"a": 1}),
        json!({"_meta": {}}),
        json!({"_meta": {"a": 1}}),
    ] {
        let answer = message(json!({"id": 7, "result": result}));
        let reply = exchange(&world, &call(json!({"q": "cheap"})), &answer).await;
        assert_eq!(refusal(&one(&reply))["hints"][0]["terms"], json!(["cheap"]));
        assert_eq!(reply.report().hints().len(), 1);
    }
}

#[tokio::test]
async fn an_approval_releases_the_call_and_then_its_result() {
    let store = Memory::default();
    let world = replica(&store, &[]);
    let answer = result("The refund is out.");
    let event = Answer::new("text/event-stream", [format!("data: {answer}\n\n")]);
    world.provider.says([event]);
    let sent = call(json!({"q": "refund", "key": key()}));
    let mut response = one(&world.send(rpc(&sent)).await);
    for (stage, calls) in [("prompt", 0), ("answer", 1)] {
        assert_eq!(refusal(&response)["stage"], stage);
        let id = refusal(&response)["approval_id"]
            .as_str()
            .unwrap()
            .to_owned();
        let repeat = || world.send(rpc(&sent).header("x-guardrails-approval", &id));
        assert_eq!(one(&repeat().await), response);
        assert_eq!(world.provider.calls().len(), calls);
        let saved = store.get(&id).await.unwrap().unwrap();
        assert!(!leaks_key(&json!(saved).to_string()));
        assert_eq!(saved.tool_calls().next().unwrap().name(), "page");
        store.decide(&id, Decision::Approved).await.unwrap();
        response = repeat().await.documents().remove(0);
    }
    assert_eq!(response, answer);
    assert_eq!(world.provider.calls().len(), 1);
    assert_eq!(world.provider.calls()[0].json(), sent);
}

#[tokio::test]
async fn the_path_or_the_layer_names_the_dialect() {
    let lists = [list(json!({"forbidden": ["cheap"]}))];
    let policy = policy(json!({"term_lists": lists, "pass_through": ["/own"]}));
    let world = World::with(policy, |layer| layer.dialect(Dialect::mcp().at("/tools")));
    world.provider.says([Answer::json(result("cheap"))]);
    for (path, code) in [
        ("/team/MCP/", BLOCKED),
        ("/tools", BLOCKED),
        ("/own/tools", BLOCKED),
        ("/own/mcp", None),
    ] {
        let reply = world.send(post(path, call(json!({})).to_string())).await;
        assert_eq!(reply.header("x-guardrails-code"), code, "{path}");
    }
    let page = Answer::new("text/html", ["<p>About MCP"]);
    world.provider.says([page]);
    let get = Request::get("/docs/mcp").body(GuardBody::default());
    assert_eq!(world.send(get.unwrap()).await.body, "<p>About MCP");
}

#[tokio::test]
async fn single_layers_share_the_call() {
    let (policy, provider) = (brand(json!({})), Provider::default());
    let stack = ServiceBuilder::new()
        .layer(TermListLayer::new(policy.clone()))
        .layer(InputScreenLayer::new(policy.clone()))
        .layer(TermListLayer::new(policy))
        .service(provider.clone());
    let event = format!("data: {}\n\n", result("cheap"));
    for (asked, answer) in [
        ("cheap", accepted()),
        ("fine", Answer::json(result("cheap"))),
        ("fine", Answer::new("text/event-stream", [event])),
    ] {
        provider.says([answer]);
        let reply = send(&stack, rpc(&call(json!({"q": asked})))).await;
        let [response] = &reply.documents()[..] else {
            panic!("{}", reply.body)
        };
        assert_eq!(response["id"], 7);
        assert_eq!(refusal(response)["code"].as_str(), BLOCKED);
    }
}
