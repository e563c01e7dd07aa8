//! What a call's term lists make of its texts.

use std::collections::{BTreeMap, BTreeSet};

use crate::context::ProviderCallContext;
use crate::finding::{Finding, NAMED_TERMS, Rank, id};
use crate::policy::{Action, CallPolicy, List, Policy, min_words};
use crate::rejection::Rejection;
use crate::stream::{Choice, is_searched};
use crate::terms::{Hit, Scanner, Term, Use, has_words};
use crate::text::{Role, Text, TextKind};
use crate::verdict::{Hint, Stage};

impl Policy {
    /// Runs the term lists of a call on a plain text: a user's turn at [`Stage::Prompt`], or else a finished answer.
    ///
    /// The result is the hints of the lists that only report. The text is searched as it is given, so
    /// [`mask`](Self::mask) it first if it may hold secrets. Nothing is audited.
    ///
    /// ```
    /// # #[cfg(feature = "toml")] {
    /// use tower_guardrails::{Policy, ProviderCallContext, Stage};
    ///
    /// let policy = Policy::from_toml(r#"
    ///     configurations = [{ uid = 1 }]
    ///     term_lists = [{ name = "Brand", configurations = [1], forbidden = ["cheap"] }]
    /// "#).unwrap();
    /// let context = ProviderCallContext::new().with_configuration(1);
    ///
    /// assert!(policy.check_terms(&context, Stage::Answer, "cheaper").is_ok());
    /// assert_eq!(policy.check_terms(&context, Stage::Answer, "ch**ea**p").unwrap_err().terms(), ["cheap"]);
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The rejection that the layers would give. Since nobody can be asked again here, `retry` blocks an answer.
    pub fn check_terms(
        &self,
        context: &ProviderCallContext,
        stage: Stage,
        text: &str,
    ) -> Result<Vec<Hint>, Rejection> {
        let scope = CallPolicy::new(self.snapshot(), Some(context.clone()))?;
        let role = if stage == Stage::Prompt {
            Role::User
        } else {
            Role::Assistant
        };
        let findings = check(&scope, stage, &[Text::new(role, text)]);
        Rejection::from_findings(stage, &findings).map_or_else(
            || Ok(findings.iter().map(Finding::for_caller).collect()),
            Err,
        )
    }
}

pub(super) fn check(scope: &CallPolicy, stage: Stage, texts: &[Text]) -> Vec<Finding> {
    if scope.lists(stage).next().is_none() {
        return Vec::new();
    }
    let search = scope.search(stage);
    let (mut scanner, mut found, mut present) =
        (Scanner::default(), BTreeSet::new(), BTreeSet::new());
    let mut scan = |parts: &[&Text]| {
        let hit = &mut |Hit { term, .. }| match term.usage {
            Use::Required => present
                .extend((parts[0].kind == TextKind::Prose).then_some((parts[0].choice, term))),
            _ => found.extend([term]),
        };
        parts
            .iter()
            .for_each(|part| scanner.push(search, part.as_str(), hit));
        scanner.finish(search, hit);
    };
    let mut runs: BTreeMap<usize, Vec<&Text>> = BTreeMap::new();
    for text in texts.iter().filter(|text| is_searched(scope, stage, text)) {
        scan(&[text]);
        text.run
            .into_iter()
            .for_each(|run| runs.entry(run).or_default().push(text));
    }
    runs.values()
        .filter(|run| run.len() > 1)
        .for_each(|run| scan(run));

    if scope.lists(stage).any(|list| list.checks_required) {
        let is_finished_text = |choice: &Choice<'_>| {
            !choice.calls_a_tool()
                && has_words(&choice.prose, min_words())
                && choice.json_values().is_none()
        };
        for (choice, _) in Choice::all(texts)
            .iter()
            .filter(|(_, choice)| is_finished_text(choice))
        {
            for list in scope.lists(stage).filter(|list| list.checks_required) {
                let required_indices = list.terms.required_indices.iter().map(|&index| Term {
                    list: list.number,
                    usage: Use::Required,
                    index,
                });
                found.extend(required_indices.filter(|term| !present.contains(&(*choice, *term))));
            }
        }
    }
    findings(scope, stage, &found)
}

/// One finding for each list at fault. `faults` are the forbidden terms found and the required ones missing.
pub(super) fn findings(scope: &CallPolicy, stage: Stage, faults: &BTreeSet<Term>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for list in scope.lists(stage) {
        let spelled = |usage, spellings: &[String]| -> Vec<String> {
            let term = |index| Term {
                list: list.number,
                usage,
                index,
            };
            faults
                .range(term(0)..=term(usize::MAX))
                .map(|term| spellings[term.index].clone())
                .collect()
        };
        let (terms, missing) = (
            spelled(Use::Forbidden, &list.terms.forbidden),
            spelled(Use::Required, &list.terms.required),
        );
        let rank = match list.settings.action {
            Action::Block => Some(Rank::Deny),
            Action::Retry => (stage == Stage::Answer).then_some(Rank::Retry),
            Action::Approval => Some(Rank::Approval),
            Action::Report => Some(Rank::Hint),
        };
        if let Some(rank) = rank.filter(|_| !terms.is_empty() || !missing.is_empty()) {
            let mut finding = about(list, rank, message(list, stage, &terms, &missing));
            (finding.detail.terms, finding.detail.missing) = (terms, missing);
            findings.push(finding);
        }
        if list.terms.unreadable.is_some() {
            let message = format!(
                "The {} was not checked: the list \"{}\" cannot be read.",
                stage.as_str(),
                list.settings.name
            );
            findings.push(about(list, Rank::NotChecked, message));
        }
    }
    findings
}

fn about(list: List<'_>, rank: Rank, message: String) -> Finding {
    let mut finding = Finding {
        conceal: list.settings.conceal,
        ..Finding::new(rank, id::TERM_LIST, message)
    };
    finding.detail.list = Some(list.settings.name.clone());
    finding
}

fn message(list: List<'_>, stage: Stage, terms: &[String], missing: &[String]) -> String {
    let (stage, name) = (stage.as_str(), &list.settings.name);
    let sentence = |verb: &str, rule: &str, terms: &[String]| {
        let named = terms
            .iter()
            .take(NAMED_TERMS)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ");
        let named = if list.settings.conceal {
            String::new()
        } else {
            format!(": {named}")
        };
        (!terms.is_empty())
            .then(|| format!("The {stage} {verb} what the list \"{name}\" {rule}{named}."))
    };
    let sentences = [
        sentence("contains", "forbids", terms),
        sentence("lacks", "requires", missing),
        list.settings.message.clone(),
    ];
    sentences
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

/// The hint that a live stream could not be asked for a reporting list's required terms.
pub(super) fn required_not_checked(why: &str) -> Finding {
    let finding = Finding::new(
        Rank::NotChecked,
        id::TERM_LIST,
        format!("The answer was not checked for required terms: {why}."),
    );
    Finding {
        rank: Rank::Hint,
        ..finding
    }
}
