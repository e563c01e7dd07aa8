//! What a valid policy cannot do in a gateway with given flags.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use http::Uri;

use crate::policy::{Action, FilterAction, LinkAction, Model, Policy};

/// The flags of `serve` that decide whether a policy can work. The default stands for none of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deployment {
    pub(crate) trust_headers: bool,
    pub(crate) has_store: bool,
    pub(crate) listen: Option<SocketAddr>,
}

/// The warnings that `Policy::warnings` cannot give, since they do not hold for a layer in an application.
pub(crate) fn deployment_warnings(policy: &Policy, deployment: Deployment) -> Vec<String> {
    let snapshot = policy.snapshot();
    let model = snapshot.model();
    let mut warnings = Vec::new();
    let refused = if model.callers.is_empty() {
        refused_calls(model, deployment.trust_headers)
    } else {
        refused_caller(model)
    };
    if let Some(warning) = refused {
        warnings.push(warning);
    }
    if let Some(rule) = asks_for_approval(model).filter(|_| !deployment.has_store) {
        warnings.push(format!(
            "{rule} asks for approval, which nobody can give unless `serve` has a --store, such as sqlite:approvals.db"
        ));
    }
    for (name, provider) in &model.providers {
        if deployment
            .listen
            .is_some_and(|listen| leads_to(&provider.url, listen))
        {
            warnings.push(format!(
                "the url of provider {name:?} is the gateway's own address, so its calls would go in a circle; change the url or --listen"
            ));
        }
    }
    warnings
}

/// The first rule that does.
fn asks_for_approval(model: &Model) -> Option<String> {
    if let Some(list) = model
        .term_lists
        .iter()
        .find(|list| list.action == Action::Approval)
    {
        return Some(format!("the list {:?}", list.name));
    }
    let mut tool_rules = model.tool_rules.iter();
    if let Some(rule) = tool_rules.find(|rule| rule.action == Action::Approval) {
        return Some(format!("the tool rule {:?}", rule.name));
    }
    if let Some(rule) = model
        .link_rules
        .iter()
        .find(|rule| rule.action == LinkAction::Approval)
    {
        return Some(format!("the link rule {:?}", rule.name));
    }
    let filter = model
        .filters
        .iter()
        .find(|filter| filter.action == FilterAction::Approval)?;
    Some(format!("the filter {:?}", filter.name))
}

/// The first whose calls lead nowhere.
fn refused_caller(model: &Model) -> Option<String> {
    for caller in &model.callers {
        let own = model.configuration(model.own_uid(&caller.context())?)?;
        let (name, uid) = (&caller.name, own.uid);
        if !own.enabled {
            return Some(format!(
                "`serve` refuses the caller {name:?}, since its configuration {uid} is disabled"
            ));
        }
        if own.provider.is_none() && own.routes.is_empty() {
            return Some(format!(
                "the caller {name:?} can only ask for verdicts, since its configuration {uid} has no `provider`"
            ));
        }
    }
    None
}

fn refused_calls(model: &Model, trust_headers: bool) -> Option<String> {
    let calls = if trust_headers {
        "every call that names no configuration"
    } else {
        "every call"
    };
    let has_provider = model
        .configurations
        .iter()
        .any(|it| it.enabled && (model.provider_of(it).is_some() || !it.routes.is_empty()));
    let default = model
        .default_configuration
        .and_then(|uid| model.configuration(uid));
    let (calls, why) = match default {
        None if !trust_headers => (
            calls,
            "nothing chooses a configuration; set `default_configuration` to one with a `provider`, or pass --trust-headers".to_owned(),
        ),
        _ if !has_provider => ("every call", "no enabled configuration has a `provider`; add one under [providers], and name it there".to_owned()),
        Some(default) if !default.enabled => (calls, format!("the `default_configuration` {} is disabled", default.uid)),
        Some(default) if model.provider_of(default).is_none() && default.routes.is_empty() => (calls, format!("the `default_configuration` {} has no `provider`", default.uid)),
        _ => return None,
    };
    Some(format!("`serve` refuses {calls}, since {why}"))
}

/// Whether a URL plainly names the address. Host names are not resolved.
fn leads_to(url: &str, listen: SocketAddr) -> bool {
    let Ok(url) = url.parse::<Uri>() else {
        return false;
    };
    let host = match url.host().unwrap_or_default() {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        host => host.trim_matches(['[', ']']).parse::<IpAddr>(),
    };
    let Ok(host) = host else {
        return false;
    };
    let is_own_host = host == listen.ip() || (host.is_loopback() && listen.ip().is_unspecified());
    is_own_host && url.scheme_str() == Some("http") && url.port_u16().unwrap_or(80) == listen.port()
}

/// Logs all warnings of a policy that has just taken effect.
pub(super) fn log(policy: &Policy, deployment: Deployment) {
    for warning in policy.warnings() {
        tracing::warn!("{warning}");
    }
    for warning in deployment_warnings(policy, deployment) {
        tracing::warn!("{warning}");
    }
}
