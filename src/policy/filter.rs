//! A filter as its owner wrote it, and compiled.

use serde::{Deserialize, Serialize};

use super::detector::CompiledDetector;
use super::error::{PolicyError, suggestion};
use super::keywords::{AppliesTo, FilterAction, Turns};
use super::names::{fits_wildcard, normal_kind};
use super::pattern::Pattern;
use super::rule::{Binding, Configurations, Rule};
use crate::secrets::Kind;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Filter {
    pub(crate) name: String,
    pub(crate) configurations: Configurations,
    pub(crate) site: Option<String>,
    pub(crate) language: Option<String>,
    pub(crate) message: Option<String>,
    /// Without it, the filter finds its own patterns.
    pub(crate) find: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) patterns: Vec<Pattern>,
    /// As written. `FilterRule::action` is the one that counts for a call.
    #[serde(default)]
    pub(crate) action: FilterAction,
    #[serde(default = "both")]
    pub(crate) applies_to: AppliesTo,
    #[serde(default)]
    pub(crate) turns: Turns,
    #[serde(default)]
    pub(crate) feedback: bool,
    #[serde(default)]
    pub(crate) allowed: Vec<String>,
    /// Without it, every tool's arguments are restored.
    pub(crate) restore_tools: Option<Vec<String>>,
}

fn both() -> AppliesTo {
    AppliesTo::Both
}

impl Rule for Filter {
    const TABLE: &str = "filters";
    const NOUN: &str = "filter";

    fn name(&self) -> &str {
        &self.name
    }

    fn binding(&self) -> Binding<'_> {
        Binding::new(&self.configurations, &self.site, &self.language)
    }
}

impl Filter {
    /// Whether `find` names the kind, or is absent and the kind is one of the filter's patterns.
    pub(super) fn finds(&self, kind: &str) -> bool {
        match &self.find {
            Some(names) => names.iter().any(|name| same_kind(name, kind)),
            None => self.patterns.iter().any(|it| same_kind(&it.name, kind)),
        }
    }

    /// `at` is its place in the policy. `shared` are the patterns of `[redaction]`.
    pub(super) fn compile(
        &self,
        at: usize,
        shared: &[Pattern],
        phone_regions: &[String],
        detectors: &[CompiledDetector],
    ) -> Result<CompiledFilter, PolicyError> {
        let mut kinds = Vec::new();
        for name in Kind::built_in_names() {
            if self.find.is_some()
                && self.finds(name)
                && let Some(kind) = Kind::built_in(name, phone_regions)
            {
                kinds.push(kind);
            }
        }
        for (index, pattern) in self.patterns.iter().enumerate() {
            let kind = pattern.compile().map_err(|fault| {
                PolicyError::at(&[&Self::TABLE, &at, &"patterns", &index, &"regex"], fault)
            })?;
            if self.finds(&pattern.name) {
                kinds.push(kind);
            }
        }
        for pattern in shared {
            if self.find.is_some() && self.finds(&pattern.name) {
                kinds.push(pattern.compile().map_err(PolicyError::new)?);
            }
        }
        let compiled = CompiledFilter {
            kinds,
            detected: self.detected_kinds(at, detectors)?,
            allowed: self
                .allowed
                .iter()
                .map(|it| it.trim().to_lowercase())
                .collect(),
            restore_tools: self.restore_tools.clone(),
        };
        self.check_kinds(at, &compiled, shared, detectors)?;
        Ok(compiled)
    }

    fn detected_kinds(
        &self,
        at: usize,
        detectors: &[CompiledDetector],
    ) -> Result<Vec<(usize, String)>, PolicyError> {
        let mut detected = Vec::new();
        for (number, detector) in detectors.iter().enumerate() {
            for (_, kind) in &detector.labels {
                if self.find.is_none() || !self.finds(kind) {
                    continue;
                }
                if self.action.replaces() && !detector.finds_spans {
                    let message = format!(
                        "the filter {:?} would replace `{kind}`, which is a score for a whole text; \
                         set its `action` to block, retry, approval or report",
                        self.name
                    );
                    return Err(PolicyError::at(&[&Self::TABLE, &at, &"find"], message));
                }
                if !detected.contains(&(number, kind.clone())) {
                    detected.push((number, kind.clone()));
                }
            }
        }
        Ok(detected)
    }

    fn check_kinds(
        &self,
        at: usize,
        compiled: &CompiledFilter,
        shared: &[Pattern],
        detectors: &[CompiledDetector],
    ) -> Result<(), PolicyError> {
        let name = &self.name;
        for (index, wanted) in self.find.as_deref().unwrap_or_default().iter().enumerate() {
            if compiled.kind_names().any(|kind| same_kind(kind, wanted)) {
                continue;
            }
            let mut known: Vec<&str> = Kind::built_in_names().collect();
            known.extend(
                self.patterns
                    .iter()
                    .chain(shared)
                    .map(|it| it.name.as_str()),
            );
            for (_, kind) in detectors.iter().flat_map(|it| &it.labels) {
                known.push(kind);
            }
            let fix = suggestion(wanted, known.iter().copied()).unwrap_or_else(|| {
                format!(
                    "; add a pattern or a detector for it, or write one of {}",
                    known.join(", ")
                )
            });
            let message = format!("the filter {name:?} names the unknown kind `{wanted}`{fix}");
            return Err(PolicyError::at(
                &[&Self::TABLE, &at, &"find", &index],
                message,
            ));
        }
        if compiled.kind_names().next().is_none() {
            let message =
                format!("the filter {name:?} finds nothing; name a kind, as in find = [\"email\"]");
            return Err(PolicyError::at(&[&Self::TABLE, &at, &"find"], message));
        }
        if self.action == FilterAction::Placeholder
            && let Some(kind) = compiled
                .kind_names()
                .find(|kind| !can_name_placeholder(kind))
        {
            let message = format!(
                "a placeholder begins with its kind's name, and cannot with {kind:?}; use a letter, then letters, digits, `-` or `_`, all in ASCII"
            );
            return Err(PolicyError::at(&[&Self::TABLE, &at, &"patterns"], message));
        }
        Ok(())
    }
}

pub(super) fn same_kind(a: &str, b: &str) -> bool {
    normal_kind(a) == normal_kind(b)
}

fn can_name_placeholder(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

pub(crate) struct CompiledFilter {
    /// The built-in ones, then its own patterns, then those of `[redaction]`. Several may share a name.
    pub(crate) kinds: Vec<Kind>,
    /// Those that models find, each with its detector's place in the policy.
    pub(crate) detected: Vec<(usize, String)>,
    /// In lower case.
    allowed: Vec<String>,
    restore_tools: Option<Vec<String>>,
}

impl CompiledFilter {
    pub(crate) fn kind_names(&self) -> impl Iterator<Item = &str> {
        let detected = self.detected.iter().map(|(_, kind)| kind.as_str());
        self.kinds.iter().map(Kind::name).chain(detected)
    }
    /// Whether the filter leaves this whole value alone.
    pub(crate) fn allows(&self, value: &str) -> bool {
        if self.allowed.is_empty() {
            return false;
        }
        let value = value.to_lowercase();
        self.allowed.iter().any(|it| fits_wildcard(it, &value))
    }

    /// Whether placeholders are restored in the arguments of this tool. Letter case counts, as it does for tools.
    pub(crate) fn restores_tool(&self, name: &str) -> bool {
        match &self.restore_tools {
            Some(tools) => tools.iter().any(|it| fits_wildcard(it.trim(), name)),
            None => true,
        }
    }
}
