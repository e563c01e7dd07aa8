//! What all kinds of rule share: a name, the calls that they are bound to, and the union over a call's sides.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::language::same_language;
use super::names::same_name;
use crate::context::{Earlier, ProviderCallContext};

/// Each kind declares the shared keys itself, since serde cannot both flatten a table and refuse unknown keys.
pub(super) trait Rule {
    /// The key under which a policy has them.
    const TABLE: &str;
    /// What messages call one.
    const NOUN: &str;

    fn name(&self) -> &str;
    fn binding(&self) -> Binding<'_>;
}

/// A rule's `configurations`.
#[derive(PartialEq, Serialize)]
pub(crate) enum Configurations {
    /// Every call, even one on no configuration.
    All,
    Uids(Vec<i64>),
}

impl<'de> Deserialize<'de> for Configurations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ConfigurationsVisitor)
    }
}

struct ConfigurationsVisitor;

impl<'de> Visitor<'de> for ConfigurationsVisitor {
    type Value = Configurations;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"all\" or uids in brackets, such as [1, 2]")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Configurations, E> {
        if !same_name(text, "all") {
            return Err(E::invalid_value(Unexpected::Str(text), &self));
        }
        Ok(Configurations::All)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Configurations, A::Error> {
        let mut uids = Vec::new();
        while let Some(uid) = items.next_element()? {
            uids.push(uid);
        }
        Ok(Configurations::Uids(uids))
    }
}

/// The calls that a rule is for.
#[derive(Clone, Copy)]
pub(super) struct Binding<'a> {
    pub(super) configurations: &'a Configurations,
    pub(super) site: Option<&'a str>,
    pub(super) language: Option<&'a str>,
}

impl<'a> Binding<'a> {
    /// A blank site or language binds to nothing.
    pub(super) fn new(
        configurations: &'a Configurations,
        site: &'a Option<String>,
        language: &'a Option<String>,
    ) -> Self {
        let stated =
            |value: &'a Option<String>| value.as_deref().map(str::trim).filter(|it| !it.is_empty());
        Self {
            configurations,
            site: stated(site),
            language: stated(language),
        }
    }

    /// Whether some call meets both without naming a further configuration.
    pub(super) fn overlaps(self, other: Self) -> bool {
        if let (Configurations::Uids(a), Configurations::Uids(b)) =
            (self.configurations, other.configurations)
            && !a.iter().any(|uid| b.contains(uid))
        {
            return false;
        }
        self.narrowed_by(other.site, other.language).is_some()
    }

    /// `None` if it is bound to another site or language; else whether all that it is bound to is stated.
    fn narrowed_by(self, site: Option<&str>, language: Option<&str>) -> Option<bool> {
        let mut is_stated = true;
        if let Some(bound) = self.site {
            match site {
                Some(site) if !same_name(bound, site) => return None,
                Some(_) => {}
                None => is_stated = false,
            }
        }
        if let Some(bound) = self.language {
            match language.and_then(|language| same_language(bound, language)) {
                Some(false) => return None,
                Some(true) => {}
                None => is_stated = false,
            }
        }
        Some(is_stated)
    }
}

/// What decides which rules apply to a call.
pub(super) struct Sides<'a> {
    pub(super) own: Option<i64>,
    /// Only those that exist.
    pub(super) named: &'a [i64],
    pub(super) context: &'a ProviderCallContext,
    /// The contexts that it replaced, each with the configuration that it would have run on.
    pub(super) earlier: &'a [Earlier],
}

/// A rule that applies to a call.
#[derive(Clone, Copy)]
pub(super) struct Applied {
    /// Its place among the policy's rules of its kind.
    pub(super) number: usize,
    /// The call states the site and the language that it is bound to.
    pub(super) is_stated: bool,
    /// It would apply even if the call named no further configuration.
    pub(super) is_own: bool,
}

/// The rules of one kind by what they are bound to, each in policy order.
#[derive(Default)]
pub(super) struct RuleIndex {
    for_all: Vec<usize>,
    by_uid: BTreeMap<i64, Vec<usize>>,
}

impl RuleIndex {
    pub(super) fn of(rules: &[impl Rule]) -> Self {
        let mut index = Self::default();
        for (number, rule) in rules.iter().enumerate() {
            match rule.binding().configurations {
                Configurations::All => index.for_all.push(number),
                Configurations::Uids(uids) => {
                    for &uid in uids {
                        index.by_uid.entry(uid).or_default().push(number);
                    }
                }
            }
        }
        index
    }

    /// The own configuration's rules, then those for all calls, then each named configuration's; each rule once.
    pub(super) fn union(&self, rules: &[impl Rule], sides: &Sides<'_>) -> Vec<Applied> {
        let mut applied = Vec::new();
        if rules.is_empty() {
            return applied;
        }
        let (site, language) = (sides.context.site(), sides.context.language());
        let mut seen = vec![false; rules.len()];
        let mut add = |numbers: &[usize], is_own| {
            for &number in numbers {
                if !seen[number]
                    && let Some(is_stated) = rules[number].binding().narrowed_by(site, language)
                {
                    applied.push(Applied {
                        number,
                        is_stated,
                        is_own,
                    });
                }
                seen[number] = true;
            }
        };
        if let Some(uid) = sides.own {
            add(self.bound_to(uid), true);
        }
        add(&self.for_all, true);
        for &uid in sides.named {
            add(self.bound_to(uid), false);
        }
        for earlier in sides.earlier {
            self.add_earlier(rules, earlier, &mut applied);
        }
        applied
    }

    /// Adds what a later context's site or language has narrowed away.
    fn add_earlier(&self, rules: &[impl Rule], earlier: &Earlier, applied: &mut Vec<Applied>) {
        let (site, language) = (earlier.site.as_deref(), earlier.language.as_deref());
        let uids = earlier.configuration.iter().chain(&earlier.further);
        let numbers = uids.flat_map(|&uid| self.bound_to(uid));
        for &number in numbers.chain(&self.for_all) {
            let Some(is_stated) = rules[number].binding().narrowed_by(site, language) else {
                continue;
            };
            match applied.iter_mut().find(|known| known.number == number) {
                Some(known) => known.is_stated |= is_stated,
                None => applied.push(Applied {
                    number,
                    is_stated,
                    is_own: false,
                }),
            }
        }
    }

    fn bound_to(&self, uid: i64) -> &[usize] {
        self.by_uid.get(&uid).map_or(&[], Vec::as_slice)
    }
}

/// Whether one of the rules applies to some configurations only.
pub(super) fn any_needs_configuration(rules: &[impl Rule]) -> bool {
    rules
        .iter()
        .any(|rule| *rule.binding().configurations != Configurations::All)
}
