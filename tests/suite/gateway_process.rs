//! `guardrails serve` as a process on loopback, for the gateway's tests.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Request;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tower_guardrails::GuardBody;

use crate::support::*;

/// What becomes of standard error once the gateway listens.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stderr {
    Read,
    Closed,
    NeverRead,
}

pub(crate) struct Gateway {
    pub(crate) process: Child,
    pub(crate) address: String,
    pub(crate) admin: String,
    folder: TempDir,
    log: Arc<Mutex<String>>,
}

impl Gateway {
    pub(crate) fn start(policy: &str, flags: &str) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), policy, flags, Stderr::Read)
    }

    pub(crate) fn start_in(folder: TempDir, policy: &str, flags: &str, stderr: Stderr) -> Self {
        Self::start_with(folder, policy, flags, stderr, &[])
    }

    pub(crate) fn start_with(
        folder: TempDir,
        policy: &str,
        flags: &str,
        stderr: Stderr,
        variables: &[(&str, &str)],
    ) -> Self {
        std::fs::write(folder.path().join("policy.toml"), policy).unwrap();
        let mut process = Command::new(env!("CARGO_BIN_EXE_guardrails"))
            .args(["serve", "--policy", "policy.toml"])
            .args(["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"])
            .args(flags.split_whitespace())
            .current_dir(&folder)
            .env_clear()
            .envs(variables.iter().copied())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pipe = BufReader::new(process.stderr.take().unwrap());
        let mut log = String::new();
        while !log.contains("listening on") {
            assert!(pipe.read_line(&mut log).unwrap() > 0, "{log}");
        }
        let address_after = |words: &str| {
            let (_, rest) = log.split_once(words).unwrap();
            let (_, rest) = rest.split_once("://").unwrap();
            rest.split(['\n', '"']).next().unwrap().to_owned()
        };
        let address = address_after("listening on ");
        let admin = address_after("admin endpoints on ");
        let log = Arc::new(Mutex::new(log));
        match stderr {
            Stderr::Closed => drop(pipe),
            Stderr::NeverRead => process.stderr = Some(pipe.into_inner()),
            Stderr::Read => {
                let log = log.clone();
                std::thread::spawn(move || {
                    for line in pipe.lines() {
                        *log.lock().unwrap() += &(line.unwrap() + "\n");
                    }
                });
            }
        }
        Self {
            process,
            address,
            admin,
            folder,
            log,
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A file's text, which is empty if the file is missing.
    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn write_policy(&self, policy: &str) {
        std::fs::write(self.path("draft"), policy).unwrap();
        std::fs::rename(self.path("draft"), self.path("policy.toml")).unwrap();
    }

    pub(crate) fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub(crate) async fn send(&self, mut request: Request<GuardBody>) -> Reply {
        let url = format!("http://{}{}", self.address, request.uri());
        *request.uri_mut() = url.parse().unwrap();
        send(&Client::builder(TokioExecutor::new()).build_http(), request).await
    }

    pub(crate) async fn admin(&self, path: &str) -> Reply {
        let request = get(&format!("http://{}{path}", self.admin));
        send(&Client::builder(TokioExecutor::new()).build_http(), request).await
    }

    /// The value of a series, which must exist.
    pub(crate) async fn metric(&self, series: &str) -> u64 {
        let metrics = self.admin("/metrics").await.body;
        let value = metrics.lines().find_map(|line| line.strip_prefix(series));
        value.expect(&metrics).trim().parse().unwrap()
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.process.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) async fn exits_with_0(&mut self) {
        eventually(async || self.process.try_wait().unwrap().is_some()).await;
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A policy whose default configuration, 1, has its provider at `address`.
pub(crate) fn policy_for(address: &str, more: &str) -> String {
    format!(
        "default_configuration = 1
        providers = {{ main = {{ url = 'http://{address}' }} }}
        configurations = [{{ uid = 1, provider = 'main' }}]
        {more}"
    )
}

/// Serves a scripted provider, and gives its address.
pub(crate) async fn on_loopback(provider: &Provider) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let app = axum::Router::new().fallback_service(provider.clone());
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

pub(crate) fn get(uri: &str) -> Request<GuardBody> {
    Request::get(uri).body(GuardBody::default()).unwrap()
}

pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..600 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it never came about");
}
