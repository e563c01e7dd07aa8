//! A detector as its owner wrote it, and ready for use.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde::{Deserialize, Serialize};

use super::keywords::DetectorApi;
use super::local_model::LocalModel;
use crate::remembered::Remembered;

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
    #[serde(default = "default_threshold")]
    pub(crate) threshold: f32,
    #[serde(default = "default_timeout")]
    pub(crate) timeout_secs: u64,
    pub(crate) language: Option<String>,
}

fn default_threshold() -> f32 {
    0.5
}

fn default_timeout() -> u64 {
    10
}

pub(crate) struct CompiledDetector {
    /// Each label as it was written, and its kind in normal form.
    pub(crate) labels: Vec<(String, String)>,
    /// If not, it scores whole texts.
    pub(crate) finds_spans: bool,
    pub(crate) local: Option<LocalModel>,
    /// What it found in each text. A reload forgets it, since the settings may have changed.
    pub(crate) memory: Remembered<Arc<[Found]>>,
    /// How long a local one has lately taken for a byte. 0 before its first text.
    pub(crate) nanos_per_byte: AtomicU64,
    /// Presidio has been asked whether it knows the labels.
    pub(crate) labels_are_known: AtomicBool,
}

/// A span or a score that has reached the threshold. A score covers all of its text.
#[derive(Clone, PartialEq)]
pub(crate) struct Found {
    /// An index into `labels`.
    pub(crate) label: usize,
    pub(crate) range: Range<usize>,
}

impl CompiledDetector {
    pub(crate) fn label_index(&self, label: &str) -> Option<usize> {
        let mut labels = self.labels.iter();
        labels.position(|(known, _)| known.eq_ignore_ascii_case(label))
    }
}
