//! The rules that are bound to a configuration, in words.

use crate::console::words::{self, Badge, counted, listed};
use crate::policy::{
    Action, AppliesTo, CallPolicy, Configuration, Configurations, FilterAction, LinkAction, Mode,
    Model, Snapshot, StreamMode, TermList, ToolRule, Turns,
};
use crate::verdict::Stage;

/// A list with more has pages of its own.
const SHOWN_TERMS: usize = 24;

const BLOCKS: Badge = Badge::new("Blocks", "blocked");
const RETRIES: Badge = Badge::new("Asks again", "retried");
const WAITS: Badge = Badge::new("Needs approval", "approval_required");
const REPORTS: Badge = Badge::new("Only reports", "reported");
const MASKS: Badge = Badge::new("Masks", "redacted");

pub(super) struct Rule {
    pub(super) name: String,
    pub(super) sort: &'static str,
    pub(super) action: Badge,
    pub(super) sentences: Vec<String>,
    pub(super) groups: Vec<Group>,
    /// What a judge is to enforce.
    pub(super) prose: Vec<String>,
    /// Why it cannot do its work.
    pub(super) fault: Option<String>,
}

/// Terms, hosts or the like.
pub(super) struct Group {
    pub(super) label: &'static str,
    pub(super) values: Vec<String>,
    /// A link to all of them, and its text.
    pub(super) more: Option<(String, String)>,
}

impl Rule {
    fn new(name: &str, sort: &'static str, action: Badge, sentence: String) -> Self {
        Self {
            name: name.to_owned(),
            sort,
            action,
            sentences: vec![sentence],
            groups: Vec::new(),
            prose: Vec::new(),
            fault: None,
        }
    }

    fn say(&mut self, sentence: impl Into<String>) {
        self.sentences.push(sentence.into());
    }

    fn show(&mut self, label: &'static str, values: &[String]) {
        if !values.is_empty() {
            self.groups.push(Group {
                label,
                values: values.to_vec(),
                more: None,
            });
        }
    }

    fn add_scope(
        &mut self,
        site: &Option<String>,
        language: &Option<String>,
        message: &Option<String>,
    ) {
        let stated = |value: &Option<String>| value.clone().filter(|it| !it.trim().is_empty());
        if let Some(site) = stated(site) {
            self.say(format!(
                "Calls from another site than “{site}” go without it."
            ));
        }
        if let Some(language) = stated(language) {
            self.say(format!(
                "Calls in another language than “{language}” go without it."
            ));
        }
        if let Some(message) = stated(message) {
            self.say(format!("The caller is told: “{message}”"));
        }
    }

    fn add_turns(&mut self, turns: Turns, applies_to: AppliesTo) {
        if turns == Turns::Latest && applies_to.includes(Stage::Prompt) {
            self.say("Of a conversation, only the latest message is searched.");
        }
    }

    fn add_feedback(&mut self, feedback: bool) {
        if feedback && self.action.label == RETRIES.label {
            self.say("The model is told what was wrong.");
        }
    }
}

/// Those of a configuration and those for all calls. Without a configuration, only the latter.
/// `call` is one on that configuration, unless it is switched off.
pub(super) fn of(
    policy: &Snapshot,
    own: Option<&Configuration>,
    call: Option<&CallPolicy>,
) -> Vec<Rule> {
    let model = policy.model();
    let applies = |bound: &Configurations| match bound {
        Configurations::All => true,
        Configurations::Uids(uids) => own.is_some_and(|own| uids.contains(&own.uid)),
    };
    let mut rules = Vec::new();
    for (number, list) in model.term_lists.iter().enumerate() {
        if applies(&list.configurations) {
            rules.push(term_list(policy, number, list));
        }
    }
    for (number, settings) in model.filters.iter().enumerate() {
        if applies(&settings.configurations) {
            rules.push(filter(model, number));
        }
    }
    for rule in model
        .tool_rules
        .iter()
        .filter(|it| applies(&it.configurations))
    {
        rules.push(tool_rule(rule));
    }
    for (number, settings) in model.link_rules.iter().enumerate() {
        if applies(&settings.configurations) {
            rules.push(link_rule(model, number));
        }
    }
    if let Some(own) = own {
        rules.extend(rule_sets(model, own, call));
    }
    rules.push(masking(policy));
    rules
}

