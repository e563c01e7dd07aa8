//! What a policy's author is told about the slips that people make.

use serde_json::json;
use tower_guardrails::Policy;

const BASE: &str = "[[configurations]]\nuid = 1\n";
const LIST: &str = "[[term_lists]]\nname = 'Brand'\nconfigurations = [1]\n";

fn warnings(text: &str) -> Vec<String> {
    let policy = Policy::from_toml(text).unwrap_or_else(|error| panic!("{error}: {text}"));
    policy.warnings().iter().map(ToString::to_string).collect()
}

/// Each text gives one warning with these words, or none if there are no words.
fn assert_warnings(policy: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    for (written, words) in cases {
        let warnings = warnings(&policy(written));
        let fits = |it: &String| it.starts_with("line ") && it.contains(words);
        assert!(
            warnings.len() == usize::from(!words.is_empty()) && warnings.iter().all(fits),
            "{written}: {warnings:?}"
        );
    }
}

#[test]
fn patterns_in_another_notation() {
    assert_warnings(
        |regex| format!("[redaction]\npatterns = [{{ name = 'ticket', regex = {regex} }}]"),
        &[
            (
                r#""\bTCK-[0-9]+\b""#,
                "\"ticket\" holds a control character",
            ),
            ("'''\nTCK-[0-9]+\n'''", "control character"),
            ("'/TCK-[0-9]+/i'", "\"ticket\" searches for its slashes"),
            ("'/TCK-[0-9]+/'", "slashes"),
            (r"'TCK-\\d+'", "searches for a backslash"),
            ("'^TCK-[0-9]+$'", "whole text"),
            ("'TCK-*'", "any ending"),
            (r"'\bTCK-\d+\b'", ""),
            (r"'/home/\w+'", ""),
            ("'''(?x)\nTCK-\n[0-9]+'''", ""),
        ],
    );
}

#[test]
fn prefixes_that_pass_less_or_more_than_meant() {
    assert_warnings(
        |prefix| format!("pass_through = ['{prefix}']"),
        &[
            ("/v1/files/*", "wildcard"),
            ("/v1/files/{id}", "wildcard"),
            ("/v1/files?purpose=x", "no effect"),
            ("/v1/files, /v1/audio", "no effect"),
            ("/", "all that cannot be screened"),
            ("/v1/", "all that cannot be screened"),
            ("/v1/chat/completions", "does not lift"),
            ("/v1/files/", ""),
            ("/v1/responses", ""),
        ],
    );
}

#[test]
fn urls_that_lead_nowhere() {
    assert_warnings(
        |url| format!("[providers.main]\nurl = '{url}'"),
        &[
            ("http://a:114340", "\"main\" has the port \"114340\""),
            ("http://a:0", "cannot be"),
            ("http://a:port", "cannot be"),
            ("http://a:443", "https://"),
            (
                "https://a/v1/chat/completions/",
                "before `/chat/completions`",
            ),
            ("https://a/v1/messages", "whole endpoint"),
            ("http://a:11434/api", "would repeat"),
            ("https://a/v1beta", "would repeat"),
            ("https://a/api/v1", ""),
            ("http://[::1]:8080", ""),
            ("http://[::1]", ""),
        ],
    );
}

#[test]
fn lists_that_apply_otherwise_than_meant() {
    assert_warnings(
        |keys| format!("[sites]\nshop = 1\n{BASE}{LIST}{keys}"),
        &[
            ("forbidden = ['a']\nsite = 'shpo'", "did you mean `shop`?"),
            ("forbidden = ['a']\nsite = '*'", "name one site"),
            ("forbidden = ['a']\nsite = 'blog'", ""),
            (
                "forbidden = ['a']\nlanguage = 'jp'",
                "no known language code",
            ),
            ("forbidden = ['a']\nlanguage = 'deu'", ""),
            (
                "forbidden = ['a']\nstream = 'live'\naction = 'retry'",
                "holds streams",
            ),
            (
                "forbidden = ['a']\nturns = 'latest'",
                "`turns` means nothing",
            ),
            ("required = ['a']\nstream = 'live'", "holds streams"),
            ("forbidden = ['cheap, best price']", "each term on its own"),
            (
                "forbidden = ['• cheap', '• rare']",
                "(1 more); remove the bullet",
            ),
            ("forbidden = ['''\ncheap\nrare''']", "line break"),
            ("forbidden = [\"\\bcheap\\b\"]", "control character"),
            ("forbidden = ['brand.txt']", "`forbidden_file`"),
            ("required = ['Prices may change, terms apply.']", ""),
            (
                "forbidden = ['ｃｈｅａｐ']\nallowed = ['cheap*']",
                "voids its ban",
            ),
            ("forbidden = ['cheap*']\nallowed = ['cheap']", ""),
        ],
    );
    assert_warnings(
        |language| {
            let other = LIST.replace("Brand", "Legal");
            format!(
                "{BASE}{LIST}forbidden = ['a']\nlanguage = 'de'\n{other}required = ['a']\nlanguage = '{language}'"
            )
        },
        &[("de-AT", "forbids"), ("ger", "forbids"), ("en", "")],
    );
}

