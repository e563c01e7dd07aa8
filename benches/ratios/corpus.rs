//! Real prose and real words, from Debian's packages.

use std::collections::HashSet;
use std::io::Read;
use std::path::PathBuf;

use serde_json::{Value, json};
use tower_guardrails::Policy;

const SIZE: usize = 1_000_000;

fn read(path: &str) -> Vec<u8> {
    std::fs::read(path).unwrap_or_else(|_| {
        eprintln!(
            "{path} is missing: apt-get install fortunes fortunes-de debian-reference-ja wamerican-huge wngerman"
        );
        std::process::exit(2)
    })
}

fn text(path: &str) -> String {
    String::from_utf8_lossy(&read(path)).into_owned()
}

fn megabyte(mut text: String) -> String {
    text = text.repeat(SIZE.div_ceil(text.len()));
    text.truncate(text.floor_char_boundary(SIZE));
    text
}

fn fortunes(files: &[&str]) -> String {
    megabyte(
        files
            .iter()
            .map(|file| text(&format!("/usr/share/games/fortunes/{file}")).replace("\n%\n", "\n\n"))
            .collect(),
    )
}

pub(crate) fn english() -> String {
    fortunes(&[
        "people",
        "science",
        "politics",
        "work",
        "literature",
        "wisdom",
        "law",
        "education",
        "cookie",
    ])
}

pub(crate) fn german() -> String {
    fortunes(&["de/zitate"])
}

/// The lines of a manual that are mostly Japanese, so without its tables and commands.
pub(crate) fn japanese() -> String {
    let mut manual = String::new();
    flate2::read::GzDecoder::new(
        &read("/usr/share/debian-reference/debian-reference.ja.txt.gz")[..],
    )
    .read_to_string(&mut manual)
    .unwrap();
    megabyte(
        manual
            .lines()
            .map(str::trim)
            .filter(|line| line.len() > 2 * line.chars().count())
            .collect(),
    )
}

/// The English prose with markup around every fifth word.
pub(crate) fn markdown() -> String {
    let english = english();
    let words = english
        .split_whitespace()
        .enumerate()
        .map(|(number, word)| match number % 20 {
            0 => format!("**{word}** "),
            5 => format!("`{word}` "),
            10 => format!("*{word}* "),
            15 => format!("<b>{word}</b>\n- "),
            _ => format!("{word} "),
        });
    megabyte(words.collect())
}

/// This crate's own, which speaks of tokens and passwords more than most.
pub(crate) fn source_code() -> String {
    let mut paths = vec![PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))];
    let mut code = String::new();
    while let Some(path) = paths.pop() {
        if let Ok(entries) = path.read_dir() {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
            paths.sort();
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            code += &std::fs::read_to_string(path).unwrap();
        }
    }
    megabyte(code)
}

pub(crate) fn english_words(count: usize, absent_from: &str) -> Vec<String> {
    absent_words("/usr/share/dict/american-english-huge", count, absent_from)
}

pub(crate) fn german_words(count: usize, absent_from: &str) -> Vec<String> {
    absent_words("/usr/share/dict/ngerman", count, absent_from)
}

/// Random dictionary words that the text does not hold, as with a ban on clean traffic.
fn absent_words(dictionary: &str, count: usize, prose: &str) -> Vec<String> {
    let written = prose.to_lowercase();
    let rendered = written.replace(['*', '~', '`'], "");
    let present: HashSet<_> = [&written, &rendered]
        .iter()
        .flat_map(|it| it.split(|c: char| !c.is_alphabetic()))
        .collect();
    let dictionary = text(dictionary);
    let is_absent = |word: &&str| {
        word.len() > 3
            && word.chars().all(char::is_alphabetic)
            && !present.contains(&*word.to_lowercase())
    };
    let mut words: Vec<_> = dictionary.lines().filter(is_absent).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut words);
    words[..count].iter().map(|&word| word.to_owned()).collect()
}

/// Made-up terms of three characters that the text uses, since Debian has no plain Japanese word list.
pub(crate) fn japanese_terms(count: usize, prose: &str) -> Vec<String> {
    let chars: Vec<char> = prose
        .chars()
        .filter(|c| !c.is_ascii() && c.is_alphabetic())
        .collect();
    let present: HashSet<&[char]> = chars.windows(3).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let terms = std::iter::repeat_with(|| [(); 3].map(|()| chars[random.usize(..chars.len())]));
    terms
        .filter(|term| !present.contains(&term[..]))
        .take(count)
        .map(String::from_iter)
        .collect()
}

/// One configuration with one list on prompts and answers.
pub(crate) fn policy_json(terms: &[String], stream: &str) -> Value {
    json!({
        "default_configuration": 1,
        "configurations": [{"uid": 1}],
        "term_lists": [{"name": "Bench", "configurations": [1], "forbidden": terms, "applies_to": "both", "stream": stream}],
    })
}

pub(crate) fn policy(terms: &[String], stream: &str) -> Policy {
    serde_json::from_value(policy_json(terms, stream)).unwrap()
}
