//! The Model Context Protocol over Streamable HTTP.

mod headers;
mod rpc;
mod text;

use super::api::{Api, Ending, Urls};
use super::chat;
use super::messaging::Messaging;

const SUFFIX: &str = "/mcp";

pub(crate) const API: Api = Api {
    name: "mcp",
    urls: Urls {
        is_client: |path, _| path.ends_with(SUFFIX),
        ..Urls::NONE
    },
    prompt: text::from_client,
    answer: text::from_server,
    messaging: Some(&Messaging {
        suffix: SUFFIX,
        asks_for_stream: headers::asks_for_stream,
        allows_batches: headers::allows_batches,
        envelope: rpc::envelope,
        refusal: rpc::refusal,
        refusal_for_server: rpc::refusal_for_server,
        is_mirror: headers::is_mirror,
        mirror: headers::mirror,
    }),
    error_body: rpc::error_body,
    error_events: |rejection, _| vec![rpc::error_body(rejection)],
    ending: Ending::Unmarked,
    ..chat::API
};
