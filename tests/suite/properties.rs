//! Seeded properties: the matcher against a slow and plain one, and live streams against whole answers.

use std::sync::LazyLock;

use fastrand::Rng;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use tower_guardrails::{ProviderCallContext, Stage};
use unicode_normalization::UnicodeNormalization;

use crate::support::{BLOCKED, Format, World, list, one_list, policy, token};

const TERMS: &[&str] = &[
    "ab", "ab cd", "abc*", "b-c", "é", "äb", "c#", "_a", "割引", "ガ", "d割", "a'b", "a&b",
    "cd cd cd", "1a", "]a",
];

#[rustfmt::skip]
const BITS: &[&str] = &[
    "a", "b", "c", "d", "ab", "cd", "AB", "e", "1", " ", " ", " ", "  ", "\n", "\u{a0}", ".", "#", "-", "\u{2011}", "'", "\u{2019}", "_",
    "é", "É", "ä", "\u{301}", "\u{308}", "\u{323}", "ａ", "𝐛", "™", "割", "引", "カ", "ｶ", "\u{3099}", "ﾞ", "ガ", "。", "😀",
    " and a long stretch of plain words for the vector path ",
];
#[rustfmt::skip]
const MARKUP: &[&str] = &[
    "*", "**", "`", "~", "<b>", "</b>", "<br>", "<p>", "<", ">", "<i ", "<!--", "-->", "&", "&amp;", "&#97;", "&#x62", "&auml;", "&nbsp;",
    "&shy;", ";", "\\", "\\n", "\\u0061", "\\u003cb\\u003e", "\\ud835", "\\udc1b", "\u{ad}", "\u{200b}", "\u{fe0f}",
];
#[rustfmt::skip]
const LINKS: &[&str] = &[
    "[", "[", "![", "!", "]", "](", "](x)", "](x)", "][1]", "][]", "(", ")", ")", " \"", "\")", " '", "')", "[a](x)", "[b][1]", "[](x (y))",
    "\\u005b", "a", "b", "ab", " ", "cd",
];

fn random_text(random: &mut Rng, alphabets: &[&[&str]]) -> String {
    let length = random.usize(1..14);
    let bit = |_| {
        let alphabet = random.choice(alphabets).unwrap();
        *random.choice(*alphabet).unwrap()
    };
    (0..length).map(bit).collect()
}

/// The contract, written down with no thought of speed or streams.
mod plain {
    use super::{Captures, LazyLock, Regex, UnicodeNormalization};

