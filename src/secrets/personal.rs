//! Opt-in personal data, confirmed by checksum where it has one.

use std::ops::Range;

use super::candidate::Candidate;
use super::mask::ends_with_escape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Personal {
    Email,
    Iban,
    Card,
    Phone,
}

impl Personal {
    /// A number may be followed by another, so these match generously and `confirm` finds the end.
    pub(super) fn pattern(self) -> &'static str {
        match self {
            Self::Email => concat!(
                r"(?:[A-Za-z0-9]|[\xC3-\xC5][\x80-\xBF])(?:[A-Za-z0-9._%+'-]|[\xC3-\xC5][\x80-\xBF])*",
                r"@(?:(?:[A-Za-z0-9-]|[\xC3-\xC5][\x80-\xBF])+\.)+[A-Za-z]{2,}",
            ),
            Self::Iban => {
                r"\b(?:[A-Z]{2}[0-9]{2}(?:(?:[ -]|\xC2\xA0)?[A-Z0-9]){11,31}|[a-z]{2}[0-9]{2}(?: ?[0-9]){11,31})"
            }
            Self::Card => r"\b(?:2[2-7]|[3-6][0-9])(?:(?:[ -]|\xC2\xA0)?[0-9]){11,18}[A-Za-z]?",
            Self::Phone => r"\+[1-9](?:(?:[ ./-]| [/-] |\xC2\xA0)?\(?[0-9]\)?){6,16}",
        }
    }

    pub(super) fn confirm(self, candidate: &Candidate<'_>) -> Option<Range<usize>> {
        let text = candidate.body;
        let fits: fn(&[u8]) -> bool = match (self, candidate.before) {
            // A remote's user, and an image's scale.
            (Self::Email, _)
                if text.starts_with("git@") || text.contains("@2x.") || text.contains("@3x.") =>
            {
                return None;
            }
            (Self::Email, _) => return Some(0..text.len()),
            // A fraction's digits.
            (Self::Card, [.., b'0'..=b'9', b'.']) => return None,
            (Self::Phone, before) if is_no_prefix(before, text) => return None,
            (Self::Iban, _) => |number| (15..=34).contains(&number.len()) && passes_mod_97(number),
            (Self::Card, _) => |number| (13..=19).contains(&number.len()) && passes_luhn(number),
            (Self::Phone, _) => |number| (8..=16).contains(&number.len()),
        };
        let bytes = text.as_bytes();
        let ends_group = |&end: &usize| {
            bytes[end - 1].is_ascii_alphanumeric()
                && !bytes.get(end).is_some_and(u8::is_ascii_alphanumeric)
        };
        let number = |end: usize| {
            bytes[..end]
                .iter()
                .copied()
                .filter(u8::is_ascii_alphanumeric)
                .collect::<Vec<_>>()
        };
        (1..=bytes.len())
            .rev()
            .filter(ends_group)
            .find(|&end| fits(&number(end)))
            .map(|end| 0..end)
    }
}

/// Whether the `+` belongs to a sum, an exponent, a name such as `U+2293`, or a diff's line that has a date.
fn is_no_prefix(before: &[u8], text: &str) -> bool {
    let is_date = matches!(
        text.as_bytes(),
        [_, b'1' | b'2', _, _, _, b'-', _, _, b'-', ..]
    );
    is_date || (!ends_with_escape(before) && before.last().is_some_and(u8::is_ascii_alphanumeric))
}

fn passes_luhn(number: &[u8]) -> bool {
    let weighted = number.iter().rev().enumerate().map(|(place, &digit)| {
        let value = char::from(digit).to_digit(10)? << (place % 2);
        Some(value / 10 + value % 10)
    });
    weighted
        .sum::<Option<u32>>()
        .is_some_and(|sum| sum % 10 == 0)
}

fn passes_mod_97(iban: &[u8]) -> bool {
    let values = iban[4..]
        .iter()
        .chain(&iban[..4])
        .filter_map(|&byte| char::from(byte).to_digit(36));
    values.fold(0, |rest, value| {
        (rest * if value < 10 { 10 } else { 100 } + value) % 97
    }) == 1
}
