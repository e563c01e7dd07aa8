//! JSON spans: we accept only what serde_json does, and an edit leaves JSON that needs no second one.
#![no_main]

use serde_json::value::RawValue;
use tower_guardrails_fuzz::{HELD, call};

const PATHS: [&str; 5] = [
    "/completions",
    "/responses",
    "/messages",
    "/m:generateContent",
    "/api/chat",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, body)) = input.split_first() else {
        return;
    };
    let path = PATHS[usize::from(choice) % PATHS.len()];
    // Unlike `Value`, this takes half a surrogate pair and numbers of any size, as we do.
    let is_json = |bytes| {
        std::str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<&RawValue>(text).is_ok())
    };
    let outcome = call(
        &HELD,
        path,
        body,
        "application/json",
        vec![body.to_vec().into()],
    );
    assert!(is_json(&outcome.body));
    if let Some(forwarded) = &outcome.forwarded {
        assert!(is_json(body) && is_json(forwarded));
        assert!(forwarded == body || forwarded.windows(3).any(|it| it == b"***"));
    } else if is_json(body) && body.trim_ascii_start().starts_with(b"{") {
        assert!(!String::from_utf8_lossy(&outcome.body).contains("not one JSON object"));
    }
});
