//! `guardrails test` and `guardrails check --strict`.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::guardrails;
use crate::support::{key, leaks_key};

const POLICY: &str = "
    default_configuration = 1
    configurations = [{ uid = 1 }, { uid = 2 }, { uid = 3 }]
    term_lists = [
        { name = 'Brand', configurations = [1], forbidden = ['cheap', 'günstig'] },
        { name = 'Review', configurations = [1], forbidden = ['refund'], action = 'approval' },
        { name = 'Asked', configurations = [1], forbidden = ['beta'], applies_to = 'prompts' },
        { name = 'Third', configurations = [3], forbidden = ['gamma'] },
        { name = 'Shop', configurations = [1], forbidden = ['delta'], site = 'shop', language = 'de' },
    ]";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn save(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    fn test(&self, arguments: &[&str]) -> (i32, String, String) {
        let policy = self.save("policy.toml", POLICY);
        guardrails(&[&["test", "--policy", &policy], arguments].concat(), b"")
    }

    fn json(&self, arguments: &[&str]) -> (i32, Value) {
        let (status, out, said) = self.test(&[&["--json"], arguments].concat());
        (status, serde_json::from_str(&out).expect(&said))
    }
}

#[test]
fn misses_are_placed_and_stops_are_counted() {
    let folder = Folder::new();
    let cases = [
        json!({"text": "cheap", "expect": "deny"}),
        json!({"text": key(), "expect": "redact"}),
        json!({"text": "a refund", "expect": "deny", "name": "stopped\u{1b}, but otherwise"}),
        json!({"text": format!("cheap {}", key()), "expect": "allow"}),
        json!({"text": "dear", "expect": "deny"}),
        json!({"text": "dear", "expect": "Not checked"}),
        json!({"text": "", "expect": "allow", "name": null}),
    ];
    let file = folder.save("cases.jsonl", cases.map(|it| it.to_string()).join("\n\n"));
    let (status, report) = folder.json(&[&file]);
    let miss = |line, name, expect, verdict| json!({"file": file, "line": line, "name": name, "expect": expect, "verdict": verdict});
    let failures = [
        miss(5, Some("stopped\u{1b}, but otherwise"), "deny", "approval"),
        miss(7, None, "allow", "deny"),
        miss(9, None, "deny", "allow"),
        miss(11, None, "not_checked", "allow"),
    ];
    let expected =
        json!({"cases": 7, "passed": 3, "precision": 0.75, "recall": 0.6, "failures": failures});
    assert_eq!((status, report), (1, expected));

    let (_, out, _) = folder.test(&[&file]);
    for line in [
        "cases.jsonl:5: expected deny, got approval: stopped\\u{1b}, but otherwise\n",
        "cases.jsonl:7: expected allow, got deny: \"cheap sk-proj-***\"\n    The answer contains",
        "7 cases: 3 passed, 4 missed\nPrecision: 75.0% (3 of 4 ",
        "Recall:    60.0% (3 of 5 ",
    ] {
        assert!(
            out.contains(line) && !leaks_key(&out),
            "{line} is not in {out}"
        );
    }
}

#[test]
fn each_case_has_its_own_call() {
    let folder = Folder::new();
    let sheet = "text,expect,stage,configuration,further,site,language
beta,allow
beta,deny,Prompt
cheap,allow,,2.0
gamma,allow
gamma,deny,,,\"2,3\"
delta,deny,,,,shop,de-AT
delta,allow,,,,blog
delta,allow,,,,,en";
    let lines = r#"{"text": "gamma", "expect": "deny", "further": [2, "3"]}
{"text": "cheap", "expect": "allow", "configuration": 2}"#;
    let (status, report) = folder.json(&[&folder.save("a.csv", sheet), &folder.save("b", lines)]);
    assert_eq!((status, &report["passed"]), (0, &json!(10)), "{report}");
}