    macro_rules! regex {
        ($pattern:expr) => {{
            static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());
            &*REGEX
        }};
    }

    fn fold(text: &str) -> String {
        let text = regex!(r"[\p{L}\p{Nd}]")
            .replace_all(text, |it: &Captures<'_>| it[0].nfkd().collect::<String>());
        let text: String = text.nfd().flat_map(char::to_lowercase).nfc().collect();
        regex!(r"\s+")
            .replace_all(&text, " ")
            .replace('\u{2011}', "-")
            .replace('\u{2019}', "'")
    }

    fn render(text: &str) -> String {
        let escape = regex!(r#"\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u[0-9a-f]{4}|\\[\\/"bfnrt]"#);
        let text = escape.replace_all(text, |it: &Captures<'_>| {
            serde_json::from_str(&format!("\"{}\"", &it[0])).unwrap_or(it[0].to_owned())
        });
        let markup = regex!(
            r"(?s)<!-(?:->|--?>|-.*?-->)|<[/!?]?([a-zA-Z][^<>\s/]*)[^<>]*>|[*~`]|&#?[a-zA-Z0-9]+;?"
        );
        let text = markup.replace_all(&text, |it: &Captures<'_>| {
            match it.get(1).map(|name| name.as_str()) {
                Some("br" | "p" | "dd") => " ".to_owned(),
                _ if it[0].starts_with('&') => htmlize::unescape(&it[0]).into_owned(),
                _ => String::new(),
            }
        });
        text.into_owned()
    }

    fn visible(text: &str) -> String {
        regex!(r"\p{Default_Ignorable_Code_Point}")
            .replace_all(text, "")
            .into_owned()
    }

    /// What ends a link, from its `]` on.
    fn link_target() -> String {
        let space = r"[ \t\n]";
        let mut inner = r"(?:[^ \t\n()\\]|\\.)*".to_owned();
        for _ in 0..14 {
            inner = format!(r"(?:[^ \t\n()\\]|\\.|\({inner}\))*");
        }
        let destination = |barred: &str| {
            format!(r"(?:<(?:[^<>\n\\]|\\.)*>|(?:[^ \t\n()\\<{barred}]|\\.|\({inner}\)){inner})")
        };
        let title = |quote: char| {
            format!(r"{quote}(?:[^{quote}\\]|\\.)*{quote}(?:(?:[^\n\\]|\\.)*?{quote})??")
        };
        let quoted = [title('"'), title('\'')].join("|");
        let titled = format!(r"(?:{space}+(?:{quoted}|\((?:[^()\\]|\\.)*\)))?");
        let inline = format!(
            "{}{titled}|{space}+{}{titled}|{space}+(?:{quoted})",
            destination(""),
            destination("\"'")
        );
        format!(r"(?s)^\](?:\((?:{inline})?{space}*\)|\[(?:[^\[\]\\]|\\.)*\])")
    }

    fn without_link_syntax(mut text: &str) -> String {
        let mut shown = String::new();
        let mut openers = Vec::new();
        while let Some(c) = text.chars().next() {
            let mut length = c.len_utf8();
            if c == '[' || text.starts_with("![") {
                length += usize::from(c == '!');
                openers.push(shown.len()..shown.len() + length);
            } else if c == ']'
                && let Some(opener) = openers.pop()
                && let Some(target) = regex!(&link_target()).find(text)
            {
                shown.replace_range(opener, "");
                text = &text[target.end()..];
                continue;
            }
            shown.push_str(&text[..length]);
            text = &text[length..];
        }
        shown
    }

    /// The byte ranges of a term in a folded text.
    fn occurrences(term: &str, text: &str) -> Vec<(usize, usize)> {
        let unspaced = |c: Option<char>| {
            c.is_some_and(|c| {
                regex!(r"[\p{Han}\p{Katakana}\p{Hiragana}\u3099]").is_match(&c.to_string())
            })
        };
        let touches = |c: Option<char>| {
            c.is_some_and(|c| regex!(r"[\p{L}\p{M}\p{Nd}]").is_match(&c.to_string()))
                && !unspaced(c)
        };
        let word = fold(term.trim_end_matches('*'));
        let starts = text
            .char_indices()
            .map(|(at, _)| at)
            .filter(|&at| text[at..].starts_with(&word));
        let whole = starts
            .map(|at| (at, at + word.len()))
            .filter(|&(start, end)| {
                (unspaced(word.chars().next())
                    || !touches(text[..start].trim_end_matches('_').chars().last()))
                    && (term.ends_with('*')
                        || unspaced(word.chars().last())
                        || !touches(text[end..].trim_start_matches('_').chars().next()))
            });
        whole.collect()
    }

    pub(super) fn found<'a>(terms: &[&'a str], allowed: &[&str], text: &str) -> Vec<&'a str> {
        let rendered = render(text);
        let views = [
            fold(text),
            fold(&visible(&rendered)),
            fold(&visible(&without_link_syntax(&rendered))),
        ];
        let counts = |term: &str, view: &String| {
            let exceptions: Vec<_> = allowed
                .iter()
                .flat_map(|allowed| occurrences(allowed, view))
                .collect();
            occurrences(term, view).iter().any(|found| {
                !exceptions
                    .iter()
                    .any(|it| it.0 <= found.0 && found.1 <= it.1)
            })
        };
        terms
            .iter()
            .copied()
            .filter(|term| views.iter().any(|view| counts(term, view)))
            .collect()
    }
}

