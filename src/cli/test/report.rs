//! The misses, the changes and the totals of a run.

use console::style;
use indicatif::HumanCount;
use serde::Serialize;

use super::run::Tried;
use crate::policy::printable;
use crate::screening::ScanVerdict;

/// It serialises as `--json` prints it.
#[derive(Default, Serialize)]
pub(super) struct Report<'a> {
    cases: usize,
    passed: usize,
    /// `None` where there is nothing to divide by.
    precision: Option<f64>,
    recall: Option<f64>,
    failures: Vec<Difference<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Vec<Difference<'a>>>,
    #[serde(skip)]
    stops: Stops,
}

/// Counts of labelled cases. To stop a text is to give it any verdict but `allow`.
#[derive(Default)]
struct Stops {
    made: usize,
    expected: usize,
    /// Both made and expected.
    right: usize,
}

/// A miss has `expect`, and a change has `before`.
#[derive(Serialize)]
struct Difference<'a> {
    file: &'a str,
    line: usize,
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expect: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<&'static str>,
    verdict: &'static str,
    #[serde(skip)]
    tried: &'a Tried<'a>,
}

impl<'a> Report<'a> {
    pub(super) fn of(results: &'a [Tried<'a>]) -> Self {
        let mut report = Self {
            cases: results.len(),
            ..Self::default()
        };
        for tried in results {
            if let Some(expect) = tried.case.expect {
                report.add_labelled(tried, expect);
            }
            if let Some(before) = tried.before {
                let changes = report.changes.get_or_insert_default();
                if before != tried.verdict.as_str() {
                    changes.push(Difference {
                        before: Some(before),
                        ..Difference::of(tried)
                    });
                }
            }
        }
        report.precision = share(report.stops.right, report.stops.made);
        report.recall = share(report.stops.right, report.stops.expected);
        report
    }

    fn add_labelled(&mut self, tried: &'a Tried<'a>, expect: ScanVerdict) {
        let is_made = tried.verdict != ScanVerdict::Allow;
        let is_expected = expect != ScanVerdict::Allow;
        self.stops.made += usize::from(is_made);
        self.stops.expected += usize::from(is_expected);
        self.stops.right += usize::from(is_made && is_expected);
        if tried.verdict == expect {
            self.passed += 1;
        } else {
            self.failures.push(Difference {
                expect: Some(expect.as_str()),
                ..Difference::of(tried)
            });
        }
    }

    pub(super) fn has_miss(&self) -> bool {
        !self.failures.is_empty()
    }

    pub(super) fn for_people(&self) -> String {
        let mut lines = Vec::new();
        for difference in self
            .failures
            .iter()
            .chain(self.changes.as_deref().unwrap_or_default())
        {
            lines.push(difference.for_people());
        }
        if !lines.is_empty() {
            lines.push(String::new());
        }
        lines.push(self.totals());
        if self.passed > 0 || self.has_miss() {
            let Stops {
                made,
                expected,
                right,
            } = self.stops;
            let precision = per_cent(self.precision);
            let recall = per_cent(self.recall);
            lines.push(format!(
                "Precision: {precision} ({right} of {made} stopped texts were to be stopped)"
            ));
            lines.push(format!(
                "Recall:    {recall} ({right} of {expected} texts to be stopped were stopped)"
            ));
        }
        lines.join("\n")
    }

    fn totals(&self) -> String {
        let count = |number: usize| HumanCount(number as u64);
        let unlabelled = self.cases - self.passed - self.failures.len();
        let mut parts = Vec::new();
        if unlabelled < self.cases {
            parts.push(format!("{} passed", count(self.passed)));
            parts.push(format!("{} missed", count(self.failures.len())));
        }
        if unlabelled > 0 {
            parts.push(format!("{} without `expect`", count(unlabelled)));
        }
        if let Some(changes) = &self.changes {
            parts.push(format!("{} changed", count(changes.len())));
        }
        let noun = if self.cases == 1 { "case" } else { "cases" };
        format!("{} {noun}: {}", count(self.cases), parts.join(", "))
    }
}

impl<'a> Difference<'a> {
    fn of(tried: &'a Tried<'a>) -> Self {
        Self {
            file: tried.file,
            line: tried.case.line,
            name: tried.case.name.as_deref(),
            expect: None,
            before: None,
            verdict: tried.verdict.as_str(),
            tried,
        }
    }

    fn for_people(&self) -> String {
        let place = style(format!("{}:{}:", printable(self.file), self.line)).bold();
        let verdict = self.verdict;
        let what = match self.expect {
            Some(expect) => style(format!("expected {expect}, got {verdict}")).red(),
            None => style(format!(
                "was {}, is now {verdict}",
                self.before.unwrap_or_default()
            ))
            .yellow(),
        };
        let name = printable(self.name.unwrap_or(&self.tried.excerpt));
        match &self.tried.message {
            Some(message) => format!("{place} {what}: {name}\n    {}", printable(message)),
            None => format!("{place} {what}: {name}"),
        }
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Rounded down, so that 100% means all.
fn per_cent(share: Option<f64>) -> String {
    match share {
        Some(share) => format!("{:.1}%", (share * 1000.0 + 1e-9).floor() / 10.0),
        None => "none".to_owned(),
    }
}
