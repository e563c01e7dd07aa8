//! Activity: what the audit logs say that the rules did.

use std::time::UNIX_EPOCH;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use http::StatusCode;

use super::chart::{Chart, badge, per_cent};
use crate::audit::Outcome;
use crate::console::fields::Fields;
use crate::console::frame::{Frame, Page, off_thread, render};
use crate::console::log::{Event, Filter, Found, OUTCOMES, PAGE_SIZE, Source};
use crate::console::pager::Pager;
use crate::console::session::Visitor;
use crate::console::state::Shared;
use crate::console::words::{self, Badge, Choice, Moment};
use crate::finding::id;
use crate::lock::lock;
use crate::policy::Model;
use crate::verdict::Stage;

const PATH: &str = "/activity";
const TOP_RULES: usize = 6;
/// The most rules to choose from.
const MAX_RULE_CHOICES: usize = 300;
const STAGES: [Stage; 2] = [Stage::Prompt, Stage::Answer];
/// The value in the query, the name, and the length in hours.
const PERIODS: [(&str, &str, u32); 4] = [
    ("hour", "Last hour", 1),
    ("day", "Last 24 hours", 24),
    ("week", "Last 7 days", 7 * 24),
    ("month", "Last 30 days", 30 * 24),
];

#[derive(Template)]
#[template(path = "activity.html")]
struct Activity<'a> {
    frame: Frame,
    query: &'a Fields,
    faults: Vec<String>,
    /// `None` without a log.
    overview: Option<Overview>,
}

struct Overview {
    has_events: bool,
    is_filtered: bool,
    selects: Vec<Select>,
    tiles: Vec<Tile>,
    chart: Option<Chart>,
    rules: Vec<TopRule>,
    events: Vec<Row>,
    pager: Pager,
    footnote: String,
}

struct Select {
    name: &'static str,
    label: &'static str,
    choices: Vec<Choice>,
}

/// An outcome's total. It links to that outcome alone, or back to all.
struct Tile {
    badge: Badge,
    count: String,
    link: String,
    is_chosen: bool,
}

struct TopRule {
    name: String,
    sort: String,
    count: String,
    width: String,
    link: String,
}

struct Row {
    date: String,
    time: String,
    badge: Badge,
    rule: String,
    details: Vec<String>,
    about: String,
    id: String,
    link: String,
    approval: Option<String>,
}

pub(crate) async fn show(
    State(console): Shared,
    Extension(visitor): Extension<Visitor>,
    query: Fields,
) -> Page {
    let mut page = Activity {
        frame: Frame::new("Activity", visitor),
        query: &query,
        faults: Vec::new(),
        overview: None,
    };
    if let Some(logs) = console.logs.clone() {
        let filter = filter(&query);
        let (found, faults) = off_thread(move || {
            let mut logs = lock(&logs);
            logs.refresh();
            (logs.search(&filter), logs.faults().to_vec())
        })
        .await?;
        let policy = console.policy.handle.snapshot();
        page.overview = Some(overview(
            &found,
            &query,
            policy.model(),
            console.store.is_some(),
        ));
        page.faults = faults;
    }
    Ok(render(StatusCode::OK, &page))
}

fn filter(query: &Fields) -> Filter {
    let stated = |value: &str| (!value.is_empty()).then(|| value.to_owned());
    let now = u32::try_from(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()).unwrap_or(u32::MAX);
    let period = PERIODS
        .into_iter()
        .find(|(value, ..)| *value == query.get("period"));
    Filter {
        period: period.map(|(.., hours)| now.saturating_sub(hours * 3600)..=now),
        outcome: OUTCOMES
            .into_iter()
            .find(|it| it.as_str() == query.get("outcome")),
        stage: STAGES
            .into_iter()
            .find(|it| it.as_str() == query.get("stage")),
        configuration: query.get("configuration").parse().ok(),
        rule: stated(query.get("rule")),
        id: stated(query.get("id").trim()),
        page: Pager::wanted(query),
    }
}

