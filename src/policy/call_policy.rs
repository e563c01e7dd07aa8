//! What a policy demands of one call: the union over its sides.

use std::sync::Arc;

use http::{HeaderValue, StatusCode};

use super::detector::DetectorSettings;
use super::filter::{CompiledFilter, Filter};
use super::keywords::{Action, FilterAction, Mode, StreamMode, Zone};
use super::link_rule::AppliedLinkRule;
use super::list_terms::ListTerms;
use super::model::{Configuration, Judge, Model, Provider, TermList};

use super::rule::{Applied, Sides, any_needs_configuration};
use super::snapshot::Snapshot;
use super::tool_rule::{CompiledToolRule, ToolRule};
use super::trust::{JudgeTarget, bearer, reader_zone, writer_zone};
use crate::context::ProviderCallContext;
use crate::rejection::Rejection;
use crate::terms::Search;
use crate::verdict::Stage;

const MAX_FURTHER: usize = 64;

pub(crate) struct CallPolicy {
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) context: ProviderCallContext,
    /// The call carries messages to and from a server, and no model answers it. So no text is a
    /// finished answer or a step's conversation, nothing can be asked again, and nothing is restored.
    pub(crate) has_messages: bool,
    /// Nobody will be given the answer to restore, so a placeholder counts as a mask.
    pub(crate) never_restores: bool,
    /// A place among the own configuration's routes.
    route: Option<usize>,
    /// Places in the model. The own configuration, if there is one, comes first.
    sides: Vec<usize>,
    has_own: bool,
    lists: Vec<Applied>,
    filters: Vec<Applied>,
    tool_rules: Vec<Applied>,
    link_rules: Vec<Applied>,
    /// For each list of the policy, whether it applies at that stage.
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

/// A filter as it applies to a call.
#[derive(Clone, Copy)]
pub(crate) struct FilterRule<'a> {
    /// Its place among the policy's filters.
    pub(crate) number: usize,
    pub(crate) settings: &'a Filter,
    pub(crate) compiled: &'a CompiledFilter,
    /// A named configuration's `placeholder` is `Mask` here, since only the own one may restore.
    pub(crate) action: FilterAction,
}

/// A tool rule as it applies to a call.
#[derive(Clone, Copy)]
pub(crate) struct BoundToolRule<'a> {
    /// Its place among the policy's tool rules.
    pub(crate) number: usize,
    pub(crate) settings: &'a ToolRule,
    pub(crate) compiled: &'a CompiledToolRule,
}

impl Model {
    /// Whether a call on no configuration would miss a rule or a judge. Rules bound to "all" do not count.
    pub(crate) fn has_rules(&self) -> bool {
        any_needs_configuration(&self.term_lists)
            || any_needs_configuration(&self.filters)
            || any_needs_configuration(&self.tool_rules)
            || any_needs_configuration(&self.link_rules)
            || self
                .configurations
                .iter()
                .any(|it| it.active_judge().is_some())
    }

    /// The uid of the configuration that a call runs on, whether or not that exists.
    pub(crate) fn own_uid(&self, context: &ProviderCallContext) -> Option<i64> {
        self.chosen_uid(context.configuration(), context.site())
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
        if let Some(uid) = own
            && !snapshot
                .places
                .get(&uid)
                .is_some_and(|&at| model.configurations[at].enabled)
        {
            return Err(bad_request(format!(
                "The configuration {uid} does not exist or is disabled."
            )));
        }
        let mut named = context.guardrail_configurations();
        if named.len() > MAX_FURTHER {
            return Err(bad_request(format!(
                "A call may name at most {MAX_FURTHER} further configurations."
            )));
        }
        let mut earlier = context.earlier();
        for replaced in &mut earlier {
            replaced.configuration =
                model.chosen_uid(replaced.configuration, replaced.site.as_deref());
            if let Some(uid) = replaced.configuration.filter(|uid| !named.contains(uid)) {
                named.push(uid);
            }
        }
        named.retain(|&uid| Some(uid) != own && snapshot.places.contains_key(&uid));

        let sides = Sides {
            own,
            named: &named,
            context: &context,
            earlier: &earlier,
        };
        let lists = snapshot.list_index.union(&model.term_lists, &sides);
        let filters = snapshot.filter_index.union(&model.filters, &sides);
        let tool_rules = snapshot.tool_rule_index.union(&model.tool_rules, &sides);
        let uids = own.iter().chain(&named);
        Ok(Self {
            sides: uids.map(|uid| snapshot.places[uid]).collect(),
            has_own: own.is_some(),
            has_messages: false,
            never_restores: false,
            route: None,
            on_prompt: lists_at(Stage::Prompt, model, &lists),
            on_answer: lists_at(Stage::Answer, model, &lists),
            lists,
            filters,
            tool_rules,
            link_rules: snapshot.link_index.union(&model.link_rules, &sides),
            snapshot,
            context,
        })
    }

    pub(crate) fn model(&self) -> &Model {
        self.snapshot.model()
    }

    pub(crate) fn own(&self) -> Option<&Configuration> {
        self.sides().next().filter(|_| self.has_own)
    }

    /// Whether the call's provider depends on the model that it asks for.
    pub(crate) fn has_routes(&self) -> bool {
        self.own().is_some_and(|own| !own.routes.is_empty())
    }

    pub(crate) fn route_by(&mut self, model: Option<&str>) {
        let routes = self.own().map_or(&[][..], |own| &own.routes);
        self.route = model.and_then(|model| routes.iter().position(|it| it.takes(model)));
    }

    /// Who writes the answer: the route's provider, or else the own configuration's.
    pub(crate) fn provider(&self) -> Option<&Provider> {
        let own = self.own()?;
        match self.route {
            Some(at) => self.model().providers.get(&own.routes[at].provider),
            None => self.model().provider_of(own),
        }
    }

