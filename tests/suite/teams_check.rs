//! Asking the gateway for a verdict: `/guardrails/check`, and LiteLLM's protocol.

use serde_json::{Value, json};

use crate::command::guardrails;
use crate::gateway_process::*;
use crate::support::*;
use crate::teams::{caller, from};

const CHECK: &str = "/guardrails/check";
const LITELLM: &str = "/beta/litellm_basic_guardrail_api";

/// There is no provider. Only `support` has lists, and only `sales` has streams that are held.
const RULES: &str = "
    configurations = [{ uid = 1 }, { uid = 2 }]
    limits = { request_bytes = 1000000 }
    term_lists = [
        { name = 'Brand', configurations = [1], forbidden = ['dirt cheap'], stream = 'live', message = 'Please rephrase.' },
        { name = 'Rivals', configurations = [1], forbidden = ['rival'], applies_to = 'prompts' },
        { name = 'Review', configurations = [2], forbidden = ['refund'], action = 'approval' },
    ]
    filters = [{ name = 'Mails', configurations = [1], find = ['email'], action = 'placeholder' }]
    tool_rules = [{ name = 'Tools', configurations = [1], tools = ['delete_*'] }]\n";

fn start() -> Gateway {
    let callers = caller("support", "configuration = 1") + &caller("sales", "configuration = 2");
    Gateway::start(&(RULES.to_owned() + &callers), "--audit-log audit.jsonl")
}

async fn ask(gateway: &Gateway, name: &str, path: &str, body: Value) -> Value {
    let reply = gateway.send(from(name, post(path, body.to_string()))).await;
    assert_eq!(reply.status, 200, "{}", reply.body);
    serde_json::from_str(&reply.body).unwrap()
}

fn calling(name: &str, arguments: Value) -> Value {
    json!([{"id": "t1", "type": "function", "function": {"name": name, "arguments": arguments.to_string()}}])
}

