//! The hosts that each rule has refused.

use std::collections::BTreeMap;

use super::destination::{Destination, shortened};
use crate::finding::{Finding, NAMED_HOSTS, Rank, RestoredHosts, id};
use crate::policy::{AppliedLinkRule, CallPolicy, LinkAction};

/// The most hosts that a reviewer is shown. An answer with more is denied.
const MAX_REVIEWED: usize = 256;

#[derive(Default)]
struct Refused {
    /// Each host as it may be recorded, and as it is with the values of its placeholders.
    hosts: BTreeMap<String, String>,
    has_more: bool,
}

#[derive(Default)]
pub(super) struct Tally {
    /// By the rule's number.
    refused: BTreeMap<usize, Refused>,
}

impl Tally {
    /// Puts a link to every rule, and says whether one masks it. `conceal` takes the hidden values out of a name.
    pub(super) fn note(
        &mut self,
        policy: &CallPolicy,
        destinations: &[Destination],
        conceal: impl Fn(&str) -> String,
    ) -> bool {
        let mut is_masked = false;
        for rule in policy.link_rules() {
            let Some(destination) = first_refused(rule, destinations) else {
                continue;
            };
            is_masked |= rule.settings.action == LinkAction::Mask;
            let room = match rule.settings.action {
                LinkAction::Approval => MAX_REVIEWED,
                _ => NAMED_HOSTS,
            };
            let refused = self.refused.entry(rule.number).or_default();
            let recorded = shortened(&conceal(destination.name()));
            if refused.hosts.len() < room {
                refused
                    .hosts
                    .insert(recorded, shortened(destination.name()));
            } else if !refused.hosts.contains_key(&recorded) {
                refused.has_more = true;
            }
        }
        is_masked
    }

    pub(super) fn found_count(&self) -> usize {
        self.refused.values().map(|it| it.hosts.len()).sum()
    }

    /// One for each rule that has refused a link and does not mask.
    pub(super) fn findings(&self, policy: &CallPolicy) -> Vec<Finding> {
        let mut findings = Vec::new();
        for rule in policy.link_rules() {
            let Some(refused) = self.refused.get(&rule.number) else {
                continue;
            };
            let rank = match rule.settings.action {
                LinkAction::Mask => continue,
                LinkAction::Report => Rank::Hint,
                LinkAction::Retry => Rank::Retry,
                LinkAction::Approval if !refused.has_more => Rank::Approval,
                LinkAction::Approval | LinkAction::Block => Rank::Deny,
            };
            findings.push(finding(rule, rank, refused));
        }
        findings
    }

    /// One for each rule that has masked a link.
    pub(super) fn redactions(&self, policy: &CallPolicy) -> Vec<Finding> {
        let mut redactions = Vec::new();
        for rule in policy.link_rules() {
            if rule.settings.action == LinkAction::Mask
                && let Some(refused) = self.refused.get(&rule.number)
            {
                redactions.push(finding(rule, Rank::Hint, refused));
            }
        }
        redactions
    }
}

pub(super) fn first_refused<'a>(
    rule: AppliedLinkRule<'_>,
    destinations: &'a [Destination],
) -> Option<&'a Destination> {
    let is_allowed =
        |it: &Destination| matches!(it, Destination::Host(host) if rule.hosts.allows(host));
    destinations.iter().find(|it| !is_allowed(it))
}

/// Its message names no host, since messages hold nothing that the model wrote.
fn finding(rule: AppliedLinkRule<'_>, rank: Rank, refused: &Refused) -> Finding {
    let name = &rule.settings.name;
    let mut message = format!("The answer has a link that the rule \"{name}\" does not allow.");
    if let Some(own) = &rule.settings.message {
        message = format!("{message} {own}");
    }
    let mut finding = Finding::new(rank, id::LINK_RULE, message);
    finding.detail.list = Some(name.clone());
    finding.detail.hosts = refused.hosts.keys().cloned().collect();
    finding.reply.clone_from(&rule.settings.message);
    // A suspension is stored and repeated as it was first told.
    if rank > Rank::Approval {
        let restored = refused.hosts.values().take(NAMED_HOSTS);
        finding.restored_hosts = Some(RestoredHosts(restored.cloned().collect()));
    }
    finding = finding.with_feedback(rule.settings.feedback);
    if let Some(feedback) = &mut finding.feedback {
        feedback.0 += &format!(" It led to {}.", finding.detail.hosts.join(", "));
    }
    finding
}
