//! Asks each side's judge about an answer, and joins what they find.

mod ask;
pub(crate) mod client;
mod prompt;
mod refused;
mod retry_after;
pub(crate) mod ruling;
mod sides;
mod subjects;

use std::time::Duration;

use super::interface::{Check, Context, LiveMode, Phase, Streaming, Withhold, Work};
use crate::finding::{Finding, id};
use crate::policy::Mode;
use crate::transcript::Transcript;
use crate::verdict::Stage;

#[cfg(feature = "cli")]
pub(crate) use subjects::is_too_short;

pub(super) struct Judges;

impl Check for Judges {
    fn id(&self) -> &str {
        id::JUDGE
    }

    fn phase(&self) -> Phase {
        Phase::Judge
    }

    fn applies(&self, cx: &Context) -> bool {
        cx.stage == Stage::Answer && cx.policy.judge_mode() != Mode::Off
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        let subjects = subjects::of(&cx.policy, transcript);
        let cx = cx.clone();
        Work::Pending(Box::pin(async move {
            let client = cx.client.ok_or("there is no client")?;
            Ok(sides::judge(&cx.policy, &client, &subjects).await.into())
        }))
    }

    fn streaming(&self, cx: &Context) -> Streaming {
        if cx.policy.judge_holds() {
            return Streaming::Hold;
        }
        let may_stop = cx.policy.judge_mode() == Mode::Block;
        let at_end = Some(if may_stop {
            Withhold::Writes
        } else {
            Withhold::Closing
        });
        Streaming::Live(LiveMode {
            scanner: None,
            at_end,
            may_stop,
            may_hint: true,
        })
    }

    /// Each judge has its own `timeout_secs`.
    fn time_limit(&self, _: &Context) -> Option<Duration> {
        None
    }

    fn not_checked(&self, cx: &Context, why: &str) -> Finding {
        sides::not_checked(&cx.policy, &format!("it {why}"))
    }

    fn reason_to_hold(&self, _: &Context) -> String {
        "a judge in block mode".to_owned()
    }

    fn describe(&self, cx: &Context) -> Option<(String, Vec<String>)> {
        (cx.stage == Stage::Answer).then(|| ("Judges".to_owned(), sides::describe(&cx.policy)))
    }
}
