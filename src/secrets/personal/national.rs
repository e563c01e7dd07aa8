//! The numbers by which states know people. Each `is_` function takes a number's capitals and digits.

use std::ops::Range;

use super::checksums::{passes_mod_11_10, passes_verhoeff, passes_weights, value};
use super::number::{alphanumerics, continues_number, follows_group_of_four, follows_word};
use crate::secrets::candidate::Candidate;

pub(super) const UK_NINO: &str = r"\b[A-Za-z]{2} ?\d\d ?\d\d ?\d\d ?[A-Da-d]";
pub(super) const DE_TAX_ID: &str = r"\b[1-9](?:\d{10}|\d(?: \d{3}){3})(?:[.-]\d)?";
pub(super) const IN_AADHAAR: &str = r"\b[2-9]\d{3}(?:\d{8}|(?:[ :-]\d{4}){2,3})(?:[.-]\d)?";

pub(super) fn is_us_ssn(digits: &[u8]) -> bool {
    digits.len() == 9
        && !matches!(value(&digits[..3]), 0 | 666 | 900..)
        && value(&digits[3..5]) != 0
        && value(&digits[5..]) != 0
}

pub(super) fn is_us_itin(digits: &[u8]) -> bool {
    digits.len() == 9
        && digits[0] == b'9'
        && matches!(value(&digits[3..5]), 50..=65 | 70..=88 | 90..=92 | 94..=99)
}

pub(super) fn is_uk_nhs(digits: &[u8]) -> bool {
    passes_weights(digits, &[10, 9, 8, 7, 6, 5, 4, 3, 2, 1], 11)
}

pub(super) fn is_pl_pesel(digits: &[u8]) -> bool {
    passes_weights(digits, &[1, 3, 7, 9, 1, 3, 7, 9, 1, 3, 1], 10)
}

pub(super) fn is_au_tfn(digits: &[u8]) -> bool {
    passes_weights(digits, &[1, 4, 3, 7, 5, 8, 6, 9, 10], 11)
}

pub(super) fn is_es_nif(number: &[u8]) -> bool {
    let Some((letter, digits)) = number.split_last() else {
        return false;
    };
    digits.iter().all(u8::is_ascii_digit)
        && b"TRWAGMYFPDXBNJZSQVHLCKE"[value(digits) as usize % 23] == *letter
}

pub(super) fn is_in_pan(number: &[u8]) -> bool {
    number.len() == 10 && b"ABCFGHJLPT".contains(&number[3])
}

/// Letters stand for some digits where two people would get the same code. A word has no digit left.
pub(super) fn is_it_fiscal_code(code: &[u8]) -> bool {
    const ODD: [u8; 26] = [
        1, 0, 5, 7, 9, 13, 15, 17, 19, 21, 2, 4, 18, 20, 11, 3, 6, 8, 12, 14, 16, 10, 22, 25, 24,
        23,
    ];
    if code.len() != 16 || !code[6].is_ascii_digit() {
        return false;
    }
    let mut sum = 0;
    for (at, &byte) in code[..15].iter().enumerate() {
        let index = if byte.is_ascii_digit() {
            byte - b'0'
        } else {
            byte - b'A'
        };
        sum += u32::from(if at % 2 == 0 {
            ODD[usize::from(index)]
        } else {
            index
        });
    }
    u32::from(code[15] - b'A') == sum % 26
}

/// The sign of the century is among the capitals only if it is a letter.
pub(super) fn is_fi_hetu(code: &[u8]) -> bool {
    let (date, serial, check) = match code {
        [date @ .., a, b, c, check] if date.len() == 6 => (date, [*a, *b, *c], check),
        [date @ .., b'A'..=b'Y', a, b, c, check] if date.len() == 6 => (date, [*a, *b, *c], check),
        _ => return false,
    };
    if !serial.iter().all(u8::is_ascii_digit) {
        return false;
    }
    let days = match value(&date[2..4]) {
        2 if value(&date[4..]).is_multiple_of(4) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    let rest = (value(date) * 1000 + value(&serial)) % 31;
    (1..=days).contains(&value(&date[..2]))
        && b"0123456789ABCDEFHJKLMNPRSTUVWXY"[rest as usize] == *check
}

pub(super) fn confirm_uk_nino(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let text = candidate.body;
    let pair = text[..2].to_ascii_uppercase();
    let is_issued = !pair.contains(['D', 'F', 'I', 'Q', 'U', 'V'])
        && !pair.ends_with('O')
        && !["BG", "GB", "KN", "NK", "NT", "TN", "ZZ"].contains(&&*pair);
    // As in "on 12 03 24 a parcel came"
    let is_prose = ["AM", "AN", "AS", "AT", "BE", "BY", "ME", "MY", "ON", "OR"].contains(&&*pair)
        && text.as_bytes()[2] == b' '
        && text.ends_with(" a")
        && !follows_word(candidate, &["national insurance", "nino", "ni"]);
    (is_issued && !is_prose && !candidate.ends_inside_word()).then_some(0..text.len())
}

/// Its grouping is that of any large amount, so it needs a word either way.
pub(super) fn confirm_de_tax_id(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    const WORDS: &[&str] = &[
        "steuer id",
        "steuerid",
        "id nr",
        "idnr",
        "tax id",
        "taxid",
        "tax identification",
        "steueridentifikationsnummer",
        "identifikationsnummer",
    ];
    let digits = alphanumerics(candidate.body);
    if digits.len() != 11 || candidate.ends_inside_word() || continues_number(candidate) {
        return None;
    }
    let repeats = |digit: &u8| digits[..10].iter().filter(|other| *other == digit).count() >= 4;
    let passes = passes_mod_11_10(&digits) && !digits.iter().any(repeats);
    (passes && follows_word(candidate, WORDS)).then_some(0..candidate.body.len())
}

/// Three of a card's four groups are none.
pub(super) fn confirm_in_aadhaar(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let text = candidate.body;
    let digits = alphanumerics(text);
    let is_longer = candidate.ends_inside_word()
        || continues_number(candidate)
        || follows_group_of_four(candidate);
    if digits.len() != 12 || is_longer || !passes_verhoeff(&digits) {
        return None;
    }
    let is_plain = text.len() == digits.len();
    (!is_plain || follows_word(candidate, &["aadhaar", "aadhar", "uidai"])).then_some(0..text.len())
}
