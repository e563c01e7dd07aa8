//! The gateway between callers and providers that hang up, stall or fall silent.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Request;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tower_guardrails::GuardBody;

use crate::gateway_process::*;
use crate::support::*;

const IMPATIENT: &str = "limits = { idle_secs = 1 }\npass_through = ['/files']";
/// Far beyond any limit under test. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(15);

/// What a provider does with a request.
#[derive(Clone, Copy)]
enum Turn {
    Answer,
    HangUp,
    /// It writes these bytes, and then hangs up.
    Write(&'static str),
    /// It writes these bytes, and then nothing.
    FallSilent(&'static str),
}

/// For each request, the number of its connection, and its body.
type Seen = Arc<Mutex<Vec<(usize, String)>>>;

/// A provider on a bare socket. It takes the turns in order, and repeats the last.
async fn bare_provider(turns: &[Turn]) -> (String, Seen) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let seen = Seen::default();
    let (turns, record) = (turns.to_vec(), seen.clone());
    tokio::spawn(async move {
        for number in 0.. {
            let (socket, _) = listener.accept().await.unwrap();
            tokio::spawn(take_turns(socket, number, turns.clone(), record.clone()));
        }
    });
    (address, seen)
}

async fn take_turns(mut socket: TcpStream, number: usize, turns: Vec<Turn>, seen: Seen) {
    while let Some(body) = read_request(&mut socket).await {
        let turn = {
            let mut seen = seen.lock().unwrap();
            seen.push((number, body));
            turns[seen.len().min(turns.len()) - 1]
        };
        match turn {
            Turn::Answer => {
                let body = Chat.whole(PROSE).raw();
                let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
                socket.write_all((head + &body).as_bytes()).await.unwrap();
            }
            Turn::HangUp => return,
            Turn::Write(bytes) => return socket.write_all(bytes.as_bytes()).await.unwrap(),
            Turn::FallSilent(bytes) => socket.write_all(bytes.as_bytes()).await.unwrap(),
        }
    }
}

async fn read_request(socket: &mut TcpStream) -> Option<String> {
    let head = read_head(socket).await?;
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap_or("0").parse().unwrap()];
    socket.read_exact(&mut body).await.ok()?;
    String::from_utf8(body).ok()
}

async fn read_head(socket: &mut TcpStream) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(socket.read_u8().await.ok()?.into());
    }
    Some(head)
}

async fn begin(gateway: &Gateway, bytes: &str) -> TcpStream {
    let mut socket = TcpStream::connect(&gateway.address).await.unwrap();
    socket.write_all(bytes.as_bytes()).await.unwrap();
    socket
}

async fn status(socket: &mut TcpStream) -> String {
    let head = timeout(PATIENCE, read_head(socket)).await.unwrap().unwrap();
    head.split(' ').nth(1).unwrap().to_owned()
}

fn connections(seen: &Seen) -> Vec<usize> {
    seen.lock()
        .unwrap()
        .iter()
        .map(|(number, _)| *number)
        .collect()
}

#[tokio::test]
async fn only_a_stale_connection_earns_a_second_attempt() {
    use Turn::{Answer, HangUp, Write};
    let screened: fn() -> Request<GuardBody> = || Chat.ask("Hi", false);
    let passed = || post("/v1/embeddings", "{}");
    let large = || post("/v1/embeddings", " ".repeat(300_000));
    for (request, turns, statuses, used) in [
        (
            screened,
            &[Answer, HangUp, Answer][..],
            &[200, 200][..],
            &[0, 0, 1][..],
        ),
        (passed, &[Answer, HangUp, Answer], &[200, 200], &[0, 0, 1]),
        (
            || get("/v1/models"),
            &[Answer, HangUp, Answer],
            &[200, 200],
            &[0, 0, 1],
        ),
        (screened, &[Answer, HangUp], &[200, 502], &[0, 0, 1]),
        (screened, &[HangUp, Answer], &[502], &[0]),
        (
            screened,
            &[Answer, Write("HTTP/1.1 200 O"), Answer],
            &[200, 502],
            &[0, 0],
        ),
        (large, &[Answer, HangUp, Answer], &[200, 502], &[0, 0]),
    ] {
        let (provider, seen) = bare_provider(turns).await;
        let gateway = Gateway::start(&policy_for(&provider, ""), "");
        for &status in statuses {
            let reply = gateway.send(request()).await;
            assert_eq!(reply.status, status, "{used:?}: {}", reply.body);
            assert_ne!(reply.header("x-should-retry"), Some("false"));
        }
        assert_eq!(connections(&seen), used);
        let seen = seen.lock().unwrap();
        assert!(seen.iter().all(|(_, body)| *body == seen[0].1));
    }
}

#[tokio::test]
async fn a_judge_is_asked_again_after_a_stale_connection() {
    let (judge, seen) = bare_provider(&[Turn::Answer, Turn::HangUp, Turn::Answer]).await;
    let mut keys = judges("block", "off");
    keys["providers"]["own"]["url"] = format!("http://{judge}").into();
    let provider = Provider::default().says([Chat.whole(PROSE)]);
    let layer = tower_guardrails::GuardrailsLayer::new(policy(keys));
    let service = tower::Layer::layer(&layer, provider);
    for _ in 0..2 {
        let reply = send(&service, Chat.ask("Hi", false)).await;
        // The judge's prose has arrived.
        assert!(reply.body.contains("not the JSON"), "{}", reply.body);
    }
    assert_eq!(connections(&seen), [0, 0, 1]);
}

