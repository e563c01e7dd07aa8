//! The secret detector against one `regex` alternation of the patterns of release 0.1.0.

use tower_guardrails::Policy;

use crate::corpus;
use crate::measure::{Target, race, report};

pub(crate) fn run() {
    let patterns: Vec<_> = include_str!("released_patterns.txt").lines().collect();
    let alternation = patterns.join("|");
    let baseline = regex::bytes::RegexBuilder::new(&alternation)
        .unicode(false)
        .build()
        .unwrap();
    let policy = Policy::default();
    for (language, text) in [
        ("English", corpus::english()),
        ("German", corpus::german()),
        ("Japanese", corpus::japanese()),
        ("Source code", corpus::source_code()),
    ] {
        let (ours, theirs) = race(
            21,
            || policy.mask(&text).len(),
            || baseline.find_iter(text.as_bytes()).count(),
        );
        report(
            &format!(
                "{language}: {:.0} MB/s against {:.0}, ratio",
                1.0 / ours,
                1.0 / theirs
            ),
            theirs / ours,
            Target::AtLeast(1.0),
        );
    }
}
