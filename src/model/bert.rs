//! The encoder of BERT, DistilBERT, RoBERTa and XLM-R, which differ only in names and in where positions start.
//!
//! `candle-transformers` has all four, but they are slower, and its DistilBERT approximates GELU.

use candle_core::{Result, Tensor, bail};
use candle_nn::VarBuilder;

use super::config::{Config, Family, Task};
use super::layers::{Activation, Dense, Norm, softmax};

/// The keys of `config.json`, and the names of a layer's weights.
struct Names {
    width: &'static str,
    inner_width: &'static str,
    heads: &'static str,
    depth: &'static str,
    activation: &'static str,
    layers: &'static str,
    query: &'static str,
    key: &'static str,
    value: &'static str,
    attention_output: &'static str,
    attention_norm: &'static str,
    widen: &'static str,
    narrow: &'static str,
    output_norm: &'static str,
}

const BERT: Names = Names {
    width: "hidden_size",
    inner_width: "intermediate_size",
    heads: "num_attention_heads",
    depth: "num_hidden_layers",
    activation: "hidden_act",
    layers: "encoder.layer",
    query: "attention.self.query",
    key: "attention.self.key",
    value: "attention.self.value",
    attention_output: "attention.output.dense",
    attention_norm: "attention.output.LayerNorm",
    widen: "intermediate.dense",
    narrow: "output.dense",
    output_norm: "output.LayerNorm",
};

const DISTILBERT: Names = Names {
    width: "dim",
    inner_width: "hidden_dim",
    heads: "n_heads",
    depth: "n_layers",
    activation: "activation",
    layers: "transformer.layer",
    query: "attention.q_lin",
    key: "attention.k_lin",
    value: "attention.v_lin",
    attention_output: "attention.out_lin",
    attention_norm: "sa_layer_norm",
    widen: "ffn.lin1",
    narrow: "ffn.lin2",
    output_norm: "output_layer_norm",
};

pub(super) struct Bert {
    words: Tensor,
    /// From the first token's on, with the embedding of the first token type added.
    positions: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
    /// A sequence classifier reads only the first token's state, so the last layer skips the others.
    gives_all_tokens: bool,
}

impl Bert {
    pub(super) fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        config.require("position_embedding_type", "absolute")?;
        config.require("is_decoder", false)?;
        let (names, weights) = match config.family {
            Family::DistilBert => (&DISTILBERT, weights.pp("distilbert")),
            Family::Roberta => (&BERT, weights.pp("roberta")),
            _ => (&BERT, weights.pp("bert")),
        };
        let width = config.size(names.width)?;
        let embeddings = weights.pp("embeddings");
        let table = |rows: &str, name: &str| {
            embeddings
                .pp(name)
                .get((config.size(rows)?, width), "weight")
        };

        let mut positions = table("max_position_embeddings", "position_embeddings")?;
        if config.family == Family::Roberta {
            let first = (config.number_or("pad_token_id", 1.0) as usize).saturating_add(1);
            positions = positions.narrow(0, first, positions.dim(0)?.saturating_sub(first))?;
        }
        if config.family != Family::DistilBert {
            let types = table("type_vocab_size", "token_type_embeddings")?;
            positions = positions.broadcast_add(&types.get(0)?)?;
        }
        let mut layers = Vec::new();
        for index in 0..config.size(names.depth)? {
            layers.push(Layer::load(
                config,
                names,
                weights.pp(names.layers).pp(index),
            )?);
        }
        Ok(Self {
            words: table("vocab_size", "word_embeddings")?,
            positions,
            norm: Norm::load(width, epsilon(config), embeddings.pp("LayerNorm"))?,
            layers,
            gives_all_tokens: config.task == Task::Tokens,
        })
    }

    pub(super) fn width(&self) -> Result<usize> {
        self.words.dim(1)
    }

    pub(super) fn max_tokens(&self) -> Result<usize> {
        self.positions.dim(0)
    }

    pub(super) fn forward(&self, ids: &Tensor) -> Result<Tensor> {
        let positions = self.positions.narrow(0, 0, ids.dim(0)?)?;
        // From here on, each token is a column.
        let words = self.words.embedding(ids)?.t()?.contiguous()?;
        let mut states = self.norm.forward(words, &positions.t()?)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let wanted = if self.gives_all_tokens || index + 1 < self.layers.len() {
                states.clone()
            } else {
                states.narrow(1, 0, 1)?.contiguous()?
            };
            states = layer.forward(&wanted, &states)?;
        }
        states.t()?.contiguous()
    }
}

fn epsilon(config: &Config) -> f64 {
    match config.family {
        Family::DistilBert => 1e-12,
        _ => config.number_or("layer_norm_eps", 1e-12),
    }
}

struct Layer {
    heads: usize,
    query: Dense,
    key: Dense,
    value: Dense,
    attention_output: Dense,
    attention_norm: Norm,
    widen: Dense,
    activation: Activation,
    narrow: Dense,
    output_norm: Norm,
}

impl Layer {
    fn load(config: &Config, names: &Names, weights: VarBuilder) -> Result<Self> {
        let width = config.size(names.width)?;
        let inner_width = config.size(names.inner_width)?;
        let heads = config.size(names.heads)?;
        if !width.is_multiple_of(heads) {
            bail!("`{}` is no multiple of `{}`", names.width, names.heads);
        }
        let square = |name| Dense::load(width, width, weights.pp(name));
        let norm = |name| Norm::load(width, epsilon(config), weights.pp(name));
        Ok(Self {
            heads,
            query: square(names.query)?,
            key: square(names.key)?,
            value: square(names.value)?,
            attention_output: square(names.attention_output)?,
            attention_norm: norm(names.attention_norm)?,
            widen: Dense::load(width, inner_width, weights.pp(names.widen))?,
            activation: Activation::named(config.text_or(names.activation, "gelu"))?,
            narrow: Dense::load(inner_width, width, weights.pp(names.narrow))?,
            output_norm: norm(names.output_norm)?,
        })
    }

    /// The next states of the `wanted` tokens, which attend to `all`.
    fn forward(&self, wanted: &Tensor, all: &Tensor) -> Result<Tensor> {
        let attended = self.attention_output.forward(&self.attend(wanted, all)?)?;
        let states = self.attention_norm.forward(attended, wanted)?;
        let inner = self.activation.apply(self.widen.forward(&states)?)?;
        self.output_norm
            .forward(self.narrow.forward(&inner)?, &states)
    }

    fn attend(&self, wanted: &Tensor, all: &Tensor) -> Result<Tensor> {
        let (width, tokens) = wanted.dims2()?;
        let head_width = width / self.heads;
        let by_head = |states: Tensor| states.reshape((self.heads, head_width, ()));
        let queries = by_head(self.query.forward(wanted)?)?;
        let keys = by_head(self.key.forward(all)?)?;
        let values = by_head(self.value.forward(all)?)?;
        let scale = (head_width as f32).sqrt().recip();
        let attention = softmax(queries.t()?.matmul(&keys)?, scale)?;
        values.matmul(&attention.t()?)?.reshape((width, tokens))
    }
}
