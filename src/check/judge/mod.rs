//! Asks each side's judge about a prompt or an answer, and joins what they find.

mod ask;
pub(crate) mod client;

mod prompt;
mod questions;
mod refused;
mod retry_after;
mod ruling;
mod sides;
mod subjects;

use std::time::Duration;

use super::interface::{
    Check, Checked, Context, Finish, LiveMode, Phase, Streaming, Withhold, Work,
};
use crate::finding::{Finding, id};
use crate::policy::Mode;
use crate::transcript::Transcript;
use crate::verdict::Stage;

pub(crate) use subjects::conversation;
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
        cx.policy.judge_mode(cx.stage) != Mode::Off
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        let Some(client) = cx.client.clone() else {
            return Work::Done(vec![sides::not_checked(cx, "there is no client")].into());
        };
        let mut turns = Vec::new();
        let questions = if cx.stage == Stage::Prompt {
            turns = subjects::turns(&cx.policy, transcript);
            questions::about_prompt(&cx.policy, &client.passed, &turns)
        } else {
            questions::about_answer(&cx.policy, transcript)
        };
        let cx = cx.clone();
        Work::Pending(Box::pin(async move {
            let mut findings = sides::judge(&cx, &client, &questions).await;
            if cx.stage == Stage::Prompt {
                sides::note_earlier_turns(&mut findings, &turns);
            }
            let finish: Finish = Box::new(move |transcript| {
                let mut checked = Checked::from(findings);
                if cx.locates {
                    checked.places = ruling::places(transcript, &checked.findings);
                }
                Ok(checked)
            });
            Ok(finish)
        }))
    }

    fn streaming(&self, cx: &Context) -> Streaming {
        if cx.policy.judge_holds() {
            return Streaming::Hold;
        }
        let may_stop = cx.policy.judge_mode(cx.stage) == Mode::Block;
        let at_end = Some(if may_stop {
            Withhold::Writes
        } else {
            Withhold::Closing
        });
        Streaming::Live(LiveMode {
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
        sides::not_checked(cx, &format!("it {why}"))
    }

    fn reason_to_hold(&self, _: &Context) -> String {
        "a judge in block mode".to_owned()
    }

    fn describe(&self, cx: &Context) -> Option<(String, Vec<String>)> {
        if cx.stage == Stage::Prompt {
            return None;
        }
        let lines = [Stage::Prompt, Stage::Answer].map(|stage| sides::describe(&cx.policy, stage));
        Some(("Judges".to_owned(), lines.concat()))
    }
}
