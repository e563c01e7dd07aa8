//! Finds terms that were typed in some other notation, and so ban less than they seem to.
//!
//! They are never reinterpreted: `Acme, Inc.` and `1. FC Köln` are terms too.

use super::written_terms::WrittenTerm;
use crate::terms::{Use, is_invisible};

const BULLETS: &str = "•◦‣⁃∙·▪▫■□●○◆◇►▶▸➢➤→✓✔☐☑・";
/// These are bullets only before a space.
const DASHES: &str = "-*+>–—−";
const QUOTES: &str = "\"'`´“”„‟‘’‚‛«»‹›「」『』＂＇";
const SEPARATORS: &str = ",;|，；、،؛";

/// A way to mistype a term.
struct Oddity {
    fits: fn(&str) -> bool,
    fix: &'static str,
    /// A real term can look like this.
    may_be_meant: bool,
}

const fn never_meant(fits: fn(&str) -> bool, fix: &'static str) -> Oddity {
    Oddity {
        fits,
        fix,
        may_be_meant: false,
    }
}

const fn seldom_meant(fits: fn(&str) -> bool, fix: &'static str) -> Oddity {
    Oddity {
        fits,
        fix,
        may_be_meant: true,
    }
}

/// The first that fits a term counts.
const ODDITIES: &[Oddity] = &[
    never_meant(has_bullet, "remove the bullet"),
    never_meant(
        has_line_break,
        "write each term on its own, without a line break or tab inside",
    ),
    never_meant(
        has_control,
        "remove the control character, or put a text with backslashes in single quotes",
    ),
    never_meant(
        is_misdecoded,
        "its letters were read in the wrong encoding; type them again",
    ),
    seldom_meant(
        is_json,
        "write each term on its own, without JSON's quotes and brackets",
    ),
    seldom_meant(
        is_regex,
        "a term is no regular expression; write each word, with `*` for any ending",
    ),
    seldom_meant(has_markup, "remove the Markdown or HTML"),
    never_meant(
        |term| term.starts_with('*'),
        "a `*` allows other letters only at the end",
    ),
    seldom_meant(has_number, "remove the number"),
    seldom_meant(has_dash, "remove the dash"),
    seldom_meant(has_quotes, "remove the quotes"),
    seldom_meant(
        has_comment,
        "a comment needs a line of its own, which begins with `# `",
    ),
    seldom_meant(
        is_file_name,
        "name a file under `forbidden_file` or `required_file`",
    ),
];
const SEVERAL_TERMS: Oddity = seldom_meant(
    has_separator,
    "write each term on its own, without commas or the like",
);
const COUNTED: Oddity = seldom_meant(begins_with_count, "remove the number");

/// One message for each way in which the terms are odd, with the place of the first such term.
pub(super) fn find(terms: &[WrittenTerm], usage: Use) -> Vec<(usize, String)> {
    let mut oddities: Vec<&Oddity> = ODDITIES.iter().collect();
    // What is required or allowed is often a sentence, and mistyping it lifts no ban.
    if usage == Use::Forbidden {
        oddities.push(&SEVERAL_TERMS);
    }
    if matches!(terms, [a, b, ..] if a.text.starts_with("1 ") && b.text.starts_with("2 ")) {
        oddities.push(&COUNTED);
    }
    let mut found: Vec<Vec<&WrittenTerm>> = vec![Vec::new(); oddities.len()];
    for term in terms {
        // Most terms are a single word, and a list can have millions.
        if term.text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            continue;
        }
        let visible = term.text.replace(is_invisible, "");
        let fits = |it: &&Oddity| !(it.may_be_meant && term.is_quoted) && (it.fits)(visible.trim());
        if let Some(at) = oddities.iter().position(fits) {
            found[at].push(term);
        }
    }
    let mut messages = Vec::new();
    for (oddity, terms) in oddities.iter().zip(found) {
        if let Some(first) = terms.first() {
            messages.push((first.place, message(oddity, &first.text, terms.len() - 1)));
        }
    }
    messages.sort();
    messages
}

fn message(oddity: &Oddity, term: &str, more: usize) -> String {
    let mut message = format!("the term {term:?} is searched exactly as it is written");
    if more > 0 {
        message += &format!(", and so are others like it ({more} more)");
    }
    message += &format!("; {}", oddity.fix);
    if oddity.may_be_meant {
        message += " (if it is meant so, write it in double quotes in a term file)";
    }
    message
}

pub(super) fn has_bullet(term: &str) -> bool {
    let mut chars = term.chars();
    match (chars.next(), chars.next()) {
        // Word's bullets are private-use characters of its symbol fonts.
        (Some('\u{f000}'..='\u{f0ff}'), _) => true,
        (Some(first), Some(second)) => {
            BULLETS.contains(first) || (DASHES.contains(first) && second.is_whitespace())
        }
        _ => false,
    }
}

