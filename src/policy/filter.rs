//! A filter as its owner wrote it, and compiled.

use serde::{Deserialize, Serialize};

use super::error::{PolicyError, suggestion};
use super::keywords::{AppliesTo, FilterAction, Turns};
use super::names::fits_wildcard;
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
        self.check_kinds(at, &kinds, shared)?;
        Ok(CompiledFilter {
            kinds,
            allowed: self
                .allowed
                .iter()
                .map(|it| it.trim().to_lowercase())
                .collect(),
            restore_tools: self.restore_tools.clone(),
        })
    }

    fn check_kinds(
        &self,
        at: usize,
        kinds: &[Kind],
        shared: &[Pattern],
    ) -> Result<(), PolicyError> {
        let name = &self.name;
        for (index, wanted) in self.find.as_deref().unwrap_or_default().iter().enumerate() {
            if kinds.iter().any(|kind| same_kind(kind.name(), wanted)) {
                continue;
            }
            let mut known: Vec<&str> = Kind::built_in_names().collect();
            known.extend(
                self.patterns
                    .iter()
                    .chain(shared)
                    .map(|it| it.name.as_str()),
            );
            let fix = suggestion(wanted, known.iter().copied()).unwrap_or_else(|| {
                format!(
                    "; add a pattern of that name, or write one of {}",
                    known.join(", ")
                )
            });
            let message = format!("the filter {name:?} names the unknown kind `{wanted}`{fix}");
            return Err(PolicyError::at(
                &[&Self::TABLE, &at, &"find", &index],
                message,
            ));
        }
        if kinds.is_empty() {
            let message =
                format!("the filter {name:?} finds nothing; name a kind, as in find = [\"email\"]");
            return Err(PolicyError::at(&[&Self::TABLE, &at, &"find"], message));
        }
        if self.action == FilterAction::Placeholder
            && let Some(kind) = kinds.iter().find(|kind| !can_name_placeholder(kind.name()))
        {
            let message = format!(
                "a placeholder begins with its pattern's name, and cannot with {:?}; use a letter, then letters, digits, `-` or `_`, all in ASCII",
                kind.name()
            );
            return Err(PolicyError::at(&[&Self::TABLE, &at, &"patterns"], message));
        }
        Ok(())
    }
}

/// Kinds are named in any letter case, and with `_` or a space for `-`.
pub(super) fn same_kind(a: &str, b: &str) -> bool {
    let normal = |name: &str| name.trim().to_lowercase().replace(['_', ' '], "-");
    normal(a) == normal(b)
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
    /// In lower case.
    allowed: Vec<String>,
    restore_tools: Option<Vec<String>>,
}

impl CompiledFilter {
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
