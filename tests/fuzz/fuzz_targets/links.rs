//! Link rules: live equals whole however the answer is cut, `block` fires where `mask` does, and no text before a
//! link can hide it.
#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use tower_guardrails::GuardrailsLayer;
use tower_guardrails_fuzz::{characters, pieces, streamed, whole, with_rule};

const REFUSED: &str = "https://other.test/a";

fn layer(action: &str) -> GuardrailsLayer {
    let hosts = ["example.com", "*.example.com"];
    with_rule(
        "link_rules",
        json!({"allowed_hosts": hosts, "action": action}),
    )
}

static MASKING: LazyLock<GuardrailsLayer> = LazyLock::new(|| layer("mask"));
static BLOCKING: LazyLock<GuardrailsLayer> = LazyLock::new(|| layer("block"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let deltas = pieces(input, REFUSED);
    let text = deltas.concat();
    let masked = whole(&MASKING, "", &text);
    let (passed, code) = whole(&BLOCKING, "", &text);
    assert_eq!(masked.1, None);
    match code {
        None => assert_eq!(passed, masked.0),
        Some(_) => assert!(masked.0.contains("***"), "{masked:?}"),
    }
    for cut in [characters(&text), deltas] {
        assert_eq!(streamed(&MASKING, "", &cut), masked);
        let live = streamed(&BLOCKING, "", &cut);
        assert_eq!(live.1, code);
        // What goes out before a block has no refused link.
        assert!(masked.0.starts_with(&live.0), "{live:?} against {masked:?}");
        assert!(code.is_some() || live.0 == passed);
    }

    let followed = whole(&MASKING, "", &format!("{text}\n\nSee {REFUSED}")).0;
    assert!(!followed.ends_with(REFUSED), "{followed:?}");
});
