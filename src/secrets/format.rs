//! What a row of the catalogue says, and whether a match of it is a credential.

use std::ops::{Range, RangeInclusive};

use super::candidate::Candidate;
use super::shape::is_filler;
use super::words::spells_words;

/// The prefilter looks for the first bytes of a prefix, and pads a shorter one with the first bytes of the body.
const SIGN_BYTES: usize = 5;

/// A credential that can be told by its shape alone: a prefix, which stays, and a body, which is masked.
pub(super) struct Format {
    /// Separated by spaces.
    prefixes: &'static str,
    body: &'static str,
    /// Of the body. It is checked apart from the pattern, since counting makes automata large.
    length: RangeInclusive<usize>,
    sign: Option<&'static str>,
    starts_word: bool,
    is_mixed: bool,
}

pub(super) const fn format(
    prefixes: &'static str,
    body: &'static str,
    length: RangeInclusive<usize>,
) -> Format {
    Format {
        prefixes,
        body,
        length,
        sign: None,
        starts_word: true,
        is_mixed: false,
    }
}

impl Format {
    /// What the prefilter looks for, if there is no prefix or it is common in prose or code. Only letters, digits and
    /// `_` of the credential may precede the sign.
    pub(super) const fn sign(mut self, sign: &'static str) -> Self {
        self.sign = Some(sign);
        self
    }

    /// The prefix is so telling that it counts in the middle of a word too.
    pub(super) const fn anywhere(mut self) -> Self {
        self.starts_word = false;
        self
    }

    /// The prefix says so little that the body must have both capitals and small letters.
    pub(super) const fn mixed(mut self) -> Self {
        self.is_mixed = true;
        self
    }

    pub(super) fn pattern(&self) -> String {
        let prefixes: Vec<_> = self.prefixes().map(regex_syntax::escape).collect();
        format!(
            "{}(?:{})(?:{})",
            self.boundary(),
            prefixes.join("|"),
            self.body
        )
    }

    pub(super) fn sign_pattern(&self) -> String {
        if let Some(sign) = self.sign {
            return sign.to_owned();
        }
        let first_class = self
            .body
            .split_inclusive(']')
            .next()
            .filter(|it| it.starts_with('['))
            .unwrap_or("[A-Za-z0-9]");
        // The first of several parts may be a single byte.
        let most_padding = if self.body.strip_prefix(first_class) == Some("+") {
            SIGN_BYTES
        } else {
            1
        };
        let sign = |prefix: &str| {
            // A word's first letters are too common, so they need what follows them.
            let letters = prefix.bytes().take_while(u8::is_ascii_lowercase).count();
            let length = SIGN_BYTES.max(letters + 2).min(prefix.len());
            regex_syntax::escape(&prefix[..length])
                + &first_class.repeat(SIGN_BYTES.saturating_sub(length).min(most_padding))
        };
        let signs: Vec<_> = self.prefixes().map(sign).collect();
        format!("{}(?:{})", self.boundary(), signs.join("|"))
    }

    /// Whether a text goes on after a prefix with which no ordinary word begins.
    pub(super) fn has_telling_prefix(&self, text: &str) -> bool {
        let is_telling = |prefix: &str| {
            prefix.len() >= 3 && !prefix.bytes().all(|byte| byte.is_ascii_lowercase())
        };
        self.prefixes().any(|prefix| {
            is_telling(prefix) && text.len() > prefix.len() && text.starts_with(prefix)
        })
    }

    /// The part of the match to mask.
    pub(super) fn confirm(&self, candidate: &Candidate<'_>) -> Option<Range<usize>> {
        let text = candidate.body;
        let prefix = self
            .prefixes()
            .filter(|prefix| text.starts_with(prefix))
            .max_by_key(|prefix| prefix.len())?;
        let body = &text[prefix.len()..];
        if !self.length.contains(&body.len()) || (self.is_mixed && !has_both_cases(body)) {
            return None;
        }
        // Only a prefix with punctuation cannot be a chance run in Base64 or a digest.
        let is_chance =
            prefix.bytes().all(|byte| byte.is_ascii_alphanumeric()) && is_inside_base64(candidate);
        let is_credential = !is_chance
            && !is_inside_digest(candidate.before)
            && !candidate.ends_inside_word()
            && !is_filler(body)
            && !spells_words(body);
        is_credential.then_some(prefix.len()..text.len())
    }

    fn prefixes(&self) -> impl Iterator<Item = &'static str> {
        self.prefixes.split(' ')
    }

    fn boundary(&self) -> &'static str {
        if self.starts_word { r"\b" } else { "" }
    }
}

fn has_both_cases(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_uppercase())
        && text.contains(|c: char| c.is_ascii_lowercase())
}

/// As after `sha256=qaN-`, in a list of a package's files.
fn is_inside_digest(before: &[u8]) -> bool {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let length = before.iter().rev().take_while(is_base64).count();
    length > 0 && before[..before.len() - length].ends_with(b"sha256=")
}

/// Whether encoded data goes on before or after the match.
fn is_inside_base64(candidate: &Candidate<'_>) -> bool {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let before = candidate.before;
    let run = &before[before.len() - before.iter().rev().take_while(is_base64).count()..];
    let run = std::str::from_utf8(run).unwrap_or_default();
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    let is_data =
        run.len() >= 12 && capitals * 4 >= run.len() && capitals < run.len() && !spells_words(run);
    (is_data && run.ends_with(['+', '/'])) || candidate.after == Some(b'+')
}
