//! Searches a complete prompt or answer.

use std::collections::BTreeSet;

use super::findings::findings;
use crate::check::searched::{Latest, is_searched};
use crate::finding::Finding;
use crate::policy::{CallPolicy, Turns};
use crate::terms::{Hit, Scanner, Term, Use, has_words};
use crate::transcript::{Choice, Transcript};
use crate::verdict::Stage;
use crate::wire::LaneKind;

pub(super) fn check(policy: &CallPolicy, stage: Stage, transcript: &Transcript) -> Vec<Finding> {
    let search = policy.search(stage);
    let latest = Latest::of(transcript, stage);
    let mut scanner = Scanner::default();
    // The forbidden terms that were found, and the required ones that were not.
    let mut faults = BTreeSet::new();
    let mut lists_with_news = BTreeSet::new();
    let mut required_by_choice = BTreeSet::new();
    for text in transcript.apart_and_joined(|about| is_searched(policy, stage, about)) {
        let about = text.about;
        let hit = &mut |Hit { term, .. }| {
            if term.usage == Use::Forbidden {
                if latest.holds(&about) {
                    lists_with_news.insert(term.list);
                } else if policy.model().term_lists[term.list].turns == Turns::Latest {
                    return;
                }
                faults.insert(term);
            } else if about.kind == LaneKind::Prose {
                required_by_choice.insert((about.choice, term));
            }
        };
        scanner.push(search, &text.text, hit);
        scanner.finish(search, hit);
    }
    if policy.lists(stage).any(|list| list.checks_required) {
        for (number, choice) in Choice::all(transcript) {
            if !choice.calls_a_tool && choice.as_json().is_none() {
                let required = required_terms(policy, &choice.prose)
                    .filter(|term| !required_by_choice.contains(&(number, *term)));
                faults.extend(required);
            }
        }
    }
    findings(policy, stage, &faults, |list| {
        stage == Stage::Prompt && !lists_with_news.contains(&list)
    })
}

/// Those of the lists for which the prose is long enough.
fn required_terms(policy: &CallPolicy, prose: &str) -> impl Iterator<Item = Term> {
    let lists = policy
        .lists(Stage::Answer)
        .filter(|list| list.checks_required && has_words(prose, list.settings.min_words));
    lists.flat_map(|list| {
        let indices = list.terms.required_indices.iter();
        indices.map(move |&index| Term {
            list: list.number,
            usage: Use::Required,
            index,
        })
    })
}
