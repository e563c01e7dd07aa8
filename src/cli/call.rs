//! The flags that describe a call, for `check` and `scan`.

use std::path::PathBuf;

use clap::Args;
use tower::BoxError;

use super::messages::warn;
use crate::context::ProviderCallContext;
use crate::policy::{CallPolicy, Policy};

#[derive(Args)]
pub(super) struct CallFlags {
    /// The policy file
    #[arg(long, value_name = "FILE")]
    pub(super) policy: PathBuf,
    /// The call's own configuration [default: the site's, or the policy's default]
    #[arg(long, value_name = "UID")]
    configuration: Option<i64>,
    /// Further configurations, whose lists and judges apply too
    #[arg(long, value_name = "UID,…", value_delimiter = ',', value_parser = |uid: &str| uid.trim().parse::<i64>())]
    further: Vec<i64>,
    /// The call's site
    #[arg(long)]
    site: Option<String>,
    /// The call's language, such as de-AT
    #[arg(long)]
    language: Option<String>,
}

impl CallFlags {
    pub(super) fn scope(&self, policy: &Policy) -> Result<CallPolicy, BoxError> {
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
        let scope = CallPolicy::new(policy.snapshot(), Some(context))?;
        for &uid in &self.further {
            if scope.model().configuration(uid).is_none() {
                warn(&format_args!(
                    "the further configuration {uid} does not exist, and adds nothing"
                ));
            }
        }
        Ok(scope)
    }
}
