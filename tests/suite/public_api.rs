//! The public API is frozen: it may only grow, and only on purpose.

use std::path::Path;
use std::process::Command;

use tower_guardrails::{
    AuditEvent, Content, ContextLayer, Dialect, GuardBody, GuardrailsLayer, Policy, Rejection,
    Report, ResponseFuture,
};

/// What the first release listed. This file is never rewritten.
const RELEASED: &str = include_str!("../fixtures/public-api-0.1.txt");

/// The released lines that `items` lacks. A type may gain `Send` or `Sync`.
fn missing_from(items: &str) -> Vec<&'static str> {
    let mut missing = Vec::new();
    for line in RELEASED.lines() {
        let gained = line.replace("!core::marker::Send", "core::marker::Send");
        let gained = gained.replace("!core::marker::Sync", "core::marker::Sync");
        if !items.lines().any(|item| item == line || item == gained) {
            missing.push(line);
        }
    }
    missing
}

#[test]
fn the_list_keeps_every_released_item() {
    let listed = include_str!("../public-api.txt");
    assert_eq!(missing_from(listed), [""; 0]);
    let first = RELEASED.lines().next().unwrap();
    assert_eq!(missing_from(&listed.replacen(first, "", 1)), [first]);
}

/// `UPDATE_PUBLIC_API=1` rewrites the list, unless that would drop a released item.
#[test]
#[ignore = "builds rustdoc's JSON, whose format is tied to the compiler; .ci/run runs it"]
fn the_list_of_public_items_is_unchanged() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    // Build scripts watch `RUSTC_BOOTSTRAP`, so in the usual folder the next build would start anew.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("public-api");
    let mut rustdoc = Command::new(env!("CARGO"));
    rustdoc.args([
        "rustdoc",
        "--lib",
        "--all-features",
        "--locked",
        "--",
        "-Zunstable-options",
        "--output-format=json",
    ]);
    assert!(
        rustdoc
            .env("RUSTC_BOOTSTRAP", "tower_guardrails")
            .env("CARGO_TARGET_DIR", &target)
            .current_dir(root)
            .status()
            .unwrap()
            .success()
    );
    let api = public_api::Builder::from_rustdoc_json(target.join("doc/tower_guardrails.json"))
        .omit_blanket_impls(true)
        .build()
        .unwrap();
    // A trait's impl stands for its methods, and of the auto traits only these are promised.
    let is_noise = |item: &String| {
        [
            "Freeze",
            "UnwindSafe",
            "UnsafeUnpin",
            "StructuralPartialEq",
            "::fmt(",
            "::clone(",
            "::eq(",
            "::hash<",
        ]
        .iter()
        .any(|it| item.contains(it))
    };
    let items: String = api
        .items()
        .map(|item| format!("{item}\n"))
        .filter(|item| !is_noise(item))
        .collect();
    assert_eq!(missing_from(&items), [""; 0], "released items are gone");
    let snapshot = root.join("tests/public-api.txt");
    if std::env::var_os("UPDATE_PUBLIC_API").is_some() {
        std::fs::write(&snapshot, &items).unwrap();
    }
    let known = std::fs::read_to_string(snapshot).unwrap();
    let only_in = |a: &str, b: &str| {
        a.lines()
            .filter(|line| !b.lines().any(|it| it == *line))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert!(
        known == items,
        "removed:\n{}\n\nadded:\n{}",
        only_in(&known, &items),
        only_in(&items, &known)
    );
}

/// What axum, hyper and tonic ask of these types. It fails by not compiling.
const _: fn() = || {
    fn shared<T: Clone + Send + Sync + 'static>() {}
    fn movable<T: Send + Unpin + 'static>() {}
    shared::<(
        Policy,
        GuardrailsLayer,
        ContextLayer,
        Dialect,
        Report,
        Rejection,
        AuditEvent,
        Content,
    )>();
    movable::<(GuardBody, ResponseFuture<tower::BoxError>)>();
};
