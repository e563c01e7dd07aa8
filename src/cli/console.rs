//! `guardrails console`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use tower::BoxError;

use super::messages::warn;
use crate::console::{Server, Settings};

/// Serve web pages on which to try the policy, decide approvals and see what the rules do
#[derive(Args)]
#[command(
    after_help = "Examples:\n  guardrails console --policy policy.toml\n  \
    guardrails console --policy policy.toml --store sqlite:approvals.db --audit-log audit.jsonl\n\n\
    The policy's [[reviewers]] sign in with their keys. If it has none, the link that this prints signs in."
)]
pub(super) struct Console {
    /// The policy file
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The store that `serve --store` writes: sqlite:PATH or postgres://…
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// A file that `serve --audit-log` writes; name each replica's
    #[arg(long, value_name = "FILE", num_args = 1..)]
    audit_log: Vec<PathBuf>,
    /// The host and port for browsers
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081")]
    listen: String,
    /// The address under which a proxy or a host name leads here, such as https://guardrails.example.com
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
}

impl Console {
    pub(super) async fn run(self) -> Result<(), BoxError> {
        let server = Server::bind(Settings {
            policy: self.policy,
            store: self.store,
            audit_logs: self.audit_log,
            listen: self.listen,
            public_url: self.public_url,
        })
        .await?;
        for warning in &server.warnings {
            warn(warning);
        }
        writeln!(std::io::stdout(), "{}", server.invitation)?;
        server.run().await;
        Ok(())
    }
}
