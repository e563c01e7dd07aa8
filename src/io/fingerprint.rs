//! Digests of a request, for the cache and for approvals.

use http::HeaderMap;
use http::header::COOKIE;
use http::request::Parts;
use sha2::{Digest, Sha256};

const CREDENTIALS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/// One key can act for several accounts.
const ACCOUNTS: [&str; 5] = [
    "openai-organization",
    "openai-project",
    "anthropic-workspace-id",
    "anthropic-user-profile-id",
    "x-goog-user-project",
];

pub(crate) fn has_credential(headers: &HeaderMap) -> bool {
    let is_set = |name: &&str| headers.get(*name).is_some_and(|value| !value.is_empty());
    CREDENTIALS.iter().any(is_set)
}

/// Hashes fields so that no two sequences of them give the same input.
#[derive(Default)]
pub(crate) struct Fingerprint(Sha256);

impl Fingerprint {
    /// Begins with the method, the path, the query and the credentials. Approval stores hold the
    /// result, so this must not change.
    pub(crate) fn of(request: &Parts, with_cookies: bool) -> Self {
        let mut fingerprint = Self::default();
        fingerprint.add(request.method.as_str());
        fingerprint.add(
            request
                .uri
                .path_and_query()
                .map_or("", |target| target.as_str()),
        );
        fingerprint.add_headers(&request.headers, &CREDENTIALS);
        if with_cookies {
            fingerprint.add_headers(&request.headers, &[COOKIE.as_str()]);
        }
        fingerprint
    }

    pub(crate) fn add_account(&mut self, headers: &HeaderMap) {
        self.add_headers(headers, &ACCOUNTS);
    }

    pub(crate) fn add_headers(&mut self, headers: &HeaderMap, names: &[&str]) {
        for &name in names {
            for value in headers.get_all(name) {
                self.add(name);
                self.add(value);
            }
        }
    }

    pub(crate) fn add(&mut self, field: impl AsRef<[u8]>) {
        self.0.update((field.as_ref().len() as u64).to_le_bytes());
        self.0.update(field);
    }

    pub(crate) fn digest(self) -> [u8; 32] {
        self.0.finalize().into()
    }
}

/// So that any `Hash` value can be added.
impl std::hash::Hasher for Fingerprint {
    fn write(&mut self, bytes: &[u8]) {
        self.add(bytes);
    }

    fn finish(&self) -> u64 {
        let digest: [u8; 32] = self.0.clone().finalize().into();
        u64::from_le_bytes(digest.as_chunks().0[0])
    }
}
