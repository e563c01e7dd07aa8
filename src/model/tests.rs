//! Scores, which the public API does not show, against those of Python's `transformers`.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{Device, Tensor};
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::Config;
use super::network::Network;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A line of the file that `tests/models/reference.py` writes.
#[derive(Deserialize)]
struct Case {
    config: Value,
    shapes: HashMap<String, Vec<usize>>,
    ids: Vec<u32>,
    scores: Vec<f32>,
}

fn cases() -> Result<Vec<Case>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models/reference.jsonl");
    let mut cases = Vec::new();
    for line in std::fs::read_to_string(path)?.lines() {
        cases.push(serde_json::from_str(line)?);
    }
    Ok(cases)
}

fn weight(name: &str, shape: &[usize]) -> Result<Tensor> {
    let centre = if name.to_lowercase().ends_with("norm.weight") {
        1.0
    } else {
        0.0
    };
    let mut state = crc32fast::hash(name.as_bytes());
    let mut values = Vec::new();
    for _ in 0..shape.iter().product() {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        values.push((state >> 16) as f32 / 65536.0 - 0.5 + centre);
    }
    Ok(Tensor::from_vec(values, shape, &Device::Cpu)?)
}

fn scores(case: &Case) -> Result<Vec<f32>> {
    let folder = tempfile::tempdir()?;
    let mut weights = HashMap::new();
    for (name, shape) in &case.shapes {
        weights.insert(name, weight(name, shape)?);
    }
    candle_core::safetensors::save(&weights, folder.path().join("model.safetensors"))?;
    std::fs::write(folder.path().join("config.json"), case.config.to_string())?;
    let network = Network::load(folder.path(), &Config::read(folder.path())?)?;
    Ok(network.scores(&case.ids)?.concat())
}

fn assert_same_scores(case: &Case) -> Result<()> {
    let class = &case.config["architectures"];
    let scores = scores(case)?;
    assert_eq!(scores.len(), case.scores.len(), "{class}");
    for (ours, theirs) in scores.iter().zip(&case.scores) {
        assert!(
            (ours - theirs).abs() < 1e-5,
            "{class}: {ours}, not {theirs}"
        );
    }
    Ok(())
}

#[test]
fn every_architecture_scores_as_in_python() -> Result<()> {
    let cases = cases()?;
    assert_eq!(cases.len(), 16);
    for case in &cases {
        assert_same_scores(case)?;
    }
    Ok(())
}

#[test]
fn the_settings_of_transformers_4_mean_the_same() -> Result<()> {
    for mut case in cases()? {
        let config = &mut case.config;
        if config["model_type"] == "modernbert" {
            let period = if config["layer_types"][2] == "full_attention" {
                2
            } else {
                3
            };
            config["global_attn_every_n_layers"] = json!(period);
            config["global_rope_theta"] = json!(160_000.0);
            config["local_rope_theta"] = json!(10_000.0);
            config["layer_types"] = Value::Null;
            config["rope_parameters"] = Value::Null;
        } else if config["model_type"] == "deberta-v2" {
            config["pos_att_type"] = json!("p2c|c2p");
        }
        assert_same_scores(&case)?;
    }
    Ok(())
}

#[test]
fn no_weight_may_be_missing() -> Result<()> {
    for mut case in cases()? {
        for (name, shape) in case.shapes.clone() {
            case.shapes.remove(&name);
            assert!(scores(&case).is_err(), "{name}");
            case.shapes.insert(name, shape);
        }
    }
    Ok(())
}