fn overview(found: &Found, query: &Fields, model: &Model, has_store: bool) -> Overview {
    let mut tiles = Vec::new();
    for (outcome, count) in OUTCOMES.into_iter().zip(found.outcomes) {
        let is_chosen = query.get("outcome") == outcome.as_str();
        let link = query.link(
            PATH,
            "outcome",
            if is_chosen { "" } else { outcome.as_str() },
        );
        tiles.push(Tile {
            badge: badge(outcome),
            count: words::number(count),
            link,
            is_chosen,
        });
    }
    let mut rules = Vec::new();
    for (source, count) in found
        .rules
        .iter()
        .take(TOP_RULES)
        .filter(|(_, count)| *count > 0)
    {
        rules.push(TopRule {
            name: rule_name(source),
            sort: if source.rule.is_empty() {
                ""
            } else {
                words::guardrail(&source.guardrail)
            }
            .to_owned(),
            count: words::number(*count),
            width: per_cent(*count as f64 / found.rules[0].1 as f64),
            link: query.link(PATH, "rule", &source.key()),
        });
    }
    Overview {
        has_events: found.indexed > 0,
        is_filtered: query.link(PATH, "page", "") != PATH,
        selects: selects(found, query, model),
        tiles,
        chart: Chart::of(found),
        rules,
        events: found
            .events
            .iter()
            .map(|event| row(event, model, has_store))
            .collect(),
        pager: Pager::new(PATH, query, found.total, PAGE_SIZE),
        footnote: footnote(found),
    }
}

fn rule_name(source: &Source) -> String {
    let name = if source.rule.is_empty() {
        words::guardrail(&source.guardrail)
    } else {
        &source.rule
    };
    words::excerpt(name, 80)
}

fn selects(found: &Found, query: &Fields, model: &Model) -> Vec<Select> {
    let select = |name, label, any, entries: Vec<(String, String)>| {
        let chosen = query.get(name);
        let mut choices = vec![Choice::new("", any, chosen)];
        for (value, label) in entries {
            choices.push(Choice::new(value, label, chosen));
        }
        Select {
            name,
            label,
            choices,
        }
    };
    let periods = PERIODS.map(|(value, label, _)| (value.to_owned(), label.to_owned()));
    let outcomes = OUTCOMES.map(|it| (it.as_str().to_owned(), badge(it).label.to_owned()));
    let stages = STAGES.map(|it| (it.as_str().to_owned(), words::stage(it).to_owned()));
    let rules = found.rules.iter().take(MAX_RULE_CHOICES);
    let mut rules: Vec<_> = rules.map(|(it, _)| (it.key(), rule_name(it))).collect();
    rules.sort_by_key(|(_, name)| name.to_lowercase());
    let uids = model.configurations.iter().map(|it| it.uid);
    let configurations = uids.map(|uid| (uid.to_string(), words::configuration(model, uid)));
    vec![
        select("period", "Period", "All time", periods.into()),
        select("outcome", "Outcome", "Any", outcomes.into()),
        select("rule", "Rule", "Any", rules),
        select(
            "configuration",
            "Configuration",
            "Any",
            configurations.collect(),
        ),
        select("stage", "Found in", "Any", stages.into()),
    ]
}

fn row(event: &Event, model: &Model, has_store: bool) -> Row {
    let found = &event.details;
    let mut kinds = Vec::new();
    for (kind, &count) in &found.kinds {
        kinds.push(format!("{} ({})", words::kind(kind), words::number(count)));
    }
    let mut details = Vec::new();
    for (label, values) in [
        ("Found", found.terms.as_slice()),
        ("Found", &kinds),
        ("Missing", &found.missing),
        ("Broke", &found.rules),
        ("Links to", &found.hosts),
        ("Tool", found.tool.as_slice()),
    ] {
        if !values.is_empty() {
            details.push(format!(
                "{label}: {}",
                words::excerpt(&values.join(", "), 400)
            ));
        }
    }
    if found.guardrail == id::APPROVAL && event.outcome == Outcome::Reported {
        details.push("Released, since it was approved".to_owned());
    }
    let mut about = vec![words::stage(found.stage).to_owned()];
    if let Some(uid) = found.configuration {
        about.push(words::configuration(model, uid));
    }
    if let Some(caller) = &found.caller {
        about.push(format!("from {}", words::excerpt(caller, 60)));
    }
    let moment = Moment::new(event.time);
    let is_id = |id: &String| id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    Row {
        date: moment.date().to_owned(),
        time: moment.second().to_owned(),
        badge: badge(event.outcome),
        rule: words::excerpt(
            found
                .list
                .as_deref()
                .unwrap_or(words::guardrail(&found.guardrail)),
            120,
        ),
        details,
        about: about.join(" · "),
        id: words::excerpt(&found.correlation_id, 128),
        link: Fields::default().link(PATH, "id", &found.correlation_id),
        approval: found
            .approval_id
            .clone()
            .filter(|id| has_store && is_id(id)),
    }
}

fn footnote(found: &Found) -> String {
    let mut footnote = "Times are in UTC. Calls on which no rule fired leave no event.".to_owned();
    if found.is_cut {
        footnote += &format!(
            " Only the newest {} are shown.",
            words::counted(found.indexed, "event")
        );
    }
    if found.skipped > 0 {
        footnote += &format!(
            " {} could not be read.",
            words::counted(found.skipped, "line")
        );
    }
    footnote
}
