//! Reads cases from JSON Lines.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::case::{Case, Cases, Remark, Written, key_of, quoted};
use crate::policy::sheet::is_comment;

pub(super) fn read(text: &str) -> Result<Cases, Remark> {
    let mut file = Cases::default();
    let mut unknown_keys = BTreeSet::new();
    for (json, line) in text.lines().zip(1..) {
        if json.trim().is_empty() || is_comment(json) {
            continue;
        }
        let mut written = Written::new();
        for (name, value) in object(json).map_err(|fault| Remark::new(line, fault))? {
            let Some(key) = key_of(&name) else {
                if unknown_keys.insert(name.clone()) {
                    let message = format!("the key {} is not read", quoted(&name));
                    file.warnings.push(Remark::new(line, message));
                }
                continue;
            };
            if let Some(value) = as_text(key, value).map_err(|fault| Remark::new(line, fault))? {
                written.insert(key, value);
            }
        }
        file.cases.push(Case::new(line, written)?);
    }
    Ok(file)
}

fn object(json: &str) -> Result<Map<String, Value>, String> {
    const ADVICE: &str =
        r#"write each case on a line of its own, as in {"text": "Hello", "expect": "allow"}"#;
    if json.trim_start().starts_with('[') {
        return Err(format!("this is a JSON array; {ADVICE}"));
    }
    match serde_json::from_str(json) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(format!("this is no JSON object; {ADVICE}")),
        Err(error) if error.is_eof() => Err(format!("the JSON ends too early; {ADVICE}")),
        Err(error) => Err(format!(
            "this is no JSON from column {} on; {ADVICE}",
            error.column()
        )),
    }
}

/// The value as a spreadsheet's cell would hold it.
fn as_text(key: &str, value: Value) -> Result<Option<String>, String> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        Value::Number(number) => Ok(Some(number.to_string())),
        Value::Array(uids) if key == "further" => {
            let mut written = Vec::new();
            for uid in uids {
                written.push(uid.as_str().map_or_else(|| uid.to_string(), str::to_owned));
            }
            Ok(Some(written.join(",")))
        }
        _ if key == "further" => Err("`further` must be a list of uids, such as [2, 3]".to_owned()),
        _ if key == "configuration" => Err("`configuration` must be a uid, such as 2".to_owned()),
        _ => Err(format!("`{key}` must be a string")),
    }
}
