//! A `ContextLayer` that meets an earlier context.

use serde_json::json;
use tower::Layer;
use tower_guardrails::{ContextLayer, ProviderCallContext};

use crate::support::*;

fn context() -> ProviderCallContext {
    ProviderCallContext::new()
}

/// Each list bans its own name.
fn world() -> World {
    let bound = |name: &str, keys| list(merged(json!({"name": name, "forbidden": [name]}), keys));
    let lists = [
        bound("one", json!({})),
        bound("two", json!({"configurations": [2]})),
        bound("three", json!({"configurations": [3]})),
        bound("blog", json!({"configurations": [1, 2], "site": "blog"})),
        bound(
            "german",
            json!({"configurations": [1, 2], "language": "de"}),
        ),
    ];
    World::new(policy(
        json!({"sites": {"shop": 2, "desk": 3}, "term_lists": lists}),
    ))
}

async fn bans(world: &World, context: &ProviderCallContext) -> Vec<&'static str> {
    let mut banned = Vec::new();
    for word in ["one", "two", "three", "blog", "german"] {
        let reply = world.answered_under(context.clone(), Chat.whole(word));
        if reply.await.code() == BLOCKED {
            banned.push(word);
        }
    }
    banned
}

/// What `layer` makes of `earlier`, saved and opened again.
async fn replaced(earlier: &ProviderCallContext, layer: ContextLayer) -> ProviderCallContext {
    let provider = Provider::default().says([Chat.whole("ok")]);
    let request = Chat.ask("Hi", false).context(earlier.clone());
    let request = request.header("x-guardrails-site", "desk");
    send(&layer.layer(provider.clone()), request).await;
    let saved = json!(
        provider.calls()[0]
            .head
            .extensions
            .get::<ProviderCallContext>()
    );
    serde_json::from_value(saved).unwrap()
}

#[tokio::test]
async fn no_ban_of_either_context_is_dropped() {
    let world = world();
    let contexts = [
        context().with_configuration(2),
        context().with_configuration(3).with_language("en"),
        context().with_site("shop"),
        context().with_site("desk"),
        context().with_site("blog"),
        context().with_language("de"),
        context().with_language("en"),
        further(&[2]),
    ];
    for earlier in &contexts {
        let before = bans(&world, earlier).await;
        assert!(!before.is_empty());
        for later in &contexts {
            let second = replaced(earlier, ContextLayer::new(later.clone())).await;
            let third = replaced(&second, ContextLayer::from_headers()).await;
            let own = bans(&world, later).await;
            for context in [second, third] {
                let after = bans(&world, &context).await;
                let is_kept = |ban| after.contains(ban);
                assert!(
                    before.iter().chain(&own).all(is_kept),
                    "{}: {after:?}",
                    json!(context)
                );
            }
        }
    }
}

#[tokio::test]
async fn no_ban_is_added_that_neither_context_has() {
    let world = world();
    let english_shop = context().with_site("shop").with_language("en");
    for (earlier, expected) in [
        (context().with_caller_id("anna"), &["two"][..]),
        (
            context().with_site("desk").with_language("fr"),
            &["two", "three"],
        ),
    ] {
        let context = replaced(&earlier, ContextLayer::new(english_shop.clone())).await;
        assert_eq!(bans(&world, &context).await, expected);
    }
}

#[cfg(feature = "cache")]
#[tokio::test]
async fn one_caller_never_gets_anothers_cached_answer() {
    let lifetime = std::time::Duration::from_secs(60);
    let world = World::with(bans_cheap("hold"), |layer| layer.cache(1 << 20, lifetime));
    let service = ContextLayer::new(context().with_configuration(2)).layer(world.service.clone());
    world
        .provider
        .says(["first", "second", "third"].map(|it| Chat.whole(it)));
    for (caller, expected) in [("anna", "first"), ("ben", "second"), ("anna", "first")] {
        let request = Chat
            .ask("Hi", false)
            .context(context().with_caller_id(caller));
        assert_eq!(send(&service, request).await.text(), expected);
    }
    let anna = context().with_caller_id("anna");
    let named = replaced(&anna, ContextLayer::new(context().with_caller_id("ben"))).await;
    assert_eq!(named.caller_id(), Some("ben"));
}
