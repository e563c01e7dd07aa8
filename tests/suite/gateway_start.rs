//! What the command says about flags that are mistyped, and about a policy that `serve` cannot serve.

use crate::command::guardrails;
use crate::gateway_process::*;

#[test]
fn a_mistyped_flag_is_named_with_its_fix() {
    let folder = tempfile::tempdir().unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let policy = folder.path().join("policy.toml");
    std::fs::write(&policy, policy_for(&taken, "")).unwrap();
    std::fs::write(
        folder.path().join("notes"),
        "These are no database.".repeat(50),
    )
    .unwrap();
    for (line, status, words) in [
        ("serve --listen 8080", 2, "write 127.0.0.1:8080"),
        ("serve --listen :8080", 2, "0.0.0.0:8080"),
        (
            "serve --listen http://127.0.0.1:8080",
            2,
            "leave out http://",
        ),
        ("serve --listen https://127.0.0.1:8080", 2, "--tls-cert"),
        ("serve --listen 127.0.0.1", 2, "needs a port"),
        ("serve --listen 127.0.0.1:80800", 2, "0 to 65535"),
        ("serve --listen TAKEN", 2, "the port is in use"),
        ("serve --listen TAKEN", 2, "the gateway's own address"),
        ("serve --admin-listen 9090", 2, "--admin-listen \"9090\""),
        (
            "serve --listen TAKEN --admin-listen TAKEN",
            2,
            "another port",
        ),
        ("serve --audit-log HERE", 2, "this is a folder"),
        (
            "serve --audit-log HERE/logs/audit",
            2,
            "folder does not exist",
        ),
        (
            "serve --audit-log HERE/policy.toml",
            2,
            "part of the policy",
        ),
        ("serve --store calls.db", 2, "write `sqlite:calls.db`"),
        ("serve --store sqlite:HERE", 2, "is a folder"),
        (
            "serve --store sqlite:HERE/gone/calls.db",
            2,
            "gone does not exist",
        ),
        ("serve --store sqlite:HERE/notes", 2, "not a database"),
        ("serve --store mysql://app:hunter2@db", 2, "postgres://"),
        ("serve --store app:hunter2@db", 2, "postgres://"),
        (
            "serve --listen TAKEN --store sqlite::memory:",
            2,
            "no reviewer",
        ),
        ("serve --cache-secs 10m", 2, "number of seconds"),
        ("serve --cache-secs -1", 2, "number of seconds"),
        ("check --configuration chat", 2, "not its name"),
        ("check --further 2;3", 2, "as in 2,3"),
        ("check --site shpo", 0, "does not name the site"),
        ("check --language German", 0, "no known code"),
        ("approvals list", 2, "--store sqlite:"),
        (
            "approvals list --store sqlite:HERE/gone.db",
            2,
            "no store at",
        ),
        ("approvals --store sqlite:HERE list", 2, "is a folder"),
        (
            "approvals --store sqlite:HERE/notes list",
            2,
            "not a database",
        ),
    ] {
        let mut arguments = Vec::new();
        for word in line.split(' ') {
            let word = word.replace("TAKEN", &taken);
            arguments.push(word.replace("HERE", folder.path().to_str().unwrap()));
        }
        let mut arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        if !line.starts_with("approvals") {
            arguments.extend(["--policy", policy.to_str().unwrap()]);
        }
        let (exit, _, said) = guardrails(&arguments, b"");
        assert!(exit == status && said.contains(words), "{line}: {said}");
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn serve_warns_of_calls_that_it_would_refuse_or_could_not_save() {
    // No call is made, so this provider is never asked.
    let provider = on_loopback(&Default::default()).await;
    let usual = policy_for(&provider, "");
    let no_default = usual.replace("default_configuration = 1", "");
    let no_provider = usual.replace(", provider = 'main'", "");
    let other_has_it = usual.replace("uid = 1,", "uid = 1 }, { uid = 2,");
    let review = "term_lists = [{ name = 'R', configurations = [1], forbidden = ['refund'], action = 'approval' }]";
    let review = policy_for(&provider, review);
    for (policy, flags, warning) in [
        (&usual, "", None),
        (&no_default, "", Some("set `default_configuration`")),
        (&no_default, "--trust-headers", None),
        (
            &no_provider,
            "--trust-headers",
            Some("every call, since no enabled"),
        ),
        (
            &other_has_it,
            "",
            Some("every call, since the `default_configuration` 1"),
        ),
        (
            &other_has_it,
            "--trust-headers",
            Some("every call that names no"),
        ),
        (&review, "", Some("--store")),
        (&review, "--store sqlite:calls.db", None),
    ] {
        let log = Gateway::start(policy, flags).log();
        match warning {
            Some(words) => assert!(log.contains(words), "{words}: {log}"),
            None => assert!(!log.contains("`serve`"), "{log}"),
        }
    }
    let gateway = Gateway::start(&usual, "");
    gateway.write_policy(&review);
    eventually(async || gateway.log().contains("--store")).await;
}
