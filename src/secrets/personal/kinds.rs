//! The kinds of personal data, one row each. `phone` stands apart, since it depends on the policy's regions.

use std::ops::Range;

use super::number::{alphanumerics, continues_number, follows_word};
use super::{email, money, national, network};
use crate::secrets::candidate::Candidate;

pub(crate) struct Personal {
    pub(crate) name: &'static str,
    pattern: &'static str,
    check: Check,
}

enum Check {
    /// It returns the part of a match that is the value.
    Own(fn(&Candidate<'_>) -> Option<Range<usize>>),
    /// A national number, whose letters and digits must pass. If it is a plain run of digits, one of the words must
    /// stand close before it.
    Number {
        passes: fn(&[u8]) -> bool,
        words: &'static [&'static str],
    },
}

const fn own(
    name: &'static str,
    pattern: &'static str,
    confirm: fn(&Candidate<'_>) -> Option<Range<usize>>,
) -> Personal {
    Personal {
        name,
        pattern,
        check: Check::Own(confirm),
    }
}

const fn number(
    name: &'static str,
    pattern: &'static str,
    passes: fn(&[u8]) -> bool,
    words: &'static [&'static str],
) -> Personal {
    Personal {
        name,
        pattern,
        check: Check::Number { passes, words },
    }
}

const US_NUMBER: &str = r"\d{9}|\d{3}-\d\d-\d{4}|\d{3}\.\d\d\.\d{4}|\d{3} \d\d \d{4}";

#[rustfmt::skip]
pub(crate) static PERSONAL: &[Personal] = &[
    own("email", email::PATTERN, email::confirm),
    own("iban", money::IBAN, money::confirm_iban),
    own("card", money::CARD, money::confirm_card),
    own("crypto-wallet", money::WALLET, money::confirm_wallet),
    own("ip", network::IP, network::confirm_ip),
    own("mac", network::MAC, network::confirm_mac),
    number("us-ssn", US_NUMBER, national::is_us_ssn, &["ssn", "social security"]),
    number("us-itin", US_NUMBER, national::is_us_itin, &["itin", "taxpayer"]),
    number("uk-nhs", r"\d{10}|\d{3}[ -]\d{3}[ -]\d{4}", national::is_uk_nhs, &["nhs", "national health service"]),
    own("uk-nino", national::UK_NINO, national::confirm_uk_nino),
    own("de-tax-id", national::DE_TAX_ID, national::confirm_de_tax_id),
    number("es-nif", r"\d{7,8}-?[A-Za-z]", national::is_es_nif, &[]),
    number("it-fiscal-code", r"(?i)[A-Z]{6}[0-9L-V]{2}[A-Z][0-9L-V]{2}[A-Z][0-9L-V]{3}[A-Z]", national::is_it_fiscal_code, &[]),
    number("pl-pesel", r"\d{11}", national::is_pl_pesel, &["pesel"]),
    own("in-aadhaar", national::IN_AADHAAR, national::confirm_in_aadhaar),
    number("in-pan", r"[A-Z]{5}\d{4}[A-Z]|[a-z]{5}\d{4}[a-z]", national::is_in_pan, &[]),
    number("au-tfn", r"\d{9}|\d{3} \d{3} \d{3}", national::is_au_tfn, &["tfn", "tax file"]),
    number("fi-hetu", r"(?i)\d{6}[-+A-FU-Y]\d{3}[0-9A-Y]", national::is_fi_hetu, &[]),
];

impl Personal {
    pub(crate) fn pattern(&self) -> String {
        match self.check {
            Check::Own(_) => self.pattern.to_owned(),
            // With one more group it is some other number, and too long to pass.
            Check::Number { .. } => format!(r"\b(?:{})(?:[.-]\d)?", self.pattern),
        }
    }

    /// The part of a match that is the value.
    pub(crate) fn confirm(&self, candidate: &Candidate<'_>) -> Option<Range<usize>> {
        let (passes, words) = match self.check {
            Check::Own(confirm) => return confirm(candidate),
            Check::Number { passes, words } => (passes, words),
        };
        if candidate.ends_inside_word()
            || continues_number(candidate)
            || !passes(&alphanumerics(candidate.body))
        {
            return None;
        }
        let is_plain = candidate.body.bytes().all(|byte| byte.is_ascii_digit());
        (!is_plain || follows_word(candidate, words)).then_some(0..candidate.body.len())
    }
}