fn action(action: Action) -> Badge {
    match action {
        Action::Block => BLOCKS,
        Action::Retry => RETRIES,
        Action::Approval => WAITS,
        Action::Report => REPORTS,
    }
}

fn texts(applies_to: AppliesTo) -> &'static str {
    match applies_to {
        AppliesTo::Answers => "answers",
        AppliesTo::Prompts => "prompts",
        AppliesTo::Both => "prompts and answers",
    }
}

fn term_list(policy: &Snapshot, number: usize, list: &TermList) -> Rule {
    let terms = &policy.lists[number];
    let sentence = match terms.forbidden.len() {
        0 => "Forbids no term.".to_owned(),
        count => format!(
            "Looks for {} in {}.",
            counted(count, "forbidden term"),
            texts(list.applies_to)
        ),
    };
    let mut rule = Rule::new(&list.name, "Term list", action(list.action), sentence);
    if !terms.required.is_empty() {
        rule.say(format!(
            "An answer of {} or more must have every required term.",
            counted(list.min_words, "word")
        ));
    }
    if list.look_alikes {
        rule.say("Look-alike spellings count too.");
    }
    if list.conceal {
        rule.say("Callers are not told the terms.");
    }
    if list.stream == StreamMode::Live && list.action == Action::Block && terms.required.is_empty()
    {
        rule.say("An answer streams as it is written, and stops before a forbidden term.");
    }
    rule.add_turns(list.turns, list.applies_to);
    rule.add_feedback(list.feedback);
    rule.add_scope(&list.site, &list.language, &list.message);
    for (label, values) in term_groups(policy, number) {
        rule.show(label, &values[..values.len().min(SHOWN_TERMS)]);
        if values.len() > SHOWN_TERMS
            && let Some(group) = rule.groups.last_mut()
        {
            let link = format!("/policy/terms?list={number}&group={label}");
            group.more = Some((link, format!("See all {}", words::number(values.len()))));
        }
    }
    if let Some(error) = &terms.unreadable {
        rule.fault = Some(format!("A file of this list cannot be read: {error}"));
    }
    rule
}

