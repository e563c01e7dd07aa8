//! `guardrails check`

use std::io::Write;
use std::sync::Arc;

use clap::Args;
use tower::BoxError;

use super::call::CallFlags;
use super::messages::{warn, warnings_given};
use crate::gateway::{Deployment, deployment_warnings};
use crate::policy::{CallPolicy, Policy, printable};
use crate::screen::{Plan, describe};
use crate::verdict::Stage;

/// Validate a policy, and show what applies to a call
#[derive(Args)]
#[command(
    after_help = "Examples:\n  guardrails check --policy policy.toml --configuration 1 --further 2,3\n  \
                  guardrails check --policy policy.toml --strict --with-store"
)]
pub(super) struct Check {
    #[command(flatten)]
    flags: CallFlags,
    /// Exit with 2 if there is a warning
    #[arg(long)]
    strict: bool,
    /// The gateway will run with --store, so do not warn of rules that ask for approval
    #[arg(long)]
    with_store: bool,
    /// The gateway will run with --trust-headers, so do not warn that nothing chooses a configuration
    #[arg(long)]
    with_trust_headers: bool,
}

impl Check {
    pub(super) fn run(self) -> Result<(), BoxError> {
        let policy = Policy::load(&self.flags.policy)?;
        for warning in policy.warnings() {
            warn(&warning);
        }
        // A policy without providers is for layers in an application, which these do not concern.
        if !policy.snapshot().model().providers.is_empty() {
            let deployment = Deployment {
                has_store: self.with_store,
                trust_headers: self.with_trust_headers,
                ..Deployment::default()
            };
            for warning in deployment_warnings(&policy, deployment) {
                warn(&warning);
            }
        }
        let call = Arc::new(self.flags.rules(&policy)?);
        let mut lines = vec![
            format!("{} is valid.", self.flags.policy.display()),
            String::new(),
            sides(&call),
        ];
        for (title, entries) in describe(&call) {
            lines.push(format!(
                "{title}:{}",
                if entries.is_empty() { " none" } else { "" }
            ));
            lines.extend(entries.iter().map(|entry| format!("  {entry}")));
        }
        let checks = Plan::full().checks(&call, Stage::Answer);
        lines.push(match checks.holding_check() {
            Some(check) => format!("Streams: held, for {}", check.reason_to_hold(&checks.cx)),
            None => "Streams: live".to_owned(),
        });
        let mut out = std::io::stdout().lock();
        for line in lines {
            writeln!(out, "{}", printable(&line))?;
        }
        match warnings_given() {
            1 if self.strict => Err("there is a warning, and --strict allows none".into()),
            count @ 2.. if self.strict => {
                Err(format!("there are {count} warnings, and --strict allows none").into())
            }
            _ => Ok(()),
        }
    }
}

fn sides(call: &CallPolicy) -> String {
    let mut names = Vec::new();
    for side in call.sides() {
        names.push(match side.name.as_str() {
            "" => side.uid.to_string(),
            name => format!("{} \"{name}\"", side.uid),
        });
    }
    let mut line = match call.own() {
        Some(_) => format!("A call on configuration {}", names.remove(0)),
        None => "A call on no configuration (name one with --configuration)".to_owned(),
    };
    if !names.is_empty() {
        line += &format!(", which also names {}", names.join(", "));
    }
    line
}
