//! The link rules of a call. They read an answer after its secrets are masked, as its reader will.

mod address;
mod candidate;
mod destination;
mod escapes;
mod live;
mod markup;
mod reader;
mod scanner;
mod tally;

use self::live::{LiveLinks, is_shown};
use super::interface::{Check, Checked, Context, LiveMode, Phase, Streaming, Work};
use super::live::LiveCheck;
use crate::finding::id;
use crate::place::Place;
use crate::policy::{AppliedLinkRule, LinkAction};
use crate::transcript::Transcript;
use crate::verdict::Stage;

pub(super) struct LinkRules;

impl Check for LinkRules {
    fn id(&self) -> &str {
        id::LINK_RULE
    }

    fn phase(&self) -> Phase {
        Phase::Mask
    }

    fn applies(&self, cx: &Context) -> bool {
        cx.stage == Stage::Answer && cx.policy.link_rules().next().is_some()
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        let mut links = LiveLinks::new(cx);
        let mut checked = Checked::default();
        for text in transcript.apart_and_joined(is_shown) {
            links.read_whole(&text, &mut checked.edits);
            if cx.locates {
                checked.places = places(cx, &text.text);
            }
        }
        checked.findings = links.findings();
        checked.redactions = links.redactions();
        Work::Done(checked)
    }

    fn streaming(&self, cx: &Context) -> Streaming {
        if holding_rule(cx).is_some() {
            return Streaming::Hold;
        }
        Streaming::Live(LiveMode {
            may_stop: rule_that(cx, &[LinkAction::Block, LinkAction::Mask]).is_some(),
            may_hint: rule_that(cx, &[LinkAction::Report]).is_some(),
            at_end: None,
        })
    }

    fn scanner(&self, cx: &Context) -> Option<Box<dyn LiveCheck>> {
        Some(Box::new(LiveLinks::new(cx)))
    }

    fn may_retry(&self, cx: &Context) -> bool {
        rule_that(cx, &[LinkAction::Retry]).is_some()
    }

    fn reason_to_hold(&self, cx: &Context) -> String {
        let name = holding_rule(cx).map_or("", |rule| &rule.settings.name);
        format!("the link rule \"{name}\"")
    }

    fn describe(&self, cx: &Context) -> Option<(String, Vec<String>)> {
        if !self.applies(cx) {
            return None;
        }
        let lines = cx.policy.link_rules().map(describe).collect();
        Some(("Link rules on the answer".to_owned(), lines))
    }
}

/// Each refused link of a text, once for each rule that refuses it.
fn places(cx: &Context, text: &str) -> Vec<Place> {
    let mut places = Vec::new();
    let mut scanner = scanner::Scanner::default();
    scanner.push(text, 0);
    scanner.finish();
    for link in scanner.take_links() {
        for rule in cx.policy.link_rules() {
            if tally::first_refused(rule, &link.destinations).is_some() {
                places.push(Place {
                    list: Some(rule.settings.name.clone()),
                    ..Place::new(id::LINK_RULE, link.range.clone())
                });
            }
        }
    }
    places
}

fn rule_that<'a>(cx: &'a Context, actions: &[LinkAction]) -> Option<AppliedLinkRule<'a>> {
    let mut rules = cx.policy.link_rules();
    rules.find(|rule| actions.contains(&rule.settings.action))
}

fn holding_rule(cx: &Context) -> Option<AppliedLinkRule<'_>> {
    rule_that(cx, &[LinkAction::Retry, LinkAction::Approval])
}

fn describe(rule: AppliedLinkRule<'_>) -> String {
    let settings = rule.settings;
    let mut line = format!("\"{}\": {} every link", settings.name, settings.action);
    if !settings.allowed_hosts.is_empty() {
        line += &format!(" but to {}", settings.allowed_hosts.join(", "));
    }
    for (key, value) in [("site", &settings.site), ("language", &settings.language)] {
        if let Some(value) = value {
            line += &format!("; {key} {value}");
        }
    }
    line
}