#[test]
fn the_matcher_agrees_with_a_plain_one() {
    // Exceptions are compared on text without markup, where the views are one.
    for (allowed, alphabets) in [
        (&[][..], &[BITS, BITS, MARKUP][..]),
        (&[], &[BITS, MARKUP, LINKS, LINKS, LINKS]),
        (&[], &[LINKS]),
        (&["ab cd", "割引。", "d割引"], &[BITS, &["ab", " ", "cd"]]),
    ] {
        let (policy, mut matched) = (one_list(json!({"forbidden": TERMS, "allowed": allowed})), 0);
        for seed in 0..4000 {
            let text = random_text(&mut Rng::with_seed(seed), alphabets);
            let rejection = policy
                .check_terms(&ProviderCallContext::new(), Stage::Answer, &text)
                .err();
            let found = rejection
                .as_ref()
                .map_or(&[][..], |rejection| rejection.terms());
            assert_eq!(
                found,
                plain::found(TERMS, allowed, &text),
                "seed {seed}: {text:?}"
            );
            matched += usize::from(!found.is_empty());
        }
        assert!(
            (400..3600).contains(&matched),
            "{matched} texts matched, too lopsided to prove much"
        );
    }
}

pub(crate) fn random_cut(random: &mut Rng, text: &str) -> Vec<String> {
    let (mut chars, longest) = (text.chars().peekable(), random.usize(1..12));
    std::iter::from_fn(|| {
        chars
            .peek()
            .is_some()
            .then(|| chars.by_ref().take(random.usize(1..=longest)).collect())
    })
    .collect()
}

#[tokio::test]
async fn a_live_stream_equals_the_whole_answer_however_it_is_cut() {
    let body = token(24, 1);
    let secret_bits = [
        "sk-",
        "sk-proj-",
        "ghp_",
        "Bearer ",
        "PASSWORD=",
        "token: ",
        "\"",
        "://u:",
        "@",
        "?key=",
        "eyJ",
        "4111 1111 ",
        "TCK-",
        "-----BEGIN ",
        &body,
        &body,
        &body[..9],
    ];
    let redaction = json!({"pii": ["email", "card"], "patterns": [{"name": "ticket", "regex": r"TCK-\S+|a.?b1"}]});
    let lists = [list(
        json!({"forbidden": &TERMS[1..], "allowed": ["ab cd cd"], "stream": "live"}),
    )];
    let world = World::new(policy(json!({"term_lists": lists, "redaction": redaction})));
    let mut outcomes = [0; 3];
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let (text, format) = (
            random_text(random, &[BITS, MARKUP, LINKS, &secret_bits, &secret_bits]),
            *random.choice(&Format::ALL).unwrap(),
        );
        let streamed = format
            .stream(random_cut(random, &text))
            .reframed(|| random.usize(1..200));
        world
            .provider
            .says([format.whole([text.as_str()]), streamed.clone()]);
        let (whole, live) = (
            world.send(format.ask("Hi", false)).await,
            world.send(format.ask("Hi", true)).await,
        );
        let masked = world.policy.mask(&text);
        let case = format!("seed {seed}, {format:?}: {text:?}");
        assert_eq!(
            (live.code(), live.was_live, whole.was_live),
            (whole.code(), true, false),
            "{case}"
        );
        if whole.code() == BLOCKED {
            assert!(masked.starts_with(&format.text(&live)), "{case}");
        } else {
            assert_eq!(
                [format.text(&live), format.text(&whole)],
                [&*masked; 2],
                "{case}"
            );
            assert_eq!(live.body == streamed.raw(), masked == text, "{case}");
        }
        outcomes[if whole.code() == BLOCKED {
            0
        } else {
            1 + usize::from(masked == text)
        }] += 1;
    }
    assert!(
        outcomes.iter().all(|&count| count > 200),
        "blocked, masked and clean are too lopsided: {outcomes:?}"
    );
}

