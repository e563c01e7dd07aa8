//! From a token classifier's tags to entities made of whole words.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::tokenizer::Token;

#[derive(Clone, Copy)]
struct Tag {
    /// An index into the labels without prefixes.
    label: usize,
    begins_entity: bool,
}

pub(super) struct Entity {
    pub(super) label: usize,
    pub(super) score: f32,
    pub(super) span: Range<usize>,
}

/// What each of the model's outputs means. `None` is "outside any entity".
pub(super) struct Tags(Vec<Option<Tag>>);

impl Tags {
    /// Also gives the labels without their prefixes.
    pub(super) fn new(outputs: &[String]) -> (Self, Vec<String>) {
        // Without a `B-`, the `E-` of `E-MAIL` is no prefix.
        let has_scheme = outputs.iter().any(|name| name.starts_with("B-"));
        let mut labels: Vec<String> = Vec::new();
        let mut tags = Vec::new();
        for name in outputs {
            if name == "O" {
                tags.push(None);
                continue;
            }
            let (label, begins_entity) = match name.split_once('-') {
                Some(("I", label)) => (label, false),
                Some(("E" | "L", label)) if has_scheme => (label, false),
                Some(("B" | "S" | "U", label)) if has_scheme => (label, true),
                _ => (name.as_str(), false),
            };
            let index = labels
                .iter()
                .position(|it| it == label)
                .unwrap_or(labels.len());
            if index == labels.len() {
                labels.push(label.to_owned());
            }
            tags.push(Some(Tag {
                label: index,
                begins_entity,
            }));
        }
        (Self(tags), labels)
    }

    /// The entities of one window. Each has the highest score of its words.
    pub(super) fn find(&self, text: &str, tokens: &[Token], scores: &[Vec<f32>]) -> Vec<Entity> {
        let mut entities: Vec<Entity> = Vec::new();
        let mut open_label = None;
        for word in self.words(text, tokens, scores) {
            let Some((tag, score)) = word.tag else {
                open_label = None;
                continue;
            };
            if let Some(entity) = entities.last_mut()
                && open_label == Some(tag.label)
                && (!tag.begins_entity || is_attached(text, &entity.span, &word.span))
            {
                entity.span.end = entity.span.end.max(word.span.end);
                entity.score = entity.score.max(score);
            } else {
                entities.push(Entity {
                    label: tag.label,
                    score,
                    span: word.span,
                });
            }
            open_label = Some(tag.label);
        }
        entities
    }

    /// A word has the tag of its first piece that has one.
    fn words(&self, text: &str, tokens: &[Token], scores: &[Vec<f32>]) -> Vec<Word> {
        let mut words: Vec<Word> = Vec::new();
        for (token, scores) in tokens.iter().zip(scores) {
            if token.span.is_empty() {
                continue;
            }
            let tag = self.likeliest(scores);
            match words.last_mut() {
                Some(word) if continues_word(text, &word.span, &token.span) => {
                    word.span.end = word.span.end.max(token.span.end);
                    word.tag = word.tag.or(tag);
                }
                _ => words.push(Word {
                    span: token.span.clone(),
                    tag,
                }),
            }
        }
        words
    }

    fn likeliest(&self, scores: &[f32]) -> Option<(Tag, f32)> {
        let (tag, score) = self
            .0
            .iter()
            .zip(scores)
            .max_by(|a, b| a.1.total_cmp(b.1))?;
        Some(((*tag)?, *score))
    }
}

struct Word {
    span: Range<usize>,
    tag: Option<(Tag, f32)>,
}

/// Tokenizers disagree on what a word is: for some, all up to the next space, with a comma or a whole Chinese sentence.
fn continues_word(text: &str, word: &Range<usize>, token: &Range<usize>) -> bool {
    if token.start < word.end {
        return true;
    }
    // Between the two lies what the tokenizer dropped, such as an accent or a soft hyphen.
    !text[word.end..token.start].contains(char::is_whitespace)
        && text[word.clone()].ends_with(is_in_spaced_word)
        && text[token.clone()].starts_with(is_in_spaced_word)
}

/// Some models begin an entity at each piece of "Jean-Paul" or "J.R.".
fn is_attached(text: &str, entity: &Range<usize>, word: &Range<usize>) -> bool {
    entity.end == word.start && !text[word.clone()].starts_with(is_written_without_spaces)
}

fn is_in_spaced_word(c: char) -> bool {
    (c.is_alphanumeric() || is_combining_mark(c)) && !is_written_without_spaces(c)
}

fn is_written_without_spaces(c: char) -> bool {
    matches!(
        c,
        '\u{0E00}'..='\u{109F}' // Thai, Lao, Tibetan, Myanmar
            | '\u{1780}'..='\u{17FF}' // Khmer
            | '\u{2E80}'..='\u{9FFF}' // kana and ideographs
            | '\u{F900}'..='\u{FAFF}'
            | '\u{20000}'..='\u{3FFFF}'
    )
}

/// Makes one of each entity that several windows found, and orders them by their start.
pub(super) fn unite(mut found: Vec<Entity>) -> Vec<Entity> {
    found.sort_by_key(|entity| (entity.label, entity.span.start));
    let mut united: Vec<Entity> = Vec::new();
    for entity in found {
        match united.last_mut() {
            Some(last) if last.label == entity.label && entity.span.start < last.span.end => {
                last.span.end = last.span.end.max(entity.span.end);
                last.score = last.score.max(entity.score);
            }
            _ => united.push(entity),
        }
    }
    united.sort_by_key(|entity| entity.span.start);
    united
}
