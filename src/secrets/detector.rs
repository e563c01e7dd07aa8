//! The pattern sets of a policy, run side by side over a text.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use super::automaton::{Automaton, CONTEXT, Run, Window};
use super::json_numbers::{JsonNumbers, Number};
use super::mask::{MASK, Mask, join_overlaps};
use super::personal::Personal;
use super::private_key::KeyBlock;

/// The longest string that is masked for its name alone.
const MAX_ASSIGNED: usize = 16 << 10;

/// The place of the private keys' `BEGIN` lines among the automata.
const BEGIN_LINES: usize = 1;

/// The catalogue comes first.
pub(crate) struct Detector(Vec<Arc<Automaton>>);

impl Detector {
    /// The built-in catalogue, which every policy shares.
    pub(crate) fn new() -> Self {
        static BUILT_IN: LazyLock<[Arc<Automaton>; 2]> =
            LazyLock::new(|| [Automaton::catalogue(), Automaton::private_key()].map(Arc::new));
        Self(BUILT_IN.to_vec())
    }

    pub(crate) fn add_personal(&mut self, kind: Personal) {
        self.0.push(Arc::new(Automaton::personal(kind)));
    }

    /// The error finishes the sentence "The pattern …".
    pub(crate) fn add_pattern(&mut self, pattern: &str) -> Result<(), String> {
        self.0.push(Arc::new(Automaton::operator(pattern)?));
        Ok(())
    }

    /// What to mask in a whole text, in order and without overlaps.
    pub(crate) fn find(&self, text: &str) -> Vec<Mask> {
        let mut masks = Vec::new();
        let mut runs = Vec::new();
        let window = Window { text, base: 0 };
        for (number, automaton) in self.0.iter().enumerate() {
            let known = masks.len();
            automaton.feed(&mut runs, window, 0, true, &mut masks);
            if number == BEGIN_LINES {
                read_keys(&mut Vec::new(), window, true, &mut masks, known);
            }
        }
        if masks.iter().any(|mask| {
            text[mask.range.clone()]
                .bytes()
                .all(|byte| b"0123456789.eE+-".contains(&byte))
        }) {
            let mut json = JsonNumbers::default();
            let mut numbers: Vec<_> = text
                .bytes()
                .enumerate()
                .filter_map(|(at, byte)| json.read(byte, at))
                .collect();
            if let Some(number) = json.finish() {
                numbers.push(number);
            }
            quote_numbers(&mut masks, &numbers);
        }
        join_overlaps(&mut masks);
        masks
    }

    /// `find` for the string of a JSON member, which is masked whole if its `name` makes it a credential.
    pub(crate) fn find_in_member(&self, name: &str, text: &str) -> Vec<Mask> {
        if self.is_assigned(name, text) {
            vec![Mask {
                range: 0..text.len(),
                with: MASK,
            }]
        } else {
            self.find(text)
        }
    }

    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_member("", text)
    }

    pub(crate) fn mask_member<'a>(&self, name: &str, text: &'a str) -> Cow<'a, str> {
        let mut masked = String::new();
        let mut from = 0;
        for secret in self.find_in_member(name, text) {
            masked.extend([&text[from..secret.range.start], secret.with]);
            from = secret.range.end;
        }
        if from == 0 {
            Cow::Borrowed(text)
        } else {
            Cow::Owned(masked + &text[from..])
        }
    }

    /// Whether the member would be masked whole if its JSON stood in a text.
    fn is_assigned(&self, name: &str, text: &str) -> bool {
        if name.is_empty() || text.len() > MAX_ASSIGNED {
            return false;
        }
        let member = format!("{name}\":{}", serde_json::Value::from(text));
        let mut masks = Vec::new();
        self.0[0].feed(
            &mut Vec::new(),
            Window {
                text: &member,
                base: 0,
            },
            0,
            true,
            &mut masks,
        );
        masks
            .iter()
            .any(|mask| mask.range == (name.len() + 3..member.len() - 1))
    }
}

/// Opens a block for each `BEGIN` line, which are the masks from `known` on, and masks the blocks that are over.
fn read_keys(
    blocks: &mut Vec<(usize, KeyBlock)>,
    window: Window<'_>,
    end: bool,
    masks: &mut Vec<Mask>,
    known: usize,
) {
    for line in masks.drain(known..) {
        blocks.push((line.range.start, KeyBlock::new(line.range.len())));
    }
    blocks.retain_mut(|(start, block)| {
        block.read(&window.text[*start - window.base..], end);
        if block.is_over()
            && let Some(length) = block.length()
        {
            masks.push(Mask {
                range: *start..*start + length,
                with: MASK,
            });
        }
        !block.is_over()
    });
}

