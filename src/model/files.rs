//! Where a model's files are, and which of them are read.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

pub(crate) const CONFIG: &str = "config.json";
/// A model may lack this file.
pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(super) const WORD_PIECES: &str = "vocab.txt";
pub(super) const BYTE_PAIRS: &str = "vocab.json";
pub(super) const MERGES: &str = "merges.txt";
pub(super) const SAFETENSORS: &str = "model.safetensors";
pub(super) const PYTORCH: &str = "pytorch_model.bin";

/// The first set that a model has in full is its tokenizer.
pub(crate) const TOKENIZERS: [&[&str]; 3] = [&[TOKENIZER], &[WORD_PIECES], &[BYTE_PAIRS, MERGES]];
/// The first set that a model has in full is its weights.
pub(crate) const WEIGHTS: [&[&str]; 2] = [&[SAFETENSORS], &[PYTORCH]];

const MAX_SETTINGS_BYTES: u64 = 16 << 20;

/// What the `model` of a detector names.
pub(crate) enum Source {
    Folder(PathBuf),
    Hub,
}

impl Source {
    pub(crate) fn of(name: &str, policy_folder: &Path) -> Result<Self, String> {
        let folder = policy_folder.join(name);
        if !name.is_empty() && folder.is_dir() {
            return Ok(Self::Folder(folder));
        }
        if is_hub_id(name) {
            return Ok(Self::Hub);
        }
        Err(format!(
            "the model {name:?} is neither a folder beside the policy nor a Hugging Face id, such as \"dslim/distilbert-NER\""
        ))
    }
}

fn is_hub_id(name: &str) -> bool {
    let is_part = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        !part.is_empty() && !part.starts_with(['.', '-']) && part.chars().all(is_allowed)
    };
    name.split('/').count() <= 2 && name.split('/').all(is_part) && !name.contains("--")
}

/// The cache that Hugging Face's own tools use. `Cache::from_env` knows only one of its variables.
pub(crate) fn hub_cache() -> Result<hf_hub::Cache, String> {
    let places = [
        (std::env::var_os("HF_HUB_CACHE"), ""),
        (std::env::var_os("HF_HOME"), "hub"),
        (std::env::var_os("XDG_CACHE_HOME"), "huggingface/hub"),
        (
            std::env::home_dir().map(PathBuf::into_os_string),
            ".cache/huggingface/hub",
        ),
    ];
    for (base, rest) in places {
        if let Some(base) = base.filter(|base| !base.is_empty()) {
            return Ok(hf_hub::Cache::new(Path::new(&base).join(rest)));
        }
    }
    Err("there is no home folder for Hugging Face's cache; set HF_HOME".to_owned())
}

/// The folder with the model's files.
pub(super) fn locate(name: &str, policy_folder: &Path) -> Result<PathBuf, String> {
    if let Source::Folder(folder) = Source::of(name, policy_folder)? {
        return Ok(folder);
    }
    let cache = hub_cache()?;
    // Another tool may have fetched only some of the files.
    if let Some(config) = cache.model(name.to_owned()).get(CONFIG)
        && let Some(folder) = config.parent()
        && has_one_of(folder, &TOKENIZERS)
        && has_one_of(folder, &WEIGHTS)
    {
        return Ok(folder.to_owned());
    }
    Err(format!(
        "the model {name:?} is neither a folder beside the policy nor in the cache at {}; download it with `guardrails pull --policy POLICY`",
        cache.path().display()
    ))
}

fn has_one_of(folder: &Path, sets: &[&[&str]]) -> bool {
    sets.iter()
        .any(|set| set.iter().all(|file| folder.join(file).is_file()))
}

/// Equal while a model's files are unchanged.
#[derive(PartialEq)]
pub(super) struct Stamp(Vec<(PathBuf, u64, Option<SystemTime>)>);

impl Stamp {
    pub(super) fn of(folder: &Path) -> Self {
        let settings = [CONFIG, TOKENIZER_CONFIG];
        let mut stamps = Vec::new();
        for name in [&settings[..], &TOKENIZERS.concat(), &WEIGHTS.concat()].concat() {
            if let Ok(path) = folder.join(name).canonicalize()
                && let Ok(file) = path.metadata()
            {
                stamps.push((path, file.len(), file.modified().ok()));
            }
        }
        Self(stamps)
    }
}

/// Reads a file that holds a JSON object.
pub(super) fn read_settings(folder: &Path, name: &str) -> Result<Value, String> {
    let path = folder.join(name);
    match path.metadata() {
        Ok(file) if file.is_file() && file.len() <= MAX_SETTINGS_BYTES => {}
        Ok(_) => return Err(format!("{name} is not a file of at most 16 MiB")),
        Err(error) => return Err(format!("{name}: {error}")),
    }
    let bytes = std::fs::read(path).map_err(|error| format!("{name}: {error}"))?;
    match serde_json::from_slice(&bytes) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(format!("{name} holds no JSON object")),
        Err(error) => Err(format!("{name}: {error}")),
    }
}
