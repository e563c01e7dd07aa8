//! `guardrails serve` and `guardrails approvals`, as processes on loopback.

use std::io::Write;

use flate2::write::GzEncoder;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::approvals::ticket;
use crate::command::guardrails;
use crate::gateway_process::{Gateway, Stderr, eventually, get};
use crate::support::*;

/// One scripted server is both provider and judge. Configuration 2 has the judge, and 3 a provider that is down.
async fn start() -> (Gateway, Provider) {
    let folder = tempfile::tempdir().unwrap();
    let provider = Provider::default();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // A port that is bound and not listened on refuses connections, and no other test can take it.
    let unused = tokio::net::TcpSocket::new_v4().unwrap();
    unused.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let down = unused.local_addr().unwrap();
    let policy = format!(
            "default_configuration = 1
            pass_through = ['/socket']
            limits = {{ request_bytes = 100000 }}
            providers = {{ up = {{ url = 'http://{}/base/v1/', trust_zone = 'local' }}, down = {{ url = 'http://{down}' }} }}
            configurations = [
                {{ uid = 1, provider = 'up', model = 'm' }}, {{ uid = 3, provider = 'down' }}, {{ uid = 4 }},
                {{ uid = 2, provider = 'up', judge = {{ mode = 'block', tags = ['a'], configuration = 1 }} }},
            ]
            rule_sets = [{{ name = 'a', tags = ['a'], rules = ['Name no time of day.'] }}]
            term_lists = [
                {{ name = 'Brand', configurations = [1], forbidden_file = 'terms.txt', stream = 'live' }},
                {{ name = 'Review', configurations = [4], forbidden = ['refund'], action = 'approval' }},
            ]",
            listener.local_addr().unwrap()
        );
    let app = axum::Router::new()
        .route("/base/v1/socket", axum::routing::get(echo_socket))
        .fallback_service(provider.clone());
    tokio::spawn(async move {
        let _unused = unused;
        axum::serve(listener, app).await
    });
    std::fs::write(folder.path().join("terms.txt"), "cheap").unwrap();
    let flags = "--trust-headers --audit-log audit.jsonl --store sqlite:calls.db";
    (
        Gateway::start_in(folder, &policy, flags, Stderr::Read),
        provider,
    )
}

