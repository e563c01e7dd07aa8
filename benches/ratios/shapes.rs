//! The requests and answers that take the most memory for their size.

use bytes::Bytes;
use http::StatusCode;

use self::Place::{Error, Held, Live, Request, Whole};

pub(crate) const PROSE: &str = "The ferry leaves the northern harbour shortly after dawn. ";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Request,
    Whole,
    Error,
    Held,
    Live,
}

impl Place {
    pub(crate) fn status(self) -> StatusCode {
        match self {
            Error => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::OK,
        }
    }

    pub(crate) fn content_type(self) -> &'static str {
        match self {
            Held | Live => "text/event-stream",
            _ => "application/json",
        }
    }
}

/// A frame, in which `…` stands for a unit that is repeated. In the unit, `#` is its number.
pub(crate) struct Shape {
    pub(crate) place: Place,
    pub(crate) path: &'static str,
    name: &'static str,
    frame: String,
    unit: String,
}

impl Shape {
    pub(crate) fn title(&self) -> String {
        format!("{:?}: {}", self.place, self.name)
    }

    pub(crate) fn body(&self, size: usize) -> Bytes {
        let mut units = String::new();
        let mut number = 0;
        while units.len() < size {
            units += &self.unit.replace('#', &number.to_string());
            number += 1;
        }
        self.frame.replace('…', &units).into()
    }
}

fn shape(place: Place, name: &'static str, frame: &str, unit: &str) -> Shape {
    Shape {
        place,
        path: "/v1/chat/completions",
        name,
        frame: frame.to_owned(),
        unit: unit.to_owned(),
    }
}

pub(crate) fn all() -> Vec<Shape> {
    let mut shapes = requests();
    shapes.extend(whole_answers());
    shapes.extend(streams(Held));
    shapes.extend(streams(Live));
    shapes
}

