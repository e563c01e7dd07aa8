//! The `guardrails` command.

fn main() -> std::process::ExitCode {
    tower_guardrails::__cli_main()
}
