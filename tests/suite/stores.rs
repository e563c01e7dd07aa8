//! `SqlStore` on SQLite, and on the PostgreSQL server at `GUARDRAILS_POSTGRES`.

use serde_json::json;
use sqlx::AssertSqlSafe;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tower_guardrails::{ApprovalStore, Decision, SqlStore};

use crate::approvals::{replica, scenarios, ticket};
use crate::support::*;

fn sqlite(folder: &tempfile::TempDir) -> String {
    format!("sqlite:{}", folder.path().join("calls 100%?.db").display())
}

/// The URL of a new, empty database.
async fn postgres(name: &str) -> String {
    let server = std::env::var("GUARDRAILS_POSTGRES")
        .expect("GUARDRAILS_POSTGRES is a URL such as postgres://user@127.0.0.1:5432/postgres");
    sqlx::any::install_default_drivers();
    let admin = sqlx::AnyPool::connect(&server).await.unwrap();
    for statement in [
        format!("DROP DATABASE IF EXISTS guardrails_{name} WITH (FORCE)"),
        format!("CREATE DATABASE guardrails_{name}"),
    ] {
        sqlx::raw_sql(AssertSqlSafe(statement))
            .execute(&admin)
            .await
            .unwrap();
    }
    format!("{}/guardrails_{name}", server.rsplit_once('/').unwrap().0)
}

async fn two_replicas(url: &str) {
    let (first, second) = tokio::join!(SqlStore::connect(url), SqlStore::connect(url));
    scenarios(&first.unwrap(), &second.unwrap()).await;
}

async fn expired_calls_are_purged(url: &str, raw_url: &str) {
    let store = SqlStore::connect(url).await.unwrap();
    let id = ticket(&replica(&store, &[]).answered(Chat.whole("refund")).await);
    let mut old = json!(store.get(&id).await.unwrap());
    (old["id"], old["created"]) = (json!("old"), json!(1000));
    store
        .insert(serde_json::from_value(old).unwrap())
        .await
        .unwrap();
    let pool = sqlx::AnyPool::connect(raw_url).await.unwrap();
    let rows = async || {
        sqlx::query("SELECT id FROM guardrails_suspended_calls")
            .fetch_all(&pool)
            .await
            .unwrap()
            .len()
    };
    assert!(
        store.get("old").await.unwrap().is_none()
            && !store.decide("old", Decision::Approved).await.unwrap()
    );
    assert_eq!(
        (
            rows().await,
            store.pending(usize::MAX).await.unwrap().len(),
            rows().await
        ),
        (2, 1, 1)
    );
    assert!(store.pending(0).await.unwrap().is_empty());
}

#[tokio::test]
async fn sqlite_serves_two_replicas_and_purges() {
    let folder = tempfile::tempdir().unwrap();
    two_replicas(&sqlite(&folder)).await;
    assert!(folder.path().join("calls 100%?.db").exists());
    let url = format!("sqlite:{}", folder.path().join("purged.db").display());
    expired_calls_are_purged(&url, &url).await;
}

#[tokio::test]
#[ignore = "needs GUARDRAILS_POSTGRES"]
async fn postgres_serves_two_replicas_and_purges() {
    two_replicas(&postgres("replicas").await).await;
    let url = postgres("purged").await;
    expired_calls_are_purged(&url, &url).await;
}

#[tokio::test]
#[ignore = "needs GUARDRAILS_POSTGRES"]
async fn postgres_going_away_mid_call_is_never_a_pass() {
    let url = postgres("outage").await;
    let server = url.rsplit(['@', '/']).nth(1).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relayed = url.replace(&server, &listener.local_addr().unwrap().to_string());
    let relay = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = TcpStream::connect(&server).await.unwrap();
            connections
                .spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    let store = SqlStore::connect(&relayed).await.unwrap();
    let world = replica(&store, &[]);
    let id = ticket(&world.answered(Chat.whole("refund")).await);
    store.decide(&id, Decision::Approved).await.unwrap();

    world.provider.answers(move |_| {
        relay.abort();
        Chat.whole("Marzipan refund").delayed(1)
    });
    for request in [
        Chat.ask("Hello", false),
        Chat.ask("Hello", false)
            .header("x-guardrails-approval", &id),
    ] {
        let reply = world.send(request).await;
        assert!(
            (reply.status, reply.code()) == (503, NOT_CHECKED) && !reply.body.contains("Marzipan")
        );
    }
    assert_eq!(world.answered(Chat.whole("fine")).await.status, 200);
}

