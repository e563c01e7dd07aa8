//! Term files and policies as people save them.

use serde_json::json;
use tower_guardrails::{Policy, PolicyError, ProviderCallContext, Stage};

use crate::support::one_list;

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
fn a_list_typed_as_prose_draws_a_warning_and_keeps_its_bans() {
    for (fix, lines) in [
        (
            "bullet",
            &[
                "• cheap",
                "•cheap",
                "+ cheap",
                "> cheap",
                "– cheap",
                "\u{f0b7} cheap",
                "\u{200b}- cheap",
                "  - 'cheap'",
            ][..],
        ),
        ("dash", &["-cheap"]),
        (
            "number",
            &[
                "1. cheap",
                "1.cheap",
                "12) cheap",
                "(1) cheap",
                "1 - cheap",
                "1.2. cheap",
                "a) cheap",
                "iv. cheap",
                "①cheap",
            ],
        ),
        (
            "quotes",
            &[
                "'cheap'",
                "“cheap”",
                "„cheap“",
                "«cheap»",
                "`cheap`",
                "「cheap」",
                "\"cheap",
                "'cheap',",
            ],
        ),
        (
            "commas",
            &[
                "cheap, rare",
                "cheap;rare",
                "cheap,",
                "cheap | rare",
                "cheap / rare",
                "割引、激安",
            ],
        ),
        (
            "JSON",
            &[
                "\"cheap\",",
                "\"cheap\", \"rare\"",
                "['cheap']",
                "forbidden: [cheap, rare]",
                "{\"a\": \"cheap\"}",
            ],
        ),
        (
            "Markdown",
            &[
                "**cheap**",
                "_cheap_",
                "| cheap | why |",
                "[ ] cheap",
                "[cheap](x)",
                "<li>cheap</li>",
            ],
        ),
        (
            "regular expression",
            &["/cheap/i", "\\bcheap\\b", "cheap.*"],
        ),
        (
            "comment",
            &[
                "cheap (legal)",
                "cheap - legal",
                "cheap: legal",
                "cheap // legal",
            ],
        ),
        ("line break", &["cheap\u{2028}rare", "cheap\u{b}rare"]),
        ("control", &["cheap\u{1a}"]),
        ("encoding", &["gÃ¼nstig"]),
    ] {
        for line in lines {
            let policy = load("a.txt", format!("# Banned\n\n{line}\n").as_bytes()).unwrap();
            let warnings = format!("{:?}", policy.warnings());
            assert!(
                warnings.contains("a.txt:3: the term") && warnings.contains(fix),
                "{line}: {warnings}"
            );
            let checked = policy.check_terms(&ProviderCallContext::new(), Stage::Answer, line);
            assert!(checked.is_err(), "{line}");
        }
    }
    let counted = load("a.csv", b"1 cheap\n2 rare").unwrap().warnings();
    assert!(
        counted[0]
            .to_string()
            .contains("(1 more); remove the number")
    );
}

#[test]
fn punctuation_that_is_meant_draws_no_warning() {
    let terms = "C#\nC++\n.NET\n#ad\n'tis\no’clock\nf*ck\n1,000\n1.5 percent\n9-to-5\n100 percent\n24/7\nInc.\n[INST]\n\
                 che\u{ad}ap\n\"Acme, Inc.\"\n\"1. FC Köln\"\nsale*\nhttps://a.example\nNÃO";
    assert_eq!(load("a.txt", terms.as_bytes()).unwrap().warnings(), []);
    assert_eq!(
        load("a.csv", b"term,why\n\"Acme, Inc.\",a")
            .unwrap()
            .warnings(),
        []
    );
}

#[test]
fn an_exception_that_voids_a_ban_from_a_file_gives_a_warning() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "rare\nCheap").unwrap();
    let policy = one_list(json!({"forbidden_file": file.path(), "allowed": ["cheap"]}));
    assert!(
        policy.warnings()[0]
            .to_string()
            .contains("\"Cheap\", which voids")
    );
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
        (
            "a.txt",
            b"1.\tcheap\n2.\trare",
            Some(1),
            "without bullet or number",
        ),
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
