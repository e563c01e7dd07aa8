//! The gateway's CPU time for a call, against nginx as a plain proxy.

use std::convert::Infallible;
use std::future::ready;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use serde_json::json;

use crate::measure::{Target, medians, report};
use crate::server::{self, Proxy};
use crate::{corpus, wire};

const ROUNDS: usize = 9;

struct Load {
    path: &'static str,
    prompt: Bytes,
    answer: Bytes,
    calls: usize,
    at_once: usize,
}

pub(crate) fn run() {
    let english = corpus::english();
    let words = corpus::english_words(100_000, &english);
    let (prompt, text) = (wire::prompt(&english[..4000]), &english[4000..6000]);
    wire::runtime().block_on(whole_answers(prompt.clone(), wire::whole(text), &words));
    wire::runtime().block_on(agent_history(&english, &words[..1000]));
    wire::runtime().block_on(paced_stream(
        prompt,
        wire::deltas(text, 4),
        &words[..10_000],
    ));
}

async fn whole_answers(prompt: Bytes, answer: Bytes, words: &[String]) {
    let load = Load {
        path: wire::PATH,
        prompt,
        answer: answer.clone(),
        calls: 10_000,
        at_once: 8,
    };
    let provider = answering(answer).await;
    let nginx = Proxy::nginx(provider).await;
    let few = Proxy::gateway(provider, &words[..1000]).await;
    let many = Proxy::gateway(provider, words).await;
    let name = "4 KB prompt, 2 KB answer, 1,000 terms against nginx";
    load.compare(name, &few, &nginx, Target::AtMost(2.2)).await;
    let name = "The same, 100,000 terms against 1,000";
    load.compare(name, &many, &few, Target::AtMost(1.25)).await;

    let passing = Proxy::gateway_with(provider, "pass_through = ['/other']", &[]).await;
    let load = Load {
        path: "/other",
        ..load
    };
    let name = "The same, passed unscreened, against nginx";
    load.compare(name, &passing, &nginx, Target::None).await;
}

async fn agent_history(english: &str, words: &[String]) {
    let answer = wire::whole(&english[4000..6000]);
    let load = Load {
        path: wire::PATH,
        prompt: agents_request(english),
        answer: answer.clone(),
        calls: 1000,
        at_once: 8,
    };
    let provider = answering(answer).await;
    let terms =
        format!("term_lists = [{{name = 'a', configurations = [1], forbidden = {words:?}}}]");
    let filters = "filters = [{name = 'b', configurations = [1], action = 'placeholder', \
                   find = ['secret', 'email', 'phone', 'card']}]";
    let nginx = Proxy::nginx(provider).await;
    let plain = Proxy::gateway_with(provider, &terms, &[]).await;
    let hiding = Proxy::gateway_with(provider, &format!("{terms}\n{filters}"), &[]).await;
    let name = "400 KB of an agent's history against nginx";
    load.compare(name, &plain, &nginx, Target::AtMost(3.0))
        .await;
    let name = "The same with 50 placeholders, against no filter";
    load.compare(name, &hiding, &plain, Target::AtMost(1.6))
        .await;
}

/// Sixty source files that a tool has read, and then fifty addresses.
fn agents_request(english: &str) -> Bytes {
    let code = corpus::source_code();
    let mut rest = code.as_str();
    let mut messages = vec![json!({"role": "system", "content": english[..8000]})];
    for turn in 0..60 {
        let file;
        (file, rest) = rest.split_at(rest.floor_char_boundary(6000));
        let (id, remark) = (format!("t{turn}"), &english[turn * 300..][..300]);
        let function = json!({"name": "read", "arguments": json!({"file": turn}).to_string()});
        let call = json!({"id": id, "type": "function", "function": function});
        messages.push(json!({"role": "assistant", "content": remark, "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": file}));
    }
    let wishes: String = (0..50)
        .map(|n| format!("Write to customer{n}@example.com. "))
        .collect();
    messages.push(json!({"role": "user", "content": wishes}));
    json!({"model": "m", "messages": messages})
        .to_string()
        .into()
}

async fn answering(answer: Bytes) -> SocketAddr {
    server::provider(move |_: Bytes| ready(([("content-type", "application/json")], answer))).await
}

async fn paced_stream(prompt: Bytes, deltas: Vec<Bytes>, words: &[String]) {
    let load = Load {
        path: wire::PATH,
        prompt,
        answer: deltas.concat().into(),
        calls: 1,
        at_once: 1,
    };
    let provider = server::provider(move |_: Bytes| {
        let events = stream::iter(deltas).then(async |delta| {
            tokio::time::sleep(Duration::from_millis(1)).await;
            Ok::<_, Infallible>(delta)
        });
        ready((
            [("content-type", "text/event-stream")],
            axum::body::Body::from_stream(events),
        ))
    });
    let provider = provider.await;
    let (gateway, nginx) = (
        Proxy::gateway(provider, words).await,
        Proxy::nginx(provider).await,
    );
    load.compare(
        "500 paced live deltas, 10,000 terms against nginx",
        &gateway,
        &nginx,
        Target::AtMost(1.3),
    )
    .await;
}

impl Load {
    /// The two take turns, as in `race`.
    async fn compare(&self, name: &str, first: &Proxy, second: &Proxy, target: Target) {
        let mut rounds = Vec::new();
        for _ in 0..=ROUNDS {
            rounds.push((
                self.cpu_per_call(first).await,
                self.cpu_per_call(second).await,
            ));
        }
        let (first, second) = medians(rounds);
        let name = format!(
            "{name}: {:.0} µs and {:.0}, ratio",
            first * 1e6,
            second * 1e6
        );
        report(&name, first / second, target);
    }

    async fn cpu_per_call(&self, proxy: &Proxy) -> f64 {
        let before = proxy.cpu_seconds();
        let call = async |_| {
            assert_eq!(
                proxy
                    .ask(self.path, &self.prompt)
                    .await
                    .collect()
                    .await
                    .unwrap()
                    .to_bytes(),
                self.answer
            );
        };
        stream::iter(0..self.calls)
            .for_each_concurrent(self.at_once, call)
            .await;
        (proxy.cpu_seconds() - before) / self.calls as f64
    }
}
