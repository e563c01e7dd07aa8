//! Those who prove themselves by a key: the gateway's callers and the console's reviewers.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::error::PolicyError;
#[cfg(feature = "cli")]
use crate::context::ProviderCallContext;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Caller {
    /// Its calls' caller id. Two entries may share it, so that a key can be replaced without a gap.
    pub(crate) name: String,
    pub(crate) key_sha256: String,
    pub(crate) configuration: Option<i64>,
    #[serde(default)]
    pub(crate) further: Vec<i64>,
    pub(crate) site: Option<String>,
    pub(crate) language: Option<String>,
}

#[cfg(feature = "cli")]
impl Caller {
    /// The context of a new call.
    pub(crate) fn context(&self) -> ProviderCallContext {
        let mut context = ProviderCallContext::new().with_caller_id(&self.name);
        if let Some(uid) = self.configuration {
            context = context.with_configuration(uid);
        }
        if !self.further.is_empty() {
            context = context.with_guardrail_configurations(self.further.iter().copied());
        }
        if let Some(site) = &self.site {
            context = context.with_site(site);
        }
        if let Some(language) = &self.language {
            context = context.with_language(language);
        }
        context
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reviewer {
    pub(crate) name: String,
    pub(crate) key_sha256: String,
}

/// A place among the policy's callers or reviewers.
#[derive(Clone, Copy)]
pub(super) enum Holder {
    Caller(usize),
    Reviewer(usize),
}

/// Who holds each key, by its digest in lower-case hex.
#[derive(Default)]
pub(super) struct Keys(HashMap<String, Holder>);

impl Keys {
    pub(super) fn of(callers: &[Caller], reviewers: &[Reviewer]) -> Result<Self, PolicyError> {
        let mut keys = Self::default();
        for (at, caller) in callers.iter().enumerate() {
            keys.add(Holder::Caller(at), &caller.name, &caller.key_sha256)?;
        }
        for (at, reviewer) in reviewers.iter().enumerate() {
            keys.add(Holder::Reviewer(at), &reviewer.name, &reviewer.key_sha256)?;
        }
        Ok(keys)
    }

    /// Only digests are compared, so the time that this takes tells nothing about a key.
    #[cfg(feature = "cli")]
    pub(super) fn holder_of(&self, key: &[u8]) -> Option<Holder> {
        self.0.get(&key_digest(key)).copied()
    }

    /// No message quotes `written`, which may be the key itself.
    fn add(&mut self, holder: Holder, name: &str, written: &str) -> Result<(), PolicyError> {
        let (table, noun, at) = match holder {
            Holder::Caller(at) => ("callers", "caller", at),
            Holder::Reviewer(at) => ("reviewers", "reviewer", at),
        };
        if name.trim().is_empty() {
            let message = format!("a {noun} needs a name, which goes on record");
            return Err(PolicyError::at(&[&table, &at, &"name"], message));
        }
        let digest = written.trim().to_ascii_lowercase();
        let fault = if digest.len() != 64 || !digest.bytes().all(|it| it.is_ascii_hexdigit()) {
            "is not 64 hex digits; write the digest that `guardrails key` prints, never the key"
        } else if digest == key_digest(b"") {
            "is that of an empty key; make a key with `guardrails key`"
        } else if self.0.insert(digest, holder).is_some() {
            "belongs to somebody else too; give each a key of their own from `guardrails key`"
        } else {
            return Ok(());
        };
        let message = format!("the `key_sha256` of the {noun} {name:?} {fault}");
        Err(PolicyError::at(&[&table, &at, &"key_sha256"], message))
    }
}

/// What a policy has under `key_sha256` for this key.
pub(crate) fn key_digest(key: &[u8]) -> String {
    let mut hex = String::with_capacity(64);
    for byte in Sha256::digest(key) {
        for half in [byte >> 4, byte & 0xf] {
            hex.push(char::from(b"0123456789abcdef"[usize::from(half)]));
        }
    }
    hex
}
