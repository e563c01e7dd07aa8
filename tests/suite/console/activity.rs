//! The Activity page, and how it reads audit logs.

use regex::Regex;
use serde_json::json;

use super::process::*;
use crate::support::*;

/// The correlation ids on a page, from the top.
async fn listed(visitor: &Visitor, query: &str) -> Vec<String> {
    let page = visitor.get(&format!("/activity{query}")).await;
    assert_eq!(page.status, 200);
    let id = Regex::new(r#"<a class="id"[^>]*>([^<]*)"#).unwrap();
    id.captures_iter(&page.body)
        .map(|found| found[1].to_owned())
        .collect()
}

#[tokio::test]
async fn it_shows_the_events_that_the_layers_write() {
    let console = Console::start(POLICY).await;
    let visitor = console.by_link().await;
    assert_says(&visitor.read("/activity").await, &["No events yet"]);
    let world = World::new(bans_cheap("hold"));
    for answer in ["so cheap", "cheap again", &key()] {
        world.answered(Chat.whole(answer)).await;
    }
    for event in world.events() {
        console.append("audit.jsonl", &format!("{}\n", json!(event)));
    }
    let page = visitor.read("/activity?period=hour").await;
    assert_says(
        &page,
        &[
            "Blocked 2",
            "Masked 1",
            "fire most Brand Term list 2 Masking 1",
            "Found: cheap",
        ],
    );
    assert!(!page.contains("could not be read"));
}

#[tokio::test]
async fn events_are_merged_filtered_and_looked_up() {
    let console =
        Console::with_flags(POLICY, "--audit-log audit.jsonl --audit-log second.jsonl").await;
    let at = |minute: u32| format!("2026-03-04T05:{minute:02}:00.000Z");
    console.append(
        "audit.jsonl",
        &event("a", json!({"time": at(1), "caller": "support"})),
    );
    console.append(
        "second.jsonl",
        &event(
            "b",
            json!({"time": at(2), "stage": "prompt", "configuration": 2}),
        ),
    );
    let held = json!({"time": at(3), "outcome": "approval_required", "list": "R\"ev:iew", "approval_id": "abc"});
    console.append("audit.jsonl", &event("c", held));
    let visitor = console.by_link().await;
    for (query, ids) in [
        ("", "cba"),
        ("?outcome=blocked", "ba"),
        ("?stage=prompt", "b"),
        ("?configuration=1", "ca"),
        ("?rule=term-list:R%22ev:iew", "c"),
        ("?id=+b+", "b"),
        ("?id=abc", "c"),
        ("?id=support", "a"),
        ("?id=ab", ""),
        ("?period=hour", ""),
        ("?page=-1&outcome=x&configuration=y&period=z", "cba"),
    ] {
        assert_eq!(listed(&visitor, query).await.concat(), ids, "{query}");
    }
}

#[tokio::test]
async fn every_event_stands_on_one_page() {
    let console = Console::start(POLICY).await;
    let mut minutes: Vec<u32> = (0..120).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut minutes);
    for minute in minutes {
        let time = format!("2026-03-04T{:02}:{:02}:00.000Z", minute / 60, minute % 60);
        console.append(
            "audit.jsonl",
            &event(&minute.to_string(), json!({"time": time})),
        );
    }
    let visitor = console.by_link().await;
    let mut ids = Vec::new();
    for page in ["1", "2", "18446744073709551615"] {
        ids.extend(listed(&visitor, &format!("?page={page}")).await);
    }
    assert_eq!(ids, Vec::from_iter((0..120).rev().map(|it| it.to_string())));
    let page = visitor.get("/activity").await.body;
    assert_says(&page, &["Events per 5 minutes", "4 Mar, 01:55\nBlocked: 5"]);
}

#[tokio::test]
async fn torn_lines_are_skipped_and_unfinished_ones_awaited() {
    let console = Console::start(POLICY).await;
    let visitor = console.by_link().await;
    let line = |id| event(id, json!({}));
    let oldest = event("a", json!({"time": "1970-01-01T00:00:00Z"}));
    let too_long = event("x", json!({"list": "x".repeat(3 << 20)}));
    let no_time = event("x", json!({"time": "9999-12-31T23:59:59Z"}));
    let log = [
        &oldest,
        &line("x")[..40],
        "\n\n",
        &too_long,
        &no_time,
        &line("b"),
        &line("c")[..40],
    ];
    console.append("audit.jsonl", &log.concat());
    assert_eq!(listed(&visitor, "").await, ["b", "a"]);
    console.append("audit.jsonl", &line("c")[40..]);
    assert_eq!(listed(&visitor, "").await, ["c", "b", "a"]);
    assert_says(
        &visitor.read("/activity").await,
        &["3 lines could not be read"],
    );
}

#[tokio::test]
async fn it_follows_a_log_that_is_renamed_emptied_or_deleted() {
    let console = Console::with_flags(POLICY, "--audit-log audit.jsonl audit.jsonl.1").await;
    let visitor = console.by_link().await;
    let line = |id| event(id, json!({}));
    console.append("audit.jsonl", &line("a"));
    assert_eq!(listed(&visitor, "").await, ["a"]);

    std::fs::rename(console.path("audit.jsonl"), console.path("audit.jsonl.1")).unwrap();
    assert_says(
        &visitor.read("/activity").await,
        &["audit.jsonl cannot be read"],
    );
    console.append("audit.jsonl.1", &line("b"));
    console.append("audit.jsonl", &line("c"));
    assert_eq!(listed(&visitor, "").await, ["c", "b", "a"]);

    // It has grown past its old length by the time that the console looks.
    console.write("audit.jsonl", &(line("d") + &line("e")));
    assert_eq!(listed(&visitor, "").await, ["e", "d", "b", "a"]);

    std::fs::remove_file(console.path("audit.jsonl.1")).unwrap();
    assert_eq!(listed(&visitor, "").await, ["e", "d"]);
}
