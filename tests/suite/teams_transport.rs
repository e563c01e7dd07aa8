//! TLS, HTTP/2, outgoing proxies and private roots in `guardrails serve`.

use std::path::Path;
use std::sync::{Arc, Mutex};

use http::{Request, Version};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use rcgen::{CertifiedKey, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tower_guardrails::GuardBody;

use crate::command::guardrails;
use crate::gateway_process::*;
use crate::support::*;

const TLS_FLAGS: &str = "--tls-cert cert.pem --tls-key key.pem";
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

type Identity = CertifiedKey<KeyPair>;

fn identity() -> Identity {
    rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap()
}

fn write_identity(folder: &Path, identity: &Identity) {
    std::fs::write(folder.join("cert.pem"), identity.cert.pem()).unwrap();
    std::fs::write(folder.join("key.pem"), identity.signing_key.serialize_pem()).unwrap();
}

#[allow(deprecated, reason = "the gateway has the same one")]
fn ring() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// `None` if the gateway is not `trusted`.
async fn connect_tls(gateway: &Gateway, trusted: &Identity) -> Option<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.cert.der().clone()).unwrap();
    let config = ClientConfig::builder_with_provider(ring()).with_safe_default_protocol_versions();
    let mut config = config
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec(), b"h2".to_vec()];
    let stream = TcpStream::connect(&gateway.address).await.unwrap();
    let connector = TlsConnector::from(Arc::new(config));
    connector
        .connect("127.0.0.1".try_into().unwrap(), stream)
        .await
        .ok()
}

