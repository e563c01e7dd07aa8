//! E-mail addresses in Latin letters.

use std::ops::Range;

use crate::secrets::candidate::Candidate;

pub(super) const PATTERN: &str = concat!(
    r"(?:[A-Za-z0-9]|[\xC3-\xC5][\x80-\xBF])(?:[A-Za-z0-9._%+'-]|[\xC3-\xC5][\x80-\xBF])*",
    r"@(?:(?:[A-Za-z0-9-]|[\xC3-\xC5][\x80-\xBF])+\.)+(?:[A-Za-z]{2,}|(?i:xn)--[A-Za-z0-9-]*[A-Za-z0-9])",
);

pub(super) fn confirm(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let (user, domain) = candidate.body.split_once('@')?;
    let (first, rest) = domain.split_once('.')?;
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    // As in `lib@2.0.1-alpha.next`, but not in `anna@163.example.com`
    let is_version = is_number(first.strip_prefix('v').unwrap_or(first))
        && (rest.starts_with(|c: char| c.is_ascii_digit()) || rest.starts_with("x."));
    let is_image_scale = matches!(first, "2x" | "3x");
    let is_remote = user == "git";
    (!is_version && !is_image_scale && !is_remote && !candidate.ends_inside_word())
        .then_some(0..candidate.body.len())
}
