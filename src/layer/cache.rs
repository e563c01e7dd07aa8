//! The answer cache's options.

use std::time::Duration;

use http::HeaderName;

use super::guardrails::GuardrailsLayer;
use crate::call::Cache;

/// The settings of [`GuardrailsLayer::cache_with`].
///
/// ```
/// use std::time::Duration;
/// use http::HeaderName;
/// use tower_guardrails::{CacheOptions, GuardrailsLayer, Policy};
///
/// let options = CacheOptions::new(64 << 20, Duration::from_secs(600))
///     .max_answer_bytes(256 << 10)
///     .vary(HeaderName::from_static("x-tenant"));
/// let layer = GuardrailsLayer::new(Policy::default()).cache_with(options);
/// ```
#[derive(Clone, Debug)]
pub struct CacheOptions {
    max_bytes: usize,
    lifetime: Duration,
    max_answer_bytes: usize,
    varying: Vec<HeaderName>,
}

impl CacheOptions {
    /// Keeps up to `max_bytes` of answers for `lifetime` each, as [`GuardrailsLayer::cache`] does.
    pub fn new(max_bytes: usize, lifetime: Duration) -> Self {
        Self {
            max_bytes,
            lifetime,
            max_answer_bytes: max_bytes,
            varying: Vec::new(),
        }
    }

    /// Stores no answer whose body is larger, so that one long answer does not push out many short ones.
    #[must_use]
    pub fn max_answer_bytes(mut self, bytes: usize) -> Self {
        self.max_answer_bytes = bytes.min(self.max_bytes);
        self
    }

    /// Adds a request header to the key: one that changes the answer though its `Vary` does not say so, such as a
    /// tenant's or a router's. It does not stand in for a credential or a caller id.
    #[must_use]
    pub fn vary(mut self, header: HeaderName) -> Self {
        self.varying.push(header);
        self
    }
}

impl GuardrailsLayer {
    /// The same as [`cache`](Self::cache), with further options.
    #[must_use]
    pub fn cache_with(mut self, options: CacheOptions) -> Self {
        let mut cache = Cache::new(options.max_bytes, options.lifetime);
        cache.max_answer_bytes = options.max_answer_bytes;
        cache.varying = options.varying.into();
        self.config().cache = Some(cache);
        self
    }
}
