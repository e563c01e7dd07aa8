//! A model that runs in the process, or the lack of one in a build without `models`.

#[cfg(feature = "models")]
pub(crate) type LocalModel = std::sync::Arc<crate::model::Classifier>;

#[cfg(feature = "models")]
pub(super) fn load(name: &str, policy_folder: &std::path::Path) -> Result<LocalModel, String> {
    crate::model::Classifier::load(name, policy_folder)
}

#[cfg(not(feature = "models"))]
#[derive(Clone)]
pub(crate) enum LocalModel {}

#[cfg(not(feature = "models"))]
impl LocalModel {
    pub(crate) fn labels(&self) -> &[String] {
        match *self {}
    }

    pub(crate) fn finds_spans(&self) -> bool {
        match *self {}
    }

    pub(crate) fn classify(
        &self,
        _: &str,
        _: &dyn Fn() -> bool,
    ) -> Result<Vec<crate::detection::Detection>, String> {
        match *self {}
    }
}

#[cfg(not(feature = "models"))]
pub(super) fn load(_: &str, _: &std::path::Path) -> Result<LocalModel, String> {
    Err("a model in the process needs the feature `models` of tower-guardrails; turn that on, or name an `api`".to_owned())
}
