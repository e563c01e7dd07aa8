//! What a model's `config.json` says: its family, its task and its labels.

use std::path::Path;

use candle_core::bail;
use serde_json::Value;

use super::files::{CONFIG, read_settings};

/// Far above any real model. Some sizes decide an allocation before any weight has confirmed them.
const MAX_SIZE: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Bert,
    DistilBert,
    /// XLM-R too.
    Roberta,
    Deberta,
    ModernBert,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Task {
    /// One label for each token.
    Tokens,
    /// One label for the text.
    OneLabel,
    /// Any number of labels for the text.
    ManyLabels,
}

pub(crate) struct Config {
    pub(super) family: Family,
    pub(super) task: Task,
    /// In the order of the model's outputs.
    pub(super) labels: Vec<String>,
    pub(super) json: Value,
}

impl Config {
    /// Fails for a model of an unsupported kind.
    pub(crate) fn read(folder: &Path) -> Result<Self, String> {
        let json = read_settings(folder, CONFIG)?;
        let family = family(&json)?;
        let labels = labels(&json)?;
        Ok(Self {
            family,
            task: task(&json, labels.len())?,
            labels,
            json,
        })
    }

    pub(super) fn size(&self, key: &str) -> candle_core::Result<usize> {
        match self.json[key].as_u64() {
            Some(size @ 1..=MAX_SIZE) => Ok(size as usize),
            _ => bail!("`{key}` in {CONFIG} must be a number from 1 to {MAX_SIZE}"),
        }
    }

    pub(super) fn number_or(&self, key: &str, default: f64) -> f64 {
        self.json[key].as_f64().unwrap_or(default)
    }

    pub(super) fn text_or<'a>(&'a self, key: &str, default: &'a str) -> &'a str {
        self.json[key].as_str().unwrap_or(default)
    }

    /// Refuses a setting that would be ignored, and so give wrong scores.
    pub(super) fn require(
        &self,
        key: &str,
        supported: impl Into<Value>,
    ) -> candle_core::Result<()> {
        let supported = supported.into();
        let value = &self.json[key];
        if !value.is_null() && *value != supported {
            bail!("`{key}` in {CONFIG} is {value}, and only {supported} is supported");
        }
        Ok(())
    }
}

fn family(json: &Value) -> Result<Family, String> {
    match json["model_type"].as_str() {
        Some("bert") => Ok(Family::Bert),
        Some("distilbert") => Ok(Family::DistilBert),
        Some("roberta" | "xlm-roberta") => Ok(Family::Roberta),
        Some("deberta-v2") => Ok(Family::Deberta),
        Some("modernbert") => Ok(Family::ModernBert),
        _ => Err(format!(
            "its `model_type` {} is not supported; choose a BERT, DistilBERT, RoBERTa, XLM-R, DeBERTa-v2, DeBERTa-v3 or ModernBERT, or serve the model elsewhere and set the detector's `api`",
            json["model_type"]
        )),
    }
}

fn task(json: &Value, labels: usize) -> Result<Task, String> {
    let class = json["architectures"][0].as_str().unwrap_or_default();
    if class.ends_with("ForTokenClassification") {
        return Ok(Task::Tokens);
    }
    if !class.ends_with("ForSequenceClassification") {
        return Err(format!(
            "its `architectures` {} names no classifier; choose a model that was trained for token or sequence classification",
            json["architectures"]
        ));
    }
    match json["problem_type"].as_str() {
        Some("regression") => Err(
            "it was trained for regression, which gives no score from 0 to 1; choose a classifier"
                .to_owned(),
        ),
        Some("multi_label_classification") => Ok(Task::ManyLabels),
        _ if labels == 1 => Ok(Task::ManyLabels),
        _ => Ok(Task::OneLabel),
    }
}

fn labels(json: &Value) -> Result<Vec<String>, String> {
    let Some(names) = json["id2label"].as_object().filter(|it| !it.is_empty()) else {
        // `transformers` does not save labels that it made up itself.
        let count = json["num_labels"].as_u64().unwrap_or(2).clamp(1, MAX_SIZE);
        return Ok((0..count).map(|id| format!("LABEL_{id}")).collect());
    };
    let mut labels = Vec::new();
    for id in 0..names.len() {
        match names.get(&id.to_string()) {
            Some(Value::String(name)) => labels.push(name.clone()),
            _ => return Err(format!("`id2label` in {CONFIG} has no name for {id}")),
        }
    }
    Ok(labels)
}
