//! Searches a complete prompt or answer.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::findings;
use crate::check::interface::{Checked, Context};
use crate::check::searched::{Latest, is_searched};
use crate::finding::id;
use crate::place::Place;
use crate::policy::{CallPolicy, Turns};
use crate::terms::{Hit, Scanner, Term, Use, has_words};
use crate::transcript::{Choice, Transcript};
use crate::verdict::Stage;
use crate::wire::LaneKind;

pub(super) fn check(cx: &Context, transcript: &Transcript) -> Checked {
    let (policy, stage) = (&*cx.policy, cx.stage);
    // The end of each hit, by its start and term. The views may disagree on it.
    let mut located = BTreeMap::new();
    let search = policy.search(stage);
    let latest = Latest::of(transcript, stage);
    let mut scanner = Scanner::default();
    // The forbidden terms that were found, and the required ones that were not.
    let mut faults = BTreeSet::new();
    let mut lists_with_news = BTreeSet::new();
    let mut required_by_choice = BTreeSet::new();
    for text in transcript.apart_and_joined(|about| is_searched(policy, stage, about)) {
        let about = text.about;
        let hit = &mut |hit: Hit| {
            let term = hit.term;
            if term.usage == Use::Forbidden {
                if cx.locates {
                    located.insert((hit.offset, term), hit.end(&text.text));
                }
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
    let is_in_history = |list| stage == Stage::Prompt && !lists_with_news.contains(&list);
    Checked {
        places: places(policy, &located),
        ..findings(policy, stage, &faults, is_in_history).into()
    }
}

fn places(policy: &CallPolicy, hits: &BTreeMap<(usize, Term), usize>) -> Vec<Place> {
    let mut places = Vec::new();
    for (&(start, term), &end) in hits {
        let list = &policy.model().term_lists[term.list];
        let spelling = &policy.snapshot.lists[term.list].forbidden[term.index];
        places.push(Place {
            list: Some(list.name.clone()),
            term: (!list.conceal).then(|| spelling.clone()),
            ..Place::new(id::TERM_LIST, start..end)
        });
    }
    places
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
