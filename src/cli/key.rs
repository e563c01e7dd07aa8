//! `guardrails key`

use std::io::{IsTerminal, Write};

use clap::Args;
use tower::BoxError;

use crate::policy::key_digest;
use crate::random;

/// It begins as many providers' keys do, so that it is masked if it turns up in a prompt.
const PREFIX: &str = "sk-guard-";

/// Print a new key, and then its digest for `key_sha256` in the policy
#[derive(Args)]
#[command(after_help = "Example:\n  guardrails key\n\n\
    Hand the first line to the key's holder, and write the second into the policy.\n\
    The key is stored nowhere, and cannot be worked out from its digest.")]
pub(super) struct Key {}

impl Key {
    pub(super) fn run(self) -> Result<(), BoxError> {
        let random = || random::token().map_err(|error| format!("no key can be made: {error}"));
        let key = format!("{PREFIX}{}{}", random()?, random()?);
        let mut out = std::io::stdout().lock();
        writeln!(out, "{key}\n{}", key_digest(key.as_bytes()))?;
        if out.is_terminal() {
            writeln!(
                std::io::stderr(),
                "Hand the first line to the key's holder, and write the second into the policy as `key_sha256`."
            )?;
        }
        Ok(())
    }
}
