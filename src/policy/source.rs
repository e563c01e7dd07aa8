//! A policy as written, and where it came from.

use std::path::{Path, PathBuf};

use super::error::PolicyError;
use super::model::Model;
#[cfg(feature = "toml")]
use super::{text_file, toml_file};

pub(crate) struct Source {
    pub(crate) model: Model,
    pub(super) file: Option<PathBuf>,
    /// The TOML text, for finding the line of a fault.
    #[cfg(feature = "toml")]
    text: Option<String>,
}

impl Source {
    pub(super) fn of(model: Model) -> Self {
        Self {
            model,
            file: None,
            #[cfg(feature = "toml")]
            text: None,
        }
    }

    #[cfg(feature = "toml")]
    pub(super) fn load(path: &Path) -> Result<Self, PolicyError> {
        Self::from_toml(&text_file::read_lines(path)?, Some(path))
    }

    #[cfg(feature = "toml")]
    pub(super) fn from_toml(text: &str, file: Option<&Path>) -> Result<Self, PolicyError> {
        let file = file.map(Path::to_owned);
        match toml_file::parse(text) {
            Ok(model) => Ok(Self {
                model,
                file,
                text: Some(text.to_owned()),
            }),
            Err(error) => Err(PolicyError { file, ..error }),
        }
    }

    /// The path of a file that the policy names.
    pub(super) fn resolve(&self, named: &Path) -> PathBuf {
        match self.file.as_deref().and_then(Path::parent) {
            Some(folder) => folder.join(named),
            None => named.to_owned(),
        }
    }

    /// Gives a fault at some keys its file and line.
    pub(super) fn locate(&self, mut error: PolicyError) -> PolicyError {
        if error.file.is_none() {
            error.file.clone_from(&self.file);
            #[cfg(feature = "toml")]
            if let Some(text) = &self.text {
                error.line = toml_file::line_of(text, &error.keys);
            }
        }
        error
    }
}

/// The `model` of each detector that runs in the process, without loading any.
#[cfg(feature = "cli")]
pub(crate) fn local_models(policy_file: &Path) -> Result<Vec<String>, PolicyError> {
    let mut names = Vec::new();
    for detector in Source::load(policy_file)?.model.detectors {
        if detector.api.is_none()
            && let Some(name) = detector.model
            && !names.contains(&name)
        {
            names.push(name);
        }
    }
    Ok(names)
}
