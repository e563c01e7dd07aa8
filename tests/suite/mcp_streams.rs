//! MCP: event streams, whose messages are each screened by themselves.

use http::Method;
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::mcp::{accepted, bodiless, brand, call, message, refusal, request, result, rpc};
use crate::support::*;

const DAY: u64 = 24 * 60 * 60;

fn progress(text: &str) -> Value {
    let params = json!({"progressToken": 1, "progress": 1, "message": text});
    message(json!({"method": "notifications/progress", "params": params}))
}

fn question(text: &str) -> Value {
    request(json!("s-1"), "elicitation/create", json!({"message": text}))
}

fn events(messages: &[Value]) -> Answer {
    let event = |(id, message)| format!("id: e{id}\r\nevent: message\r\ndata: {message}\r\n\r\n");
    stream(messages.iter().enumerate().map(event))
}

fn stream(frames: impl IntoIterator<Item = impl Into<bytes::Bytes>>) -> Answer {
    Answer::new("text/event-stream", frames)
}

#[tokio::test]
async fn a_clean_stream_is_untouched_however_it_is_cut() {
    let world = World::new(brand(json!({})));
    let whole = stream([format!(
        "\u{feff}id: 0\nretry: 3000\ndata:\n\n: ping\r\n\r\ndata: {}\r\rdata: {{\"id\": 7,\ndata: \"result\": {{}}}}\n\n",
        progress("Grüße")
    )]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let cut = whole.clone().reframed(|| random.usize(1..20));
        world.provider.says([cut]);
        assert_eq!(world.send(rpc(&call(json!({})))).await.body, whole.raw());
    }
}

#[tokio::test]
async fn each_message_is_screened_by_itself_and_keeps_its_events_id() {
    let world = World::new(brand(json!({})));
    let answer = events(&[
        progress("so ch"),
        progress("eap"),
        progress("Marzipan is cheap"),
        progress(&key()),
        result("Marzipan is cheap"),
        progress("Bye"),
    ]);
    let mut random = fastrand::Rng::with_seed(2);
    for sent in [rpc(&call(json!({}))), bodiless(Method::GET)] {
        let cut = answer.clone().reframed(|| random.usize(1..40));
        world.provider.says([cut]);
        let reply = world.send(sent).await;
        let mut messages = reply.documents();
        let refused = messages.remove(3);
        assert_eq!(messages, ["so ch", "eap", MASKED_KEY, "Bye"].map(progress));
        assert_eq!(refused["result"]["isError"], true);
        assert!(reply.body.contains("id: e2\n\n"));
        let head = "id: e4\nevent: message\ndata: {\"jsonrpc\":\"2.0\",\"id\":7,";
        assert!(reply.body.contains(head) && !reply.body.contains("Marzipan"));
        let blocked = "answer term-list blocked";
        assert_eq!(
            world.trail(),
            [blocked, "answer secret-redaction redacted", blocked]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_message_waits_for_the_next() {
    let world = World::new(brand(json!({"stream": "hold"})));
    let answer = events(&[progress("Started"), result("Done")]);
    world.provider.says([answer.after(1, Step::Pause(5))]);
    let start = tokio::time::Instant::now();
    let mut body = world.open(rpc(&call(json!({})))).await.into_body();
    let first = body.frame().await.unwrap().unwrap().into_data().unwrap();
    assert_eq!(first, events(&[progress("Started")]).raw());
    assert!(start.elapsed().is_zero());
}

#[tokio::test]
async fn a_refused_request_of_the_server_is_answered_in_its_session() {
    let world = World::new(brand(json!({})));
    let answer = events(&[question("Is Marzipan cheap?"), result("Done")]);
    world.provider.says([answer, accepted()]);
    let sent = bodiless(Method::GET).header("last-event-id", "e");
    assert_eq!(world.send(sent).await.documents(), [result("Done")]);
    let told = &world.provider.calls()[1];
    assert_eq!(told.head.method, Method::POST);
    assert_eq!(told.head.headers["mcp-session-id"], "s1");
    assert!(!told.head.headers.contains_key("last-event-id"));
    assert_eq!(told.json()["id"], "s-1");
    assert_eq!(refusal(&told.json())["code"].as_str(), BLOCKED);
}

#[tokio::test(start_paused = true)]
async fn silence_ends_only_a_stream_on_which_the_server_owes_something() {
    let world = World::new(brand(json!({})));
    let listen = rpc(&request(json!(7), "subscriptions/listen", json!({})));
    for (sent, first, code) in [
        (bodiless(Method::GET), progress("Hi"), None),
        (listen, progress("Hi"), None),
        (rpc(&call(json!({}))), question("Sure?"), None),
        (rpc(&call(json!({}))), progress("Hi"), NOT_CHECKED),
    ] {
        let answer = events(&[first, result("Done")]).after(1, Step::Pause(DAY));
        world.provider.says([answer.clone()]);
        let reply = world.send(sent).await;
        assert_eq!(refusal(&reply.documents()[1])["code"].as_str(), code);
        assert_eq!(reply.body == answer.raw(), code.is_none());
    }
}

#[tokio::test]
async fn a_request_whose_response_is_lost_is_refused_unless_it_can_be_resumed() {
    let limits = json!({"answer_bytes": 2000});
    let world = World::new(policy(json!({"limits": limits})));
    let begun = format!("data: {}\n\n", progress("Hi"));
    for (answer, is_refused) in [
        (events(&[progress("Hi")]), false),
        (events(&[progress("Hi")]).after(1, Step::Abort), true),
        (stream([begun]), true),
        (
            stream(["id: 1\ndata: {\"id\":7,\"result\":\"Marzipan"]),
            true,
        ),
        (stream(["id: 1\ndata: Marzipan\n\n"]), true),
        (events(&[result(&"Marzipan ".repeat(300))]), true),
    ] {
        world.provider.says([answer]);
        let reply = world.send(rpc(&call(json!({})))).await;
        let last = reply.documents().pop().unwrap();
        assert_eq!(last["id"] == 7, is_refused, "{}", reply.body);
        assert_eq!(refusal(&last)["code"].as_str() == NOT_CHECKED, is_refused);
        assert!(!reply.broke && !reply.body.contains("Marzipan"));
    }
}

#[tokio::test]
async fn text_beside_the_data_is_no_hiding_place() {
    let world = World::new(brand(json!({})));
    let done = result("Done");
    let text = format!(": {}\n\nMarzipan is cheap\ndata: {done}\n\n", key());
    world.provider.says([stream([text])]);
    let reply = world.send(rpc(&call(json!({})))).await;
    assert_eq!(reply.body, format!(": {MASKED_KEY}\n\ndata: {done}\n\n"));
}
