//! The addresses of hosts and of network cards.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use crate::secrets::candidate::Candidate;
use crate::secrets::mask::ends_with_escape;

/// Each pattern takes one group more than an address has, by which a longer number shows.
pub(super) const IP: &str = concat!(
    r"(?:\b\d{1,3}(?:\.\d{1,3}){3}(?:\.\d)?",
    r"|\b{start-half}[[:xdigit:]]{0,4}(?::[[:xdigit:]]{0,4}){2,8}(?:(?:\.\d{1,3}){3})?(?:%[A-Za-z0-9]{1,15})?)",
    r"(?:/\d{1,3})?",
);
pub(super) const MAC: &str = concat!(
    r"\b[[:xdigit:]]{2}(?:(?::[[:xdigit:]]{2}){5,6}|(?:-[[:xdigit:]]{2}){5,6})",
    r"|\b[[:xdigit:]]{4}(?:\.[[:xdigit:]]{4}){2,3}",
);

pub(super) fn confirm_ip(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let text = candidate.body;
    let (host, network) = text.split_once('/').unwrap_or((text, ""));
    if network.is_empty() && candidate.ends_inside_word() {
        return None;
    }
    // A colon may also end a sentence's first half.
    let host = if host.ends_with("::") {
        host
    } else {
        host.trim_end_matches(':')
    };
    let bits = if is_v4(host, candidate.before) {
        32
    } else if is_v6(host.split('%').next()?, candidate.before) {
        128
    } else {
        return None;
    };
    let is_network =
        network.parse().is_ok_and(|length: u8| length <= bits) && !candidate.ends_inside_word();
    Some(0..if is_network { text.len() } else { host.len() })
}

fn is_v4(text: &str, before: &[u8]) -> bool {
    let is_longer = matches!(before, [.., b'0'..=b'9', b'.']);
    let label = before.to_ascii_lowercase();
    let label = &label[..label
        .iter()
        .rposition(|byte| !b" :=\"'".contains(byte))
        .map_or(0, |last| last + 1)];
    let is_numbering = [&b"version"[..], b"section", b"release"]
        .iter()
        .any(|word| label.ends_with(word));
    text.parse::<Ipv4Addr>().is_ok() && !is_longer && !is_numbering
}

/// Paths such as `f32::E` and slices such as `a[1::2]` parse too.
fn is_v6(text: &str, before: &[u8]) -> bool {
    let groups: Vec<_> = text.split(':').filter(|group| !group.is_empty()).collect();
    let is_index =
        matches!(before, [.., last, b'['] if last.is_ascii_alphanumeric() || b"_])".contains(last));
    let is_path = before.ends_with(b"::");
    let is_bytes = groups.len() == 8 && groups.iter().all(|group| group.len() == 2);
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    let is_telling = match groups[..] {
        [] => false,
        [only] if text.starts_with("::") => only == "1" || only.contains('.'),
        [first] | [first, _] => text.starts_with("::") || (first.len() == 4 && has_digit),
        _ => has_digit || groups.len() > 3,
    };
    text.parse::<Ipv6Addr>().is_ok()
        && is_telling
        && !is_index
        && !is_path
        && !is_bytes
        && !follows_group(before, b':', 1..5)
}

pub(super) fn confirm_mac(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let text = candidate.body;
    let (separator, width, length) = match text.as_bytes()[2] {
        separator @ (b':' | b'-') => (separator, 2, 17),
        _ => (b'.', 4, 14),
    };
    // If the group that is too many goes on as a word, it is none.
    let is_whole = (text.len() > length) == candidate.ends_inside_word();
    let is_all = |digit: u8| {
        text[..length]
            .bytes()
            .all(|byte| byte == separator || byte.eq_ignore_ascii_case(&digit))
    };
    let is_longer = follows_group(candidate.before, separator, width..width + 1);
    (is_whole && !is_longer && !is_all(b'0') && !is_all(b'f')).then_some(0..length)
}

/// Whether the text ends with a group of so many hex digits and the separator.
fn follows_group(before: &[u8], separator: u8, widths: Range<usize>) -> bool {
    let Some(before) = before.strip_suffix(&[separator]) else {
        return false;
    };
    let width = before
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_hexdigit())
        .count();
    let rest = &before[..before.len() - width];
    widths.contains(&width)
        && (ends_with_escape(rest) || !rest.last().is_some_and(u8::is_ascii_alphanumeric))
}
