//! Decides whether what is assigned to a name like `PASSWORD` is a literal secret.

use std::ops::Range;

use super::candidate::Candidate;
use super::shape::{
    is_constant, is_name, is_path, is_placeholder, is_random, is_user_and_password,
};

const NOT_LITERALS: &[&str] = &[
    "none",
    "null",
    "nil",
    "undefined",
    "true",
    "false",
    "str",
    "string",
    "required",
    "optional",
];
/// What opens a string and what closes it. Of two that fit, the earlier counts.
#[rustfmt::skip]
const QUOTES: &[(&str, &str)] = &[
    (r#"""""#, "\""), ("\"", "\""), ("'''", "'"), ("'", "'"), ("`", "`"), ("“", "”"),
    (r#"\""#, r#"\""#), (r#"\\\""#, r#"\\\""#),
];

/// What the name and the operator say about the value.
struct Name<'a> {
    /// In lower case.
    text: String,
    keyword: &'a str,
    operator: &'a str,
    password: bool,
    capitals: bool,
    /// `=` with no space around it, as in a shell, a URL or a keyword argument.
    tight: bool,
    in_query: bool,
}

impl<'a> Name<'a> {
    fn of(candidate: &Candidate<'a>) -> Option<Self> {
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
        let is_kind = |kinds: &[&str], noun: &str| {
            text.strip_suffix(noun).is_some_and(|it| {
                kinds
                    .iter()
                    .any(|kind| it.trim_end_matches('_').ends_with(kind))
            })
        };
        // Cursors and a tokenizer's marks are no credentials, and a run cannot go on without them.
        let is_harmless = is_kind(
            &[
                "page",
                "next",
                "continuation",
                "input",
                "output",
                "eos",
                "bos",
                "pad",
                "unk",
            ],
            "token",
        ) || is_kind(
            &[
                "public",
                "pub",
                "cache",
                "idempotency",
                "partition",
                "sort",
                "gpg",
            ],
            "key",
        ) || is_kind(&["existing"], "secret")
            || (operator == ">" && !matches!(outside, [.., b'<' | b':']));
        let tight = matches!(operator, "=" | ":-");
        if is_harmless {
            return None;
        }
        Some(Self {
            password: text.contains("pass") || text.contains("pwd"),
            capitals: !keyword.bytes().any(|byte| byte.is_ascii_lowercase()),
            in_query: tight
                && [&b"?"[..], b"&", b"&amp;"]
                    .iter()
                    .any(|sign| outside.ends_with(sign)),
            tight,
            text,
            keyword,
            operator,
        })
    }

    /// Some names are so common that the value must speak for itself.
    fn admits(&self, value: &str) -> bool {
        if self.keyword.starts_with("_KEY") {
            value.len() >= 16
                && is_random(value)
                && value.contains(|c: char| c.is_ascii_digit())
                && !value.contains(['/', '.', ':'])
        } else if self.keyword.starts_with("auth") && !self.text.contains("key") {
            is_user_and_password(value)
        } else {
            true
        }
    }
}

/// Where the secret is in the candidate's body.
pub(super) fn secret(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let name = Name::of(candidate)?;
    let body = candidate.body;
    let unprefixed = body.strip_prefix(['b', 'r', 'u', '@']).unwrap_or(body);
    let (start, length) = match QUOTES
        .iter()
        .find_map(|(open, close)| Some((unprefixed.strip_prefix(open)?, close)))
    {
        _ if name.operator == ">" => (0, element(&name, body)?),
        Some((inside, close)) => (body.len() - inside.len(), quoted(&name, inside, close)?),
        None => (0, unquoted(&name, body)?),
    };
    Some(start..start + length).filter(|range| name.admits(&body[range.clone()]))
}

/// The length of the secret in the content of an XML element.
fn element(name: &Name<'_>, body: &str) -> Option<usize> {
    let (value, _) = body.split_once("</")?;
    is_literal(name, value).then_some(value.len())
}

/// The length of the secret in what follows an opening quote.
fn quoted(name: &Name<'_>, inside: &str, close: &str) -> Option<usize> {
    let Some(value) = inside.strip_suffix(close) else {
        let value = inside.split(char::is_whitespace).next()?;
        return (value.len() >= 8 && is_random(value) && !is_placeholder(value))
            .then_some(value.len());
    };
    // In `"Password:", "next"` the quote closes a string.
    let between_strings = value.starts_with([',', '}', ']', ')', ':', '+', ' '])
        && (value.ends_with([',', ':', '[', '{']) || !is_random(value));
    (!between_strings && is_literal(name, value)).then_some(value.len())
}

/// Whether a string whose end is known is a secret.
fn is_literal(name: &Name<'_>, value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_format = value.split([':', '/']).all(|part| part == "%s");
    if is_format || is_placeholder(value) || (is_constant(value) && !is_random(value)) {
        return false;
    }
    if name.password {
        let is_label = lower.contains("passw") && (lower.contains(' ') || lower == "password");
        return !(is_label
            || NOT_LITERALS.contains(&&*lower)
            || (name.text.ends_with("pwd") && is_path(value)));
    }
    // A lexer's token, and a setting of `fetch`.
    let is_word = matches!(&*name.text, "token" | "credentials")
        && value.len() < 16
        && !name.capitals
        && !is_random(value);
    !value.contains(' ')
        && value.len() >= if name.capitals { 4 } else { 8 }
        && !is_word
        && !is_path(value)
}

/// The length of the secret in a bare value.
fn unquoted(name: &Name<'_>, body: &str) -> Option<usize> {
    let own = match (body.rfind(['&', ';', ',']), body.rfind('<')) {
        (_, Some(tag))
            if body.ends_with('>') || ["<a", "<br", "<span", "<img"].contains(&&body[tag..]) =>
        {
            &body[..tag]
        }
        (Some(separator), _) if body.ends_with('=') && is_next_name(&body[separator + 1..]) => {
            &body[..separator]
        }
        // A connection string goes on with a name of two words.
        (Some(separator), _)
            if !name.capitals && body[separator..].strip_prefix(';').is_some_and(is_name) =>
        {
            &body[..separator]
        }
        _ => body.trim_end_matches('>'),
    };
    let own = if name.in_query {
        own.split(['&', '#', '<']).next()?
    } else {
        own
    };
    let value = own.trim_end_matches(['&', ';', ',', '.', ':']);
    let value = if value.contains(['(', '[', '{']) {
        value
    } else {
        value.trim_end_matches([')', ']', '}'])
    };
    let lower = value.to_ascii_lowercase();
    let is_abridged = own.ends_with("...") && !is_random(value);
    // After a quoted name, a bare value is JSON's number or literal, and a mask would break it.
    let is_json = name.operator.contains(['"', '\'']);
    if is_json || is_abridged || is_placeholder(value) || NOT_LITERALS.contains(&&*lower) {
        return None;
    }
    let in_environment =
        name.capitals && (name.tight || (name.password && name.operator.contains(':')));
    let number = value.bytes().all(|byte| byte.is_ascii_digit());
    let secret = if name.in_query {
        value.len() >= 4
    } else if is_code(value)
        || is_path(value)
        || (number && value.len() < if name.password { 4 } else { 12 })
    {
        false
    } else if in_environment {
        (!is_constant(value) && !value.starts_with('&')) || is_random(value)
    } else if is_expression(name, value) {
        false
    } else if name.password {
        let is_argument = lower.contains("pass")
            || value.contains('_')
            || body[value.len()..].starts_with([',', ')']);
        let unwordy = value
            .trim_end_matches(['!', '?', '*'])
            .contains(|c: char| c.is_ascii_digit() || "!@#$%^*+=".contains(c));
        value.len() >= 4 && (unwordy || is_random(value) || (name.tight && !is_argument))
    } else {
        value.len() >= 8
            && (is_random(value) || (name.tight && value.contains(|c: char| c.is_ascii_digit())))
    };
    secret.then_some(value.len())
}

/// Whether this, which ends in `=`, names the next assignment.
fn is_next_name(text: &str) -> bool {
    text.trim_end_matches('=')
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_.[]%-".contains(&byte))
}

/// A call, an index, an attribute or a variable in camel case.
fn is_code(value: &str) -> bool {
    let (path, rest) = split_path(value);
    let names = || {
        path.split(['.', ':', '!', '?'])
            .filter(|name| !name.is_empty())
    };
    let is_wordy = |name: &str| {
        is_name(name)
            || (!name.starts_with(|c: char| c.is_ascii_digit())
                && name.len() < 16
                && name == name.to_ascii_lowercase())
    };
    if rest.starts_with(['(', '[']) {
        return names().all(is_wordy)
            && (path.contains(['.', '_']) || is_name(path) || rest.ends_with(['(', '[', ')']));
    }
    let camel = path.starts_with(|c: char| c.is_ascii_lowercase()) && names_a_credential(path);
    rest.is_empty()
        && names().all(is_name)
        && (camel || (path.contains(['.', ':']) && names().count() > 1))
}

/// What outside an environment file is more likely code or prose: a call, a type, a pointer, a YAML tag, a link, a range.
fn is_expression(name: &Name<'_>, value: &str) -> bool {
    let (path, rest) = split_path(value);
    let has_word = path
        .split(|c: char| !c.is_ascii_lowercase())
        .any(|run| run.len() >= 5)
        || path.contains("_to_");
    let is_range = value.len() <= 5
        && value.contains('-')
        && !value.contains(|c: char| c.is_ascii_alphabetic());
    let is_link = ["http://", "https://"]
        .iter()
        .any(|scheme| value.starts_with(scheme));
    let is_type =
        value.contains('<') && is_name(path) && path.starts_with(|c: char| c.is_ascii_uppercase());
    (rest.starts_with(['(', '[']) && has_word)
        || (!name.tight
            && (is_type || is_range || is_link || (is_name(value) && names_a_credential(value))))
        || value.starts_with('&')
        || value
            .strip_prefix(['*', '!'])
            .is_some_and(|it| !is_random(it) && is_name(&it.replace('.', "")))
}

/// The dotted name with which a value begins, and the rest.
fn split_path(value: &str) -> (&str, &str) {
    value.split_at(
        value
            .find(|c: char| !c.is_ascii_alphanumeric() && !"_.:!?".contains(c))
            .unwrap_or(value.len()),
    )
}

/// Like `accessToken` or `ApiKey`.
fn names_a_credential(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    lower != name
        && ["token", "key", "secret", "password"]
            .iter()
            .any(|word| lower.contains(word))
}
