//! One answer in each provider's format.

use http::Request;
use serde_json::{Value, json};
use tower_guardrails::GuardBody;

use super::{Answer, Reply, merged, post};

/// What a model says, in this order.
#[derive(Clone, Default)]
pub(crate) struct Said {
    pub(crate) reasoning: Vec<String>,
    pub(crate) text: Vec<String>,
    pub(crate) tool: Option<(&'static str, Value)>,
    pub(crate) filtered: bool,
}

impl Said {
    pub(crate) fn tool(text: &str, name: &'static str, arguments: Value) -> Self {
        Self {
            tool: Some((name, arguments)),
            ..text.into()
        }
    }

    fn arguments(&self) -> Vec<String> {
        self.tool
            .iter()
            .flat_map(|(_, arguments)| pieces(&arguments.to_string(), 3))
            .collect()
    }
}

impl From<&str> for Said {
    fn from(text: &str) -> Self {
        pieces(text, 3).into()
    }
}

impl From<Vec<String>> for Said {
    fn from(text: Vec<String>) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

impl<const N: usize> From<[&str; N]> for Said {
    fn from(text: [&str; N]) -> Self {
        text.map(String::from).to_vec().into()
    }
}

pub(crate) fn pieces(text: &str, size: usize) -> Vec<String> {
    text.chars()
        .collect::<Vec<_>>()
        .chunks(size)
        .map(String::from_iter)
        .collect()
}

/// Server-sent events, named by their `type` if they have one. A string stands as it is.
pub(crate) fn sse(events: impl IntoIterator<Item = Value>) -> Answer {
    let frame = |event: Value| match (event["type"].as_str(), event.as_str()) {
        (_, Some(text)) => format!("data: {text}\n\n"),
        (Some(name), _) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    Answer::new("text/event-stream", events.into_iter().map(frame))
}

/// A Chat chunk of the first choice.
pub(crate) fn chunk(delta: Value) -> Value {
    json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Chat,
    Completions,
    Responses,
    Anthropic,
    Gemini,
    GeminiArray,
    Ollama,
    OllamaGenerate,
}

use Format::{
    Anthropic, Chat, Completions, Gemini, GeminiArray, Ollama, OllamaGenerate, Responses,
};

impl Format {
    pub(crate) const ALL: [Self; 8] = [
        Chat,
        Completions,
        Responses,
        Anthropic,
        Gemini,
        GeminiArray,
        Ollama,
        OllamaGenerate,
    ];

    pub(crate) fn has_tools(self) -> bool {
        !matches!(self, Completions | OllamaGenerate)
    }

    /// What only a stream that ended well holds.
    pub(crate) fn success_marker(self) -> &'static str {
        match self {
            Chat | Completions => "[DONE]",
            Responses => "response.completed",
            Anthropic => "message_stop",
            Gemini | GeminiArray => "STOP",
            Ollama | OllamaGenerate => "\"done\":true",
        }
    }

    pub(crate) fn ask(self, prompt: &str, stream: bool) -> Request<GuardBody> {
        let messages = json!({"stream": stream, "messages": [{"role": "user", "content": prompt}]});
        let contents = json!({"contents": [{"role": "user", "parts": [{"text": prompt}]}]});
        let (path, body) = match self {
            Chat => ("/v1/chat/completions", messages),
            Completions => (
                "/v1/completions",
                json!({"stream": stream, "prompt": prompt}),
            ),
            Responses => ("/v1/responses", json!({"stream": stream, "input": prompt})),
            Anthropic => ("/v1/messages", messages),
            Gemini | GeminiArray if !stream => ("/v1beta/models/m:generateContent", contents),
            Gemini => ("/v1beta/models/m:streamGenerateContent?alt=sse", contents),
            GeminiArray => ("/v1beta/models/m:streamGenerateContent", contents),
            Ollama => ("/api/chat", messages),
            OllamaGenerate => ("/api/generate", json!({"stream": stream, "prompt": prompt})),
        };
        post(path, body.to_string())
    }

    pub(crate) fn answer(self, said: impl Into<Said>, stream: bool) -> Answer {
        if stream {
            self.stream(said)
        } else {
            self.whole(said)
        }
    }

    pub(crate) fn whole(self, said: impl Into<Said>) -> Answer {
        let said = said.into();
        let (text, reasoning) = (said.text.concat(), said.reasoning.concat());
        let finish = if said.filtered {
            "content_filter"
        } else {
            "stop"
        };
        Answer::json(match self {
            Chat => {
                let calls = said
                    .tool
                    .map(|(name, it)| json!([{"id": "t", "function": {"name": name, "arguments": it.to_string()}}]));
                let message = json!({"role": "assistant", "content": text, "reasoning_content": reasoning, "tool_calls": calls});
                json!({"id": "c", "choices": [{"index": 0, "message": message, "finish_reason": finish}]})
            }
            Completions => {
                json!({"choices": [{"index": 0, "text": text, "finish_reason": finish}]})
            }
            Responses => response(&said),
            Anthropic => {
                let mut blocks = vec![
                    json!({"type": "thinking", "thinking": reasoning}),
                    json!({"type": "text", "text": text}),
                ];
                blocks.extend(
                    said.tool.map(|(name, input)| json!({"type": "tool_use", "id": "t", "name": name, "input": input})),
                );
                json!({"type": "message", "content": blocks, "stop_reason": if said.filtered { "refusal" } else { "end_turn" }})
            }
            Gemini | GeminiArray => candidate(gemini_parts(&said), Some(said.filtered)),
            Ollama | OllamaGenerate => self.ollama_line(&reasoning, &text, said.tool, true),
        })
    }

    pub(crate) fn stream(self, said: impl Into<Said>) -> Answer {
        let said = said.into();
        let finish = json!({"choices": [{"index": 0, "finish_reason": if said.filtered { "content_filter" } else { "stop" }}]});
        let closing = [
            finish,
            json!({"choices": [], "usage": {"total_tokens": 8}}),
            "[DONE]".into(),
        ];
        let gemini = || {
            gemini_parts(&said)
                .into_iter()
                .map(|part| candidate(vec![part], None))
                .chain([candidate(vec![], Some(said.filtered))])
        };
        match self {
            Chat => {
                let call = |function| json!({"tool_calls": [{"index": 0, "function": function}]});
                let mut deltas = vec![json!({"role": "assistant", "content": ""})];
                deltas.extend(
                    said.reasoning
                        .iter()
                        .map(|piece| json!({"reasoning_content": piece})),
                );
                deltas.extend(said.text.iter().map(|piece| json!({"content": piece})));
                deltas.extend(
                    said.tool
                        .iter()
                        .map(|(name, _)| call(json!({"name": name, "arguments": ""}))),
                );
                deltas.extend(
                    said.arguments()
                        .iter()
                        .map(|piece| call(json!({"arguments": piece}))),
                );
                sse(deltas.into_iter().map(chunk).chain(closing))
            }
            Completions => sse(said
                .text
                .iter()
                .map(|piece| json!({"choices": [{"index": 0, "text": piece}]}))
                .chain(closing)),
            Responses => sse(response_events(&said)),
            Anthropic => sse(message_events(&said)),
            Gemini => sse(gemini()),
            GeminiArray => {
                let elements = gemini()
                    .enumerate()
                    .map(|(at, it)| format!("{}{it:#}", if at == 0 { "[" } else { "\n,\r\n" }));
                Answer::new("application/json", elements.chain(["\n]".to_owned()]))
            }
            Ollama | OllamaGenerate => {
                let mut lines: Vec<_> = said
                    .reasoning
                    .iter()
                    .map(|piece| self.ollama_line(piece, "", None, false))
                    .collect();
                lines.extend(
                    said.text
                        .iter()
                        .map(|piece| self.ollama_line("", piece, None, false)),
                );
                lines.extend([
                    self.ollama_line("", "", said.tool, false),
                    self.ollama_line("", "", None, true),
                ]);
                Answer::new(
                    "application/x-ndjson",
                    lines.iter().map(|line| format!("{line}\n")),
                )
            }
        }
    }

    /// The answer's text as a client would put it together.
    pub(crate) fn text(self, reply: &Reply) -> String {
        let all = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let texts = |document: Value| match self {
            Chat => vec![
                document["choices"][0]["message"]["content"].clone(),
                document["choices"][0]["delta"]["content"].clone(),
            ],
            Completions => vec![document["choices"][0]["text"].clone()],
            Responses if document["type"] == "response.output_text.delta" => {
                vec![document["delta"].clone()]
            }
            Responses => vec![document["output"][1]["content"][0]["text"].clone()],
            Anthropic => vec![
                document["content"][1]["text"].clone(),
                document["delta"]["text"].clone(),
            ],
            Gemini | GeminiArray => {
                let parts = all(&document["candidates"][0]["content"]["parts"]).into_iter();
                parts
                    .filter(|part| part["thought"] != true)
                    .map(|part| part["text"].clone())
                    .collect()
            }
            Ollama | OllamaGenerate => vec![
                document["message"]["content"].clone(),
                document["response"].clone(),
            ],
        };
        reply
            .documents()
            .into_iter()
            .flat_map(texts)
            .filter_map(|text| text.as_str().map(str::to_owned))
            .collect()
    }

    fn ollama_line(
        self,
        thinking: &str,
        text: &str,
        tool: Option<(&str, Value)>,
        done: bool,
    ) -> Value {
        let calls = tool
            .map(|(name, arguments)| json!([{"function": {"name": name, "arguments": arguments}}]));
        match self {
            Ollama => {
                json!({"message": {"role": "assistant", "content": text, "thinking": thinking, "tool_calls": calls}, "done": done})
            }
            _ => json!({"response": text, "thinking": thinking, "done": done}),
        }
    }
}

fn gemini_parts(said: &Said) -> Vec<Value> {
    let thoughts = said
        .reasoning
        .iter()
        .map(|piece| json!({"text": piece, "thought": true}));
    let calls = said
        .tool
        .iter()
        .map(|(name, args)| json!({"functionCall": {"name": name, "args": args}}));
    thoughts
        .chain(said.text.iter().map(|piece| json!({"text": piece})))
        .chain(calls)
        .collect()
}

fn candidate(parts: Vec<Value>, filtered: Option<bool>) -> Value {
    let finish = filtered.map(|filtered| if filtered { "SAFETY" } else { "STOP" });
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}]})
}

