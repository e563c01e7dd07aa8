//! The console as a process on loopback, beside a store and an audit log.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use http::Request;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use regex::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tower_guardrails::{GuardBody, SqlStore};

use crate::approvals::{replica, ticket};
use crate::support::*;

pub(crate) const POLICY: &str = "
    default_configuration = 1
    configurations = [{ uid = 1, name = 'chat' }, { uid = 2, name = 'shop', on_block = 'reply' }]
    term_lists = [
        { name = 'Brand', configurations = [1, 2], forbidden = ['cheap', 'cheap thrills'], message = 'Say it otherwise.' },
        { name = 'Review', configurations = [1], forbidden = ['refund'], action = 'approval', applies_to = 'both' },
    ]
";

pub(crate) fn key_of(reviewer: &str) -> String {
    format!("{reviewer}-{}", token(32, 7))
}

pub(crate) fn with_reviewers(names: &[&str]) -> String {
    let mut policy = POLICY.to_owned();
    for name in names {
        let digest = Sha256::digest(key_of(name));
        let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        policy += &format!("[[reviewers]]\nname = '{name}'\nkey_sha256 = '{hex}'\n");
    }
    policy
}

/// A line of an audit log, unless `keys` say otherwise.
pub(crate) fn event(id: &str, keys: Value) -> String {
    let base = json!({
        "time": "2026-03-04T05:06:07.890Z", "correlation_id": id, "configuration": 1, "stage": "answer",
        "guardrail": "term-list", "outcome": "blocked", "list": "Brand", "terms": ["cheap"],
    });
    format!("{}\n", merged(base, keys))
}

pub(crate) struct Console {
    process: Child,
    folder: TempDir,
    pub(crate) origin: String,
    /// The path and the query of the address that it printed.
    pub(crate) link: String,
    pub(crate) store: SqlStore,
}

impl Console {
    pub(crate) async fn start(policy: &str) -> Self {
        Self::with_flags(policy, "--store sqlite:calls.db --audit-log audit.jsonl").await
    }

    pub(crate) async fn with_flags(policy: &str, flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        std::fs::write(path("policy.toml"), policy).unwrap();
        std::fs::write(path("audit.jsonl"), "").unwrap();
        let store = SqlStore::connect(&format!("sqlite:{}", path("calls.db").display()))
            .await
            .unwrap();
        let mut process = Command::new(env!("CARGO_BIN_EXE_guardrails"))
            .args([
                "console",
                "--policy",
                "policy.toml",
                "--listen",
                "127.0.0.1:0",
            ])
            .args(flags.split_whitespace())
            .current_dir(&folder)
            .env("RUST_LOG", "trace")
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(path("stderr")).unwrap())
            .spawn()
            .unwrap();
        let mut out = BufReader::new(process.stdout.as_mut().unwrap());
        let mut printed = String::new();
        let address = Regex::new(r"(http://127[\d.:]+)").unwrap();
        while !address.is_match(&printed) {
            let said = || std::fs::read_to_string(path("stderr")).unwrap();
            assert!(out.read_line(&mut printed).unwrap() > 0, "{}", said());
        }
        let origin = address.captures(&printed).unwrap()[1].to_owned();
        let link = Regex::new(r"/sign-in\?token=\w+").unwrap().find(&printed);
        let link = link.map_or("", |it| it.as_str()).to_owned();
        Self {
            process,
            folder,
            origin,
            link,
            store,
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn append(&self, name: &str, text: &str) {
        let mut options = std::fs::OpenOptions::new();
        let mut file = options
            .create(true)
            .append(true)
            .open(self.path(name))
            .unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// Has a call suspended at this answer, and gives its id.
    pub(crate) async fn suspend(&self, prompt: &str, answer: Answer) -> String {
        let world = replica(&self.store, &[]);
        world.provider.says([answer]);
        ticket(&world.send(Chat.ask(prompt, false)).await)
    }

    pub(crate) fn stranger(&self) -> Visitor {
        Visitor {
            origin: self.origin.clone(),
            cookie: String::new(),
            form_token: String::new(),
        }
    }

    pub(crate) async fn by_link(&self) -> Visitor {
        let stranger = self.stranger();
        let reply = stranger.get(&self.link).await;
        stranger.signed_in_by(&reply).await
    }

    pub(crate) async fn by_key(&self, reviewer: &str) -> Visitor {
        let stranger = self.stranger();
        let reply = stranger
            .post("/sign-in", &[("key", &key_of(reviewer))])
            .await;
        stranger.signed_in_by(&reply).await
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Clone)]
pub(crate) struct Visitor {
    origin: String,
    pub(crate) cookie: String,
    pub(crate) form_token: String,
}

impl Visitor {
    async fn signed_in_by(mut self, reply: &Reply) -> Self {
        let cookie = reply.header("set-cookie").expect(&reply.body);
        self.cookie = cookie.split(';').next().unwrap().to_owned();
        let page = self.get("/try").await.body;
        let field = Regex::new(r#"name="form_token" value="(\w+)""#).unwrap();
        self.form_token = field.captures(&page).unwrap()[1].to_owned();
        self
    }

    pub(crate) fn request(&self, path: &str) -> Request<GuardBody> {
        let request = Request::get(format!("{}{path}", self.origin)).header("cookie", &self.cookie);
        request.body(GuardBody::default()).unwrap()
    }

    /// A form as one of the console's own pages sends it.
    pub(crate) fn form(&self, path: &str, fields: &[(&str, &str)]) -> Request<GuardBody> {
        let mut body = url::form_urlencoded::Serializer::new(String::new());
        body.append_pair("form_token", &self.form_token)
            .extend_pairs(fields);
        let mut request = self.request(path).header("origin", &self.origin);
        *request.method_mut() = http::Method::POST;
        *request.body_mut() = bytes::Bytes::from(body.finish()).into();
        request
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        fetch(self.request(path)).await
    }

    pub(crate) async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        fetch(self.form(path, fields)).await
    }

    /// What a page says.
    pub(crate) async fn read(&self, path: &str) -> String {
        let reply = self.get(path).await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        text_of(&reply)
    }
}

pub(crate) async fn fetch(request: Request<GuardBody>) -> Reply {
    send(&Client::builder(TokioExecutor::new()).build_http(), request).await
}

/// A page without its tags, and with single spaces.
pub(crate) fn text_of(page: &Reply) -> String {
    let unmarked = Regex::new("</?mark[^>]*>")
        .unwrap()
        .replace_all(&page.body, "");
    let plain = Regex::new("<[^>]*>").unwrap().replace_all(&unmarked, " ");
    Vec::from_iter(htmlize::unescape(plain).split_whitespace()).join(" ")
}

#[track_caller]
pub(crate) fn assert_says(page: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(page.contains(phrase), "{phrase:?} is not in {page}");
    }
}
