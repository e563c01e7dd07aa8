//! Reading, validating and reloading a policy.

use std::fs;

use serde_json::json;
use tower_guardrails::{Policy, ProviderCallContext, RejectionCode, Stage};

use crate::support::further;

const BASE: &str = "default_configuration = 1\n[[configurations]]\nuid = 1\n";
const LIST: &str = "[[term_lists]]\nname = 'Brand'\nconfigurations = [1]\n";

#[test]
fn a_fault_names_its_line_and_its_fix() {
    let list = |rest: &str| format!("{BASE}{LIST}{rest}");
    let pattern = |regex: &str| {
        format!("{BASE}[redaction]\npatterns = [\n{{ name = 'own', regex = '{regex}' }}]")
    };
    for (text, line, words) in [
        (
            list("forbiden = ['x']"),
            7,
            "unknown key `forbiden`; did you mean `forbidden`?",
        ),
        (list("action = 'blok'"), 7, "did you mean `block`?"),
        (
            list("action = 'zzz'"),
            7,
            "expected one of `block`, `retry`",
        ),
        (list("forbidden = 'x'"), 7, "in brackets"),
        (list("conceal = 'true'"), 7, "without quotes"),
        (format!("```toml\n{BASE}```"), 1, "Markdown fence"),
        (list("forbidden = [“x”]"), 7, "straight quotes"),
        (
            list("forbidden_file = \"C:\\lists\\a.txt\""),
            7,
            "single quotes",
        ),
        (
            list("forbidden = [\n'x',\n' * ',\n]"),
            9,
            "nothing to match",
        ),
        (list("forbidden = ['']"), 7, "nothing to match"),
        (
            list(&format!("forbidden = ['{}']", "x".repeat(1025))),
            7,
            "longer than 1024",
        ),
        (
            list("forbidden = ['x']\nrequired = ['X']"),
            8,
            "both forbids and requires",
        ),
        (
            list("forbidden = ['disc*']\nrequired = ['no discount']"),
            8,
            "both forbids and requires",
        ),
        (list("language = 'german'"), 7, "no language code"),
        (list("language = 'de,en'"), 7, "no language code"),
        (list("pass_through = []"), 7, "top of the file"),
        (
            format!("{BASE}[term_lists]\nname = 'a'"),
            4,
            "double brackets",
        ),
        (list(LIST), 8, "two lists are named"),
        (
            format!("{BASE}[[term_lists]]\nname = 'a'\nconfigurations = []"),
            6,
            "names no configuration",
        ),
        (
            format!("{BASE}[[term_lists]]\nconfigurations = [1]"),
            4,
            "missing key `name`",
        ),
        (
            format!("{BASE}[[configurations]]\nuid = 1"),
            5,
            "two configurations",
        ),
        (
            format!("{BASE}provider = 'inhous'\n[providers.inhouse]\nurl = 'http://a'"),
            4,
            "did you mean `inhouse`?",
        ),
        (format!("{BASE}skip = ['term-list']"), 4, "is mandatory"),
        (
            format!("{BASE}judge = {{ mode = 'block', timeout_secs = 21 }}"),
            4,
            "from 1 to 20",
        ),
        (format!("{BASE}[sites]\nshop = 2"), 5, "no configuration 2"),
        (
            format!("{BASE}[providers.a]\nurl = 'localhost:80'"),
            5,
            "no base URL",
        ),
        (format!("{BASE}[limits]\nidle_secs = 0"), 5, "1 or more"),
        (format!("{BASE}[limits]\nmemory_bytes = 0"), 5, "1 or more"),
        (
            "\ndefault_configuration = 5".to_owned(),
            2,
            "no configuration 5",
        ),
        (
            "pass_through = ['v1/files']".to_owned(),
            1,
            "begin it with `/`",
        ),
        (pattern("("), 6, "not a valid regex: unclosed group"),
        (pattern("^(|)$"), 6, "nothing but the empty string"),
        (pattern("[ab]*a[ab]{30}"), 6, "too large"),
    ] {
        let error = Policy::from_toml(&text).unwrap_err();
        assert!(
            error.line() == Some(line) && error.to_string().contains(words),
            "{error}"
        );
    }
    for empty in ["", " \n", "# soon\n"] {
        assert!(
            Policy::from_toml(empty)
                .unwrap_err()
                .to_string()
                .contains("is empty")
        );
    }
    let error =
        serde_json::from_value::<Policy>(json!({"configurations": [{"uid": 0}]})).unwrap_err();
    assert!(
        error.to_string().starts_with("configurations.0.uid: "),
        "{error}"
    );
    assert!(serde_json::from_value::<Policy>(json!({})).is_err());
}