#[tokio::test]
async fn check_answers_what_scan_prints_under_the_callers_rules() {
    let gateway = start();
    let policy = gateway.path("policy.toml");
    for (name, uid, text, verdict) in [
        ("support", "1", "Grüß Gott", "allow"),
        ("support", "1", &format!("Use {}", key()), "redact"),
        ("support", "1", "It is\ndirt cheap", "deny"),
        ("sales", "2", "It is\ndirt cheap", "allow"),
        ("sales", "2", "A refund", "approval"),
    ] {
        let mut answer = ask(
            &gateway,
            name,
            CHECK,
            json!({"text": text, "stage": "answer"}),
        )
        .await;
        assert_eq!(answer["verdict"], verdict);
        let scan = [
            "scan",
            "--json",
            "--configuration",
            uid,
            "--policy",
            policy.to_str().unwrap(),
        ];
        answer["file"] = "-".into();
        assert_eq!(
            answer,
            serde_json::from_str::<Value>(&guardrails(&scan, text.as_bytes()).1).unwrap()
        );
    }
    let mail = json!({"text": "To jo@example.com", "stage": "prompt"});
    assert_eq!(
        ask(&gateway, "support", CHECK, mail).await["text"],
        "To ***"
    );
    eventually(async || gateway.read("audit.jsonl").contains(r#""caller":"sales""#)).await;
}

#[tokio::test]
async fn a_question_that_is_unreadable_or_has_no_rules_gets_no_verdict() {
    let gateway = start();
    let dense = json!({"input_type": "request", "texts": vec![""; 100_000]}).to_string();
    let large = json!({"stage": "prompt", "text": "word ".repeat(200_001)}).to_string();
    for (path, body, status) in [
        (CHECK, "Marzipan", 400),
        (CHECK, r#"["Marzipan", "prompt"]"#, 400),
        (CHECK, r#"{"text": "a", "stage": "Marzipan"}"#, 400),
        (CHECK, &large, 413),
        (LITELLM, r#"{"texts": ["Marzipan"]}"#, 400),
        (
            LITELLM,
            r#"{"input_type": "response", "tool_calls": [{"function": "Marzipan"}]}"#,
            400,
        ),
        (LITELLM, &dense, 413),
    ] {
        let reply = gateway
            .send(from("support", post(path, body.to_owned())))
            .await;
        assert_eq!(
            (reply.status, reply.code()),
            (status, BAD),
            "{}",
            reply.body
        );
        assert!(!reply.body.contains("Marzipan"));
    }
    let question = || post(CHECK, r#"{"text": "dirt cheap", "stage": "answer"}"#);
    assert_eq!(gateway.send(question()).await.status, 401);
    let encoded = from("support", question()).header("content-encoding", "compress");
    assert_eq!(gateway.send(encoded).await.status, 415);
    assert_eq!(Gateway::start(RULES, "").send(question()).await.code(), BAD);
}

#[tokio::test]
async fn litellm_is_told_what_passes_changes_and_is_blocked() {
    let gateway = start();
    let said_by = |roles: &[&str]| {
        let messages: Vec<_> = roles
            .iter()
            .map(|role| json!({"role": role, "content": "No rival"}))
            .collect();
        json!({"input_type": "request", "texts": vec!["No rival"; roles.len()], "structured_messages": messages})
    };
    let response = |text| json!({"input_type": "response", "texts": [text], "tool_calls": null});
    let tool = |name| json!({"input_type": "response", "texts": null, "tool_calls": calling(name, json!({}))});
    for (name, body, action) in [
        ("support", said_by(&["system"]), "NONE"),
        ("support", said_by(&["user"]), "BLOCKED"),
        ("support", said_by(&["system", "user"]), "BLOCKED"),
        (
            "support",
            json!({"input_type": "request", "texts": ["No rival"]}),
            "BLOCKED",
        ),
        ("support", response("dirt cheap"), "BLOCKED"),
        ("sales", response("dirt cheap"), "NONE"),
        ("sales", response("A refund"), "BLOCKED"),
        ("support", tool("delete_all"), "BLOCKED"),
        ("support", tool("search"), "NONE"),
    ] {
        let ruling = ask(&gateway, name, LITELLM, body.clone()).await;
        assert_eq!(ruling["action"], action, "{body}");
        assert_eq!(ruling["blocked_reason"].is_string(), action == "BLOCKED");
    }
    let history = json!({
        "input_type": "request",
        "texts": ["", "I am jo@example.com"],
        "tool_calls": calling("mail", json!({"to": "jo@example.com"})),
    });
    let masked = json!({
        "action": "GUARDRAIL_INTERVENED",
        "texts": ["", "I am ***"],

    });
    assert_eq!(ask(&gateway, "support", LITELLM, history).await, masked);
}

/// As LiteLLM does it: it sends all the text so far, and may never take back what it has passed on.
#[tokio::test]
async fn litellm_holds_back_what_a_stream_has_not_settled() {
    let gateway = start();
    let answer = format!(
        "Grüße, änd use {} for the größte road. It is dirt cheap.",
        key()
    );
    let mut sent = String::new();
    for (end, _) in answer.char_indices() {
        let body = json!({"input_type": "response", "texts": [&answer[..end]]});
        let ruling = ask(&gateway, "support", LITELLM, body).await;
        if ruling["action"] == "BLOCKED" {
            break;
        }
        let text = ruling["texts"][0].as_str().unwrap_or(&answer[..end]);
        assert!(text.starts_with(&sent), "{text:?} takes back {sent:?}");
        let held = ruling["stream_holdback_chars"][0].as_u64().unwrap() as usize;
        let settled: String = text.chars().take(text.chars().count() - held).collect();
        if settled.len() > sent.len() {
            sent = settled;
        }
    }
    assert!(
        sent.contains(MASKED_KEY) && sent.contains("road") && !sent.contains("dirt"),
        "{sent}"
    );

    let held = json!({"input_type": "response", "texts": ["Grüße an alle. "]});
    assert_eq!(
        ask(&gateway, "sales", LITELLM, held).await["stream_holdback_chars"],
        json!([15])
    );
}
