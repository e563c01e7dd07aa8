//! Tells code from a literal where an assignment's value has no quotes.

use super::name::Name;
use super::shape::{is_constant, is_name, is_random};
use super::words::is_identifier;

#[rustfmt::skip]
const PLAIN_TYPES: &[&str] = &[
    "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "isize", "int", "int32", "int64", "uint8",
    "uint32", "uint64", "bool", "boolean", "bytes", "char", "number", "any", "text",
];
/// How the names of types end.
const TYPE_WORDS: &[&str] = &[
    "Str", "String", "Bytes", "Hash", "Buf", "Buffer", "Type", "Field", "Input", "Data", "Params",
    "_t",
];
/// What holds settings.
const HOLDERS: &[&str] = &[
    "self", "this", "cfg", "conf", "config", "settings", "args", "opts", "options", "env", "var",
];

/// `u32`, `__u32`, `status_t` or `Argon2Hash`.
pub(super) fn is_type(value: &str) -> bool {
    PLAIN_TYPES.contains(&value.trim_start_matches('_'))
        || (is_identifier(value) && TYPE_WORDS.iter().any(|word| value.ends_with(word)))
        || (value.starts_with("c_") && is_name(value))
}

/// A call, an index, an attribute or a variable in camel case.
pub(super) fn is_code(value: &str) -> bool {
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
pub(super) fn is_expression(name: &Name<'_>, value: &str, after: &str) -> bool {
    let (path, rest) = split_path(value);
    // Only code puts spaces around `=`, or a comma or a bracket after the value.
    let is_statement =
        (!name.tight && name.operator.contains('=')) || after.starts_with([',', ')', ';']);
    let is_call = rest.starts_with(['(', '['])
        && is_statement
        && path.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && !rest.contains(['#', '@', '^', '$'])
        && (!is_random(path) || (value.ends_with(')') && is_identifier(path)) || rest == "()");
    let is_cast = value
        .strip_prefix('(')
        .and_then(|it| it.split_once(')'))
        .is_some_and(|(it, _)| is_type(it) || is_name(it));
    let is_field = value.ends_with('-') && after.starts_with('>');
    let is_in_module = path
        .split_once("::")
        .is_some_and(|(module, _)| module.len() >= 2 && is_name(module))
        && !value.contains(['#', '@', '^', '$', '!']);
    let is_generic = rest.starts_with('<') && is_identifier(path);
    if is_call
        || is_cast
        || is_field
        || is_in_module
        || is_generic
        || is_variable(name, value, after)
    {
        return true;
    }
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
    let has_parameters =
        value.contains('<') && is_name(path) && path.starts_with(|c: char| c.is_ascii_uppercase());
    (rest.starts_with(['(', '[']) && has_word)
        || (!name.tight
            && (has_parameters
                || is_range
                || is_link
                || (is_name(value) && names_a_credential(value))))
        || value.starts_with('&')
        || value
            .strip_prefix(['*', '!'])
            .is_some_and(|it| !is_random(it) && is_name(&it.replace('.', "")))
}

/// A name with digits in it. People make passwords of words and digits too, so these need more evidence.
fn is_variable(name: &Name<'_>, value: &str, after: &str) -> bool {
    let is_parameter = value.starts_with('@');
    let value = value
        .trim_start_matches(['@', '*'])
        .trim_end_matches(['?', '!']);
    let lower = value.to_ascii_lowercase();
    let stem = lower
        .strip_suffix(|c: char| c.is_ascii_digit())
        .unwrap_or(&lower);
    let is_credential = [
        "password", "passwd", "_pass", "pwd", "token", "secret", "key",
    ]
    .iter()
    .any(|word| stem.ends_with(word));
    let is_held = value
        .split_once('.')
        .is_some_and(|(holder, _)| HOLDERS.contains(&holder));
    let is_listed = after.starts_with([',', ')']);
    let is_numbered = value.bytes().rev().take_while(u8::is_ascii_digit).count() >= 3;
    if is_held || (is_constant(value) && !name.tight && (is_credential || !is_random(value))) {
        true
    } else if name.password {
        (is_credential && (is_parameter || value.contains(['_', '.']) || is_listed))
            || (is_identifier(value) && is_listed && !is_numbered)
    } else {
        (is_identifier(value) && !is_numbered) || (is_credential && is_listed)
    }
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
