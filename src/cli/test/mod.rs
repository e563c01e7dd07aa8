//! `guardrails test`

#[derive(clap::Args)]
pub(super) struct Test {}

impl Test {
    pub(super) async fn run(self) -> Result<std::process::ExitCode, tower::BoxError> {
        Err("not built".into())
    }
}
