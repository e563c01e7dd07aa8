//! Placeholders: no text around a value lets it reach the provider, and the answer gets it back however it is cut.
#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use tower_guardrails::GuardrailsLayer;
use tower_guardrails_fuzz::{characters, forwarded, pieces, streamed, whole, with_rule};

const VALUE: &str = "anna.k@example.org";

static HIDING: LazyLock<GuardrailsLayer> = LazyLock::new(|| {
    let kinds = ["secret", "email", "phone", "card", "quote"];
    // Its values have characters that JSON must escape.
    let patterns = json!([{"name": "quote", "regex": "T-[^;]{1,20};"}]);
    with_rule(
        "filters",
        json!({"find": kinds, "patterns": patterns, "action": "placeholder"}),
    )
});
static PLACEHOLDER: LazyLock<String> = LazyLock::new(|| forwarded(&HIDING, VALUE));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let word = format!(" {VALUE} ");
    let prompt = format!("{word}{}{word}", pieces(input, &word).concat());
    let hidden = forwarded(&HIDING, &prompt);
    assert!(!hidden.contains(&word), "{hidden:?}");
    assert!(
        hidden.starts_with(&format!(" {} ", *PLACEHOLDER)),
        "{hidden:?}"
    );

    // The model repeats what it got, and then uses the placeholder in a text of its own.
    let mut deltas = vec![hidden];
    deltas.extend(pieces(input, &PLACEHOLDER));
    let text = deltas.concat();
    let expected = whole(&HIDING, &prompt, &text);
    assert!(expected.0.starts_with(&word), "{expected:?}");
    for cut in [characters(&text), deltas] {
        assert_eq!(streamed(&HIDING, &prompt, &cut), expected);
    }

    // A call that did not send the value does not get it.
    let stranger = whole(&HIDING, "Hello", &text).0;
    assert!(!stranger.contains(&word), "{stranger:?}");
});
