//! What the name in an assignment, and its operator, say about the value.

use super::candidate::Candidate;
use super::shape::{is_name, is_random, is_user_and_password};
use super::words::{is_identifier, spells_words};

/// Names that end like a credential's and are none: the last word, and what may stand before it.
/// A run cannot go on without its cursors and a tokenizer's marks.
#[rustfmt::skip]
const HARMLESS: &[(&str, &[&str])] = &[
    ("token", &["page", "next", "continuation", "input", "output", "eos", "bos", "eof", "pad", "unk", "sep", "cls", "mask", "publickey"]),
    ("key", &[
        "public", "pub", "publishable", "site", "cache", "idempotency", "partition", "sort", "gpg", "routing", "primary",
        "foreign", "object", "row", "shard", "dedup", "lookup",
    ]),
    ("secret", &["existing", "pull"]),
    ("pass", &["first", "second", "last", "single", "multi", "render", "compute", "low", "high", "band", "proxy"]),
];

/// With one of these words in it, a name is about a credential: a flag, a limit or an error.
#[rustfmt::skip]
const ABOUT: &[&str] = &[
    "no", "null", "bad", "invalid", "wrong", "missing", "expired", "unexpected", "err", "error", "flag", "flags", "max",
    "min", "attr", "opt", "type", "header", "param", "field",
];

/// With one of these in its name, a token is no lexer's.
const AUTHORISING: &[&str] = &[
    "api", "access", "auth", "bearer", "refresh", "session", "secret", "bot", "admin",
];

pub(super) struct Name<'a> {
    /// In lower case.
    pub(super) text: String,
    keyword: &'a str,
    pub(super) operator: &'a str,
    pub(super) password: bool,
    pub(super) capitals: bool,
    /// `=` with no space around it, as in a shell, a URL or a keyword argument.
    pub(super) tight: bool,
    pub(super) in_query: bool,
    /// It begins a comment, or an item of one, as `@NO_PASSWORD:` does.
    pub(super) in_comment: bool,
}

impl<'a> Name<'a> {
    /// `None` if nothing that is assigned to it is a secret.
    pub(super) fn of(candidate: &Candidate<'a>) -> Option<Self> {
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        let before = candidate.before;
        let lead = candidate.lead;
        let (outside, prefix) =
            before.split_at(before.len() - before.iter().rev().take_while(is_part).count());
        let word = lead.as_bytes().iter().take_while(is_part).count();
        let has_second_word = lead
            .get(word..word + 4)
            .is_some_and(|it| it.eq_ignore_ascii_case(" key"));
        let (keyword, operator) = lead.split_at(if has_second_word { word + 4 } else { word });
        let text = format!("{}{keyword}", prefix.escape_ascii()).to_ascii_lowercase();
        let is_harmless = HARMLESS.iter().any(|(noun, kinds)| {
            text.strip_suffix(noun)
                .is_some_and(|it| kinds.iter().any(|kind| ends_with_word(it, kind, prefix)))
        });
        let is_no_element = operator == ">" && !matches!(outside, [.., b'<' | b':']);
        if is_harmless || is_no_element {
            return None;
        }
        let tight = matches!(operator, "=" | ":-");
        Some(Self {
            password: text.contains("pass") || text.contains("pwd"),
            capitals: !keyword.bytes().any(|byte| byte.is_ascii_lowercase()),
            in_query: tight
                && [&b"?"[..], b"&", b"&amp;"]
                    .iter()
                    .any(|sign| outside.ends_with(sign)),
            in_comment: matches!(
                outside.trim_ascii_end(),
                [.., b'@' | b'*' | b'/' | b'#' | b'%' | b'`']
            ),
            tight,
            text,
            keyword,
            operator,
        })
    }

    /// Some names are so common that the value must speak for itself.
    pub(super) fn admits(&self, value: &str) -> bool {
        if self.is_spelled_again(value) {
            false
        } else if self.keyword.starts_with("_KEY") {
            value.len() >= 16
                && is_random(value)
                && value.contains(|c: char| c.is_ascii_digit())
                && !value.contains(['/', '.', ':'])
                && !spells_words(value)
                && !is_identifier(value)
        } else if self.keyword.starts_with("auth") && !self.text.contains("key") {
            is_user_and_password(value)
        } else {
            true
        }
    }

    /// Like `ERR_BAD_TOKEN` or `max_password`.
    pub(super) fn is_about_credential(&self) -> bool {
        self.text
            .split(['_', '-', '.'])
            .any(|word| ABOUT.contains(&word))
    }

    pub(super) fn may_be_lexers(&self) -> bool {
        self.text.ends_with("token")
            && !self.capitals
            && !AUTHORISING.iter().any(|word| self.text.contains(word))
    }

    /// As in `private_key: "_RSAPrivateKey"`, which quotes a type.
    pub(super) fn is_typed_as(&self, value: &str) -> bool {
        let keyword = self.keyword.to_ascii_lowercase().replace('_', "");
        self.operator == ": "
            && is_name(value)
            && value.contains(char::is_uppercase)
            && value.to_ascii_lowercase().ends_with(&keyword)
            && !self.password
    }

    /// As in `ACCESS_TOKEN = "access_token"`, which names a field.
    fn is_spelled_again(&self, value: &str) -> bool {
        let letters = |text: &str| text.to_ascii_lowercase().replace(['_', '-'], "");
        let name = self.text.trim_end_matches(|c: char| c.is_ascii_digit());
        value.len()
            >= self
                .keyword
                .trim_end_matches(|c: char| !c.is_ascii_alphabetic())
                .len()
            && letters(name).ends_with(&letters(value))
    }
}

/// Whether the start of a name, in lower case, ends with a word. `written` is that start in its own case.
fn ends_with_word(start: &str, word: &str, written: &[u8]) -> bool {
    let Some(rest) = start.trim_end_matches(['_', '-']).strip_suffix(word) else {
        return false;
    };
    let is_hump = written.get(rest.len()).is_some_and(u8::is_ascii_uppercase)
        && written[..rest.len()]
            .last()
            .is_some_and(u8::is_ascii_lowercase);
    // A long word is no chance ending, unlike `low` in `airflow`.
    word.len() >= 6 || is_hump || !rest.ends_with(|c: char| c.is_ascii_alphabetic())
}
