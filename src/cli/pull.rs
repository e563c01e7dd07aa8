//! `guardrails pull`

#[derive(clap::Args)]
pub(super) struct Pull {}

impl Pull {
    pub(super) async fn run(self) -> Result<(), tower::BoxError> {
        Err("not built".into())
    }
}
