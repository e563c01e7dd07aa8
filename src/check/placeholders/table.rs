//! The placeholders of one call, and finding them in a text.

use std::collections::HashMap;

use std::ops::Range;

use super::json_depth::escaped;
use crate::io::fingerprint::Fingerprint;
use crate::policy::{CallPolicy, FilterAction};
use crate::verdict::Stage;

/// The hex digits after the kind.
const DIGITS: usize = 10;
/// Markdown's one backslash before `_`, inside up to three JSON strings.
const MAX_BACKSLASHES: usize = 8;

/// A value that a placeholder stands for.
#[derive(Clone)]
pub(crate) struct Hidden {
    /// Without the escapes of the JSON strings that it stood in.
    pub(crate) value: String,
    /// How it was written inside that many strings, if that is with a backslash.
    pub(crate) spelling: Option<(usize, String)>,
    /// The numbers of the filters that hide it.
    pub(crate) filters: Vec<usize>,
}

impl Hidden {
    /// The value as it must be written inside this many JSON strings.
    pub(crate) fn written_at(&self, depth: usize) -> String {
        match &self.spelling {
            Some((own_depth, spelling)) if *own_depth <= depth => {
                escaped(spelling, depth - own_depth)
            }
            _ => escaped(&self.value, depth),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Placeholders {
    /// By the placeholder in lower case.
    by_name: HashMap<String, Hidden>,
    /// What they begin with, such as `us_ssn_`.
    prefixes: Vec<String>,
}

/// The placeholders in a text.
#[derive(Default)]
pub(crate) struct Found<'a> {
    pub(crate) complete: Vec<(Range<usize>, &'a Hidden)>,
    /// Where the text's end begins that more text could make a placeholder.
    pub(crate) open_from: Option<usize>,
}

enum Prefix {
    /// It takes this many bytes.
    Matches(usize),
    /// The text ends inside it.
    Open,
    Differs,
}

impl Placeholders {
    /// Adds a value and gives its placeholder, or `None` in the rare case that another value has that.
    pub(crate) fn add(
        &mut self,
        policy: &CallPolicy,
        kind: &str,
        hidden: Hidden,
    ) -> Option<String> {
        let prefix = prefix_of(kind);
        let mut digest = Fingerprint::default();
        digest.add(policy.snapshot.placeholder_key);
        digest.add(&prefix);
        digest.add(&hidden.value);
        digest.add(policy.context.caller_id().unwrap_or_default());
        let digits: String = digest.digest()[..DIGITS / 2]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();

        let value = hidden.value.clone();
        if self
            .by_name
            .entry(format!("{prefix}{digits}"))
            .or_insert(hidden)
            .value
            != value
        {
            return None;
        }
        let placeholder = prefix.to_ascii_uppercase() + &digits;
        if !self.prefixes.contains(&prefix) {
            self.prefixes.push(prefix);
        }
        Some(placeholder)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// Finds them in any letter case, and with or without backslashes before `_`.
    pub(crate) fn find_in(&self, text: &str) -> Found<'_> {
        let bytes = text.as_bytes();
        let mut found = Found::default();
        // Each prefix has a `_` within this many bytes, so only the text before one, and the very end, is tried.
        let reach = self.prefixes.iter().map(String::len).max().unwrap_or(0) + MAX_BACKSLASHES;
        let mut underscore = 0;
        let mut at = 0;
        while at < bytes.len() {
            if underscore <= at {
                underscore = memchr::memchr(b'_', &bytes[at..]).map_or(bytes.len(), |it| at + it);
                at = at.max(underscore.saturating_sub(reach));
            }
            let mut length = 1;
            for prefix in &self.prefixes {
                let digits = match match_prefix(prefix.as_bytes(), &bytes[at..]) {
                    Prefix::Differs => continue,
                    Prefix::Open => bytes.len()..bytes.len(),
                    Prefix::Matches(taken) => at + taken..bytes.len().min(at + taken + DIGITS),
                };
                if !bytes[digits.clone()].iter().all(u8::is_ascii_hexdigit) {
                    continue;
                }
                if digits.len() < DIGITS {
                    found.open_from.get_or_insert(at);
                } else if let Some(hidden) = self
                    .by_name
                    .get(&(prefix.clone() + &text[digits.clone()].to_ascii_lowercase()))
                {
                    found.complete.push((at..digits.end, hidden));
                    length = digits.end - at;
                    break;
                }
            }
            at += length;
        }
        found
    }
}

/// Whether a value has the form of one of the call's placeholders. History and answers may hold
/// some that were never restored, which after `PASSWORD=` would pass for secrets.
pub(crate) fn has_placeholder_form(policy: &CallPolicy, value: &str) -> bool {
    let Some((prefix, digits)) = value.as_bytes().split_last_chunk::<DIGITS>() else {
        return false;
    };
    if !prefix.ends_with(b"_") || !digits.iter().all(u8::is_ascii_hexdigit) {
        return false;
    }
    let filters = policy
        .filters(Stage::Prompt)
        .filter(|filter| filter.action == FilterAction::Placeholder);
    let mut kinds = filters.flat_map(|filter| filter.compiled.kind_names());
    kinds.any(|kind| prefix_of(kind).as_bytes().eq_ignore_ascii_case(prefix))
}

fn prefix_of(kind: &str) -> String {
    kind.to_ascii_lowercase().replace('-', "_") + "_"
}

fn match_prefix(prefix: &[u8], text: &[u8]) -> Prefix {
    let mut at = 0;
    for &wanted in prefix {
        if wanted == b'_' {
            at += text[at..]
                .iter()
                .take(MAX_BACKSLASHES)
                .take_while(|&&byte| byte == b'\\')
                .count();
        }
        match text.get(at) {
            None => return Prefix::Open,
            Some(byte) if byte.to_ascii_lowercase() == wanted => at += 1,
            Some(_) => return Prefix::Differs,
        }
    }
    Prefix::Matches(at)
}
