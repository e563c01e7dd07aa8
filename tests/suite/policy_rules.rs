//! What all rules share, and how a policy states its filters.

use serde_json::{Value, json};
use tower_guardrails::{Policy, ProviderCallContext, Stage};

use crate::support::{BLOCKED, Chat, World, further, list, merged, policy};

fn with_filter(keys: Value, redaction: Value) -> Result<Policy, serde_json::Error> {
    let filter = merged(json!({"name": "Customers", "configurations": [1]}), keys);
    serde_json::from_value(
        json!({"configurations": [{"uid": 1, "on_block": "reply"}], "filters": [filter], "redaction": redaction}),
    )
}

#[test]
fn rules_for_all_come_between_the_own_and_the_named_ones() {
    let policy = policy(json!({"term_lists": [
        list(json!({"name": "Named", "configurations": [2], "forbidden": ["a", "b", "c", "d"]})),
        list(json!({"name": "Shop", "configurations": "ALL", "site": "shop", "forbidden": ["d"]})),
        list(json!({"name": "All", "configurations": "all", "forbidden": ["a", "b"]})),
        list(json!({"name": "Own", "configurations": [1], "forbidden": ["a"]})),
    ]}));
    for (text, site, name) in [
        ("a", "shop", "Own"),
        ("b", "shop", "All"),
        ("c", "shop", "Named"),
        ("d", "shop", "Shop"),
        ("d", "blog", "Named"),
    ] {
        let context = further(&[2]).with_site(site);
        let rejection = policy
            .check_terms(&context, Stage::Answer, text)
            .unwrap_err();
        assert_eq!(rejection.list(), Some(name), "{text}");
    }
}

#[tokio::test]
async fn only_rules_bound_to_a_configuration_need_a_context_or_a_default() {
    let refused = Some("guardrail_bad_request");
    for (lists, filters, code) in [
        (json!("all"), json!("all"), BLOCKED),
        (json!([1]), json!("all"), refused),
        (json!("all"), json!([1]), refused),
    ] {
        let policy: Policy = serde_json::from_value(json!({
            "configurations": [{"uid": 1}],
            "term_lists": [{"name": "a", "configurations": lists, "forbidden": ["cheap"]}],
            "filters": [{"name": "a", "configurations": filters, "find": ["email"]}],
        }))
        .unwrap();
        let ad_hoc = policy.check_terms(&ProviderCallContext::new(), Stage::Answer, "cheap");
        assert_eq!(ad_hoc.is_err(), lists == "all");
        let world = World::new(policy);
        world.provider.says([Chat.whole("so cheap")]);
        assert_eq!(world.send(Chat.ask("Hi", false)).await.code(), code);
    }
}

#[test]
fn a_filter_that_cannot_work_is_an_error() {
    let order = json!([{"name": "order", "regex": "ORD-[0-9]+"}]);
    for (keys, words) in [
        (
            json!({"find": ["emial"]}),
            "filters.0.find.0: the filter \"Customers\" names the unknown kind `emial`; did you mean `email`?",
        ),
        (
            json!({"find": ["orders"], "patterns": order}),
            "did you mean `order`?",
        ),
        (json!({"find": ["zzz"]}), "one of secret, hidden-text"),
        (json!({}), "finds nothing"),
        (json!({"find": [], "patterns": order}), "finds nothing"),
        (
            json!({"patterns": [{"name": "a", "regex": "("}]}),
            "not a valid regex",
        ),
        (
            json!({"patterns": [{"name": "a\"b", "regex": "a"}], "action": "placeholder"}),
            "a placeholder begins with",
        ),
        (
            json!({"find": ["email"], "action": "placeholders"}),
            "did you mean `placeholder`?",
        ),
        (
            json!({"find": ["email"], "turns": "last"}),
            "did you mean `latest`?",
        ),
        (
            json!({"find": ["email"], "configurations": []}),
            "names no configuration",
        ),
        (
            json!({"find": ["email"], "configurations": "*"}),
            "\"all\" or uids",
        ),
        (
            json!({"find": ["email"], "name": " "}),
            "a filter needs a name",
        ),
        (
            json!({"find": ["email"], "language": "German"}),
            "no language code",
        ),
    ] {
        let error = with_filter(keys, json!({})).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let error = with_filter(json!({"find": ["email"]}), json!({"key_env": "a key"})).unwrap_err();
    assert!(error.to_string().contains("not the key itself"), "{error}");
}

#[test]
fn a_filters_setting_without_effect_is_a_warning() {
    // Cargo sets this variable to a value that is long enough.
    let redaction = json!({"key_env": "CARGO_MANIFEST_PATH", "pii": ["iban"], "patterns": [{"name": "ticket", "regex": "TCK-[0-9]+"}]});
    let order = json!([{"name": "order", "regex": "ORD-[0-9]+"}]);
    for (keys, words) in [
        (
            json!({"find": ["Email", "us_ssn", "secret", "hidden-text", "ticket"]}),
            "",
        ),
        (
            json!({"find": null, "patterns": order, "action": "placeholder", "restore_tools": ["crm_*"]}),
            "",
        ),
        (
            json!({"action": "block", "turns": "latest", "allowed": ["*@example.org"]}),
            "",
        ),
        (
            json!({"patterns": order}),
            "does not search for its pattern \"order\"",
        ),
        (
            json!({"find": null, "patterns": [{"name": "order", "regex": "/a/i"}]}),
            "slashes",
        ),
        (json!({"restore_tools": []}), "restores nothing"),
        (json!({"turns": "latest"}), "every turn all the same"),
        (
            json!({"turns": "latest", "action": "block", "applies_to": "answers"}),
            "`turns` means nothing",
        ),
        (
            json!({"action": "placeholder", "applies_to": "answers"}),
            "only masks",
        ),
        (
            json!({"action": "retry", "applies_to": "prompts"}),
            "`retry` means nothing",
        ),
        (json!({"allowed": ["@example.org"]}), "\"*@example.org\""),
        (json!({"allowed": ["*"]}), "every value"),
        (
            json!({"find": ["iban", "secret"], "allowed": ["a"]}),
            "masked in every call",
        ),
        (json!({"configurations": [1, 7]}), "do not exist: [7]"),
    ] {
        let keys = merged(json!({"find": ["email"]}), keys);
        let warnings = with_filter(keys, redaction.clone()).unwrap().warnings();
        assert!(
            warnings.len() == usize::from(!words.is_empty())
                && warnings.iter().all(|it| it.to_string().contains(words)),
            "{words}: {warnings:?}"
        );
    }
}

#[test]
fn placeholders_without_a_good_key_draw_a_warning() {
    for (redaction, words) in [
        (json!({}), "`key_env` under [redaction]"),
        (
            json!({"key_env": "GUARDRAILS_TEST_UNSET"}),
            "GUARDRAILS_TEST_UNSET is not set",
        ),
        (
            json!({"key_env": "CARGO_PKG_VERSION_MAJOR"}),
            "could be guessed",
        ),
    ] {
        let warnings = |action| {
            let keys = json!({"find": ["email"], "action": action});
            with_filter(keys, redaction.clone()).unwrap().warnings()
        };
        assert!(warnings("placeholder")[0].to_string().contains(words));
        assert_eq!(warnings("mask"), []);
    }
}
