//! `guardrails serve`

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use http::HeaderValue;
use tower::BoxError;

use crate::gateway::{self, LogFormat, Settings, TlsFiles};

/// Run the guardrails as a gateway before the providers that the policy names
#[derive(Args)]
#[command(after_help = "Examples:\n  guardrails serve --policy policy.toml\n  \
    guardrails serve --policy policy.toml --audit-log audit.jsonl --admin-listen 127.0.0.1:9090\n\n\
    The policy and its term files are reloaded when they change, and on SIGHUP, which also reopens the audit log.\n\
    A renewed certificate is picked up too. RUST_LOG sets the log level.\n\
    Outgoing calls follow HTTPS_PROXY, HTTP_PROXY and NO_PROXY, and trust SSL_CERT_FILE.\n\
    With [[callers]] in the policy, each request needs a caller's key (see `guardrails key`), and the provider gets its own.\n\
    Without them nobody is authenticated, and credentials pass to the provider as they are.")]
pub(super) struct Serve {
    /// The policy file
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The host and port for callers
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Take each call's context from its x-guardrails-* headers; whoever can set them chooses the rules, or with [[callers]] adds to them
    #[arg(long)]
    trust_headers: bool,
    /// Append audit events to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// Serve /healthz and Prometheus /metrics on this address
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<String>,
    /// Save calls that need approval here: sqlite:PATH or postgres://…
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Answer repeated calls from a cache of 256 MiB for this many seconds; 0 turns it off
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = seconds, allow_negative_numbers = true)]
    cache_secs: u64,
    /// Serve callers over TLS with this PEM certificate, followed by its chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let pages of this origin call from a browser; repeat it for more
    #[arg(long, value_name = "ORIGIN", value_parser = gateway::parse_origin)]
    allow_origin: Vec<HeaderValue>,
    /// How the log on standard error is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

impl Serve {
    pub(super) async fn run(self) -> Result<(), BoxError> {
        let tls_files = self.tls_cert.zip(self.tls_key);
        let served = gateway::serve(Settings {
            policy: self.policy,
            listen: self.listen,
            trust_headers: self.trust_headers,
            audit_log: self.audit_log,
            admin_listen: self.admin_listen,
            store: self.store,
            cache_for: Duration::from_secs(self.cache_secs),
            tls: tls_files.map(|(certificate, key)| TlsFiles { certificate, key }),
            allowed_origins: self.allow_origin,
            log_format: self.log_format,
        })
        .await;
        // Whoever reads JSON Lines cannot read the usual complaint.
        if let (Err(error), LogFormat::Json) = (&served, self.log_format) {
            gateway::print_json_error(error);
            std::process::exit(2);
        }
        served
    }
}

fn seconds(written: &str) -> Result<u64, &'static str> {
    written
        .parse()
        .map_err(|_| "write a whole number of seconds, such as 600 for ten minutes")
}
