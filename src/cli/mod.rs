//! The `guardrails` command: its arguments, and one module for each of its commands.

mod approvals;
mod call;
mod check;
mod console;
mod key;
mod messages;
mod pull;
mod scan;
mod serve;
mod test;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tower::BoxError;
use tracing_subscriber::EnvFilter;

use self::messages::complain;

const EXAMPLES: &str = "\
Examples:
  guardrails check --policy policy.toml
  echo 'So cheap!' | guardrails scan --policy policy.toml
  guardrails serve --policy policy.toml --listen 127.0.0.1:8080
  guardrails test --policy policy.toml cases.csv
  guardrails console --policy policy.toml
  guardrails approvals --store sqlite:approvals.db list

Exit status: 0 fine, masked included; 1 a text did not pass; 2 bad usage, policy or input.";

/// Guardrails for LLM calls: masks secrets, enforces term lists, and asks judge models about prose rules.
#[derive(Parser)]
#[command(name = "guardrails", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Check(check::Check),
    Scan(scan::Scan),
    Test(test::Test),
    Console(console::Console),
    Approvals(approvals::Approvals),
    Key(key::Key),
    Pull(pull::Pull),
}

/// The command's entry point. It is no part of the library's API.
pub fn main() -> ExitCode {
    let Arguments { command } = Arguments::parse();
    // The gateway has a log of its own, which never makes it wait.
    if !matches!(command, Command::Serve(_)) {
        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("error"));
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .log_internal_errors(false)
            .init();
    }
    match run(command) {
        Ok(status) => status,
        Err(error) => {
            if !is_broken_pipe(&error) {
                complain(&error);
            }
            ExitCode::from(2)
        }
    }
}

/// A reader such as `head` has all that it wants.
fn is_broken_pipe(error: &BoxError) -> bool {
    let error = error.downcast_ref::<std::io::Error>();
    error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

fn run(command: Command) -> Result<ExitCode, BoxError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let done = match command {
        Command::Scan(scan) => return runtime.block_on(scan.run()),
        Command::Test(test) => return runtime.block_on(test.run()),
        Command::Console(console) => runtime.block_on(console.run()),
        Command::Key(key) => key.run(),
        Command::Pull(pull) => runtime.block_on(pull.run()),
        Command::Serve(serve) => runtime.block_on(serve.run()),
        Command::Check(check) => check.run(),
        Command::Approvals(approvals) => runtime.block_on(approvals.run()),
    };
    // A reload or a name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    done.map(|()| ExitCode::SUCCESS)
}
