//! Checks that a text is masked alike however it arrives.

use super::World;
use super::formats::{Format, pieces};

/// What is left of a text, which must be the same whole and in a live stream, and stay when it is masked again.
pub(crate) async fn masked_alike(world: &World, text: &str) -> String {
    let masked = world.policy.mask(text).into_owned();
    assert_eq!(world.policy.mask(&masked), masked);
    for size in [1, 5] {
        let reply = world
            .answered(Format::Chat.stream(pieces(text, size)))
            .await;
        assert!(reply.was_live);
        assert_eq!(reply.text(), masked, "in pieces of {size}");
    }
    masked
}

/// What stands between `«` and `»` is masked, and nothing else.
pub(crate) async fn assert_masks(world: &World, marked: &str) {
    let parts = marked.split(['«', '»']).enumerate();
    let expected: String = parts
        .map(|(at, part)| if at % 2 == 0 { part } else { "***" })
        .collect();
    assert_eq!(
        masked_alike(world, &marked.replace(['«', '»'], "")).await,
        expected
    );
}
