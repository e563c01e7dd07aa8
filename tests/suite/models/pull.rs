//! `guardrails pull`, against a hub that is made here.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::tiny::Model;
use super::{HIDES_NAMES, write_policy};

const WEIGHTS: &str = "model.safetensors";

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    BreaksOff,
    Garbles,
    IgnoresRange,
}

#[derive(Default)]
struct State {
    folder: PathBuf,
    commit: &'static str,
    /// The weights are a redirect to another origin, as on Hugging Face.
    storage: String,
    fault: Fault,
    /// The head of each request, in lower case.
    requests: Vec<String>,
}

impl State {
    fn answer(&mut self, head: &str) -> Vec<u8> {
        self.requests.push(head.to_lowercase());
        let path = head.split(' ').nth(1).unwrap();
        let name = path.rsplit('/').next().unwrap();
        let is_stored = path.starts_with("/storage/");
        let mut body = match fs::read(self.folder.join(name)) {
            Ok(body) if is_stored || path.starts_with("/acme/names/resolve/main/") => body,
            _ => return response("404 Not Found", "", 0, &[]),
        };
        let digest: String = Sha256::digest(&body)
            .iter()
            .map(|it| format!("{it:02x}"))
            .collect();
        let (commit, size) = (self.commit, body.len());
        if name == WEIGHTS && !is_stored {
            let headers = format!(
                "location: {}/storage/{name}\r\nx-repo-commit: {commit}\r\nx-linked-etag: \"{digest}\"\r\nx-linked-size: {size}\r\n",
                self.storage
            );
            return response("302 Found", &headers, 0, &[]);
        }
        if head.starts_with("HEAD") {
            let headers = format!(
                "x-repo-commit: {commit}\r\netag: W/\"{}\"\r\n",
                &digest[..40]
            );
            return response("200 OK", &headers, size, &[]);
        }
        match self.fault {
            Fault::BreaksOff if is_stored => body.truncate(size / 2),
            Fault::Garbles if is_stored => body[size - 1] ^= 1,
            _ => {}
        }
        if let Some((_, range)) = head.split_once("range: bytes=")
            && self.fault != Fault::IgnoresRange
        {
            let start: usize = range.split('-').next().unwrap().parse().unwrap();
            return response("206 Partial Content", "", size - start, &body[start..]);
        }
        response("200 OK", "", size, &body)
    }
}

fn response(status: &str, headers: &str, length: usize, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status}\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n"
    );
    [head.as_bytes(), body].concat()
}

fn serve(state: Arc<Mutex<State>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |mut stream: TcpStream| {
        let mut head = String::new();
        let mut reader = BufReader::new(&stream);
        while reader.read_line(&mut head).unwrap() > 2 {}
        let _ = stream.write_all(&state.lock().unwrap().answer(&head));
    };
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            answer(stream.unwrap());
        }
    });
    url
}

/// A hub with the model `acme/names`, and a user whose policy names it.
struct Scene {
    home: TempDir,
    url: String,
    state: Arc<Mutex<State>>,
    variables: Vec<(&'static str, String)>,
}

impl Scene {
    fn new(model: &Model) -> Self {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("published");
        model.save(&folder);
        fs::write(folder.join("pytorch_model.bin"), "the same weights again").unwrap();
        write_policy(home.path(), "acme/names", HIDES_NAMES);
        let state = Arc::new(Mutex::new(State {
            folder,
            commit: "c1",
            ..State::default()
        }));
        let storage = serve(state.clone());
        state.lock().unwrap().storage = storage;
        Self {
            home,
            url: serve(state.clone()),
            state,
            variables: Vec::new(),
        }
    }

