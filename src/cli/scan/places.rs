//! The line and column of each match, in the text as its author sees it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::check::judge::ruling;
use crate::check::{Context, links, patterns};
use crate::finding::{Finding, id};
use crate::terms::{Hit, Scanner, Use};
use crate::wire::Edit;

#[derive(Default, Serialize)]
pub(super) struct Place {
    #[serde(skip)]
    offset: usize,
    /// Both count from 1. Columns count characters.
    pub(super) line: usize,
    pub(super) column: usize,
    guardrail: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    list: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    term: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
}

impl Place {
    fn new(guardrail: &'static str, offset: usize) -> Self {
        Self {
            guardrail,
            offset,
            ..Self::default()
        }
    }

    pub(super) fn describe(&self) -> String {
        if let Some(rule) = &self.rule {
            return format!("breaks the rule: {rule}");
        }
        match (&self.list, &self.term, &self.kind) {
            (Some(list), Some(term), _) => format!("\"{term}\" is on the list \"{list}\""),
            (Some(filter), _, Some(kind)) => format!("the filter \"{filter}\" finds {kind}"),
            (Some(rule), ..) if self.guardrail == id::LINK_RULE => {
                format!("a link that the rule \"{rule}\" does not allow")
            }
            (Some(list), None, None) => format!("a concealed term of the list \"{list}\""),
            (None, ..) => "masked".to_owned(),
        }
    }
}

/// `edits` turned the `original` into the `masked` text, in which terms and passages are found.
pub(super) fn find(
    cx: &Context,
    original: &str,
    masked: &str,
    edits: &[Edit],
    findings: &[Finding],
) -> Vec<Place> {
    let mut places = terms(cx, masked);
    for violation in findings
        .iter()
        .filter_map(|finding| finding.detail.violation())
    {
        let offset = ruling::locate(masked, violation.passage()).unwrap_or(0);
        places.push(Place {
            rule: Some(violation.rule().to_owned()),
            ..Place::new(id::JUDGE, offset)
        });
    }
    move_to_original(&mut places, original, edits);
    let mut link_starts = BTreeSet::new();
    for (offset, rule) in links::locate(cx, original) {
        link_starts.insert(offset);
        places.push(Place {
            list: Some(rule),
            ..Place::new(id::LINK_RULE, offset)
        });
    }
    for edit in edits {
        if !link_starts.contains(&edit.range.start) {
            places.push(Place::new(id::REDACTION, edit.range.start));
        }
    }
    for (offset, filter, kind) in patterns::locate(cx, original) {
        places.push(Place {
            list: Some(filter),
            kind: Some(kind),
            ..Place::new(id::FILTER, offset)
        });
    }
    number_lines(&mut places, original);
    places
}

fn terms(cx: &Context, text: &str) -> Vec<Place> {
    let search = cx.policy.search(cx.stage);
    let mut hits = BTreeSet::new();
    let note = &mut |hit: Hit| {
        if hit.term.usage == Use::Forbidden {
            hits.insert(hit);
        }
    };
    let mut scanner = Scanner::default();
    scanner.push(search, text, note);
    scanner.finish(search, note);

    let mut places = Vec::new();
    for Hit { offset, term } in hits {
        let list = &cx.policy.model().term_lists[term.list];
        let spelling = &cx.policy.snapshot.lists[term.list].forbidden[term.index];
        places.push(Place {
            list: Some(list.name.clone()),
            term: (!list.conceal).then(|| spelling.clone()),
            ..Place::new(id::TERM_LIST, offset)
        });
    }
    places
}

fn move_to_original(places: &mut [Place], original: &str, edits: &[Edit]) {
    places.sort_by_key(|place| place.offset);
    let mut ahead = edits.iter().peekable();
    let mut removed = 0;
    let mut added = 0;
    for place in places {
        while let Some(edit) = ahead
            .next_if(|edit| edit.range.start - removed + added + edit.with.len() <= place.offset)
        {
            removed += edit.range.len();
            added += edit.with.len();
        }
        place.offset = original.floor_char_boundary(place.offset + removed - added);
    }
}

fn number_lines(places: &mut [Place], text: &str) {
    places.sort_by_key(|place| place.offset);
    let mut line = 1;
    let mut column = 1;
    let mut from = 0;
    for place in places {
        for c in text[from..place.offset].chars() {
            column += 1;
            if c == '\n' {
                line += 1;
                column = 1;
            }
        }
        from = place.offset;
        place.line = line;
        place.column = column;
    }
}
