//! The kinds of personal data, and JSON whose numbers are masked.

use serde_json::{Value, json};
use tower_guardrails::Policy;

use crate::support::*;

/// Each kind, and texts with its values between `«` and `»`. All values are made up or published examples.
#[rustfmt::skip]
const KINDS: &[(&str, &[&str])] = &[
    ("email", &[
        "to «anna@163.example.com» or «ben@xn--bcher-kva.xn--p1ai».",
        "npm i pkg@1.2.3-beta.rc @acme/ui@4.0.0-next.canary",
    ]),
    ("iban", &[
        "«de89 3704 0044 0532 0130 00» 12 «GB82-WEST-1234-5698-7654-32» «gb82west12345698765432».",
        "DE88370400440532013000 DE89370400440532013000X DE5137040044053201300",
    ]),
    ("card", &[
        "«4532.0178.5640.2931». «3782 822463 10005» «122000000000003»",
        "4532.0178.5640.2930 4532.017856402931 45 32 01 78 56 40 29 31 4532017856402931a 1220000000000004",
    ]),
    ("crypto-wallet", &[
        "«1BvBMSEYstWetqTFn5Au4m4GFg7xJaNVN2» «3J98t1WpEZ73CNmQviecrnyiWrnqRhWNLy»",
        "«bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4» «bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqzk5jj0»",
        "1BvBMSEYstWetqTFn5Au4m4GFg7xJaNVN3 bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t5",
    ]),
    ("ip", &[
        "«203.0.113.7»:80, «10.0.0.0/8». «127.0.0.1»/a http://[«2001:db8::7»]:8443 «::1» «fe80::1%eth0»",
        "via «::ffff:198.51.100.9». addr:«2001:db8:0:1:2:3:4:5»: down, «2001:db8::/32»",
        "203.0.113.700 1.3.6.1.4.1 version 1.2.3.4 v1.2.3.4 09:41:07 std::fs f64::E a[1::2] Add::add ::",
        "00:11:22:33:44:55:66:77:88:99:aa:bb",
    ]),
    ("mac", &[
        "mac:«00:00:5e:00:53:af», «00-00-5E-00-53-AF» «0000.5e00.53af».",
        "00:00:5e 00:00-5e:00:53:af 00:00:00:00:00:00 FF:FF:FF:FF:FF:FF 00:11:22:33:44:55:66:77 4532.0178.5640.2931",
    ]),
    ("us-ssn", &[
        r#"«536-90-4399» «536 90 4399» «536.90.4399» {"customerSSN": "«536904399»"}"#,
        "Social Security number «536904399»",
        "classname 536904399 666-90-4399 936-90-4399 536-00-4399 536-90 4399 536-90-4399-1 1-536-90-4399",
    ]),
    ("us-itin", &["«912-70-1234», ITIN «912701234»", "912701234 912-93-1234 812-70-1234"]),
    ("uk-nhs", &["«943 476 5919» «943-476-5919» NHS: «9434765919»", "9434765919 943 476 5918"]),
    ("uk-nino", &["«JT 48 21 07 C». «jt482107c»", "GB 48 21 07 C, JT482107F, DT482107C, on 12 03 24 a parcel came"]),
    ("de-tax-id", &["Steuer-ID «86095742719», IdNr. «86 095 742 719»", "86095742719, tax ID 86095742718"]),
    ("es-nif", &["«48213975H» «70315264-d»", "48213975J 48213975Hz"]),
    ("it-fiscal-code", &["«BRGNNA84C52F205W» «brgnna84c52f205w»", "BRGNNA84C52F205X"]),
    ("pl-pesel", &["PESEL: «87031265413».", "87031265413, PESEL 87031265414"]),
    ("in-aadhaar", &[
        "«5271 9483 0657», «5271:9483:0657», Aadhaar no. «836402915744»",
        "836402915744, 5271 9483 0658, 5271 9483 0657 1234, 1234 5271 9483 0657",
    ]),
    ("in-pan", &["«ABCPE1234F» «abcpe1234f»", "ABCDE1234F ABCPE1234FG"]),
    ("au-tfn", &["«123 456 782», tax file number «123456782»", "123456782, 123 456 783"]),
    ("fi-hetu", &["«140387-915D» «140387A915D» «140387+915d»", "140387-915E 310287-9150"]),
    ("phone", &["«+49 341 4784211», but not 0341 4784211"]),
];