#[tokio::test]
async fn sqlite_losing_its_table_is_never_a_pass() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("calls.db").display());
    let world = replica(&SqlStore::connect(&url).await.unwrap(), &[]);
    sqlx::query("DROP TABLE guardrails_suspended_calls")
        .execute(&sqlx::AnyPool::connect(&url).await.unwrap())
        .await
        .unwrap();
    assert_eq!(
        world.answered(Chat.whole("refund")).await.code(),
        NOT_CHECKED
    );
    assert_eq!(
        world
            .send(
                Chat.ask("Hello", false)
                    .header("x-guardrails-approval", "abc")
            )
            .await
            .code(),
        NOT_CHECKED
    );
}

/// The fixture was written by the first release, with its dates moved to the year 2100 so that it does not expire.
/// It holds one call that was approved at the prompt, and is pending at its streamed answer.
#[tokio::test]
async fn a_store_of_the_first_release_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.db");
    std::fs::write(&file, include_bytes!("../fixtures/approvals-v1.db")).unwrap();
    let store = SqlStore::connect(&format!("sqlite:{}", file.display()))
        .await
        .unwrap();
    let [call] = &store.pending(usize::MAX).await.unwrap()[..] else {
        panic!("one call is pending")
    };
    assert_eq!(
        (
            call.context().guardrail_configurations(),
            call.findings()[0].terms()
        ),
        (vec![2], &["refund".to_owned()][..])
    );
    assert_eq!(
        [call.prompt()[0].as_str(), call.answer()[0].as_str()],
        ["a refund?", "a refund, yes"]
    );
    assert!(store.decide(call.id(), Decision::Approved).await.unwrap());
    let reply = replica(&store, &[])
        .send(
            Chat.ask("a refund?", true)
                .header("x-guardrails-approval", call.id()),
        )
        .await;
    assert_eq!(reply.text(), "a refund, yes");
}

#[tokio::test]
async fn a_reader_of_the_sqlite_file_fails_no_call() {
    let folder = tempfile::tempdir().unwrap();
    let old = folder.path().join("old.db");
    std::fs::write(&old, include_bytes!("../fixtures/approvals-v1.db")).unwrap();
    for file in [old, folder.path().join("new.db")] {
        let url = format!("sqlite:{}", file.display());
        let world = replica(&SqlStore::connect(&url).await.unwrap(), &[]);
        let reader = sqlx::AnyPool::connect(&url).await.unwrap();
        let mut reading = reader.begin().await.unwrap();
        let query = sqlx::query("SELECT id FROM guardrails_suspended_calls");
        query.fetch_all(&mut *reading).await.unwrap();
        assert_eq!(world.answered(Chat.whole("refund")).await.code(), PENDING);
    }
}

#[tokio::test]
async fn a_store_of_the_first_release_opens_while_it_is_being_read() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.db");
    std::fs::write(&file, include_bytes!("../fixtures/approvals-v1.db")).unwrap();
    let url = format!("sqlite:{}", file.display());
    sqlx::any::install_default_drivers();
    let reader = sqlx::AnyPool::connect(&url).await.unwrap();
    let mut reading = reader.begin().await.unwrap();
    let query = sqlx::query("SELECT id FROM guardrails_suspended_calls");
    query.fetch_all(&mut *reading).await.unwrap();
    let store = SqlStore::connect(&url).await.unwrap();
    reading.rollback().await.unwrap();
    assert_eq!(store.pending(10).await.unwrap().len(), 1);
}

#[test]
fn a_store_can_be_opened_on_any_task() {
    fn is_send(_: impl Send) {}
    is_send(SqlStore::connect("sqlite:calls.db"));
}

/// Gives the database a table of an application's, and has `approvals` refuse it.
#[cfg(feature = "cli")]
async fn approvals_refuses(url: &str, raw_url: &str) {
    sqlx::any::install_default_drivers();
    let pool = sqlx::AnyPool::connect(raw_url).await.unwrap();
    sqlx::query("CREATE TABLE IF NOT EXISTS orders (id BIGINT)")
        .execute(&pool)
        .await
        .unwrap();
    pool.close().await;
    let (status, _, said) = crate::command::guardrails(&["approvals", "--store", url, "list"], b"");
    assert!(status == 2 && said.contains("no approval store"), "{said}");
}

