//! The encoder of ModernBERT, from `candle-transformers`, with the layer that both of its heads begin with.

use candle_core::{Module, Result, Tensor, bail};
use candle_nn::{LayerNorm, Linear, VarBuilder, layer_norm_no_bias, linear_b};
use candle_transformers::models::modernbert;

use super::config::{Config, Task};
use super::layers::Activation;

pub(super) struct ModernBert {
    encoder: modernbert::ModernBert,
    takes_mean: bool,
    dense: Linear,
    activation: Activation,
    norm: LayerNorm,
}

impl ModernBert {
    pub(super) fn load(config: &Config, max_tokens: usize, weights: &VarBuilder) -> Result<Self> {
        config.require("hidden_activation", "gelu")?;
        for key in ["attention_bias", "mlp_bias", "norm_bias"] {
            config.require(key, false)?;
        }
        let width = config.size("hidden_size")?;
        let depth = config.size("num_hidden_layers")?;
        let epsilon = config.number_or("norm_eps", 1e-5);
        let settings = modernbert::Config {
            vocab_size: config.size("vocab_size")?,
            hidden_size: width,
            num_hidden_layers: depth,
            num_attention_heads: config.size("num_attention_heads")?,
            intermediate_size: config.size("intermediate_size")?,
            max_position_embeddings: max_tokens,
            layer_norm_eps: epsilon,
            // Nothing is padded.
            pad_token_id: 0,
            global_attn_every_n_layers: global_period(config, depth)?,
            global_rope_theta: rope_theta(config, "full_attention", "global_rope_theta")?
                .unwrap_or(160_000.0),
            local_attention: config.size("local_attention")?,
            local_rope_theta: rope_theta(config, "sliding_attention", "local_rope_theta")?
                .unwrap_or(10_000.0),
            classifier_config: None,
        };
        // candle would run a layer without a norm that it cannot find.
        for layer in 1..depth {
            weights.get(width, &format!("model.layers.{layer}.attn_norm.weight"))?;
        }
        let has_bias = config.json["classifier_bias"] == true;
        Ok(Self {
            encoder: modernbert::ModernBert::load(weights.clone(), &settings)?,
            takes_mean: config.task != Task::Tokens && config.json["classifier_pooling"] == "mean",
            dense: linear_b(width, width, has_bias, weights.pp("head.dense"))?,
            activation: Activation::named(config.text_or("classifier_activation", "gelu"))?,
            norm: layer_norm_no_bias(width, epsilon, weights.pp("head.norm"))?,
        })
    }

    pub(super) fn forward(&self, ids: &Tensor) -> Result<Tensor> {
        let ids = ids.unsqueeze(0)?;
        let mut states = self.encoder.forward(&ids, &ids.ones_like()?)?.squeeze(0)?;
        if self.takes_mean {
            states = states.mean_keepdim(0)?;
        }
        self.norm
            .forward(&self.activation.apply(self.dense.forward(&states)?)?)
    }
}

/// Every how many layers one attends to all tokens. `transformers` 5 lists each layer's type instead.
fn global_period(config: &Config, depth: usize) -> Result<usize> {
    let Some(types) = config.json["layer_types"].as_array() else {
        return config.size("global_attn_every_n_layers");
    };
    let is_global = |layer: usize| types.get(layer).is_some_and(|it| it == "full_attention");
    let period = (1..depth).find(|&layer| is_global(layer)).unwrap_or(depth);
    if (0..depth).any(|layer| is_global(layer) != layer.is_multiple_of(period)) {
        bail!("`layer_types` must have \"full_attention\" first, and then at even distances");
    }
    Ok(period)
}

/// `transformers` 5 has the value under the layer's type, and 4 under a key of its own.
fn rope_theta(config: &Config, layer_type: &str, key: &str) -> Result<Option<f64>> {
    let rope = &config.json["rope_parameters"][layer_type];
    if rope["rope_type"].as_str().is_some_and(|it| it != "default") {
        bail!("only the `rope_type` \"default\" is supported");
    }
    Ok(rope["rope_theta"].as_f64().or(config.json[key].as_f64()))
}
