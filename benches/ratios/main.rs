//! Prints the figures of `docs/performance.md` and `docs/limits.md`, each beside its target.
//!
//! `cargo bench --features cli [-- NAME…]`, where a name is one of the groups below.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

mod corpus;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod gateway;
mod lag;
mod layers;
mod measure;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod memory;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod proxy;
mod secrets;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod server;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod shapes;
mod terms;
mod wire;
mod worst;

fn main() {
    if terms::report_memory_if_asked() {
        return;
    }
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let groups: &[(&str, fn())] = &[
        ("terms", terms::run),
        ("secrets", secrets::run),
        ("layers", layers::run),
        ("lag", lag::run),
        ("worst", worst::run),
        #[cfg(all(feature = "cli", target_os = "linux"))]
        ("gateway", gateway::run),
        #[cfg(all(feature = "cli", target_os = "linux"))]
        ("proxy", proxy::run),
        #[cfg(all(feature = "cli", target_os = "linux"))]
        ("memory", memory::run),
        #[cfg(all(feature = "cli", target_os = "linux"))]
        ("crowd", memory::crowd),
    ];
    for (name, run) in groups
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        println!("\n== {name}");
        run();
    }
}
