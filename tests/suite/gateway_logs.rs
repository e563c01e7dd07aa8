//! The gateway with logs that fail, and its reloads. Some tests need `mkfifo` and `prlimit`.

use std::process::Command;

use serde_json::Value;

use crate::gateway_process::*;
use crate::support::*;

const LOST_STDERR: &str = r#"guardrails_log_lines_lost_total{log="stderr"}"#;
const LOST_AUDIT: &str = r#"guardrails_log_lines_lost_total{log="audit"}"#;
const FAILURES: &str = "guardrails_reload_failures_total";
const BAN: &str = "term_lists = [{ name = 'Brand', configurations = [1], forbidden = ['cheap'] }]";

async fn provider() -> String {
    on_loopback(&Provider::default().says([Chat.whole("so cheap")])).await
}

/// Lists by which each call makes 100 KB of events.
fn many_reports() -> String {
    let mut lists = String::new();
    for number in 0..20 {
        let name = "n".repeat(5000);
        lists += &format!(
            "{{ name = '{name}{number}', configurations = [1], forbidden = ['cheap'], action = 'report' }},"
        );
    }
    format!("term_lists = [{lists}]")
}

fn set_limit(gateway: &Gateway, limit: &str) {
    let pid = gateway.process.id().to_string();
    let status = Command::new("prlimit")
        .args(["--pid", &pid, limit])
        .status();
    assert!(status.unwrap().success());
}

async fn make_an_event(gateway: &Gateway) {
    assert_eq!(gateway.send(Chat.ask(&key(), false)).await.status, 200);
}

async fn call_until_lost(gateway: &Gateway, series: &str) {
    assert_eq!(gateway.metric(series).await, 0);
    for _ in 0..400 {
        assert_eq!(gateway.send(Chat.ask("Hi", false)).await.status, 200);
        if gateway.metric(series).await > 0 {
            return;
        }
    }
    panic!("40 MB of lines were neither written nor lost");
}

async fn reloads_and_stops(mut gateway: Gateway, provider: &str) {
    for (lists, code) in [(BAN, BLOCKED), ("", None)] {
        gateway.write_policy(&policy_for(provider, lists));
        eventually(async || gateway.send(Chat.ask("Hi", false)).await.code() == code).await;
    }
    gateway.signal("TERM");
    gateway.exits_with_0().await;
}

/// Whether each line is an event.
fn events(text: &str) -> Vec<bool> {
    let is_event = |line| serde_json::from_str::<Value>(line).is_ok();
    text.lines().map(is_event).collect()
}

#[tokio::test]
async fn a_closed_or_full_standard_error_costs_only_lines() {
    let provider = provider().await;
    for stderr in [Stderr::Closed, Stderr::NeverRead] {
        let policy = policy_for(&provider, &many_reports());
        let gateway = Gateway::start_in(tempfile::tempdir().unwrap(), &policy, "", stderr);
        call_until_lost(&gateway, LOST_STDERR).await;
        reloads_and_stops(gateway, &provider).await;
    }
}

#[tokio::test]
async fn a_blocked_audit_log_costs_only_lines() {
    let provider = provider().await;
    let folder = tempfile::tempdir().unwrap();
    let made = Command::new("mkfifo")
        .arg(folder.path().join("pipe"))
        .status();
    assert!(made.unwrap().success());
    let policy = policy_for(&provider, &many_reports());
    let gateway = Gateway::start_in(folder, &policy, "--audit-log pipe", Stderr::Read);
    call_until_lost(&gateway, LOST_AUDIT).await;
    reloads_and_stops(gateway, &provider).await;
}

#[tokio::test]
async fn an_event_is_never_joined_to_a_torn_line() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("audit"), "{\"time").unwrap();
    let policy = policy_for(&provider().await, "");
    let gateway = Gateway::start_in(folder, &policy, "--audit-log audit", Stderr::Read);
    let has_lines = async |lines: &[bool]| {
        eventually(async || events(&gateway.read("audit")) == lines).await;
    };
    make_an_event(&gateway).await;
    has_lines(&[false, true]).await;

    // As on a disk that fills up in the middle of a line, and has room again later.
    set_limit(
        &gateway,
        &format!("--fsize={}:", gateway.read("audit").len() + 20),
    );
    make_an_event(&gateway).await;
    make_an_event(&gateway).await;
    eventually(async || gateway.metric(LOST_AUDIT).await == 2).await;
    set_limit(&gateway, "--fsize=1000000:");
    make_an_event(&gateway).await;
    has_lines(&[false, true, false, true]).await;
    assert_eq!(gateway.log().matches("cannot be written").count(), 1);

    std::fs::rename(gateway.path("audit"), gateway.path("rotated")).unwrap();
    std::fs::write(gateway.path("audit"), "{\"time").unwrap();
    gateway.signal("HUP");
    eventually(async || gateway.log().contains("was reloaded")).await;
    make_an_event(&gateway).await;
    has_lines(&[false, true]).await;
    assert_eq!(events(&gateway.read("rotated")).len(), 4);
}

#[tokio::test]
async fn an_audit_log_that_cannot_be_reopened_stays_in_use_until_the_end() {
    let policy = policy_for(&provider().await, "");
    let mut gateway = Gateway::start(&policy, "--audit-log audit");
    std::fs::rename(gateway.path("audit"), gateway.path("rotated")).unwrap();
    std::fs::create_dir(gateway.path("audit")).unwrap();
    gateway.signal("HUP");
    eventually(async || gateway.log().contains("cannot be reopened")).await;
    make_an_event(&gateway).await;
    gateway.signal("TERM");
    gateway.exits_with_0().await;
    assert_eq!(events(&gateway.read("rotated")), [true]);
}

#[tokio::test]
async fn a_reload_that_failed_in_passing_is_tried_again() {
    let provider = provider().await;
    let gateway = Gateway::start(&policy_for(&provider, ""), "");
    set_limit(&gateway, "--nofile=3:");
    gateway.write_policy(&policy_for(&provider, BAN));
    eventually(async || gateway.log().contains("the reload failed")).await;
    set_limit(&gateway, "--nofile=1024:");
    eventually(async || gateway.send(Chat.ask("Hi", false)).await.code() == BLOCKED).await;
}

#[tokio::test]
async fn a_lasting_fault_is_logged_once() {
    let gateway = Gateway::start(&policy_for(&provider().await, BAN), "");
    gateway.write_policy("[[[");
    eventually(async || gateway.metric(FAILURES).await >= 3).await;
    assert_eq!(gateway.log().matches("the reload failed").count(), 1);
    assert_eq!(gateway.send(Chat.ask("Hi", false)).await.code(), BLOCKED);
}
