//! A model's tokenizer, from whichever files its publisher ships.

use std::ops::Range;
use std::path::Path;

use serde_json::Value;
use tokenizers::models::bpe::BPE;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::processors::bert::BertProcessing;
use tokenizers::{ModelWrapper, NormalizerWrapper, PreTokenizerWrapper, Result};

use super::files::{BYTE_PAIRS, MERGES, TOKENIZER, TOKENIZER_CONFIG, WORD_PIECES, read_settings};

pub(super) struct Token {
    pub(super) id: u32,
    /// Its bytes in the text, without white space around them. Several tokens may share one character.
    pub(super) span: Range<usize>,
}

pub(super) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// The special tokens before each window, and after it.
    pub(super) opening: Vec<u32>,
    pub(super) closing: Vec<u32>,
    /// What BERT's tokenizer makes of a whole word if it does not know one of its characters.
    pub(super) unknown_word: Option<u32>,
    /// The longest input that the publisher allows.
    pub(super) max_tokens: usize,
}

impl Tokenizer {
    pub(super) fn load(folder: &Path) -> Result<Self> {
        let mut settings = Value::Null;
        if folder.join(TOKENIZER_CONFIG).exists() {
            settings = read_settings(folder, TOKENIZER_CONFIG)?;
        }
        let mut inner = read(folder, &settings)?;
        apply_settings(&mut inner, &settings)?;
        // The file may ask to cut texts off.
        inner.with_truncation(None)?.with_padding(None);
        // A `[SEP]` that someone types is ordinary text.
        inner.set_encode_special_tokens(true);

        let sample = inner.encode("a", true)?;
        let ids = sample.get_ids();
        let is_special = sample.get_special_tokens_mask();
        let (Some(first), Some(last)) = (
            is_special.iter().position(|&it| it == 0),
            is_special.iter().rposition(|&it| it == 0),
        ) else {
            return Err("its tokenizer drops text".into());
        };
        let unknown_word = match inner.get_model() {
            ModelWrapper::WordPiece(model) => inner.token_to_id(&model.unk_token),
            _ => None,
        };
        Ok(Self {
            unknown_word,
            opening: ids[..first].to_vec(),
            closing: ids[last + 1..].to_vec(),
            max_tokens: settings["model_max_length"]
                .as_f64()
                .map_or(usize::MAX, |it| it as usize),
            inner,
        })
    }

    /// Appends the tokens of one part of `text`.
    pub(super) fn encode(
        &self,
        text: &str,
        part: Range<usize>,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        let offset = part.start;
        let part = &text[part];
        let encoding = self.inner.encode(part, false)?;
        for (&id, &(start, end)) in encoding.get_ids().iter().zip(encoding.get_offsets()) {
            let start = part.floor_char_boundary(start);
            let end = part.ceil_char_boundary(end).max(start);
            let start = end - part[start..end].trim_start().len();
            let end = start + part[start..end].trim_end().len();
            tokens.push(Token {
                id,
                span: offset + start..offset + end,
            });
        }
        Ok(())
    }
}

fn read(folder: &Path, settings: &Value) -> Result<tokenizers::Tokenizer> {
    let has = |name| folder.join(name).is_file();
    let path = |name| folder.join(name).to_string_lossy().into_owned();
    if has(TOKENIZER) {
        return tokenizers::Tokenizer::from_file(folder.join(TOKENIZER))
            .map_err(|error| format!("{TOKENIZER}: {error}").into());
    }
    if has(WORD_PIECES) {
        // Others, such as the Japanese one, split words with a dictionary that is not in the folder.
        let class = settings["tokenizer_class"]
            .as_str()
            .unwrap_or("BertTokenizer");
        if class.trim_end_matches("Fast").ends_with("BertTokenizer") {
            return word_pieces(&path(WORD_PIECES), settings);
        }
    } else if has(BYTE_PAIRS) && has(MERGES) {
        return byte_pairs(&path(BYTE_PAIRS), &path(MERGES), settings);
    }
    Err(format!(
        "it has no {TOKENIZER}; `save_pretrained` of the tokenizer in Python's `transformers` writes one"
    )
    .into())
}

/// BERT's tokenizer.
fn word_pieces(vocabulary: &str, settings: &Value) -> Result<tokenizers::Tokenizer> {
    let unknown = special_token(settings, "unk_token", "[UNK]");
    let model = WordPiece::from_file(vocabulary)
        .unk_token(unknown.clone())
        .build()?;
    let mut tokenizer = tokenizers::Tokenizer::new(model);
    with_id(&tokenizer, unknown)?;
    let opening = with_id(&tokenizer, special_token(settings, "cls_token", "[CLS]"))?;
    let closing = with_id(&tokenizer, special_token(settings, "sep_token", "[SEP]"))?;
    tokenizer
        .with_normalizer(Some(BertNormalizer::default()))?
        .with_pre_tokenizer(Some(BertPreTokenizer))
        .with_post_processor(Some(BertProcessing::new(closing, opening)));
    Ok(tokenizer)
}

/// RoBERTa's tokenizer.
fn byte_pairs(vocabulary: &str, merges: &str, settings: &Value) -> Result<tokenizers::Tokenizer> {
    let mut tokenizer = tokenizers::Tokenizer::new(BPE::from_file(vocabulary, merges).build()?);
    let opening = with_id(&tokenizer, special_token(settings, "cls_token", "<s>"))?;
    let closing = with_id(&tokenizer, special_token(settings, "sep_token", "</s>"))?;
    tokenizer
        .with_pre_tokenizer(Some(ByteLevel::default().add_prefix_space(false)))
        .with_post_processor(Some(BertProcessing::new(closing, opening)));
    Ok(tokenizer)
}

fn special_token(settings: &Value, key: &str, default: &str) -> String {
    let stated = settings[key].as_str().or(settings[key]["content"].as_str());
    stated.unwrap_or(default).to_owned()
}

fn with_id(tokenizer: &tokenizers::Tokenizer, token: String) -> Result<(String, u32)> {
    match tokenizer.token_to_id(&token) {
        Some(id) => Ok((token, id)),
        None => Err(format!("its vocabulary lacks {token:?}").into()),
    }
}

/// As in `transformers`, what `tokenizer_config.json` states overrides `tokenizer.json`.
fn apply_settings(tokenizer: &mut tokenizers::Tokenizer, settings: &Value) -> Result<()> {
    if let Some(&NormalizerWrapper::BertNormalizer(mut normalizer)) = tokenizer.get_normalizer() {
        let flag = |key: &str| settings[key].as_bool();
        normalizer.lowercase = flag("do_lower_case").unwrap_or(normalizer.lowercase);
        normalizer.strip_accents = flag("strip_accents").or(normalizer.strip_accents);
        normalizer.handle_chinese_chars =
            flag("tokenize_chinese_chars").unwrap_or(normalizer.handle_chinese_chars);
        tokenizer.with_normalizer(Some(normalizer))?;
    }
    if let Some(&PreTokenizerWrapper::ByteLevel(splitter)) = tokenizer.get_pre_tokenizer()
        && let Some(adds_space) = settings["add_prefix_space"].as_bool()
    {
        tokenizer.with_pre_tokenizer(Some(splitter.add_prefix_space(adds_space)));
    }
    Ok(())
}
