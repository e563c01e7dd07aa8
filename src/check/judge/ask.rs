//! Asks one judge about one text.

use std::time::{Duration, Instant};

use super::client::Client;
use super::{prompt, ruling};
use crate::meter;
use crate::policy::{CallPolicy, Judge};
use crate::verdict::Violation;

/// A text to judge.
pub(crate) struct Subject {
    pub(super) text: String,
    /// The text as `ruling::comparable` gives it.
    pub(super) comparable: String,
}

/// The verified violations, or why the text was not checked.
pub(super) async fn ask(
    scope: &CallPolicy,
    client: &Client,
    side: i64,
    judge: &Judge,
    subject: &Subject,
) -> Result<Vec<Violation>, String> {
    let ruling = try_ask(scope, client, judge, subject).await;
    if let Err(why) = &ruling {
        let correlation_id = scope.context.correlation_id();
        tracing::warn!(?correlation_id, side, ?why, "a judge did not check");
    }
    ruling
}

async fn try_ask(
    scope: &CallPolicy,
    client: &Client,
    judge: &Judge,
    subject: &Subject,
) -> Result<Vec<Violation>, String> {
    let model = scope.model();
    let target = model.judge_target(judge, model.writer_zone(scope.own()))?;
    let request =
        prompt::request(&target, &subject.text).map_err(|_| "its request cannot be built")?;
    let limit = Duration::from_secs(judge.timeout_secs);
    let start = Instant::now();
    let answer = tokio::time::timeout(limit, client.send(request)).await;
    meter::time(meter::JUDGE_SECONDS, &[], start.elapsed());
    let Ok(answer) = answer else {
        return Err(format!("it took longer than {} s", judge.timeout_secs));
    };
    ruling::violations(&target, &answer?, &subject.comparable)
        .map_err(|fault| format!("its answer {fault}"))
}
