//! An application's own guardrail as a check.

mod live;
mod verdict;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;

use self::live::LiveCustom;
use super::interface::{Check, Context, Finish, LiveMode, Phase, Streaming, Withhold, Work};
use super::live::LiveCheck;
use crate::content::Content;
use crate::finding::Rank;
use crate::guardrail::{
    AnyGuardrail, BoxInputGuardrail, BoxOutputGuardrail, InputGuardrail, OutputGuardrail,
};
use crate::transcript::{Edits, Transcript};

#[derive(Debug)]
pub(crate) struct Custom {
    /// Tells it from another guardrail with the same id.
    pub(crate) serial: u64,
    guardrail: AnyGuardrail,
}

impl Custom {
    pub(crate) fn input(guardrail: impl InputGuardrail) -> Arc<Self> {
        Self::new(BoxInputGuardrail::new(guardrail).0)
    }

    pub(crate) fn output(guardrail: impl OutputGuardrail) -> Arc<Self> {
        Self::new(BoxOutputGuardrail::new(guardrail).0)
    }

    fn new(mut guardrail: AnyGuardrail) -> Arc<Self> {
        if guardrail.is_report_only {
            // It has no text to hold back, so it is asked once, at the end.
            guardrail.live = None;
        }
        let serial = crate::random::serial();
        Arc::new(Self { serial, guardrail })
    }

    fn reader(&self, cx: &Context) -> Option<LiveCustom> {
        let live = self.guardrail.live.clone()?;
        let failure = self.not_checked(cx, "failed");
        Some(LiveCustom::new(live, cx.policy.context.clone(), failure))
    }
}

/// A transcript as a guardrail sees it.
pub(crate) fn content_of(cx: &Context, transcript: &Transcript) -> Content {
    let mut content = Content::new(cx.policy.context.clone(), cx.stage, transcript.to_texts());
    content.tool_calls = transcript.whole_calls().into();
    content.background = cx.background.clone();
    content
}

impl Check for Custom {
    fn id(&self) -> &str {
        &self.guardrail.id
    }

    fn phase(&self) -> Phase {
        Phase::Custom
    }

    fn applies(&self, cx: &Context) -> bool {
        !(self.guardrail.is_optional && cx.policy.skips(self.id()))
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        if let Some(mut reader) = self.reader(cx) {
            for text in transcript.apart_and_joined(live::is_read) {
                reader.read_whole(&text, &mut Edits::default());
            }
            return Work::Done(reader.findings().into());
        }
        let deciding = (self.guardrail.decide)(content_of(cx, transcript));
        let (guardrail, cx) = (self.guardrail.clone(), cx.clone());
        Work::Pending(Box::pin(async move {
            let Ok(decided) = AssertUnwindSafe(deciding).catch_unwind().await else {
                return Err(live::PANICKED.into());
            };
            let (mut checked, changes) = verdict::read(&cx, &guardrail, decided?);
            let finish: Finish = Box::new(move |transcript| {
                if !changes.is_empty() {
                    let edits = transcript.replacing(&BTreeMap::from_iter(changes));
                    checked.edits = edits.ok_or("the redaction was made from other content")?;
                }
                Ok(checked)
            });
            Ok(finish)
        }))
    }

    fn streaming(&self, _: &Context) -> Streaming {
        if self.guardrail.live.is_some() {
            Streaming::Live(LiveMode::SCANNING)
        } else if self.guardrail.is_report_only {
            Streaming::Live(LiveMode {
                at_end: Some(Withhold::Closing),
                may_stop: false,
                may_hint: true,
            })
        } else {
            Streaming::Hold
        }
    }

    fn scanner(&self, cx: &Context) -> Option<Box<dyn LiveCheck>> {
        Some(Box::new(self.reader(cx)?))
    }

    fn may_retry(&self, _: &Context) -> bool {
        self.guardrail.live.is_none() && !self.guardrail.is_report_only
    }

    fn rank_of_failure(&self, _: &Context) -> Rank {
        if self.guardrail.is_report_only {
            Rank::Hint
        } else {
            Rank::NotChecked
        }
    }
}
