//! Whether a side's judge may be asked, and with what.

use std::collections::BTreeSet;

use http::HeaderValue;

use super::error::PolicyError;
use super::keywords::Zone;
use super::model::{Configuration, Judge, Model, Provider, RuleSet};
use crate::verdict::Stage;

/// All that a call to a judge needs.
pub(crate) struct JudgeTarget<'a> {
    pub(crate) provider: &'a Provider,
    pub(crate) model: &'a str,
    pub(crate) authorization: Option<HeaderValue>,
    /// In policy order.
    pub(crate) rules: Vec<(&'a RuleSet, &'a str)>,
    /// It gets the conversation beside the answer.
    pub(crate) sees_prompt: bool,
}

/// What a configuration's judge reads.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    prompts: bool,
    answers: bool,
    pub(super) sees_prompt: bool,
}

impl Reading {
    pub(super) fn of(model: &Model, side: &Configuration) -> Self {
        let mut reading = Self::default();
        let Some(judge) = side.active_judge() else {
            return reading;
        };
        for set in model
            .rule_sets_of(judge)
            .filter(|set| !set.rules.is_empty())
        {
            let on_answers = set.applies_to.includes(Stage::Answer);
            reading.prompts |= set.applies_to.includes(Stage::Prompt);
            reading.answers |= on_answers;
            reading.sees_prompt |= on_answers && set.sees_prompt;
        }
        // A judge without any rule must not pass for one that found nothing.
        reading.answers |= !reading.prompts;
        reading
    }

    pub(super) fn includes(self, stage: Stage) -> bool {
        if stage == Stage::Prompt {
            self.prompts
        } else {
            self.answers
        }
    }
}

/// The zone of a text that this provider writes, or is to be sent.
pub(super) fn writer_zone(provider: Option<&Provider>) -> Zone {
    provider.and_then(|it| it.trust_zone).unwrap_or(Zone::Local)
}

/// Why a judge or a detector at this provider may not read text of the zone `writer`, if it may not.
pub(super) fn reader_zone(provider: &Provider, writer: Zone) -> Result<Zone, String> {
    let zone = provider.trust_zone.unwrap_or(Zone::ExternalGlobal);
    if zone > writer {
        return Err(format!(
            "its zone {zone} is less trusted than {writer}, where the text is written"
        ));
    }
    Ok(zone)
}

impl Model {
    /// The most trusted zone in which a configuration's calls are written, on any of its routes.
    pub(super) fn strictest_zone(&self, own: &Configuration) -> Zone {
        let mut zone = writer_zone(self.provider_of(own));
        for route in &own.routes {
            zone = zone.min(writer_zone(self.providers.get(&route.provider)));
        }
        zone
    }

    /// The judge's target at a stage, for text written in `writer`, or why it cannot be asked.
    pub(crate) fn judge_target<'a>(
        &'a self,
        judge: &'a Judge,
        stage: Stage,
        writer: Zone,
    ) -> Result<JudgeTarget<'a>, String> {
        let sets = self.rule_sets_of(judge);
        let rules: Vec<_> = sets
            .filter(|set| set.applies_to.includes(stage))
            .flat_map(|set| set.rules.iter().map(move |rule| (set, rule.as_str())))
            .collect();
        if rules.is_empty() {
            return Err(format!("no rule has one of its tags {:?}", judge.tags));
        }
        let uid = judge
            .configuration
            .ok_or("it names no judging `configuration`")?;
        let judging = self
            .configuration(uid)
            .ok_or_else(|| format!("its configuration {uid} does not exist"))?;
        if !judging.enabled {
            return Err(format!("its configuration {uid} is disabled"));
        }
        let (Some(provider), Some(model)) = (self.provider_of(judging), judging.model.as_deref())
        else {
            return Err(format!(
                "its configuration {uid} needs both a `provider` and a `model`"
            ));
        };
        let zone = reader_zone(provider, writer)?;
        if let Some((set, _)) = rules
            .iter()
            .find(|(set, _)| set.max_zone.is_some_and(|max| zone > max))
        {
            return Err(format!(
                "its zone {zone} is beyond the `max_zone` of the rule set {:?}",
                set.name
            ));
        }
        Ok(JudgeTarget {
            provider,
            model,
            authorization: provider.api_key_env.as_deref().map(bearer).transpose()?,
            sees_prompt: stage == Stage::Answer && rules.iter().any(|(set, _)| set.sees_prompt),
            rules,
        })
    }
}

pub(super) fn bearer(variable: &str) -> Result<HeaderValue, String> {
    let key = std::env::var(variable)
        .ok()
        .filter(|key| !key.trim().is_empty());
    let key = key.ok_or_else(|| format!("its key variable {variable} is not set"))?;
    let mut header = HeaderValue::try_from(format!("Bearer {}", key.trim()))
        .map_err(|_| format!("its key variable {variable} holds characters that no header may"))?;
    header.set_sensitive(true);
    Ok(header)
}

/// Judges that cannot be asked on their own configuration's calls, and key variables that are not set.
pub(super) fn judge_warnings(model: &Model) -> Vec<PolicyError> {
    let mut warnings = Vec::new();
    for (name, provider) in &model.providers {
        if let Some(Err(why)) = provider.api_key_env.as_deref().map(bearer) {
            let message = format!("the provider {name:?} has no key to be asked with: {why}");
            warnings.push(PolicyError::at(
                &[&"providers", name, &"api_key_env"],
                message,
            ));
        }
    }
    let judging: BTreeSet<_> = model
        .configurations
        .iter()
        .filter_map(|it| it.active_judge()?.configuration)
        .collect();
    for (at, side) in model.configurations.iter().enumerate() {
        let Some(judge) = side.active_judge() else {
            continue;
        };
        let mut warn = |when: &str, why: String| {
            let message = format!(
                "the judge of configuration {} will not be asked{when}: {why}",
                side.uid
            );
            warnings.push(PolicyError::at(
                &[&"configurations", &at, &"judge"],
                message,
            ));
        };
        let callers = model
            .configurations
            .iter()
            .filter(|it| it.enabled && !judging.contains(&it.uid));
        let most_trusted = callers.min_by_key(|caller| model.strictest_zone(caller));
        let reading = Reading::of(model, side);
        for (stage, about) in [(Stage::Prompt, " about prompts"), (Stage::Answer, "")] {
            if !reading.includes(stage) {
                continue;
            }
            let target = |own| model.judge_target(judge, stage, model.strictest_zone(own));
            if let Err(why) = target(side) {
                warn(about, why);
            } else if let Some(caller) = most_trusted
                && let Err(why) = target(caller)
            {
                let uid = caller.uid;
                warn(
                    &format!("{about} when a call on configuration {uid} names it"),
                    why,
                );
            }
        }
    }
    for (at, set) in model.rule_sets.iter().enumerate() {
        if set.sees_prompt && !set.applies_to.includes(Stage::Answer) {
            let message = format!(
                "the rule set {:?} applies to prompts only, where `sees_prompt` means nothing; remove it",
                set.name
            );
            warnings.push(PolicyError::at(
                &[&"rule_sets", &at, &"sees_prompt"],
                message,
            ));
        }
    }
    warnings
}
