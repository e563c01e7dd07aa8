//! Secrets and terms that are split over adjacent blocks, parts and items.

use serde_json::{Value, json};

use crate::support::*;

/// The ways in which an answer comes in blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Anthropic,
    ResponsesItems,
    ResponsesParts,
    /// Items without deltas.
    ResponsesComplete,
    ChatParts,
}

/// Each block as its deltas.
type Blocks = [Vec<String>];

impl Layout {
    const ALL: [Self; 5] = [
        Self::Anthropic,
        Self::ResponsesItems,
        Self::ResponsesParts,
        Self::ResponsesComplete,
        Self::ChatParts,
    ];

    fn format(self) -> Format {
        match self {
            Self::Anthropic => Format::Anthropic,
            Self::ChatParts => Chat,
            _ => Format::Responses,
        }
    }

    fn items(self, blocks: &Blocks) -> Vec<&Blocks> {
        if self == Self::ResponsesParts {
            return vec![blocks];
        }
        blocks.chunks(1).collect()
    }

    fn whole(self, blocks: &Blocks) -> Value {
        let parts = parts("text", blocks);
        match self {
            Self::Anthropic => json!({"type": "message", "content": parts}),
            Self::ChatParts => json!({"choices": [{"message": {"content": parts}}]}),
            _ => json!({"output": self.items(blocks).into_iter().map(item).collect::<Vec<_>>()}),
        }
    }

    fn stream(self, blocks: &Blocks) -> Answer {
        sse(match self {
            Self::Anthropic => anthropic_events(blocks),
            Self::ChatParts => {
                let parts = parts("text", blocks).into_iter();
                let mut events: Vec<_> = parts.map(|it| chunk(json!({"content": [it]}))).collect();
                events.push("[DONE]".into());
                events
            }
            _ => self.responses_events(blocks),
        })
    }

    fn responses_events(self, blocks: &Blocks) -> Vec<Value> {
        let mut events = vec![json!({"type": "response.created", "response": {"output": []}})];
        for (index, blocks) in self.items(blocks).into_iter().enumerate() {
            let mut add = |name: &str, members: Value| {
                let event = json!({"type": format!("response.{name}"), "output_index": index});
                events.push(merged(event, members));
            };
            add("output_item.added", json!({"item": item(&[])}));
            for (at, deltas) in blocks.iter().enumerate() {
                if self == Self::ResponsesComplete {
                    break;
                }
                let part = |text| json!({"content_index": at, "part": {"type": "output_text", "text": text}});
                add("content_part.added", part(String::new()));
                for delta in deltas {
                    add(
                        "output_text.delta",
                        json!({"content_index": at, "delta": delta}),
                    );
                }
                add(
                    "output_text.done",
                    json!({"content_index": at, "text": deltas.concat()}),
                );
                add("content_part.done", part(deltas.concat()));
            }
            add("output_item.done", json!({"item": item(blocks)}));
        }
        events.push(json!({"type": "response.completed", "response": self.whole(blocks)}));
        events
    }

    /// The text by each way in which a client may read the stream.
    fn readings(self, reply: &Reply) -> Vec<String> {
        let events = reply.documents();
        let read = |name: &str| {
            let named = events.iter().filter(|event| event["type"] == name);
            named.map(text_in).collect::<String>()
        };
        let complete = ["response.output_item.done", "response.completed"];
        let growing = [
            "response.output_text.delta",
            "response.output_text.done",
            "response.content_part.done",
        ];
        match self {
            Self::Anthropic | Self::ChatParts => vec![events.iter().map(text_in).collect()],
            Self::ResponsesComplete => complete.map(read).into(),
            _ => growing.into_iter().chain(complete).map(read).collect(),
        }
    }
}

fn parts(kind: &str, blocks: &Blocks) -> Vec<Value> {
    let part = |deltas: &Vec<String>| json!({"type": kind, "text": deltas.concat()});
    blocks.iter().map(part).collect()
}

