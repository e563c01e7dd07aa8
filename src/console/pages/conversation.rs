//! A saved call's findings and texts, as a reviewer reads them.

use crate::approval::{Decision, SuspendedCall};
use crate::console::marked::{self, Mark, Piece};
use crate::console::words::{self, Badge, Fact};
use crate::policy::Policy;
use crate::screening::Scan;
use crate::text::{Role, Text, TextKind};
use crate::verdict::{Hint, Stage};

const GIST_CHARS: usize = 180;
/// A longer text is folded, unless it is among those that need approval.
const LONG_TEXT_BYTES: usize = 2000;

pub(super) fn state(decision: Option<Decision>) -> Badge {
    match decision {
        None => Badge::new("Waiting", "approval_required"),
        Some(Decision::Approved) => Badge::new("Approved", "allowed"),
        Some(Decision::Denied) => Badge::new("Denied", "blocked"),
    }
}

pub(super) fn rule_of(finding: &Hint) -> &str {
    finding
        .list()
        .unwrap_or(words::guardrail(finding.guardrail()))
}

/// The beginning of what needs approval.
pub(super) fn gist(call: &SuspendedCall) -> String {
    let is_said = |text: &&Text| text.kind() == TextKind::Prose && !text.as_str().trim().is_empty();
    let said = match call.stage() {
        Stage::Prompt => call
            .prompt()
            .iter()
            .filter(|it| it.role() != Role::Other)
            .rfind(is_said),
        Stage::Answer => call.answer().iter().find(is_said),
    };
    let is_about_tool = call.findings().iter().any(|it| it.tool().is_some());
    if let Some(first) = call.tool_calls().next()
        && (is_about_tool || said.is_none())
    {
        return format!(
            "Calls {} with {}",
            words::excerpt(first.name(), 60),
            words::excerpt(first.arguments(), GIST_CHARS)
        );
    }
    words::excerpt(said.map_or("", Text::as_str), GIST_CHARS)
}

pub(super) struct Finding {
    pub(super) rule: String,
    pub(super) sort: String,
    pub(super) message: String,
    pub(super) facts: Vec<Fact>,
    /// The number of the first turn in which it is marked.
    pub(super) turn: Option<usize>,
}

pub(super) struct Turn {
    pub(super) number: usize,
    pub(super) speaker: String,
    pub(super) pieces: Vec<Piece>,
    pub(super) is_code: bool,
    /// How long it is, if it is folded.
    pub(super) folded: Option<String>,
    /// The numbers of the findings that are about it as a whole.
    pub(super) findings: Vec<usize>,
}

pub(super) struct Conversation {
    pub(super) findings: Vec<Finding>,
    /// Each with its heading. None is empty.
    pub(super) parts: Vec<(&'static str, Vec<Turn>)>,
}

impl Conversation {
    pub(super) fn of(call: &SuspendedCall, policy: &Policy) -> Self {
        let mut reader = Reader {
            call,
            // A call saves no places. Today's policy finds them again, unless its rule is gone.
            scan: Scan::for_trial(policy, Some(call.context().clone())).ok(),
            findings: call.findings().iter().map(finding).collect(),
            turns: 0,
        };
        let mut prompt = Vec::new();
        for text in call.prompt() {
            let is_searched = call.stage() == Stage::Prompt && text.role() != Role::System;
            prompt.push(reader.text(text, is_searched));
        }
        let has_calls = call.tool_calls().next().is_some();
        let mut answer = Vec::new();
        // The first release saved no whole calls, but only the strings among their arguments.
        for text in call
            .answer()
            .iter()
            .filter(|it| !has_calls || it.kind() != TextKind::ToolArgument)
        {
            answer.push(reader.text(text, call.stage() == Stage::Answer));
        }
        let calls = call
            .tool_calls()
            .map(|it| reader.tool_call(it.name(), it.arguments()));
        let mut parts = vec![
            ("Conversation", prompt),
            ("Answer", answer),
            ("Tool calls", calls.collect()),
        ];
        parts.retain(|(_, turns)| !turns.is_empty());
        Self {
            findings: reader.findings,
            parts,
        }
    }
}

fn finding(hint: &Hint) -> Finding {
    let kinds: Vec<_> = hint.kinds().iter().map(|kind| words::kind(kind)).collect();
    let mut facts = vec![
        ("Found", [hint.terms(), &kinds].concat().join(", ")),
        ("Missing", hint.missing().join(", ")),
        ("Links to", hint.hosts().join(", ")),
        ("Tool", words::visible(hint.tool().unwrap_or_default())),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    Finding {
        rule: rule_of(hint).to_owned(),
        sort: hint
            .list()
            .map_or("", |_| words::guardrail(hint.guardrail()))
            .to_owned(),
        message: words::visible(hint.message()),
        facts,
        turn: None,
    }
}

struct Reader<'a> {
    call: &'a SuspendedCall,
    scan: Option<Scan>,
    /// In step with the call's.
    findings: Vec<Finding>,
    turns: usize,
}

impl Reader<'_> {
    fn text(&mut self, text: &Text, is_searched: bool) -> Turn {
        let mut turn = self.turn(speaker(text), text.as_str(), is_searched);
        turn.is_code = text.kind() == TextKind::ToolArgument;
        turn
    }

    fn tool_call(&mut self, name: &str, arguments: &str) -> Turn {
        let mut turn = self.turn(format!("Call to {}", words::visible(name)), arguments, true);
        turn.is_code = true;
        turn.folded = None;
        for (at, hint) in self.call.findings().iter().enumerate() {
            if hint.tool() == Some(name) {
                turn.findings.push(at + 1);
                self.findings[at].turn.get_or_insert(turn.number);
            }
        }
        turn
    }

    fn turn(&mut self, speaker: String, text: &str, is_searched: bool) -> Turn {
        self.turns += 1;
        let marks = if is_searched {
            self.marks(text)
        } else {
            Vec::new()
        };
        let is_folded = !is_searched && text.len() > LONG_TEXT_BYTES;
        Turn {
            number: self.turns,
            speaker,
            pieces: marked::pieces(text, &marks),
            is_code: false,
            folded: is_folded.then(|| words::counted(text.chars().count(), "character")),
            findings: Vec::new(),
        }
    }

    fn marks(&mut self, text: &str) -> Vec<Mark> {
        let mut marks = Vec::new();
        let Some(scan) = &self.scan else {
            return marks;
        };
        for place in scan.places(self.call.stage(), text) {
            let mut hints = self.call.findings().iter();
            let is_its_rule =
                |hint: &Hint| hint.guardrail() == place.guardrail && hint.list == place.list;
            if let Some(at) = hints.position(is_its_rule) {
                self.findings[at].turn.get_or_insert(self.turns);
                marks.push(Mark {
                    why: place.describe(),
                    range: marked::range_of(&place, text),
                    number: at + 1,
                });
            }
        }
        marks
    }
}

fn speaker(text: &Text) -> String {
    if let Some(tool) = text.tool_name() {
        return format!("Argument to {}", words::visible(tool));
    }
    let speaker = match (text.role(), text.kind()) {
        (_, TextKind::Reasoning) => "The model's reasoning",
        (_, TextKind::Refusal) => "The model's refusal",
        (Role::System, _) => "Instructions",
        (Role::User, _) => "User",
        (Role::Tool, _) => "A tool's result",
        (Role::Assistant, TextKind::Prose) => "Model",
        _ => "Other text",
    };
    speaker.to_owned()
}
