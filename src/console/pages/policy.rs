//! Policy: what applies to each configuration, and what is doubtful about the whole.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use http::StatusCode;

use super::rules::{self, Rule};
use crate::console::fields::Fields;
use crate::console::frame::{Frame, Page, Problem, render};
use crate::console::pager::Pager;
use crate::console::session::Visitor;
use crate::console::state::Shared;
use crate::console::words::{self, Choice, Fact, listed};
use crate::context::ProviderCallContext;
use crate::policy::{CallPolicy, Configuration, Model, OnBlock, Policy, Zone};
use crate::screen::Plan;

use crate::verdict::Stage;

const RULES_A_PAGE: usize = 30;
/// More configurations are offered in a `select`.
const MAX_LINKS: usize = 24;
const MAX_WARNINGS: usize = 50;

#[derive(Template)]
#[template(path = "policy.html")]
struct PolicyPage {
    frame: Frame,
    policy_fault: Option<String>,
    warnings: Vec<String>,
    configurations: Vec<Choice>,
    has_many: bool,
    heading: String,
    /// The uid under which a text can be tried.
    trial: Option<i64>,
    facts: Vec<Fact>,
    rules: Vec<Rule>,
    pager: Pager,
}

pub(crate) async fn show(
    State(console): Shared,
    Extension(visitor): Extension<Visitor>,
    query: Fields,
) -> Page {
    let policy_fault = console.policy.fault().await;
    let policy = &console.policy.handle;
    let snapshot = policy.snapshot();
    let model = snapshot.model();
    let own = match query.get("configuration").parse() {
        Ok(uid) => Some(model.configuration(uid).ok_or_else(Problem::not_found)?),
        Err(_) => {
            let default = model
                .default_configuration
                .and_then(|uid| model.configuration(uid));
            default.or(model.configurations.first())
        }
    };
    let chosen = own.map(|own| own.uid.to_string()).unwrap_or_default();
    let mut configurations = Vec::new();
    for configuration in &model.configurations {
        let uid = configuration.uid;
        configurations.push(Choice::new(uid, words::configuration(model, uid), &chosen));
    }
    let call = own.and_then(|own| {
        let context = ProviderCallContext::new().with_configuration(own.uid);
        CallPolicy::new(snapshot.clone(), Some(context)).ok()
    });
    let rules = rules::of(&snapshot, own, call.as_ref());
    let pager = Pager::new("/policy", &query, rules.len(), RULES_A_PAGE);
    let page = PolicyPage {
        frame: Frame::new("Policy", visitor),
        policy_fault,
        warnings: warnings(policy),
        has_many: configurations.len() > MAX_LINKS,
        configurations,
        heading: own.map_or("Every call".to_owned(), |own| {
            words::configuration(model, own.uid)
        }),
        trial: own.filter(|own| own.enabled).map(|own| own.uid),
        facts: own.map(|own| facts(model, own, call)).unwrap_or_default(),
        rules: rules
            .into_iter()
            .skip(pager.skip)
            .take(RULES_A_PAGE)
            .collect(),
        pager,
    };
    Ok(render(StatusCode::OK, &page))
}

fn warnings(policy: &Policy) -> Vec<String> {
    let all = policy.warnings();
    let mut warnings: Vec<_> = all
        .iter()
        .take(MAX_WARNINGS)
        .map(ToString::to_string)
        .collect();
    if all.len() > MAX_WARNINGS {
        let more = words::number(all.len() - MAX_WARNINGS);
        warnings.push(format!(
            "There are {more} more, which `guardrails check` prints."
        ));
    }
    warnings
}

/// `call` is one on the configuration, unless that is switched off.
fn facts(model: &Model, own: &Configuration, call: Option<CallPolicy>) -> Vec<Fact> {
    let Some(call) = call else {
        let state = "Switched off. Calls on it are refused, but its rules still apply to calls that name it as a further one.";
        return vec![("State", state.to_owned())];
    };
    let mut facts = vec![("Used for", users(model, own.uid))];
    if let Some(name) = &own.provider {
        facts.push(("Provider", provider(model, name)));
    }
    for route in &own.routes {
        let models = listed(&route.models, "or");
        facts.push((
            "Route",
            format!(
                "Calls for {models} go to {}",
                provider(model, &route.provider)
            ),
        ));
    }
    let on_block = match own.on_block {
        OnBlock::Error => "The caller gets an error",
        OnBlock::Reply => "The caller gets the rule's message, as if the model had written it",
    };
    facts.push(("When blocked", on_block.to_owned()));
    let checks = Plan::full().checks(&Arc::new(call), Stage::Answer);
    let streams = match checks.holding_check() {
        Some(check) => format!(
            "Held until they are complete, for {}",
            check.reason_to_hold(&checks.cx)
        ),
        None => "Shown as they are written".to_owned(),
    };
    facts.push(("Answers", streams));
    if !own.skip.is_empty() {
        let skipped: Vec<_> = own.skip.iter().map(|id| words::guardrail(id)).collect();
        facts.push(("Goes without", listed(&skipped, "and")));
    }
    facts
}

/// The calls that run on a configuration.
fn users(model: &Model, uid: i64) -> String {
    let mut users = Vec::new();
    if model.default_configuration == Some(uid) {
        users.push("calls that choose no other".to_owned());
    }
    for (site, _) in model.sites.iter().filter(|(_, own)| **own == uid) {
        users.push(format!("the site “{site}”"));
    }
    for caller in &model.callers {
        if caller.configuration == Some(uid) {
            users.push(format!("the caller “{}”", caller.name));
        } else if caller.further.contains(&uid) {
            users.push(format!("the caller “{}” as a further one", caller.name));
        }
    }
    for other in &model.configurations {
        if other
            .active_judge()
            .is_some_and(|judge| judge.configuration == Some(uid))
        {
            users.push(format!(
                "judging {}",
                words::configuration(model, other.uid)
            ));
        }
    }
    users.dedup();
    if users.is_empty() {
        return "Calls that choose it".to_owned();
    }
    let mut sentence = users.join("; ");
    sentence[..1].make_ascii_uppercase();
    sentence
}

/// Its URL is left out, since that may hold a password.
fn provider(model: &Model, name: &str) -> String {
    let zone = match model.providers.get(name).and_then(|it| it.trust_zone) {
        None => return format!("“{name}”"),
        Some(Zone::Local) => "on your own machines",
        Some(Zone::PrivateHosted) => "hosted privately",
        Some(Zone::ExternalEu) => "an outside service in the EU",
        Some(Zone::ExternalGlobal) => "an outside service",
    };
    format!("“{name}”, {zone}")
}
