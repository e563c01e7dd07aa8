//! `guardrails check`

use std::io::Write;

use clap::Args;
use tower::BoxError;

use super::call::CallFlags;
use super::messages::warn;
use crate::policy::{CallPolicy, List, Mode, Policy, printable};
use crate::verdict::Stage;

/// Validate a policy, and show what applies to a call
#[derive(Args)]
#[command(
    after_help = "Example:\n  guardrails check --policy policy.toml --configuration 1 --further 2,3"
)]
pub(super) struct Check {
    #[command(flatten)]
    call: CallFlags,
}

impl Check {
    pub(super) fn run(self) -> Result<(), BoxError> {
        let policy = Policy::load(&self.call.policy)?;
        policy.warnings().iter().for_each(|warning| warn(warning));
        let scope = self.call.scope(&policy)?;
        let mut lines = vec![
            format!("{} is valid.", self.call.policy.display()),
            String::new(),
            sides(&scope),
        ];
        for (stage, title) in [
            (Stage::Prompt, "Lists on the prompt:"),
            (Stage::Answer, "Lists on the answer:"),
        ] {
            section(
                &mut lines,
                title,
                scope.lists(stage).map(describe).collect(),
            );
        }
        section(&mut lines, "Judges:", judges(&scope));
        lines.push(match scope.holding_list() {
            Some(list) => format!("Streams: held, for the list \"{}\"", list.settings.name),
            None if scope.judge_holds() => "Streams: held, for a judge in block mode".to_owned(),
            None => "Streams: live".to_owned(),
        });
        let mut out = std::io::stdout().lock();
        Ok(lines
            .iter()
            .try_for_each(|line| writeln!(out, "{}", printable(line)))?)
    }
}

fn section(lines: &mut Vec<String>, title: &str, entries: Vec<String>) {
    lines.push(if entries.is_empty() {
        format!("{title} none")
    } else {
        title.to_owned()
    });
    lines.extend(entries.into_iter().map(|entry| format!("  {entry}")));
}

fn sides(scope: &CallPolicy) -> String {
    let mut names = scope.sides().map(|side| match side.name.as_str() {
        "" => side.uid.to_string(),
        name => format!("{} \"{name}\"", side.uid),
    });
    let own = scope.own().and_then(|_| names.next());
    let own = own.map_or_else(
        || "no configuration (name one with --configuration)".to_owned(),
        |own| format!("configuration {own}"),
    );
    match names.collect::<Vec<_>>().join(", ") {
        further if further.is_empty() => format!("A call on {own}"),
        further => format!("A call on {own}, which also names {further}"),
    }
}

fn describe(list: List<'_>) -> String {
    let List {
        settings,
        terms,
        checks_required,
        ..
    } = list;
    let required = match terms.required_indices.len() {
        0 => String::new(),
        count if checks_required => format!(", {count} required"),
        count => format!(", {count} required of other calls"),
    };
    let bindings = [("site", &settings.site), ("language", &settings.language)];
    let bound: String = bindings
        .iter()
        .filter_map(|(key, value)| Some(format!(", {key} {}", value.as_ref()?)))
        .collect();
    format!(
        "\"{}\": {}, {} forbidden{required}{bound}",
        settings.name,
        settings.action,
        terms.forbidden.len()
    )
}

fn judges(scope: &CallPolicy) -> Vec<String> {
    let model = scope.model();
    let sides = scope
        .sides()
        .filter_map(|side| Some((side.uid, side.active_judge()?)));
    let mut lines: Vec<_> = sides
        .map(
            |(uid, judge)| match model.judge_target(judge, model.writer_zone(scope.own())) {
                Ok(bench) => format!(
                    "of {uid}: {}, {} rule(s), asks \"{}\" about answers of {} or more words",
                    judge.mode,
                    bench.rules.len(),
                    bench.model,
                    judge.min_words
                ),
                Err(why) => format!("of {uid}: {}, NOT CHECKED, since {why}", judge.mode),
            },
        )
        .collect();
    if lines.len() > 1 && scope.judge_mode() == Mode::Block {
        lines.push("The strictest mode, block, decides for all.".to_owned());
    }
    lines
}
