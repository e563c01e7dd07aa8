//! The layers as a reverse proxy before the providers that a policy names.

mod admin;
mod audit_log;
mod caller_stream;
mod connection;
mod file_stamps;
mod forward;
mod hop_by_hop;
mod line_writer;
mod listener;
mod log_queue;
mod passed_body;
mod proxy;
mod reload;
mod server;
mod signals;
mod stderr_log;
mod tunnel;
mod wait_timer;
mod warnings;
mod workers;

pub(crate) use server::{Settings, serve};
pub(crate) use warnings::{Deployment, deployment_warnings};