/// Makes a string of each JSON number that has a mask in it.
fn quote_numbers(masks: &mut [Mask], numbers: &[Number]) {
    for mask in masks {
        let at = numbers.partition_point(|number| number.range.end < mask.range.end);
        if let Some(number) = numbers.get(at)
            && number.range.start <= mask.range.start
        {
            *mask = Mask {
                range: number.range.clone(),
                with: number.mask(),
            };
        }
    }
}

/// Finds what `Detector::find` would, however the text is cut.
#[derive(Default)]
pub(crate) struct Scanner {
    /// The end of the text, from a little before the oldest run.
    text: String,
    base: usize,
    runs: Vec<Vec<Run>>,
    masks: Vec<Mask>,
    keys: Vec<(usize, KeyBlock)>,
    json: JsonNumbers,
    numbers: Vec<Number>,
    held_from: usize,
    settled: usize,
}

impl Scanner {
    /// Takes more text, or the last of it, and returns the masks that are now final.
    pub(crate) fn push(&mut self, detector: &Detector, text: &str, end: bool) -> Vec<Mask> {
        let at = self.text.len();
        self.text.push_str(text);
        self.runs.resize(detector.0.len(), Vec::new());
        let window = Window {
            text: &self.text,
            base: self.base,
        };
        for (number, (automaton, runs)) in detector.0.iter().zip(&mut self.runs).enumerate() {
            let known = self.masks.len();
            automaton.feed(runs, window, at, end, &mut self.masks);
            if number == BEGIN_LINES {
                read_keys(&mut self.keys, window, end, &mut self.masks, known);
            }
        }
        let fed = self.base + self.text.len();
        // The built-in secrets are never a JSON number.
        if detector.0.len() > 2 {
            for (byte, offset) in text.bytes().zip(self.base + at..) {
                if let Some(number) = self.json.read(byte, offset) {
                    self.numbers.push(number);
                }
            }
            if end && let Some(number) = self.json.finish() {
                self.numbers.push(number);
            }
        }
        let key = self.keys.first().map_or(fed, |(start, _)| *start);
        let oldest = self
            .runs
            .iter()
            .flatten()
            .map(|run| run.start)
            .fold(key, usize::min);
        let unneeded = self
            .text
            .floor_char_boundary((oldest - self.base).saturating_sub(CONTEXT));
        if unneeded > self.text.len() / 2 {
            self.text.drain(..unneeded);
            self.base += unneeded;
        }
        self.settle(
            self.runs
                .iter()
                .flatten()
                .filter_map(Run::holds_from)
                .fold(key, usize::min),
        )
    }

    /// Stops holding back a last word that only an `@` could make an address, and says whether there was one.
    ///
    /// Nearly every text ends in such a word. Should the `@` come after all, the address is masked from there.
    pub(crate) fn let_words_go(&mut self, detector: &Detector) -> bool {
        let window = Window {
            text: &self.text,
            base: self.base,
        };
        let mut any = false;
        for (automaton, runs) in detector.0.iter().zip(&mut self.runs) {
            any |= automaton.let_words_go(runs, window);
        }
        any
    }

    /// Every mask that starts before this offset has been returned.
    pub(crate) fn settled(&self) -> usize {
        self.settled
    }

    fn settle(&mut self, held_from: usize) -> Vec<Mask> {
        let mut held_from = held_from.min(self.json.open_from().unwrap_or(usize::MAX));
        let passed = self
            .numbers
            .partition_point(|number| number.range.end <= held_from);
        if let Some(number) = self.numbers.get(passed) {
            held_from = held_from.min(number.range.start);
        }
        if held_from <= self.held_from {
            return Vec::new();
        }
        self.held_from = held_from;
        quote_numbers(&mut self.masks, &self.numbers);
        self.numbers.drain(..passed);
        join_overlaps(&mut self.masks);
        let complete = self
            .masks
            .partition_point(|mask| mask.range.end <= held_from);
        self.settled = self
            .masks
            .get(complete)
            .map_or(held_from, |mask| mask.range.start.min(held_from));
        self.masks.drain(..complete).collect()
    }
}
