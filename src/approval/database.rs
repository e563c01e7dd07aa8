//! Opens the database of a `SqlStore`. No error quotes a URL, which may hold a password.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyPool, SqlSafeStr};
use tokio::time::{Instant, sleep, timeout};
use tower::BoxError;

/// A released migration must never change: its checksum is in every store.
const MIGRATIONS: &[(i64, &str, &str)] = &[
    (
        1,
        "suspended calls",
        include_str!("migrations/1_suspended_calls.sql"),
    ),
    (2, "reviews", include_str!("migrations/2_reviews.sql")),
];
/// How long a database that is down keeps a call waiting.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// The same for one that is locked, or falls silent in the middle of a statement.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
const WAL_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn open_and_migrate(url: &str) -> Result<AnyPool, BoxError> {
    let pool = open(url).await?;
    match migrate(&pool).await {
        Ok(()) => {}
        // A reader or a role that does not own the table can keep a store at its first version.
        Err(error) if error.is::<Unfinished>() => tracing::warn!(
            %error, "the store cannot record reviewers and notes until a later start or decision has migrated it"
        ),
        Err(error) => {
            close(&pool).await;
            return Err(format!("its schema cannot be set up: {error}").into());
        }
    }
    if is_sqlite(&pool) {
        use_write_ahead_log(&pool).await;
    }
    Ok(pool)
}

/// A migration failed that calls can do without.
#[derive(Debug)]
struct Unfinished(BoxError);

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Unfinished {}

pub(super) async fn migrate(pool: &AnyPool) -> Result<(), BoxError> {
    migrate_to(pool, 1).await?;
    if let Err(error) = migrate_to(pool, 2).await {
        return Err(Unfinished(error).into());
    }
    Ok(())
}

async fn migrate_to(pool: &AnyPool, version: i64) -> Result<(), BoxError> {
    let mut connection = pool.acquire().await?;
    let migrator = migrator();
    let mut migrated = in_time(migrator.run_direct(Some(version), &mut *connection, false)).await;
    // SQLite has no lock for migrations, so the loser of two starts at once looks again.
    if migrated.is_err() && is_sqlite(pool) {
        migrated = in_time(migrator.run_direct(Some(version), &mut *connection, false)).await;
    }
    if migrated.is_err() {
        // On PostgreSQL, a failed migration keeps its lock for as long as its connection lives.
        drop(connection.detach());
    }
    migrated
}

/// Whether the second migration has run. The catalogue tells even a role that may read nothing but the calls.
pub(super) async fn has_reviews(pool: &AnyPool) -> Result<bool, BoxError> {
    let sql = if is_sqlite(pool) {
        "SELECT count(*) FROM pragma_table_info('guardrails_suspended_calls') WHERE name = 'note'"
    } else {
        "SELECT count(*) FROM pg_attribute \
         WHERE attrelid = to_regclass('guardrails_suspended_calls') AND attname = 'note'"
    };
    Ok(in_time(sqlx::query_scalar::<_, i64>(sql).fetch_one(pool)).await? > 0)
}

fn is_sqlite(pool: &AnyPool) -> bool {
    pool.connect_options().database_url.scheme() == "sqlite"
}

#[cfg(feature = "cli")]
pub(super) async fn open_existing(url: &str) -> Result<AnyPool, BoxError> {
    const ADVICE: &str = "`guardrails serve --store` creates one";
    let count_tables = match sqlite_path(url) {
        Some(path) if !Path::new(path).exists() => {
            return Err(format!("there is no store at {path}; {ADVICE}").into());
        }
        Some(_) => "SELECT count(*) FROM sqlite_master WHERE name = 'guardrails_suspended_calls'",
        None => "SELECT count(to_regclass('guardrails_suspended_calls'))",
    };
    let pool = open(url).await?;
    let tables = in_time(sqlx::query_scalar::<_, i64>(count_tables).fetch_one(&pool)).await;
    let why = match tables {
        Ok(0) => format!(
            "this database is no approval store, since its schema has no table guardrails_suspended_calls; {ADVICE}"
        ),
        Ok(_) => return Ok(pool),
        Err(error) => format!("its schema cannot be read: {error}"),
    };
    close(&pool).await;
    Err(why.into())
}

