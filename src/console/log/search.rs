//! Counts the events that a filter selects, and reads a page of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::entry::{Source, hash};
use super::event::{Event, OUTCOMES};
use super::file::LogFile;
use crate::audit::Outcome;
use crate::verdict::Stage;

pub(crate) const PAGE_SIZE: usize = 50;

const MINUTE: u32 = 60;
const HOUR: u32 = 60 * MINUTE;
const DAY: u32 = 24 * HOUR;
/// The widths that an interval may have. The narrowest one that needs no more than `MAX_INTERVALS` is taken.
const WIDTHS: [u32; 11] = [
    MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    DAY,
    7 * DAY,
    30 * DAY,
    365 * DAY,
    3650 * DAY,
];
const MAX_INTERVALS: u32 = 62;
const MIN_INTERVALS: u32 = 24;

/// The default selects every event.
#[derive(Default)]
pub(crate) struct Filter {
    /// From and to, in seconds since 1970. Later events count too, since clocks differ.
    pub(crate) period: Option<RangeInclusive<u32>>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) stage: Option<Stage>,
    pub(crate) configuration: Option<i64>,
    /// A `Source::key`.
    pub(crate) rule: Option<String>,
    /// A correlation id, an approval's id or a caller.
    pub(crate) id: Option<String>,
    /// From 0. One beyond the end is the last.
    pub(crate) page: usize,
}

/// A count for each of `OUTCOMES`.
pub(crate) type Counts = [usize; OUTCOMES.len()];

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) total: usize,
    /// As if the filter named no outcome.
    pub(crate) outcomes: Counts,
    /// Every rule of the logs with how many of the events are its own, the busiest first.
    pub(crate) rules: Vec<(Source, usize)>,
    /// Each interval's first second and its events, in order.
    pub(crate) intervals: Vec<(u32, Counts)>,
    pub(crate) interval_secs: u32,
    /// The page, newest first.
    pub(crate) events: Vec<Event>,
    /// These three are about the logs as a whole.
    pub(crate) indexed: usize,
    pub(crate) skipped: usize,
    pub(crate) is_cut: bool,
}

/// A selected event. They sort by time, and then as they stand in the files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hit {
    secs: u32,
    file: u16,
    entry: u32,
    /// Its place among `OUTCOMES`.
    outcome: u8,
}

pub(super) fn run(files: &[LogFile], sources: &[Source], filter: &Filter) -> Found {
    let mut found = Found::default();
    let is_wanted: Vec<bool> = sources.iter().map(|it| filter.selects(it)).collect();
    let mut by_source = vec![0; sources.len()];
    let since = filter.period.as_ref().map_or(0, |period| *period.start());
    let id = filter.id.as_deref().map(hash);
    let mut hits = Vec::new();
    for (log, file) in files.iter().zip(0..=u16::MAX) {
        found.indexed += log.entries.len();
        found.skipped += log.skipped;
        found.is_cut |= log.is_cut;
        for (event, entry) in log.entries.iter().zip(0..) {
            if event.secs < since
                || !is_wanted[usize::from(event.source)]
                || filter.stage.is_some_and(|stage| stage != event.stage)
                || id.is_some_and(|id| !event.has_id(id))
            {
                continue;
            }
            let outcome = OUTCOMES
                .iter()
                .position(|it| *it == event.outcome)
                .unwrap_or(0);
            found.outcomes[outcome] += 1;
            if filter.outcome.is_none_or(|wanted| wanted == event.outcome) {
                by_source[usize::from(event.source)] += 1;
                hits.push(Hit {
                    secs: event.secs,
                    file,
                    entry,
                    outcome: outcome as u8,
                });
            }
        }
    }
    found.total = hits.len();
    found.rules = by_rule(sources, &by_source);
    count_intervals(&mut found, &hits, filter);
    for hit in page(&mut hits, filter.page) {
        let file = &files[usize::from(hit.file)];
        if let Some(event) = file.event(&file.entries[hit.entry as usize]) {
            found.events.push(event);
        }
    }
    found
}

impl Filter {
    fn selects(&self, source: &Source) -> bool {
        self.configuration
            .is_none_or(|uid| source.configuration == Some(uid))
            && self.rule.as_ref().is_none_or(|rule| *rule == source.key())
    }
}

fn by_rule(sources: &[Source], counts: &[usize]) -> Vec<(Source, usize)> {
    let mut by_key = BTreeMap::new();
    for (place, (source, &count)) in sources.iter().zip(counts).enumerate() {
        // The first source only stands for those that had no room.
        if place > 0 || count > 0 {
            by_key
                .entry(source.key())
                .or_insert_with(|| (source.clone(), 0))
                .1 += count;
        }
    }
    let mut rules: Vec<_> = by_key.into_values().collect();
    rules.sort_by_key(|(_, count)| Reverse(*count));
    rules
}

fn count_intervals(found: &mut Found, hits: &[Hit], filter: &Filter) {
    let times = hits.iter().map(|hit| hit.secs);
    let (Some(oldest), Some(newest)) = (times.clone().min(), times.max()) else {
        return;
    };
    let (from, to) = filter
        .period
        .clone()
        .unwrap_or(oldest..=newest)
        .into_inner();
    let fits = |width: &u32| to / width - from / width < MAX_INTERVALS;
    let width = WIDTHS.into_iter().find(fits).unwrap_or(u32::MAX);
    let last = to / width;
    let first = (from / width).min(last.saturating_sub(MIN_INTERVALS - 1));
    found.interval_secs = width;
    found.intervals = (first..=last)
        .map(|it| (it * width, Counts::default()))
        .collect();
    for hit in hits {
        let interval = (hit.secs / width).min(last) - first;
        found.intervals[interval as usize].1[usize::from(hit.outcome)] += 1;
    }
}

/// Puts only the wanted page in order, which is far quicker than sorting all.
fn page(hits: &mut [Hit], wanted: usize) -> &[Hit] {
    let Some(last) = hits.len().checked_sub(1) else {
        return hits;
    };
    let skip = wanted.min(last / PAGE_SIZE) * PAGE_SIZE;
    hits.select_nth_unstable_by_key(skip, |hit| Reverse(*hit));
    let rest = &mut hits[skip..];
    let size = rest.len().min(PAGE_SIZE);
    rest.select_nth_unstable_by_key(size - 1, |hit| Reverse(*hit));
    let page = &mut rest[..size];
    page.sort_unstable_by_key(|hit| Reverse(*hit));
    page
}
