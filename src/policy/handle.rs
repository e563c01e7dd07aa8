//! The shared handle: loading, replacing and observing a policy.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwap;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::error::PolicyError;
use super::model::Model;
use super::serde_messages;
use super::snapshot::Snapshot;
use super::source::Source;
use crate::audit::AuditEvent;
use crate::memory::MemoryPool;
use crate::meter;

/// Configurations, term lists, rule sets and limits, compiled and ready for the layers.
///
/// This is a cheap handle. Its clones see [`replace`](Self::replace) and [`reload`](Self::reload), while each call
/// keeps the version that it began with until its stream ends. `docs/policy.md` lists every key.
///
/// Besides TOML, a policy deserialises from any serde format, with term files relative to the working directory.
/// The [`Default`] policy has no lists and no judges, and only masks secrets.
///
/// Making a policy reads files and compiles, which is too slow for each call. Do it at start-up or on a blocking
/// thread. A process's first policy also compiles the secret patterns, but a debug build leaves most of
/// that to the first text that needs them.
///
/// ```
/// use tower_guardrails::Policy;
///
/// let from_database: Policy = serde_json::from_str(r#"{
///     "default_configuration": 1,
///     "configurations": [{"uid": 1, "name": "chat"}],
///     "term_lists": [{"name": "Brand", "configurations": [1], "forbidden": ["cheap"]}]
/// }"#)?;
///
/// let mounted = Policy::default();
/// mounted.replace(&from_database);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone)]
pub struct Policy(Arc<Shared>);

type Observer = Arc<dyn Fn(&AuditEvent) + Send + Sync>;

struct Shared {
    current: ArcSwap<Snapshot>,
    observers: ArcSwap<Vec<Observer>>,
    /// Keeps a slow reload from overwriting the result of a later one.
    reloading: Mutex<()>,
    memory: Arc<MemoryPool>,
}

impl Policy {
    /// Reads a TOML file and the term files that it names, which are relative to it.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or is empty, or the policy has an unknown key, a dangling reference or a contradiction.
    #[cfg(feature = "toml")]
    pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self, PolicyError> {
        Self::new(Source::load(path.as_ref())?)
    }

    /// Reads TOML text. Term files are relative to the working directory.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load).
    #[cfg(feature = "toml")]
    pub fn from_toml(text: &str) -> Result<Self, PolicyError> {
        Self::new(Source::from_toml(text, None)?)
    }

    /// Puts the present content of `other` in force for this handle and its clones. Observers stay.
    pub fn replace(&self, other: &Policy) {
        self.0.current.store(other.snapshot());
    }

    /// Reads the policy's file, if it has one, and its term files again, on one of tokio's blocking threads.
    ///
    /// # Errors
    ///
    /// If the policy file has a fault, the last good policy stays in force. If a term file has one, the rest takes
    /// effect and that list blocks its calls as not checked until a reload succeeds.
    pub async fn reload(&self) -> Result<(), PolicyError> {
        self.reload_if(|_| Ok(())).await
    }

    /// The same, but the last good policy also stays if `accept` refuses the new one.
    pub(crate) async fn reload_if(
        &self,
        accept: impl Fn(&Snapshot) -> Result<(), PolicyError> + Send + 'static,
    ) -> Result<(), PolicyError> {
        let policy = self.clone();
        let reloaded = tokio::task::spawn_blocking(move || policy.reload_now(&accept)).await;
        let reloaded =
            reloaded.unwrap_or_else(|_| Err(PolicyError::new("the reload was cancelled")));
        reloaded.inspect_err(|_| meter::count(meter::RELOAD_FAILURES, &[], 1))
    }

    /// The policy file and its term files: what to watch for calling [`reload`](Self::reload).
    pub fn files(&self) -> Vec<PathBuf> {
        let source = self.snapshot().source.clone();
        let mut files = Vec::new();
        if let Some(file) = &source.file {
            files.push(file.clone());
        }
        for list in &source.model.term_lists {
            if let Some(file) = &list.forbidden_file {
                files.push(source.resolve(file));
            }
            if let Some(file) = &list.required_file {
                files.push(source.resolve(file));
            }
        }
        files
    }

