//! Reads a judge's answer, and believes only what the text bears out.

use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;

use crate::finding::{Finding, id};
use crate::meter;
use crate::place::Place;
use crate::policy::JudgeTarget;
use crate::transcript::Transcript;
use crate::transcript::unfenced;
use crate::verdict::Violation;

/// Each passage is searched in the text, so no more are looked at than any real ruling has.
const MAX_VIOLATIONS: usize = 256;

#[derive(Deserialize)]
struct Ruling {
    violations: Vec<Value>,
}

/// A text with case and white space set aside.
pub(super) fn comparable(text: &str) -> String {
    // Whether a sigma is final depends on what follows, which a passage may leave out.
    let lower = text
        .chars()
        .filter(|c| !c.is_whitespace())
        .flat_map(char::to_lowercase);
    lower.map(|c| if c == 'ς' { 'σ' } else { c }).collect()
}

/// The verified violations, or what makes the answer unusable. `text` is already `comparable`.
pub(super) fn violations(
    target: &JudgeTarget<'_>,
    answer: &[u8],
    words_sent: usize,
    text: &str,
) -> Result<Vec<Violation>, &'static str> {
    let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
    for (kind, key) in [("input", "prompt_tokens"), ("output", "completion_tokens")] {
        meter::count(
            meter::JUDGE_TOKENS,
            &[("kind", kind.into())],
            answer["usage"][key].as_u64().unwrap_or(0),
        );
    }
    // Ollama cuts a long prompt from the front, where the rules stand, and answers as if nothing had happened.
    let tokens_read = answer["usage"]["prompt_tokens"].as_u64().unwrap_or(0);
    if (1..words_sent as u64).contains(&tokens_read) {
        return Err(
            "shows that it read only part of the request; raise the model's context length",
        );
    }
    let choice = &answer["choices"][0];
    let content = content(&choice["message"]).ok_or("is no chat completion with a text")?;
    let claims = claims(&content).or_else(|| claims(after_reasoning(choice, &content)?));
    let claims = claims.ok_or("is not the JSON that was asked for")?;
    let mut verified = Vec::new();
    for claim in claims.iter().take(MAX_VIOLATIONS) {
        if let Some(violation) = verify(target, claim, text) {
            verified.push(violation);
        }
    }
    if verified.is_empty() && !claims.is_empty() {
        return Err("names only rules or passages that do not exist");
    }
    Ok(verified)
}

/// A message's text. Parts of other types, such as reasoning, are left out.
fn content(message: &Value) -> Option<String> {
    if let Some(text) = message["content"].as_str() {
        return Some(text.to_owned());
    }
    let mut text = String::new();
    for part in message["content"].as_array()? {
        if part["type"] == "text" {
            text += part["text"].as_str()?;
        }
    }
    Some(text)
}

/// Some servers leave a model's reasoning in the content, with or without its opening tag.
fn after_reasoning<'a>(choice: &Value, content: &'a str) -> Option<&'a str> {
    // An answer that was cut may still be reasoning, and quoting a closing tag from the text.
    if choice["finish_reason"] == "length" {
        return None;
    }
    let (_, rest) = content.split_once("</think>")?;
    Some(rest)
}

fn claims(content: &str) -> Option<Vec<Value>> {
    let json = unfenced(content);
    // serde would also read a struct from an array.
    if !json.starts_with('{') {
        return None;
    }
    let ruling: Ruling = serde_json::from_str(json).ok()?;
    Some(ruling.violations)
}

/// The violation that a claim states, if its rule exists and its passage is in the text.
fn verify(target: &JudgeTarget<'_>, claim: &Value, text: &str) -> Option<Violation> {
    let number: usize = match &claim["rule"] {
        Value::String(number) => number.trim().parse().ok()?,
        number => number.as_u64()?.try_into().ok()?,
    };
    let (set, rule) = target.rules.get(number.checked_sub(1)?)?;
    let passage = claim["passage"].as_str()?.trim();
    if passage.is_empty() || !text.contains(&comparable(passage)) {
        return None;
    }
    Some(Violation {
        rule_set: set.name.clone(),
        rule: (*rule).to_owned(),
        passage: passage.to_owned(),
    })
}

/// Where the passages of the violations stand in a transcript of one text.
pub(super) fn places(transcript: &Transcript, findings: &[Finding]) -> Vec<Place> {
    let text: String = transcript.texts().map(|text| text.text).collect();
    let mut places = Vec::new();
    for violation in findings.iter().filter_map(|it| it.detail.violation()) {
        let range = locate(&text, violation.passage()).unwrap_or_default();
        places.push(Place {
            rule: Some(violation.rule().to_owned()),
            ..Place::new(id::JUDGE, range)
        });
    }
    places
}

fn locate(text: &str, passage: &str) -> Option<Range<usize>> {
    let passage = comparable(passage);
    let before = comparable(text).find(&passage)?;
    let mut start = None;
    let mut seen = 0;
    for (at, c) in text.char_indices() {
        seen += comparable(c.encode_utf8(&mut [0; 4])).len();
        if seen > before {
            start.get_or_insert(at);
        }
        if seen >= before + passage.len() {
            return Some(start?..at + c.len_utf8());
        }
    }
    None
}
