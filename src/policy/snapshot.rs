//! A policy compiled for use. A call keeps one snapshot until it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::error::{PolicyError, suggestion};
use super::list_terms::{self, ListTerms};
use super::model::Model;
use super::source::Source;
use super::{clashes, trust, validate, warnings};
use crate::secrets::{Detector, Kind};
use crate::terms::Matcher;

/// A configuration's place in the model, and the places of its lists.
pub(super) struct Side {
    pub(super) configuration: usize,
    pub(super) lists: Vec<usize>,
}

pub(crate) struct Snapshot {
    pub(crate) source: Arc<Source>,
    /// In step with the model's lists.
    pub(crate) lists: Vec<ListTerms>,
    pub(crate) matcher: Matcher,
    pub(crate) detector: Detector,
    pub(crate) warnings: Vec<PolicyError>,
    /// Changes whenever the policy or one of its term files does.
    #[cfg_attr(not(feature = "cache"), expect(dead_code))]
    pub(crate) digest: [u8; 32],
    /// By uid.
    pub(super) sides: BTreeMap<i64, Side>,
}

impl Snapshot {
    /// A term file that cannot be used is no error here: it makes its list unreadable.
    pub(super) fn compile(source: Arc<Source>) -> Result<Self, PolicyError> {
        Self::build(source.clone()).map_err(|error| source.locate(error))
    }

    pub(crate) fn model(&self) -> &Model {
        &self.source.model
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

        Ok(Self {
            lists,
            matcher,
            detector: detector(model)?,
            warnings: warnings.into_iter().map(|it| source.locate(it)).collect(),
            digest: digest.finalize().into(),
            sides: sides(model),
            source,
        })
    }
}

fn sides(model: &Model) -> BTreeMap<i64, Side> {
    let mut sides = BTreeMap::new();
    for (at, configuration) in model.configurations.iter().enumerate() {
        let side = Side {
            configuration: at,
            lists: Vec::new(),
        };
        sides.insert(configuration.uid, side);
    }
    for (at, list) in model.term_lists.iter().enumerate() {
        for uid in &list.configurations {
            if let Some(side) = sides.get_mut(uid) {
                side.lists.push(at);
            }
        }
    }
    sides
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
        let kind = Kind::pattern(&pattern.name, &pattern.regex).map_err(|fault| {
            PolicyError::at(
                &[&"redaction", &"patterns", &at, &"regex"],
                format!("the pattern {:?} {fault}", pattern.name),
            )
        })?;
        kinds.push(kind);
    }
    Ok(Detector::of(kinds))
}
