//! A detector's search in a text that comes piece by piece.

use super::candidate::{CONTEXT, Window};
use super::detector::Detector;
use super::json_numbers::{JsonNumbers, Number};

use super::matches::{Match, put_in_order};
use super::secret::Progress;

/// Finds what `Detector::matches` would, however the text is cut. Every call must name the same detector.
#[derive(Default)]
pub(crate) struct Scanner {
    /// The end of the text, from a little before the oldest run.
    text: String,
    base: usize,
    /// By kind.
    progress: Vec<Progress>,
    json: JsonNumbers,
    /// The complete JSON numbers that are still held back.
    numbers: Vec<Number>,
    /// Matches before which another may yet be found.
    found: Vec<Match>,
    /// Overlapping matches that a later one may yet join.
    group: Vec<Match>,
    group_end: usize,
    /// Nothing more will be found before this offset.
    held_from: usize,
}

impl Scanner {
    /// Takes more text, or the last of it, and returns the matches that are now final. Those that
    /// overlap are returned together.
    pub(crate) fn push(&mut self, detector: &Detector, text: &str, end: bool) -> Vec<Match> {
        if self.text.len() + text.len() > self.text.capacity() {
            self.forget_old_text();
        }
        let at = self.text.len();
        self.text.push_str(text);
        if self.progress.is_empty() {
            self.progress = detector
                .kinds()
                .iter()
                .map(|_| Progress::default())
                .collect();
        }
        let window = Window {
            name: "",
            text: &self.text,
            base: self.base,
        };
        let mut held_from = self.base + self.text.len();
        for (number, (kind, progress)) in
            detector.kinds().iter().zip(&mut self.progress).enumerate()
        {
            let known = self.found.len();
            kind.feed(progress, &window, at, end, &mut self.found);
            for new in &mut self.found[known..] {
                new.kind = number;
            }
            held_from = held_from.min(progress.holds_from());
        }
        if detector.may_find_numbers() {
            self.read_json(at, end);
            held_from = self.before_number(held_from);
        }
        if held_from <= self.held_from {
            return Vec::new();
        }
        self.held_from = held_from;
        if self.found.is_empty() && self.group.is_empty() && self.numbers.is_empty() {
            return Vec::new();
        }
        self.take_final()
    }

    /// Stops holding back a last word that shows no sign of a match yet, and says whether there was one.
    ///
    /// Nearly every text ends in such a word, since an address or a key without a prefix begins like any other. Should
    /// it become one after all, that is masked from here on.
    pub(crate) fn let_words_go(&mut self, detector: &Detector) -> bool {
        let window = Window {
            name: "",
            text: &self.text,
            base: self.base,
        };
        let mut any = false;
        for (kind, progress) in detector.kinds().iter().zip(&mut self.progress) {
            any |= kind.let_words_go(progress, &window);
        }
        any
    }

    /// Every match whose value or mask starts before this offset has been returned.
    pub(crate) fn settled(&self) -> usize {
        self.group
            .first()
            .map_or(self.held_from, |first| first.span().start)
    }

    fn forget_old_text(&mut self) {
        let fed = self.base + self.text.len();
        let oldest = self
            .progress
            .iter()
            .map(Progress::oldest)
            .fold(fed, usize::min);
        let unneeded = self
            .text
            .floor_char_boundary((oldest - self.base).saturating_sub(CONTEXT));
        if unneeded > self.text.len() / 2 {
            self.text.drain(..unneeded);
            self.base += unneeded;
        }
    }

    fn read_json(&mut self, from: usize, end: bool) {
        for (at, &byte) in self.text.as_bytes().iter().enumerate().skip(from) {
            if let Some(number) = self.json.read(byte, self.base + at) {
                self.numbers.push(number);
            }
        }
        if end && let Some(number) = self.json.finish() {
            self.numbers.push(number);
        }
    }

    /// A JSON number is masked whole or not at all, so it is held back from its start.
    fn before_number(&self, held_from: usize) -> usize {
        let passed = self
            .numbers
            .partition_point(|number| number.range.end <= held_from);
        let next = self.numbers.get(passed).map(|number| number.range.start);
        next.or(self.json.open_from())
            .map_or(held_from, |start| start.min(held_from))
    }

    fn take_final(&mut self) -> Vec<Match> {
        for found in &mut self.found {
            found.quote_number(&self.numbers);
        }
        self.numbers
            .retain(|number| number.range.end > self.held_from);
        self.found.sort_unstable_by_key(|found| found.span().start);
        let in_order = self
            .found
            .partition_point(|found| found.span().start < self.held_from);
        let mut complete = Vec::new();
        for found in self.found.drain(..in_order) {
            if found.span().start >= self.group_end {
                complete.append(&mut self.group);
            }
            self.group_end = self.group_end.max(found.span().end);
            self.group.push(found);
        }
        if self.group_end <= self.held_from {
            complete.append(&mut self.group);
        }
        put_in_order(&mut complete);
        complete
    }
}
