//! gRPC, with a real tonic server and client.

#[path = "../../examples/tonic_chat/service.rs"]
mod service;

use prost::Message;
use serde_json::{Value, json};
use tonic::client::Grpc;
use tonic::codec::CompressionEncoding;
use tonic::metadata::MetadataMap;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;
use tower::util::BoxCloneService;
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt};
use tower_guardrails::{
    ApprovalStore, Decision, Dialect, GrpcMethod, GuardBody, GuardrailsLayer, Policy,
};

use self::service::{Chat, Turn, descriptor_set};
use crate::approvals::Memory;
use crate::support::{
    Answer, MASKED_KEY, Provider, Step, bans_cheap, key, list, one_list, policy, post, send,
};

type Transport =
    BoxCloneService<http::Request<tonic::body::Body>, http::Response<GuardBody>, tonic::Status>;

fn guardrails(policy: Policy) -> GuardrailsLayer {
    let screened = ["chat.Chat/Ask", "/chat.Chat/Stream"]
        .map(|name| GrpcMethod::screen(name, ["history.text"], ["text", "history[].text"]));
    GuardrailsLayer::new(policy).dialect(
        Dialect::grpc(
            &descriptor_set().unwrap(),
            screened
                .into_iter()
                .chain([GrpcMethod::pass("chat.Chat/Ping")]),
        )
        .unwrap(),
    )
}

/// Clients for the layer on the server and on the channel, each without and with gzip.
async fn clients(layer: GuardrailsLayer) -> Vec<Grpc<Transport>> {
    let [guarded, plain] = [(); 2].map(|()| {
        TcpIncoming::bind("127.0.0.1:0".parse().unwrap())
            .unwrap()
            .with_nodelay(Some(true))
    });
    let [to_guarded, to_plain] = [&guarded, &plain].map(|it| {
        Channel::from_shared(format!("http://{}", it.local_addr().unwrap()))
            .unwrap()
            .connect_lazy()
    });
    tokio::spawn(
        Server::builder()
            .layer(layer.clone())
            .add_service(Chat)
            .serve_with_incoming(guarded),
    );
    tokio::spawn(
        Server::builder()
            .add_service(Chat)
            .serve_with_incoming(plain),
    );
    let status = |error: tonic::transport::Error| Status::from_error(BoxError::from(error));
    let on_server = to_guarded
        .map_response(|response| response.map(GuardBody::new))
        .map_err(status);
    let on_channel = ServiceBuilder::new()
        .layer(layer)
        .map_request(|request: http::Request<GuardBody>| request.map(tonic::body::Body::new));
    let on_channel = on_channel.service(to_plain.map_err(status));
    let transports = [Transport::new(on_server), Transport::new(on_channel)];
    let gzip = CompressionEncoding::Gzip;
    transports
        .into_iter()
        .flat_map(|it| {
            [
                Grpc::new(it.clone()),
                Grpc::new(it).send_compressed(gzip).accept_compressed(gzip),
            ]
        })
        .collect()
}

struct Outcome {
    turns: Vec<Turn>,
    /// The trailers, or the error.
    end: Result<MetadataMap, Status>,
}

impl Outcome {
    fn text(&self) -> String {
        self.turns.iter().map(|turn| turn.text.as_str()).collect()
    }

    fn code(&self) -> Code {
        self.end.as_ref().map_or_else(Status::code, |_| Code::Ok)
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(
            self.end
                .as_ref()
                .unwrap_or_else(Status::metadata)
                .get(name)
                .unwrap()
                .as_bytes(),
        )
        .unwrap()
    }
}

async fn call(
    client: &mut Grpc<Transport>,
    method: &str,
    request: impl tonic::IntoRequest<Turn>,
) -> Outcome {
    let mut turns = Vec::new();
    let end = async {
        client.ready().await?;
        let (path, codec) = (
            format!("/chat.Chat/{method}").parse().unwrap(),
            ProstCodec::<Turn, Turn>::default(),
        );
        let mut answer = client
            .server_streaming(request.into_request(), path, codec)
            .await?
            .into_inner();
        while let Some(turn) = answer.message().await? {
            turns.push(turn);
        }
        Ok(answer.trailers().await?.unwrap_or_default())
    };
    Outcome {
        end: end.await,
        turns,
    }
}

#[tokio::test]
async fn grpc_masks_and_keeps_unknown_fields() {
    for mode in ["hold", "live"] {
        for mut client in clients(guardrails(bans_cheap(mode))).await {
            let turn = |secret: &str| Turn {
                text: format!("ü {secret}"),
                history: vec![Turn::new("fine"), Turn::new(secret)],
                revision: 7,
            };
            assert_eq!(
                call(&mut client, "Ask", turn(&key())).await.turns,
                [turn(MASKED_KEY)]
            );
            assert_eq!(
                call(&mut client, "Ping", turn(&key())).await.turns,
                [turn(&key())]
            );
            let streamed = call(
                &mut client,
                "Stream",
                Turn::new(&format!("Use {} now", key())),
            )
            .await;
            assert_eq!(
                (streamed.text(), streamed.code()),
                (format!("Use {MASKED_KEY} now"), Code::Ok)
            );
            assert_eq!(
                call(&mut client, "Stream", Turn::new("")).await.code(),
                Code::Ok
            );
        }
    }
}

