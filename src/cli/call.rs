//! What describes a call: the flags of `check` and `scan`, or a test case's values.

use std::path::PathBuf;

use clap::Args;
use tower::BoxError;

use super::messages::warn;
use crate::context::ProviderCallContext;
use crate::policy::{CallPolicy, Model, Policy, base_code, same_name};

#[derive(Args)]
pub(super) struct CallFlags {
    /// The policy file
    #[arg(long, value_name = "FILE")]
    pub(super) policy: PathBuf,
    #[command(flatten)]
    pub(super) call: Call,
}

#[derive(Args, Clone, PartialEq, Eq, Hash)]
pub(super) struct Call {
    /// The call's own configuration [default: the site's, or the policy's default]
    #[arg(long, value_name = "UID", value_parser = uid, allow_negative_numbers = true)]
    pub(super) configuration: Option<i64>,
    /// Further configurations, whose rules and judges apply too
    #[arg(long, value_name = "UID,…", value_delimiter = ',', value_parser = further_uid, allow_negative_numbers = true)]
    pub(super) further: Vec<i64>,
    /// The call's site
    #[arg(long)]
    pub(super) site: Option<String>,
    /// The call's language, such as de-AT
    #[arg(long)]
    pub(super) language: Option<String>,
}

impl CallFlags {
    pub(super) fn rules(&self, policy: &Policy) -> Result<CallPolicy, BoxError> {
        let rules = CallPolicy::new(policy.snapshot(), Some(self.call.context()))?;
        self.call.warn_of_unknown_names(rules.model());
        Ok(rules)
    }
}

impl Call {
    pub(super) fn context(&self) -> ProviderCallContext {
        let mut context =
            ProviderCallContext::new().with_guardrail_configurations(self.further.iter().copied());
        if let Some(uid) = self.configuration {
            context = context.with_configuration(uid);
        }
        if let Some(site) = &self.site {
            context = context.with_site(site);
        }
        if let Some(language) = &self.language {
            context = context.with_language(language);
        }
        context
    }

    /// A warning for each further configuration that the policy lacks.
    pub(super) fn unknown_further(&self, model: &Model) -> Vec<String> {
        let mut warnings = Vec::new();
        for &uid in &self.further {
            if model.configuration(uid).is_none() {
                warnings.push(format!(
                    "the further configuration {uid} does not exist, and adds nothing"
                ));
            }
        }
        warnings
    }

    /// A call may name all these, but at a terminal they are likely to be mistyped.
    pub(super) fn warn_of_unknown_names(&self, model: &Model) {
        for warning in self.unknown_further(model) {
            warn(&warning);
        }
        if let Some(site) = &self.site {
            let of_lists = model
                .term_lists
                .iter()
                .filter_map(|list| list.site.as_ref());
            let mut known = model.sites.keys().chain(of_lists);
            if !known.any(|known| same_name(known, site)) {
                warn(&format_args!("the policy does not name the site {site:?}"));
            }
        }
        if let Some(language) = &self.language
            && base_code(language).is_none()
        {
            warn(&format_args!(
                "--language {language:?} is no known code such as de or de-AT"
            ));
        }
    }
}

fn uid(written: &str) -> Result<i64, &'static str> {
    written
        .trim()
        .parse()
        .map_err(|_| "write the configuration's `uid`, which is a number, and not its name")
}

fn further_uid(written: &str) -> Result<i64, &'static str> {
    uid(written)
        .map_err(|_| "write the configurations' `uid` numbers with commas between them, as in 2,3")
}
