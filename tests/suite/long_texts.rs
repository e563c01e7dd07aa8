//! The scanners take shortcuts where a text is long enough. What they find must not depend on that.

use fastrand::Rng;
use serde_json::json;
use tower_guardrails::{ProviderCallContext, Stage};

use crate::support::*;

#[tokio::test]
async fn a_value_is_masked_wherever_two_long_deltas_cut_it() {
    let world = World::new(policy(json!({"redaction": {"pii": ["email", "card"]}})));
    let before = format!("{PROSE} {PROSE}\n");
    let (begin, end) = (
        ["-----BEGIN", "PRIVATE KEY-----"],
        ["-----END", "PRIVATE KEY-----"],
    );
    for value in [
        key(),
        format!("password   =   \"{}\"", token(12, 2)),
        format!("postgres://{}:{}@db", "reporting".repeat(3), token(12, 3)),
        format!("{}JQQJ99{}", token(52, 4), token(26, 5)),
        format!("{}\n{}\n{}", begin.join(" "), token(64, 6), end.join(" ")),
        "anna.k@example.org".to_owned(),
        "4111 1111 1111 1111".to_owned(),
    ] {
        let text = format!("{before}{value}\n{before}");
        let masked = world.policy.mask(&text);
        assert_ne!(masked, text);
        for cut in 0..=value.len() {
            let (first, second) = text.split_at(before.len() + cut);
            let reply = world.answered(Chat.stream([first, second])).await;
            assert_eq!(reply.text(), masked, "cut after {:?}", &value[..cut]);
        }
    }
}

#[test]
fn markup_hides_no_term_among_other_markup() {
    let terms = ["best price", "cheap", "#1 shop", "> a", "割引価格", "café"];
    let policy = one_list(json!({"forbidden": terms}));
    let filler = "Some **bold**, `code` and <b>tags</b>. ";
    for (hidden, term) in [
        ("**best** price", Some("best price")),
        ("best <i>price</i>", Some("best price")),
        ("best <br> price", Some("best price")),
        ("*ch*eap", Some("cheap")),
        ("ch\u{ad}eap", Some("cheap")),
        ("`#`1 shop", Some("#1 shop")),
        ("> *a*", Some("> a")),
        ("**割**引価格", Some("割引価格")),
        ("cafe*\u{301}", Some("café")),
        ("**best** prices", None),
        ("x*best **price", None),
    ] {
        for count in [0, 1, 51, 52, 53] {
            let text = format!("{}{hidden} {filler}{filler}", filler.repeat(count));
            let result = policy.check_terms(&ProviderCallContext::new(), Stage::Answer, &text);
            let found = result.err().map(|rejection| rejection.terms().join(", "));
            assert_eq!(found.as_deref(), term, "{hidden:?} after {count}");
        }
    }
}

#[tokio::test]
async fn a_key_is_masked_in_place_after_any_escapes() {
    let parts = [
        r"\n",
        r"\t",
        r#"\""#,
        r"\\",
        r"\/",
        r"\u00e9",
        r"\ud83d\ude00",
        "n",
        "割",
        "a line of code",
        PROSE,
    ];
    let world = World::new(policy(json!({})));
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let written: String = (0..40)
            .map(|_| parts[random.usize(..parts.len())])
            .collect();
        let body = |key: &str| {
            format!(r#"{{"messages":[{{"role":"user","content":"{written} {key} {written}"}}]}}"#)
        };
        world.provider.says([Chat.whole("Done.")]);
        world.send(post("/v1/chat/completions", body(&key()))).await;
        let call = world.provider.calls().pop().unwrap();
        assert_eq!(call.body, body(MASKED_KEY), "seed {seed}");
    }
}