#[tokio::test]
async fn no_character_of_a_match_is_released() {
    let world = World::new(one_list(
        json!({"forbidden": ["xylo zürn", "禁止"], "stream": "live"}),
    ));
    let disguises = [
        "",
        "",
        "",
        "**",
        "<b>",
        "<!-- a -->",
        "\u{ad}",
        "&shy;",
        "`",
        "\\u200b",
        "[](x)",
        "![][1]",
    ];
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let spelled = |c: char| {
            let forms = [
                c.to_string(),
                c.to_uppercase().collect(),
                c.nfd().collect(),
                format!("&#{};", c as u32),
                format!("\\u{:04x}", c as u32),
            ];
            let mut form = random.choice(forms).unwrap();
            if random.usize(..5) == 0 {
                form = format!("[{form}](a(b) 'c')");
            }
            form + random.choice(disguises).unwrap()
        };
        let term: String = ["xylo zürn", "禁止"][seed as usize % 2]
            .chars()
            .map(spelled)
            .collect();
        let before = random_text(
            random,
            &[BITS, &["*", "<b>", "&amp;", "xylo ", "禁", "[", "]"]],
        ) + ". ";
        let (text, format) = (
            format!("{before}{term} and more"),
            *random.choice(&Format::ALL).unwrap(),
        );
        world.provider.says([format
            .stream(random_cut(random, &text))
            .reframed(|| random.usize(1..200))]);
        let reply = world.send(format.ask("Hi", true)).await;
        assert_eq!(
            (reply.code(), reply.was_live),
            (BLOCKED, true),
            "seed {seed}: {text:?}"
        );
        assert!(
            // The bracket of a link that the term begins with is no part of it.
            format!("{before}[").starts_with(&format.text(&reply)),
            "seed {seed}: {text:?} released {:?}",
            format.text(&reply)
        );
    }
}

#[test]
fn masking_is_idempotent_and_json_stays_json() {
    let (body, pem) = (
        token(20, 1),
        ["BEGIN", "END"].map(|edge| format!("-----{edge} PRIVATE {}-----", "KEY")),
    );
    #[rustfmt::skip]
    let bits = [
        "password", "PASSWORD", "api_key", "token", "auth", "value", "=", ":", ": ", "\"", "'", "`", "\\", "\n", " ", ",", ";", "&",
        "<", ">", "</", "b", "{", "}", "sk-", "Bearer ", "://u:", "@", "/", " -u ", " 4111111111111111 ", " +49341478421 ", "a.de",
        &body, &body, &pem[0], &pem[1],
    ];
    let (policy, mut changed) = (
        policy(json!({"redaction": {"pii": ["email", "card", "phone"]}})),
        0,
    );
    for seed in 0..4000 {
        let random = &mut Rng::with_seed(seed);
        let [a, b, c] = [(); 3].map(|()| random_text(random, &[&bits]));
        let json =
            json!({&a: &b, "list": [&c, &a, 1], "password": &c, "card": 4111111111111111_u64})
                .to_string();
        for (depth, text) in [a.clone() + &b, json.clone(), json!(json).to_string()]
            .iter()
            .enumerate()
        {
            let masked = policy.mask(text);
            assert_eq!(policy.mask(&masked), masked, "seed {seed}");
            let unwrap = |text: String, _| {
                serde_json::from_str(&text)
                    .map(|it: Value| it.as_str().unwrap_or_default().to_owned())
            };
            assert!(
                (0..depth).try_fold(masked.to_string(), unwrap).is_ok(),
                "seed {seed}: {masked}"
            );
            changed += usize::from(depth == 0 && masked != *text);
        }
    }
    assert!(
        changed > 500,
        "{changed} texts were masked, too few to prove much"
    );
}
