//! From token ids to scores: an encoder, and the head that its family has.

use std::path::Path;

use candle_core::{D, DType, Device, Module, Result, Tensor, bail};
use candle_nn::{Linear, VarBuilder, linear};

use super::bert::Bert;
use super::config::{Config, Family, Task};
use super::deberta::Deberta;
use super::files::{PYTORCH, SAFETENSORS};
use super::layers::Activation;
use super::modernbert::ModernBert;

/// Attention's memory grows with the square of this, so a model that could read more does not.
const MAX_TOKENS: usize = 512;

enum Encoder {
    Bert(Bert),
    Deberta(Box<Deberta>),
    ModernBert(ModernBert),
}

pub(super) struct Network {
    encoder: Encoder,
    pooler: Option<(Linear, Activation)>,
    classifier: Linear,
    task: Task,
    /// How many tokens one pass takes, special ones included.
    pub(super) max_tokens: usize,
}

impl Network {
    pub(super) fn load(folder: &Path, config: &Config) -> Result<Self> {
        let weights = read_weights(folder)?;
        let mut max_tokens = config.size("max_position_embeddings")?.min(MAX_TOKENS);
        let encoder = match config.family {
            Family::Deberta => Encoder::Deberta(Box::new(Deberta::load(config, &weights)?)),
            Family::ModernBert => {
                Encoder::ModernBert(ModernBert::load(config, max_tokens, &weights)?)
            }
            _ => Encoder::Bert(Bert::load(config, &weights)?),
        };
        let width = if let Encoder::Bert(bert) = &encoder {
            max_tokens = max_tokens.min(bert.max_tokens()?);
            bert.width()?
        } else {
            config.size("hidden_size")?
        };
        let pooler = match pooler(config)? {
            Some((name, activation)) => Some((linear(width, width, weights.pp(name))?, activation)),
            None => None,
        };
        let classifier = if config.family == Family::Roberta && config.task != Task::Tokens {
            "classifier.out_proj"
        } else {
            "classifier"
        };
        Ok(Self {
            encoder,
            pooler,
            classifier: linear(width, config.labels.len(), weights.pp(classifier))?,
            task: config.task,
            max_tokens,
        })
    }

    /// Each label's score from 0 to 1: one row for each token, or one for the whole sequence.
    pub(super) fn scores(&self, ids: &[u32]) -> Result<Vec<Vec<f32>>> {
        let ids = Tensor::new(ids, &Device::Cpu)?;
        let mut states = match &self.encoder {
            Encoder::Bert(encoder) => encoder.forward(&ids)?,
            Encoder::Deberta(encoder) => encoder.forward(&ids)?,
            Encoder::ModernBert(encoder) => encoder.forward(&ids)?,
        };
        if self.task != Task::Tokens {
            states = states.narrow(0, 0, 1)?;
        }
        if let Some((dense, activation)) = &self.pooler {
            states = activation.apply(dense.forward(&states)?)?;
        }
        let logits = self.classifier.forward(&states)?;
        let scores = match self.task {
            Task::ManyLabels => candle_nn::ops::sigmoid(&logits)?,
            Task::OneLabel | Task::Tokens => candle_nn::ops::softmax(&logits, D::Minus1)?,
        };
        let scores: Vec<Vec<f32>> = scores.to_vec2()?;
        // Such a score would be below every threshold, and so pass every text.
        if scores.iter().flatten().any(|score| score.is_nan()) {
            bail!("the weights give a score that is not a number");
        }
        Ok(scores)
    }
}

fn read_weights(folder: &Path) -> Result<VarBuilder<'static>> {
    if folder.join(SAFETENSORS).is_file() {
        let bytes = std::fs::read(folder.join(SAFETENSORS))?;
        return VarBuilder::from_buffered_safetensors(bytes, DType::F32, &Device::Cpu)
            .or_else(|error| bail!("{SAFETENSORS} is damaged ({error}); get it anew"));
    }
    if folder.join(PYTORCH).is_file() {
        // candle reads the tensors of this pickle, and runs none of its code.
        return VarBuilder::from_pth(folder.join(PYTORCH), DType::F32, &Device::Cpu).or_else(|_| {
            bail!("{PYTORCH} is damaged, or from before PyTorch 1.6; save the model as {SAFETENSORS}")
        });
    }
    bail!("it has neither {SAFETENSORS} nor {PYTORCH}")
}

/// The layer between the first token's state and a sequence's classifier.
fn pooler(config: &Config) -> Result<Option<(&'static str, Activation)>> {
    if config.task == Task::Tokens {
        return Ok(None);
    }
    Ok(match config.family {
        Family::Bert => Some(("bert.pooler.dense", Activation::Tanh)),
        Family::DistilBert => Some(("pre_classifier", Activation::Relu)),
        Family::Roberta => Some(("classifier.dense", Activation::Tanh)),
        Family::Deberta => {
            let activation = Activation::named(config.text_or("pooler_hidden_act", "gelu"))?;
            Some(("pooler.dense", activation))
        }
        Family::ModernBert => None,
    })
}
