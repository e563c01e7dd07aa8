//! Term files and policies as people save them.

use tower_guardrails::{Policy, PolicyError, ProviderCallContext, Stage};

const TERMS: [&str; 4] = ["cheap", "günstig", "#ad", "best, price"];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

fn load(name: &str, content: &[u8]) -> Result<Policy, PolicyError> {
    let folder = tempfile::tempdir().unwrap();
    let policy = format!(
        "default_configuration = 1\r\nconfigurations = [{{uid = 1}}]\r\nterm_lists = [{{name = 'a', configurations = [1], forbidden_file = '{name}'}}]"
    );
    std::fs::write(
        folder.path().join("policy.toml"),
        utf16(&policy, u16::to_le_bytes),
    )
    .unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    Policy::load(folder.path().join("policy.toml"))
}

fn found(policy: &Policy) -> Vec<String> {
    let text = "cheap; GÜNSTIG; #ad; best, price; term; why; legal; Banned words; # note; sep=;";
    policy
        .check_terms(&ProviderCallContext::new(), Stage::Answer, text)
        .unwrap_err()
        .terms()
        .to_vec()
}

#[test]
fn every_form_gives_the_same_terms() {
    let plain = "# note\ncheap\n\n  günstig\u{a0}\n#\n#ad\ncheap\nbest, price\t";
    let texts = [
        ("a.txt", plain),
        (
            "a",
            "\u{feff}cheap\r\ngünstig\r\n#ad\r\n\"best, price\"\r\n",
        ),
        ("mac.txt", "cheap\rgünstig\r#ad\rbest, price"),
        (
            "export.txt",
            "Term\tWhy\ncheap\tlegal\ngünstig\t\n#ad\t\n\"best, price\"\tlegal",
        ),
        (
            "a.csv",
            "cheap\ngünstig\n# note, with a comma\n#ad\n\"best, price\"\n",
        ),
        (
            "a.csv",
            "\"Term\"\n\"cheap\"\n\"günstig\"\n\"\"\n\"#ad\"\n\"best, price\"",
        ),
        ("a.csv", "term;\ncheap;\ngünstig;\n;\n#ad;\nbest, price;\n"),
        ("a.csv", ",cheap\n,günstig\n,#ad\n,\"best, price\"\n"),
        (
            "a.csv",
            "Banned words,\n,\nterm,\ncheap,\ngünstig,\n#ad,\n\"best, price\",\n",
        ),
        (
            "a.CSV",
            "Banned words, 2026\r\n\r\nWhy; TERM \r\nlegal, really;cheap\r\n;günstig\r\n;\r\n;#ad\r\nWhy;Term\r\nx;best, price\r\n",
        ),
        (
            "a.csv",
            "sep=,\nterm,why\ncheap,\"legal;\ntone\"\ngünstig\n#ad,\n\"best, price\",legal,more\n",
        ),
        (
            "a.csv",
            "why, term\nlegal, cheap\nlegal, \"günstig\"\nlegal, #ad\nlegal,\"best, price\"\n",
        ),
        (
            "a.csv",
            "term\twhy\ncheap\ta;b\ngünstig\tb\n#ad\tc\nbest, price\td\n",
        ),
        (
            "csv.txt",
            "why,Term\na,cheap\nb,günstig\nc,#ad\nd,\"best, price\"",
        ),
        ("a.tsv", "cheap\ngünstig\n#ad\nbest, price\n"),
        (
            "a.tsv",
            "why;term\na;cheap\nb;günstig\nc;#ad\nd;best, price\n",
        ),
    ];
    let encoded = [u16::to_le_bytes, u16::to_be_bytes].map(|bytes| ("a.txt", utf16(plain, bytes)));
    for (name, content) in texts
        .map(|(name, text)| (name, text.as_bytes().to_vec()))
        .into_iter()
        .chain(encoded)
    {
        let case = String::from_utf8_lossy(&content);
        assert_eq!(
            found(&load(name, &content).unwrap_or_else(|error| panic!("{error}: {case}"))),
            TERMS,
            "{case}"
        );
    }
}

#[test]
fn rows_above_a_single_columns_header_stay_terms_with_a_warning() {
    let policy = load("a.csv", b"Banned words\nTerm\ncheap").unwrap();
    assert_eq!(found(&policy), ["Banned words", "cheap"]);
    assert!(
        policy.warnings()[0]
            .to_string()
            .contains("a.csv:1: rows above")
    );
}

#[test]
fn a_file_that_may_ban_less_than_it_seems_gives_a_warning() {
    for (name, content, words) in [
        ("a.csv", "term,why\n,legal", "a.csv: holds no terms"),
        (
            "a.csv",
            "id,term\n1,cheap\nrare",
            "a.csv:3: this row ends before",
        ),
        (
            "a.txt",
            "rare\ncheap # why",
            "a.txt:2: the term \"cheap # why\" is searched exactly",
        ),
        ("a.md", "- cheap", "remove the bullet"),
        ("a.json", "[\"cheap\"]", "without JSON's quotes"),
    ] {
        let warnings = load(name, content.as_bytes()).unwrap().warnings();
        assert!(
            warnings.len() == 1 && warnings[0].to_string().contains(words),
            "{warnings:?}"
        );
    }
}

#[test]
fn an_ambiguous_or_unreadable_file_names_the_cause() {
    for (name, content, line, words) in [
        (
            "a.txt",
            &b"cheap\ng\xfcnstig"[..],
            Some(2),
            "save the file as UTF-8",
        ),
        (
            "a.txt",
            b"c\0h\0e\0a\0p\0",
            Some(1),
            "save the file as UTF-8",
        ),
        ("a.txt", b"{\\rtf1\\ansi cheap}", None, "plain text"),
        ("a.csv", b"term,term\ncheap,rare", Some(1), "two columns"),
        ("a.txt", b"\r\n", None, "is empty"),
        ("a.txt", b"cheap\n\n*", Some(3), "nothing to match"),
        (
            "a.txt",
            b"cheap\tlegal\nrare\ttone",
            Some(1),
            "none is headed `term`",
        ),
        (
            "a.csv",
            b"word;why\ncheap;legal",
            Some(1),
            "none is headed `term`",
        ),
        (
            "a.csv",
            b"term\ncheap\n\nbest, price",
            Some(4),
            "double quotes",
        ),
        (
            "a.csv",
            b"term,why\ncheap,\"legal\nrare,tone",
            Some(2),
            "never closed",
        ),
        (
            "a.csv",
            b"term,why\n\"cheap\nrare\",tone",
            Some(2),
            "several lines",
        ),
    ] {
        let error = load(name, content).unwrap_err();
        assert!(
            error.file().unwrap().ends_with(name)
                && error.line() == line
                && error.to_string().contains(words),
            "{error}"
        );
    }
}
