//! What a policy demands of one call: the union over its sides.

use std::sync::Arc;

use http::StatusCode;

use super::language::same_language;
use super::list_terms::ListTerms;
use super::model::{
    Action, AppliesTo, Configuration, Mode, Model, StreamMode, TermList, same_name,
};
use super::snapshot::{Side, Snapshot};
use crate::context::ProviderCallContext;
use crate::rejection::Rejection;
use crate::terms::Search;
use crate::verdict::Stage;

const MAX_FURTHER: usize = 64;

pub(crate) struct CallPolicy {
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) context: ProviderCallContext,
    /// Places in the model. The own configuration, if there is one, comes first.
    sides: Vec<usize>,
    has_own: bool,
    /// The lists in the order in which they are named, each with whether the call states all that it is bound to.
    lists: Vec<(usize, bool)>,
    on_prompt: Vec<bool>,
    on_answer: Vec<bool>,
}

/// A list as it applies to a call.
#[derive(Clone, Copy)]
pub(crate) struct List<'a> {
    pub(crate) number: usize,
    pub(crate) settings: &'a TermList,
    pub(crate) terms: &'a ListTerms,
    /// Its required terms apply.
    pub(crate) checks_required: bool,
}

impl Model {
    pub(crate) fn has_rules(&self) -> bool {
        !self.term_lists.is_empty()
            || self
                .configurations
                .iter()
                .any(|it| it.active_judge().is_some())
    }

    /// The uid of the configuration that a call runs on, whether or not that exists.
    pub(crate) fn own_uid(&self, context: &ProviderCallContext) -> Option<i64> {
        if let Some(uid) = context.configuration() {
            return Some(uid);
        }
        if let Some(site) = context.site()
            && let Some((_, &uid)) = self.sites.iter().find(|(name, _)| same_name(name, site))
        {
            return Some(uid);
        }
        self.default_configuration
    }
}

impl CallPolicy {
    pub(crate) fn new(
        snapshot: Arc<Snapshot>,
        context: Option<ProviderCallContext>,
    ) -> Result<Self, Rejection> {
        let model = snapshot.model();
        if context.is_none() && model.default_configuration.is_none() && model.has_rules() {
            return Err(bad_request(
                "The request has no ProviderCallContext and the policy no default_configuration. \
                 Set the context outside the guardrail layers, or add a default."
                    .to_owned(),
            ));
        }
        let context = context.unwrap_or_default();
        let own = model.own_uid(&context);
        let sides = sides_of(&snapshot, own, &context)?;

        let mut lists = Vec::new();
        let mut on_prompt = vec![false; model.term_lists.len()];
        let mut on_answer = vec![false; model.term_lists.len()];
        for side in &sides {
            for &number in &side.lists {
                let list = &model.term_lists[number];
                let is_known = on_prompt[number] || on_answer[number];
                if !is_known && let Some(stated) = binding(list, &context) {
                    on_prompt[number] = list.applies_to != AppliesTo::Answers;
                    on_answer[number] = list.applies_to != AppliesTo::Prompts;
                    lists.push((number, stated));
                }
            }
        }
        Ok(Self {
            sides: sides.iter().map(|side| side.configuration).collect(),
            snapshot,
            context,
            has_own: own.is_some(),
            lists,
            on_prompt,
            on_answer,
        })
    }

    pub(crate) fn model(&self) -> &Model {
        self.snapshot.model()
    }

    pub(crate) fn own(&self) -> Option<&Configuration> {
        self.sides().next().filter(|_| self.has_own)
    }

    pub(crate) fn sides(&self) -> impl Iterator<Item = &Configuration> {
        self.sides
            .iter()
            .map(|&at| &self.model().configurations[at])
    }

