//! Hugging Face token and sequence classifiers, run in the process. Nothing here uses the network.

mod bert;
mod classifier;
mod config;
mod deberta;
mod entities;
mod files;
mod layers;
mod modernbert;
mod network;
#[cfg(test)]
mod tests;
mod threads;
mod tokenizer;
mod unknown_words;
mod windows;

pub(crate) use self::classifier::Classifier;
#[cfg(feature = "cli")]
pub(crate) use self::{
    config::Config,
    files::{CONFIG, Source, TOKENIZER_CONFIG, TOKENIZERS, WEIGHTS, hub_cache},
};
