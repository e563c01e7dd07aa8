//! `guardrails key`

#[derive(clap::Args)]
pub(super) struct Key {}

impl Key {
    pub(super) fn run(self) -> Result<(), tower::BoxError> {
        Err("not built".into())
    }
}
