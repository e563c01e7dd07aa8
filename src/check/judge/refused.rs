//! The settings of our request that a judge's model does not take.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The most models that are remembered. Reloads could otherwise add to them without end.
const MAX_MODELS: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Refused {
    pub(super) temperature: bool,
    pub(super) response_format: bool,
}

impl Refused {
    /// These, and those that an error's body names. Providers agree on no field for that.
    pub(super) fn and_named_in(self, error: &[u8]) -> Self {
        let error = String::from_utf8_lossy(error).to_ascii_lowercase();
        Self {
            temperature: self.temperature || error.contains("temperature"),
            response_format: self.response_format || error.contains("response_format"),
        }
    }
}

/// What each model has refused, oldest first.
#[derive(Default)]
pub(super) struct RefusalMemory(Mutex<VecDeque<Entry>>);

struct Entry {
    url: String,
    model: String,
    refused: Refused,
}

impl RefusalMemory {
    pub(super) fn get(&self, url: &str, model: &str) -> Refused {
        let entries = self.lock();
        let entry = entries.iter().find(|it| it.url == url && it.model == model);
        entry.map(|entry| entry.refused).unwrap_or_default()
    }

    pub(super) fn set(&self, url: &str, model: &str, refused: Refused) {
        let mut entries = self.lock();
        entries.retain(|it| it.url != url || it.model != model);
        if entries.len() == MAX_MODELS {
            entries.pop_front();
        }
        entries.push_back(Entry {
            url: url.to_owned(),
            model: model.to_owned(),
            refused,
        });
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
