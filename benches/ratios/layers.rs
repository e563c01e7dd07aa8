//! What stacking the layers costs, and what further configurations cost.

use std::future::ready;

use http::Response;
use serde_json::json;
use tower::{Layer, ServiceBuilder, service_fn};
use tower_guardrails::{
    GuardrailsLayer, InputScreenLayer, JudgeLayer, ProviderCallContext, StreamHoldLayer,
    TermListLayer,
};

use crate::measure::{Target, race, report};
use crate::{corpus, wire};

pub(crate) fn run() {
    let (english, runtime) = (corpus::english(), wire::runtime());
    let (prompt, answer) = (wire::prompt(&english[..4000]), &english[4000..6000]);
    let words = corpus::english_words(8000, &english);
    let (whole, deltas) = (wire::whole(answer), wire::deltas(answer, 4));
    let provider = |streams: bool| {
        let (whole, deltas) = (whole.clone(), std::sync::Arc::new(deltas.clone()));
        service_fn(move |_| {
            let deltas = deltas.clone();
            let events = (0..deltas.len()).map(move |at| deltas[at].clone());
            ready(Ok(if streams {
                wire::stream(events)
            } else {
                Response::new(whole.clone().into())
            }))
        })
    };
    macro_rules! calls {
        ($count:expr, $service:expr, $context:expr) => {
            || {
                runtime.block_on(async {
                    for _ in 0..$count {
                        let mut request = wire::request(&prompt);
                        request.extensions_mut().insert($context.clone());
                        wire::call(&mut $service, request).await;
                    }
                })
            }
        };
    }

    let (policy, context) = (corpus::policy(&words, "live"), ProviderCallContext::new());
    for (name, streams, count) in [
        ("4 KB prompt, 2 KB answer", false, 200),
        ("500 live deltas", true, 10),
    ] {
        let mut one = GuardrailsLayer::new(policy.clone()).layer(provider(streams));
        let mut four = ServiceBuilder::new()
            .layer(InputScreenLayer::new(policy.clone()))
            .layer(TermListLayer::new(policy.clone()))
            .layer(JudgeLayer::new(policy.clone()))
            .layer(StreamHoldLayer::new(policy.clone()))
            .service(provider(streams));
        let (four, one) = race(
            51,
            calls!(count, four, context),
            calls!(count, one, context),
        );
        let name = format!(
            "{name}: four layers against GuardrailsLayer's {:.0} µs, ratio",
            one * 1e6 / f64::from(count)
        );
        report(&name, four / one, Target::AtMost(1.1));
    }

    let lists = words.chunks(1000).zip(1..).map(|(terms, uid)| {
        json!({"name": format!("{uid}"), "configurations": [uid], "forbidden": terms, "applies_to": "both"})
    });
    let configurations: Vec<_> = (1..=8).map(|uid| json!({"uid": uid})).collect();
    let sides = serde_json::from_value(
        json!({"configurations": configurations, "term_lists": lists.collect::<Vec<_>>()}),
    );
    let named = ProviderCallContext::new()
        .with_configuration(1)
        .with_guardrail_configurations(2..=8);
    let mut eight = GuardrailsLayer::new(sides.unwrap()).layer(provider(false));
    let mut one = GuardrailsLayer::new(policy).layer(provider(false));
    let (eight, one) = race(51, calls!(200, eight, named), calls!(200, one, context));
    report(
        "8 sides of 1,000 terms against one list of 8,000, ratio",
        eight / one,
        Target::AtMost(1.5),
    );
}
