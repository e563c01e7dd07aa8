//! SSE, NDJSON, array, gRPC and Amazon's framing: how bytes are cut into frames changes nothing.
#![no_main]

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet,
    MethodDescriptorProto, ServiceDescriptorProto,
};
use tower_guardrails::{Dialect, GrpcMethod, GuardrailsLayer};
use tower_guardrails_fuzz::{HELD, LIVE, call};

const AWS: &str = "application/vnd.amazon.eventstream";
const ROUTES: [(&str, &str, &[u8]); 8] = [
    ("/completions", "text/event-stream", b"{}"),
    ("/responses", "text/event-stream", b"{}"),
    ("/messages", "text/event-stream", b"{}"),
    ("/m:streamGenerateContent", "application/json", b"{}"),
    ("/api/chat", "application/x-ndjson", b"{}"),
    ("/S/M", "application/grpc", b"\0\0\0\0\0"),
    ("/model/m/converse-stream", AWS, b"{}"),
    ("/model/anthropic.m/invoke-with-response-stream", AWS, b"{}"),
];

/// A frame for each line, whose first byte picks its headers. Chance would never get a checksum right.
fn aws_frames(lines: &[u8]) -> Vec<u8> {
    const NAMES: [&str; 7] = [
        "chunk",
        "messageStart",
        "contentBlockStart",
        "contentBlockDelta",
        "contentBlockStop",
        "messageStop",
        "metadata",
    ];
    let header = |name: &str, value: &str| {
        let value_head = [7, 0, value.len() as u8];
        [
            &[name.len() as u8],
            name.as_bytes(),
            &value_head,
            value.as_bytes(),
        ]
        .concat()
    };
    let seal = |data: Vec<u8>| [&data[..], &crc32fast::hash(&data).to_be_bytes()].concat();
    let mut frames = Vec::new();
    for line in lines.split(|&byte| byte == b'\n') {
        let [choice, rest @ ..] = line else { continue };
        let (headers, payload) = match usize::from(choice % 9) {
            0 => {
                let payload = format!(r#"{{"bytes":"{}"}}"#, BASE64_STANDARD.encode(rest));
                (header(":event-type", NAMES[0]), payload.into_bytes())
            }
            7 => (header(":message-type", "exception"), rest.to_vec()),
            8 => (rest.to_vec(), Vec::new()),
            at => (header(":event-type", NAMES[at]), rest.to_vec()),
        };
        let lengths = [16 + headers.len() + payload.len(), headers.len()];
        let prelude = seal(lengths.map(|it| (it as u32).to_be_bytes()).concat());
        frames.extend(seal([prelude, headers, payload].concat()));
    }
    frames
}

/// `message T { repeated string text = 1; } service S { rpc M(T) returns (stream T); }`
fn grpc() -> Dialect {
    let name = |name: &str| Some(name.to_owned());
    let (label, r#type) = (Some(Label::Repeated.into()), Some(Type::String.into()));
    let field = vec![FieldDescriptorProto {
        name: name("text"),
        number: Some(1),
        label,
        r#type,
        ..Default::default()
    }];
    let (input_type, output_type, server_streaming) = (name(".T"), name(".T"), Some(true));
    let method = vec![MethodDescriptorProto {
        name: name("M"),
        input_type,
        output_type,
        server_streaming,
        ..Default::default()
    }];
    let file = vec![FileDescriptorProto {
        name: name("s.proto"),
        message_type: vec![DescriptorProto {
            name: name("T"),
            field,
            ..Default::default()
        }],
        service: vec![ServiceDescriptorProto {
            name: name("S"),
            method,
            options: None,
        }],
        ..Default::default()
    }];
    Dialect::grpc(
        &FileDescriptorSet { file }.encode_to_vec(),
        [GrpcMethod::screen("S/M", ["text"], ["text"])],
    )
    .unwrap()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static LAYERS: LazyLock<[GuardrailsLayer; 2]> =
        LazyLock::new(|| [&HELD, &LIVE].map(|layer| (**layer).clone().dialect(grpc())));
    let [choice, size, stream @ ..] = input else {
        return;
    };
    let (path, content_type, request) = ROUTES[usize::from(*choice) % ROUTES.len()];
    let stream = if content_type == AWS && *size < 224 {
        aws_frames(stream)
    } else {
        stream.to_vec()
    };
    for layer in &*LAYERS {
        let framed = |size| {
            call(
                layer,
                path,
                request,
                content_type,
                stream.chunks(size).map(Bytes::copy_from_slice).collect(),
            )
        };
        let (whole, cut) = (framed(usize::MAX), framed(usize::from(*size) % 16 + 1));
        assert_eq!(whole.code, cut.code);
        if whole.code.is_none() && content_type == AWS {
            assert_eq!(whole.body, cut.body);
        } else if whole.code.is_none() {
            // White space after a provider's error is dropped or not, depending on the frame that it came in.
            let solid = |bytes: &[u8]| {
                bytes
                    .iter()
                    .copied()
                    .filter(|byte| !byte.is_ascii_whitespace())
                    .collect::<Vec<_>>()
            };
            assert_eq!(solid(&whole.body), solid(&cut.body));
            let text = String::from_utf8_lossy(&whole.body);
            assert!(
                text.contains("***")
                    || text.contains("error")
                    || (whole.body == stream && cut.body == stream)
            );
        }
    }
});