    fn hub(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn run(&self, subcommand: &str) -> (i32, String) {
        let mut command = guardrails(subcommand, self.home.path());
        command
            .env_clear()
            .env("HOME", self.home.path())
            .env("HF_ENDPOINT", &self.url);
        run(command.envs(self.variables.clone()))
    }

    /// What `scan` makes of a text with a name, if the policy loads.
    fn scanned(&self) -> Option<String> {
        let (status, output) = self.run("scan");
        (status != 2).then_some(output)
    }

    /// The files that were asked for with `GET` since this was last called.
    fn downloads(&self) -> Vec<String> {
        let mut names = Vec::new();
        for request in std::mem::take(&mut self.hub().requests) {
            if let Some(rest) = request.strip_prefix("get /acme/names/resolve/main/") {
                names.push(rest.split(' ').next().unwrap().to_owned());
            }
        }
        names
    }
}

fn guardrails(subcommand: &str, folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_guardrails"));
    command
        .current_dir(folder)
        .args([subcommand, "--policy", "policy.toml"]);
    if subcommand == "scan" {
        command.args(["--prompt", "--json"]);
    }
    command
}

/// The exit status, and all that was printed.
fn run(command: &mut Command) -> (i32, String) {
    let command = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // Only `scan` reads it.
    let _ = child
        .stdin
        .take()
        .unwrap()
        .write_all(b"Please tell Anna Berg that I called.");
    let output = child.wait_with_output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

fn hides_the_name(output: Option<String>) -> bool {
    output.is_some_and(|output| output.contains("Please tell *** that I called."))
}

#[test]
fn only_what_is_loaded_is_fetched_and_only_once() {
    let scene = Scene::new(&Model::names());
    assert_eq!(scene.scanned(), None);
    assert!(scene.hub().requests.is_empty());

    let (status, output) = scene.run("pull");
    assert!(
        status == 0 && output.contains("model.safetensors: 100%"),
        "{output}"
    );
    assert_eq!(scene.downloads(), ["config.json", "vocab.txt", WEIGHTS]);
    assert!(hides_the_name(scene.scanned()));
    assert!(scene.hub().requests.is_empty());

    assert_eq!(scene.run("pull").0, 0);
    assert_eq!(scene.downloads(), [""; 0]);
}

#[test]
fn the_cache_is_where_hugging_face_has_it() {
    let mut scene = Scene::new(&Model::names());
    // Each variable outranks those before it.
    for (variable, value, cache) in [
        ("HF_HOME", "", ".cache/huggingface/hub"),
        ("XDG_CACHE_HOME", "x", "x/huggingface/hub"),
        ("HF_HOME", "h", "h/hub"),
        ("HF_HUB_CACHE", "c", "c"),
    ] {
        scene.variables.push((variable, value.to_owned()));
        assert_eq!(scene.run("pull").0, 0);
        let model = scene.home.path().join(cache).join("models--acme--names");
        assert_eq!(fs::read_to_string(model.join("refs/main")).unwrap(), "c1");
        assert!(model.join("snapshots/c1").join(WEIGHTS).is_file());
        assert!(hides_the_name(scene.scanned()));
    }
}

#[test]
fn the_token_goes_to_the_hub_alone() {
    let mut scene = Scene::new(&Model::names());
    scene.variables.push(("HF_TOKEN", "opens".to_owned()));
    assert_eq!(scene.run("pull").0, 0);
    let requests = &scene.hub().requests;
    assert!(requests.iter().any(|request| request.contains("/storage/")));
    for request in requests {
        assert_ne!(
            request.contains("bearer opens"),
            request.contains("/storage/"),
            "{request}"
        );
    }
}

#[test]
fn a_failed_download_leaves_nothing_that_loads() {
    for (fault, words, next_fault, resumes) in [
        (Fault::BreaksOff, "broke off", Fault::None, true),
        (Fault::BreaksOff, "broke off", Fault::IgnoresRange, true),
        (Fault::Garbles, "checksum", Fault::None, false),
    ] {
        let scene = Scene::new(&Model::names());
        scene.hub().fault = fault;
        let (status, output) = scene.run("pull");
        assert!(status == 2 && output.contains(words), "{output}");
        let (status, output) = scene.run("check");
        assert!(
            status == 2 && output.contains("guardrails pull"),
            "{output}"
        );

        scene.hub().fault = next_fault;
        assert_eq!(scene.run("pull").0, 0);
        assert_eq!(
            scene.hub().requests.last().unwrap().contains("range:"),
            resumes
        );
        assert!(hides_the_name(scene.scanned()));
    }
}

#[test]
fn a_new_revision_replaces_the_old_one_only_when_it_is_whole() {
    let scene = Scene::new(&Model::names());
    assert_eq!(scene.run("pull").0, 0);
    let mut finds_nothing = Model::names();
    finds_nothing.set(
        "classifier.bias",
        &[5],
        |at| if at == 0 { 100.0 } else { 0.0 },
    );
    finds_nothing.save(&scene.hub().folder);
    scene.hub().commit = "c2";

    scene.hub().fault = Fault::BreaksOff;
    assert_eq!(scene.run("pull").0, 2);
    assert!(hides_the_name(scene.scanned()));

    scene.hub().fault = Fault::None;
    assert_eq!(scene.run("pull").0, 0);
    assert!(!scene.scanned().unwrap().contains("***"));
}

#[test]
fn a_model_that_cannot_be_used_is_refused_before_its_weights() {
    let mut bart = Model::names();
    bart.config["model_type"] = "bart".into();
    let scene = Scene::new(&bart);
    let fails_with = |words: &str| {
        let (status, output) = scene.run("pull");
        assert!(status == 2 && output.contains(words), "{output}");
        assert!(!scene.downloads().contains(&WEIGHTS.to_owned()));
    };
    fails_with("not supported");

    scene.hub().commit = "../../elsewhere";
    fails_with("names no revision");

    write_policy(scene.home.path(), "acme/unknown", HIDES_NAMES);
    fails_with("no such model");
}

#[test]
fn a_folder_needs_no_download() {
    let scene = Scene::new(&Model::names());
    write_policy(scene.home.path(), "published", HIDES_NAMES);
    assert_eq!(scene.run("pull").0, 0);
    assert!(scene.hub().requests.is_empty());
}

#[test]
#[ignore = "downloads 261 MB from Hugging Face"]
fn a_real_model_is_pulled_and_hides_a_name() {
    let folder = tempfile::tempdir().unwrap();
    write_policy(folder.path(), "dslim/distilbert-NER", HIDES_NAMES);
    let (status, output) = run(&mut guardrails("pull", folder.path()));
    assert_eq!(status, 0, "{output}");
    let (_, output) = run(&mut guardrails("scan", folder.path()));
    assert!(hides_the_name(Some(output.clone())), "{output}");
}
