//! Strings in protobuf messages: in maps, groups and repeated fields, and beside what is not screened.

use prost::encoding::{bytes, string};
use tower_guardrails::{Dialect, GrpcMethod};

use crate::support::*;

const PROTO: &str = r#"
    syntax = "proto2";
    service Notes { rpc Put(Note) returns (Note); }
    message Note {
        optional string text = 1;
        map<string, Note> notes = 2;
        optional group Extra = 3 { repeated string lines = 1; }
        repeated int32 numbers = 4 [packed = true];
    }"#;

fn world() -> World {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("notes.proto"), PROTO).unwrap();
    let set = protox::compile(["notes.proto"], [folder.path()]).unwrap();
    let paths = ["text", "notes.text", "extra.lines", "text"];
    let method = GrpcMethod::screen("Notes/Put", paths, paths);
    let dialect = Dialect::grpc(&prost::Message::encode_to_vec(&set), [method]).unwrap();
    World::with(bans_cheap("hold"), |layer| layer.dialect(dialect))
}

fn text(number: u32, value: &str) -> Vec<u8> {
    let mut field = Vec::new();
    string::encode(number, &value.to_owned(), &mut field);
    field
}

fn nested(number: u32, fields: &[Vec<u8>]) -> Vec<u8> {
    let mut field = Vec::new();
    bytes::encode(number, &fields.concat(), &mut field);
    field
}

fn framed(payload: &[u8]) -> Vec<u8> {
    [&[0][..], &(payload.len() as u32).to_be_bytes(), payload].concat()
}

/// The message that the caller gets, or `None` if the call is stopped.
async fn delivered(world: &World, message: &[u8]) -> Option<Vec<u8>> {
    let ok = [("grpc-status".parse().unwrap(), 0.into())]
        .into_iter()
        .collect();
    let answer = Answer::new("application/grpc", [framed(message)]).after(1, Step::Trailers(ok));
    world.provider.says([answer]);
    let response = world.open(post("/Notes/Put", framed(b""))).await;
    let body = http_body_util::BodyExt::collect(response.into_body()).await;
    Some(body.unwrap().to_bytes().get(5..)?.to_vec())
}

#[tokio::test]
async fn an_edit_changes_only_the_string_and_the_lengths_around_it() {
    let note = |secret: &str| {
        let long = format!("{} {secret}", "a".repeat(100));
        let (group_start, group_end) = (vec![3 << 3 | 3], vec![3 << 3 | 4]);
        let fields = [
            text(9, &key()),
            nested(2, &[nested(2, &[text(1, &long)]), text(1, "b")]),
            nested(2, &[text(1, "a"), nested(2, &[text(1, "")])]),
            nested(4, &[vec![1; 300_000]]),
            [group_start, text(1, "fine"), text(1, secret), group_end].concat(),
            text(1, secret),
        ];
        fields.concat()
    };
    assert!(delivered(&world(), &note(&key())).await == Some(note(MASKED_KEY)));
}

#[tokio::test]
async fn a_field_that_is_written_twice_or_wrongly_hides_nothing() {
    let world = world();
    let entry = |value| nested(2, &[text(1, "a"), nested(2, &[text(1, value)])]);
    for (fields, passes) in [
        ([text(1, "che"), text(1, "ap")], true),
        ([text(1, "x"), text(1, "cheap")], false),
        ([text(1, "cheap"), text(1, "x")], false),
        ([entry("x"), entry("cheap")], false),
        ([text(1, "fine"), vec![1 << 3, 7]], false),
        ([text(1, "fine"), vec![1 << 3 | 2, 9, b'a']], false),
        ([text(1, "fine"), nested(1, &[vec![0xff]])], false),
    ] {
        let message = fields.concat();
        assert_eq!(
            delivered(&world, &message).await,
            passes.then_some(message.clone())
        );
    }
}