/// "refund" needs approval. The padded shapes are as dense as the bound on texts lets them be.
fn requests() -> Vec<Shape> {
    let text = r#"{"messages":[{"role":"user","content":"…"}]}"#;
    let review = r#"{"messages":[{"role":"user","content":"…refund"}]}"#;
    let messages = r#"{"messages":[…{"role":"user","content":"a"}]}"#;
    let reviewed = r#"{"messages":[…{"role":"user","content":"refund"}]}"#;
    let parts = r#"{"messages":[{"role":"user","content":[…"a"]}]}"#;
    let field = r#"{"messages":[{"role":"user","content":"a"}],"x":[…0]}"#;
    let reviewed_field = r#"{"messages":[{"role":"user","content":"refund"}],"x":[…0]}"#;
    let metadata = r#"{"messages":[{"role":"user","content":"a"}],"metadata":{…"a":0}}"#;
    let root = r#"{…"messages":[{"role":"user","content":"a"}]}"#;
    let message = r#"{"role":"user","content":"a"},"#;
    let padded = |unit: &str| format!("{unit:128}");
    let nested = format!("{}{},", "[".repeat(120), "]".repeat(120));
    let table = [
        ("prose", text, PROSE),
        ("escapes", text, r"\n\u00e9"),
        ("addresses", text, "a@b.de "),
        ("secrets", text, "pwd=Zx81kq0P "),
        ("spaced addresses", text, &format!("{:140}", "a@b.de")),
        ("tiny messages", messages, message),
        ("padded messages", messages, &padded(message)),
        ("tiny parts", parts, r#"{"type":"text","text":"a"},"#),
        (
            "padded parts with addresses",
            parts,
            &padded(r#""a@b.de ","#),
        ),
        ("objects in an unknown field", field, r#"{"a":"b"},"#),
        ("strings", field, r#""a","#),
        ("strings with addresses", field, r#""a@b.de","#),
        ("numbers", field, "0,"),
        ("empty arrays", field, "[],"),
        ("empty messages", messages, "{},"),
        ("deep nesting", field, &nested),
        ("keys", metadata, r##""#":"a","##),
        ("keys at the top", root, r##""#":0,"##),
        ("suspended prose", review, PROSE),
        ("suspended messages", reviewed, &padded(message)),
        ("suspended strings", reviewed_field, r#""a","#),
    ];
    let shapes = table.map(|(name, frame, unit)| shape(Request, name, frame, unit));
    shapes.into()
}

fn whole_answers() -> Vec<Shape> {
    let message = |members: &str| format!(r#"{{"choices":[{{"message":{{{members}}}}}]}}"#);
    let text = message(r#""content":"…""#);
    let review = message(r#""content":"…refund""#);
    let call = |last: &str| {
        let function = format!(r#"{{"name":"f","arguments":{{"rows":[…"{last}"]}}}}"#);
        message(&format!(r#""tool_calls":[{{"function":{function}}}]"#))
    };
    let calls = message(r#""tool_calls":[…{}]"#);
    let tiny_call =
        r#"{"id":"call_#","type":"function","function":{"name":"f","arguments":"{}"}},"#;
    let logprobs = r#"{"choices":[{"message":{"content":"a@b.de"},"logprobs":{"content":[…{}]}}]}"#;
    let token = r#"{"token":"a","logprob":0,"bytes":[97]},"#;
    vec![
        shape(Whole, "prose", &text, PROSE),
        shape(Whole, "addresses", &text, "a@b.de "),
        shape(
            Whole,
            "empty choices",
            r#"{"choices":[…{}]}"#,
            r#"{"finish_reason":1},"#,
        ),
        shape(Whole, "logprobs", logprobs, token),
        shape(Whole, "tool calls", &calls, tiny_call),
        shape(Whole, "arguments", &call("a"), r#""a","#),
        shape(Whole, "suspended prose", &review, PROSE),
        shape(Whole, "suspended arguments", &call("refund"), r#""a","#),
        shape(Error, "addresses", r#"{"error":[…0]}"#, r#""a@b.de","#),
    ]
}

fn streams(place: Place) -> Vec<Shape> {
    let event =
        |delta: &str| format!("data: {{\"choices\":[{{\"index\":0,\"delta\":{delta}}}]}}\n\n");
    let padded = |delta: &str| event(&format!("{delta:60}"));
    let end = "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";
    let flood = format!("{}…{end}", event(r#"{"content":"che"}"#));
    let one = event(r#"{"content":"…"}"#) + end;
    let argument = r#"{"tool_calls":[{"index":0,"function":{"arguments":"a"}}]}"#;
    let call =
        r#"{"tool_calls":[{"index":#,"id":"call_#","function":{"name":"f","arguments":"{}"}}]}"#;
    let block = "data: {\"type\":\"content_block_start\",\"index\":#,\"content_block\":{\"type\":\"text\",\"text\":\"a \"}}\n\n\
                 data: {\"type\":\"content_block_stop\",\"index\":#}\n\n";
    let blocks = shape(
        place,
        "blocks",
        "…data: {\"type\":\"message_stop\"}\n\n",
        block,
    );
    vec![
        shape(place, "one event", &one, PROSE),
        shape(place, "one event of addresses", &one, "a@b.de "),
        shape(place, "tiny events", &flood, &event(r#"{"content":"a "}"#)),
        shape(
            place,
            "padded events",
            &flood,
            &padded(r#"{"content":"a "}"#),
        ),
        shape(
            place,
            "events with addresses",
            &flood,
            &padded(r#"{"content":" a@b.de"}"#),
        ),
        shape(place, "empty events", &flood, "data: {}\n\n"),
        shape(place, "comments", &flood, ": a\n\n"),
        shape(place, "arguments", &flood, &event(argument)),
        shape(place, "tool calls", &flood, &event(call)),
        Shape {
            path: "/v1/messages",
            ..blocks
        },
    ]
}
