//! Texts that came without a body, as a transcript and back.

use super::queue::Transcript;
use crate::text::Text;
use crate::verdict::Stage;
use crate::wire::Event;

impl Transcript {
    /// Each text is one lane, whose id is its position.
    pub(crate) fn of_texts(stage: Stage, texts: Vec<Text>) -> Box<Self> {
        let mut given_tools = std::collections::BTreeMap::new();
        for (id, text) in (0..).zip(&texts) {
            if let Some(tool) = &text.result_of {
                given_tools.insert(id, tool.clone());
            }
        }
        let mut transcript = Self::of(Event::of_texts(stage, texts));
        transcript.given_tools = given_tools;
        transcript
    }

    /// What the checks have made of the texts of `of_texts`.
    pub(crate) fn edited_texts(&self, count: usize) -> Vec<String> {
        let mut texts = Vec::with_capacity(count);
        for (_, lane) in self.lanes.iter().take(count) {
            let original = lane.copy_of.map_or(lane, |id| &self.lanes[id]);
            texts.push(original.current().to_owned());
        }
        texts
    }
}