    fn writer_zone(&self) -> Zone {
        writer_zone(self.provider())
    }

    pub(crate) fn sides(&self) -> impl Iterator<Item = &Configuration> {
        self.sides
            .iter()
            .map(|&at| &self.model().configurations[at])
    }

    pub(crate) fn lists(&self, stage: Stage) -> impl Iterator<Item = List<'_>> {
        let applies = self.search(stage).lists;
        self.lists.iter().filter(|it| applies[it.number]).map(
            move |&Applied {
                      number, is_stated, ..
                  }| {
                let terms = &self.snapshot.lists[number];
                let checks_required = is_stated
                    && stage == Stage::Answer
                    && !self.is_tool_step()
                    && !self.has_messages
                    && !terms.required_indices.is_empty();
                List {
                    number,
                    settings: &self.model().term_lists[number],
                    terms,
                    checks_required,
                }
            },
        )
    }

    pub(crate) fn filters(&self, stage: Stage) -> impl Iterator<Item = FilterRule<'_>> {
        let rules = self.filters.iter().map(|applied| {
            let settings = &self.model().filters[applied.number];
            FilterRule {
                number: applied.number,
                settings,
                compiled: &self.snapshot.filters[applied.number],
                action: match settings.action {
                    FilterAction::Placeholder
                        if !applied.is_own || self.has_messages || self.never_restores =>
                    {
                        FilterAction::Mask
                    }
                    action => action,
                },
            }
        });
        rules.filter(move |rule| rule.settings.applies_to.includes(stage))
    }

    pub(crate) fn tool_rules(&self) -> impl Iterator<Item = BoundToolRule<'_>> {
        self.tool_rules.iter().map(|applied| BoundToolRule {
            number: applied.number,
            settings: &self.model().tool_rules[applied.number],
            compiled: &self.snapshot.tool_rules[applied.number],
        })
    }

    #[cfg_attr(not(feature = "links"), expect(dead_code))]
    pub(crate) fn link_rules(&self) -> impl Iterator<Item = AppliedLinkRule<'_>> {
        self.link_rules.iter().map(|applied| AppliedLinkRule {
            number: applied.number,
            settings: &self.model().link_rules[applied.number],
            hosts: &self.snapshot.allowed_hosts[applied.number],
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

    /// The judges that are asked at a stage, each with the uid of its side.
    pub(crate) fn judges(&self, stage: Stage) -> impl Iterator<Item = (i64, &Judge)> {
        self.sides.iter().filter_map(move |&at| {
            let side = &self.model().configurations[at];
            let judge = side.active_judge()?;
            let is_asked = self.snapshot.readings[at].includes(stage);
            is_asked.then_some((side.uid, judge))
        })
    }

    /// The strictest mode among them.
    pub(crate) fn judge_mode(&self, stage: Stage) -> Mode {
        let modes = self.judges(stage).map(|(_, judge)| judge.mode);
        modes.max().unwrap_or(Mode::Off)
    }

    /// All that a call to one of them needs, or why it cannot be asked.
    pub(crate) fn judge_target<'a>(
        &'a self,
        judge: &'a Judge,
        stage: Stage,
    ) -> Result<JudgeTarget<'a>, String> {
        self.model().judge_target(judge, stage, self.writer_zone())
    }

    /// Whether some filter needs a detector at that stage.
    pub(crate) fn has_detectors(&self, stage: Stage) -> bool {
        !self.snapshot.detectors.is_empty()
            && self
                .filters(stage)
                .any(|it| !it.compiled.detected.is_empty())
    }

    /// A remote detector's base URL and `Authorization`, or why it may not be asked.
    pub(crate) fn detector_target(
        &self,
        detector: &DetectorSettings,
    ) -> Result<(&str, Option<HeaderValue>), String> {
        let providers = &self.model().providers;
        let provider = detector.provider.as_ref().and_then(|it| providers.get(it));
        let provider = provider.ok_or("it has no provider")?;
        reader_zone(provider, self.writer_zone())?;
        let key = provider.api_key_env.as_deref();
        Ok((&provider.url, key.map(bearer).transpose()?))
    }

    /// Whether some judge gets the conversation beside the answer.
    pub(crate) fn a_judge_sees_prompt(&self) -> bool {
        let readings = &self.snapshot.readings;
        self.sides.iter().any(|&at| readings[at].sees_prompt)
    }

    /// Whether some judge needs the prompt, to judge it or as context.
    pub(crate) fn a_judge_reads_prompt(&self) -> bool {
        self.judges(Stage::Prompt).next().is_some() || self.a_judge_sees_prompt()
    }

    /// Whether the call goes without an optional guardrail. Naming a further configuration never brings that about.
    pub(crate) fn skips(&self, guardrail: &str) -> bool {
        self.has_own
            && self
                .sides()
                .all(|side| side.skip.iter().any(|id| id == guardrail))
    }

    /// Whether a wish for another answer means nothing at this stage.
    pub(crate) fn ignores_retry(&self, stage: Stage) -> bool {
        stage == Stage::Prompt && !self.has_messages
    }

    pub(crate) fn is_tool_step(&self) -> bool {
        self.context.read_tools().is_some() && !self.has_messages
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
        self.judge_mode(Stage::Answer) == Mode::Block && !self.is_tool_step()
    }
}

fn bad_request(message: String) -> Rejection {
    Rejection::bad_request(StatusCode::BAD_REQUEST, message)
}

fn lists_at(stage: Stage, model: &Model, lists: &[Applied]) -> Vec<bool> {
    let mut applies = vec![false; model.term_lists.len()];
    for list in lists {
        applies[list.number] = model.term_lists[list.number].applies_to.includes(stage);
    }
    applies
}