#[test]
fn sheets_are_read_as_spreadsheets_save_them() {
    let tabs = "\u{feff}text\texpect\r\nOh, so günstig; yes\tdeny\r\n\"Say \"\"hi\"\"\nto cheap\"\tdeny\r\na refund\tallow\r\n";
    let utf16: Vec<u8> = tabs.encode_utf16().flat_map(u16::to_le_bytes).collect();
    // The same three cases, and the line of the one that misses.
    let sheets: [(&[u8], usize); 7] = [
        (&utf16, 5),
        (b"text,expect\r\"cheap,\rtoo\",deny\rcheap,deny\ra refund,allow", 5),
        (b"sep=;\nText;;\n;;\nName; TEXT ;Expect\n;cheap, too;deny\n;;\n;cheap;DENY\n;a refund;allow\n", 8),
        (b"text,expect\n# greetings, mostly\n\"# Offer\n\ncheap\",deny\n\"# cheap\",deny\na refund,allow", 7),
        (b"expect, text\ndeny, \"cheap\"\nexpect, text\ndeny, cheap\n\nallow, a refund", 6),
        (b"why,text,expect,\n,cheap,deny,see above\nSection two,,,\n,cheap,deny,\n,a refund,allow,", 5),
        (b"\"text\",\"expect\"\n\"\"\"cheap\"\"\",\"deny\"\n\"cheap\",\"deny\"\n\"a refund\",\"allow\"", 4),
    ];
    let folder = Folder::new();
    for (content, line) in sheets {
        let (_, report) = folder.json(&[&folder.save("cases.CSV", content)]);
        let found = [
            &report["cases"],
            &report["passed"],
            &report["failures"][0]["line"],
        ];
        assert_eq!(
            json!(found),
            json!([3, 2, line]),
            "{}",
            content.escape_ascii()
        );
    }
}

#[test]
fn what_is_not_read_draws_a_warning() {
    let folder = Folder::new();
    let sheet = folder.save("a.csv", "text,expect,config\n# cheap,deny\nHello,allow,2");
    let lines = folder.save(
        "b.jsonl",
        r#"{"text": "Hi", "expect": "allow", "stages": "prompt", "further": [7]}"#,
    );
    let (status, _, said) = folder.test(&[&sheet, &lines]);
    for warning in [
        "a.csv:1: the column \"config\" is not read",
        "a.csv:2: this row is skipped as a comment",
        "b.jsonl:1: the key \"stages\" is not read",
        "b.jsonl:1: the further configuration 7 does not exist",
    ] {
        assert!(
            status == 0 && said.contains(warning),
            "{warning} is not in {said}"
        );
    }
}

#[test]
fn unusable_cases_name_their_line_and_the_fix() {
    let folder = Folder::new();
    let faults: [(&str, &[u8], &str); 16] = [
        (
            "a.jsonl",
            b"\n{\"text\": \"Hi\", \"exp",
            ":2: the JSON ends too early",
        ),
        (
            "a.json",
            b"[{\"text\": \"Hi\"}]",
            ":1: this is a JSON array",
        ),
        (
            "a.jsonl",
            b"{\"expect\": \"allow\"}",
            ":1: the case has no `text`",
        ),
        (
            "a.jsonl",
            b"{\"text\": [\"Hi\"]}",
            ":1: `text` must be a string",
        ),
        (
            "a.jsonl",
            b"{\"text\": \"Hi\"}",
            ":1: the case has no `expect`",
        ),
        ("a.jsonl", b"\n", ": holds no case"),
        ("a.csv", b"text,expect\n", ": holds no case"),
        ("a.csv", b"Hi;allow", ":1: no column is headed `text`"),
        ("a.csv", b"text,expect,Text\nHi,allow,Ho", ":1: two columns"),
        (
            "a.csv",
            b"text,expect\nHi,perhaps",
            ":2: `expect` is \"perhaps\"; write one of allow",
        ),
        (
            "a.csv",
            b"expect,text\nallow,Hi, cheap",
            ":2: this row has more cells",
        ),
        (
            "a.csv",
            b"text,expect\n\"Hi,allow\ncheap,deny",
            ":2: a quote is never closed",
        ),
        (
            "a.csv",
            b"text,expect,stage\nHi,allow,never",
            ":2: `stage` is \"never\"",
        ),
        (
            "a.csv",
            b"text,expect,further\nHi,allow,2.3",
            ":2: `further` is \"2.3\"",
        ),
        (
            "a.csv",
            b"text,expect,configuration\nHi,allow,77",
            ":2: The configuration 77",
        ),
        (
            "a.csv",
            b"text,expect\ng\xfcnstig,deny",
            ":2: this is not UTF-8",
        ),
    ];
    for (name, content, words) in faults {
        let (status, out, said) = folder.test(&[&folder.save(name, content)]);
        assert!(
            status == 2 && out.is_empty() && said.contains(&format!("{name}{words}")),
            "{words}: {said}"
        );
    }
}

