//! Checks a policy's detectors, loads the local ones, and finds those that will not do what was meant.

use std::collections::BTreeSet;
use std::path::Path;

use super::detector::{CompiledDetector, DetectorSettings};
use super::error::{PolicyError, suggestion};
use super::keywords::DetectorApi;
use super::model::Model;
use super::names::normal_kind;
use super::rule::Configurations;
use super::source::Source;
use super::trust::reader_zone;
use super::{local_model, validate};

const TABLE: &str = "detectors";
const LONGEST_TIMEOUT: u64 = 600;

/// A key of a detector, and the end of a sentence that begins with the detector's name.
type Fault = (&'static str, String);

pub(super) fn compile(source: &Source) -> Result<Vec<CompiledDetector>, PolicyError> {
    let model = &source.model;
    let mut names = BTreeSet::new();
    let mut compiled = Vec::new();
    for (at, settings) in model.detectors.iter().enumerate() {
        let error = |(key, what): Fault| about(at, settings, key, &what);
        if settings.name.trim().is_empty() || !names.insert(&settings.name) {
            return Err(error(("name", "needs a name of its own".to_owned())));
        }
        if let Some(provider) = &settings.provider {
            validate::known_provider(model, provider, &[&TABLE, &at, &"provider"])?;
        }
        check_keys(settings).map_err(error)?;
        compiled.push(load(settings, &source.resolve(Path::new(""))).map_err(error)?);
    }
    Ok(compiled)
}

fn about(at: usize, settings: &DetectorSettings, key: &str, what: &str) -> PolicyError {
    let message = format!("the detector {:?} {what}", settings.name);
    PolicyError::at(&[&TABLE, &at, &key], message)
}

fn check_keys(settings: &DetectorSettings) -> Result<(), Fault> {
    let has_model = settings
        .model
        .as_ref()
        .is_some_and(|it| !it.trim().is_empty());
    let is_blank =
        |(label, kind): (&String, &String)| label.trim().is_empty() || kind.trim().is_empty();
    let (key, what) = if settings.api.is_none() && settings.provider.is_some() {
        (
            "provider",
            "has a `provider` but no `api`; add one of moderations, presidio, predict, llama-guard",
        )
    } else if settings.api.is_none() && !has_model {
        (
            "name",
            "needs a `model` to run here, or an `api` and a `provider` to ask",
        )
    } else if settings.api.is_some() && settings.provider.is_none() {
        ("api", "needs the `provider` at which to ask")
    } else if settings.api == Some(DetectorApi::LlamaGuard) && !has_model {
        (
            "api",
            "needs the `model` to ask for, such as \"llama-guard3\"",
        )
    } else if settings.labels.is_empty() || settings.labels.iter().any(is_blank) {
        (
            "labels",
            "needs a kind for each label to act on, as in labels = { PER = \"person\" }",
        )
    } else if !(0.0..=1.0).contains(&settings.threshold) {
        ("threshold", "needs a `threshold` from 0 to 1, such as 0.8")
    } else if !(1..=LONGEST_TIMEOUT).contains(&settings.timeout_secs) {
        return Err((
            "timeout_secs",
            format!("needs a `timeout_secs` from 1 to {LONGEST_TIMEOUT}"),
        ));
    } else {
        return Ok(());
    };
    Err((key, what.to_owned()))
}

fn load(settings: &DetectorSettings, policy_folder: &Path) -> Result<CompiledDetector, Fault> {
    let mut detector = CompiledDetector {
        labels: Vec::new(),
        finds_spans: settings.api == Some(DetectorApi::Presidio),
        local: None,
        memory: Default::default(),
        nanos_per_byte: Default::default(),
        labels_are_known: Default::default(),
    };
    for (label, kind) in &settings.labels {
        if detector.label_index(label.trim()).is_some() {
            return Err(("labels", format!("has the label {label:?} twice; keep one")));
        }
        detector
            .labels
            .push((label.trim().to_owned(), normal_kind(kind)));
    }
    if let (None, Some(name)) = (settings.api, &settings.model) {
        let local = local_model::load(name, policy_folder)
            .map_err(|why| ("model", format!("cannot be loaded: {why}")))?;
        for (label, _) in &detector.labels {
            check_label(label, local.labels())?;
        }
        detector.finds_spans = local.finds_spans();
        detector.local = Some(local);
    }
    Ok(detector)
}

/// A label that the model never gives would let everything pass.
fn check_label(label: &str, known: &[String]) -> Result<(), Fault> {
    if known.iter().any(|it| it.eq_ignore_ascii_case(label)) {
        return Ok(());
    }
    let fix = suggestion(label, known.iter().map(String::as_str)).unwrap_or_default();
    let known = known.join(", ");
    Err((
        "labels",
        format!("names the label `{label}`, but its model has {known}{fix}"),
    ))
}

pub(super) fn warnings(model: &Model) -> Vec<PolicyError> {
    let mut warnings = Vec::new();
    for (at, settings) in model.detectors.iter().enumerate() {
        for (key, what) in remarks(model, settings) {
            warnings.push(about(at, settings, key, &what));
        }
    }
    warnings
}

fn remarks(model: &Model, settings: &DetectorSettings) -> Vec<Fault> {
    let mut remarks = Vec::new();
    let mut users = Vec::new();
    for filter in &model.filters {
        if filter.find.is_some() && settings.labels.values().any(|kind| filter.finds(kind)) {
            users.push(&filter.configurations);
        }
    }
    if users.is_empty() {
        let what = "never runs; name one of its kinds in a filter's `find`";
        remarks.push(("labels", what.to_owned()));
    }
    if settings.language.is_some() && settings.api != Some(DetectorApi::Presidio) {
        remarks.push((
            "language",
            "takes no `language`; only Presidio does".to_owned(),
        ));
    }
    let is_category = |label: &String| {
        let number = label.trim().strip_prefix(['S', 's']);
        number.is_some_and(|number| number.parse::<u8>().is_ok())
    };
    if settings.api == Some(DetectorApi::LlamaGuard)
        && let Some(label) = settings.labels.keys().find(|it| !is_category(it))
    {
        let what = format!("names the label {label:?}, but Llama Guard's are S1 to S14");
        remarks.push(("labels", what));
    }
    let Some(provider) = settings
        .provider
        .as_ref()
        .and_then(|it| model.providers.get(it))
    else {
        return remarks;
    };
    for own in model.configurations.iter().filter(|it| it.enabled) {
        let applies = |bound: &&Configurations| match bound {
            Configurations::All => true,
            Configurations::Uids(uids) => uids.contains(&own.uid),
        };
        if users.iter().any(applies)
            && let Err(why) = reader_zone(provider, model.strictest_zone(own))
        {
            let uid = own.uid;
            remarks.push((
                "provider",
                format!("will not be asked on configuration {uid}: {why}"),
            ));
            break;
        }
    }
    remarks
}
