//! The layers as a reverse proxy before the providers that a policy names.

mod admin;
mod audit_log;
mod caller_stream;
mod connection;
mod correlation;
mod cors;
mod credentials;
mod file_stamps;
mod forward;
mod hop_by_hop;
mod http2;
mod line_writer;
mod listener;
mod litellm;
mod log_queue;
mod passed_body;
mod provider_key;
mod proxy;
mod question;
mod reload;
mod request_body;
mod server;
mod signals;
mod stderr_log;
mod tls;
mod tunnel;
mod wait_timer;
mod warnings;
mod workers;

pub(crate) use cors::parse_origin;
pub(crate) use file_stamps::FileStamps;
pub(crate) use server::{Settings, serve};
pub(crate) use signals::Stop;
pub(crate) use stderr_log::{LogFormat, print_json_error};
pub(crate) use tls::TlsFiles;
pub(crate) use warnings::{Deployment, deployment_warnings};