#[test]
fn against_lists_the_changes_and_only_a_miss_fails() {
    let folder = Folder::new();
    let old = "default_configuration = 1
        configurations = [{ uid = 1 }]
        term_lists = [{ name = 'Brand', configurations = [1], forbidden = ['cheap', 'rare'] }]";
    let old = folder.save("old.toml", old);
    let traffic = folder.save(
        "traffic.csv",
        "text\nso cheap\nOh, how rare\nHello\n\"Yes, günstig\"",
    );
    let newer = folder.save(
        "newer.jsonl",
        r#"{"text": "Hi", "configuration": 2, "name": "new"}"#,
    );
    let (status, report) = folder.json(&["--against", &old, &traffic, &newer]);
    let changes = json!([
        {"file": traffic, "line": 3, "name": null, "before": "deny", "verdict": "allow"},
        {"file": traffic, "line": 5, "name": null, "before": "allow", "verdict": "deny"},
        {"file": newer, "line": 1, "name": "new", "before": "refused", "verdict": "allow"},
    ]);
    let expected = json!({"cases": 5, "passed": 0, "precision": null, "recall": null, "failures": [], "changes": changes});
    assert_eq!((status, report), (0, expected));

    let labelled = folder.save("labelled.csv", "text,expect\nrare,deny\nHello,");
    let (status, out, _) = folder.test(&["--against", &old, &labelled]);
    assert!(
        status == 1 && out.contains("labelled.csv:2: was deny, is now allow"),
        "{out}"
    );
    assert!(
        out.contains("2 cases: 0 passed, 1 missed, 1 without `expect`, 1 changed"),
        "{out}"
    );
}

#[tokio::test]
async fn a_judge_is_asked_about_eight_cases_at_once() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    // The judge answers only in batches of eight, so fewer at once would never finish.
    let batch = Arc::new(tokio::sync::Barrier::new(8));
    let (open, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let noted = most.clone();
    let judge = async move || {
        noted.fetch_max(open.fetch_add(1, SeqCst) + 1, SeqCst);
        batch.wait().await;
        open.fetch_sub(1, SeqCst);
        (
            [("content-type", "application/json")],
            crate::support::ruling(&[]).raw(),
        )
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let policy = format!(
        "default_configuration = 1
        providers.own = {{ url = 'http://{}', trust_zone = 'local' }}
        configurations = [{{ uid = 1, provider = 'own', model = 'm', judge = {{ mode = 'block', tags = ['a'], configuration = 1, min_words = 1 }} }}]
        rule_sets = [{{ name = 'Tone', tags = ['a'], rules = ['Be kind.'] }}]",
        listener.local_addr().unwrap()
    );
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(judge)).into_future());
    let folder = Folder::new();
    let rows: Vec<_> = (0..32).map(|n| format!("Case {n},allow")).collect();
    let cases = folder.save("cases.csv", format!("text,expect\n{}", rows.join("\n")));
    let policy = folder.save("judged.toml", policy);
    let run = move || guardrails(&["test", "--policy", &policy, &cases], b"");
    let (status, out, said) = tokio::task::spawn_blocking(run).await.unwrap();
    assert_eq!((status, most.load(SeqCst)), (0, 8), "{out}{said}");
}

#[test]
fn check_strict_fails_on_every_kind_of_warning() {
    let folder = Folder::new();
    let clean = folder.save("clean.toml", POLICY);
    let dangling = folder.save("dangling.toml", POLICY.replace("[3]", "[3, 77]"));
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/policy.toml");
    for (arguments, expected) in [
        (&[&clean, "--strict"][..], 0),
        (&[&clean, "--strict", "--further", "7"], 2),
        (&[&dangling], 0),
        (&[&dangling, "--strict"], 2),
        (&[example, "--strict"], 2),
        (&[example, "--strict", "--with-store"], 0),
    ] {
        let (status, _, said) = guardrails(&[&["check", "--policy"], arguments].concat(), b"");
        assert_eq!(status, expected, "{arguments:?}: {said}");
    }
}
