//! Decides whether what is assigned to a name like `PASSWORD` is a literal secret.

use std::ops::Range;

use super::candidate::Candidate;
use super::code::{is_code, is_expression, is_type};
use super::name::Name;
use super::shape::{is_constant, is_flag, is_name, is_path, is_placeholder, is_random, is_version};
use super::words::spells_words;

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
        None => (0, unquoted(&name, body, candidate.after)?),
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
    let is_command = close == "`" && name.tight && name.capitals && value.contains(' ');
    (!between_strings && !is_command && is_literal(name, value)).then_some(value.len())
}

/// Whether a string whose end is known is a secret.
fn is_literal(name: &Name<'_>, value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_format = value.split([':', '/']).all(|part| part == "%s");
    if is_format
        || is_placeholder(value)
        || is_version(value)
        || (is_constant(value) && !is_random(value))
    {
        return false;
    }
    // As in `HEADER_API_KEY = "X-Api-Key"` or a message for `ERR_BAD_PASSWORD`
    if name.is_about_credential()
        && !value.contains(|c: char| c.is_ascii_digit())
        && spells_words(value)
    {
        return false;
    }
    if name.password {
        let is_label = lower.contains("passw") && (lower.contains(' ') || lower == "password");
        return !(is_label
            || NOT_LITERALS.contains(&&*lower)
            || (name.text.ends_with("pwd") && is_path(value)));
    }
    // A lexer's token, and a setting of `fetch`.
    let is_short_word =
        matches!(&*name.text, "token" | "credentials") && value.len() < 16 && !name.capitals;
    let is_regex = value.contains("(?:") || (value.contains('[') && value.contains("a-z"));
    let is_link = value.starts_with("https://") && !is_random(value);
    let is_in_module = value.contains("::") && is_name(&value.replace([':', '$'], ""));
    let is_lexers = name.may_be_lexers() && is_name(value);
    let is_word = (is_short_word || is_lexers) && !is_random(value);
    if is_word || is_link || is_regex || is_in_module || name.is_typed_as(value) {
        return false;
    }
    !value.contains(' ') && value.len() >= if name.capitals { 4 } else { 8 } && !is_path(value)
}

/// The length of the secret in a bare value.
fn unquoted(name: &Name<'_>, body: &str, next: Option<u8>) -> Option<usize> {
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
        own.split(['&', '#', '<']).next()?.split(")]").next()?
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
    let is_abridged = own.ends_with("...") && (value.len() < 24 || !is_random(value));
    // After a quoted name, a bare value is JSON's number or literal, and a mask would break it.
    let is_json = name.operator.contains(['"', '\'']);
    if is_json || is_abridged || is_placeholder(value) || NOT_LITERALS.contains(&&*lower) {
        return None;
    }
    let after = &body[value.len()..];
    let number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_code_number = is_flag(value)
        || is_version(value)
        || (number && (name.is_about_credential() || (name.capitals && after == ",")));
    let has_colon = name.operator.contains(':') && !name.operator.contains('=') && !name.tight;
    // As in `@NO_PASSWORD: Skips the prompt.`
    let is_word =
        is_name(value) && !is_random(value) && (name.in_comment || name.is_about_credential());
    let is_participle = value
        .rsplit_once('-')
        .is_some_and(|(_, last)| last.ends_with("ed") && spells_words(last));
    let begins_sentence = next == Some(b' ') && (is_word || is_participle);
    if is_code_number || (has_colon && (is_type(value) || begins_sentence)) {
        return None;
    }
    let in_environment =
        name.capitals && (name.tight || (name.password && name.operator.contains(':')));
    let secret = if name.in_query {
        value.len() >= 4 && (!is_constant(value) || is_random(value))
    } else if is_code(value)
        || is_path(value)
        || (number && value.len() < if name.password { 4 } else { 12 })
    {
        false
    } else if in_environment {
        (!is_constant(value) && !value.starts_with('&')) || is_random(value)
    } else if is_expression(name, value, after) {
        false
    } else if name.password {
        let is_argument =
            lower.contains("pass") || value.contains('_') || after.starts_with([',', ')']);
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
