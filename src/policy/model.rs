//! A policy as its owner wrote it. This is a stored format: keys may be added, never changed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::detector::DetectorSettings;
use super::filter::Filter;
use super::key_holder::{Caller, Reviewer};
use super::keywords::{Action, AppliesTo, Mode, OnBlock, StreamMode, Turns, Zone};
use super::limits::Limits;
use super::link_rule::LinkRule;
use super::names::{fits_wildcard, same_name};
use super::pattern::Pattern;
use super::rule::{Binding, Configurations, Rule};
use super::tool_rule::ToolRule;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Model {
    pub(crate) default_configuration: Option<i64>,
    pub(crate) pass_through: Vec<String>,
    pub(crate) sites: BTreeMap<String, i64>,
    pub(crate) providers: BTreeMap<String, Provider>,
    pub(crate) configurations: Vec<Configuration>,
    pub(crate) term_lists: Vec<TermList>,
    pub(crate) filters: Vec<Filter>,
    pub(crate) tool_rules: Vec<ToolRule>,
    pub(crate) link_rules: Vec<LinkRule>,
    pub(crate) rule_sets: Vec<RuleSet>,
    pub(crate) detectors: Vec<DetectorSettings>,
    pub(crate) callers: Vec<Caller>,
    pub(crate) reviewers: Vec<Reviewer>,
    pub(crate) redaction: Redaction,
    pub(crate) limits: Limits,
}

impl Model {
    pub(crate) fn configuration(&self, uid: i64) -> Option<&Configuration> {
        self.configurations
            .iter()
            .find(|configuration| configuration.uid == uid)
    }

    /// The uid of the configuration that a call with these runs on, whether or not that exists.
    pub(super) fn chosen_uid(&self, explicit: Option<i64>, site: Option<&str>) -> Option<i64> {
        if explicit.is_some() {
            return explicit;
        }
        if let Some(site) = site
            && let Some((_, &uid)) = self.sites.iter().find(|(name, _)| same_name(name, site))
        {
            return Some(uid);
        }
        self.default_configuration
    }

    pub(crate) fn provider_of(&self, configuration: &Configuration) -> Option<&Provider> {
        self.providers.get(configuration.provider.as_ref()?)
    }

    /// The sets that a judge's tags select, in policy order.
    pub(crate) fn rule_sets_of<'a>(
        &'a self,
        judge: &'a Judge,
    ) -> impl Iterator<Item = &'a RuleSet> {
        let selected = |tag: &String| judge.tags.iter().any(|wanted| same_name(wanted, tag));
        self.rule_sets
            .iter()
            .filter(move |set| set.tags.iter().any(selected))
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Provider {
    pub(crate) url: String,
    pub(crate) trust_zone: Option<Zone>,
    pub(crate) api_key_env: Option<String>,
    /// The header in which the gateway sends that key. Without it, the call's dialect decides.
    pub(crate) key_header: Option<String>,
}

impl Provider {
    /// The base URL with a call's path and query appended. A `/v1` on both sides is written once.
    #[cfg(feature = "cli")]
    pub(crate) fn url_of(&self, path_and_query: &str) -> String {
        let base = self.url.trim_end_matches('/');
        // In `http://v1`, the host is what ends in `/v1`.
        if let Some(shorter) = base.strip_suffix("/v1")
            && !shorter.ends_with(":/")
            && path_and_query.starts_with("/v1/")
        {
            return [shorter, path_and_query].concat();
        }
        [base, path_and_query].concat()
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Configuration {
    pub(crate) uid: i64,
    #[serde(default)]
    pub(crate) name: String,
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
    #[serde(default = "enabled")]
    pub(crate) enabled: bool,
    #[serde(default)]
    pub(crate) skip: Vec<String>,
    pub(crate) judge: Option<Judge>,
    #[serde(default)]
    pub(crate) on_block: OnBlock,
    #[serde(default)]
    pub(crate) routes: Vec<ModelRoute>,
}

/// Another provider for the calls that ask for one of these models.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelRoute {
    pub(crate) models: Vec<String>,
    pub(crate) provider: String,
}

impl ModelRoute {
    pub(super) fn takes(&self, model: &str) -> bool {
        self.models.iter().any(|it| fits_wildcard(it.trim(), model))
    }
}

fn enabled() -> bool {
    true
}

impl Configuration {
    /// Its judge, unless that is off.
    pub(crate) fn active_judge(&self) -> Option<&Judge> {
        self.judge.as_ref().filter(|judge| judge.mode != Mode::Off)
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Judge {
    pub(crate) mode: Mode,
    #[serde(default)]
    pub(crate) tags: Vec<String>,
    pub(crate) configuration: Option<i64>,
    #[serde(default = "longest_judge_call")]
    pub(crate) timeout_secs: u64,
    #[serde(default = "min_words")]
    pub(crate) min_words: usize,
}

pub(crate) const fn longest_judge_call() -> u64 {
    20
}

/// By default, shorter texts are neither judged nor asked for required terms.
const fn min_words() -> usize {
    30
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TermList {
    pub(crate) name: String,
    pub(crate) configurations: Configurations,
    #[serde(default)]
    pub(crate) forbidden: Vec<String>,
    pub(crate) forbidden_file: Option<PathBuf>,
    #[serde(default)]
    pub(crate) required: Vec<String>,
    pub(crate) required_file: Option<PathBuf>,
    #[serde(default)]
    pub(crate) allowed: Vec<String>,
    #[serde(default)]
    pub(crate) look_alikes: bool,
    pub(crate) site: Option<String>,
    pub(crate) language: Option<String>,
    pub(crate) message: Option<String>,
    #[serde(default)]
    pub(crate) applies_to: AppliesTo,
    #[serde(default)]
    pub(crate) action: Action,
    #[serde(default)]
    pub(crate) stream: StreamMode,
    #[serde(default)]
    pub(crate) conceal: bool,
    #[serde(default)]
    pub(crate) turns: Turns,
    /// A retry tells the model what was wrong.
    #[serde(default)]
    pub(crate) feedback: bool,
    #[serde(default = "min_words")]
    pub(crate) min_words: usize,
}

impl Rule for TermList {
    const TABLE: &str = "term_lists";
    const NOUN: &str = "list";

    fn name(&self) -> &str {
        &self.name
    }

    fn binding(&self) -> Binding<'_> {
        Binding::new(&self.configurations, &self.site, &self.language)
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleSet {
    pub(crate) name: String,
    pub(crate) tags: Vec<String>,
    pub(crate) rules: Vec<String>,
    pub(crate) max_zone: Option<Zone>,
    #[serde(default)]
    pub(crate) applies_to: AppliesTo,
    #[serde(default)]
    pub(crate) sees_prompt: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Redaction {
    pub(crate) pii: Vec<String>,
    pub(crate) phone_regions: Vec<String>,
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) key_env: Option<String>,
}
