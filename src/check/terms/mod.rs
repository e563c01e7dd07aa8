//! The term lists of a call.

mod findings;
mod live;
mod whole;

use self::live::LiveTerms;
use super::interface::{Check, Context, LiveMode, Phase, Streaming, Withhold, Work};
use super::live::LiveCheck;
use crate::finding::{Finding, Rank, id};
use crate::policy::{Action, List};
use crate::transcript::Transcript;
use crate::verdict::Stage;

pub(super) struct TermLists;

impl Check for TermLists {
    fn id(&self) -> &str {
        id::TERM_LIST
    }

    fn phase(&self) -> Phase {
        Phase::Terms
    }

    fn applies(&self, cx: &Context) -> bool {
        cx.policy.lists(cx.stage).next().is_some()
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        Work::Done(whole::check(cx, transcript))
    }

    fn streaming(&self, cx: &Context) -> Streaming {
        if cx.policy.holding_list().is_some() {
            return Streaming::Hold;
        }
        let lists = || cx.policy.lists(Stage::Answer);
        Streaming::Live(LiveMode {
            at_end: lists()
                .any(|list| list.checks_required)
                .then_some(Withhold::Closing),
            may_stop: lists().any(|list| list.settings.action != Action::Report),
            may_hint: lists().any(|list| list.settings.action == Action::Report),
        })
    }

    fn scanner(&self, cx: &Context) -> Option<Box<dyn LiveCheck>> {
        Some(Box::new(LiveTerms::new(cx.policy.clone())))
    }

    fn may_retry(&self, cx: &Context) -> bool {
        cx.policy
            .lists(cx.stage)
            .any(|list| list.settings.action == Action::Retry)
    }

    /// Only the required terms of a list that reports are left for the end of a live stream.
    fn not_checked(&self, _: &Context, why: &str) -> Finding {
        let message = format!("The answer was not checked for required terms: the check {why}.");
        Finding {
            rank: Rank::Hint,
            ..Finding::new(Rank::NotChecked, id::TERM_LIST, message)
        }
    }

    fn reason_to_hold(&self, cx: &Context) -> String {
        let name = cx
            .policy
            .holding_list()
            .map_or("", |list| &list.settings.name);
        format!("the list \"{name}\"")
    }

    fn describe(&self, cx: &Context) -> Option<(String, Vec<String>)> {
        let lists = cx
            .policy
            .lists(cx.stage)
            .map(|list| describe(list, cx.stage));
        Some((
            format!("Lists on the {}", cx.stage.as_str()),
            lists.collect(),
        ))
    }
}

fn describe(list: List<'_>, stage: Stage) -> String {
    let List {
        settings, terms, ..
    } = list;
    let mut line = format!(
        "\"{}\": {}, {} forbidden",
        settings.name,
        settings.action,
        terms.forbidden.len()
    );
    let required = terms.required_indices.len();
    if list.checks_required {
        line += &format!(", {required} required");
    } else if required > 0 && stage == Stage::Answer {
        line += &format!(", {required} required of other calls");
    }
    if settings.look_alikes {
        line += ", with look-alikes";
    }
    for (key, value) in [("site", &settings.site), ("language", &settings.language)] {
        if let Some(value) = value {
            line += &format!(", {key} {value}");
        }
    }
    line
}
