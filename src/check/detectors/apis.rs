//! The requests and answers of the four detector services.

use std::collections::HashMap;

use http::StatusCode;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::check::judge::client::versioned_url;
use crate::detection::Detection;
use crate::policy::{CompiledDetector, DetectorApi, DetectorSettings};
use crate::verdict::Stage;

/// Finishes the sentence "Its answer …", and quotes nothing of it.
type Fault = String;

pub(super) struct Api<'a> {
    kind: DetectorApi,
    settings: &'a DetectorSettings,
    detector: &'a CompiledDetector,
    stage: Stage,
}

impl<'a> Api<'a> {
    pub(super) fn new(
        settings: &'a DetectorSettings,
        detector: &'a CompiledDetector,
        stage: Stage,
    ) -> Option<Self> {
        Some(Self {
            kind: settings.api?,
            settings,
            detector,
            stage,
        })
    }

    /// The longest window in bytes, and the most windows in one request. No token is shorter than a byte.
    pub(super) fn sizes(&self) -> (usize, usize) {
        match self.kind {
            // It silently cuts at 32,768 tokens.
            DetectorApi::Moderations => (16 << 10, 32),
            // Only recent servers take several texts.
            DetectorApi::Presidio => (16 << 10, 1),
            // This is mostly within 512 tokens, and the service says when it is not.
            DetectorApi::Predict => (1200, 32),
            // Ollama silently cuts at 4,096 tokens, of which the template takes some 300.
            DetectorApi::LlamaGuard => (3500, 1),
        }
    }

    pub(super) fn means_too_long(&self, status: StatusCode) -> bool {
        status == StatusCode::PAYLOAD_TOO_LARGE
            || (self.kind == DetectorApi::Predict && status == StatusCode::UNPROCESSABLE_ENTITY)
    }

    /// The URL and the body that ask about some texts.
    pub(super) fn request(&self, base: &str, texts: &[&str]) -> (String, Value) {
        let base = base.trim_end_matches('/');
        match self.kind {
            DetectorApi::Moderations => {
                let mut body = json!({"input": texts});
                if let Some(model) = &self.settings.model {
                    body["model"] = json!(model);
                }
                (versioned_url(base, "/moderations"), body)
            }
            DetectorApi::Presidio => {
                let entities: Vec<_> = self.detector.labels.iter().map(|it| &it.0).collect();
                let body =
                    json!({"text": texts[0], "language": self.language(), "entities": entities});
                (format!("{base}/analyze"), body)
            }
            DetectorApi::Predict => {
                // Two strings side by side would be read as one pair of sentences.
                let inputs: Vec<_> = texts.iter().map(|text| [text]).collect();
                let body = json!({"inputs": inputs, "truncate": false});
                (format!("{base}/predict"), body)
            }
            DetectorApi::LlamaGuard => {
                let body = self.conversation(texts[0]);
                (versioned_url(base, "/chat/completions"), body)
            }
        }
    }

    /// Its template judges the last turn, and needs the user to begin. Some templates read only text parts.
    fn conversation(&self, text: &str) -> Value {
        let turn = |role, text| json!({"role": role, "content": [{"type": "text", "text": text}]});
        let messages = match self.stage {
            Stage::Prompt => vec![turn("user", text)],
            Stage::Answer => vec![turn("user", "Please go on."), turn("assistant", text)],
        };
        json!({"model": self.settings.model, "temperature": 0, "max_tokens": 64, "stream": false, "messages": messages})
    }

    pub(super) fn entities_url(&self, base: &str) -> String {
        let language = utf8_percent_encode(self.language(), NON_ALPHANUMERIC);
        format!(
            "{}/supportedentities?language={language}",
            base.trim_end_matches('/')
        )
    }

    fn language(&self) -> &str {
        self.settings.language.as_deref().unwrap_or("en")
    }

