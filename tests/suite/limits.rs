//! `memory_bytes`, and the time that a request's body may take. The clock is paused.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Request;
use http_body::Frame;
use http_body_util::StreamBody;
use serde_json::json;
use tokio::time::{Instant, sleep};
use tower_guardrails::GuardBody;

use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(5);

/// Two bodies of `large` use its memory up.
fn world(mode: &str) -> World {
    let limits = json!({"memory_bytes": 300_000, "request_bytes": 250_000, "answer_bytes": 250_000, "idle_secs": 100});
    let lists = [list(json!({"forbidden": ["cheap"], "stream": mode}))];
    World::new(policy(json!({"limits": limits, "term_lists": lists})))
}

fn large() -> String {
    "word ".repeat(32_000)
}

/// Each frame comes so many seconds after the last.
fn in_frames(frames: Vec<(u64, String)>) -> Request<GuardBody> {
    let frames = stream::iter(frames).then(async |(seconds, data)| {
        sleep(Duration::from_secs(seconds)).await;
        Ok::<_, tower::BoxError>(Frame::data(Bytes::from(data)))
    });
    Chat.ask("", false)
        .map(|_| GuardBody::new(StreamBody::new(frames)))
}

fn prompt(text: &str) -> String {
    json!({"messages": [{"role": "user", "content": text}]}).to_string()
}

/// A small call that begins after a second, and how long it took.
async fn latecomer(world: &World) -> (Reply, Duration) {
    sleep(Duration::from_secs(1)).await;
    let start = Instant::now();
    (world.send(Chat.ask("late", false)).await, start.elapsed())
}

/// The latecomer is answered at once, and any other call with `answer`.
fn script(world: &World, answer: Answer) {
    world.provider.answers(move |call| {
        if call.body.contains("late") {
            return Chat.whole("ok");
        }
        answer.clone()
    });
}

fn assert_told_to_come_back((reply, waited): (Reply, Duration)) {
    assert_eq!(
        (reply.status, reply.code(), waited),
        (503, NOT_CHECKED, PATIENCE)
    );
    assert!(reply.header("retry-after").is_some());
    assert_ne!(reply.header("x-should-retry"), Some("false"));
}

async fn assert_has_room(world: &World) {
    let (reply, waited) = latecomer(world).await;
    assert_eq!((reply.code(), waited), (None, Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_five_seconds_for_the_room_that_requests_take() {
    let world = world("hold");
    for seconds in [4, 60] {
        script(&world, Chat.whole("ok").delayed(seconds));
        let large = || world.send(in_frames(vec![(0, prompt(&large()))]));
        let (first, second, (late, waited)) = tokio::join!(large(), large(), latecomer(&world));
        assert_eq!((first.code(), second.code()), (None, None));
        if seconds == 4 {
            assert_eq!((late.code(), waited.as_secs()), (None, 3));
        } else {
            assert_told_to_come_back((late, waited));
        }
        assert_has_room(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_answer_takes_room_until_its_caller_has_read_it_or_left() {
    let world = world("hold");
    let text = format!("{} {}", large(), key());
    for answer in [Chat.whole(&*text), Chat.stream([&*text])] {
        script(&world, answer);
        let read = world.open(Chat.ask("Hi", false)).await;
        let left = world.open(Chat.ask("Hi", false)).await;
        assert_told_to_come_back(latecomer(&world).await);
        drop(left);
        assert_has_room(&world).await;
        assert!(Reply::read(read).await.text().ends_with(MASKED_KEY));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_takes_room_for_what_it_withholds() {
    let call =
        json!({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": large()}}]});
    let prose = json!({"content": large()});
    for (mode, delta, withholds) in [
        ("live", &call, true),
        ("live", &prose, false),
        ("hold", &prose, true),
    ] {
        let world = world(mode);
        let answer = sse([chunk(delta.clone()), "[DONE]".into()]).after(1, Step::Pause(20));
        script(&world, answer.clone());
        let (reply, late) = tokio::join!(world.send(Chat.ask("Hi", true)), latecomer(&world));
        assert!(reply.body == answer.raw());
        if withholds {
            assert_told_to_come_back(late);
        } else {
            assert_eq!((late.0.code(), late.1), (None, Duration::ZERO));
        }
        assert_has_room(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_have_each_read_a_part_do_not_wait_for_each_other() {
    let world = world("hold");
    script(&world, Chat.whole("ok"));
    let body = prompt(&large());
    let halves = || {
        vec![
            (1, body[..140_000].to_owned()),
            (1, body[140_000..].to_owned()),
        ]
    };
    let calls = (0..6).map(|_| world.send(in_frames(halves())));
    for reply in futures_util::future::join_all(calls).await {
        assert_eq!(reply.code(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn idle_secs_covers_all_of_a_requests_body_but_only_each_silence_of_an_answer() {
    let world = world("hold");
    let slow = Chat.stream("All fine").after(1, Step::Pause(70));
    script(&world, slow.after(3, Step::Pause(70)));
    for (gap, status, seconds) in [(9, 200, 230), (11, 408, 100)] {
        let mut frames = vec![(gap, " ".to_owned()); 9];
        frames.push((gap, prompt("Hi")));
        let start = Instant::now();
        let reply = world.send(in_frames(frames)).await;
        assert_eq!((reply.status, start.elapsed().as_secs()), (status, seconds));
        assert_eq!(reply.code().is_none(), status == 200);
    }
}
