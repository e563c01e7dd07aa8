//! Tells a secret from prose, code and placeholders that have its shape.

use std::ops::Range;

use super::assignment;
use super::candidate::Candidate;
use super::rules::Check;
use super::shape::{
    is_constant, is_filler, is_flag, is_generated, is_mixed, is_path, is_placeholder, is_random,
    is_user_and_password,
};
use super::words::{is_identifier, spells_words};

/// The part of the body to mask.
pub(super) fn confirm(check: Check, candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let body = candidate.body;
    let length = match check {
        Check::Length(least) => (body.len() >= least).then_some(body.len()),
        Check::Random(least) => (body.len() >= least
            && is_generated(body)
            && !is_filler(body)
            && !is_constant_name(body))
        .then_some(body.len()),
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
                && !is_path(value)
                && !is_flag(value);
            return is_secret.then_some(start..start + value.len());
        }
        Check::Assigned => return assignment::secret(candidate),
    };
    Some(0..length?)
}

/// Like `YOUR_API_KEY_2`.
fn is_constant_name(text: &str) -> bool {
    is_constant(text) && spells_words(text)
}

fn is_token(token: &str) -> bool {
    let numbered = token.len() >= 16 && token.bytes().any(|byte| byte.is_ascii_digit());
    token.len() >= 8
        && (numbered || is_random(token))
        && !is_placeholder(token)
        && !is_constant(token)
        && !(is_identifier(token) && spells_words(token) && is_mixed(token))
}

/// In `host:8080,ops@example.org` and `host:port/@anna` the `@` has nothing to do with a password.
fn is_url_password(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = (2..=5).contains(&(text.len() - rest.len()))
        && rest.starts_with(|c: char| "/?#,;|)]'".contains(c) || !c.is_ascii());
    let is_path = text.split_once('/').is_some_and(|(port, _)| {
        port.eq_ignore_ascii_case("port") || port.starts_with(['$', '{', '%']) || !is_random(text)
    });
    let is_template = ["password", "passwd", "pass", "pwd"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    !is_port && !is_path && !is_template && !is_placeholder(text)
}
