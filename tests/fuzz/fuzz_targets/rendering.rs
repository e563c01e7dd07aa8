//! Folding and rendering: what is found does not depend on where a text stands in the scanner's steps, and no text
//! before a term can hide it.
#![no_main]

use std::sync::LazyLock;

use tower_guardrails::{Policy, ProviderCallContext, Stage};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static POLICY: LazyLock<Policy> = LazyLock::new(|| tower_guardrails_fuzz::policy("hold"));
    let [shift, text @ ..] = input else { return };
    let text = String::from_utf8_lossy(text);
    let found = |text: String| {
        POLICY
            .check_terms(&ProviderCallContext::new(), Stage::Answer, &text)
            .err()
            .map(|it| it.terms().to_vec())
    };
    // After markup the scanner takes short steps, so this moves their ends all over the text.
    assert_eq!(
        found(format!(" {text}")),
        found(format!("*{} {text}", ".*".repeat(usize::from(*shift))))
    );
    assert!(found(format!("{text}. ＡB.")).is_some_and(|terms| terms.contains(&"ab".to_owned())));
});
