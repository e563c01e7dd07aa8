//! Numbers, times and the policy's keys, as the pages say them.

use std::time::SystemTime;

use indicatif::HumanCount;

use crate::finding::id;
use crate::policy::Model;
use crate::verdict::Stage;

/// A short name, with the class that gives it its colour.
#[derive(Clone, Copy)]
pub(super) struct Badge {
    pub(super) label: &'static str,
    pub(super) tone: &'static str,
}

impl Badge {
    pub(super) const fn new(label: &'static str, tone: &'static str) -> Self {
        Self { label, tone }
    }
}

/// An entry of a `select`, or a checkbox.
pub(super) struct Choice {
    pub(super) value: String,
    pub(super) label: String,
    pub(super) is_chosen: bool,
}

impl Choice {
    pub(super) fn new(value: impl ToString, label: impl Into<String>, chosen: &str) -> Self {
        let value = value.to_string();
        Self {
            is_chosen: value == chosen,
            value,
            label: label.into(),
        }
    }
}

/// A name and its value.
pub(super) type Fact = (&'static str, String);

pub(super) fn number(count: usize) -> String {
    HumanCount(count as u64).to_string()
}

/// Such as "1 term" or "1,200 terms".
pub(super) fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", number(count))
}

/// Such as "a, b and c".
pub(super) fn listed(items: &[impl AsRef<str>], conjunction: &str) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        None => String::new(),
        Some((only, [])) => (*only).to_owned(),
        Some((last, others)) => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

/// The parts of a time in UTC, between the years 1970 and 9999.
pub(super) struct Moment(String);

impl Moment {
    pub(super) fn new(time: SystemTime) -> Self {
        // As in "Sun, 06 Nov 1994 08:49:37 GMT".
        Self(httpdate::fmt_http_date(time))
    }

    pub(super) fn day(&self) -> &str {
        self.0[5..11].trim_start_matches('0')
    }

    pub(super) fn date(&self) -> &str {
        self.0[5..16].trim_start_matches('0')
    }

    pub(super) fn minute(&self) -> &str {
        &self.0[17..22]
    }

    pub(super) fn second(&self) -> &str {
        &self.0[17..25]
    }
}

pub(super) fn when(time: SystemTime) -> String {
    let moment = Moment::new(time);
    format!("{}, {} UTC", moment.date(), moment.minute())
}

/// Such as "5 minutes ago".
pub(super) fn ago(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() as usize / 60 {
        0 => "just now".to_owned(),
        minutes @ ..60 => counted(minutes, "minute") + " ago",
        minutes => counted(minutes / 60, "hour") + " ago",
    }
}

pub(super) fn stage(stage: Stage) -> &'static str {
    match stage {
        Stage::Prompt => "Prompt",
        Stage::Answer => "Answer",
    }
}

/// Its name with its uid, which is how applications and logs know it.
pub(super) fn configuration(model: &Model, uid: i64) -> String {
    match model.configuration(uid) {
        Some(known) if !known.name.trim().is_empty() => format!("{} #{uid}", known.name),
        _ => format!("Configuration {uid}"),
    }
}

/// What sort of check an id stands for. An application's own guardrail keeps its id.
pub(super) fn guardrail(id: &str) -> &str {
    match id {
        id::REDACTION => "Masking",
        id::TERM_LIST => "Term list",
        id::FILTER => "Filter",
        id::TOOL_RULE => "Tool rule",
        id::LINK_RULE => "Link rule",
        id::JUDGE => "Judge",
        id::CONTENT_FILTER => "The provider's own filter",
        id::APPROVAL => "A reviewer's decision",
        id::PIPELINE => "Reading the call",
        own => own,
    }
}

/// What a kind finds, in the plural. A pattern's or a detector's kind keeps its name.
pub(super) fn kind(name: &str) -> String {
    let known = match name {
        "secret" => "secrets such as keys or passwords",
        "email" => "email addresses",
        "phone" => "phone numbers",
        "iban" => "IBANs",
        "card" => "card numbers",
        "ip" => "IP addresses",
        "mac" => "MAC addresses",
        "crypto-wallet" => "Bitcoin addresses",
        "us-ssn" => "US social security numbers",
        "us-itin" => "US taxpayer numbers",
        "uk-nhs" => "NHS numbers",
        "uk-nino" => "UK national insurance numbers",
        "de-tax-id" => "German tax ids",
        "es-nif" => "Spanish tax numbers",
        "it-fiscal-code" => "Italian fiscal codes",
        "fi-hetu" => "Finnish identity codes",
        "pl-pesel" => "PESEL numbers",
        "in-aadhaar" => "Aadhaar numbers",
        "in-pan" => "Indian tax account numbers",
        "au-tfn" => "Australian tax file numbers",
        "hidden-text" => "hidden text",
        other => return format!("“{other}”"),
    };
    known.to_owned()
}

/// Spells out the characters that would hide or reorder what a reviewer reads.
pub(super) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let is_control = c.is_control() && !matches!(c, '\n' | '\r' | '\t');
        let is_unseen = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}');
        if is_control || is_unseen {
            shown += &format!("[U+{:04X}]", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The first characters, with an ellipsis if there are more.
pub(super) fn excerpt(text: &str, chars: usize) -> String {
    let text = text.trim();
    match text.char_indices().nth(chars) {
        Some((end, _)) => visible(text[..end].trim_end()) + "…",
        None => visible(text),
    }
}
