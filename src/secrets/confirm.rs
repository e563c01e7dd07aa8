//! Tells a secret from prose, code and placeholders that have its shape.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::assignment;
use super::catalogue::Check;

/// A match of a pattern.
pub(super) struct Candidate<'a> {
    /// A few bytes of what precedes it.
    pub(super) before: &'a [u8],
    pub(super) lead: &'a str,
    pub(super) body: &'a str,
}

/// The part of the body to mask.
pub(super) fn confirm(check: Check, candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let body = candidate.body;
    let length = match check {
        Check::Length(least) => (body.len() >= least).then_some(body.len()),
        Check::Random(least) => (body.len() >= least && is_generated(body)).then_some(body.len()),
        Check::Bearer => Some(body.trim_end_matches('.'))
            .filter(|token| is_token(token))
            .map(str::len),
        Check::Basic => is_user_and_password(body).then_some(body.len()),
        Check::UrlPassword => body
            .strip_suffix('@')
            .filter(|it| is_url_password(it))
            .map(str::len),
        Check::Mixed => {
            let start = body.find(':').map_or(0, |colon| colon + 1);
            let value = body[start..].trim_end_matches('.');
            let is_secret = value.len() >= 8
                && is_mixed(value)
                && !is_placeholder(value)
                && !assignment::is_path(value);
            return is_secret.then_some(start..start + value.len());
        }
        Check::Assigned => return assignment::secret(candidate),
    };
    Some(0..length?)
}

/// Whether a private-key block holds a key, unlike a sentence that names its first and its last line.
pub(super) fn holds_key(block: &str) -> bool {
    let inside = block.split("----").nth(2).unwrap_or_default();
    inside
        .bytes()
        .any(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        || inside
            .split(|c: char| !c.is_ascii_lowercase())
            .any(|run| run.len() >= 16)
}

fn has(text: &str, class: fn(&u8) -> bool) -> bool {
    text.as_bytes().iter().any(class)
}

fn is_mixed(text: &str) -> bool {
    [
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
        u8::is_ascii_digit,
    ]
    .into_iter()
    .all(|class| has(text, class))
}

/// How many capitals follow a letter, in a text that has small letters too.
fn inner_capitals(text: &str) -> usize {
    let pairs = text.as_bytes().windows(2);
    let count = pairs
        .filter(|pair| pair[0].is_ascii_alphabetic() && pair[1].is_ascii_uppercase())
        .count();
    if has(text, u8::is_ascii_lowercase) {
        count
    } else {
        0
    }
}

/// After a vendor's prefix, less evidence will do: a short token may well have no digit.
fn is_generated(text: &str) -> bool {
    is_random(text) || inner_capitals(text) >= 2
}

/// Whether it looks generated, unlike `learn-compatible-v2`, `YOUR_KEY_HERE` or a row of one letter.
pub(super) fn is_random(text: &str) -> bool {
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    is_mixed(text)
        || (text.len() >= 12 && inner_capitals(text) >= 4 && !text.contains(['_', '.', ' ']))
        || runs.any(|run| {
            let bytes = run.as_bytes();
            let humps = bytes
                .windows(2)
                .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
            let varied = || {
                bytes
                    .iter()
                    .any(|byte| !byte.eq_ignore_ascii_case(&bytes[0]))
            };
            run.len() >= 8
                && (has(run, u8::is_ascii_digit)
                    || humps.count() >= 3
                    || (run.len() >= 20 && varied()))
        })
}

pub(super) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let wraps = |open: char, close: char| {
        value.strip_prefix(open).is_some_and(|rest| {
            is_name(rest) || rest.ends_with(close) || (open != '%' && rest.contains(close))
        })
    };
    // As in `$TOKEN`, `${TOKEN}`, `$(cat file)` and `$ENV{"TOKEN"}`.
    let variable = value
        .strip_prefix('$')
        .and_then(|rest| rest.split(['{', '(', '[']).next())
        .is_some_and(is_name);
    variable
        || ["{{", "%(", "%{"]
            .iter()
            .any(|open| value.starts_with(open))
        || [('<', '>'), ('{', '}'), ('[', ']'), ('%', '%')]
            .iter()
            .any(|&(open, close)| wraps(open, close))
            && value.len() < 64
            && (value.starts_with(['<', '{'])
                || value.bytes().filter(u8::is_ascii_digit).count() < 2)
        || value.chars().all(|c| "*xX.#_-•…".contains(c))
        || ["***", "xxxxx", "redacted", "placeholder"]
            .iter()
            .any(|sign| lower.contains(sign))
        || (value.contains("...") && value.len() < 20)
        || [
            "your_",
            "your-",
            "your ",
            "yourpass",
            "yourtoken",
            "yourapi",
        ]
        .iter()
        .any(|sign| lower.starts_with(sign))
}

/// Whether it reads as the name of a variable: letters and underscores, or capitals with digits too.
pub(super) fn is_name(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
        || is_constant(text)
}

/// Like `OPENAI_KEY_2`.
pub(super) fn is_constant(text: &str) -> bool {
    text.contains('_')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

fn is_token(token: &str) -> bool {
    let numbered = token.len() >= 16 && token.bytes().any(|byte| byte.is_ascii_digit());
    token.len() >= 8
        && (numbered || is_random(token))
        && !is_placeholder(token)
        && !is_constant(token)
}

pub(super) fn is_user_and_password(encoded: &str) -> bool {
    let decoded = STANDARD_NO_PAD
        .decode(encoded.trim_end_matches('='))
        .ok()
        .and_then(|it| String::from_utf8(it).ok());
    encoded.len() >= 8
        && decoded.is_some_and(|text| text.contains(':') && !text.contains(char::is_control))
}

/// In `host:8080,ops@example.org` and `host:port/@anna` the `@` has nothing to do with a password.
fn is_url_password(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = (2..=5).contains(&(text.len() - rest.len()))
        && rest.starts_with(|c: char| "/?#,;|)]'".contains(c) || !c.is_ascii());
    let is_path = text.split_once('/').is_some_and(|(port, _)| {
        port.eq_ignore_ascii_case("port") || port.starts_with(['$', '{', '%']) || !is_random(text)
    });
    !is_port && !is_path && !is_placeholder(text)
}