    pub(crate) fn lists(&self, stage: Stage) -> impl Iterator<Item = List<'_>> {
        let applies = self.search(stage).lists;
        self.lists
            .iter()
            .filter(|(number, _)| applies[*number])
            .map(move |&(number, stated)| {
                let terms = &self.snapshot.lists[number];
                let checks_required = stated
                    && stage == Stage::Answer
                    && !self.is_tool_step()
                    && !terms.required_indices.is_empty();
                List {
                    number,
                    settings: &self.model().term_lists[number],
                    terms,
                    checks_required,
                }
            })
    }

    pub(crate) fn search(&self, stage: Stage) -> Search<'_> {
        let lists = if stage == Stage::Prompt {
            &self.on_prompt
        } else {
            &self.on_answer
        };
        Search {
            matcher: &self.snapshot.matcher,
            lists,
        }
    }

    /// The strictest mode of all sides' judges.
    pub(crate) fn judge_mode(&self) -> Mode {
        self.sides()
            .filter_map(Configuration::active_judge)
            .map(|judge| judge.mode)
            .max()
            .unwrap_or(Mode::Off)
    }

    /// Whether the call goes without an optional guardrail. Naming a further configuration never brings that about.
    pub(crate) fn skips(&self, guardrail: &str) -> bool {
        self.has_own
            && self
                .sides()
                .all(|side| side.skip.iter().any(|id| id == guardrail))
    }

    pub(crate) fn is_tool_step(&self) -> bool {
        self.context.read_tools().is_some()
    }

    pub(crate) fn only_reads(&self, tool: &str) -> bool {
        self.context
            .read_tools()
            .is_some_and(|mut reads| reads.any(|read| read == tool))
    }

    /// The first list that holds the answer's stream.
    pub(crate) fn holding_list(&self) -> Option<List<'_>> {
        self.lists(Stage::Answer).find(|list| self.holds(*list))
    }

    fn holds(&self, list: List<'_>) -> bool {
        if list.terms.unreadable.is_some() {
            return true;
        }
        let needs_all_prose =
            list.settings.stream == StreamMode::Hold || !list.terms.required_indices.is_empty();
        match list.settings.action {
            Action::Retry | Action::Approval => true,
            Action::Block => needs_all_prose && !self.is_tool_step(),
            Action::Report => false,
        }
    }

    pub(crate) fn judge_holds(&self) -> bool {
        self.judge_mode() == Mode::Block && !self.is_tool_step()
    }
}

fn bad_request(message: String) -> Rejection {
    Rejection::bad_request(StatusCode::BAD_REQUEST, message)
}

/// The own configuration, then each named one that exists.
fn sides_of<'a>(
    snapshot: &'a Snapshot,
    own: Option<i64>,
    context: &ProviderCallContext,
) -> Result<Vec<&'a Side>, Rejection> {
    let mut sides = Vec::new();
    if let Some(uid) = own {
        match snapshot.sides.get(&uid) {
            Some(side) if snapshot.model().configurations[side.configuration].enabled => {
                sides.push(side);
            }
            _ => {
                return Err(bad_request(format!(
                    "The configuration {uid} does not exist or is disabled."
                )));
            }
        }
    }
    let further = context.guardrail_configurations();
    if further.len() > MAX_FURTHER {
        return Err(bad_request(format!(
            "A call may name at most {MAX_FURTHER} further configurations."
        )));
    }
    for uid in further {
        if Some(uid) != own
            && let Some(side) = snapshot.sides.get(&uid)
        {
            sides.push(side);
        }
    }
    Ok(sides)
}

/// `None` if the list is bound to another site or language; else whether the call states all that it is bound to.
fn binding(list: &TermList, context: &ProviderCallContext) -> Option<bool> {
    let mut all_stated = true;
    if let Some(bound) = list.site.as_deref().filter(|it| !it.trim().is_empty()) {
        match context.site() {
            Some(stated) if !same_name(bound, stated) => return None,
            Some(_) => {}
            None => all_stated = false,
        }
    }
    if let Some(bound) = list.language.as_deref().filter(|it| !it.trim().is_empty()) {
        match context.language().and_then(|it| same_language(bound, it)) {
            Some(false) => return None,
            Some(true) => {}
            None => all_stated = false,
        }
    }
    Some(all_stated)
}
