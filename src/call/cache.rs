//! Where screened answers are kept.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use lru::LruCache;
use tokio::time::Instant;

use crate::finding::Finding;
use crate::lock::lock;
use crate::wire::Framing;

/// What an entry, a header and a hint take besides their text.
const ENTRY_BYTES: usize = 512;
const HEADER_BYTES: usize = 256;
const HINT_BYTES: usize = 512;

type Key = [u8; 32];

/// Clones share the entries. Those that were used longest ago make room.
#[derive(Clone)]
pub(crate) struct Cache {
    entries: Arc<Mutex<Entries>>,
    max_bytes: usize,
    lifetime: Duration,
    /// The largest body that is stored.
    pub(crate) max_answer_bytes: usize,
    /// The application's own request headers that count in the key.
    pub(crate) varying: Arc<[HeaderName]>,
}

struct Entries {
    by_key: LruCache<Key, Stored>,
    bytes: usize,
}

struct Stored {
    entry: Arc<CacheEntry>,
    at: Instant,
    bytes: usize,
}

pub(crate) struct CacheEntry {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    pub(crate) trailers: Option<HeaderMap>,
    /// Set if the body is a stream.
    pub(crate) framing: Option<Framing>,
    pub(crate) hints: Vec<Finding>,
    /// A digest of the request's headers that the answer's `Vary` names.
    pub(crate) varying: Key,
}

/// Where a call's answer is to be stored.
pub(crate) struct CacheSlot {
    pub(crate) cache: Cache,
    pub(crate) key: Key,
    pub(crate) request_headers: HeaderMap,
}

impl Cache {
    pub(crate) fn new(max_bytes: usize, lifetime: Duration) -> Self {
        let entries = Entries {
            by_key: LruCache::unbounded(),
            bytes: 0,
        };
        Self {
            entries: Arc::new(Mutex::new(entries)),
            max_bytes,
            lifetime,
            max_answer_bytes: max_bytes,
            varying: Arc::default(),
        }
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Arc<CacheEntry>> {
        let mut entries = lock(&self.entries);
        self.make_room(&mut entries, 0);
        let stored = entries.by_key.get(key)?;
        (stored.at.elapsed() < self.lifetime).then(|| stored.entry.clone())
    }

    pub(crate) fn insert(&self, key: Key, entry: CacheEntry) {
        let bytes = entry.memory();
        if bytes > self.max_bytes {
            return;
        }
        let mut entries = lock(&self.entries);
        if let Some(replaced) = entries.by_key.pop(&key) {
            entries.bytes -= replaced.bytes;
        }
        self.make_room(&mut entries, bytes);
        entries.bytes += bytes;
        entries.by_key.put(
            key,
            Stored {
                entry: Arc::new(entry),
                at: Instant::now(),
                bytes,
            },
        );
    }

    /// Also drops the oldest entries if they have expired.
    fn make_room(&self, entries: &mut Entries, wanted: usize) {
        while let Some((_, oldest)) = entries.by_key.peek_lru() {
            if entries.bytes + wanted <= self.max_bytes && oldest.at.elapsed() < self.lifetime {
                return;
            }
            entries.bytes -= oldest.bytes;
            entries.by_key.pop_lru();
        }
    }
}

impl CacheEntry {
    fn memory(&self) -> usize {
        // Allocators round a block up, by a quarter at most.
        let mut bytes = ENTRY_BYTES + self.body.len() + self.body.len() / 4;
        for headers in [Some(&self.headers), self.trailers.as_ref()]
            .into_iter()
            .flatten()
        {
            for (name, value) in headers {
                bytes += HEADER_BYTES + name.as_str().len() + value.len();
            }
        }
        for hint in &self.hints {
            bytes += HINT_BYTES + 2 * crate::wire::to_json(&hint.detail).len();
        }
        bytes
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}