#[tokio::test]
async fn each_kind_is_masked_and_what_resembles_it_is_not() {
    for (kind, texts) in KINDS {
        let world = World::new(policy(json!({"redaction": {"pii": [kind]}})));
        for text in *texts {
            assert_masks(&world, text).await;
        }
    }
}

#[test]
fn no_kind_is_on_by_default() {
    let policy = policy(json!({}));
    for text in KINDS.iter().flat_map(|(_, texts)| *texts) {
        let text = text.replace(['«', '»'], "");
        assert_eq!(policy.mask(&text), text);
    }
}

#[cfg(feature = "phone-regions")]
#[tokio::test]
async fn national_phone_numbers_of_the_named_regions() {
    let redaction = json!({"pii": ["phone"], "phone_regions": ["de", "US", "GB", "FR"]});
    let world = World::new(policy(json!({ "redaction": redaction })));
    for text in [
        "«0341 4784211», «0341/4784211», «(0341) 478 42 11», «0049 341 4784211» («03414784211»)",
        "«(312) 555-0187», «312.555.0187», «1-312-555-0187», «3125550187» 12 times",
        "«020 7946 0958» or «01 99 00 41 27».",
        // The trunk prefix is missing, or the number is of no named region.
        "30 123456, 020 794, 612 34 56 78",
        "2026-03-14 10:30, 03.04.2026 10, 0.3414784211, 1767225600, 202.55.50.143, INV-2025-550143",
        "DE89 3704 0044 0532 0130 00, scores 20 25 55 01 43 17 18",
    ] {
        assert_masks(&world, text).await;
    }
}

fn refusal(redaction: Value) -> String {
    serde_json::from_value::<Policy>(json!({ "redaction": redaction }))
        .unwrap_err()
        .to_string()
}

#[test]
fn a_kind_is_read_in_any_spelling_and_a_mistyped_one_gets_advice() {
    let spelled = policy(json!({"redaction": {"pii": ["US_SSN", " Uk Nhs"]}}));
    assert_eq!(spelled.mask("536-90-4399, 943 476 5919"), "***, ***");
    assert!(refusal(json!({"pii": ["emial"]})).contains("did you mean `email`?"));
    assert!(refusal(json!({"pii": ["hidden-text"]})).contains("unknown kind of personal data"));
    let advice = if cfg!(feature = "phone-regions") {
        "did you mean `GB`?"
    } else {
        "the feature `phone-regions`"
    };
    assert!(refusal(json!({"phone_regions": ["UK"]})).contains(advice));
}

#[tokio::test]
async fn a_masked_json_number_becomes_a_string_at_any_depth() {
    let redaction = json!({"pii": ["card"], "patterns": [{"name": "sevens", "regex": "777"}]});
    let world = World::new(policy(json!({ "redaction": redaction })));
    let card = 4_111_111_111_111_111_i64;
    let list =
        |first: Value, last: Value| json!([first, 12, null, true, 1.5e-7, "]", {"a": [last]}]);
    let mut text = json!({"cards": list(json!(card), json!(-card)), "é\"": -12777.5, "note": format!("a, {card}, b")});
    let mut masked =
        json!({"cards": list(json!("***"), json!("***")), "é\"": "***", "note": "a, ***, b"});
    for _ in 0..4 {
        assert_eq!(
            masked_alike(&world, &text.to_string()).await,
            masked.to_string()
        );
        assert_eq!(
            masked_alike(&world, &format!("A 5\" disk:\n{text:#}")).await,
            format!("A 5\" disk:\n{masked:#}")
        );
        text = json!([text.to_string(), card]);
        masked = json!([masked.to_string(), "***"]);
    }
    assert_eq!(
        masked_alike(&world, &format!("[{card}.25]")).await,
        r#"["***"]"#
    );
    assert_masks(
        &world,
        &format!("cards: «{card}», «{card}» x[«{card}»] [see, «{card}»]"),
    )
    .await;
}