#[test]
fn other_settings_without_their_effect() {
    assert_warnings(
        |keys| format!("{BASE}{keys}"),
        &[
            (
                "skip = ['content_filter']",
                "did you mean `provider-content-filter`?",
            ),
            ("skip = ['term_lists']", "cannot be skipped"),
            ("skip = ['provider-content-filter', 'own']", ""),
            ("enabled = false\n[sites]\nshop = 1", "are refused"),
            ("[sites]\n'*.example' = 1", "as it is written"),
            ("[sites]\ndefault_configuration = 1", "top of the file"),
            (
                "[[rule_sets]]\nname = 'a'\ntags = []\nrules = ['b']",
                "no `tags`",
            ),
            (
                "[[rule_sets]]\nname = 'a'\ntags = ['a, b']\nrules = ['b']",
                "a single tag",
            ),
            ("[limits]\nrequest_bytes = 32", "write 33554432"),
            ("[limits]\nkeep_alive_secs = 30000", "counts seconds"),
            ("[limits]\nanswer_bytes = 1073741824", ""),
        ],
    );
    assert_warnings(
        |tags| {
            format!(
                "{BASE}provider = 'p'\nmodel = 'm'\njudge = {{ mode = 'block', configuration = 1, tags = {tags} }}\n\
                 [providers.p]\nurl = 'http://a'\ntrust_zone = 'local'\n\
                 [[rule_sets]]\nname = 'a'\ntags = ['tone', 'legal']\nrules = ['b']"
            )
        },
        &[
            (
                "['tone', 'leagl']",
                "selects no rule set; did you mean `legal`?",
            ),
            ("['Tone']", ""),
        ],
    );
}

#[test]
fn a_value_of_the_wrong_type_is_named_in_the_policys_words() {
    for (text, words) in [
        (
            "default_configuration = 'chat'",
            "`default_configuration` takes a whole number, not a text",
        ),
        (
            "[limits]\nidle_secs = -1",
            "`idle_secs` takes a whole number from 0",
        ),
        ("[limits]\nidle_secs = 1.5", "not a number with a point"),
        (
            "[limits]\nrequest_bytes = '32MB'",
            "without quotes or a unit",
        ),
        ("[limits]\nrequest_bytes = 32MB", "without a unit"),
        ("[[configurations]]\nuid = 1\nenabled = no", "true or false"),
        ("[sites]\nshop.example = 1", "dots in quotes"),
        ("[configurations.chat]\nuid = 1", "double brackets"),
        ("[providers]\nurl = 'http://a'", "[providers.main]"),
        ("[[limits]]\nidle_secs = 1", "single brackets"),
        ("[[providers]]\nurl = 'http://a'", "[providers.main]"),
        (
            "[providers]\nmain = 'http://a'",
            "`main` takes a table, not a text",
        ),
        (
            "[[configurations]]\nuid = 1\njudge = true",
            "`judge` takes a table",
        ),
        (
            "[[configurations]]\nuid = 1\nmodel = ['a']",
            "`model` takes a text, not a list",
        ),
        ("[redaction]\npatterns = ['a+']", "`patterns` takes a table"),
        ("[redaction]\npii = true", "`pii` takes a list"),
        ("limits:\n  idle_secs: 1", "a policy is TOML"),
    ] {
        let error = Policy::from_toml(text).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let error = serde_json::from_value::<Policy>(json!({"limits": 5})).unwrap_err();
    assert!(
        error.to_string().contains("takes a table, not a number"),
        "{error}"
    );
    let error = serde_json::from_str::<Policy>("{\n\"limit\": {}}").unwrap_err();
    assert!(
        error.line() == 2 && error.to_string().contains("did you mean `limits`?"),
        "{error}"
    );
}
