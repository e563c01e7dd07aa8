//! Decides whether what is assigned to a name like `PASSWORD` is a literal secret.

use super::confirm::{Candidate, is_constant, is_name, is_placeholder, is_random};

const NOT_LITERALS: &[&str] =
    &["none", "null", "nil", "undefined", "true", "false", "str", "string", "required", "optional"];

/// What the name and the operator say about the value.
struct Name {
    text: String,
    password: bool,
    capitals: bool,
    /// `=` with no space around it, as in a shell, a URL or a keyword argument.
    tight: bool,
    in_query: bool,
}

impl Name {
    fn of(candidate: &Candidate<'_>) -> Option<Self> {
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        let (before, lead) = (candidate.before, candidate.lead);
        let (outside, prefix) = before.split_at(before.len() - before.iter().rev().take_while(is_part).count());
        let (keyword, operator) = lead.split_at(lead.as_bytes().iter().take_while(is_part).count());
        let text = format!("{}{keyword}", prefix.escape_ascii()).to_ascii_lowercase();
        // Cursors and a tokenizer's marks are no credentials, and a run cannot go on without them.
        let harmless = ["page", "next", "continuation", "eos", "bos", "pad", "unk"];
        if text
            .strip_suffix("token")
            .is_some_and(|it| harmless.iter().any(|kind| it.trim_end_matches('_').ends_with(kind)))
        {
            return None;
        }
        Some(Self {
            password: text.contains("pass") || text.contains("pwd"),
            capitals: !keyword.bytes().any(|byte| byte.is_ascii_lowercase()),
            tight: operator == "=",
            in_query: operator == "=" && [&b"?"[..], b"&", b"&amp;"].iter().any(|sign| outside.ends_with(sign)),
            text,
        })
    }
}

/// The length of the secret in a quoted value. The lead ends with the opening quote.
pub(super) fn quoted(candidate: &Candidate<'_>) -> Option<usize> {
    let name = Name::of(candidate)?;
    let lead = candidate.lead;
    let quote = if lead.ends_with("\\\"") { "\\\"" } else { lead.get(lead.len().checked_sub(1)?..)? };
    let Some(value) = candidate.body.strip_suffix(quote) else {
        let value = candidate.body.split(char::is_whitespace).next()?;
        return (value.len() >= 8 && is_random(value) && !is_placeholder(value)).then_some(value.len());
    };
    // In `"Password:", "next"` the quote closes a string.
    let between_strings = value.starts_with([',', '}', ']', ')', ':', '+', ' ']) && !is_random(value);
    if between_strings || is_placeholder(value) || (is_constant(value) && !is_random(value)) {
        return None;
    }
    let lower = value.to_ascii_lowercase();
    let secret = if name.password {
        !(lower.contains("passw") && (lower.contains(' ') || lower == "password")) && !NOT_LITERALS.contains(&&*lower)
    } else {
        let is_lexeme = name.text == "token" && !name.capitals && value.len() < 16 && !is_random(value);
        !value.contains(' ') && value.len() >= if name.capitals { 4 } else { 8 } && !is_lexeme && !is_path(value)
    };
    secret.then_some(value.len())
}

/// The length of the secret in a bare value.
pub(super) fn unquoted(candidate: &Candidate<'_>) -> Option<usize> {
    let name = Name::of(candidate)?;
    let body = candidate.body;
    let own = match body.rfind(['&', ';', ',']) {
        _ if name.in_query => body.split(['&', '#']).next()?,
        Some(separator) if body.ends_with('=') => &body[..separator],
        _ => body,
    };
    let value = own.trim_end_matches(['&', ';', ',', '.', ':']);
    let value = if value.contains(['(', '[', '{']) { value } else { value.trim_end_matches([')', ']', '}']) };
    let lower = value.to_ascii_lowercase();
    let is_abridged = own.ends_with("...") && !is_random(value);
    // After a quoted name, a bare value is JSON's number or literal, and a mask would break it.
    if candidate.lead.contains(['"', '\'']) || is_abridged || is_placeholder(value) || NOT_LITERALS.contains(&&*lower) {
        return None;
    }
    let number = value.bytes().all(|byte| byte.is_ascii_digit());
    let secret = if name.in_query {
        value.len() >= 4
    } else if is_code(value) || is_path(value) || (number && value.len() < if name.password { 4 } else { 12 }) {
        false
    } else if name.capitals && (name.tight || (name.password && candidate.lead.contains(':'))) {
        !is_constant(value) || is_random(value)
    } else if name.password {
        let is_argument = lower.contains("pass") || value.contains('_') || body[value.len()..].starts_with([',', ')']);
        let unwordy =
            value.trim_end_matches(['!', '?', '*']).contains(|c: char| c.is_ascii_digit() || "!@#$%^*+=".contains(c));
        value.len() >= 4 && (unwordy || is_random(value) || (name.tight && !is_argument))
    } else {
        value.len() >= 8 && (is_random(value) || (name.tight && value.contains(|c: char| c.is_ascii_digit())))
    };
    secret.then_some(value.len())
}

/// A call, an index, an attribute or a variable in camel case.
fn is_code(value: &str) -> bool {
    let end = value.find(|c: char| !c.is_ascii_alphanumeric() && !"_.:!?".contains(c)).unwrap_or(value.len());
    let (path, rest) = value.split_at(end);
    let names = || path.split(['.', ':', '!', '?']).filter(|name| !name.is_empty());
    let is_wordy = |name: &str| {
        is_name(name)
            || (!name.starts_with(|c: char| c.is_ascii_digit()) && name.len() < 16 && name == name.to_ascii_lowercase())
    };
    if rest.starts_with(['(', '[']) {
        return names().all(is_wordy)
            && (path.contains(['.', '_']) || is_name(path) || rest.ends_with(['(', '[', ')']));
    }
    let lower = path.to_ascii_lowercase();
    let names_a_credential = ["token", "key", "secret", "password"].iter().any(|word| lower.contains(word));
    let camel = path.starts_with(|c: char| c.is_ascii_lowercase()) && lower != path && names_a_credential;
    rest.is_empty() && names().all(is_name) && (camel || (path.contains(['.', ':']) && names().count() > 1))
}

fn is_path(value: &str) -> bool {
    let plain = |part: &str| part.len() < 20 && !part.contains(['+', '=']) && !is_random(part);
    ["/", "./", "~/"].iter().any(|root| value.starts_with(root)) && value.split('/').all(plain)
}
