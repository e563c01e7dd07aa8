//! The context, and the layer that sets it.

use serde_json::json;
use tower::{Layer, ServiceBuilder};
use tower_guardrails::{
    ContextLayer, GuardBody, InputScreenLayer, METADATA_GUARDRAIL_CONFIGURATIONS,
    ProviderCallContext, TermListLayer,
};

use crate::support::*;

#[test]
fn further_configurations_add_up_in_order() {
    let context = further(&[3, 0, 1, 3])
        .with_metadata(METADATA_GUARDRAIL_CONFIGURATIONS, "x, 7 ,-2,,1")
        .with_guardrail_configurations([2]);
    assert_eq!(
        context.metadata(METADATA_GUARDRAIL_CONFIGURATIONS),
        Some("3,1,7,2")
    );
}

#[test]
fn a_context_saved_by_the_first_release_opens_whole() {
    let context: ProviderCallContext =
        serde_json::from_str(include_str!("../fixtures/context-v1.json")).unwrap();
    let expected = further(&[1, 7])
        .with_correlation_id("run-42")
        .with_configuration(2)
        .with_site("shop")
        .with_language("de-AT");
    assert_eq!(
        context,
        expected
            .with_caller_id("anna")
            .as_tool_step(["search", "fetch"])
            .with_metadata("tenant", "north")
    );
    assert_eq!(
        serde_json::from_value::<ProviderCallContext>(json!(context)).unwrap(),
        context
    );
}

#[test]
fn the_cache_key_covers_all_but_the_order_and_the_correlation_id() {
    assert_eq!(further(&[1, 2]).cache_key(), further(&[2, 1]).cache_key());
    let base = || further(&[1]);
    let others = [
        base(),
        further(&[1, 2]),
        base().with_configuration(1),
        base().with_site("a"),
        base().with_metadata("a", ""),
        base().as_tool_step([""; 0]),
    ];
    assert_eq!(
        others
            .iter()
            .map(ProviderCallContext::cache_key)
            .collect::<std::collections::HashSet<_>>()
            .len(),
        others.len()
    );
}

#[tokio::test]
async fn an_unusable_context_is_refused_before_the_provider() {
    let configurations = json!([{"uid": 1}, {"uid": 3, "enabled": false}]);
    let lists = [list(json!({"forbidden": ["cheap"]}))];
    let world = World::new(policy(
        json!({"default_configuration": null, "configurations": configurations, "term_lists": lists}),
    ));
    world.provider.says([Chat.whole("cheap")]);
    let many = |count: i64| further(&Vec::from_iter(100..100 + count));
    for context in [
        None,
        Some(further(&[]).with_configuration(3)),
        Some(further(&[]).with_configuration(77)),
        Some(many(65)),
    ] {
        let reply = world
            .send(
                context
                    .into_iter()
                    .fold(Chat.ask("Hi", false), With::context),
            )
            .await;
        assert_eq!(
            (reply.status, reply.code(), world.provider.calls().len()),
            (400, BAD, 0)
        );
    }
    assert_eq!(
        world
            .answered_under(many(64), Chat.whole("cheap"))
            .await
            .code(),
        None
    );
    assert_eq!(
        world
            .answered_under(further(&[1]), Chat.whole("cheap"))
            .await
            .code(),
        BLOCKED
    );
}

#[tokio::test]
async fn a_context_set_between_or_inside_the_layers_is_refused() {
    let (policy, provider) = (
        bans_cheap("hold"),
        Provider::default().says([Chat.whole("ok")]),
    );
    let outside = ServiceBuilder::new().layer(InputScreenLayer::new(policy.clone()));
    let between = outside
        .clone()
        .map_request(|request: http::Request<GuardBody>| {
            request.context(further(&[]).with_configuration(2))
        });
    let between = between
        .layer(TermListLayer::new(policy))
        .service(provider.clone());
    let inside = outside
        .layer(ContextLayer::new(further(&[2])))
        .service(provider.clone());
    assert_eq!(send(&between, Chat.ask("Hi", false)).await.code(), BAD);
    assert_eq!(send(&inside, Chat.ask("Hi", false)).await.code(), BAD);
    assert!(provider.calls().is_empty());
}

#[tokio::test]
async fn headers_count_only_where_they_are_trusted_and_never_go_on() {
    let world = World::new(bans_cheap("hold"));
    let request = || {
        let request = Chat
            .ask("Hi", false)
            .header("x-guardrails-configuration", " 2")
            .header("x-guardrails-further-configurations", "3, x,9");
        request
            .header("x-guardrails-site", "shop")
            .header("x-guardrails-language", "de")
            .header("x-guardrails-read-tools", "a, b")
            .header("x-guardrails-new", "1")
    };
    world.provider.says([Chat.whole("cheap")]);
    assert_eq!(world.send(request()).await.code(), BLOCKED);
    let trusting = ContextLayer::from_headers().layer(world.service.clone());
    assert_eq!(
        send(
            &trusting,
            request().context(further(&[5]).with_correlation_id("c"))
        )
        .await
        .code(),
        None
    );
    let calls = world.provider.calls();
    assert!(
        calls
            .iter()
            .flat_map(|call| call.head.headers.keys())
            .all(|name| !name.as_str().starts_with("x-guardrails"))
    );
    let context: &ProviderCallContext = calls[1].head.extensions.get().unwrap();
    assert_eq!(context.guardrail_configurations(), [5, 3, 9]);
    assert_eq!(
        (context.correlation_id(), context.configuration()),
        ("c", Some(2))
    );
    assert_eq!(
        (context.site(), context.language()),
        (Some("shop"), Some("de"))
    );
    assert!(context.read_tools().unwrap().eq(["a", "b"]));
    for (name, value) in [
        ("x-guardrails-configuration", "two"),
        ("x-guardrails-site", "a, b"),
    ] {
        assert_eq!(
            send(&trusting, Chat.ask("Hi", false).header(name, value))
                .await
                .code(),
            BAD
        );
    }
}

#[tokio::test]
async fn a_fixed_context_keeps_earlier_bans_and_tells_calls_apart() {
    let world = World::new(bans_cheap("hold"));
    world.provider.says([Chat.whole("cheap")]);
    let service =
        ContextLayer::new(further(&[]).with_configuration(2)).layer(world.service.clone());
    assert_eq!(send(&service, Chat.ask("Hi", false)).await.code(), None);
    for _ in 0..2 {
        assert_eq!(
            send(&service, Chat.ask("Hi", false).context(further(&[1])))
                .await
                .code(),
            BLOCKED
        );
    }
    let events = world.events();
    assert_ne!(events[0].correlation_id(), events[1].correlation_id());
}
