//! The approval store on SQLite and PostgreSQL, with the same statements for both.

use std::fmt;
use std::time::SystemTime;

use sqlx::AnyPool;
use tower::BoxError;

use super::database::{self, in_time};
use super::store::ApprovalStore;
use super::suspended::{Decision, SuspendedCall, unix_secs};

/// An [`ApprovalStore`] in a SQLite file (feature `sqlite`), or in PostgreSQL for several replicas (feature `postgres`).
///
/// Expired calls are deleted at start and whenever a call is saved or the pending ones are listed. Clones share one
/// pool of connections.
///
/// ```no_run
/// use tower_guardrails::{GuardrailsLayer, Policy, SqlStore};
///
/// # async fn mount(policy: Policy) -> Result<(), tower::BoxError> {
/// let store = SqlStore::connect("sqlite:approvals.db").await?;
/// let layer = GuardrailsLayer::new(policy).approvals(store.clone());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqlStore {
    pub(super) pool: AnyPool,
}

impl SqlStore {
    /// Opens `sqlite:PATH`, creating the file if need be, or `postgres://…`, and applies the migrations that it lacks.
    ///
    /// A SQLite file is switched to write-ahead logging, so that whoever reads it keeps no call from being saved.
    ///
    /// # Errors
    ///
    /// If the URL is of neither form or its feature is off, or the database cannot be reached or migrated.
    pub async fn connect(url: &str) -> Result<Self, BoxError> {
        let store = Self {
            pool: database::open_and_migrate(url).await?,
        };
        match store.purge().await {
            // A reader of a file that has no write-ahead log yet. The next saved call purges too.
            Err(error) if database::is_busy(&error) => Ok(store),
            Err(error) => Err(error),
            Ok(()) => Ok(store),
        }
    }

    /// Opens a store that exists. Any other database is left as it is.
    #[cfg(feature = "cli")]
    pub(crate) async fn connect_existing(url: &str) -> Result<Self, BoxError> {
        Ok(Self {
            pool: database::open_existing(url).await?,
        })
    }

    /// The last to close a SQLite store moves its write-ahead log into the file itself.
    #[cfg(feature = "cli")]
    pub(crate) async fn close(&self) {
        database::close(&self.pool).await;
    }

    #[cfg(feature = "cli")]
    pub(crate) fn sqlite_path(url: &str) -> Option<&str> {
        database::sqlite_path(url)
    }

    /// Decides a pending call in a store that has the columns for it.
    pub(super) async fn record_decision(
        &self,
        id: &str,
        decision: Decision,
        reviewer: Option<&str>,
        note: Option<&str>,
    ) -> Result<bool, BoxError> {
        let sql = "UPDATE guardrails_suspended_calls \
                   SET decision = $1, decided = $2, reviewer = nullif($3, ''), note = nullif($4, '') \
                   WHERE id = $5 AND decision IS NULL AND expires > $2";
        let query = sqlx::query(sql)
            .bind(word(decision))
            .bind(now())
            .bind(reviewer.unwrap_or_default())
            .bind(note.unwrap_or_default())
            .bind(id);
        Ok(in_time(query.execute(&self.pool)).await?.rows_affected() == 1)
    }

    async fn purge(&self) -> Result<(), BoxError> {
        let query =
            sqlx::query("DELETE FROM guardrails_suspended_calls WHERE expires <= $1").bind(now());
        in_time(query.execute(&self.pool)).await?;
        Ok(())
    }
}

fn word(decision: Decision) -> &'static str {
    match decision {
        Decision::Approved => "approved",
        Decision::Denied => "denied",
    }
}

pub(super) fn now() -> i64 {
    unix_secs(SystemTime::now()).into()
}

/// The error of a record that cannot be read. serde's own could quote it.
#[derive(Debug)]
pub(crate) struct Damaged;

impl fmt::Display for Damaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a saved call is damaged")
    }
}

impl std::error::Error for Damaged {}

fn parse((record, decision): (String, Option<String>)) -> Result<SuspendedCall, BoxError> {
    let call: SuspendedCall = serde_json::from_str(&record).map_err(|_| Damaged)?;
    Ok(match decision.as_deref() {
        None => call,
        Some("approved") => call.with_decision(Decision::Approved),
        Some(_) => call.with_decision(Decision::Denied),
    })
}

impl ApprovalStore for SqlStore {
    async fn insert(&self, call: SuspendedCall) -> Result<(), BoxError> {
        self.purge().await?;
        let sql =
            "INSERT INTO guardrails_suspended_calls (id, expires, record) VALUES ($1, $2, $3)";
        let query = sqlx::query(sql)
            .bind(call.id())
            .bind(i64::from(unix_secs(call.expires_at())))
            .bind(serde_json::to_string(&call)?);
        // The database makes copies of its own, and a call may be large.
        drop(call);
        in_time(query.execute(&self.pool)).await?;
        Ok(())
    }

    async fn get(&self, id: &str) -> Result<Option<SuspendedCall>, BoxError> {
        let sql = "SELECT record, decision FROM guardrails_suspended_calls \
                   WHERE id = $1 AND expires > $2";
        let query = sqlx::query_as(sql).bind(id).bind(now());
        let row = in_time(query.fetch_optional(&self.pool)).await?;
        row.map(parse).transpose()
    }

    async fn pending(&self, limit: usize) -> Result<Vec<SuspendedCall>, BoxError> {
        self.purge().await?;
        let sql = "SELECT record, decision FROM guardrails_suspended_calls \
                   WHERE decision IS NULL ORDER BY expires, id LIMIT $1";
        let query = sqlx::query_as(sql).bind(i64::try_from(limit).unwrap_or(i64::MAX));
        let rows = in_time(query.fetch_all(&self.pool)).await?;
        rows.into_iter().map(parse).collect()
    }

    async fn decide(&self, id: &str, decision: Decision) -> Result<bool, BoxError> {
        if database::has_reviews(&self.pool).await? {
            return self.record_decision(id, decision, None, None).await;
        }
        let sql = "UPDATE guardrails_suspended_calls SET decision = $1 \
                   WHERE id = $2 AND decision IS NULL AND expires > $3";
        let query = sqlx::query(sql).bind(word(decision)).bind(id).bind(now());
        Ok(in_time(query.execute(&self.pool)).await?.rows_affected() == 1)
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStore").finish_non_exhaustive()
    }
}
