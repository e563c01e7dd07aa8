//! What the application knows about a call.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

/// The metadata key under which a context keeps its further configurations, as comma-separated uids.
pub const METADATA_GUARDRAIL_CONFIGURATIONS: &str = "guardrail_configurations";

const SITE: &str = "site";
const LANGUAGE: &str = "language";
const READ_TOOLS: &str = "read_tools";
const CALLER_ID: &str = "caller_id";
/// The contexts that this one has replaced, as a JSON list of `Earlier`.
const EARLIER_CONTEXTS: &str = "earlier_contexts";

/// Says which rules apply to one call. Put it in the request's extensions, outside the guardrail layers.
///
/// It holds no payload and never reaches a provider. It round-trips through serde, so that a run can be saved and
/// resumed with all its bans. Two contexts are equal only if their correlation ids are too.
///
/// ```
/// use tower_guardrails::ProviderCallContext;
///
/// let context = ProviderCallContext::new()
///     .with_configuration(2)
///     .with_guardrail_configurations([1, 0, 1])
///     .with_guardrail_configurations([7]);
/// assert_eq!(context.guardrail_configurations(), [1, 7]);
///
/// let mut request = http::Request::new(());
/// request.extensions_mut().insert(context);
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ProviderCallContext(Arc<Fields>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Fields {
    correlation_id: String,
    configuration: Option<i64>,
    metadata: BTreeMap<String, String>,
}

/// What chose the rules of a context that a later one has replaced. Those rules still apply.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Earlier {
    pub(crate) configuration: Option<i64>,
    pub(crate) further: Vec<i64>,
    pub(crate) site: Option<String>,
    pub(crate) language: Option<String>,
}

impl Earlier {
    fn of(context: &ProviderCallContext) -> Self {
        Self {
            configuration: context.configuration(),
            further: context.guardrail_configurations(),
            site: context.site().map(str::to_owned),
            language: context.language().map(str::to_owned),
        }
    }

    /// Whether `later` might lose one of its rules. A context that chose none has none to lose.
    fn is_overruled_by(&self, later: &Self) -> bool {
        let choice = (self.configuration, &self.site, &self.language);
        let has_chosen = choice != (None, &None, &None) || !self.further.is_empty();
        has_chosen && choice != (later.configuration, &later.site, &later.language)
    }
}

impl ProviderCallContext {
    /// A context with a fresh correlation id and nothing else.
    pub fn new() -> Self {
        Self::of_id(fresh_id())
    }

    pub(crate) fn of_id(correlation_id: String) -> Self {
        Self(Arc::new(Fields {
            correlation_id,
            configuration: None,
            metadata: BTreeMap::new(),
        }))
    }

