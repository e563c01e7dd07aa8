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
        Check::Random(least) => (body.len() >= least && is_random(body)).then_some(body.len()),
        Check::Bearer => Some(body.trim_end_matches('.')).filter(|token| is_token(token)).map(str::len),
        Check::Basic => is_user_and_password(body).then_some(body.len()),
        Check::UrlPassword => body.strip_suffix('@').filter(|it| !is_port(it) && !is_placeholder(it)).map(str::len),
        Check::Quoted => assignment::quoted(candidate),
        Check::Unquoted => assignment::unquoted(candidate),
    };
    Some(0..length?)
}

/// Whether it looks generated, unlike `learn-compatible-v2`, `YOUR_KEY_HERE` or a row of one letter.
pub(super) fn is_random(text: &str) -> bool {
    let has = |text: &str, class: fn(&u8) -> bool| text.as_bytes().iter().any(class);
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    let mixed = has(text, u8::is_ascii_uppercase) && has(text, u8::is_ascii_lowercase);
    (mixed && has(text, u8::is_ascii_digit))
        || runs.any(|run| {
            let bytes = run.as_bytes();
            let humps = bytes.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
            let varied = || bytes.iter().any(|byte| !byte.eq_ignore_ascii_case(&bytes[0]));
            run.len() >= 8 && (has(run, u8::is_ascii_digit) || humps.count() >= 3 || (run.len() >= 20 && varied()))
        })
}

pub(super) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let wraps = |open: &str, close: char| value.starts_with(open) && (value.contains(close) || is_name(&value[1..]));
    let variable = value.strip_prefix('$').is_some_and(|name| name.starts_with(['{', '(']) || is_name(name));
    variable
        || value.starts_with("{{")
        || [("<", '>'), ("{", '}'), ("[", ']'), ("%", '%')].iter().any(|&(open, close)| wraps(open, close))
            && value.len() < 64
            && (value.starts_with(['<', '{']) || value.bytes().filter(u8::is_ascii_digit).count() < 2)
        || value.chars().all(|c| "*xX.#_-•…".contains(c))
        || ["***", "xxxxx", "redacted", "placeholder"].iter().any(|sign| lower.contains(sign))
        || (value.contains("...") && value.len() < 20)
        || ["your_", "your-", "your ", "yourpass", "yourtoken", "yourapi"].iter().any(|sign| lower.starts_with(sign))
}

/// Whether it reads as the name of a variable: letters and underscores, or capitals with digits too.
pub(super) fn is_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') || is_constant(text)
}

/// Like `OPENAI_KEY_2`.
pub(super) fn is_constant(text: &str) -> bool {
    text.contains('_') && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

fn is_token(token: &str) -> bool {
    let numbered = token.len() >= 16 && token.bytes().any(|byte| byte.is_ascii_digit());
    token.len() >= 8 && (numbered || is_random(token)) && !is_placeholder(token) && !is_constant(token)
}

fn is_user_and_password(encoded: &str) -> bool {
    let decoded = STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok().and_then(|it| String::from_utf8(it).ok());
    encoded.len() >= 8 && decoded.is_some_and(|text| text.contains(':') && !text.contains(char::is_control))
}

/// In `host:8080,ops@example.org` the `@` has nothing to do with the URL.
fn is_port(password: &str) -> bool {
    let rest = password.trim_start_matches(|c: char| c.is_ascii_digit());
    (1..=5).contains(&(password.len() - rest.len()))
        && rest.starts_with(|c: char| "?#,;|)]'".contains(c) || !c.is_ascii())
}
