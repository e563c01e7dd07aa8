//! A model that runs in the process.

use std::path::Path;
use std::sync::Arc;

use crate::model::Classifier;

pub(crate) type LocalModel = Arc<Classifier>;

pub(super) fn load(name: &str, policy_folder: &Path) -> Result<LocalModel, String> {
    Classifier::load(name, policy_folder)
}