/// `1. a`, `1.a`, `2) a`, `(3) a`, `4 - a`, `1.2. a`, `b) a` or `iv. a`, but not `1.5` or `9-to-5`.
pub(super) fn has_number(term: &str) -> bool {
    let term = term.trim_start_matches(['(', '[', '#', '（']);
    if term.starts_with(|c| matches!(c, '①'..='⒛')) {
        return true;
    }
    let after_digits = term.trim_start_matches(char::is_numeric);
    if after_digits.len() < term.len() {
        if let Some(rest) = after_digits.strip_prefix(['.', ')', ']', ':', '．', '）', '、']) {
            return !rest.starts_with(char::is_numeric)
                || (after_digits.starts_with('.') && has_number(rest));
        }
        return after_digits.starts_with(' ') && has_bullet(after_digits.trim_start());
    }
    let Some((label, _)) = term.split_once(") ").or(term.split_once(". ")) else {
        return false;
    };
    let is_letter = label.len() == 1 && label.as_bytes()[0].is_ascii_alphabetic();
    is_letter || (!label.is_empty() && label.chars().all(|c| "ivxIVX".contains(c)))
}

fn begins_with_count(term: &str) -> bool {
    term.split_once(' ')
        .is_some_and(|(first, _)| first.parse::<usize>().is_ok())
}

fn has_dash(term: &str) -> bool {
    term.strip_prefix(['-', '–', '—'])
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn has_line_break(term: &str) -> bool {
    term.contains(|c| matches!(c, '\t'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}'))
}

fn has_control(term: &str) -> bool {
    term.contains(char::is_control)
}

/// UTF-8 that was once read as Latin-1, or a character that was lost on the way.
fn is_misdecoded(term: &str) -> bool {
    let mut after_lead = term.split('Ã').skip(1);
    after_lead
        .any(|rest| rest.starts_with(|c| matches!(c, '\u{a0}'..='\u{bf}' | 'Ÿ' | '„' | '–' | 'œ')))
        || term.contains("ï»¿")
        || term.contains("â€")
        || term.contains(char::REPLACEMENT_CHARACTER)
}

/// Also a flow list of YAML, or an array of TOML or Python.
fn is_json(term: &str) -> bool {
    let has_quoted_item = ["[\"", "['", "{\"", "\",", "\"]", "\":"]
        .iter()
        .any(|it| term.contains(it));
    has_quoted_item || term.ends_with('[') || (term.ends_with(']') && term.contains(','))
}

fn is_regex(term: &str) -> bool {
    let signs = [
        "\\b", "\\w", "\\s", "\\d", ".*", ".+", "(?", "]+", "]*", ")?",
    ];
    signs.iter().any(|sign| term.contains(sign))
        || (term.starts_with('/') && term[1..].trim_end_matches(['i', 'g']).ends_with('/'))
        || (term.starts_with('^') && term.ends_with('$'))
}

fn has_markup(term: &str) -> bool {
    let is_wrapped = |mark| {
        term.starts_with(mark) && term.ends_with(mark) && !term.trim_matches(mark).is_empty()
    };
    ['_', '~', '|'].into_iter().any(is_wrapped)
        || ["**", "## ", "### ", "[ ] ", "[x] ", "<li>"]
            .iter()
            .any(|it| term.starts_with(it))
        || term.contains("](")
        || term.contains("</")
}

/// An apostrophe can begin or end a term, as in `'tis`.
fn has_quotes(term: &str) -> bool {
    let is_quote = |c| QUOTES.contains(c);
    let is_no_apostrophe = |c| is_quote(c) && !"'’".contains(c);
    term.starts_with(is_no_apostrophe)
        || term.ends_with(is_no_apostrophe)
        || (term.starts_with(is_quote)
            && term.trim_end_matches(['.', ',', ';']).ends_with(is_quote))
}

fn has_comment(term: &str) -> bool {
    let signs = [
        " # ", " // ", " - ", " -- ", " – ", " — ", " -> ", " => ", " → ", " = ", ": ",
    ];
    signs.iter().any(|sign| term.contains(sign)) || (term.contains(" (") && term.ends_with(')'))
}

fn is_file_name(term: &str) -> bool {
    [".txt", ".csv", ".tsv"]
        .iter()
        .any(|extension| term.ends_with(extension))
}

/// The comma of `1,000` is none.
fn has_separator(term: &str) -> bool {
    for (at, separator) in term.match_indices(|c| SEPARATORS.contains(c)) {
        let is_in_number = separator == ","
            && term[..at].ends_with(char::is_numeric)
            && term[at + 1..].starts_with(char::is_numeric);
        if !is_in_number {
            return true;
        }
    }
    term.contains(" / ") || term.contains(" • ") || term.contains(" · ")
}
