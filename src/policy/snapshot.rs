//! A policy compiled for use. A call keeps one snapshot until it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::detector::CompiledDetector;
use super::error::{PolicyError, suggestion};
use super::filter::CompiledFilter;
use super::key_holder::Keys;
#[cfg(feature = "cli")]
use super::key_holder::{Caller, Holder, Reviewer};
use super::link_rule::{self, AllowedHosts};
use super::list_terms::{self, ListTerms};
use super::model::Model;
use super::rule::RuleIndex;
use super::source::Source;
use super::tool_rule::{self, CompiledToolRule};
use super::trust::Reading;
use super::{clashes, detector_setup, placeholder_key, trust, validate, warnings};
use crate::secrets::{Detector, Kind};
use crate::terms::Matcher;

pub(crate) struct Snapshot {
    pub(crate) source: Arc<Source>,
    /// In step with the model's lists.
    pub(crate) lists: Vec<ListTerms>,
    pub(crate) matcher: Matcher,
    pub(crate) detector: Detector,
    /// In step with the model's detectors.
    pub(crate) detectors: Vec<CompiledDetector>,
    /// In step with the model's filters.
    pub(crate) filters: Vec<CompiledFilter>,
    /// In step with the model's tool rules.
    pub(super) tool_rules: Vec<CompiledToolRule>,
    /// In step with the model's link rules.
    pub(super) allowed_hosts: Vec<AllowedHosts>,
    /// A secret, so a snapshot has no `Debug`.
    pub(crate) placeholder_key: [u8; 32],
    pub(crate) warnings: Vec<PolicyError>,
    /// Changes whenever the policy or one of its term files does.
    #[cfg_attr(not(feature = "cache"), expect(dead_code))]
    pub(crate) digest: [u8; 32],
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    keys: Keys,
    /// Each configuration's place in the model, by uid.
    pub(super) places: BTreeMap<i64, usize>,
    /// In step with the model's configurations.
    pub(super) readings: Vec<Reading>,
    pub(super) list_index: RuleIndex,
    pub(super) filter_index: RuleIndex,
    pub(super) tool_rule_index: RuleIndex,
    pub(super) link_index: RuleIndex,
}

impl Snapshot {
    /// A term file that cannot be used is no error here: it makes its list unreadable.
    pub(super) fn compile(source: Arc<Source>) -> Result<Self, PolicyError> {
        Self::build(source.clone()).map_err(|error| source.locate(error))
    }

    pub(crate) fn model(&self) -> &Model {
        &self.source.model
    }

    #[cfg(feature = "cli")]
    pub(crate) fn caller_of(&self, key: &[u8]) -> Option<&Caller> {
        match self.keys.holder_of(key)? {
            Holder::Caller(at) => Some(&self.model().callers[at]),
            Holder::Reviewer(_) => None,
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn reviewer_of(&self, key: &[u8]) -> Option<&Reviewer> {
        match self.keys.holder_of(key)? {
            Holder::Reviewer(at) => Some(&self.model().reviewers[at]),
            Holder::Caller(_) => None,
        }
    }

    /// An error about the value at a path of keys, with its file and line.
    #[cfg(feature = "cli")]
    pub(crate) fn error_at(&self, keys: &[&dyn std::fmt::Display], message: String) -> PolicyError {
        self.source.locate(PolicyError::at(keys, message))
    }

    pub(super) fn first_unreadable(&self) -> Result<(), PolicyError> {
        for list in &self.lists {
            if let Some(error) = &list.unreadable {
                return Err(error.clone());
            }
        }
        Ok(())
    }

    fn build(source: Arc<Source>) -> Result<Self, PolicyError> {
        let model = &source.model;
        validate::validate(model)?;
        let mut warnings = warnings::of(model);
        warnings.extend(trust::judge_warnings(model));

        let mut digest = Sha256::new_with_prefix(serde_json::to_vec(model).unwrap_or_default());
        let (lists, matcher) = list_terms::compile(&source, &mut digest, &mut warnings)?;
        warnings.extend(clashes::check(model, &lists, &matcher)?);

        let detectors = detector_setup::compile(&source)?;
        warnings.extend(detector_setup::warnings(model));

        Ok(Self {
            lists,
            matcher,
            detector: detector(model)?,
            filters: filters(model, &detectors)?,
            detectors,
            tool_rules: tool_rule::compile_all(&model.tool_rules)?,
            allowed_hosts: link_rule::compile(&model.link_rules)?,
            placeholder_key: placeholder_key::of(model, &mut warnings)?,
            warnings: warnings.into_iter().map(|it| source.locate(it)).collect(),
            digest: digest.finalize().into(),
            keys: Keys::of(&model.callers, &model.reviewers)?,
            places: places(model),
            readings: model
                .configurations
                .iter()
                .map(|side| Reading::of(model, side))
                .collect(),
            list_index: RuleIndex::of(&model.term_lists),
            filter_index: RuleIndex::of(&model.filters),
            tool_rule_index: RuleIndex::of(&model.tool_rules),
            link_index: RuleIndex::of(&model.link_rules),
            source,
        })
    }
}

fn places(model: &Model) -> BTreeMap<i64, usize> {
    let numbered = model.configurations.iter().enumerate();
    numbered.map(|(at, it)| (it.uid, at)).collect()
}

fn filters(
    model: &Model,
    detectors: &[CompiledDetector],
) -> Result<Vec<CompiledFilter>, PolicyError> {
    let redaction = &model.redaction;
    let mut compiled = Vec::new();
    for (at, filter) in model.filters.iter().enumerate() {
        compiled.push(filter.compile(
            at,
            &redaction.patterns,
            &redaction.phone_regions,
            detectors,
        )?);
    }
    Ok(compiled)
}

fn detector(model: &Model) -> Result<Detector, PolicyError> {
    let regions = &model.redaction.phone_regions;
    for (at, code) in regions.iter().enumerate() {
        Kind::check_phone_region(code)
            .map_err(|fault| PolicyError::at(&[&"redaction", &"phone_regions", &at], fault))?;
    }
    let mut kinds = vec![Kind::secret()];
    for (at, name) in model.redaction.pii.iter().enumerate() {
        let is_personal = |kind: &Kind| Kind::personal_names().any(|name| name == kind.name());
        let Some(kind) = Kind::built_in(name, regions).filter(is_personal) else {
            let advice = suggestion(name, Kind::personal_names()).unwrap_or_else(|| {
                let names: Vec<_> = Kind::personal_names().collect();
                format!("; expected one of {}", names.join(", "))
            });
            let fault = format!("unknown kind of personal data `{name}`{advice}");
            return Err(PolicyError::at(&[&"redaction", &"pii", &at], fault));
        };
        kinds.push(kind);
    }
    for (at, pattern) in model.redaction.patterns.iter().enumerate() {
        let kind = pattern
            .compile()
            .map_err(|fault| PolicyError::at(&[&"redaction", &"patterns", &at, &"regex"], fault))?;
        kinds.push(kind);
    }
    Ok(Detector::of(kinds))
}