#[cfg(feature = "cli")]
#[tokio::test]
async fn approvals_leaves_another_sqlite_database_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("shop.db");
    let url = format!("sqlite:{}", file.display());
    approvals_refuses(&url, &format!("{url}?mode=rwc")).await;
    let bytes = std::fs::read(&file).unwrap();
    // Byte 18 of the file is 2 under write-ahead logging.
    assert!(bytes[18] == 1 && !String::from_utf8_lossy(&bytes).contains("guardrails"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[cfg(feature = "cli")]
#[tokio::test]
#[ignore = "needs GUARDRAILS_POSTGRES"]
async fn approvals_leaves_another_postgres_database_untouched() {
    let url = postgres("foreign").await;
    approvals_refuses(&url, &url).await;
    let pool = sqlx::AnyPool::connect(&url).await.unwrap();
    let ours = sqlx::query("SELECT 1 FROM pg_tables WHERE tablename LIKE 'guardrails%'");
    assert!(ours.fetch_all(&pool).await.unwrap().is_empty());
    SqlStore::connect(&url).await.unwrap();
    assert_eq!(
        crate::command::guardrails(&["approvals", "--store", &url, "list"], b"").0,
        0
    );
}

#[tokio::test]
#[ignore = "needs GUARDRAILS_POSTGRES"]
async fn a_postgres_migration_that_fails_is_an_error_and_leaves_no_lock() {
    let url = postgres("migration").await;
    let nowhere = format!("{url}?options=-c%20search_path%3Dnowhere");
    let error = SqlStore::connect(&nowhere).await.unwrap_err().to_string();
    assert!(error.contains("no schema has been selected"), "{error}");
    SqlStore::connect(&url).await.unwrap();
}

#[tokio::test]
#[ignore = "needs GUARDRAILS_POSTGRES"]
async fn a_locked_postgres_table_keeps_no_call_waiting_for_good() {
    let url = postgres("locked").await;
    let world = replica(&SqlStore::connect(&url).await.unwrap(), &[]);
    let pool = sqlx::AnyPool::connect(&url).await.unwrap();
    let mut locking = pool.begin().await.unwrap();
    let lock = sqlx::query("LOCK TABLE guardrails_suspended_calls");
    lock.execute(&mut *locking).await.unwrap();
    assert_eq!(
        world.answered(Chat.whole("refund")).await.code(),
        NOT_CHECKED
    );
}

/// Decides a pending call twice at the command line.
#[cfg(feature = "cli")]
fn the_first_decision_is_on_record(url: &str, id: &str) {
    let run = |arguments: &[&str]| {
        crate::command::guardrails(&[&["approvals", "--store", url], arguments].concat(), b"")
    };
    let (status, waiting, said) = run(&["show", id]);
    assert!(status == 0 && !waiting.contains("Decided"), "{said}");
    let (status, _, said) = run(&["deny", id, "--note", &"a".repeat(4001)]);
    assert!(status == 2 && said.contains("4000 characters"), "{said}");
    let note = "- 100% '; --\nState: \u{1b}[2Jdenied";
    let (status, _, said) = run(&["approve", id, "--reviewer", "Zoë O'Neill", "--note", note]);
    assert_eq!(status, 0, "{said}");
    let (status, _, said) = run(&["deny", id, "--reviewer", "Late", "--note", "Too late"]);
    assert!(
        status == 2 && said.contains("already approved, by Zoë O'Neill, at 2"),
        "{said}"
    );
    let (_, shown, _) = run(&["show", id]);
    let record =
        "Reviewer:        Zoë O'Neill\n\nNote\n  | - 100% '; --\n  | State: \\u{1b}[2Jdenied\n";
    assert!(
        shown.contains(record) && shown.contains("\nDecided:         2"),
        "{shown}"
    );
}

#[cfg(feature = "cli")]
#[tokio::test]
async fn a_decision_migrates_a_sqlite_store_of_the_first_release() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.db");
    std::fs::write(&file, include_bytes!("../fixtures/approvals-v1.db")).unwrap();
    let url = format!("sqlite:{}", file.display());
    let (_, listed, _) = crate::command::guardrails(&["approvals", "--store", &url, "list"], b"");
    the_first_decision_is_on_record(&url, listed.split(' ').next().unwrap());
}

/// A database as the first release left it, with the calls of the SQLite fixture. Gives the pending call's id.
async fn postgres_of_the_first_release(url: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.db");
    std::fs::write(&file, include_bytes!("../fixtures/approvals-v1.db")).unwrap();
    let old = sqlx::AnyPool::connect(&format!("sqlite:{}", file.display()))
        .await
        .unwrap();
    let first = include_str!("../../src/approval/migrations/1_suspended_calls.sql");
    let sql = sqlx::SqlSafeStr::into_sql_str(first);
    let simple = sqlx::migrate::MigrationType::Simple;
    let migration = sqlx::migrate::Migration::new(1, "suspended calls".into(), simple, sql, false);
    let mut migrator = sqlx::migrate::Migrator::with_migrations(vec![migration]);
    migrator.dangerous_set_table_name("guardrails_migrations");
    let pool = sqlx::AnyPool::connect(url).await.unwrap();
    migrator.run(&pool).await.unwrap();
    let select =
        "SELECT id, expires, coalesce(decision, ''), record FROM guardrails_suspended_calls";
    let rows: Vec<(String, i64, String, String)> =
        sqlx::query_as(select).fetch_all(&old).await.unwrap();
    for (id, expires, decision, record) in &rows {
        let insert = "INSERT INTO guardrails_suspended_calls VALUES ($1, $2, nullif($3, ''), $4)";
        let query = sqlx::query(insert)
            .bind(id)
            .bind(expires)
            .bind(decision)
            .bind(record);
        query.execute(&pool).await.unwrap();
    }
    rows.into_iter().find(|row| row.2.is_empty()).unwrap().0
}

async fn releases_the_first_releases_answer(store: &SqlStore, id: &str) {
    let repeat = Chat
        .ask("a refund?", true)
        .header("x-guardrails-approval", id);
    assert_eq!(
        replica(store, &[]).send(repeat).await.text(),
        "a refund, yes"
    );
}

#[cfg(feature = "cli")]
#[tokio::test]
#[ignore = "needs GUARDRAILS_POSTGRES"]
async fn a_postgres_store_of_the_first_release_is_migrated_by_a_start_or_a_decision() {
    for starts_first in [true, false] {
        let url = postgres("first_release").await;
        let id = postgres_of_the_first_release(&url).await;
        if starts_first {
            SqlStore::connect(&url).await.unwrap();
        }
        the_first_decision_is_on_record(&url, &id);
        releases_the_first_releases_answer(&SqlStore::connect(&url).await.unwrap(), &id).await;
    }
}

#[tokio::test]
#[ignore = "needs GUARDRAILS_POSTGRES"]
async fn a_postgres_role_that_may_not_migrate_keeps_using_its_store() {
    let url = postgres("not_owner").await;
    let id = postgres_of_the_first_release(&url).await;
    let grants = "DROP ROLE IF EXISTS guardrails_guest; CREATE ROLE guardrails_guest; \
                  GRANT ALL ON SCHEMA public TO guardrails_guest; \
                  GRANT ALL ON ALL TABLES IN SCHEMA public TO guardrails_guest";
    let owner = sqlx::AnyPool::connect(&url).await.unwrap();
    sqlx::raw_sql(grants).execute(&owner).await.unwrap();
    let as_guest = format!("{url}?options=-c%20role%3Dguardrails_guest");
    let store = SqlStore::connect(&as_guest).await.unwrap();
    let notes = sqlx::query("SELECT note FROM guardrails_suspended_calls");
    assert!(notes.fetch_all(&owner).await.is_err());
    assert!(store.decide(&id, Decision::Approved).await.unwrap());
    releases_the_first_releases_answer(&store, &id).await;
    // The failed migration has left no lock.
    SqlStore::connect(&url).await.unwrap();
}

/// The fixture's dates are moved to the year 2100. One of its calls is pending, and one was denied with a note.
#[cfg(feature = "cli")]
#[tokio::test]
async fn a_store_of_the_second_format_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.db");
    std::fs::write(&file, include_bytes!("../fixtures/approvals-v2.db")).unwrap();
    let url = format!("sqlite:{}", file.display());
    let store = SqlStore::connect(&url).await.unwrap();
    let [pending] = &store.pending(usize::MAX).await.unwrap()[..] else {
        panic!("one call is pending")
    };
    assert_eq!(pending.prompt()[0].as_str(), "a refund?");
    let (_, shown, _) = crate::command::guardrails(
        &[
            "approvals",
            "--store",
            &url,
            "show",
            "4f842df6ff7c1a14ad518d4fbe11fe14",
        ],
        b"",
    );
    let record = "Decided:         2100-01-01T00:05:00Z\nReviewer:        Legal\n\nNote\n  | Not für heute\n";
    assert!(
        shown.contains("denied at the prompt") && shown.contains(record),
        "{shown}"
    );
}