async fn echo_socket(request: axum::extract::Request) -> impl axum::response::IntoResponse {
    tokio::spawn(async {
        let (mut from, mut to) =
            tokio::io::split(TokioIo::new(hyper::upgrade::on(request).await.unwrap()));
        tokio::io::copy(&mut from, &mut to).await
    });
    (
        http::StatusCode::SWITCHING_PROTOCOLS,
        [("connection", "upgrade"), ("upgrade", "echo")],
    )
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn it_forwards_decodes_and_refuses() {
    let (gateway, provider) = start().await;
    let answer = Answer::new("application/json", [gzip(&Chat.whole("fine").raw())])
        .header("content-encoding", "gzip");
    provider.says([answer
        .header("etag", "\"1\"")
        .header("keep-alive", "timeout=5")
        .header("x-request-id", "r1")]);
    let compressed = |text: &str| {
        post(
            "/v1/chat/completions?a=1",
            gzip(&format!("{{\"prompt\":\"{text}\"}}")),
        )
        .header("content-encoding", "gzip")
    };
    let reply = gateway
        .send(
            compressed(&key())
                .header("connection", "x-hop")
                .header("x-hop", "1")
                .header("x-guardrails-site", "a"),
        )
        .await;
    assert_eq!(
        (
            reply.text().as_str(),
            ["etag", "keep-alive", "x-request-id"].map(|name| reply.header(name))
        ),
        ("fine", [None, None, Some("r1")])
    );
    let call = &provider.calls()[0];
    assert!(call.head.uri == "/base/v1/chat/completions?a=1" && call.body.contains(MASKED_KEY));
    let mut names: Vec<_> = call.head.headers.keys().map(|name| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(
        names,
        [
            "accept-encoding",
            "authorization",
            "content-length",
            "content-type",
            "host"
        ]
    );

    for (request, status) in [
        (compressed(&"a".repeat(1_000_000)), 413),
        (
            Chat.ask("Hi", false).header("content-encoding", "exotic"),
            415,
        ),
        (
            Chat.ask("Hi", false)
                .header("x-guardrails-configuration", "3"),
            502,
        ),
        (
            Chat.ask("Hi", false)
                .header("x-guardrails-configuration", "4"),
            400,
        ),
        (get("/slots"), 404),
    ] {
        let reply = gateway.send(request).await;
        assert!(
            reply.status == status && reply.code().is_some(),
            "{status}: {}",
            reply.body
        );
    }
    assert_eq!(
        gateway
            .send(get("/v1/models"))
            .await
            .header("content-encoding"),
        Some("gzip")
    );
}

#[tokio::test]
async fn a_refused_upload_gets_its_refusal_and_a_passed_upgrade_its_tunnel() {
    let (gateway, _) = start().await;
    let (mut upload, mut reply) = (
        TcpStream::connect(&gateway.address).await.unwrap(),
        String::new(),
    );
    upload
        .write_all(
            format!(
                "POST /v1/chat/completions HTTP/1.1\r\ncontent-length: 20000000\r\n\r\n{}",
                " ".repeat(20_000_000)
            )
            .as_bytes(),
        )
        .await
        .unwrap();
    upload.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");

    let (mut socket, mut seen) = (
        TcpStream::connect(&gateway.address).await.unwrap(),
        Vec::new(),
    );
    for (sent, awaited) in [
        (
            "GET /socket HTTP/1.1\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n",
            "\r\n\r\n",
        ),
        ("ping", "ping"),
    ] {
        socket.write_all(sent.as_bytes()).await.unwrap();
        while !seen.ends_with(awaited.as_bytes()) {
            seen.push(socket.read_u8().await.unwrap());
        }
    }
    assert!(seen.starts_with(b"HTTP/1.1 101"));
}

#[tokio::test]
async fn it_judges_over_http_reloads_and_keeps_records() {
    let (gateway, provider) = start().await;
    provider.says([
        Chat.whole(PROSE),
        ruling(&[(1, "after dawn")]),
        Chat.whole("so rare"),
    ]);
    assert_eq!(
        gateway
            .send(
                Chat.ask(&key(), false)
                    .header("x-guardrails-configuration", "2")
            )
            .await
            .code(),
        BLOCKED
    );
    let code = async || gateway.send(Chat.ask("Hi", false)).await.code();
    assert_eq!(code().await, None);
    std::fs::write(gateway.path("terms.txt"), "rare").unwrap();
    eventually(async || code().await == BLOCKED).await;
    std::fs::remove_file(gateway.path("terms.txt")).unwrap();
    eventually(async || code().await == NOT_CHECKED).await;

    let audit = || std::fs::read_to_string(gateway.path("audit.jsonl")).unwrap();
    eventually(async || audit().contains("not_checked")).await;
    assert!(
        audit()
            .lines()
            .nth(1)
            .unwrap()
            .contains("Name no time of day.")
            && !audit().contains("dawn")
            && !leaks_key(&audit())
    );
    assert_eq!(gateway.admin("/healthz").await.status, 200);
    let metrics = gateway.admin("/metrics").await.body;
    for series in [
        r#"guardrails_events_total{guardrail="rule-set-judge",stage="answer",outcome="blocked"} 1"#,
        r#"guardrails_calls_total{outcome="passed"}"#,
        r#"guardrails_screening_seconds_count{stage="prompt"}"#,
        "guardrails_judge_seconds_count 1",
    ] {
        assert!(metrics.contains(series), "{series} is not in {metrics}");
    }
    assert!(gateway.metric("guardrails_reload_failures_total").await > 0);
}

#[tokio::test]
async fn a_live_stream_counts_once_towards_the_screening_time() {
    let (gateway, provider) = start().await;
    provider.says([Chat.stream("One. Two. Three.")]);
    assert_eq!(gateway.send(Chat.ask("Hi", true)).await.code(), None);
    let metrics = gateway.admin("/metrics").await.body;
    assert!(
        metrics
            .lines()
            .any(|line| line == r#"guardrails_screening_seconds_count{stage="answer"} 1"#),
        "{metrics}"
    );
}

#[tokio::test]
async fn a_reviewer_sees_escaped_text_and_decides_once() {
    let (gateway, provider) = start().await;
    provider.says([Chat.stream("A refund\x1b[2J\nFindings")]);
    let ask = || {
        Chat.ask(&key(), true)
            .header("x-guardrails-further-configurations", "4")
    };
    let id = ticket(&gateway.send(ask()).await);
    let store = format!("sqlite:{}", gateway.path("calls.db").display());
    let review =
        |action: &[&str]| guardrails(&[&["approvals", "--store", &store], action].concat(), b"");
    assert!(review(&["list"]).1.starts_with(&id));
    let shown = review(&["show", &id]).1;
    assert!(
        shown.ends_with("  | A refund\\u{1b}[2J\n  | Findings\n") && shown.contains(MASKED_KEY),
        "{shown}"
    );
    assert_eq!(
        [
            review(&["approve", &id]).0,
            review(&["deny", &id]).0,
            review(&["show", "x"]).0
        ],
        [0, 2, 2]
    );
    assert!(
        gateway
            .send(ask().header("x-guardrails-approval", &id))
            .await
            .text()
            .starts_with("A refund")
    );
}

#[tokio::test]
async fn sigterm_lets_running_calls_finish() {
    let (mut gateway, provider) = start().await;
    let answer = Chat.stream("One. Two.").after(2, Step::Pause(3));
    provider.says([answer.clone()]);
    let terminate = async {
        eventually(async || provider.frames_read() > 0).await;
        gateway.signal("TERM");
        eventually(async || TcpStream::connect(&gateway.address).await.is_err()).await;
    };
    assert_eq!(
        tokio::join!(gateway.send(Chat.ask("Hi", true)), terminate)
            .0
            .body,
        answer.raw()
    );
    gateway.exits_with_0().await;
}