/// The terms of the list with this number, which must exist.
pub(super) fn term_groups(policy: &Snapshot, number: usize) -> [(&'static str, &[String]); 3] {
    [
        ("Forbidden", &policy.lists[number].forbidden),
        ("Required", &policy.lists[number].required),
        ("Exceptions", &policy.model().term_lists[number].allowed),
    ]
}

fn filter(model: &Model, number: usize) -> Rule {
    let filter = &model.filters[number];
    let own_patterns = || filter.patterns.iter().map(|it| it.name.clone()).collect();
    let names: Vec<String> = filter.find.clone().unwrap_or_else(own_patterns);
    let kinds: Vec<_> = names.iter().map(|name| words::kind(name)).collect();
    let action = match filter.action {
        FilterAction::Mask => MASKS,
        FilterAction::Placeholder => Badge::new("Swaps for a placeholder", MASKS.tone),
        FilterAction::Block => BLOCKS,
        FilterAction::Retry => RETRIES,
        FilterAction::Approval => WAITS,
        FilterAction::Report => REPORTS,
    };
    let sentence = format!(
        "Looks for {} in {}.",
        listed(&kinds, "and"),
        texts(filter.applies_to)
    );
    let mut rule = Rule::new(&filter.name, "Filter", action, sentence);
    if filter.action == FilterAction::Placeholder {
        rule.say("The provider gets a placeholder, and the caller gets the real value back.");
        match filter.restore_tools.as_deref() {
            None => {}
            Some([]) => rule.say("No tool gets the real value."),
            Some(tools) => rule.show("Restored for", tools),
        }
    }
    for detector in &model.detectors {
        if detector
            .labels
            .values()
            .any(|kind| names.iter().any(|name| name.eq_ignore_ascii_case(kind)))
        {
            let place = match &detector.provider {
                Some(provider) => format!("asks the provider “{provider}”"),
                None => "runs on your own machine".to_owned(),
            };
            let (name, sure) = (&detector.name, detector.threshold * 100.0);
            rule.say(format!(
                "The detector “{name}” {place}, and counts what it is at least {sure:.0}% sure of."
            ));
        }
    }
    rule.add_turns(filter.turns, filter.applies_to);
    rule.add_feedback(filter.feedback);
    rule.add_scope(&filter.site, &filter.language, &filter.message);
    let patterns: Vec<_> = filter
        .patterns
        .iter()
        .map(|it| format!("{}: {}", it.name, it.regex))
        .collect();
    rule.show("Patterns", &patterns);
    rule.show("Exceptions", &filter.allowed);
    rule
}

fn tool_rule(settings: &ToolRule) -> Rule {
    let tools = if settings.tools.is_some() {
        "one of these tools"
    } else {
        "any tool"
    };
    let value = match &settings.argument {
        Some(argument) => format!("a value for “{argument}”"),
        None => "a value".to_owned(),
    };
    let condition = match (&settings.matches, &settings.unless) {
        (Some(_), _) => format!(" with {value} that fits the pattern"),
        (_, Some(_)) => format!(" with {value} that does not fit the pattern"),
        _ if settings.argument.is_some() => format!(" with {value}"),
        _ => String::new(),
    };
    let sentence = format!("Applies when the model calls {tools}{condition}.");
    let mut rule = Rule::new(
        &settings.name,
        "Tool rule",
        action(settings.action),
        sentence,
    );
    rule.add_feedback(settings.feedback);
    rule.add_scope(&settings.site, &settings.language, &settings.message);
    rule.show("Tools", settings.tools.as_deref().unwrap_or_default());
    rule.show("Exceptions", &settings.except_tools);
    rule.show("Pattern", settings.matches.as_slice());
    rule.show("Pattern", settings.unless.as_slice());
    rule
}

fn link_rule(model: &Model, number: usize) -> Rule {
    let settings = &model.link_rules[number];
    let action = match settings.action {
        LinkAction::Block => BLOCKS,
        LinkAction::Mask => MASKS,
        LinkAction::Retry => RETRIES,
        LinkAction::Approval => WAITS,
        LinkAction::Report => REPORTS,
    };
    let sentence = if settings.allowed_hosts.is_empty() {
        "Applies to every link in an answer."
    } else {
        "Applies to every link in an answer that does not lead to an allowed host."
    };
    let mut rule = Rule::new(&settings.name, "Link rule", action, sentence.to_owned());
    rule.add_feedback(settings.feedback);
    rule.add_scope(&settings.site, &settings.language, &settings.message);
    rule.show("Allowed", &settings.allowed_hosts);
    rule
}

fn rule_sets(model: &Model, own: &Configuration, call: Option<&CallPolicy>) -> Vec<Rule> {
    let mut rules = Vec::new();
    let Some(judge) = own.active_judge() else {
        return rules;
    };
    let action = if judge.mode == Mode::Block {
        BLOCKS
    } else {
        REPORTS
    };
    let judging = judge.configuration.and_then(|uid| model.configuration(uid));
    let reader = match judging.and_then(|it| it.model.as_ref()) {
        Some(name) => format!("The model “{name}”"),
        None => "A model".to_owned(),
    };
    for set in model.rule_sets_of(judge) {
        let sentence = format!("{reader} holds {} to these rules.", texts(set.applies_to));
        let mut rule = Rule::new(&set.name, "Judged rules", action, sentence);
        let mut stage = Stage::Prompt;
        if set.applies_to.includes(Stage::Answer) {
            stage = Stage::Answer;
            if judge.min_words > 1 {
                rule.say(format!(
                    "Answers of fewer than {} are not judged.",
                    counted(judge.min_words, "word")
                ));
            }
            if set.sees_prompt {
                rule.say("It reads the conversation too.");
            }
        }
        if let Some(Err(why)) = call.map(|call| call.judge_target(judge, stage)) {
            rule.fault = Some(format!("The judge cannot be asked: {why}."));
        }
        rule.prose.clone_from(&set.rules);
        rules.push(rule);
    }
    rules
}

fn masking(policy: &Snapshot) -> Rule {
    let mut kinds: Vec<_> = policy
        .detector
        .kinds()
        .iter()
        .map(|kind| words::kind(kind.name()))
        .collect();
    kinds.dedup();
    let sentence = format!(
        "Hides {} in every prompt and answer.",
        listed(&kinds, "and")
    );
    Rule::new(
        "Secrets and personal data",
        "On every call",
        MASKS,
        sentence,
    )
}
