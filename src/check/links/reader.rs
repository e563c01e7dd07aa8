//! Reads one text as the caller will get it, with the values of its placeholders.

use std::ops::Range;

use super::scanner::Scanner;
use super::tally::Tally;
use crate::check::interface::Context;
use crate::check::placeholders::table::Placeholders;
use crate::secrets::MASK;
use crate::transcript::join_overlaps;
use crate::wire::Edit;

/// A long text is read in pieces of this size, so that its links are not all in memory at once.
const PIECE: usize = 16 * 1024;
/// The most placeholders that are told apart in one possible link.
const MAX_RESTORED: usize = 1024;

/// A placeholder that a possible link may hold.
struct Restored {
    range: Range<usize>,
    placeholder: String,
    /// In lower case. `None` if this stands for several placeholders.
    value: Option<String>,
}

#[derive(Default)]
pub(super) struct Reader {
    scanner: Scanner,
    /// How much the scanner has been given.
    scanned: usize,
    /// The text after that, which may yet become a placeholder.
    open: String,
    restored: Vec<Restored>,
}

impl Reader {
    /// Notes the refused links that have ended, and returns their masks in order.
    pub(super) fn push(
        &mut self,
        cx: &Context,
        mut text: &str,
        end: bool,
        tally: &mut Tally,
    ) -> Vec<Edit> {
        let mut edits = Vec::new();
        while text.len() > PIECE {
            let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE));
            self.read(cx, piece, false, tally, &mut edits);
            text = rest;
        }
        self.read(cx, text, end, tally, &mut edits);
        join_overlaps(&mut edits);
        edits
    }

    /// No link that is still to be found starts before this.
    pub(super) fn settled(&self) -> usize {
        self.scanner.open_from().unwrap_or(self.scanned)
    }

    fn read(
        &mut self,
        cx: &Context,
        text: &str,
        end: bool,
        tally: &mut Tally,
        edits: &mut Vec<Edit>,
    ) {
        match &cx.placeholders {
            Some(placeholders) => self.scan_restored(placeholders, text, end),
            None => self.scan(text),
        }
        if end {
            self.scanner.finish();
        }
        for link in self.scanner.take_links() {
            let conceal = |name: &str| self.conceal(name, &link.host_range);
            if tally.note(&cx.policy, &link.destinations, conceal) {
                edits.push(Edit {
                    range: link.range,
                    with: MASK.to_owned(),
                });
            }
        }
        let settled = self.settled();
        let done = self.restored.partition_point(|it| it.range.end <= settled);
        self.restored.drain(..done);
    }

    fn scan(&mut self, text: &str) {
        self.scanner.push(text, self.scanned);
        self.scanned += text.len();
    }

    fn scan_restored(&mut self, placeholders: &Placeholders, text: &str, end: bool) {
        let mut open = std::mem::take(&mut self.open);
        open.push_str(text);
        let found = placeholders.find_in(&open);
        let known = found.open_from.filter(|_| !end).unwrap_or(open.len());
        let mut at = 0;
        for (range, hidden) in found.complete {
            if range.end > known {
                break;
            }
            self.scan(&open[at..range.start]);
            let in_text = self.scanned..self.scanned + range.len();
            for c in hidden.value.chars() {
                self.scanner.push_char(c, in_text.clone());
            }
            self.scanned = in_text.end;
            self.remember(in_text, &open[range.clone()], &hidden.value);
            at = range.end;
        }
        self.scan(&open[at..known]);
        open.drain(..known);
        self.open = open;
    }

    fn remember(&mut self, range: Range<usize>, placeholder: &str, value: &str) {
        if let Some(last) = self.restored.get_mut(MAX_RESTORED - 1) {
            last.range.end = range.end;
            last.value = None;
            return;
        }
        self.restored.push(Restored {
            range,
            placeholder: placeholder.replace('\\', "").to_lowercase(),
            value: Some(value.to_lowercase()),
        });
    }

    /// The name of a host that was written in `range`, with placeholders for the values in it.
    fn conceal(&self, name: &str, range: &Range<usize>) -> String {
        let first = self
            .restored
            .partition_point(|it| it.range.end <= range.start);
        let end = self
            .restored
            .partition_point(|it| it.range.start < range.end);
        match &self.restored[first..end.max(first)] {
            [] => name.to_owned(),
            [
                Restored {
                    placeholder,
                    value: Some(value),
                    ..
                },
            ] if name.contains(value.as_str()) => name.replace(value.as_str(), placeholder),
            // The host may hold a part of a value, or another spelling of it.
            several => {
                let names: Vec<_> = several.iter().map(|it| it.placeholder.as_str()).collect();
                names.join(".")
            }
        }
    }
}
