//! Puts the values back into an answer that has passed. It finds nothing, so it is in no plan, but
//! as a `Check` it gets the same splicing and the same exact release.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::json_depth::JsonDepth;
use crate::check::interface::{Check, Checked, Context, LiveMode, Phase, Streaming, Work};
use crate::check::live::{LiveCheck, TextId};
use crate::transcript::{About, Edits, TextRef, Transcript};
use crate::verdict::Stage;
use crate::wire::{Edit, LaneKind, splice_text};

pub(crate) struct Restore;

impl Check for Restore {
    fn id(&self) -> &str {
        "placeholders"
    }

    fn phase(&self) -> Phase {
        Phase::Mask
    }

    fn applies(&self, cx: &Context) -> bool {
        cx.placeholders.is_some()
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        let mut checked = Checked::default();
        for text in transcript.apart_and_joined(is_restored) {
            restore_whole(cx, &text, &mut checked.edits);
        }
        Work::Done(checked)
    }

    fn streaming(&self, _: &Context) -> Streaming {
        Streaming::Live(LiveMode::SCANNING)
    }

    fn scanner(&self, cx: &Context) -> Option<Box<dyn LiveCheck>> {
        Some(Box::new(LiveRestore {
            cx: cx.clone(),
            texts: BTreeMap::new(),
        }))
    }
}

/// Reasoning stays as it is, so that its signature holds.
fn is_restored(about: &About<'_>) -> bool {
    matches!(about.kind, LaneKind::Prose | LaneKind::Refusal) || about.tool.is_some()
}

fn restore_whole(cx: &Context, text: &TextRef<'_>, edits: &mut Edits) {
    edits.add(
        text,
        Restorer::default().push(cx, &text.about, &text.text, true),
    );
}

/// A value among a call's arguments as the tool will get it.
pub(crate) fn restored_argument<'a>(
    cx: &Context,
    about: &About<'_>,
    value: &'a str,
) -> Cow<'a, str> {
    if cx.stage == Stage::Prompt {
        return value.into();
    }
    let edits = Restorer::default().push(cx, about, value, true);
    if edits.is_empty() {
        return value.into();
    }
    splice_text(value, &edits).into()
}

#[derive(Default)]
struct Restorer {
    /// The end of the text that may yet become a placeholder, and where it starts.
    open: String,
    settled: usize,
    /// It has read all that is settled.
    depth: JsonDepth,
}

impl Restorer {
    fn push(&mut self, cx: &Context, about: &About<'_>, text: &str, end: bool) -> Vec<Edit> {
        let Some(placeholders) = &cx.placeholders else {
            return Vec::new();
        };
        self.open.push_str(text);
        let found = placeholders.find_in(&self.open);
        let settled = found.open_from.filter(|_| !end).unwrap_or(self.open.len());
        let mut edits = Vec::new();
        let mut read = 0;
        for (range, hidden) in found
            .complete
            .into_iter()
            .take_while(|(range, _)| range.end <= settled)
        {
            self.depth.read(&self.open[read..range.start]);
            read = range.start;
            let may_have_it = |&filter: &usize| {
                cx.policy.snapshot.filters[filter].restores_tool(about.tool_name())
            };
            if about.tool.is_none() || hidden.filters.iter().all(may_have_it) {
                let range = self.settled + range.start..self.settled + range.end;
                edits.push(Edit {
                    range,
                    with: hidden.written_at(self.depth.depth()),
                });
            }
        }
        if !end {
            self.depth.read(&self.open[read..settled]);
        }
        self.open.drain(..settled);
        self.settled += settled;
        edits
    }
}

struct LiveRestore {
    cx: Context,
    texts: BTreeMap<TextId, Restorer>,
}

impl LiveCheck for LiveRestore {
    fn reads(&self, about: &About<'_>) -> bool {
        is_restored(about)
    }

    fn push(&mut self, id: TextId, about: &About<'_>, text: &str, end: bool) -> Vec<Edit> {
        let edits = self
            .texts
            .entry(id)
            .or_default()
            .push(&self.cx, about, text, end);
        if end {
            self.texts.remove(&id);
        }
        edits
    }

    fn settled(&self, id: TextId) -> usize {
        self.texts
            .get(&id)
            .map_or(usize::MAX, |restorer| restorer.settled)
    }

    fn read_whole(&mut self, text: &TextRef<'_>, edits: &mut Edits) {
        restore_whole(&self.cx, text, edits);
    }
}
