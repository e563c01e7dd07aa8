//! The model that a request asks for.

use percent_encoding::percent_decode_str;

use super::facts::model_in;
use crate::wire::json::Document;

/// The one in the path, as Gemini, Bedrock and Azure have it, or else the body's `model`.
pub(crate) fn named_model(path: &str, body: &[u8]) -> Option<String> {
    let deployment = || path.split_once("/deployments/")?.1.split('/').next();
    if let Some(name) = model_in(path).or_else(deployment) {
        return Some(percent_decode_str(name).decode_utf8_lossy().into_owned());
    }
    let text = std::str::from_utf8(body).ok()?;
    let document = Document::parse(text, 0..text.len()).ok()?;
    Some(document.root().get("model")?.as_str()?.into_owned())
}
