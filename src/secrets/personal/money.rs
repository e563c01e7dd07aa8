//! Bank accounts, payment cards and Bitcoin addresses.

use std::ops::Range;

use super::checksums::{passes_base58_check, passes_bech32, passes_luhn, passes_mod_97};
use super::number::{alphanumerics, beginnings, groups};
use crate::secrets::candidate::Candidate;

pub(super) const IBAN: &str = r"\b[A-Za-z]{2}\d\d(?:(?:[ -]|\xC2\xA0)?[A-Za-z0-9]){11,30}";
pub(super) const CARD: &str = r"\b(?:1\d|2[2-7]|[3-6]\d)\d\d(?:(?:[ .-]|\xC2\xA0)?\d){9,15}";
pub(super) const WALLET: &str =
    r"\b(?:[13][1-9A-HJ-NP-Za-km-z]{25,34}|bc1[a-z0-9]{11,71}|BC1[A-Z0-9]{11,71})";

/// The countries whose IBANs have each length, by ISO 13616's registry and the banks that follow it.
#[rustfmt::skip]
const IBAN_LENGTHS: &[(usize, &str)] = &[
    (15, "NO"),
    (16, "BE"),
    (18, "AX DK FI FK FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE GG IE IM JE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "AO CV GW LY MZ PT ST"),
    (26, "DZ IR IS TR"),
    (27, "BI BL CF CG CM DJ FR GA GF GP GQ GR IT KM MC MF MG MQ MR NC PF PM RE SM TD TF WF YT"),
    (28, "AL AZ BF BJ BY CI CY DO GT HN HU LB MA ML NE NI PL SN SV TG"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
    (33, "RU"),
];

pub(super) fn confirm_iban(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let country = candidate.body[..2].to_ascii_uppercase();
    let (length, _) = IBAN_LENGTHS
        .iter()
        .find(|(_, countries)| countries.contains(&country))?;
    let iban = beginnings(candidate).find(|text| alphanumerics(text).len() == *length)?;
    passes_mod_97(&alphanumerics(iban)).then_some(0..iban.len())
}

pub(super) fn confirm_card(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let is_fraction = matches!(candidate.before, [.., b'0'..=b'9', b'.']);
    if is_fraction {
        return None;
    }
    beginnings(candidate)
        .find(|text| is_card(text))
        .map(|card| 0..card.len())
}

fn is_card(text: &str) -> bool {
    let digits = alphanumerics(text);
    let lengths = if text.starts_with('1') {
        15..=15
    } else {
        13..=19
    };
    // Dates and rows of small numbers have short groups. A single dot is a decimal point.
    let has_short_group = groups(text)
        .collect::<Vec<_>>()
        .iter()
        .rev()
        .skip(1)
        .any(|group| group.len() < 3);
    let is_decimal = text.matches('.').count() == 1;
    lengths.contains(&digits.len()) && !has_short_group && !is_decimal && passes_luhn(&digits)
}

pub(super) fn confirm_wallet(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let text = candidate.body;
    let passes = if text.starts_with(['1', '3']) {
        passes_base58_check(text.as_bytes())
    } else {
        passes_bech32(&alphanumerics(&text[3..]))
    };
    (passes && !candidate.ends_inside_word()).then_some(0..text.len())
}
