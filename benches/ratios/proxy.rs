//! The gateway's CPU time for a call, against nginx as a plain proxy.

use std::convert::Infallible;
use std::future::ready;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;

use crate::measure::{Target, medians, report};
use crate::server::{self, Proxy};
use crate::{corpus, wire};

const ROUNDS: usize = 9;

struct Load {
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
    wire::runtime().block_on(paced_stream(
        prompt,
        wire::deltas(text, 4),
        &words[..10_000],
    ));
}

async fn whole_answers(prompt: Bytes, answer: Bytes, words: &[String]) {
    let load = Load {
        prompt,
        answer: answer.clone(),
        calls: 10_000,
        at_once: 8,
    };
    let provider =
        server::provider(move |_: Bytes| ready(([("content-type", "application/json")], answer)))
            .await;
    let (few, many) = (
        Proxy::gateway(provider, &words[..1000]).await,
        Proxy::gateway(provider, words).await,
    );
    load.compare(
        "4 KB prompt, 2 KB answer, 1,000 terms against nginx",
        &few,
        &Proxy::nginx(provider).await,
        2.2,
    )
    .await;
    load.compare("The same, 100,000 terms against 1,000", &many, &few, 1.25)
        .await;
}

async fn paced_stream(prompt: Bytes, deltas: Vec<Bytes>, words: &[String]) {
    let load = Load {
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
        1.3,
    )
    .await;
}

impl Load {
    /// The two take turns, as in `race`.
    async fn compare(&self, name: &str, first: &Proxy, second: &Proxy, at_most: f64) {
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
        report(&name, first / second, Target::AtMost(at_most));
    }

    async fn cpu_per_call(&self, proxy: &Proxy) -> f64 {
        let before = proxy.cpu_seconds();
        let call = async |_| {
            assert_eq!(
                proxy
                    .ask(&self.prompt)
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
