//! A bounded memory of what models have said, so that a chat's history is not read again.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::lock::lock;

/// The weight of each of the two maps. An entry weighs at least one, and a unit takes some 80 bytes.
const MAX_WEIGHT: usize = 50_000;

pub(crate) type Digest = [u8; 32];

pub(crate) struct Remembered<V>(Mutex<Maps<V>>);

/// When `recent` is full it replaces `older`, so what has not been used for longest is forgotten.
struct Maps<V> {
    recent: HashMap<Digest, (V, usize)>,
    older: HashMap<Digest, (V, usize)>,
    recent_weight: usize,
}

impl<V> Default for Remembered<V> {
    fn default() -> Self {
        Self(Mutex::new(Maps {
            recent: HashMap::new(),
            older: HashMap::new(),
            recent_weight: 0,
        }))
    }
}

impl<V: Clone> Remembered<V> {
    /// Asking counts as a use.
    pub(crate) fn get(&self, digest: Digest) -> Option<V> {
        let mut maps = lock(&self.0);
        if let Some((value, weight)) = maps.older.remove(&digest) {
            maps.add(digest, value, weight);
        }
        Some(maps.recent.get(&digest)?.0.clone())
    }

    /// A value that outweighs a whole map is not kept.
    pub(crate) fn add(&self, digest: Digest, value: V, weight: usize) {
        if weight <= MAX_WEIGHT {
            lock(&self.0).add(digest, value, weight.max(1));
        }
    }
}

impl<V> Maps<V> {
    fn add(&mut self, digest: Digest, value: V, weight: usize) {
        if self.recent_weight + weight > MAX_WEIGHT {
            self.older = std::mem::take(&mut self.recent);
            self.recent_weight = 0;
        }
        self.recent.insert(digest, (value, weight));
        self.recent_weight += weight;
    }
}
