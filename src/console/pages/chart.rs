//! Outcomes over time, as stacked bars. Positions are in per cent, so the chart fits any width.

use std::time::{Duration, UNIX_EPOCH};

use crate::audit::Outcome;
use crate::console::log::{Found, OUTCOMES};
use crate::console::words::{self, Badge, Moment};

const DAY: u32 = 24 * 60 * 60;
/// The share of an interval's width that its bar takes.
const BAR_WIDTH: f64 = 0.76;

pub(super) fn badge(outcome: Outcome) -> Badge {
    let label = match outcome {
        Outcome::Blocked => "Blocked",
        Outcome::ApprovalRequired => "Held for approval",
        Outcome::Retried => "Asked again",
        Outcome::Redacted => "Masked",
        Outcome::Reported => "Reported",
        Outcome::NotChecked => "Not checked",
    };
    Badge::new(label, outcome.as_str())
}

pub(super) struct Chart {
    /// Such as "Events per hour".
    pub(super) caption: String,
    pub(super) bars: Vec<Bar>,
    pub(super) bar_width: String,
    /// From the top to the bottom.
    pub(super) counts: [String; 3],
    /// From the left to the right.
    pub(super) times: [String; 3],
}

pub(super) struct Bar {
    pub(super) x: String,
    pub(super) title: String,
    pub(super) parts: Vec<Part>,
}

pub(super) struct Part {
    pub(super) y: String,
    pub(super) height: String,
    pub(super) tone: &'static str,
}

impl Chart {
    /// `None` without events.
    pub(super) fn of(found: &Found) -> Option<Self> {
        let intervals = &found.intervals;
        let highest = intervals
            .iter()
            .map(|(_, counts)| counts.iter().sum())
            .max()?;
        let top = round_up(highest);
        let label = |start: u32| time_label(start, found.interval_secs);
        let slot = 1.0 / intervals.len() as f64;
        let mut bars = Vec::new();
        for (at, (start, counts)) in intervals.iter().enumerate() {
            let mut bar = Bar {
                x: per_cent(slot * (at as f64 + (1.0 - BAR_WIDTH) / 2.0)),
                title: label(*start),
                parts: Vec::new(),
            };
            let mut stacked = 0;
            for (outcome, &count) in OUTCOMES
                .into_iter()
                .zip(counts)
                .filter(|(_, count)| **count > 0)
            {
                stacked += count;
                bar.title += &format!("\n{}: {}", badge(outcome).label, words::number(count));
                bar.parts.push(Part {
                    y: per_cent(1.0 - stacked as f64 / top as f64),
                    height: per_cent(count as f64 / top as f64),
                    tone: badge(outcome).tone,
                });
            }
            bars.push(bar);
        }
        let last = intervals.len() - 1;
        Some(Self {
            caption: format!("Events per {}", span(found.interval_secs)),
            bars,
            bar_width: per_cent(slot * BAR_WIDTH),
            counts: [top, top / 2, 0].map(words::number),
            times: [0, last / 2, last].map(|at| label(intervals[at].0)),
        })
    }
}

pub(super) fn per_cent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// To an even number that is easy to read.
fn round_up(count: usize) -> usize {
    let power = 10_usize.pow(count.max(1).ilog10());
    let step = if count < 2 * power {
        (power / 5).max(2)
    } else {
        power.max(2)
    };
    count.max(1).next_multiple_of(step)
}

fn time_label(secs: u32, interval_secs: u32) -> String {
    let moment = Moment::new(UNIX_EPOCH + Duration::from_secs(secs.into()));
    if interval_secs >= DAY {
        return moment.date().to_owned();
    }
    format!("{}, {}", moment.day(), moment.minute())
}

/// Such as "hour" or "15 minutes".
fn span(secs: u32) -> String {
    let (count, unit) = match secs {
        DAY.. => (secs / DAY, "day"),
        3600.. => (secs / 3600, "hour"),
        _ => (secs / 60, "minute"),
    };
    if count == 1 {
        unit.to_owned()
    } else {
        words::counted(count as usize, unit)
    }
}
