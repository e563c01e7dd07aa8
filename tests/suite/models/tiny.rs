//! BERTs whose weights are set so that a word alone decides its label.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{Device, Tensor};
use serde_json::{Value, json};

const WIDTH: usize = 8;
/// With the two special ones.
pub(super) const MAX_TOKENS: usize = 32;

const TAGS: [&str; 5] = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"];

/// Each token, with an index into `TAGS`.
#[rustfmt::skip]
const VOCABULARY: [(&str, usize); 18] = [
    ("[PAD]", 0), ("[UNK]", 0), ("[CLS]", 1), ("[SEP]", 1), ("and", 0), ("##s", 0), ("mc", 0), ("-", 1),
    ("anna", 1), ("j", 1), ("##urgen", 1), ("##berg", 2), ("berg", 2), ("王", 1), ("伟", 2),
    ("new", 3), ("york", 4), ("idiot", 0),
];

pub(super) struct Model {
    pub(super) config: Value,
    weights: HashMap<String, Tensor>,
}

impl Model {
    /// Finds `PER` and `LOC`.
    pub(super) fn names() -> Self {
        let mut model = Self::encoder("BertForTokenClassification", &TAGS, |_, tag| tag);
        model.dense("classifier", TAGS.len(), 10.0, 0.0);
        model
    }

    /// Gives `rude` to a text with "idiot", and `any` to every text.
    pub(super) fn tone() -> Self {
        let axis = |token: &str, _| usize::from(token != "idiot") * 2;
        let mut model = Self::encoder("BertForSequenceClassification", &["rude", "any"], axis);
        model.config["problem_type"] = json!("multi_label_classification");
        // Attention is even, so the first token gets the mean of all.
        model.dense("bert.encoder.layer.0.attention.self.value", WIDTH, 1.0, 0.0);
        model.dense(
            "bert.encoder.layer.0.attention.output.dense",
            WIDTH,
            1.0,
            0.0,
        );
        model.dense("bert.pooler.dense", WIDTH, 1.0, 0.0);
        model.set("classifier.weight", &[2, WIDTH], |at| match at {
            0 => 1000.0,
            1 => -1000.0,
            _ => 0.0,
        });
        model.set("classifier.bias", &[2], |at| [-5.0, 5.0][at]);
        model
    }

    /// Each token's state points along its `axis`, and the one layer changes nothing.
    fn encoder(class: &str, labels: &[&str], axis: fn(&str, usize) -> usize) -> Self {
        let labels: HashMap<_, _> = labels.iter().enumerate().collect();
        let mut model = Self {
            config: json!({
                "model_type": "bert", "architectures": [class], "id2label": labels, "vocab_size": VOCABULARY.len(),
                "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 1,
                "max_position_embeddings": MAX_TOKENS, "type_vocab_size": 1,
            }),
            weights: HashMap::new(),
        };
        model.set(
            "bert.embeddings.word_embeddings.weight",
            &[VOCABULARY.len(), WIDTH],
            |at| {
                let (token, tag) = VOCABULARY[at / WIDTH];
                f32::from(at % WIDTH == axis(token, tag))
            },
        );
        model.set(
            "bert.embeddings.position_embeddings.weight",
            &[MAX_TOKENS, WIDTH],
            |_| 0.0,
        );
        model.set(
            "bert.embeddings.token_type_embeddings.weight",
            &[1, WIDTH],
            |_| 0.0,
        );
        for norm in [
            "embeddings",
            "encoder.layer.0.attention.output",
            "encoder.layer.0.output",
        ] {
            // The names of the first BERTs.
            model.set(&format!("bert.{norm}.LayerNorm.gamma"), &[WIDTH], |_| 1.0);
            model.set(&format!("bert.{norm}.LayerNorm.beta"), &[WIDTH], |_| 0.0);
        }
        for dense in [
            "attention.self.query",
            "attention.self.key",
            "attention.self.value",
            "attention.output.dense",
            "intermediate.dense",
            "output.dense",
        ] {
            model.dense(&format!("bert.encoder.layer.0.{dense}"), WIDTH, 0.0, 0.0);
        }
        model
    }

    fn dense(&mut self, name: &str, outputs: usize, diagonal: f32, bias: f32) {
        self.set(&format!("{name}.weight"), &[outputs, WIDTH], |at| {
            diagonal * f32::from(at / WIDTH == at % WIDTH)
        });
        self.set(&format!("{name}.bias"), &[outputs], |_| bias);
    }

    pub(super) fn set(&mut self, name: &str, shape: &[usize], value: impl Fn(usize) -> f32) {
        let values = (0..shape.iter().product()).map(value).collect();
        let tensor = Tensor::from_vec::<_, f32>(values, shape, &Device::Cpu).unwrap();
        self.weights.insert(name.to_owned(), tensor);
    }

    pub(super) fn save(&self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("config.json"), self.config.to_string()).unwrap();
        std::fs::write(
            folder.join("vocab.txt"),
            VOCABULARY.map(|it| it.0).join("\n"),
        )
        .unwrap();
        candle_core::safetensors::save(&self.weights, folder.join("model.safetensors")).unwrap();
    }
}

/// A `tokenizer.json` like XLM-R's: a word runs up to the next space, and takes the space before it. It asks for texts
/// to be cut off and padded.
pub(super) fn sentence_pieces() -> Value {
    let piece = |(token, _): (&str, usize)| match token {
        "[PAD]" => json!(["▁", -1.0]),
        "[UNK]" | "[CLS]" | "[SEP]" | "王" | "伟" => json!([token, -1.0]),
        _ => json!([format!("▁{token}").replace("▁##", ""), -1.0]),
    };
    json!({
        "truncation": {"max_length": 4, "strategy": "LongestFirst", "stride": 0},
        "padding": {"strategy": {"Fixed": 4}, "direction": "Right", "pad_id": 7, "pad_type_id": 0, "pad_token": "▁"},
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {"type": "Unigram", "unk_id": 1, "vocab": VOCABULARY.map(piece)},
    })
}