#[tokio::test]
async fn a_passed_body_that_is_late_or_cut_is_the_callers_fault() {
    let (provider, _) = bare_provider(&[Turn::FallSilent("")]).await;
    let gateway = Gateway::start(&policy_for(&provider, IMPATIENT), "");
    for length in [1000, 1_000_000] {
        let start = format!("POST /files HTTP/1.1\r\ncontent-length: {length}\r\n\r\n{{");
        assert_eq!(status(&mut begin(&gateway, &start).await).await, "408");
    }
    let malformed = "POST /files HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n";
    assert_eq!(status(&mut begin(&gateway, malformed).await).await, "400");
    let long_head = format!("GET /files HTTP/1.1\r\na: {}\r\n\r\n", "a".repeat(200_000));
    assert_eq!(status(&mut begin(&gateway, &long_head).await).await, "431");
    assert!(
        !gateway.log().contains("cannot be reached"),
        "{}",
        gateway.log()
    );
}

#[tokio::test]
async fn a_silent_provider_on_a_passed_path_is_given_up() {
    let small = "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{";
    let streamed = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\n{\r\n";
    let unasked = "HTTP/1.1 101 Switching Protocols\r\n\r\n";
    let turns = ["", "", small, streamed, unasked].map(Turn::FallSilent);
    let (provider, _) = bare_provider(&turns).await;
    let gateway = Gateway::start(&policy_for(&provider, IMPATIENT), "");
    for (length, status, broke) in [
        (2, 502, false),
        (300_000, 502, false),
        (2, 502, false),
        (2, 200, true),
        (2, 502, false),
    ] {
        let reply = gateway.send(post("/files", " ".repeat(length)));
        let reply = timeout(PATIENCE, reply).await.unwrap();
        assert_eq!(
            (reply.status, reply.broke),
            (status, broke),
            "{}",
            reply.body
        );
    }
}

#[tokio::test]
async fn a_passed_answer_may_outlast_idle_secs_while_it_flows() {
    let mut answer = Answer::new("text/plain", ["a", "b", "c", "d", "e"]);
    for frames in (1..5).rev() {
        answer = answer.after(frames, Step::Pause(1));
    }
    let provider = on_loopback(&Provider::default().says([answer])).await;
    let gateway = Gateway::start(&policy_for(&provider, "limits = { idle_secs = 3 }"), "");
    assert_eq!(gateway.send(get("/v1/models")).await.body, "abcde");
}

#[tokio::test]
async fn a_caller_that_stops_reading_is_dropped_and_its_provider_cancelled() {
    let frame = bytes::Bytes::from(vec![b' '; 100_000]);
    let provider = Provider::default().says([Answer::new("text/plain", vec![frame; 2000])]);
    let gateway = Gateway::start(&policy_for(&on_loopback(&provider).await, IMPATIENT), "");
    let mut caller = begin(&gateway, "GET /files HTTP/1.1\r\n\r\n").await;
    assert_eq!(status(&mut caller).await, "200");
    eventually(async || provider.under_way() == 0).await;
    assert!(provider.frames_read() < 2000);
}

/// A gateway with `limits`, and a tunnel through it to a provider that echoes.
async fn tunnel(limits: &str) -> (Gateway, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let provider = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        read_head(&mut socket).await;
        let switch = b"HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n";
        socket.write_all(switch).await.unwrap();
        let (mut from, mut to) = socket.split();
        tokio::io::copy(&mut from, &mut to).await
    });
    let more = format!("pass_through = ['/socket']\n{limits}");
    let gateway = Gateway::start(&policy_for(&provider, &more), "");
    let upgrade = "GET /socket HTTP/1.1\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n";
    let mut socket = begin(&gateway, upgrade).await;
    assert_eq!(status(&mut socket).await, "101");
    (gateway, socket)
}

async fn lives_while_in_use_and_then_closes(mut socket: TcpStream) {
    for byte in 0..15 {
        socket.write_u8(byte).await.unwrap();
        assert_eq!(socket.read_u8().await.unwrap(), byte);
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    assert!(timeout(PATIENCE, socket.read_u8()).await.unwrap().is_err());
}

#[tokio::test]
async fn a_tunnel_is_closed_when_it_is_idle() {
    let (_gateway, socket) = tunnel("limits = { idle_secs = 2 }").await;
    lives_while_in_use_and_then_closes(socket).await;
}

#[tokio::test]
async fn sigterm_waits_neither_for_an_idle_tunnel_nor_for_half_a_head() {
    let (mut gateway, socket) = tunnel("").await;
    let _first = begin(&gateway, "GET /nowhere HTTP/1.1\r\nho").await;
    let mut second = begin(&gateway, "GET /nowhere HTTP/1.1\r\n\r\nGET /nowh").await;
    assert_eq!(status(&mut second).await, "404");
    gateway.signal("TERM");
    lives_while_in_use_and_then_closes(socket).await;
    gateway.exits_with_0().await;
}
