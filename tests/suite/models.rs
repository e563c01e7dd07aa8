//! Local detectors, with models that are made here.

#[cfg(feature = "cli")]
mod pull;
mod tiny;

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;
use tower_guardrails::Policy;

use self::tiny::{MAX_TOKENS, Model, sentence_pieces};
use crate::support::{BLOCKED, Chat, NOT_CHECKED, World};

const HIDES_NAMES: &str = r#"
labels = { PER = "person", LOC = "place" }

[[filters]]
name = "Names"
find = ["person", "place"]
action = "mask"
applies_to = "prompts"
configurations = "all"
"#;

const BLOCKS_RUDENESS: &str = r#"
labels = { rude = "rude" }

[[filters]]
name = "Tone"
find = ["rude"]
action = "block"
applies_to = "prompts"
configurations = "all"
"#;

fn write_policy(folder: &Path, model: &str, rest: &str) -> std::path::PathBuf {
    let path = folder.join("policy.toml");
    let head =
        "default_configuration = 1\n[[configurations]]\nuid = 1\n[[detectors]]\nname = \"local\"";
    fs::write(&path, format!("{head}\nmodel = {model:?}{rest}")).unwrap();
    path
}

/// A folder with the model in `model`.
fn saved(model: &Model) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    model.save(&folder.path().join("model"));
    folder
}

fn world(folder: &TempDir, rest: &str) -> World {
    let world = World::new(Policy::load(write_policy(folder.path(), "model", rest)).unwrap());
    world.provider.says([Chat.whole("Fine.")]);
    world
}

/// What stands between `«` and `»` is masked as one, and nothing else.
async fn assert_hides(world: &World, marked: &str) {
    let mut expected = String::new();
    for (index, part) in marked.split(['«', '»']).enumerate() {
        expected += if index % 2 == 0 { part } else { "***" };
    }
    let reply = world
        .send(Chat.ask(&marked.replace(['«', '»'], ""), false))
        .await;
    assert_eq!(reply.code(), None);
    let sent = world.provider.calls().pop().unwrap().json();
    assert_eq!(sent["messages"][0]["content"], expected);
}

#[tokio::test]
async fn an_entity_is_whole_words() {
    let world = world(&saved(&Model::names()), HIDES_NAMES);
    for marked in [
        "nothing and nobody",
        "«Anna Berg» and «New York».",
        "«ANNA», «Berg»",
        "«Jürgen» and «Ju\u{308}rgen Berg»",
        "«Annas» and «McBerg»",
        "«Anna-Jürgen Berg»",
        "🙂🙂 café 你好 «Anna» 🙂",
        "and🙂 «Anna»🙂 and ❤️«Jürgen Berg»❤️ and",
        "我是«王伟»。",
        "[CLS] and [SEP] are text",
        "\u{0}\u{200d}",
    ] {
        assert_hides(&world, marked).await;
    }
}

#[tokio::test]
async fn a_tokenizer_file_neither_cuts_a_text_off_nor_widens_a_name() {
    let folder = saved(&Model::names());
    fs::write(
        folder.path().join("model/tokenizer.json"),
        sentence_pieces().to_string(),
    )
    .unwrap();
    let world = world(&folder, HIDES_NAMES);
    for marked in [
        "and",
        "and and and and and «Anna Berg», and",
        "我是«王伟»你好",
    ] {
        assert_hides(&world, marked).await;
    }
}

#[tokio::test]
async fn the_tokenizers_settings_hold() {
    let folder = saved(&Model::names());
    let settings = json!({"do_lower_case": false, "model_max_length": 1e30});
    fs::write(
        folder.path().join("model/tokenizer_config.json"),
        settings.to_string(),
    )
    .unwrap();
    assert_hides(&world(&folder, HIDES_NAMES), "Anna and «anna»").await;
}

#[tokio::test]
async fn a_name_is_one_span_wherever_it_stands() {
    let world = world(&saved(&Model::names()), HIDES_NAMES);
    for before in 0..3 * MAX_TOKENS {
        for after in ["", " and and and and"] {
            assert_hides(
                &world,
                &format!("{}«Jürgen Berg»{after}", "and ".repeat(before)),
            )
            .await;
        }
    }
    // Longer than a window.
    assert_hides(
        &world,
        &format!("and «Anna{}» and", " Berg".repeat(2 * MAX_TOKENS)),
    )
    .await;
    // Across the place at which the tokenizer's input is cut.
    for length in 16_370..16_390 {
        assert_hides(&world, &format!("{} «Anna Berg» and", "x".repeat(length))).await;
    }
}