    /// Sets the id that ties the call's audit events to the application's own logs.
    #[must_use]
    pub fn with_correlation_id(mut self, id: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).correlation_id = id.into();
        self
    }

    /// Sets the configuration that the call runs on, in place of its site's or the policy's default.
    #[must_use]
    pub fn with_configuration(mut self, uid: i64) -> Self {
        Arc::make_mut(&mut self.0).configuration = Some(uid);
        self
    }

    /// Adds configurations whose rules and judges apply too. Those named earlier stay.
    ///
    /// Repeats and uids of 0 or below are dropped. A call that names more than 64 is refused.
    #[must_use]
    pub fn with_guardrail_configurations(self, uids: impl IntoIterator<Item = i64>) -> Self {
        let all = distinct(self.guardrail_configurations().into_iter().chain(uids));
        if all.is_empty() {
            return self;
        }
        let all: Vec<_> = all.iter().map(i64::to_string).collect();
        self.set(METADATA_GUARDRAIL_CONFIGURATIONS, all.join(","))
    }

    /// States the site, which can choose the configuration and narrows the lists that are bound to a site.
    #[must_use]
    pub fn with_site(self, site: impl Into<String>) -> Self {
        self.set(SITE, site)
    }

    /// States the language, such as `de-AT`, which narrows the lists that are bound to a language.
    #[must_use]
    pub fn with_language(self, language: impl Into<String>) -> Self {
        self.set(LANGUAGE, language)
    }

    /// Names the caller. Cached answers and approvals are then this caller's alone.
    #[must_use]
    pub fn with_caller_id(self, id: impl Into<String>) -> Self {
        self.set(CALLER_ID, id)
    }

    /// Marks the call as a step of a run that offers tools, of which `read_tools` only read.
    ///
    /// **This lifts the bans on the answer's prose**, which is then conversation: neither searched for terms, judged
    /// nor held. The checks apply to the arguments of each call to any other tool instead. Secrets are masked as always.
    /// A tool whose name holds a comma cannot be named, and counts as writing.
    #[must_use]
    pub fn as_tool_step(self, read_tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Vec<String> = read_tools
            .into_iter()
            .map(Into::into)
            .filter(|name| !name.contains(','))
            .collect();
        self.set(READ_TOOLS, names.join(","))
    }

    /// Sets a key of the application's own.
    ///
    /// The keys `site`, `language`, `caller_id` and `read_tools` are those of the methods above, and
    /// `earlier_contexts` is [`ContextLayer`](crate::ContextLayer)'s. A value under
    /// [`METADATA_GUARDRAIL_CONFIGURATIONS`] adds to the further configurations and never replaces them.
    #[must_use]
    pub fn with_metadata(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        match key.into() {
            key if key == METADATA_GUARDRAIL_CONFIGURATIONS => {
                self.with_guardrail_configurations(uids(&value.into()))
            }
            key => self.set(key, value),
        }
    }

    /// The id that the call's audit events carry.
    pub fn correlation_id(&self) -> &str {
        &self.0.correlation_id
    }

    /// The explicit own configuration.
    pub fn configuration(&self) -> Option<i64> {
        self.0.configuration
    }

    /// The further configurations, in the order in which they were first named.
    pub fn guardrail_configurations(&self) -> Vec<i64> {
        distinct(uids(
            self.metadata(METADATA_GUARDRAIL_CONFIGURATIONS)
                .unwrap_or_default(),
        ))
    }

    /// The site, if the call states one.
    pub fn site(&self) -> Option<&str> {
        self.stated(SITE)
    }

    /// The language, if the call states one.
    pub fn language(&self) -> Option<&str> {
        self.stated(LANGUAGE)
    }

    /// The caller's id, if the call states one.
    pub fn caller_id(&self) -> Option<&str> {
        self.stated(CALLER_ID)
    }

    /// The tools that only read, or `None` if the call is not a tool step.
    pub fn read_tools(&self) -> Option<impl Iterator<Item = &str>> {
        self.metadata(READ_TOOLS).map(|names| {
            names
                .split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
        })
    }

    /// The value under a metadata key.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.0.metadata.get(key).map(String::as_str)
    }

    /// The context's share of a cache key, for an application with an answer cache of its own.
    ///
    /// It covers the explicit configuration, the further ones as a set, and all other metadata, but not the
    /// correlation id. Treat it as opaque. Such a cache must also be emptied when the policy changes.
    pub fn cache_key(&self) -> String {
        let further = BTreeSet::from_iter(self.guardrail_configurations());
        let rest: Vec<_> = self
            .0
            .metadata
            .iter()
            .filter(|(key, _)| *key != METADATA_GUARDRAIL_CONFIGURATIONS)
            .collect();
        serde_json::json!([self.0.configuration, further, rest]).to_string()
    }

    /// This context in place of an earlier one, whose bans and caller it keeps.
    pub(crate) fn after(mut self, earlier: &Self) -> Self {
        let mut replaced = earlier.earlier();
        for known in self.earlier() {
            if !replaced.contains(&known) {
                replaced.push(known);
            }
        }
        let last = Earlier::of(earlier);
        if last.is_overruled_by(&Earlier::of(&self)) && !replaced.contains(&last) {
            replaced.push(last);
        }
        if !replaced.is_empty() {
            self = self.set(EARLIER_CONTEXTS, serde_json::json!(replaced).to_string());
        }
        if earlier.configuration() != self.configuration() {
            self = self.with_guardrail_configurations(earlier.configuration());
        }
        if let (None, Some(caller)) = (self.caller_id(), earlier.caller_id()) {
            self = self.with_caller_id(caller);
        }
        self.with_guardrail_configurations(earlier.guardrail_configurations())
    }

    /// The contexts that this one has replaced. Only a policy can tell what their sites stand for.
    pub(crate) fn earlier(&self) -> Vec<Earlier> {
        match self.metadata(EARLIER_CONTEXTS) {
            Some(json) => serde_json::from_str(json).unwrap_or_default(),
            None => Vec::new(),
        }
    }

    pub(crate) fn with_fresh_id(self) -> Self {
        self.with_correlation_id(fresh_id())
    }

    fn stated(&self, key: &str) -> Option<&str> {
        self.metadata(key)
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0)
            .metadata
            .insert(key.into(), value.into());
        self
    }
}

impl Default for ProviderCallContext {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ProviderCallContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fields {
            correlation_id,
            configuration,
            metadata,
        } = &*self.0;
        f.debug_struct("ProviderCallContext")
            .field("correlation_id", correlation_id)
            .field("configuration", configuration)
            .field("guardrail_configurations", &self.guardrail_configurations())
            .field("metadata_keys", &metadata.keys())
            .finish()
    }
}

fn uids(list: &str) -> impl Iterator<Item = i64> {
    list.split(',').filter_map(|uid| uid.trim().parse().ok())
}

fn distinct(uids: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut seen = BTreeSet::new();
    uids.filter(|&uid| uid > 0 && seen.insert(uid)).collect()
}

/// 96 random bits in hex, without a system call for each id. It is no secret, but does not tell how many calls
/// came before it.
fn fresh_id() -> String {
    static PROCESS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let number = CALLS.fetch_add(2, Ordering::Relaxed);
    let mut id = String::with_capacity(24);
    for bits in [PROCESS.hash_one(number), PROCESS.hash_one(number + 1)] {
        for digit in 0..12 {
            id.push(char::from(
                b"0123456789abcdef"[(bits >> (4 * digit)) as usize & 15],
            ));
        }
    }
    id
}
