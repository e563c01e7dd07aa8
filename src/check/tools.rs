//! Tool rules: which tools may be called, and with what.

use std::collections::BTreeMap;

use super::interface::{Check, Context, LiveMode, Phase, Streaming, Work};
use super::live::{LiveCheck, TextId};
use super::placeholders::restore::restored_argument;
use crate::finding::{Finding, Rank, id};
use crate::policy::{Action, BoundToolRule, ToolRule};
use crate::transcript::{About, Edits, TextRef, ToolCallRef, Transcript};
use crate::verdict::Stage;
use crate::wire::{Edit, LaneKind};

/// The most characters of a tool's name that a finding has. No provider allows a longer one.
const MAX_NAME: usize = 128;
/// The most tools that one rule names in one call.
const MAX_TOOLS: usize = 20;

pub(super) struct ToolRules;

impl Check for ToolRules {
    fn id(&self) -> &str {
        id::TOOL_RULE
    }

    fn phase(&self) -> Phase {
        Phase::Rules
    }

    fn applies(&self, cx: &Context) -> bool {
        cx.policy.tool_rules().next().is_some()
    }

    fn run(&self, cx: &Context, transcript: &Transcript) -> Work {
        let mut fired = Fired::new(cx);
        for call in transcript.tool_calls() {
            fired.read_call(&call);
        }
        Work::Done(fired.findings().into())
    }

    fn streaming(&self, cx: &Context) -> Streaming {
        if holding_rule(cx).is_some() {
            return Streaming::Hold;
        }
        Streaming::Live(LiveMode {
            may_stop: any_rule_does(cx, Action::Block),
            may_hint: any_rule_does(cx, Action::Report),
            at_end: None,
        })
    }

    fn scanner(&self, cx: &Context) -> Option<Box<dyn LiveCheck>> {
        Some(Box::new(Fired::new(cx)))
    }

    fn may_retry(&self, cx: &Context) -> bool {
        any_rule_does(cx, Action::Retry)
    }

    fn reason_to_hold(&self, cx: &Context) -> String {
        let name = holding_rule(cx).map_or("", |rule| &rule.name);
        format!("the tool rule \"{name}\"")
    }

    fn describe(&self, cx: &Context) -> Option<(String, Vec<String>)> {
        if cx.stage == Stage::Prompt || !self.applies(cx) {
            return None;
        }
        let lines = cx.policy.tool_rules().map(|rule| describe(rule.settings));
        Some(("Tool rules".to_owned(), lines.collect()))
    }
}

fn any_rule_does(cx: &Context, action: Action) -> bool {
    let mut rules = cx.policy.tool_rules();
    rules.any(|rule| rule.settings.action == action)
}

fn holding_rule(cx: &Context) -> Option<&ToolRule> {
    let mut rules = cx.policy.tool_rules().map(|rule| rule.settings);
    rules.find(|rule| matches!(rule.action, Action::Retry | Action::Approval))
}

fn describe(rule: &ToolRule) -> String {
    let tools = match &rule.tools {
        Some(tools) => tools.join(", "),
        None => "any tool".to_owned(),
    };
    let mut line = format!("\"{}\": {}, calls to {tools}", rule.name, rule.action);
    if !rule.except_tools.is_empty() {
        line += &format!(" except {}", rule.except_tools.join(", "));
    }
    let value = match &rule.argument {
        Some(argument) => format!("a value of `{argument}`"),
        None => "a value".to_owned(),
    };
    if let Some(regex) = &rule.matches {
        line += &format!(", if {value} matches {regex}");
    } else if let Some(regex) = &rule.unless {
        line += &format!(", if {value} does not match {regex}");
    } else if rule.argument.is_some() {
        line += &format!(", if they have {value}");
    }
    line
}

/// The rules that have fired so far, on a whole transcript or on a stream.
struct Fired {
    cx: Context,
    /// By the number of the rule. A tool stands once, however often a stream repeats its call.
    tools: BTreeMap<usize, Vec<String>>,
}

