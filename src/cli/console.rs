//! `guardrails console`

#[derive(clap::Args)]
pub(super) struct Console {}

impl Console {
    pub(super) async fn run(self) -> Result<(), tower::BoxError> {
        Err("not built".into())
    }
}
