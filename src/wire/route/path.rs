//! Reading and comparing a request's path.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// The path as the most lenient server would read it. The root is the empty string.
pub(super) fn normal_path(written: &str) -> Cow<'_, str> {
    let is_plain =
        |byte: u8| byte.is_ascii() && !byte.is_ascii_uppercase() && !b"%;\\".contains(&byte);
    if written.bytes().all(is_plain)
        && written.starts_with('/')
        && !written.ends_with('/')
        && !written.contains("//")
    {
        return written.into();
    }
    let decoded = percent_decode_str(written)
        .decode_utf8_lossy()
        .to_ascii_lowercase();
    let mut path = String::new();
    for segment in decoded.split(['/', '\\']) {
        let (name, _parameters) = segment.split_once(';').unwrap_or((segment, ""));
        if !name.is_empty() {
            path.push('/');
            path.push_str(name);
        }
    }
    path.into()
}

pub(super) fn has_dot_segment(path: &str) -> bool {
    path.split('/')
        .any(|segment| segment == "." || segment == "..")
}

/// Whether the path is the prefix, or continues it with a segment or a `:verb`.
pub(super) fn is_under(path: &str, prefix: &str) -> bool {
    match path.strip_prefix(prefix.trim_end_matches('/')) {
        Some(rest) => rest.is_empty() || rest.starts_with(['/', ':']),
        None => false,
    }
}

pub(super) fn ends_with_any(path: &str, suffixes: &[&str]) -> bool {
    suffixes.iter().any(|suffix| path.ends_with(suffix))
}

/// Whether the path ends in the pattern, where `{id}` is one segment and `{*rest}` all that follow.
pub(super) fn fits_pattern(path: &str, pattern: &str) -> bool {
    match pattern.split_once("/{*") {
        Some((before, _)) => path
            .match_indices('/')
            .any(|(end, _)| ends_in_segments(&path[..end], before)),
        None => ends_in_segments(path, pattern),
    }
}

fn ends_in_segments(path: &str, pattern: &str) -> bool {
    let mut segments = path.rsplit('/').filter(|it| !it.is_empty());
    for wanted in pattern.rsplit('/').filter(|it| !it.is_empty()) {
        match segments.next() {
            Some(segment) if segment == wanted || wanted.starts_with('{') => {}
            _ => return false,
        }
    }
    true
}
