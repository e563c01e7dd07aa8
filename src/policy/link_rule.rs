//! A link rule as its owner wrote it, and its hosts as a browser would write them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::error::PolicyError;
use super::keywords::LinkAction;
use super::rule::{Binding, Configurations, Rule};

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LinkRule {
    pub(crate) name: String,
    pub(crate) configurations: Configurations,
    pub(crate) site: Option<String>,
    pub(crate) language: Option<String>,
    pub(crate) message: Option<String>,
    #[serde(default)]
    pub(crate) allowed_hosts: Vec<String>,
    #[serde(default)]
    pub(crate) action: LinkAction,
    #[serde(default)]
    pub(crate) feedback: bool,
}

impl Rule for LinkRule {
    const TABLE: &str = "link_rules";
    const NOUN: &str = "link rule";

    fn name(&self) -> &str {
        &self.name
    }

    fn binding(&self) -> Binding<'_> {
        Binding::new(&self.configurations, &self.site, &self.language)
    }
}

/// A link rule as it applies to a call.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "links"), expect(dead_code))]
pub(crate) struct AppliedLinkRule<'a> {
    /// Its place among the policy's link rules.
    pub(crate) number: usize,
    pub(crate) settings: &'a LinkRule,
    pub(crate) hosts: &'a AllowedHosts,
}

/// In ASCII and lower case, without a final dot.
#[derive(Default)]
pub(crate) struct AllowedHosts {
    exact: BTreeSet<String>,
    /// Every host below one of these is allowed.
    parents: BTreeSet<String>,
}

impl AllowedHosts {
    #[cfg(feature = "links")]
    pub(crate) fn allows(&self, host: &str) -> bool {
        let mut dots = host.match_indices('.');
        self.exact.contains(host) || dots.any(|(at, _)| self.parents.contains(&host[at + 1..]))
    }
}

/// The hosts of each rule.
pub(super) fn compile(rules: &[LinkRule]) -> Result<Vec<AllowedHosts>, PolicyError> {
    if !cfg!(feature = "links") && !rules.is_empty() {
        let message = "link rules need the cargo feature `links`; turn it on or remove them";
        return Err(PolicyError::at(&[&LinkRule::TABLE, &0, &"name"], message));
    }
    let mut compiled = Vec::new();
    for (at, rule) in rules.iter().enumerate() {
        let mut hosts = AllowedHosts::default();
        for (index, written) in rule.allowed_hosts.iter().enumerate() {
            let (set, name) = match written.trim().strip_prefix("*.") {
                Some(parent) => (&mut hosts.parents, parent),
                None => (&mut hosts.exact, written.trim()),
            };
            let Some(host) = normal_host(name) else {
                let (name, fix) = (&rule.name, fix(name));
                return Err(PolicyError::at(
                    &[&LinkRule::TABLE, &at, &"allowed_hosts", &index],
                    format!("the link rule {name:?} allows {written:?}, which is no host; {fix}"),
                ));
            };
            set.insert(host);
        }
        compiled.push(hosts);
    }
    Ok(compiled)
}

fn fix(name: &str) -> &'static str {
    if name.contains('*') {
        "`*` stands only for the subdomains of a host, as in \"*.example.com\""
    } else if name.contains(['/', ':', '@', '?', '#']) {
        "write it without scheme, user, port or path, as in \"example.com\" or \"[::1]\""
    } else {
        "write one name, such as \"example.com\" or \"*.example.com\""
    }
}

#[cfg(feature = "links")]
fn normal_host(name: &str) -> Option<String> {
    let domain = match url::Host::parse(name).ok()? {
        url::Host::Domain(domain) => domain,
        address => return Some(address.to_string()),
    };
    let domain = domain.strip_suffix('.').unwrap_or(&domain);
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    domain.split('.').all(is_label).then(|| domain.to_owned())
}

#[cfg(not(feature = "links"))]
fn normal_host(_: &str) -> Option<String> {
    None
}
