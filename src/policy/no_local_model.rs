//! Stands in for `local_model` without the feature `models`. Nothing loads, so no method is ever called.

use std::path::Path;

use crate::detection::Detection;

const MISSING: &str = "a model in the process needs the feature `models` of tower-guardrails; turn that on, or name an `api`";

#[derive(Clone)]
pub(crate) struct LocalModel;

impl LocalModel {
    pub(crate) fn labels(&self) -> &[String] {
        &[]
    }

    pub(crate) fn finds_spans(&self) -> bool {
        false
    }

    pub(crate) fn classify(&self, _: &str, _: &dyn Fn() -> bool) -> Result<Vec<Detection>, String> {
        Err(MISSING.to_owned())
    }
}

pub(super) fn load(_: &str, _: &Path) -> Result<LocalModel, String> {
    Err(MISSING.to_owned())
}
