//! The layers as a reverse proxy before the providers that a policy names.

mod admin;
mod audit_log;
mod connection;
mod forward;
mod hop_by_hop;
mod listener;
mod proxy;
mod reload;
mod server;
mod signals;
mod workers;

pub(crate) use server::{Settings, serve};
