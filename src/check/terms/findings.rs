//! What the terms that were found, or were not, mean for each list.

use std::collections::BTreeSet;

use crate::check::searched::EARLIER_TURN;
use crate::finding::{Finding, NAMED_TERMS, Rank, id};
use crate::policy::{Action, CallPolicy, List};
use crate::terms::{Term, Use};
use crate::verdict::Stage;

/// One finding for each list at fault. `faults` are the forbidden terms found and the required
/// ones missing. `is_in_history` says of a list's number that only an earlier turn is the cause.
pub(super) fn findings(
    policy: &CallPolicy,
    stage: Stage,
    faults: &BTreeSet<Term>,
    is_in_history: impl Fn(usize) -> bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for list in policy.lists(stage) {
        let terms = spellings(faults, list.number, Use::Forbidden, &list.terms.forbidden);
        let missing = spellings(faults, list.number, Use::Required, &list.terms.required);
        if let Some(rank) = rank(list.settings.action, policy.ignores_retry(stage))
            && (!terms.is_empty() || !missing.is_empty())
        {
            let mut sentences = Vec::new();
            sentences.extend(sentence(list, stage, "contains", "forbids", &terms));
            sentences.extend(sentence(list, stage, "lacks", "requires", &missing));
            if rank == Rank::Deny && is_in_history(list.number) {
                sentences.push(EARLIER_TURN.to_owned());
            }
            sentences.extend(list.settings.message.clone());
            let mut finding = about(list, rank, sentences.join(" "));
            finding.detail.terms = terms;
            finding.detail.missing = missing;
            findings.push(finding.with_feedback(list.settings.feedback));
        }
        if list.terms.unreadable.is_some() {
            let (stage, name) = (stage.as_str(), &list.settings.name);
            let message =
                format!("The {stage} was not checked: the list \"{name}\" cannot be read.");
            findings.push(about(list, Rank::NotChecked, message));
        }
    }
    findings
}

fn rank(action: Action, ignores_retry: bool) -> Option<Rank> {
    match action {
        Action::Block => Some(Rank::Deny),
        Action::Retry if ignores_retry => None,
        Action::Retry => Some(Rank::Retry),
        Action::Approval => Some(Rank::Approval),
        Action::Report => Some(Rank::Hint),
    }
}

/// A list's faults of one use, as the list spells them.
fn spellings(faults: &BTreeSet<Term>, list: usize, usage: Use, spelled: &[String]) -> Vec<String> {
    let term = |index| Term { list, usage, index };
    let own = faults.range(term(0)..=term(usize::MAX));
    own.map(|term| spelled[term.index].clone()).collect()
}

fn about(list: List<'_>, rank: Rank, message: String) -> Finding {
    let mut finding = Finding::new(rank, id::TERM_LIST, message);
    finding.conceal = list.settings.conceal;
    finding.reply.clone_from(&list.settings.message);
    finding.detail.list = Some(list.settings.name.clone());
    finding
}

fn sentence(
    list: List<'_>,
    stage: Stage,
    verb: &str,
    rule: &str,
    terms: &[String],
) -> Option<String> {
    if terms.is_empty() {
        return None;
    }
    let (stage, name) = (stage.as_str(), &list.settings.name);
    let mut sentence = format!("The {stage} {verb} what the list \"{name}\" {rule}");
    if !list.settings.conceal {
        sentence += ": ";
        sentence += &terms[..terms.len().min(NAMED_TERMS)].join(", ");
    }
    Some(sentence + ".")
}
