//! What the patterns of an automaton stand for.

use std::ops::Range;

use super::candidate::Candidate;
use super::confirm::confirm;
use super::format::Format;
use super::hidden_text;
use super::personal::{self, Personal, Region};
use super::rules::RULES;

pub(super) enum Set {
    /// Pattern `2n` is the lead of rule `n`, and pattern `2n + 1` the whole rule.
    Rules,
    /// Pattern `n` is row `n` of these.
    Formats(&'static [Format]),
    /// The first line of a private key.
    BeginLine,
    HiddenText,
    Personal(&'static Personal),
    Phone(Vec<Region>),
    /// As in any regex search, its matches do not overlap.
    Operator,
}

impl Set {
    /// The part of the body to mask.
    pub(super) fn confirm(
        &self,
        pattern: usize,
        candidate: &Candidate<'_>,
    ) -> Option<Range<usize>> {
        match self {
            Self::Rules => confirm(RULES[pattern / 2].check, candidate),
            Self::Formats(formats) => formats[pattern].confirm(candidate),
            Self::HiddenText => hidden_text::confirm(candidate),
            Self::Personal(kind) => kind.confirm(candidate),
            Self::Phone(regions) => personal::confirm_phone(regions, candidate),
            Self::BeginLine | Self::Operator => Some(0..candidate.body.len()),
        }
    }

    /// How many runs may share a state. An earlier one will match whatever a later one would, and more. But a
    /// credential can stand inside what turns out to be none, such as a link after `password:`.
    pub(super) fn max_twins(&self) -> usize {
        if matches!(self, Self::Rules | Self::Formats(_)) {
            4
        } else {
            1
        }
    }

    /// Whether a run over this text is so far an ordinary word, with no sign of being a match.
    pub(super) fn is_mere_word(&self, text: &str) -> bool {
        match self {
            Self::Formats(formats) => {
                text.len() <= 32 && !formats.iter().any(|format| format.has_telling_prefix(text))
            }
            Self::Personal(kind) if kind.name == "email" => !text.contains('@'),
            Self::Personal(_) => text
                .trim_end()
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic()),
            _ => false,
        }
    }
}
