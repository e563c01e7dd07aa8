//! Asks one judge about one text.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep, timeout_at};

use super::client::{Client, read_body};

use super::prompt::Prompt;
use super::retry_after::retry_after;
use super::ruling;
use crate::check::interface::Context;
use crate::meter;
use crate::policy::JudgeTarget;
use crate::remembered::Digest;
use crate::verdict::Violation;

const UNBUILDABLE: &str = "its request cannot be built";

/// A text to judge.
pub(crate) struct Subject {
    pub(super) text: String,
    /// The text as `ruling::comparable` gives it.
    pub(super) comparable: String,
}

impl Subject {
    pub(super) fn new(text: String) -> Self {
        Self {
            comparable: ruling::comparable(&text),
            text,
        }
    }
}

/// One call to a judge.
pub(super) struct Question {
    /// The uid of the configuration whose judge is asked.
    pub(super) side: i64,
    pub(super) subject: Arc<Subject>,
    /// The turns of a prompt that the subject is made of, to be remembered if it passes.
    pub(super) turns: Vec<Digest>,
}

/// The verified violations, or why the text was not checked.
pub(super) async fn ask(
    cx: &Context,
    client: &Client,
    question: &Question,
) -> Result<Vec<Violation>, String> {
    let ruling = try_ask(cx, client, question).await;
    match &ruling {
        Ok(violations) if violations.is_empty() => {
            for &turn in &question.turns {
                client.passed.add(turn, (), 1);
            }
        }
        Ok(_) => {}
        Err(why) => {
            let correlation_id = cx.policy.context.correlation_id();
            tracing::warn!(
                correlation_id,
                side = question.side,
                why = why.as_str(),
                "a judge did not check"
            );
        }
    }
    ruling
}

async fn try_ask(
    cx: &Context,
    client: &Client,
    question: &Question,
) -> Result<Vec<Violation>, String> {
    let Question { side, subject, .. } = question;
    let asked = cx.policy.judges(cx.stage).find(|(uid, _)| uid == side);
    let (_, judge) = asked.ok_or("it is not one of the call's")?;
    let target = cx.policy.judge_target(judge, cx.stage)?;
    let conversation = cx.conversation.as_deref().filter(|_| target.sees_prompt);
    let prompt = Prompt::new(&target, &subject.text, conversation).map_err(|_| UNBUILDABLE)?;
    let start = Instant::now();
    let deadline = start + Duration::from_secs(judge.timeout_secs);
    let answer = timeout_at(deadline, answer(client, &target, &prompt, deadline)).await;
    meter::time(meter::JUDGE_SECONDS, &[], start.elapsed());
    let Ok(answer) = answer else {
        return Err(format!("it took longer than {} s", judge.timeout_secs));
    };
    ruling::violations(&target, &answer?, prompt.words(), &subject.comparable)
        .map_err(|fault| format!("its answer {fault}"))
}

/// The body of a successful answer, or why there is none. The reason quotes nothing that the judge sent.
///
/// The call is repeated once for each setting that the judge refuses, and once if it is busy.
async fn answer(
    client: &Client,
    target: &JudgeTarget<'_>,
    prompt: &Prompt,
    deadline: Instant,
) -> Result<Bytes, String> {
    let remembered = client.refusals.get(&target.provider.url, target.model);
    let mut refused = remembered;
    let mut has_waited = false;
    loop {
        let request = prompt.request(target, refused).map_err(|_| UNBUILDABLE)?;
        let response = client.send(request).await?;
        let status = response.status().as_u16();
        let failure = || Err(format!("it answered with status {status}"));
        match status {
            200..=299 => {
                // Only success shows that the settings were the cause. An error may just quote the request.
                if refused != remembered {
                    client
                        .refusals
                        .set(&target.provider.url, target.model, refused);
                }
                return Ok(read_body(response).await?);
            }
            400 | 422 => {
                let error = read_body(response).await.unwrap_or_default();
                let now_refused = refused.and_named_in(&error);
                if now_refused == refused {
                    return failure();
                }
                refused = now_refused;
            }
            429 | 503 | 529 if !has_waited => {
                let time_left = deadline.saturating_duration_since(Instant::now());
                let Some(wait) = retry_after(response.headers()).filter(|wait| *wait < time_left)
                else {
                    return failure();
                };
                drop(response);
                has_waited = true;
                sleep(wait).await;
            }
            _ => return failure(),
        }
    }
}
