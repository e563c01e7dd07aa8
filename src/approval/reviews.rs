//! What the command and the console need of a `SqlStore`: who decided a call, when and why, and pages of calls.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tower::BoxError;

use super::database::{self, in_time};
use super::sql::{SqlStore, now};
use super::store::ApprovalStore;
use super::suspended::Decision;

/// Both in characters.
pub(crate) const MAX_REVIEWER: usize = 200;
pub(crate) const MAX_NOTE: usize = 4000;

/// Who decides a call, and why.
#[derive(Default)]
pub(crate) struct Signature {
    pub(crate) reviewer: Option<String>,
    pub(crate) note: Option<String>,
}

impl Signature {
    /// A blank name or note is none.
    pub(crate) fn new(reviewer: &str, note: &str) -> Result<Self, String> {
        Ok(Self {
            reviewer: checked("reviewer's name", reviewer, MAX_REVIEWER)?,
            note: checked("note", &note.replace("\r\n", "\n"), MAX_NOTE)?,
        })
    }
}

fn checked(what: &str, text: &str, limit: usize) -> Result<Option<String>, String> {
    let text = text.trim();
    if text.chars().count() > limit {
        return Err(format!("the {what} may have {limit} characters at most"));
    }
    // PostgreSQL cannot store it.
    if text.contains('\0') {
        return Err(format!("the {what} holds a NUL character"));
    }
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

/// What is on record beside a decision. The first release recorded nothing.
#[derive(Default)]
pub(crate) struct Review {
    pub(crate) time: Option<SystemTime>,
    pub(crate) signature: Signature,
}

/// The two lists of calls that have not expired.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Listing {
    /// The oldest first.
    Waiting,
    /// The latest decision first.
    Decided,
}

impl SqlStore {
    /// As [`ApprovalStore::decide`], with a signature. It migrates a store of the first release.
    pub(crate) async fn decide_signed(
        &self,
        id: &str,
        decision: Decision,
        signature: &Signature,
    ) -> Result<bool, BoxError> {
        if !database::has_reviews(&self.pool).await?
            && let Err(error) = database::migrate(&self.pool).await
        {
            if signature.reviewer.is_none() && signature.note.is_none() {
                return self.decide(id, decision).await;
            }
            return Err(format!(
                "the store has no columns for a reviewer and a note yet, and adding them failed: {error}; `guardrails serve --store` adds them when it starts"
            )
            .into());
        }
        let Signature { reviewer, note } = signature;
        self.record_decision(id, decision, reviewer.as_deref(), note.as_deref())
            .await
    }

    pub(crate) async fn review(&self, id: &str) -> Result<Review, BoxError> {
        if !database::has_reviews(&self.pool).await? {
            return Ok(Review::default());
        }
        let sql = "SELECT decided, reviewer, note FROM guardrails_suspended_calls WHERE id = $1";
        let query = sqlx::query_as::<_, (Option<i64>, _, _)>(sql).bind(id);
        let row = in_time(query.fetch_optional(&self.pool)).await?;
        let (decided, reviewer, note) = row.unwrap_or_default();
        let secs = decided.and_then(|secs| u32::try_from(secs).ok());
        Ok(Review {
            time: secs.map(|secs| UNIX_EPOCH + Duration::from_secs(secs.into())),
            signature: Signature { reviewer, note },
        })
    }

    pub(crate) async fn count(&self, listing: Listing) -> Result<usize, BoxError> {
        let sql = match listing {
            Listing::Waiting => {
                "SELECT count(*) FROM guardrails_suspended_calls WHERE decision IS NULL AND expires > $1"
            }
            Listing::Decided => {
                "SELECT count(*) FROM guardrails_suspended_calls WHERE decision IS NOT NULL AND expires > $1"
            }
        };
        let query = sqlx::query_scalar::<_, i64>(sql).bind(now());
        Ok(in_time(query.fetch_one(&self.pool)).await?.try_into()?)
    }

    /// Ids and not calls, since a call may be large.
    pub(crate) async fn ids(
        &self,
        listing: Listing,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<String>, BoxError> {
        let sql = match listing {
            Listing::Waiting => {
                "SELECT id FROM guardrails_suspended_calls WHERE decision IS NULL AND expires > $1 \
                 ORDER BY expires, id LIMIT $2 OFFSET $3"
            }
            Listing::Decided if database::has_reviews(&self.pool).await? => {
                "SELECT id FROM guardrails_suspended_calls WHERE decision IS NOT NULL AND expires > $1 \
                 ORDER BY coalesce(decided, 0) DESC, expires DESC, id LIMIT $2 OFFSET $3"
            }
            Listing::Decided => {
                "SELECT id FROM guardrails_suspended_calls WHERE decision IS NOT NULL AND expires > $1 \
                 ORDER BY expires DESC, id LIMIT $2 OFFSET $3"
            }
        };
        let query = sqlx::query_scalar(sql)
            .bind(now())
            .bind(i64::try_from(limit)?)
            .bind(i64::try_from(skip)?);
        in_time(query.fetch_all(&self.pool)).await
    }
}
