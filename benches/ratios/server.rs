//! Servers on loopback: a provider in this process, and the gateway or nginx as a child before it.

use std::net::SocketAddr;
use std::process::{Child, Command};
use std::time::Duration;

use axum::handler::Handler;
use axum::serve::ListenerExt;
use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};

use crate::measure::memory;

pub(crate) async fn provider<T: 'static>(handler: impl Handler<T, ()>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
    address
}

pub(crate) struct Proxy {
    process: Child,
    address: SocketAddr,
    client: Client<HttpConnector, Full<Bytes>>,
    _folder: TempDir,
}

impl Proxy {
    /// With one list on prompts and live answers.
    pub(crate) async fn gateway(provider: SocketAddr, terms: &[String]) -> Self {
        let rules = format!(
            "term_lists = [{{name = 'a', configurations = [1], applies_to = 'both', stream = 'live', forbidden = {terms:?}}}]"
        );
        Self::gateway_with(provider, &rules, &[]).await
    }

    /// With more keys of a policy, and more flags. It runs in a folder of its own.
    pub(crate) async fn gateway_with(provider: SocketAddr, keys: &str, flags: &[&str]) -> Self {
        let (folder, address) = place().await;
        let policy = format!(
            "default_configuration = 1\nproviders.p.url = 'http://{provider}'\n\
             configurations = [{{uid = 1, provider = 'p'}}]\n{keys}"
        );
        let file = folder.path().join("policy.toml");
        std::fs::write(&file, policy).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_guardrails"));
        command
            .args(["serve", "--listen", &address.to_string(), "--policy"])
            .arg(file)
            .args(flags)
            .current_dir(folder.path())
            .env("RUST_LOG", "warn");
        Self::started(command.spawn().unwrap(), address, folder).await
    }

    /// One process that logs nothing, buffers nothing and keeps its connections.
    pub(crate) async fn nginx(provider: SocketAddr) -> Self {
        let (folder, address) = place().await;
        let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|it| format!("{it}_temp_path {it};"));
        let settings = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{
                 access_log off; keepalive_requests 10000000; client_body_buffer_size 1m; {}
                 upstream provider {{ server {provider}; keepalive 32; keepalive_requests 10000000; }}
                 server {{
                     listen {address};
                     location / {{
                         proxy_pass http://provider; proxy_buffering off;
                         proxy_http_version 1.1; proxy_set_header Connection '';
                     }}
                 }}
             }}",
            scratch.concat()
        );
        std::fs::write(folder.path().join("nginx.conf"), settings).unwrap();
        let process = Command::new("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path())
            .spawn();
        Self::started(
            process.expect("nginx must be on the PATH: apt-get install nginx-light"),
            address,
            folder,
        )
        .await
    }

    async fn started(process: Child, address: SocketAddr, _folder: TempDir) -> Self {
        let mut proxy = Self {
            process,
            address,
            client: Client::builder(TokioExecutor::new()).build_http(),
            _folder,
        };
        while TcpStream::connect(address).await.is_err() {
            assert!(
                proxy.process.try_wait().unwrap().is_none(),
                "the proxy did not start"
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        proxy
    }

    pub(crate) async fn ask(&self, path: &str, prompt: &Bytes) -> Incoming {
        let request = Request::post(format!("http://{}{path}", self.address));
        let request = request
            .header("content-type", "application/json")
            .body(Full::new(prompt.clone()));
        let response = self.client.request(request.unwrap()).await.unwrap();
        assert_eq!(response.status(), 200);
        response.into_body()
    }

    /// The status of a call and the end of its answer, or `None` if the connection broke.
    pub(crate) async fn outcome(&self, path: &str, prompt: &Bytes) -> Option<(u16, String)> {
        let request = Request::post(format!("http://{}{path}", self.address))
            .header("content-type", "application/json")
            .header("authorization", "Bearer caller")
            .body(Full::new(prompt.clone()));
        let response = self.client.request(request.unwrap()).await.ok()?;
        let status = response.status().as_u16();
        let body = response.into_body().collect().await.ok()?.to_bytes();
        let end = &body[body.len().saturating_sub(2000)..];
        Some((status, String::from_utf8_lossy(end).into_owned()))
    }

    pub(crate) fn peak_bytes(&self) -> f64 {
        memory(self.process.id(), "VmHWM").unwrap()
    }

    pub(crate) fn resident_bytes(&self) -> f64 {
        memory(self.process.id(), "VmRSS").unwrap()
    }

    /// The time that its threads have run so far, in the kernel too.
    pub(crate) fn cpu_seconds(&self) -> f64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let figures = threads.map(|thread| {
            std::fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap()
        });
        figures
            .map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap())
            .sum::<f64>()
            / 1e9
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A folder and a free port.
async fn place() -> (TempDir, SocketAddr) {
    (
        tempfile::tempdir().unwrap(),
        TcpListener::bind("127.0.0.1:0")
            .await
            .unwrap()
            .local_addr()
            .unwrap(),
    )
}
