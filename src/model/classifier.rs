//! A loaded model, and what it says of a text.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use super::config::{Config, Task};
use super::entities::{Entity, Tags, unite};
use super::files::{Stamp, locate};
use super::network::Network;
use super::threads;
use super::tokenizer::{Token, Tokenizer};
use super::unknown_words::SecondReading;
use super::windows::{Shape, Windows};
use crate::detection::Detection;
use crate::lock::lock;

/// Token classifiers mostly learn from sentences, and late in a full window they split names or miss them.
const TOKEN_WINDOW: usize = 192;
const MIN_WINDOW: usize = 8;

/// The models in use, so that reloading a policy reads no weights.
static LOADED: Mutex<Vec<(Stamp, Weak<Classifier>)>> = Mutex::new(Vec::new());

pub(crate) struct Classifier {
    tokenizer: Tokenizer,
    network: Network,
    shape: Shape,
    labels: Vec<String>,
    /// Only a token classifier has them.
    tags: Option<Tags>,
}

impl Classifier {
    /// Loads a folder relative to the policy's, or else a Hugging Face id from the local cache.
    pub(crate) fn load(name: &str, policy_folder: &Path) -> Result<Arc<Self>, String> {
        let folder = locate(name, policy_folder)?;
        Self::from_folder(&folder).map_err(|reason| {
            format!(
                "the model {name:?} in {} cannot be used: {reason}",
                folder.display()
            )
        })
    }

    /// The error is only the reason.
    pub(crate) fn from_folder(folder: &Path) -> Result<Arc<Self>, String> {
        let stamp = Stamp::of(folder);
        let mut loaded = lock(&LOADED);
        loaded.retain(|(_, classifier)| classifier.strong_count() > 0);
        if let Some((_, classifier)) = loaded.iter().find(|(known, _)| *known == stamp)
            && let Some(classifier) = classifier.upgrade()
        {
            return Ok(classifier);
        }
        // candle and tokenizers trust their files, and panic on some that are damaged.
        let Ok(classifier) = catch_unwind(|| Self::read(folder)) else {
            return Err("its files are damaged; get them anew".to_owned());
        };
        let classifier = Arc::new(classifier?);
        loaded.push((stamp, Arc::downgrade(&classifier)));
        Ok(classifier)
    }

    fn read(folder: &Path) -> Result<Self, String> {
        let config = Config::read(folder)?;
        let tokenizer = Tokenizer::load(folder).map_err(|error| error.to_string())?;
        let network = threads::run(|| Network::load(folder, &config)).map_err(reason)?;

        let mut max_tokens = network.max_tokens.min(tokenizer.max_tokens);
        let mut labels = config.labels;
        let mut tags = None;
        if config.task == Task::Tokens {
            max_tokens = max_tokens.min(TOKEN_WINDOW);
            let (read, without_prefixes) = Tags::new(&labels);
            tags = Some(read);
            labels = without_prefixes;
        }
        let length = max_tokens.saturating_sub(tokenizer.opening.len() + tokenizer.closing.len());
        if length < MIN_WINDOW {
            return Err(format!("it reads only {length} tokens at a time"));
        }
        let classifier = Self {
            tokenizer,
            network,
            shape: Shape {
                length,
                overlap: length / 4,
            },
            labels,
            tags,
        };
        // Files that do not fit together fail now, and not in a call.
        classifier
            .scores(&[Token { id: 0, span: 0..0 }])
            .map_err(reason)?;
        Ok(classifier)
    }

    /// Without `B-` and `I-`.
    pub(crate) fn labels(&self) -> &[String] {
        &self.labels
    }

    pub(crate) fn finds_spans(&self) -> bool {
        self.tags.is_some()
    }

    /// Every entity in the text's order, or else every label with its highest score in any window.
    pub(crate) fn classify(
        &self,
        text: &str,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Detection>, String> {
        let classify = AssertUnwindSafe(|| match &self.tags {
            Some(tags) => self.find_entities(tags, text, is_cancelled),
            None => self.score_labels(text, is_cancelled),
        });
        catch_unwind(classify)
            .unwrap_or(Err(FAILED))
            .map_err(str::to_owned)
    }

    fn find_entities(
        &self,
        tags: &Tags,
        text: &str,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Detection>, &'static str> {
        let mut entities = Vec::new();
        let mut windows = Windows::new(&self.tokenizer, self.shape, text);
        while let Some(tokens) = windows.next(is_cancelled)? {
            entities.append(&mut self.tag(tags, text, tokens)?);
            if let Some(second) = SecondReading::of(text, tokens, self.tokenizer.unknown_word) {
                let mut windows = Windows::new(&self.tokenizer, self.shape, &second.text);
                while let Some(tokens) = windows.next(is_cancelled)? {
                    second.add(self.tag(tags, &second.text, tokens)?, &mut entities);
                }
            }
        }
        let detections = unite(entities).into_iter().map(|entity| Detection {
            label: self.labels[entity.label].clone(),
            score: entity.score,
            span: Some(entity.span),
        });
        Ok(detections.collect())
    }

    fn tag(&self, tags: &Tags, text: &str, window: &[Token]) -> Result<Vec<Entity>, &'static str> {
        let scores = self.scores(window).map_err(|_| FAILED)?;
        Ok(tags.find(text, window, &scores[self.tokenizer.opening.len()..]))
    }

    fn score_labels(
        &self,
        text: &str,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Detection>, &'static str> {
        let mut highest = vec![0.0_f32; self.labels.len()];
        let mut windows = Windows::new(&self.tokenizer, self.shape, text);
        while let Some(tokens) = windows.next(is_cancelled)? {
            let scores = self.scores(tokens).map_err(|_| FAILED)?;
            for (highest, score) in highest.iter_mut().zip(&scores[0]) {
                *highest = highest.max(*score);
            }
        }
        let detections = self
            .labels
            .iter()
            .zip(highest)
            .map(|(label, score)| Detection {
                label: label.clone(),
                score,
                span: None,
            });
        Ok(detections.collect())
    }

    fn scores(&self, tokens: &[Token]) -> candle_core::Result<Vec<Vec<f32>>> {
        let mut ids = self.tokenizer.opening.clone();
        ids.extend(tokens.iter().map(|token| token.id));
        ids.extend(&self.tokenizer.closing);
        threads::run(|| self.network.scores(&ids))
    }
}

/// candle's own message could name a token.
const FAILED: &str = "the model failed on the text";

/// candle's message, without the backtrace that `RUST_BACKTRACE` adds.
fn reason(error: candle_core::Error) -> String {
    error
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}

impl fmt::Debug for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Classifier")
            .field("labels", &self.labels)
            .finish_non_exhaustive()
    }
}
