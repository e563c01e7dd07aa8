//! A detector as its owner wrote it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::keywords::DetectorApi;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DetectorSettings {
    pub(crate) name: String,
    /// Without it, `model` runs in the process.
    pub(crate) api: Option<DetectorApi>,
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
    /// The kind that each of the detector's labels stands for.
    pub(crate) labels: BTreeMap<String, String>,
    #[serde(default = "half")]
    pub(crate) threshold: f64,
    #[serde(default = "ten")]
    pub(crate) timeout_secs: u64,
    pub(crate) language: Option<String>,
}

fn half() -> f64 {
    0.5
}

fn ten() -> u64 {
    10
}
