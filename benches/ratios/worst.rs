//! Time on the texts that are hardest on the scanners, at two sizes. Linear growth is a ratio of 8.

use std::future::ready;

use bytes::Bytes;
use http::Response;
use tower::{Layer, service_fn};
use tower_guardrails::GuardrailsLayer;

use crate::measure::{Target, race, report};
use crate::{corpus, wire};

const SMALL: usize = 250_000;

pub(crate) fn run() {
    let mut policy = corpus::policy_json(
        &["best price ever", "cheap", "割引", "aaaaaaaab*"].map(String::from),
        "live",
    );
    policy["term_lists"][0]["allowed"] = serde_json::json!(["cheap trick"]);
    policy["redaction"] = serde_json::json!({"pii": ["email", "iban", "card", "phone"]});
    policy["limits"] = serde_json::json!({"answer_bytes": 1 << 30});
    let (layer, runtime) = (
        GuardrailsLayer::new(serde_json::from_value(policy).unwrap()),
        wire::runtime(),
    );
    let call = |frames: &[Bytes]| {
        let frames = frames.to_vec();
        let mut service = layer.layer(service_fn(move |_| {
            ready(Ok(if let [whole] = &frames[..] {
                Response::new(whole.clone().into())
            } else {
                wire::stream(frames.clone().into_iter())
            }))
        }));
        let last = runtime.block_on(wire::call(&mut service, wire::request(&wire::prompt("Hi"))));
        assert!(
            memchr::memmem::find(&last, b"guardrail_").is_none(),
            "the answer was rejected"
        );
    };
    let measure = |name: String, frames: &dyn Fn(usize) -> Vec<Bytes>| {
        let (small, large) = (frames(SMALL), frames(8 * SMALL));
        let (small, large) = race(3, || call(&small), || call(&large));
        report(
            &format!(
                "{name}: 2 MB in {:.0} ms, against an eighth of it",
                large * 1e3
            ),
            large / small,
            Target::AtMost(16.0),
        );
    };
    for (opening, unit) in [
        ("", "<"),
        ("", "<!--"),
        ("", "<a b=\""),
        ("", "["),
        ("", "a[](b \"c)"),
        ("", "&"),
        ("", "&amp"),
        ("", "*"),
        ("", "\\"),
        ("e", "\u{301}\u{323}"),
        ("", "sk-"),
        ("", "password="),
        ("", "4"),
        ("", "best price "),
        ("best", " "),
        ("", "cheap trick "),
        ("", "割"),
        ("", "a"),
    ] {
        let text = |size: usize| opening.to_owned() + &unit.repeat(size / unit.len());
        measure(format!("{opening:?} + {unit:?}…, whole"), &|size| {
            vec![wire::whole(&text(size))]
        });
        measure(
            format!("{opening:?} + {unit:?}…, live in deltas of 32"),
            &|size| wire::deltas(&text(size), 32),
        );
    }
    let endless_event = |size: usize| {
        let event = wire::delta(&"word ".repeat(size / 5));
        event
            .chunks(64)
            .map(Bytes::copy_from_slice)
            .chain([wire::DONE])
            .collect()
    };
    measure(
        "One event, in frames of 64 bytes".to_owned(),
        &endless_event,
    );

    let frames =
        |delta: fn(&str) -> Bytes| [vec![delta("word "); 20_000], vec![wire::DONE]].concat();
    let (tool_call, prose) = (frames(wire::tool_delta), frames(wire::delta));
    let (tool_call, prose) = race(7, || call(&tool_call), || call(&prose));
    report(
        "A withheld tool call of 20,000 deltas against as much live prose, ratio",
        tool_call / prose,
        Target::None,
    );
}
