//! What every check is to the code that runs it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tower::BoxError;

use super::judge::client::Client;
use super::live::LiveCheck;
use super::placeholders::table::Placeholders;
use crate::content::Background;
use crate::finding::{Finding, Rank};
use crate::place::Place;
use crate::policy::CallPolicy;
use crate::transcript::{Edits, Transcript, Turn};
use crate::verdict::Stage;

/// What a check knows of a call besides its texts. HTTP is no part of it.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) policy: Arc<CallPolicy>,
    pub(crate) stage: Stage,
    /// For asking other models.
    pub(crate) client: Option<Arc<Client>>,
    /// Those that the call's prompt has given rise to so far.
    pub(crate) placeholders: Option<Arc<Placeholders>>,
    /// The masked prompt, if an answer's judge is to see it.
    pub(crate) conversation: Option<Arc<[Turn]>>,
    /// The text is the input of embeddings, which only a filter may change.
    pub(crate) only_filters: bool,
    /// Set only if there are custom guardrails.
    pub(crate) background: Background,
    /// The transcript is a single text, and somebody wants to know where in it each match stands.
    pub(crate) locates: bool,
}

impl Context {
    pub(crate) fn new(policy: &Arc<CallPolicy>, stage: Stage) -> Self {
        Self {
            policy: policy.clone(),
            stage,
            client: None,
            placeholders: None,
            conversation: None,
            only_filters: false,
            background: Background::default(),
            locates: false,
        }
    }
}

/// When a check runs, which also decides the layer that brings it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    /// In every layer. On a live stream only these may edit.
    Mask,
    /// In every layer.
    Rules,
    /// In every layer, unless the text is already denied.
    Detect,
    /// The application's own guardrails.
    Custom,
    /// In `InputScreenLayer` and `TermListLayer`.
    Terms,
    /// In `JudgeLayer`, unless the text is already denied or to be asked for again.
    Judge,
}

/// The defaults fail closed: a check that overrides none of them holds streams and never retries.
pub(crate) trait Check: Send + Sync {
    /// Its name in rejections, hints and audit events.
    fn id(&self) -> &str;

    fn phase(&self) -> Phase;

    /// A check that does not apply costs the call nothing more.
    fn applies(&self, cx: &Context) -> bool;

    /// Checks a complete prompt or answer, as the earlier checks have left it.
    ///
    /// For a large one this is called on a blocking thread.
    fn run(&self, cx: &Context, transcript: &Transcript) -> Work;

    fn streaming(&self, _: &Context) -> Streaming {
        Streaming::Hold
    }

    /// Starts what reads a live stream as it arrives.
    fn scanner(&self, _: &Context) -> Option<Box<dyn LiveCheck>> {
        None
    }

    /// Whether it may ask for another answer. If not, a wish for one is a denial.
    fn may_retry(&self, _: &Context) -> bool {
        false
    }

    /// How long its `Work::Pending` may take. `None` is for a check that limits that itself.
    fn time_limit(&self, cx: &Context) -> Option<Duration> {
        Some(cx.policy.model().limits.idle())
    }

    /// What it means that the check failed or could not run. `why` quotes no text.
    fn not_checked(&self, cx: &Context, why: &str) -> Finding {
        let message = format!(
            "The {} was not checked: \"{}\" {why}.",
            cx.stage.as_str(),
            self.id()
        );
        Finding {
            rank: self.rank_of_failure(cx),
            ..Finding::new(Rank::NotChecked, self.id(), message)
        }
    }

    /// `Rank::Hint` for a check that only reports.
    fn rank_of_failure(&self, _: &Context) -> Rank {
        Rank::NotChecked
    }

    /// Finishes the sentence "Streams are held for …".
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    fn reason_to_hold(&self, _: &Context) -> String {
        format!("the guardrail \"{}\"", self.id())
    }

    /// What `guardrails check` prints: a title, and a line for each rule that applies.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    fn describe(&self, _: &Context) -> Option<(String, Vec<String>)> {
        None
    }
}

pub(crate) enum Work {
    Done(Checked),
    /// For a check that asks a model or the application.
    Pending(Pending),
}

pub(crate) type Pending = BoxFuture<'static, Result<Finish, BoxError>>;

/// Relates what a check was told to the transcript, which has not changed meanwhile.
pub(crate) type Finish = Box<dyn FnOnce(&Transcript) -> Result<Checked, BoxError> + Send>;

#[derive(Default)]
pub(crate) struct Checked {
    pub(crate) findings: Vec<Finding>,
    pub(crate) edits: Edits,
    /// What the edits were for, if there is more to audit than the check's id.
    pub(crate) redactions: Vec<Finding>,
    /// The call's placeholders, if it has added to them.
    pub(crate) placeholders: Option<Arc<Placeholders>>,
    /// It failed to hide what it should, so no other model may be shown the text.
    pub(crate) leaves_unmasked: bool,
    /// Only with `Context::locates`.
    pub(crate) places: Vec<Place>,
}

impl From<Vec<Finding>> for Checked {
    fn from(findings: Vec<Finding>) -> Self {
        Self {
            findings,
            ..Self::default()
        }
    }
}

/// What a check needs of a stream.
#[derive(Clone, Copy)]
pub(crate) enum Streaming {
    /// No text goes out before `Check::run` has seen all of it.
    Hold,
    Live(LiveMode),
}

#[derive(Clone, Copy)]
pub(crate) struct LiveMode {
    /// `Check::run` gets the whole answer when the provider has finished, and this waits for it.
    /// Its findings replace those of the scanner.
    pub(crate) at_end: Option<Withhold>,
    /// It may stop the stream, so text waits for the scanner.
    pub(crate) may_stop: bool,
    /// It may add a hint, so the event that would carry that waits for the end.
    pub(crate) may_hint: bool,
}

impl LiveMode {
    /// All text waits until the scanner has settled it.
    pub(crate) const SCANNING: Self = Self {
        at_end: None,
        may_stop: true,
        may_hint: false,
    };
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Withhold {
    /// The events that close the stream.
    Closing,
    /// Those, and all calls to tools that write.
    Writes,
}