#[tokio::test]
async fn grpc_rejections_are_statuses() {
    for (mode, released) in [("hold", ""), ("live", "It is ")] {
        let keys = json!({"term_lists": [list(json!({"forbidden": ["günstig"], "stream": mode, "applies_to": "both", "message": "100% no"}))], "limits": {"request_bytes": 500}});
        for mut client in clients(guardrails(policy(keys))).await {
            let in_history = Turn {
                history: vec![Turn::new("günstig")],
                ..Turn::default()
            };
            for (method, turn, stage, released) in [
                ("Ask", in_history, "prompt", ""),
                ("Ask", Turn::new("günstig"), "answer", ""),
                ("Stream", Turn::new("It is günstig."), "answer", released),
            ] {
                let outcome = call(&mut client, method, turn).await;
                let details = outcome.json("x-guardrails-details");
                assert_eq!(
                    (outcome.code(), outcome.text().as_str()),
                    (Code::FailedPrecondition, released)
                );
                assert_eq!(
                    [&details["stage"], &details["terms"][0]],
                    [stage, "günstig"]
                );
                let status = outcome.end.unwrap_err();
                assert!(
                    status.message().ends_with("günstig. 100% no")
                        && status.metadata().get("x-guardrails-code").unwrap()
                            == "guardrail_blocked"
                );
            }
            assert_eq!(
                call(&mut client, "Converse", Turn::new("Hi")).await.code(),
                Code::InvalidArgument
            );
            assert_eq!(
                call(&mut client, "Ask", Turn::new(&"a".repeat(5000)))
                    .await
                    .code(),
                Code::InvalidArgument
            );

            let failed = call(&mut client, "Stream", Turn::new(&format!("Use {}!", key()))).await;
            assert!(failed.code() == Code::Internal && "Use sk-proj-".starts_with(&failed.text()));
            assert_eq!(
                failed.end.unwrap_err().message(),
                format!("cannot say: Use {MASKED_KEY}!")
            );
        }
    }
}

#[tokio::test]
async fn grpc_hints_are_in_the_trailers() {
    for mut client in clients(guardrails(one_list(
        json!({"forbidden": ["rare"], "action": "report"}),
    )))
    .await
    {
        for method in ["Ask", "Stream"] {
            let outcome = call(&mut client, method, Turn::new("so rare")).await;
            assert_eq!(
                (
                    outcome.text().as_str(),
                    &outcome.json("x-guardrails-hints")[0]["terms"]
                ),
                ("so rare", &json!(["rare"]))
            );
        }
    }
}

#[tokio::test]
async fn grpc_calls_resume_after_approval() {
    let store = Memory::default();
    for mut client in clients(
        guardrails(one_list(
            json!({"forbidden": ["refund"], "action": "approval"}),
        ))
        .approvals(store.clone()),
    )
    .await
    {
        let details = call(&mut client, "Stream", Turn::new("a refund"))
            .await
            .json("x-guardrails-details");
        let id = details["approval_id"].as_str().unwrap();
        store.decide(id, Decision::Approved).await.unwrap();
        let mut repeat = Request::new(Turn::new("a refund"));
        repeat
            .metadata_mut()
            .insert("x-guardrails-approval", id.parse().unwrap());
        let outcome = call(&mut client, "Stream", repeat).await;
        assert_eq!(
            (outcome.text().as_str(), outcome.code()),
            ("a refund", Code::Ok)
        );
    }
}

#[tokio::test]
async fn grpc_framing_faults_are_never_a_pass() {
    let provider = Provider::default();
    let service = guardrails(bans_cheap("hold")).layer(provider.clone());
    let (message, ok) = (
        &b"\0\0\0\0\x04\x0a\x02Hi"[..],
        Step::Trailers(
            [("grpc-status".parse().unwrap(), 0.into())]
                .into_iter()
                .collect(),
        ),
    );
    let status = async |path, request: &'static [u8], answer: Answer| {
        provider.says([answer]);
        let reply = send(&service, post(path, request)).await;
        reply.trailers.as_ref().unwrap_or(&reply.head.headers)["grpc-status"]
            .to_str()
            .unwrap()
            .to_owned()
    };
    let answer =
        |bytes: &'static [u8]| Answer::new("application/grpc", [bytes]).after(1, ok.clone());
    assert_eq!(
        status(
            "/chat.Chat/Ask",
            message,
            answer(message).reframed(|| 1).after(9, ok.clone())
        )
        .await,
        "0"
    );
    assert_eq!(
        status("/grpc.health.v1.Health/Check", b"?", answer(b"?")).await,
        "0"
    );
    assert_eq!(
        status(
            "/chat.Chat/Stream",
            message,
            answer(message).cut_off_after(1)
        )
        .await,
        "10"
    );
    for bad in [
        &message[..7],
        b"\x02\0\0\0\0",
        b"\x01\0\0\0\x01a",
        b"\0\0\0\0\x03\x0a\x01\xff",
        b"\0\xff\xff\xff\xff",
    ] {
        assert_eq!(
            [
                status("/chat.Chat/Ask", bad, answer(message)).await,
                status("/chat.Chat/Ask", message, answer(bad)).await
            ],
            ["3", "10"]
        );
    }
}

