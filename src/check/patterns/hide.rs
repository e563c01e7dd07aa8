//! Puts placeholders into a prompt.
//!
//! The patterns find values in a first pass. A second finds the same values wherever else they
//! stand, which hides in one turn what was restored in the last. Only then is it known which may be
//! given back, and the texts are edited.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::masking::{Around, Wishes, wishes};
use super::scanner::{matches_in, placeholders_in};
use super::search::Search;
use super::tally::Tally;
use super::values::{Position, TooMany, Values};
use crate::check::interface::Checked;
use crate::check::placeholders::table::Placeholders;

use crate::secrets::{MASK, SECRET};
use crate::text::Role;
use crate::transcript::{TextRef, Transcript, join_overlaps};
use crate::wire::Edit;

/// A prompt may have this many places to change, and one more for so many of its bytes.
const FREE_PLACES: usize = 32_000;
const BYTES_PER_PLACE: usize = 64;

/// A stretch of a text that must change.
struct Place {
    /// What a placeholder would replace, or else the mask.
    range: Range<usize>,
    masks: Vec<Edit>,
    /// What stands around a placeholder, such as the quotes that a JSON number needs, with `***` for it.
    frame: &'static str,
    kind: usize,
    wishes: Wishes,
    /// The value's index, if a filter wants a placeholder for it.
    value: Option<usize>,
}

struct Hider<'a> {
    search: &'a Search,
    tally: &'a mut Tally,
    values: Values,
    placeholders: Placeholders,
    places_left: usize,
}

pub(super) fn hide_values(
    search: &Search,
    transcript: &Transcript,
    tally: &mut Tally,
    checked: &mut Checked,
) -> Result<(), TooMany> {
    let hider = Hider {
        search,
        tally,
        values: Values::default(),
        placeholders: search
            .cx
            .placeholders
            .as_deref()
            .cloned()
            .unwrap_or_default(),
        places_left: FREE_PLACES + transcript.size() / BYTES_PER_PLACE,
    };
    hider.hide(transcript, checked)
}

