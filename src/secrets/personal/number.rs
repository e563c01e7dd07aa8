//! What the kinds that are numbers share: their groups, and what stands before them.

use crate::secrets::candidate::Candidate;

/// The letters, as capitals, and the digits.
pub(super) fn alphanumerics(text: &str) -> Vec<u8> {
    text.bytes()
        .filter(u8::is_ascii_alphanumeric)
        .map(|byte| byte.to_ascii_uppercase())
        .collect()
}

pub(super) fn groups(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|group| !group.is_empty())
}

/// The beginnings of a match that end with a whole group, the longest first. A number may be followed by another, so
/// patterns match generously and the check finds the end.
pub(super) fn beginnings<'a>(candidate: &Candidate<'a>) -> impl Iterator<Item = &'a str> {
    let text = candidate.body;
    let after = candidate.after;
    let ends_group = move |&end: &usize| {
        let next = text.as_bytes().get(end).copied().or(after);
        text.as_bytes()[end - 1].is_ascii_alphanumeric()
            && !next.is_some_and(|it| it.is_ascii_alphanumeric())
    };
    (1..=text.len())
        .rev()
        .filter(ends_group)
        .map(move |end| &text[..end])
}

/// Whether it is a fraction's digits, or a later group of some other number.
pub(super) fn continues_number(candidate: &Candidate<'_>) -> bool {
    matches!(candidate.before, [.., b'0'..=b'9', b'.' | b'-'])
}

/// Whether a group of four digits precedes it, as inside a card number or an IBAN.
pub(super) fn follows_group_of_four(candidate: &Candidate<'_>) -> bool {
    let Some(before) = candidate.before.strip_suffix(b" ") else {
        return false;
    };
    before
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count()
        == 4
}

/// Whether one of the words, which are in lower case, is close before it or in the name of its JSON member.
pub(super) fn follows_word(candidate: &Candidate<'_>, words: &[&str]) -> bool {
    let context = spaced_words(candidate.name.as_bytes()) + &spaced_words(candidate.before);
    words.iter().any(|word| {
        context.contains(&format!(" {word} ")) || context.contains(&format!(" {word}s "))
    })
}

/// `customerTax_ID` becomes ` customer tax id `.
fn spaced_words(text: &[u8]) -> String {
    let mut words = String::from(" ");
    let mut previous = b' ';
    for (at, &byte) in text.iter().enumerate() {
        let is_letter = byte.is_ascii_alphabetic()
            && !(previous == b'\\' && matches!(byte, b'n' | b'r' | b't'));
        // As in `taxId`, and in `NHSNumber`
        let is_hump = byte.is_ascii_uppercase()
            && (previous.is_ascii_lowercase()
                || text
                    .get(at + 1)
                    .is_some_and(|next| next.is_ascii_lowercase() && *next != b's'));
        if (!is_letter || is_hump) && !words.ends_with(' ') {
            words.push(' ');
        }
        if is_letter {
            words.push(char::from(byte.to_ascii_lowercase()));
        }
        previous = byte;
    }
    words + " "
}