#[test]
fn what_is_only_a_warning() {
    let judge = |keys: &str| {
        format!(
            "{BASE}judge = {{ mode = 'Block', tags = ['A'], {keys} }}\n[[rule_sets]]\nname = 'a'\ntags = ['a']\nrules = ['b']\n"
        )
    };
    let judging = "[[configurations]]\nuid = 9\nprovider = 'p'\nmodel = 'm'\n[providers.p]\nurl = 'http://a'\n";
    for (text, words) in [
        (
            format!("{BASE}[[term_lists]]\nname = 'a'\nconfigurations = [7]\nforbidden = ['x']"),
            "applies to nothing",
        ),
        (format!("{BASE}{LIST}"), "no forbidden or required terms"),
        (
            format!("{BASE}{LIST}forbidden = ['cheap']\nallowed = ['Cheap']"),
            "voids its ban",
        ),
        (
            format!("{BASE}{LIST}forbidden = ['disc', '*cheap*']\nrequired = ['disc*']"),
            "only at the end",
        ),
        (
            format!(
                "{BASE}{LIST}forbidden = ['terms']\n{}required = ['terms apply']",
                LIST.replace("Brand", "Legal")
            ),
            "which the list \"Brand\" forbids",
        ),
        (format!("{BASE}enabled = false"), "is disabled"),
        (
            format!("{BASE}[limits]\nmemory_bytes = 40_000_000"),
            "below `answer_bytes`",
        ),
        (
            format!("{BASE}skip = ['provider-content-filtr', 'own']"),
            "did you mean",
        ),
        (judge("configuration = 9"), "configuration 9 does not exist"),
        (
            judge("configuration = 9") + judging + "trust_zone = 'External_EU'",
            "zone external-eu is less trusted than local",
        ),
        (
            format!("{BASE}{judging}api_key_env = 'GUARDRAILS_TEST_UNSET'"),
            "GUARDRAILS_TEST_UNSET is not set",
        ),
    ] {
        let warnings = Policy::from_toml(&text).unwrap().warnings();
        assert!(
            warnings.len() == 1
                && warnings[0].line().is_some()
                && warnings[0].to_string().contains(words),
            "{warnings:?}"
        );
    }
}

#[test]
fn the_example_and_the_first_releases_files_load() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    assert_eq!(
        Policy::load(root.join("examples/policy.toml"))
            .unwrap()
            .warnings(),
        []
    );
    let policy = Policy::load(root.join("tests/fixtures/policy-v1/policy.toml")).unwrap();
    let context = ProviderCallContext::new()
        .with_site("shop")
        .with_language("de");
    let rejection = policy
        .check_terms(
            &context,
            Stage::Answer,
            &"billig, gratis, rabatte, kein schnäppchen. ".repeat(10),
        )
        .unwrap_err();
    assert_eq!(
        (rejection.terms().join(" "), rejection.missing().join(" ")),
        ("rabatt* billig gratis".into(), "AGB Impressum".into())
    );
    assert_eq!(policy.mask("TCK-12345678 a@b.example"), "*** ***");
}

#[tokio::test]
async fn a_reload_never_lifts_a_ban_by_accident() {
    let folder = tempfile::tempdir().unwrap();
    let [file, terms] = ["policy.toml", "terms.txt"].map(|name| folder.path().join(name));
    fs::write(
        &file,
        format!(
            "{BASE}[[configurations]]\nuid = 2\n{}forbidden_file = 'terms.txt'",
            LIST.replace("[1]", "[2]")
        ),
    )
    .unwrap();
    assert_eq!(Policy::load(&file).unwrap_err().file(), Some(&*terms));
    fs::write(&terms, "# none yet").unwrap();
    let policy = Policy::load(&file).unwrap();
    assert_eq!(policy.files(), [file.clone(), terms.clone()]);

    let (blocked, not_checked) = (
        Some(RejectionCode::Blocked),
        Some(RejectionCode::NotChecked),
    );
    for (path, content, succeeds, code) in [
        (&terms, Some("cheap"), true, blocked),
        (&terms, Some(""), false, not_checked),
        (&terms, None, false, not_checked),
        (&terms, Some("rare"), true, None),
        (&file, Some("[[["), false, None),
        (&terms, Some("cheap"), false, blocked),
        (&file, Some(""), false, blocked),
        (&file, Some(BASE), true, None),
    ] {
        content
            .map_or_else(|| fs::remove_file(path), |content| fs::write(path, content))
            .unwrap();
        assert_eq!(
            policy.clone().reload().await.is_ok(),
            succeeds,
            "{content:?}"
        );
        let check = |named| {
            policy
                .check_terms(&further(named), Stage::Answer, "cheap")
                .err()
                .map(|rejection| rejection.code())
        };
        assert_eq!((check(&[2]), check(&[])), (code, None), "{content:?}");
    }
}