fn item(blocks: &Blocks) -> Value {
    json!({"type": "message", "role": "assistant", "content": parts("output_text", blocks)})
}

fn anthropic_events(blocks: &Blocks) -> Vec<Value> {
    let mut events = vec![json!({"type": "message_start", "message": {"content": []}})];
    for (index, deltas) in blocks.iter().enumerate() {
        let block = json!({"type": "text", "text": ""});
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for text in deltas {
            let delta = json!({"type": "text_delta", "text": text});
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}));
    events.push(json!({"type": "message_stop"}));
    events
}

/// All strings under `text` and `delta`, joined.
fn text_in(value: &Value) -> String {
    match value {
        Value::Array(elements) => elements.iter().map(text_in).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| match member.as_str() {
                Some(text) if key == "text" || key == "delta" => text.to_owned(),
                _ => text_in(member),
            })
            .collect(),
        _ => String::new(),
    }
}

fn world(mode: &str) -> World {
    let terms = json!({"forbidden": ["жук", "best price"], "stream": mode, "conceal": true, "applies_to": "both"});
    World::new(policy(
        json!({"term_lists": [list(terms)], "redaction": {"pii": ["email"]}}),
    ))
}

/// The text of the whole answer, or `None` if it is blocked. Its streams must fare alike, and no
/// text that goes out may hold a `hidden` character.
async fn screened(
    worlds: &[World; 2],
    layout: Layout,
    blocks: &Blocks,
    hidden: impl Fn(char) -> bool,
) -> Option<String> {
    let case = format!("{layout:?} {:.600}", format!("{blocks:?}"));
    worlds[0]
        .provider
        .says([Answer::json(layout.whole(blocks))]);
    let whole = worlds[0].send(layout.format().ask("Hi", false)).await;
    let text = text_in(&whole.documents().into());
    assert!(!text.contains(&hidden), "{case}: {text}");
    for world in worlds {
        let answer = layout.stream(blocks);
        world.provider.says([answer.clone()]);
        let reply = world.send(layout.format().ask("Hi", true)).await;
        assert_eq!(reply.code(), whole.code(), "{case}");
        for reading in layout.readings(&reply) {
            assert!(!reading.contains(&hidden), "{case}: {reading}");
            assert!(
                whole.code().is_some() || reading == text,
                "{case}: {reading:.600} is not {text:.600}"
            );
        }
        if text == blocks.concat().concat() {
            assert_eq!(reply.body, answer.raw(), "{case}");
        }
    }
    assert!([None, BLOCKED].contains(&whole.code()), "{case}");
    whole.code().is_none().then_some(text)
}

/// A key whose body has characters that no other text here has.
fn marked_key() -> String {
    format!("sk-{}-{}", "proj", "Q7xZ9XQ8zJ".repeat(5))
}

fn is_of_key(c: char) -> bool {
    "Q7xZ9X8zJ".contains(c)
}

fn is_hidden(c: char) -> bool {
    is_of_key(c) || "жук".contains(c)
}

fn blocks_of(texts: &[&str]) -> Vec<Vec<String>> {
    texts.iter().map(|text| pieces(text, 3)).collect()
}

#[tokio::test]
async fn an_answers_blocks_are_read_apart_and_joined() {
    let worlds = ["hold", "live"].map(world);
    let key = marked_key();
    let masked = format!("Use {MASKED_KEY} now");
    let cases: [(&[&str], Option<&str>); 9] = [
        (&["All ", "fine"], Some("All fine")),
        (&["Use ", &key[..20], &key[20..], " now"], Some(&masked)),
        (&["Use s", &key[1..9], &key[9..], " now"], Some(&masked)),
        (&["Ask anna@", "mail.org now"], Some("Ask *** now")),
        (&["anna", " or ", "anna", "@mail.org"], Some("anna or ***")),
        (&["Ask a", "nna@mail.", "org now"], Some("Ask *** now")),
        (&["So ж", "у", "к today"], None),
        (&["So жук", "ish"], None),
        (&["The best", " ", "price"], None),
    ];
    for layout in Layout::ALL {
        for (texts, expected) in cases {
            let text = screened(&worlds, layout, &blocks_of(texts), is_hidden).await;
            assert_eq!(text.as_deref(), expected, "{layout:?} {texts:?}");
        }
    }
}

