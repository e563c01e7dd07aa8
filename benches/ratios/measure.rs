//! Timing and reporting.

use std::hint::black_box;
use std::time::Instant;

pub(crate) enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

pub(crate) fn report(name: &str, value: f64, target: Target) {
    let verdict = |met: bool| if met { "met" } else { "MISSED" };
    let target = match target {
        Target::AtLeast(bound) => format!("(at least {bound}: {})", verdict(value >= bound)),
        Target::AtMost(bound) => format!("(at most {bound}: {})", verdict(value <= bound)),
        Target::None => String::new(),
    };
    println!("{name:<84} {value:>8.2} {target}");
}

pub(crate) fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64()
}

/// The median seconds of both, which take turns so that they share the machine's moods.
pub(crate) fn race<A, B>(
    rounds: usize,
    mut first: impl FnMut() -> A,
    mut second: impl FnMut() -> B,
) -> (f64, f64) {
    medians(
        (0..=rounds)
            .map(|_| (seconds(&mut first), seconds(&mut second)))
            .collect(),
    )
}

/// The median of each side, without the first round, which warms up.
pub(crate) fn medians(rounds: Vec<(f64, f64)>) -> (f64, f64) {
    let (first, second) = rounds.into_iter().skip(1).unzip();
    (percentile(first, 0.5), percentile(second, 0.5))
}

pub(crate) fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// A line such as `VmRSS` of a Linux process's status, in bytes.
pub(crate) fn memory(pid: u32, key: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes: f64 = status
        .lines()
        .find(|line| line.starts_with(key))?
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()?;
    Some(kibibytes * 1024.0)
}