pub(super) async fn close(pool: &AnyPool) {
    let _ = timeout(CLOSE_TIMEOUT, pool.close()).await;
}

pub(super) async fn in_time<T, E: Into<BoxError>>(
    statement: impl Future<Output = Result<T, E>>,
) -> Result<T, BoxError> {
    match timeout(STATEMENT_TIMEOUT, statement).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err("the database is locked, or does not answer".into()),
    }
}

/// Whether SQLite gave up waiting for another connection.
pub(super) fn is_busy(error: &BoxError) -> bool {
    const SQLITE_BUSY: &str = "5";
    match error.downcast_ref() {
        Some(sqlx::Error::Database(error)) => error.code().as_deref() == Some(SQLITE_BUSY),
        _ => false,
    }
}

pub(super) fn sqlite_path(url: &str) -> Option<&str> {
    let path = url.strip_prefix("sqlite:")?;
    let path = path.strip_prefix("//").unwrap_or(path);
    (!path.is_empty()).then_some(path)
}

async fn open(url: &str) -> Result<AnyPool, BoxError> {
    sqlx::any::install_default_drivers();
    let options = AnyPoolOptions::new().acquire_timeout(ACQUIRE_TIMEOUT);
    if let Some(path) = sqlite_path(url) {
        // Going through sqlx's URL keeps every character of the path, and one connection never waits for a lock.
        let url = format!(
            "sqlite:{}?mode=rwc",
            utf8_percent_encode(path, NON_ALPHANUMERIC)
        );
        let options = options
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None);
        return options
            .connect(&url)
            .await
            .map_err(|error| explain_file(Path::new(path), error));
    }
    if url.starts_with("postgres://") || url.starts_with("postgresql://") {
        return options.connect(url).await.map_err(explain_server);
    }
    let mut message =
        "a store's URL is `sqlite:PATH` or `postgres://USER@HOST/DATABASE`".to_owned();
    let is_plain_path = !url.is_empty() && !url.contains([':', '@', '=']);
    if is_plain_path {
        message += &format!("; for a file, write `sqlite:{url}`");
    }
    Err(message.into())
}

fn explain_file(path: &Path, error: sqlx::Error) -> BoxError {
    if path.is_dir() {
        return format!(
            "{} is a folder; name a file in it, such as approvals.db",
            path.display()
        )
        .into();
    }
    match path.parent() {
        Some(folder) if folder != "" && !folder.exists() => {
            format!("the folder {} does not exist", folder.display()).into()
        }
        _ => error.into(),
    }
}

fn explain_server(error: sqlx::Error) -> BoxError {
    match error {
        sqlx::Error::PoolTimedOut => {
            "the PostgreSQL server does not answer; check its host and port".into()
        }
        error => error.into(),
    }
}

/// The switch lasts, but needs the file to itself for a moment, and does not wait for another writer.
async fn use_write_ahead_log(pool: &AnyPool) {
    let switch = || sqlx::query("PRAGMA journal_mode = WAL").execute(pool);
    let start = Instant::now();
    while let Err(error) = switch().await {
        if start.elapsed() > WAL_TIMEOUT {
            tracing::warn!(
                %error, "the SQLite store has no write-ahead log, so its readers can fail calls until the next start"
            );
            return;
        }
        sleep(Duration::from_millis(50)).await;
    }
}

fn migrator() -> Migrator {
    let mut migrations = Vec::new();
    for &(version, name, sql) in MIGRATIONS {
        migrations.push(Migration::new(
            version,
            name.into(),
            MigrationType::Simple,
            sql.into_sql_str(),
            false,
        ));
    }
    let mut migrator = Migrator::with_migrations(migrations);
    // The database may be the application's, with migrations of its own, or shared with newer replicas.
    migrator.dangerous_set_table_name("guardrails_migrations");
    migrator.set_ignore_missing(true);
    migrator
}