async fn http2_on(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> SendRequest<GuardBody> {
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder.initial_stream_window_size(64 << 10);
    let (sender, connection) = builder.handshake(TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    sender
}

async fn http2_to(address: &str) -> SendRequest<GuardBody> {
    http2_on(TcpStream::connect(address).await.unwrap()).await
}

/// The response with its body unread.
async fn open(
    sender: &SendRequest<GuardBody>,
    mut request: Request<GuardBody>,
) -> http::Response<GuardBody> {
    *request.uri_mut() = format!("http://gateway.test{}", request.uri())
        .parse()
        .unwrap();
    let response = sender.clone().send_request(request).await.unwrap();
    assert_eq!(response.version(), Version::HTTP_2);
    response.map(GuardBody::new)
}

async fn ask(sender: &SendRequest<GuardBody>, request: Request<GuardBody>) -> Reply {
    Reply::read(open(sender, request).await).await
}

async fn start_tls(identity: &Identity) -> Gateway {
    let provider = Provider::default().says([Chat.whole("Fine.")]);
    let folder = tempfile::tempdir().unwrap();
    write_identity(folder.path(), identity);
    let policy = policy_for(&on_loopback(&provider).await, "");
    Gateway::start_in(folder, &policy, TLS_FLAGS, Stderr::Read)
}

#[tokio::test]
async fn a_renewed_certificate_is_served_and_a_broken_one_is_not() {
    let (first, second) = (identity(), identity());
    let gateway = start_tls(&first).await;
    let stream = connect_tls(&gateway, &first).await.unwrap();
    assert_eq!(stream.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
    let old_connection = http2_on(stream).await;

    std::fs::write(gateway.path("cert.pem"), second.cert.pem()).unwrap();
    eventually(async || {
        gateway
            .log()
            .contains("not the key of the first certificate")
    })
    .await;
    assert!(connect_tls(&gateway, &first).await.is_some());
    assert!(gateway.metric("guardrails_reload_failures_total").await > 0);

    write_identity(&gateway.path(""), &second);
    eventually(async || connect_tls(&gateway, &second).await.is_some()).await;
    assert_eq!(
        ask(&old_connection, Chat.ask("Hello", false)).await.text(),
        "Fine."
    );
    let mut stream = connect_tls(&gateway, &second).await.unwrap();
    stream
        .write_all(b"GET /v1/models HTTP/1.1\r\nconnection: close\r\n\r\n")
        .await
        .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
}

#[test]
fn a_tls_file_that_cannot_be_used_is_named() {
    let folder = tempfile::tempdir().unwrap();
    write_identity(folder.path(), &identity());
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    std::fs::write(path("other.pem"), identity().signing_key.serialize_pem()).unwrap();
    std::fs::write(path("cut.pem"), &identity().cert.pem()[..200]).unwrap();
    for (certificate, key, words) in [
        ("gone.pem", "key.pem", "gone.pem: it cannot be read"),
        ("key.pem", "cert.pem", "key.pem: it holds no certificate"),
        ("cut.pem", "key.pem", "cut.pem: its PEM text is damaged"),
        ("cert.pem", "cert.pem", "cert.pem: it holds no private key"),
        ("cert.pem", "other.pem", "other.pem: this is not the key"),
        ("cert.pem", "", "no PEM file"),
    ] {
        let flags = [
            "serve",
            "--policy",
            "p",
            "--tls-cert",
            &path(certificate),
            "--tls-key",
            &path(key),
        ];
        let (exit, _, said) = guardrails(&flags, b"");
        assert!(exit == 2 && said.contains(words), "{said}");
    }
}

#[tokio::test]
async fn a_handshake_that_stalls_is_dropped_and_delays_no_shutdown() {
    let identity = identity();
    let mut gateway = start_tls(&identity).await;
    let stalled = TcpStream::connect(&gateway.address).await.unwrap();
    eventually(async || matches!(stalled.try_read(&mut [0]), Ok(0))).await;

    let _before_tls = TcpStream::connect(&gateway.address).await.unwrap();
    let mut before_settings = connect_tls(&gateway, &identity).await.unwrap();
    before_settings.write_all(PREFACE).await.unwrap();
    before_settings.read_u8().await.unwrap();
    gateway.signal("TERM");
    gateway.exits_with_0().await;
}

#[tokio::test]
async fn http2_is_screened_on_one_listener_and_served_on_both() {
    let provider = Provider::default();
    let policy = policy_for(&on_loopback(&provider).await, "");
    let variables = [("RUST_LOG", "trace")];
    let mut gateway = Gateway::start_with(
        tempfile::tempdir().unwrap(),
        &policy,
        "",
        Stderr::Read,
        &variables,
    );
    let sender = http2_to(&gateway.address).await;
    assert_eq!(
        ask(&http2_to(&gateway.admin).await, get("/healthz"))
            .await
            .status,
        200
    );

    let large = Chat.whole(PROSE.repeat(1000).as_str());
    provider.says([large.clone()]);
    let mut request = Chat
        .ask(&key(), false)
        .header("x-api-key", &key())
        .header("cookie", "a=1");
    request
        .headers_mut()
        .append("cookie", "b=2".parse().unwrap());
    assert!(ask(&sender, request).await.body == large.raw());
    let call = provider.calls().remove(0);
    assert_eq!(call.head.headers["cookie"], "a=1; b=2");
    assert!(!leaks_key(&call.body));

    let slow = Chat.stream("Fine, thank you.").after(1, Step::Pause(3));
    provider.says([slow.clone()]);
    let running = open(&sender, Chat.ask("Hello", true)).await;
    gateway.signal("TERM");
    assert_eq!(Reply::read(running).await.body, slow.raw());
    gateway.exits_with_0().await;
    assert!(!leaks_key(&gateway.log()));
}

#[tokio::test]
async fn an_http2_stream_that_stalls_ends_alone() {
    let provider = Provider::default();
    let more = "pass_through = ['/v1/files']\nlimits = { idle_secs = 1 }";
    let gateway = Gateway::start(&policy_for(&on_loopback(&provider).await, more), "");
    let sender = http2_to(&gateway.address).await;

    let megabyte = bytes::Bytes::from(vec![b'a'; 1 << 20]);
    provider.says([Answer::new("text/plain", vec![megabyte; 200])]);
    let unread = open(&sender, get("/v1/files/large")).await;
    eventually(async || provider.under_way() == 0).await;
    assert!(provider.frames_read() < 200);
    let mut unread = unread.into_body();
    assert!(http_body_util::BodyExt::collect(&mut unread).await.is_err());

    let never =
        futures_util::stream::pending::<Result<http_body::Frame<bytes::Bytes>, std::io::Error>>();
    let unsent = Chat
        .ask("Hello", false)
        .map(|_| GuardBody::new(http_body_util::StreamBody::new(never)));
    assert_eq!(ask(&sender, unsent).await.status, 408);
    provider.says([Chat.whole("Fine.")]);
    assert_eq!(ask(&sender, Chat.ask("Hello", false)).await.text(), "Fine.");
}

async fn behind_tls(provider: &Provider, identity: &Identity) -> String {
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let config = ServerConfig::builder_with_provider(ring()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![identity.cert.der().clone()], key.into());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let service = TowerToHyperService::new(provider.clone());
    tokio::spawn(async move {
        loop {
            if let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await {
                let builder = hyper::server::conn::http1::Builder::new();
                tokio::spawn(builder.serve_connection(TokioIo::new(stream), service.clone()));
            }
        }
    });
    address
}

/// A proxy that leads to `server` whatever it is asked for. It records the first head of each connection.
async fn proxy_to(server: String) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://ann:s%40fe@{}", listener.local_addr().unwrap());
    let heads = Arc::<Mutex<Vec<String>>>::default();
    let record = heads.clone();
    tokio::spawn(async move {
        loop {
            let mut near = BufReader::new(listener.accept().await.unwrap().0);
            let mut far = TcpStream::connect(&server).await.unwrap();
            let mut head = String::new();
            while near.read_line(&mut head).await.unwrap() > 2 {}
            record.lock().unwrap().push(head.clone());
            if head.starts_with("CONNECT") {
                near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            } else {
                far.write_all(head.as_bytes()).await.unwrap();
            }
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    (url, heads)
}

#[tokio::test]
async fn provider_and_judge_are_reached_through_the_environments_proxy_and_roots() {
    let identity = identity();
    for (scheme, variable, exempt, roots, first_words, status) in [
        (
            "http",
            "HTTP_PROXY",
            "",
            "",
            Some("POST http://127.0.0.1:"),
            400,
        ),
        ("http", "HTTPS_PROXY", "", "", None, 400),
        (
            "http",
            "http_proxy",
            "other.test, 127.0.0.0/8",
            "",
            None,
            400,
        ),
        ("http", "HTTP_PROXY", "*", "", None, 400),
        (
            "https",
            "https_proxy",
            "other.test",
            "cert.pem",
            Some("CONNECT 127.0.0.1:"),
            400,
        ),
        (
            "https",
            "HTTPS_PROXY",
            "",
            "",
            Some("CONNECT 127.0.0.1:"),
            502,
        ),
    ] {
        let provider = Provider::default().says([Chat.whole(PROSE), ruling(&[(1, "after dawn")])]);
        let server = match scheme {
            "https" => behind_tls(&provider, &identity).await,
            _ => on_loopback(&provider).await,
        };
        let policy = format!(
            "default_configuration = 1
            providers = {{ main = {{ url = '{scheme}://{server}', trust_zone = 'local' }} }}
            configurations = [{{ uid = 1, provider = 'main', model = 'm', judge = {{ mode = 'block', tags = ['a'], configuration = 1 }} }}]
            rule_sets = [{{ name = 'a', tags = ['a'], rules = ['Name no time of day.'] }}]"
        );
        let (proxy, heads) = proxy_to(server).await;
        let folder = tempfile::tempdir().unwrap();
        write_identity(folder.path(), &identity);
        let mut variables = vec![(variable, &*proxy), ("NO_PROXY", exempt)];
        if !roots.is_empty() {
            variables.push(("SSL_CERT_FILE", roots));
        }
        let gateway = Gateway::start_with(folder, &policy, "", Stderr::Read, &variables);
        let reply = gateway.send(Chat.ask("Hello", false)).await;
        assert_eq!(reply.status, status, "{variable} {exempt}: {}", reply.body);

        let heads = heads.lock().unwrap();
        let Some(first_words) = first_words else {
            assert!(heads.is_empty());
            continue;
        };
        assert_eq!(heads.len(), if status == 502 { 1 } else { 2 });
        for head in heads.iter() {
            assert!(
                head.starts_with(first_words) && head.contains("Basic YW5uOnNAZmU="),
                "{head}"
            );
        }
        for call in provider.calls() {
            assert!(scheme == "http" || !call.head.headers.contains_key("proxy-authorization"));
        }
    }
}
