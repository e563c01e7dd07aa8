//! `guardrails check` and `guardrails scan`.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{MASKED_KEY, PROSE, key};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/policy.toml");

/// The exit status, the output and the diagnostics.
pub(crate) fn guardrails(arguments: &[&str], input: &[u8]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_guardrails"));
    let mut child = command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command that fails early does not read it.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn check_explains_a_call() {
    let (status, out, err) = guardrails(&["check", "--policy", EXAMPLE, "--further", "2, 7"], b"");
    let warnings: Vec<_> = err.lines().collect();
    assert_eq!((status, warnings.len()), (0, 2), "{err}");
    assert!(
        warnings[0].contains("\"Refunds\" asks for approval") && warnings[0].contains("--store")
    );
    assert_eq!(
        warnings[1],
        "warning: the further configuration 7 does not exist, and adds nothing"
    );
    for line in [
        "A call on configuration 1 \"chat\", which also names 2 \"shop\"",
        "  \"Refunds\": approval, 1 forbidden",
        "  of 2: report, 2 rule(s), asks \"llama3.2\" about answers of 30 or more words",
        "Streams: held, for the list \"Brand\"",
    ] {
        assert!(out.lines().any(|it| it == line), "{line} is not in {out}");
    }
}

#[test]
fn bad_usage_policies_and_input_exit_with_2() {
    for (arguments, input, words) in [
        (&["check"][..], &b""[..], "--policy"),
        (
            &["check", "--policy", "gone.toml"],
            b"",
            "gone.toml: cannot be read",
        ),
        (
            &["check", "--policy", EXAMPLE, "--configuration", "5"],
            b"",
            "configuration 5 does not exist",
        ),
        (
            &["scan", "--policy", EXAMPLE],
            b"a\n\xff",
            "-:2: this is not UTF-8",
        ),
        (
            &["serve", "--policy", EXAMPLE, "--listen", "8080"],
            b"",
            "is no address",
        ),
        (
            &["approvals", "--store", "sqlite:gone.db", "list"],
            b"",
            "no store at gone.db",
        ),
        (
            &["approvals", "--store", "mysql://a", "list"],
            b"",
            "sqlite:PATH",
        ),
    ] {
        let (status, _, err) = guardrails(arguments, input);
        assert!(status == 2 && err.contains(words), "{arguments:?}: {err}");
    }
}

#[test]
fn scan_gives_each_verdict_as_json() {
    let key = key();
    for (flags, text, status, verdict) in [
        (&[][..], PROSE, 0, "allow"),
        (&[], &key, 0, "redact"),
        (&[], "so cheap", 1, "deny"),
        (&["--prompt"], "so cheap", 0, "allow"),
        (&["--site", "shop"], "a refund", 1, "approval"),
    ] {
        let (exit, out, _) = guardrails(
            &[&["scan", "--policy", EXAMPLE, "--json"], flags].concat(),
            text.as_bytes(),
        );
        let line: Value = serde_json::from_str(&out).unwrap();
        assert_eq!(
            (exit, &line["verdict"], &line["text"]),
            (
                status,
                &json!(verdict),
                &json!(text.replace(&key, MASKED_KEY))
            )
        );
        assert_eq!(line["list"].is_string(), status == 1);
    }
}

#[test]
fn scan_places_a_refused_link_under_its_rule() {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("policy.toml");
    for (action, verdict) in [("mask", "redact"), ("block", "deny")] {
        let rules = format!(
            r#"default_configuration = 1
            configurations = [{{ uid = 1, name = "chat" }}]
            link_rules = [{{ name = "Links", configurations = [1], allowed_hosts = ["example.com"], action = "{action}" }}]"#
        );
        std::fs::write(&policy, rules).unwrap();
        let (_, out, err) = guardrails(
            &["scan", "--policy", policy.to_str().unwrap(), "--json"],
            b"See https://example.com/a\nor https://other.test/b today.",
        );
        let line: Value = serde_json::from_str(&out).expect(&err);
        assert_eq!(line["verdict"], verdict);
        let place = json!({"line": 2, "column": 4, "guardrail": "link-rule", "list": "Links"});
        assert_eq!(line["matches"], json!([place]));
    }
}

#[test]
fn scan_places_each_match_and_goes_on_after_a_bad_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a\x1b.md");
    std::fs::write(
        &file,
        format!("\u{feff}ü {} ch**eap**\r\n  Discounts", key()),
    )
    .unwrap();
    let (status, out, err) = guardrails(
        &[
            "scan",
            "--policy",
            EXAMPLE,
            "gone.md",
            file.to_str().unwrap(),
        ],
        b"",
    );
    let lines: Vec<_> = out
        .lines()
        .map(|line| line.split_once("a\\u{1b}.md:").unwrap().1)
        .collect();
    assert_eq!(
        lines[..3],
        [
            "1:11: masked",
            "1:60: \"cheap\" is on the list \"Brand\"",
            "2:3: \"discount*\" is on the list \"Brand\""
        ]
    );
    assert!(status == 2 && err.contains("gone.md") && lines[3].starts_with(" deny: "));
}
