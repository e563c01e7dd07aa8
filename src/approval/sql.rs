//! The approval store on SQLite and PostgreSQL, with the same statements for both.

use std::fmt;
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyPool, SqlSafeStr};
use tower::BoxError;

use super::store::ApprovalStore;
use super::suspended::{Decision, SuspendedCall, unix_secs};

/// A released migration must never change: its checksum is in every store.
const MIGRATIONS: &[(i64, &str, &str)] = &[(
    1,
    "suspended calls",
    include_str!("migrations/1_suspended_calls.sql"),
)];
/// How long a database that is down keeps a call waiting.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);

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
    pool: AnyPool,
}

impl SqlStore {
    /// Opens `sqlite:PATH`, creating the file if need be, or `postgres://…`, and applies the migrations that it lacks.
    ///
    /// # Errors
    ///
    /// If the URL is of neither form or its feature is off, or the database cannot be reached or migrated.
    pub async fn connect(url: &str) -> Result<Self, BoxError> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().acquire_timeout(ACQUIRE_TIMEOUT);
        let pool = if let Some(path) = Self::sqlite_path(url) {
            // Going through sqlx's URL keeps every character of the path, and one connection never waits for a lock.
            let url = format!(
                "sqlite:{}?mode=rwc",
                utf8_percent_encode(path, NON_ALPHANUMERIC)
            );
            options
                .max_connections(1)
                .idle_timeout(None)
                .max_lifetime(None)
                .connect(&url)
                .await?
        } else if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            options.connect(url).await?
        } else {
            return Err("a store's URL is `sqlite:PATH` or `postgres://…`".into());
        };
        // SQLite has no lock for migrations, so the loser of two starts at once looks again.
        if migrator().run(&pool).await.is_err() {
            migrator().run(&pool).await?;
        }
        let store = Self { pool };
        store.purge().await?;
        Ok(store)
    }

    pub(crate) fn sqlite_path(url: &str) -> Option<&str> {
        url.strip_prefix("sqlite://")
            .or_else(|| url.strip_prefix("sqlite:"))
            .filter(|path| !path.is_empty())
    }

    async fn purge(&self) -> Result<(), BoxError> {
        sqlx::query("DELETE FROM guardrails_suspended_calls WHERE expires <= $1")
            .bind(now())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

fn migrator() -> Migrator {
    let migration = |&(version, name, sql): &(i64, &'static str, &'static str)| {
        Migration::new(
            version,
            name.into(),
            MigrationType::Simple,
            sql.into_sql_str(),
            false,
        )
    };
    let mut migrator = Migrator::with_migrations(MIGRATIONS.iter().map(migration).collect());
    // The database may be the application's, with migrations of its own, or shared with newer replicas.
    migrator.dangerous_set_table_name("guardrails_migrations");
    migrator.set_ignore_missing(true);
    migrator
}

fn now() -> i64 {
    unix_secs(SystemTime::now()).into()
}

fn parse((record, decision): (String, Option<String>)) -> Result<SuspendedCall, BoxError> {
    // serde's own message could quote the record.
    let call: SuspendedCall =
        serde_json::from_str(&record).map_err(|_| "a saved call is damaged")?;
    Ok(match decision.as_deref() {
        None => call,
        Some("approved") => call.with_decision(Decision::Approved),
        Some(_) => call.with_decision(Decision::Denied),
    })
}

impl ApprovalStore for SqlStore {
    async fn insert(&self, call: SuspendedCall) -> Result<(), BoxError> {
        self.purge().await?;
        sqlx::query(
            "INSERT INTO guardrails_suspended_calls (id, expires, record) VALUES ($1, $2, $3)",
        )
        .bind(call.id())
        .bind(i64::from(unix_secs(call.expires_at())))
        .bind(serde_json::to_string(&call)?)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    async fn get(&self, id: &str) -> Result<Option<SuspendedCall>, BoxError> {
        let query = sqlx::query_as(
            "SELECT record, decision FROM guardrails_suspended_calls WHERE id = $1 AND expires > $2",
        );
        query
            .bind(id)
            .bind(now())
            .fetch_optional(&self.pool)
            .await?
            .map(parse)
            .transpose()
    }

    async fn pending(&self, limit: usize) -> Result<Vec<SuspendedCall>, BoxError> {
        self.purge().await?;
        let query = "SELECT record, decision FROM guardrails_suspended_calls WHERE decision IS NULL ORDER BY expires, id LIMIT $1";
        sqlx::query_as(query)
            .bind(i64::try_from(limit).unwrap_or(i64::MAX))
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(parse)
            .collect()
    }

    async fn decide(&self, id: &str, decision: Decision) -> Result<bool, BoxError> {
        let query = "UPDATE guardrails_suspended_calls SET decision = $1 WHERE id = $2 AND decision IS NULL AND expires > $3";
        let word = if decision == Decision::Approved {
            "approved"
        } else {
            "denied"
        };
        Ok(sqlx::query(query)
            .bind(word)
            .bind(id)
            .bind(now())
            .execute(&self.pool)
            .await?
            .rows_affected()
            == 1)
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStore").finish_non_exhaustive()
    }
}