    /// What is allowed but probably not meant, such as a judge that can never be asked.
    pub fn warnings(&self) -> Vec<PolicyError> {
        self.snapshot().warnings.clone()
    }

    /// Sends the audit events of all layers that use this handle, or a clone of it, to `observer`.
    ///
    /// It runs on the call's task, so it must not block. Each event also goes to `tracing`, at level INFO with the
    /// target `tower_guardrails::audit`.
    ///
    /// ```
    /// let policy = tower_guardrails::Policy::default();
    /// policy.add_observer(|event| println!("{} {}", event.guardrail(), event.outcome().as_str()));
    /// ```
    pub fn add_observer(&self, observer: impl Fn(&AuditEvent) + Send + Sync + 'static) {
        let observer: Observer = Arc::new(observer);
        self.0
            .observers
            .rcu(|known| known.iter().chain([&observer]).cloned().collect::<Vec<_>>());
    }

    /// Masks the secrets in a text, and the personal data and patterns that the policy names.
    ///
    /// ```
    /// let policy = tower_guardrails::Policy::default();
    /// assert_eq!(policy.mask("postgres://app:hunter2@db/prod"), "postgres://app:***@db/prod");
    /// ```
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.current.load().detector.mask(text)
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.0.current.load_full()
    }

    /// What the calls of this handle and its clones buffer.
    pub(crate) fn memory(&self) -> &Arc<MemoryPool> {
        &self.0.memory
    }

    pub(crate) fn is_same_handle(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn publish(&self, event: &AuditEvent) {
        event.trace();
        meter::count(
            meter::EVENTS,
            &[
                ("guardrail", event.guardrail.clone().into()),
                ("stage", event.stage.as_str().into()),
                ("outcome", event.outcome.as_str().into()),
            ],
            1,
        );
        for observer in self.0.observers.load().iter() {
            observer(event);
        }
    }

    fn new(source: Source) -> Result<Self, PolicyError> {
        let snapshot = Snapshot::compile(Arc::new(source))?;
        snapshot.first_unreadable()?;
        let current = ArcSwap::from_pointee(snapshot);
        Ok(Self(Arc::new(Shared {
            current,
            observers: ArcSwap::default(),
            reloading: Mutex::default(),
            memory: Arc::default(),
        })))
    }

    fn reload_now(
        &self,
        accept: &dyn Fn(&Snapshot) -> Result<(), PolicyError>,
    ) -> Result<(), PolicyError> {
        let _one_at_a_time = self
            .0
            .reloading
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let last = self.snapshot();
        let compiled = reread(&last.source).and_then(Snapshot::compile);
        let (next, outcome) = match compiled.and_then(|next| accept(&next).map(|()| next)) {
            Ok(next) => {
                let outcome = next.first_unreadable();
                (next, outcome)
            }
            // The last good policy goes on following its term files.
            Err(error) => (Snapshot::compile(last.source.clone())?, Err(error)),
        };
        // A `replace` in the meantime is newer than what was read.
        self.0.current.compare_and_swap(&last, Arc::new(next));
        outcome
    }
}

fn reread(source: &Arc<Source>) -> Result<Arc<Source>, PolicyError> {
    #[cfg(feature = "toml")]
    if let Some(file) = &source.file {
        return Source::load(file).map(Arc::new);
    }
    Ok(source.clone())
}

impl Default for Policy {
    fn default() -> Self {
        Self::new(Source::of(Model::default())).expect("a policy without keys has no faults")
    }
}

impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let model = Model::deserialize(deserializer).map_err(|error| {
            match serde_messages::reword_with_position(&error.to_string()) {
                Some(message) => D::Error::custom(message),
                None => error,
            }
        })?;
        if model == Model::default() {
            return Err(D::Error::custom(
                "the policy is empty; use Policy::default() to mask secrets and nothing else",
            ));
        }
        Self::new(Source::of(model)).map_err(D::Error::custom)
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let snapshot = self.snapshot();
        f.debug_struct("Policy")
            .field("file", &snapshot.source.file)
            .field("configurations", &snapshot.model().configurations.len())
            .field("term_lists", &snapshot.lists.len())
            .finish_non_exhaustive()
    }
}