impl Fired {
    fn new(cx: &Context) -> Self {
        Self {
            cx: cx.clone(),
            tools: BTreeMap::new(),
        }
    }
}

impl LiveCheck for Fired {
    /// A name may come in pieces, so every call waits until it is complete.
    fn reads(&self, about: &About<'_>) -> bool {
        about.kind == LaneKind::Tool
    }

    fn push(&mut self, _: TextId, _: &About<'_>, _: &str, _: bool) -> Vec<Edit> {
        Vec::new()
    }

    fn settled(&self, _: TextId) -> usize {
        usize::MAX
    }

    fn read_whole(&mut self, _: &TextRef<'_>, _: &mut Edits) {}

    fn read_call(&mut self, call: &ToolCallRef<'_>) {
        let numbers = rules_that_fire(&self.cx, call);
        if numbers.is_empty() {
            return;
        }
        // The model wrote the name, and it goes into logs.
        let detector = &self.cx.policy.snapshot.detector;
        let masked = detector.mask_member("", &call.tool.name);
        let name: String = masked.chars().take(MAX_NAME).collect();
        for number in numbers {
            let tools = self.tools.entry(number).or_default();
            if tools.len() < MAX_TOOLS && !tools.contains(&name) {
                tools.push(name.clone());
            }
        }
    }

    fn found_count(&self) -> usize {
        self.tools.len()
    }

    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for rule in self.cx.policy.tool_rules() {
            let Some(tools) = self.tools.get(&rule.number) else {
                continue;
            };
            for tool in tools {
                findings.push(finding(self.cx.stage, rule.settings, tool));
            }
        }
        findings
    }
}

/// Their numbers. The arguments are read once, and only if a rule asks about them.
fn rules_that_fire(cx: &Context, call: &ToolCallRef<'_>) -> Vec<usize> {
    let name = &call.tool.name;
    let in_lower_case = name.trim().to_lowercase();
    let mut fired = Vec::new();
    let mut undecided: Vec<BoundToolRule<'_>> = Vec::new();
    for rule in cx.policy.tool_rules() {
        if !rule.compiled.selects(name, &in_lower_case) {
            continue;
        }
        if rule.compiled.always_fires() {
            fired.push(rule.number);
        } else {
            undecided.push(rule);
        }
    }
    if undecided.is_empty() {
        return fired;
    }
    let read = call.visit_values(&mut |path, value| {
        let value = restored_argument(cx, &call.about, value);
        undecided.retain(|rule| {
            let fires = rule.compiled.fires_on(path, &value);
            if fires {
                fired.push(rule.number);
            }
            !fires
        });
    });
    if read.is_err() {
        // Nobody can tell what the tool would make of them.
        fired.extend(undecided.iter().map(|rule| rule.number));
    }
    fired
}

/// Its message leaves the tool's name out, since a message holds no generated text.
fn finding(stage: Stage, rule: &ToolRule, tool: &str) -> Finding {
    let rank = match rule.action {
        Action::Report => Rank::Hint,
        Action::Approval => Rank::Approval,
        Action::Retry if stage == Stage::Answer => Rank::Retry,
        Action::Retry | Action::Block => Rank::Deny,
    };
    let mut message = format!("A call to a tool falls under the rule \"{}\".", rule.name);
    if let Some(own) = &rule.message {
        message = format!("{message} {own}");
    }
    let mut finding = Finding::new(rank, id::TOOL_RULE, message);
    finding.detail.list = Some(rule.name.clone());
    finding.detail.tool = Some(tool.to_owned());
    finding.reply.clone_from(&rule.message);
    finding = finding.with_feedback(rule.feedback);
    if let Some(feedback) = &mut finding.feedback {
        feedback.0 += &format!(" The tool was {tool:?}.");
    }
    finding
}