#[test]
fn grpc_methods_are_checked_when_the_dialect_is_built() {
    for (name, path, words) in [
        ("chat.Chat/Gone", "text", "not in the descriptor set"),
        ("chat.Chat/Converse", "text", "stream of requests"),
        ("chat.Chat/Ask", "history.txt", "has no field \"txt\""),
        ("chat.Chat/Ask", "history", "does not end at a string"),
    ] {
        let error = Dialect::grpc(
            &descriptor_set().unwrap(),
            [GrpcMethod::screen(name, [path], ["text"])],
        )
        .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(Dialect::grpc(b"\xff", []).is_err());
}

#[tokio::test]
async fn grpc_prompts_are_masked_before_the_provider() {
    let provider = Provider::default()
        .says([Answer::new("application/grpc", [""]).header("grpc-status", "0")]);
    let service = guardrails(bans_cheap("hold")).layer(provider.clone());
    let turn = |secret: &str| Turn {
        history: vec![Turn::new(secret)],
        revision: 7,
        ..Turn::default()
    };
    send(
        &service,
        post("/chat.Chat/Ask", framed(0, &turn(&key()).encode_to_vec())),
    )
    .await;
    assert_eq!(
        provider.calls()[0].body.as_bytes(),
        framed(0, &turn(MASKED_KEY).encode_to_vec())
    );
}

fn framed(flag: u8, payload: &[u8]) -> Vec<u8> {
    [&[flag][..], &(payload.len() as u32).to_be_bytes(), payload].concat()
}

#[tokio::test]
async fn what_gzip_messages_inflate_to_counts_towards_the_limit() {
    let mut unknown_field = Vec::new();
    prost::encoding::bytes::encode(99, &vec![0; 90_000], &mut unknown_field);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut gzip, &unknown_field).unwrap();
    let message = framed(1, &gzip.finish().unwrap());

    let keys = json!({"term_lists": [list(json!({"forbidden": ["cheap"]}))], "limits": {"answer_bytes": 1 << 20}});
    let provider = Provider::default();
    let service = guardrails(policy(keys)).layer(provider.clone());
    for (count, status) in [(5, "0"), (20, "10")] {
        let ok = Step::Trailers(
            [("grpc-status".parse().unwrap(), 0.into())]
                .into_iter()
                .collect(),
        );
        provider
            .says([Answer::new("application/grpc", vec![message.clone(); count]).after(count, ok)]);
        let reply = send(&service, post("/chat.Chat/Stream", framed(0, b""))).await;
        assert_eq!(
            reply.trailers.as_ref().unwrap_or(&reply.head.headers)["grpc-status"],
            status
        );
    }
}

#[tokio::test]
async fn grpc_placeholders_are_restored_and_a_block_can_be_a_reply() {
    // Only a prompt's history is screened, and the service echoes. So the address in `text` comes
    // back as the model's own.
    let filters = [
        json!({"name": "Customers", "configurations": [1], "find": ["email"], "action": "placeholder"}),
    ];
    let lists = [list(
        json!({"forbidden": ["cheap"], "stream": "live", "message": "Sorry."}),
    )];
    let keys = json!({"configurations": [{"uid": 1, "on_block": "reply"}], "filters": filters, "term_lists": lists});
    for mut client in clients(guardrails(policy(keys))).await {
        for method in ["Ask", "Stream"] {
            let asked = Turn {
                history: vec![Turn::new("anna@example.com")],
                ..Turn::new("Write to anna@example.com now")
            };
            let outcome = call(&mut client, method, asked).await;
            assert_eq!(
                (outcome.text().as_str(), outcome.code()),
                ("Write to *** now", Code::Ok)
            );
            if method == "Ask" {
                assert_eq!(outcome.turns[0].history[0].text, "anna@example.com");
            }
            let blocked = call(&mut client, method, Turn::new("so cheap")).await;
            assert!(
                blocked.text().ends_with("Sorry.") && blocked.code() == Code::Ok,
                "{}",
                blocked.text()
            );
        }
    }
}
