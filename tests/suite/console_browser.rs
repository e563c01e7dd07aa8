//! The console in a real Chromium, through `chromedriver` on the `PATH`.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tower_guardrails::{ApprovalStore, Decision};

use crate::console::process::{Console, assert_says, event, key_of, with_reviewers};
use crate::support::*;

const MARKUP: &str = "</textarea>\"'><img class=injected src=x><script class=injected>1</script>";

struct Browser {
    client: Client,
    _driver: Driver,
    _profile: TempDir,
}

/// It leads a process group of its own, so that Chromium ends with it even if a test fails.
struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        let kill = format!("kill -s KILL -- -{}", self.0.id());
        let _ = Command::new("sh").args(["-c", &kill]).status();
        let _ = self.0.wait();
    }
}

impl Browser {
    async fn start(width: u32) -> Self {
        let mut command = Command::new("chromedriver");
        command
            .arg("--port=0")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0);
        let mut driver = Driver(command.spawn().expect("chromedriver is on the PATH"));
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines();
        let port = lines.find_map(|line| {
            let line = line.unwrap();
            let (_, port) = line.split_once("successfully on port ")?;
            Some(port.trim_end_matches('.').to_owned())
        });
        let profile = tempfile::tempdir().unwrap();
        let user_data = format!("--user-data-dir={}", profile.path().display());
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &user_data,
        ];
        // Chromium does not start as root with its sandbox.
        if profile.path().metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox");
        }
        let screen = json!({"deviceMetrics": {"width": width, "height": 800, "touch": false, "mobile": false}});
        let options = json!({"args": flags, "mobileEmulation": screen});
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(
                [("goog:chromeOptions".to_owned(), options)]
                    .into_iter()
                    .collect(),
            )
            .connect(&format!("http://127.0.0.1:{}", port.unwrap()))
            .await
            .unwrap();
        Self {
            client,
            _driver: driver,
            _profile: profile,
        }
    }

    /// Waits for it, since a click may have begun to load another page.
    async fn find(&self, selector: &str) -> Element {
        self.client
            .wait()
            .for_element(Locator::Css(selector))
            .await
            .expect(selector)
    }

    async fn click(&self, selector: &str) {
        self.find(selector).await.click().await.unwrap();
    }

    async fn type_into(&self, selector: &str, keys: &str) {
        self.find(selector).await.send_keys(keys).await.unwrap();
    }

    async fn text(&self, selector: &str) -> String {
        self.find(selector).await.text().await.unwrap()
    }

    async fn evaluate(&self, expression: &str) -> Value {
        self.client
            .execute(&format!("return {expression}"), Vec::new())
            .await
            .unwrap()
    }

    /// What holds on every page.
    async fn check_page(&self) {
        let url = self.client.current_url().await.unwrap();
        for holds in [
            "document.cookie === ''",
            "document.querySelector('.injected, script') === null",
            "getComputedStyle(document.querySelector('.top-inner')).display === 'flex'",
            "document.documentElement.scrollWidth <= document.documentElement.clientWidth",
            "performance.getEntriesByType('resource').every(it => it.name.startsWith(location.origin))",
            "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')].every(it => it.labels.length || it.ariaLabel)",
        ] {
            assert_eq!(self.evaluate(holds).await, true, "{url}: {holds}");
        }
    }
}

async fn a_reviewers_round(width: u32) {
    let console = Console::start(&with_reviewers(&["legal"])).await;
    let answer = format!("A refund {MARKUP} {}", "long".repeat(100));
    let id = console.suspend(MARKUP, Chat.whole(answer.as_str())).await;
    console.append("audit.jsonl", &event("first", json!({})));
    console.append(
        "audit.jsonl",
        &event(
            MARKUP,
            json!({"list": MARKUP, "caller": MARKUP, "outcome": "reported"}),
        ),
    );
    let browser = Browser::start(width).await;

    browser
        .client
        .goto(&format!("{}/approvals", console.origin))
        .await
        .unwrap();
    browser.check_page().await;
    browser
        .type_into("[name=key]", &(key_of("legal") + &Key::Enter))
        .await;
    assert_says(
        &browser.text(".calls").await,
        &["Review", "A refund </textarea>"],
    );
    browser.check_page().await;

    browser.click(".calls a").await;
    assert_eq!(browser.text("mark").await, "refund");
    assert_eq!(browser.text("#turn-1 .text").await, MARKUP);
    browser.check_page().await;
    // By keyboard: from the note to Approve.
    browser
        .type_into(
            "[name=note]",
            &format!("{MARKUP}{}{}", Key::Tab, Key::Enter),
        )
        .await;
    assert_says(&browser.text(".verdict").await, &["Approved", "by legal"]);
    assert_eq!(browser.text(".note").await, MARKUP);
    browser.check_page().await;
    let call = console.store.get(&id).await.unwrap().unwrap();
    assert_eq!(call.decision(), Some(Decision::Approved));

    browser.click("nav [href='/try']").await;
    browser
        .type_into("[name=text]", &format!("So cheap {MARKUP}"))
        .await;
    browser.click("main .primary").await;
    assert_says(&browser.text(".verdict").await, &["Blocked"]);
    assert_eq!(browser.text("mark").await, "cheap");
    browser.check_page().await;

    browser.click("nav [href='/activity']").await;
    assert_says(&browser.text("tbody").await, &["first", MARKUP]);
    assert_eq!(
        browser
            .evaluate("document.querySelector('.plot rect').getBBox().height > 50")
            .await,
        true
    );
    browser.check_page().await;
    browser.click(".tiles .blocked").await;
    browser.find(".tiles [aria-current]").await;
    assert!(!browser.text("tbody").await.contains(MARKUP));

    browser.click("nav [href='/policy']").await;
    assert_says(
        &browser.text(".rule").await,
        &["Brand", "Blocks", "cheap thrills"],
    );
    browser.check_page().await;

    browser.click(".visitor button").await;
    browser.find("[name=key]").await;
    browser
        .client
        .goto(&format!("{}/policy", console.origin))
        .await
        .unwrap();
    assert_eq!(browser.text("h1").await, "Sign in");
    browser.client.clone().close().await.unwrap();
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_reviewer_works_in_a_browser_at_a_desk_and_on_a_phone() {
    for width in [1280, 360] {
        a_reviewers_round(width).await;
    }
}