fn response(said: &Said) -> Value {
    let mut output = vec![
        json!({"id": "r", "type": "reasoning", "summary": [{"type": "summary_text", "text": said.reasoning.concat()}]}),
        json!({"id": "m", "type": "message", "content": [{"type": "output_text", "text": said.text.concat()}]}),
    ];
    output.extend(
        said.tool
            .iter()
            .map(|(name, it)| json!({"id": "f", "type": "function_call", "name": name, "arguments": it.to_string()})),
    );
    json!({"object": "response", "output": output, "incomplete_details": said.filtered.then(|| json!({"reason": "content_filter"}))})
}

fn response_events(said: &Said) -> Vec<Value> {
    let response = response(said);
    let mut events = vec![
        json!({"type": "response.created", "response": {"output": [], "status": "in_progress"}}),
    ];
    let lanes = [
        (
            "reasoning_summary_text",
            "text",
            json!({"summary_index": 0}),
            json!({"summary": []}),
            said.reasoning.clone(),
        ),
        (
            "output_text",
            "text",
            json!({"content_index": 0}),
            json!({"content": []}),
            said.text.clone(),
        ),
        (
            "function_call_arguments",
            "arguments",
            json!({}),
            json!({"arguments": ""}),
            said.arguments(),
        ),
    ];
    for (index, (item, (lane, key, place, empty, deltas))) in response["output"]
        .as_array()
        .unwrap()
        .iter()
        .zip(lanes)
        .enumerate()
    {
        let event = |name: String, more| {
            merged(
                merged(
                    json!({"type": format!("response.{name}"), "output_index": index}),
                    place.clone(),
                ),
                more,
            )
        };
        events.push(event(
            "output_item.added".into(),
            json!({"item": merged(item.clone(), empty)}),
        ));
        events.extend(
            deltas
                .iter()
                .map(|delta| event(format!("{lane}.delta"), json!({ "delta": delta }))),
        );
        events.extend([
            event(format!("{lane}.done"), json!({key: deltas.concat()})),
            event("output_item.done".into(), json!({ "item": item })),
        ]);
    }
    events.push(
        json!({"type": if said.filtered { "response.incomplete" } else { "response.completed" }, "response": response}),
    );
    events
}

fn message_events(said: &Said) -> Vec<Value> {
    let mut blocks = vec![
        (
            json!({"type": "thinking", "thinking": ""}),
            "thinking_delta",
            "thinking",
            said.reasoning.clone(),
        ),
        (
            json!({"type": "text", "text": ""}),
            "text_delta",
            "text",
            said.text.clone(),
        ),
    ];
    blocks.extend(said.tool.iter().map(|(name, _)| {
        (
            json!({"type": "tool_use", "name": name, "input": {}}),
            "input_json_delta",
            "partial_json",
            said.arguments(),
        )
    }));
    let mut events = vec![
        json!({"type": "message_start", "message": {"type": "message", "content": []}}),
        json!({"type": "ping"}),
    ];
    for (index, (block, kind, key, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(
                |piece| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop = if said.filtered { "refusal" } else { "end_turn" };
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": stop}}),
        json!({"type": "message_stop"}),
    ]);
    events
}
