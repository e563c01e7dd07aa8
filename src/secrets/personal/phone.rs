//! Phone numbers: the international form always, and the national forms of a policy's regions.

use std::ops::Range;

use super::number::{alphanumerics, beginnings, follows_group_of_four, groups};
use super::region::Region;
use crate::secrets::candidate::Candidate;
use crate::secrets::mask::ends_with_escape;

/// The digits after the first, with what people write between them.
const DIGITS: &str = r"(?:(?:[ ./-]| [/-] |\xC2\xA0)?\(?\d\)?){6,16}";

pub(crate) fn pattern(regions: &[Region]) -> String {
    if regions.is_empty() {
        format!(r"\+[1-9]{DIGITS}")
    } else {
        format!(r"(?:\+[1-9]|\b\d|\(\d\)?){DIGITS}")
    }
}

pub(crate) fn confirm(regions: &[Region], candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let number = if candidate.body.starts_with('+') {
        international(candidate)?
    } else {
        national(regions, candidate)?
    };
    // A bracket that the number does not close is the sentence's.
    let start = usize::from(number.starts_with('(') && !number.contains(')'));
    Some(start..number.len())
}

fn international<'a>(candidate: &Candidate<'a>) -> Option<&'a str> {
    // A diff's line that begins with a date
    let is_date = matches!(
        candidate.body.as_bytes(),
        [_, b'1' | b'2', _, _, _, b'-', _, _, b'-', ..]
    );
    // A sum, an exponent, or a name such as `U+2293`
    let is_operator = !ends_with_escape(candidate.before)
        && candidate
            .before
            .last()
            .is_some_and(u8::is_ascii_alphanumeric);
    if is_date || is_operator {
        return None;
    }
    beginnings(candidate).find(|text| (8..=16).contains(&alphanumerics(text).len()))
}

fn national<'a>(regions: &[Region], candidate: &Candidate<'a>) -> Option<&'a str> {
    let text = candidate.body;
    let lengths: Vec<_> = groups(text).map(str::len).collect();
    let is_later_group = matches!(
        candidate.before,
        [.., b'0'..=b'9', b'.' | b'-' | b'/' | b':'] | [.., b'+']
    ) || (follows_group_of_four(candidate) && lengths.starts_with(&[4, 4]));
    // As in `INV-2012-653404`. A trunk prefix or a bracket outweighs it.
    let is_in_name = matches!(
        candidate.before,
        [.., b'A'..=b'Z' | b'a'..=b'z', b'-' | b'/']
    ) && !text.starts_with(['0', '(']);
    let follows_number = matches!(candidate.before, [.., b'0'..=b'9', b' ']);
    if is_later_group || is_in_name || is_date(text) {
        return None;
    }
    beginnings(candidate).find(|number| {
        // Only a space parts it from a number that follows.
        let goes_on = matches!(
            text.as_bytes()[number.len()..],
            [b'.' | b'-' | b'/', b'0'..=b'9', ..]
        );
        let is_decimal = number.matches('.').count() == 1 && groups(number).count() == 2;
        let is_address = number.parse::<std::net::Ipv4Addr>().is_ok();
        let is_in_row = groups(number).all(|group| group.len() <= 2)
            && (follows_number || groups(number).count() < lengths.len());
        let digits = alphanumerics(number);
        digits.len() >= 7
            && !goes_on
            && !is_decimal
            && !is_address
            && !is_in_row
            && regions.iter().any(|region| region.has(&digits))
    })
}

/// Whether its first word is a day, a month and a year in some order.
fn is_date(text: &str) -> bool {
    let word = text
        .trim_start_matches('(')
        .split([' ', ')'])
        .next()
        .unwrap_or_default();
    let is_year =
        |group: &str| group.len() == 4 && (group.starts_with("19") || group.starts_with("20"));
    let is_day = |group: &str| {
        group.len() <= 2 && group.parse().is_ok_and(|day: u8| (1..=31).contains(&day))
    };
    match groups(word).collect::<Vec<_>>()[..] {
        [first, middle, last] if is_day(middle) => {
            (is_day(first) && (is_year(last) || last.len() == 2))
                || (is_year(first) && is_day(last))
        }
        _ => false,
    }
}
