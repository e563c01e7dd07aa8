//! What a value looks like: generated, a name, a path or a placeholder.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

fn has(text: &str, class: fn(&u8) -> bool) -> bool {
    text.as_bytes().iter().any(class)
}

pub(super) fn is_mixed(text: &str) -> bool {
    has(text, u8::is_ascii_uppercase)
        && has(text, u8::is_ascii_lowercase)
        && has(text, u8::is_ascii_digit)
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
pub(super) fn is_generated(text: &str) -> bool {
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

/// Whether it stands in for a key: mostly one character, or with a word that says so.
pub(super) fn is_filler(text: &str) -> bool {
    let mut counts = [0_usize; 128];
    for byte in text.bytes().filter(u8::is_ascii_alphanumeric) {
        counts[usize::from(byte.to_ascii_lowercase())] += 1;
    }
    let most = counts.iter().max().copied().unwrap_or(0);
    let lower = text.to_ascii_lowercase();
    (most >= 8 && most * 5 >= counts.iter().sum::<usize>() * 3)
        || (text.len() > 12 && text.contains("EXAMPLE"))
        || ["xxxxxx", "redacted", "placeholder", "-your-", "_your_"]
            .iter()
            .any(|sign| lower.contains(sign))
}

/// A flag or an error's number as C writes it: `0x0120UL`, `1<<5`, `64u`. A key in hex is longer.
pub(super) fn is_flag(text: &str) -> bool {
    let is_decimal = |text: &str| {
        (1..=10).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
    };
    let text = text.trim_matches(['(', ')']);
    let number = text.trim_end_matches(['u', 'U', 'l', 'L']);
    if let Some((left, right)) = number.split_once("<<") {
        return is_decimal(right) && (is_decimal(left) || is_flag(left));
    }
    match number
        .strip_prefix("0x")
        .or_else(|| number.strip_prefix("0X"))
    {
        Some(hex) => {
            hex.len() <= 16
                && hex
                    .bytes()
                    .all(|byte| byte.is_ascii_hexdigit() || byte == b'_')
        }
        None => {
            number.len() < text.len()
                && is_decimal(number)
                && text.len() - number.len() <= 3
                && number.len() <= 3
        }
    }
}

/// Like `2.4.1-beta3` or `^10.2.0`.
pub(super) fn is_version(text: &str) -> bool {
    let text = text.trim_start_matches(['^', '~', '>', '=', 'v']);
    let is_number = |part: &&str| {
        (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let numbers = text.split(['-', '+', ':']).next().unwrap_or_default();
    text.len() <= 24 && numbers.split('.').take_while(is_number).count() >= 3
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
        .is_some_and(|name| is_name(name) || matches!(name.as_bytes(), [b'0'..=b'9']));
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
        || ["***", "xxxxx", "-xxxx", "_xxxx"]
            .iter()
            .any(|sign| lower.contains(sign))
        || is_filler(value)
        || ((value.contains("...") || value.contains('…')) && value.len() < 28)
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

pub(super) fn is_user_and_password(encoded: &str) -> bool {
    let decoded = STANDARD_NO_PAD
        .decode(encoded.trim_end_matches('='))
        .ok()
        .and_then(|it| String::from_utf8(it).ok());
    encoded.len() >= 8
        && decoded.is_some_and(|text| text.contains(':') && !text.contains(char::is_control))
}

pub(super) fn is_path(value: &str) -> bool {
    let plain = |part: &str| part.len() < 20 && !part.contains(['+', '=']) && !is_random(part);
    ["/", "./", "~/"].iter().any(|root| value.starts_with(root)) && value.split('/').all(plain)
}
