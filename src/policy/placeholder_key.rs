//! The key from which placeholders are derived.

use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use super::error::PolicyError;
use super::keywords::FilterAction;
use super::model::Model;

/// With a shorter key, whoever knows one value and its placeholder could find the key by trying.
const SHORTEST_SAFE_KEY: usize = 16;

/// The SHA-256 of the value of `key_env`, or else a key that is random for the process.
pub(super) fn of(model: &Model, warnings: &mut Vec<PolicyError>) -> Result<[u8; 32], PolicyError> {
    let variable = model.redaction.key_env.as_deref();
    let value = variable
        .and_then(std::env::var_os)
        .map(|value| value.into_encoded_bytes());
    let value = value.filter(|value| !value.trim_ascii().is_empty());
    let first_user = model
        .filters
        .iter()
        .position(|it| it.action == FilterAction::Placeholder);
    if let Some(at) = first_user
        && let Some(warning) = warning(at, variable, value.as_deref())
    {
        warnings.push(warning);
    }
    if let Some(value) = value {
        return Ok(Sha256::digest(value).into());
    }
    match process_key() {
        Ok(key) => Ok(key),
        Err(_) if first_user.is_none() => Ok([0; 32]),
        Err(error) => Err(PolicyError::new(format!(
            "the system gives no random key for placeholders ({error}); set `key_env` under [redaction]"
        ))),
    }
}

fn process_key() -> Result<[u8; 32], getrandom::Error> {
    static KEY: LazyLock<Result<[u8; 32], getrandom::Error>> = LazyLock::new(|| {
        let mut key = [0; 32];
        getrandom::fill(&mut key)?;
        Ok(key)
    });
    *KEY
}

/// `filter` is the place of the first filter that makes placeholders.
fn warning(filter: usize, variable: Option<&str>, value: Option<&[u8]>) -> Option<PolicyError> {
    const EFFECT: &str = "placeholders will differ between restarts and replicas";
    let Some(variable) = variable else {
        let message =
            format!("{EFFECT}; name a variable that holds a key, as `key_env` under [redaction]");
        return Some(PolicyError::at(&[&"filters", &filter, &"action"], message));
    };
    let message = match value {
        None => format!("the key variable {variable} is not set, so {EFFECT}"),
        Some(value) if value.len() < SHORTEST_SAFE_KEY => {
            format!(
                "the key in {variable} could be guessed; use {SHORTEST_SAFE_KEY} random characters or more"
            )
        }
        Some(_) => return None,
    };
    Some(PolicyError::at(&[&"redaction", &"key_env"], message))
}