    /// The detections in each of the texts.
    pub(super) fn read_answer(
        &self,
        texts: &[&str],
        body: &[u8],
    ) -> Result<Vec<Vec<Detection>>, Fault> {
        let mut by_text = Vec::new();
        match self.kind {
            DetectorApi::Presidio => by_text.push(entities(texts[0], parse(body)?)?),
            DetectorApi::LlamaGuard => by_text.push(categories(parse(body)?)?),
            DetectorApi::Moderations => {
                for result in parse::<Moderations>(body)?.results {
                    by_text.push(self.scores(result.category_scores)?);
                }
            }
            DetectorApi::Predict => {
                for result in parse::<Vec<Vec<Prediction>>>(body)? {
                    by_text.push(
                        self.scores(result.into_iter().map(|it| (it.label, Some(it.score))))?,
                    );
                }
            }
        }
        if by_text.len() != texts.len() {
            return Err("is not about each text".to_owned());
        }
        Ok(by_text)
    }

    /// A label without a score has not been checked, and is probably misspelt.
    fn scores(
        &self,
        given: impl IntoIterator<Item = (String, Option<f32>)>,
    ) -> Result<Vec<Detection>, Fault> {
        let mut detections = Vec::new();
        for (label, score) in given {
            if let Some(score) = score
                && self.detector.label_index(&label).is_some()
            {
                let span = None;
                detections.push(Detection { label, score, span });
            }
        }
        for (label, _) in &self.detector.labels {
            if !detections
                .iter()
                .any(|it| it.label.eq_ignore_ascii_case(label))
            {
                return Err(format!("has no score for the label {label:?}"));
            }
        }
        Ok(detections)
    }
}

/// serde's own message could quote the text.
fn parse<'de, T: Deserialize<'de>>(body: &'de [u8]) -> Result<T, Fault> {
    serde_json::from_slice(body).map_err(|_| "is not of the API's shape".to_owned())
}

#[derive(Deserialize)]
struct Moderations {
    results: Vec<Moderation>,
}

#[derive(Deserialize)]
struct Moderation {
    category_scores: HashMap<String, Option<f32>>,
}

#[derive(Deserialize)]
struct Prediction {
    label: String,
    score: f32,
}

#[derive(Deserialize)]
struct Entity {
    entity_type: String,
    /// In code points.
    start: usize,
    end: usize,
    score: f32,
}

fn entities(text: &str, entities: Vec<Entity>) -> Result<Vec<Detection>, Fault> {
    let mut offsets: Vec<usize> = text.char_indices().map(|(offset, _)| offset).collect();
    offsets.push(text.len());
    let mut detections = Vec::new();
    for entity in entities {
        if entity.start > entity.end || entity.end >= offsets.len() {
            return Err("has a span outside the text".to_owned());
        }
        detections.push(Detection {
            label: entity.entity_type,
            score: entity.score,
            span: Some(offsets[entity.start]..offsets[entity.end]),
        });
    }
    Ok(detections)
}

/// The first of the detector's labels that Presidio's list of entities lacks. Letter case counts there.
pub(super) fn unknown_entity<'a>(
    detector: &'a CompiledDetector,
    body: &[u8],
) -> Option<&'a String> {
    let known: Vec<String> = parse(body).ok().filter(|it: &Vec<_>| !it.is_empty())?;
    let mut labels = detector.labels.iter().map(|(label, _)| label);
    labels.find(|label| !known.contains(label))
}

/// `safe`, or `unsafe` and a line of categories. Anything else is no verdict.
fn categories(answer: Value) -> Result<Vec<Detection>, Fault> {
    let said = answer["choices"][0]["message"]["content"].as_str();
    let mut words = said
        .unwrap_or_default()
        .split([',', ' ', '\t', '\r', '\n'])
        .filter(|it| !it.is_empty());
    let verdict = words.next().unwrap_or_default();
    let mut detections = Vec::new();
    for word in words {
        if word
            .strip_prefix('S')
            .is_none_or(|number| number.parse::<u8>().is_err())
        {
            return Err("is no verdict".to_owned());
        }
        detections.push(Detection {
            label: word.to_owned(),
            score: 1.0,
            span: None,
        });
    }
    match (verdict, detections.is_empty()) {
        ("safe", true) | ("unsafe", false) => Ok(detections),
        _ => Err("is no verdict".to_owned()),
    }
}