impl Hider<'_> {
    fn hide(mut self, transcript: &Transcript, checked: &mut Checked) -> Result<(), TooMany> {
        let texts = || transcript.apart_and_joined(|_| true).enumerate();
        let mut by_text = BTreeMap::new();
        for (number, text) in texts() {
            let places = self.find_by_patterns(&text)?;
            if !places.is_empty() {
                by_text.insert(number, places);
            }
        }
        if !self.values.all.is_empty() {
            let dictionary = self.values.dictionary()?;
            for (number, text) in texts() {
                let known = dictionary.find_in(&text.text)?;
                if !known.is_empty() {
                    self.add_known(&text, known, by_text.entry(number).or_default())?;
                }
            }
        }
        for (number, text) in texts() {
            if by_text.is_empty() {
                break;
            }
            if let Some(places) = by_text.remove(&number) {
                checked.edits.add(&text, self.edits(&text, places)?);
            }
        }
        if !self.placeholders.is_empty() {
            checked.placeholders = Some(Arc::new(self.placeholders));
        }
        Ok(())
    }

    fn find_by_patterns(&mut self, text: &TextRef<'_>) -> Result<Vec<Place>, TooMany> {
        let matches = matches_in(self.search, text);
        if matches.is_empty() {
            return Ok(Vec::new());
        }
        let placeholders = placeholders_in(self.search, &text.text, 0).0;
        let around = Around {
            about: &text.about,
            text: &text.text,
            base: 0,
            placeholders: &placeholders,
        };
        let mut position = Position::default();
        let mut places = Vec::new();
        for found in matches {
            let wishes = wishes(self.search, &around, &found, self.tally);
            if wishes.is_empty() {
                continue;
            }
            let mut range = found.mask.range.clone();
            let mut value = None;
            if !wishes.placeholder.is_empty() && !around.touches_placeholder(&found.value) {
                range = range.start.min(found.value.start)..range.end.max(found.value.end);
                let index = self.values.add(
                    &text.text,
                    range.clone(),
                    &mut position,
                    found.kind,
                    &wishes.placeholder,
                )?;
                self.values.all[index].is_masked |= wishes.mask.is_some();
                self.note_standing(index, text);
                value = Some(index);
            }
            self.count_place()?;
            places.push(Place {
                range,
                masks: around.masks(&found),
                frame: found.mask.with,
                kind: found.kind,
                wishes,
                value,
            });
        }
        Ok(places)
    }

    /// Adds the places of known values that no pattern found.
    fn add_known(
        &mut self,
        text: &TextRef<'_>,
        known: Vec<(Range<usize>, usize)>,
        places: &mut Vec<Place>,
    ) -> Result<(), TooMany> {
        let mut by_patterns: Vec<_> = places
            .iter()
            .filter(|it| it.value.is_some())
            .map(|it| (it.range.start, it.range.end))
            .collect();
        by_patterns.sort_unstable();
        for (range, index) in known {
            if by_patterns.binary_search(&(range.start, range.end)).is_ok() {
                continue;
            }
            self.count_place()?;
            self.note_standing(index, text);
            let value = &self.values.all[index];
            places.push(Place {
                masks: vec![Edit {
                    range: range.clone(),
                    with: MASK.to_owned(),
                }],
                range,
                frame: MASK,
                kind: value.kind,
                wishes: Wishes {
                    placeholder: value.hidden.filters.clone(),
                    ..Wishes::default()
                },
                value: Some(index),
            });
        }
        Ok(())
    }

    fn count_place(&mut self) -> Result<(), TooMany> {
        self.places_left = self.places_left.checked_sub(1).ok_or(TooMany)?;
        Ok(())
    }

    fn note_standing(&mut self, index: usize, text: &TextRef<'_>) {
        self.values.all[index].is_the_callers |=
            !matches!(text.about.role, Role::System | Role::Other);
    }

    /// Places that overlap become one.
    fn edits(&mut self, text: &TextRef<'_>, mut places: Vec<Place>) -> Result<Vec<Edit>, TooMany> {
        places.sort_by_key(|place| place.range.start);
        let mut position = Position::default();
        let mut edits = Vec::new();
        let mut rest = &places[..];
        while let Some(first) = rest.first() {
            let mut range = first.range.clone();
            let mut count = 1;
            while rest
                .get(count)
                .is_some_and(|next| next.range.start < range.end)
            {
                range.end = range.end.max(rest[count].range.end);
                count += 1;
            }
            let group;
            (group, rest) = rest.split_at(count);
            let hidden = self.placeholder_for(text, range.clone(), group, &mut position)?;
            let credited = match &hidden {
                Some((place, _)) => place,
                None => group
                    .iter()
                    .find(|place| place.wishes.filter().is_some())
                    .unwrap_or(first),
            };
            let (filter, kind) = (credited.wishes.filter(), credited.kind);
            self.tally.note_changed(filter, kind, &text.about);
            self.tally.note_place(self.search, filter, kind, &range);
            match hidden {
                Some((_, with)) => edits.push(Edit { range, with }),
                None => edits.extend(group.iter().flat_map(|place| place.masks.clone())),
            }
        }
        join_overlaps(&mut edits);
        Ok(edits)
    }

    /// What replaces all of a group, and the place that it is named after. `None` if it must be masked.
    fn placeholder_for<'p>(
        &mut self,
        text: &TextRef<'_>,
        range: Range<usize>,
        group: &'p [Place],
        position: &mut Position,
    ) -> Result<Option<(&'p Place, String)>, TooMany> {
        let is_masked = |place: &Place| {
            place.wishes.mask.is_some() || place.value.is_some_and(|it| !self.may_restore(it))
        };
        let hidden: Vec<_> = group.iter().filter(|place| place.value.is_some()).collect();
        // What only redaction wants gone must not come back as part of something else.
        let lies_in_hidden = |place: &Place| {
            hidden
                .iter()
                .any(|it| it.range.start <= place.range.start && place.range.end <= it.range.end)
        };
        if group
            .iter()
            .any(|place| is_masked(place) || (place.value.is_none() && !lies_in_hidden(place)))
        {
            return Ok(None);
        }
        let widest = hidden.iter().find(|place| place.range == range).copied();
        let place = widest.unwrap_or(hidden[0]);
        let filters: Vec<_> = hidden
            .iter()
            .flat_map(|place| place.wishes.placeholder.clone())
            .collect();
        let index = match (widest.and_then(|place| place.value), hidden.len()) {
            (Some(index), 1) => index,
            _ => self
                .values
                .add(&text.text, range, position, place.kind, &filters)?,
        };
        let value = &mut self.values.all[index];
        if value.placeholder.is_none() {
            let kind = self.search.kind_name(value.kind);
            value.placeholder =
                self.placeholders
                    .add(&self.search.cx.policy, kind, value.hidden.clone());
        }
        Ok(value
            .placeholder
            .as_ref()
            .map(|name| (place, place.frame.replace(MASK, name))))
    }

    /// A secret in the application's instructions is not the caller's to have.
    fn may_restore(&self, index: usize) -> bool {
        let value = &self.values.all[index];
        !value.is_masked && (value.is_the_callers || self.search.kind_name(value.kind) != SECRET)
    }
}
