//! The encoder of DeBERTa-v2 and v3, from `candle-transformers`.

use candle_core::{Module, Result, Tensor, bail};
use candle_nn::{Conv1d, Conv1dConfig, LayerNorm, VarBuilder, conv1d, layer_norm};
use candle_transformers::models::debertav2::{self, DebertaV2Embeddings, DebertaV2Encoder};
use serde_json::json;

use super::config::Config;
use super::layers::Activation;

/// DeBERTa-v2 has a convolution beside its first layer, which candle's encoder cannot run. So that layer is an encoder
/// of its own here.
pub(super) struct Deberta {
    embeddings: DebertaV2Embeddings,
    first_layer: DebertaV2Encoder,
    convolution: Option<Convolution>,
    other_layers: DebertaV2Encoder,
}

impl Deberta {
    pub(super) fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        let mut settings = settings(config)?;
        let embeddings = DebertaV2Embeddings::load(weights.pp("deberta.embeddings"), &settings)?;
        let encoder = weights.pp("deberta.encoder");
        let convolution = match settings.conv_kernel_size.take() {
            Some(size @ 1..) => Some(Convolution::load(size, &settings, encoder.pp("conv"))?),
            _ => None,
        };
        settings.num_hidden_layers = 1;
        let first_layer = DebertaV2Encoder::load(encoder, &settings)?;
        settings.num_hidden_layers = config.size("num_hidden_layers")? - 1;
        let shifted = weights.clone().rename_f(in_next_layer);
        Ok(Self {
            embeddings,
            first_layer,
            convolution,
            other_layers: DebertaV2Encoder::load(shifted.pp("deberta.encoder"), &settings)?,
        })
    }

    pub(super) fn forward(&self, ids: &Tensor) -> Result<Tensor> {
        let ids = ids.unsqueeze(0)?;
        let mask = ids.ones_like()?;
        let embedded = self
            .embeddings
            .forward(Some(&ids), None, None, None, None)?;
        let mut states = self.first_layer.forward(&embedded, &mask, None, None)?;
        if let Some(convolution) = &self.convolution {
            states = convolution.forward(&embedded, &states)?;
        }
        self.other_layers
            .forward(&states, &mask, None, None)?
            .squeeze(0)
    }
}

/// candle's settings, with the defaults of `transformers` for what the file leaves out.
fn settings(config: &Config) -> Result<debertav2::Config> {
    for key in [
        "hidden_size",
        "num_attention_heads",
        "max_position_embeddings",
    ] {
        config.size(key)?;
    }
    let mut settings = json!({
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
        "type_vocab_size": 0,
        "initializer_range": 0.0,
        "layer_norm_eps": 1e-7,
        "relative_attention": false,
        "max_relative_positions": -1,
        "position_biased_input": true,
        "pos_att_type": [],
    });
    if let Some(stated) = config.json.as_object() {
        for (key, value) in stated {
            // candle has its own ideas of what labels look like, and the encoder needs none.
            if !value.is_null() && key != "id2label" && key != "label2id" {
                settings[key] = value.clone();
            }
        }
    }
    serde_json::from_value(settings).map_err(candle_core::Error::msg)
}

/// The name of the same weight one layer on. Weights outside the layers keep theirs.
fn in_next_layer(name: &str) -> String {
    const LAYERS: &str = "deberta.encoder.layer.";
    if let Some(rest) = name.strip_prefix(LAYERS)
        && let Some((index, weight)) = rest.split_once('.')
        && let Ok(index) = index.parse::<usize>()
    {
        return format!("{LAYERS}{}.{weight}", index + 1);
    }
    name.to_owned()
}

struct Convolution {
    filter: Conv1d,
    activation: Activation,
    norm: LayerNorm,
}

impl Convolution {
    fn load(size: usize, settings: &debertav2::Config, weights: VarBuilder) -> Result<Self> {
        let width = settings.hidden_size;
        let shape = Conv1dConfig {
            padding: (size - 1) / 2,
            groups: settings.conv_groups.unwrap_or(1),
            ..Conv1dConfig::default()
        };
        if shape.groups == 0 {
            bail!("`conv_groups` is 0");
        }
        Ok(Self {
            filter: conv1d(width, width, size, shape, weights.pp("conv"))?,
            activation: Activation::named(settings.conv_act.as_deref().unwrap_or("tanh"))?,
            norm: layer_norm(width, settings.layer_norm_eps, weights.pp("LayerNorm"))?,
        })
    }

    fn forward(&self, embedded: &Tensor, states: &Tensor) -> Result<Tensor> {
        let filtered = self.filter.forward(&embedded.t()?.contiguous()?)?;
        let filtered = self.activation.apply(filtered.t()?.contiguous()?)?;
        self.norm.forward(&(states + filtered)?)
    }
}