fn cut(text: &str, longest: usize, random: &mut fastrand::Rng) -> Vec<String> {
    let mut rest = text.chars().peekable();
    let mut pieces = Vec::new();
    while rest.peek().is_some() {
        pieces.push(rest.by_ref().take(random.usize(1..=longest)).collect());
    }
    pieces
}

#[tokio::test]
async fn live_equals_whole_for_any_blocks_and_cuts() {
    let worlds = ["hold", "live"].map(world);
    let key = marked_key();
    let words = [
        "ferry",
        "über",
        "best",
        "price",
        "\"tea\"",
        "😀",
        "anna@mail.org",
        "sk-",
        &key,
        &key,
        "жук",
    ];
    let (mut passed, mut blocked) = (0, 0);
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = String::new();
        for _ in 0..random.usize(1..7) {
            text += words[random.usize(..words.len())];
            text += [" ", "\n", ", "][random.usize(..3)];
        }
        let longest = [4, 25, 90][random.usize(..3)];
        let texts = cut(&text, longest, &mut random);
        let blocks: Vec<_> = texts.iter().map(|it| cut(it, 12, &mut random)).collect();
        for layout in Layout::ALL {
            match screened(&worlds, layout, &blocks, is_hidden).await {
                Some(_) => passed += 1,
                None => blocked += 1,
            }
        }
    }
    assert!(passed > 100 && blocked > 30, "{passed} {blocked}");
}

#[tokio::test]
async fn a_long_block_full_of_masks_still_joins_its_neighbour() {
    let worlds = ["hold", "live"].map(world);
    let key = marked_key();
    let long = "é a@b.de \"and\" more of it\n".repeat(5500);
    let blocks = [
        vec![format!("{long}{}", &key[..12])],
        vec![key[12..].to_owned()],
    ];
    let expected = long.replace("a@b.de", "***") + MASKED_KEY;
    for layout in [Layout::Anthropic, Layout::ResponsesItems, Layout::ChatParts] {
        let text = screened(&worlds, layout, &blocks, is_hidden).await;
        assert!(text.as_ref() == Some(&expected), "{layout:?}");
    }
}

#[tokio::test]
async fn the_parts_of_one_turn_are_joined_and_two_turns_are_not() {
    let world = world("hold");
    let key = marked_key();
    for (format, path, turns, kind) in [
        (Chat, "/v1/chat/completions", "messages", "text"),
        (Format::Anthropic, "/v1/messages", "messages", "text"),
        (Format::Responses, "/v1/responses", "input", "input_text"),
    ] {
        let turn =
            |texts: &[&str]| json!({"role": "user", "content": parts(kind, &blocks_of(texts))});
        let ask = async |all: &[Value]| {
            world.provider.says([format.whole("ok")]);
            let request = post(path, json!({turns: all}).to_string());
            world.send(request).await.code()
        };
        assert_eq!(ask(&[turn(&["So ж", "ук"])]).await, BLOCKED);
        assert_eq!(ask(&[turn(&["So жук", "ish"])]).await, BLOCKED);
        assert_eq!(ask(&[turn(&["So ж"]), turn(&["ук"])]).await, None);
        assert_eq!(
            ask(&[turn(&[&key[..12], &key[12..30], &key[30..]])]).await,
            None
        );
        let sent = world.provider.calls()[0].json();
        assert!(!text_in(&sent).contains(is_of_key), "{sent}");
        let parts = sent[turns][0]["content"].as_array().unwrap();
        assert!(parts.iter().all(|part| part["text"] != ""), "{sent}");
    }
}
