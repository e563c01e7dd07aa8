//! `guardrails pull`

mod download;
mod hub;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use tower::BoxError;

use self::download::download;
use self::hub::{Hub, HubFile};
use crate::model::{
    CONFIG, Classifier, Config, Source, TOKENIZER_CONFIG, TOKENIZERS, WEIGHTS, hub_cache,
};
use crate::policy::{local_models, printable};

/// Download the models of a policy's local detectors
#[derive(Args)]
#[command(after_help = "\
Example:
  guardrails pull --policy policy.toml

Models go into Hugging Face's cache: HF_HUB_CACHE, else `hub` in HF_HOME, else `huggingface/hub` in XDG_CACHE_HOME or
~/.cache. HF_ENDPOINT names a mirror, and HF_TOKEN opens private and gated models.")]
pub(super) struct Pull {
    /// The policy file
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
}

impl Pull {
    pub(super) async fn run(self) -> Result<(), BoxError> {
        let names = local_models(&self.policy)?;
        if names.is_empty() {
            writeln!(std::io::stdout(), "The policy has no local detector.")?;
        }
        let policy_folder = self.policy.parent().unwrap_or(Path::new(""));
        for name in &names {
            let line = match Source::of(name, policy_folder)? {
                Source::Folder(_) => format!("{name} is a folder, and needs no download."),
                Source::Hub => {
                    let folder = pull(name)
                        .await
                        .map_err(|error| format!("cannot pull {name}: {error}"))?;
                    format!("{name} is ready in {}.", folder.display())
                }
            };
            writeln!(std::io::stdout(), "{}", printable(&line))?;
        }
        Ok(())
    }
}

/// Gives the folder of the model's files.
async fn pull(name: &str) -> Result<PathBuf, BoxError> {
    let cache = hub_cache()?;
    let hub = Hub::new(name)?;
    let Some(config) = hub.find(CONFIG).await? else {
        return Err(
            "the hub has no such model; check its name, or the path if it is meant to be a folder"
                .into(),
        );
    };
    let repository = cache.model(name.to_owned());
    let folder = repository.pointer_path(&config.commit);
    download(&hub, &config, &folder).await?;
    // An unsupported model is refused before its weights are fetched.
    Config::read(&folder)?;

    let mut files = Vec::new();
    if let Some(file) = hub.find(TOKENIZER_CONFIG).await? {
        files.push(file);
    }
    files.append(&mut first_set(&hub, &TOKENIZERS).await?);
    // The weights come last, since nothing loads without them.
    files.append(&mut first_set(&hub, &WEIGHTS).await?);
    if files.iter().any(|file| file.commit != config.commit) {
        return Err("the model changed on the hub just now; pull again".into());
    }
    for file in &files {
        download(&hub, file, &folder).await?;
    }
    Classifier::from_folder(&folder)
        .map_err(|reason| format!("{reason} (the files are in {})", folder.display()))?;
    // Until here, a policy loads the revision that was pulled before.
    repository.create_ref(&config.commit)?;
    Ok(folder)
}

/// The first of the sets of files that the hub has in full.
async fn first_set(hub: &Hub, sets: &[&[&'static str]]) -> Result<Vec<HubFile>, BoxError> {
    for set in sets {
        let mut files = Vec::new();
        for name in *set {
            match hub.find(name).await? {
                Some(file) => files.push(file),
                None => break,
            }
        }
        if files.len() == set.len() {
            return Ok(files);
        }
    }
    let wanted: Vec<_> = sets.iter().map(|set| set.join(" with ")).collect();
    Err(format!(
        "it has no {}; save it into a folder with Python's `transformers`, and name that folder",
        wanted.join(" and no ")
    )
    .into())
}
