//! The public API is frozen: it may only grow, and only on purpose.

use std::path::Path;
use std::process::Command;

use tower_guardrails::{
    AuditEvent, Content, ContextLayer, Dialect, GuardBody, GuardrailsLayer, Policy, Rejection, Report, ResponseFuture,
};

/// `UPDATE_PUBLIC_API=1` rewrites the list.
#[test]
#[ignore = "builds rustdoc's JSON, whose format is tied to the compiler; .ci/run runs it"]
fn the_list_of_public_items_is_unchanged() {
    let (root, target) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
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
    assert!(rustdoc.env("RUSTC_BOOTSTRAP", "tower_guardrails").current_dir(root).status().unwrap().success());
    let api = public_api::Builder::from_rustdoc_json(target.join("doc/tower_guardrails.json"))
        .omit_blanket_impls(true)
        .build()
        .unwrap();
    // A trait's impl stands for its methods, and of the auto traits only these are promised.
    let is_noise = |item: &String| {
        ["Freeze", "UnwindSafe", "UnsafeUnpin", "StructuralPartialEq", "::fmt(", "::clone(", "::eq(", "::hash<"]
            .iter()
            .any(|it| item.contains(it))
    };
    let items: String = api.items().map(|item| format!("{item}\n")).filter(|item| !is_noise(item)).collect();
    let snapshot = root.join("tests/public-api.txt");
    if std::env::var_os("UPDATE_PUBLIC_API").is_some() {
        std::fs::write(&snapshot, &items).unwrap();
    }
    let known = std::fs::read_to_string(snapshot).unwrap();
    let only_in =
        |a: &str, b: &str| a.lines().filter(|line| !b.lines().any(|it| it == *line)).collect::<Vec<_>>().join("\n");
    assert!(known == items, "removed:\n{}\n\nadded:\n{}", only_in(&known, &items), only_in(&items, &known));
}

/// What axum, hyper and tonic ask of these types. It fails by not compiling.
const _: fn() = || {
    fn shared<T: Clone + Send + Sync + 'static>() {}
    fn movable<T: Send + Unpin + 'static>() {}
    shared::<(Policy, GuardrailsLayer, ContextLayer, Dialect, Report, Rejection, AuditEvent, Content)>();
    movable::<(GuardBody, ResponseFuture<tower::BoxError>)>();
};