#[tokio::test]
async fn a_text_scores_as_its_worst_window() {
    let world = world(&saved(&Model::tone()), BLOCKS_RUDENESS);
    let mut words = vec!["and"; 3 * MAX_TOKENS];
    assert_eq!(
        world.send(Chat.ask(&words.join(" "), false)).await.code(),
        None
    );
    for at in 0..words.len() {
        words[at] = "IDIOT";
        let reply = world.send(Chat.ask(&words.join(" "), false)).await;
        assert_eq!(reply.code(), BLOCKED, "at {at}");
        words[at] = "and";
    }
}

#[tokio::test]
async fn a_text_on_which_the_model_fails_is_not_checked() {
    let mut gives_no_number = Model::tone();
    let embeddings = "bert.embeddings.word_embeddings.weight";
    gives_no_number.set(embeddings, &[18, 8], |at| {
        if at >= 17 * 8 { f32::NAN } else { 0.0 }
    });
    let mut lacks_a_token = Model::tone();
    lacks_a_token.config["vocab_size"] = json!(17);
    lacks_a_token.set(embeddings, &[17, 8], |_| 0.0);
    for model in [gives_no_number, lacks_a_token] {
        let world = world(&saved(&model), BLOCKS_RUDENESS);
        assert_eq!(world.send(Chat.ask("and", false)).await.code(), None);
        assert_eq!(
            world.send(Chat.ask("idiot", false)).await.code(),
            NOT_CHECKED
        );
    }
}

#[tokio::test]
async fn changed_files_are_loaded_anew() {
    let folder = saved(&Model::names());
    let before = world(&folder, HIDES_NAMES);
    fs::write(
        folder.path().join("model/tokenizer_config.json"),
        r#"{"do_lower_case": false}"#,
    )
    .unwrap();
    assert_hides(&before, "«Anna»").await;
    assert_hides(&world(&folder, HIDES_NAMES), "Anna").await;
}

fn load_error(folder: &TempDir, model: &str) -> String {
    let policy = write_policy(folder.path(), model, HIDES_NAMES);
    Policy::load(policy).unwrap_err().to_string()
}

#[test]
fn a_wrong_setting_is_a_policy_error() {
    for (key, value, words) in [
        ("model_type", json!("bart"), "\"bart\" is not supported"),
        (
            "architectures",
            json!(["BertForMaskedLM"]),
            "names no classifier",
        ),
        ("id2label", json!({"0": "O", "2": "B-PER"}), "no name for 1"),
        (
            "id2label",
            json!({"0": "O", "1": "B-PER"}),
            "classifier.weight",
        ),
        ("hidden_size", json!(1_u64 << 60), "`hidden_size`"),
        ("num_attention_heads", json!(0), "`num_attention_heads`"),
        ("num_attention_heads", json!(3), "no multiple"),
        ("num_hidden_layers", json!(1_000_000), "layer.1"),
        ("hidden_act", json!("mish"), "\"mish\""),
        (
            "position_embedding_type",
            json!("relative_key"),
            "only \"absolute\"",
        ),
    ] {
        let mut model = Model::names();
        model.config[key] = value;
        let error = load_error(&saved(&model), "model");
        assert!(error.contains(words), "{key}: {error}");
    }
}

#[test]
fn a_missing_or_damaged_file_is_a_policy_error() {
    for (file, content, words) in [
        ("config.json", None, "config.json"),
        ("config.json", Some("[]"), "no JSON object"),
        ("vocab.txt", None, "no tokenizer.json"),
        ("vocab.txt", Some("and"), "lacks \"[UNK]\""),
        ("tokenizer.json", Some("{}"), "tokenizer.json"),
        (
            "tokenizer_config.json",
            Some(r#"{"model_max_length": 3}"#),
            "at a time",
        ),
        ("model.safetensors", None, "neither model.safetensors"),
        (
            "model.safetensors",
            Some("version https://git-lfs"),
            "damaged",
        ),
    ] {
        let folder = saved(&Model::names());
        let path = folder.path().join("model").join(file);
        match content {
            Some(content) => fs::write(path, content).unwrap(),
            None => fs::remove_file(path).unwrap(),
        }
        let error = load_error(&folder, "model");
        assert!(error.contains(words), "{file}: {error}");
    }
    let empty = tempfile::tempdir().unwrap();
    assert!(load_error(&empty, "example/not-pulled").contains("guardrails pull"));
    assert!(load_error(&empty, "./gone").contains("neither a folder"));
}
