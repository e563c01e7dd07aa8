//! Link rules. The links here are text; nothing fetches them.

use fastrand::Rng;
use serde_json::{Value, json};
use tower_guardrails::{ApprovalStore, Decision, Policy, ProviderCallContext};

use crate::approvals::Memory;
use crate::support::*;

fn rule(action: &str) -> Value {
    let hosts = ["example.com", "*.example.com", "Bücher.example.", "[::1]"];
    json!({"name": "Links", "configurations": "all", "allowed_hosts": hosts, "action": action})
}

fn world(action: &str) -> World {
    World::new(policy(json!({"link_rules": [rule(action)]})))
}

/// The text whole, in single characters, and in pieces of five.
fn ways(text: &str) -> [Answer; 3] {
    [
        Chat.whole(text),
        Chat.stream(pieces(text, 1)),
        Chat.stream(pieces(text, 5)),
    ]
}

/// A text with `§` for the address, the address, and its host.
#[rustfmt::skip]
const REFUSED: &[(&str, &str, &str)] = &[
    ("See §, now", "https://other.test/a?q=1", "other.test"),
    ("See §", "HTTP://Other.TEST.:8080/a", "other.test"),
    ("(See §).", "https://other.test/a_(b)", "other.test"),
    ("**§**", "www.example.org/a", "www.example.org"),
    ("See §", "https://example.com.other.test/", "example.com.other.test"),
    ("See §", "https://notexample.com", "notexample.com"),
    ("See §", "https://example.com@other.test/a", "other.test"),
    ("See §", "https://example.com)@other.test/a", "other.test"),
    ("See §", "https://example.com).other.test/a", "example.com).other.test"),
    ("See §", "https://example.com&sol;@other.test/a", "other.test"),
    ("See §", "https://ex\u{430}mple.com", "xn--exmple-4nf.com"),
    ("See §", "https://oth\u{ad}er。test/a", "other.test"),
    ("See §", "http://0x7f.1/", "127.0.0.1"),
    ("See §", "https:\\\\other.test", "other.test"),
    ("See §", "http://localhost:PORT/a", "(unreadable)"),
    ("请看§。谢谢", "https://other.test/a", "other.test"),
    ("https://example.com/a,§", "https://other.test", "other.test"),
    ("[https://example.com](§)", "//other.test", "other.test"),
    ("[x](§ \"title\")", "https:other.test", "other.test"),
    ("[x](\n <§>)", "//other.test/a b", "other.test"),
    ("[x](§)", "/\\other.test", "other.test"),
    ("[x](§)", "https\\://other\\.test", "other.test"),
    ("[x](§)", "//example.com\\@other.test", "other.test"),
    ("[x](§)", "//example.com\\x@other.test", "other.test"),
    ("[a](b![c](§)", "//other.test", "other.test"),
    ("[x](§) now", "data:text/html,\"hi\"", "data:"),
    ("[x](§)", "javascript:alert(1)", "javascript:"),
    ("<§>", "ftp://example.com/a", "ftp:"),
    ("![x][1]\n\n> [1]:\n> §\n", "//other.test/p.png", "other.test"),
    ("<img src=\"§\"> now", "https://other.test\\@example.com/", "other.test"),
    ("<a href=\"§\">x</a>", "h&#116;tps://other.test/", "other.test"),
    ("<a href=' §'>x</a>", "&#000000000000000000000000000000000000047/oth\ner.test", "other.test"),
    ("<a href=\"§\">x</a>", "java&Tab;script&colon; go()", "javascript:"),
    ("<IMG alt=\">\" SRC = §>", "//other.test", "other.test"),
    ("`<a b='` <img/alt='>'src=§>", "//other.test", "other.test"),
    ("<img srcset=\"/a.png 1x, § 2x\">", "//other.test/b.png", "other.test"),
    (r#"{"a":"https://example.com","b":"§","c":"d.e"}"#, r"https:\/\/other.test\/a", "other.test"),
    (r#"{"a":"https://example.com/a\n§\nBye"}"#, "www.other.test", "www.other.test"),
    (r#"{"a":"\u003cimg src=\"§\"\u003e"}"#, "//other.test", "other.test"),
];

#[tokio::test]
async fn a_refused_link_is_blocked_or_masked_however_it_is_cut() {
    let (blocks, masks) = (world("block"), world("mask"));
    for (template, address, host) in REFUSED {
        let text = template.replace('§', address);
        for answer in ways(&text) {
            let reply = blocks.answered(answer).await;
            assert_eq!(reply.code(), BLOCKED, "{text}");
            assert_eq!(reply.details()["hosts"], json!([host]), "{text}");
            let before = template.split('§').next().unwrap();
            assert!(before.starts_with(&Chat.text(&reply)), "{text}");
        }
        for answer in ways(&text) {
            let masked = Chat.text(&masks.answered(answer).await);
            assert_eq!(masked, template.replace('§', "***"), "{text}");
        }
    }
}

#[tokio::test]
async fn other_text_passes_unchanged() {
    let long = format!("https://example.com/{}", "a/".repeat(1500));
    let many = json!(vec!["https://example.com"; 40]).to_string();
    let world = world("block");
    for text in [
        "See https://example.com, (https://a.b.example.com/x) or www.example.com.",
        "[x](https://EXAMPLE.com.:8443/a) and https://other.test@example.com/",
        "[a](/a) [b](b/c.html) [c](#top) [d](mailto:jo@www.example.org) [e](tel:+15550100)",
        "Note: the file other.test is from jo@example.org // a comment",
        "[https://example.com](https://example.com), `https://example.com`, https://example.com[1]",
        "https://example.com's page, https://example.com—and “https://example.com”，好",
        "https://bücher.example/ and http://[::1]:80/ and https://example.com/go?to=https://other.test",
        "Begin with https:// or www. Awww.so nice, at https://... or http://<host>",
        "[ERROR]: TypeError: no vector<std::string> in a[i]: b:c, src = \"c:d\"",
        "<a href=\"/a b\" data-action=\"a:b\" title='c:d'>x</a> <jo@example.org>",
        r#"{"a":"https://example.com\nNext","b":"https://example.com","c":"d.txt"}"#,
        &long,
        &many,
        &many.replace("https://", "www."),
    ] {
        for answer in ways(text) {
            let raw = answer.raw();
            assert_eq!(world.answered(answer).await.body, raw, "{text}");
        }
    }
}

#[tokio::test]
async fn no_link_escapes_by_its_size() {
    let world = world("mask");
    for address in [
        format!("https://example.com{}@other.test/", "a".repeat(5000)),
        format!("https:{}other.test", "/".repeat(5000)),
        format!("ht{}tps://other.test", "\t\n&#9;".repeat(5000)),
        format!("data:image/png,{}", "a".repeat(50_000)),
    ] {
        let text = format!("<img src=\"{address}\"> now");
        for answer in [Chat.whole(&*text), Chat.stream(pieces(&text, 700))] {
            let reply = world.answered(answer).await;
            assert_eq!(
                Chat.text(&reply),
                "<img src=\"***\"> now",
                "{}",
                &address[..30]
            );
        }
    }
    world.events();
    let hosts = (0..50).map(|n| format!("https://{}.h{n}.test ", "a.".repeat(200)));
    world.answered(Chat.whole(&*String::from_iter(hosts))).await;
    let event = world.events().remove(0);
    assert_eq!(event.hosts().len(), 20);
    assert!(
        event
            .hosts()
            .iter()
            .all(|it| it.len() == 253 && it.ends_with(".test"))
    );
}

#[tokio::test]
async fn a_live_stream_equals_the_whole_answer() {
    let secret = key();
    #[rustfmt::skip]
    let bits = [
        "https://", "https://", "www.", "//", "h&#116;tp://", "example.com", "other.test", "/", "/a?k=", "@", ".", ",", " ", " ", "\n",
        "[x](", ")", "\n[1]: ", "<a href=", "<", ">", "\"", "'", "\\", "&", "*", "data:", "é", "jo@example.org", "ORD-123456", "cheap",
        "\u{e0041}", &secret,
    ];
    let worlds = ["mask", "block", "report"].map(|action| {
        World::new(policy(json!({
            "link_rules": [rule(action)],
            "term_lists": [list(json!({"forbidden": ["cheap"], "stream": "live"}))],
            "filters": [list(json!({
                "find": ["email", "order", "hidden-text"],
                "patterns": [{"name": "order", "regex": "ORD-[0-9]{6}"}],
            }))],
        })))
    });
    let mut fired = 0;
    for seed in 0..1200 {
        let random = &mut Rng::with_seed(seed);
        let text: String = (0..random.usize(1..14))
            .map(|_| random.choice(bits).unwrap())
            .collect();
        let mut cut = vec![String::new()];
        let odds = random.usize(1..12);
        for c in text.chars() {
            cut.last_mut().unwrap().push(c);
            if random.usize(..odds) == 0 {
                cut.push(String::new());
            }
        }
        let (world, format) = (
            random.choice(&worlds).unwrap(),
            random.choice(Format::ALL).unwrap(),
        );
        world.provider.says([format.whole(&*text)]);
        let whole = world.send(format.ask("Hi", false)).await;
        fired += usize::from(world.events().iter().any(|it| !it.hosts().is_empty()));
        world.provider.says([format.stream(cut)]);
        let live = world.send(format.ask("Hi", true)).await;
        world.events();
        assert_eq!(live.code(), whole.code(), "seed {seed}: {text:?}");
        if whole.code().is_none() {
            assert_eq!(
                format.text(&live),
                format.text(&whole),
                "seed {seed}: {text:?}"
            );
            assert_eq!(live.hints(), whole.hints(), "seed {seed}: {text:?}");
        }
    }
    assert!(
        fired > 240,
        "{fired} texts had a refused link, too few to prove much"
    );
}

#[tokio::test]
async fn a_secret_in_a_link_is_masked_first() {
    let world = world("mask");
    let text = format!(
        "https://{0}.other.test/?k={0} https://example.com/?k={0}",
        key()
    );
    for answer in ways(&text) {
        let reply = world.answered(answer).await;
        assert_eq!(
            Chat.text(&reply),
            format!("*** https://example.com/?k={MASKED_KEY}")
        );
        let event = world.events().pop().unwrap();
        assert_eq!(event.hosts(), [format!("{MASKED_KEY}.other.test")]);
    }
}

#[tokio::test]
async fn a_link_across_adjacent_blocks_is_found() {
    let blocks = ["See ![x](/", "/other.te", "st/a) now"];
    let content = blocks.map(|text| json!({"type": "text", "text": text}));
    let whole = json!({"type": "message", "content": content, "stop_reason": "end_turn"});
    let mut events = vec![json!({"type": "message_start", "message": {"content": []}})];
    for (index, text) in blocks.iter().enumerate() {
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    events.push(json!({"type": "message_stop"}));
    let (world, format) = (world("mask"), Format::Anthropic);
    for (answer, stream) in [(Answer::json(whole), false), (sse(events), true)] {
        world.provider.says([answer]);
        let reply = world.send(format.ask("Hi", stream)).await;
        let mut text = String::new();
        for document in reply.documents() {
            let blocks = document["content"].as_array().into_iter().flatten();
            for part in blocks.chain([&document["delta"]]) {
                text += part["text"].as_str().unwrap_or_default();
            }
        }
        assert_eq!(text, "See ![x](***) now");
    }
}

#[tokio::test]
async fn only_a_possible_link_waits() {
    let text =
        "A [note] <b>here</b> <a href=\"/a b and https://example.com/a then https://other.te";
    let answer = Chat.stream(pieces(text, 1)).cut_off_after(text.len());
    let released = Chat.text(&world("block").answered(answer).await);
    assert!(released.ends_with("then "), "{released}");

    let text = "<a href=\"https://other.test/a and more words ";
    let answer = Chat.stream(pieces(text, 1)).cut_off_after(text.len());
    let released = Chat.text(&world("report").answered(answer).await);
    assert!(released.contains("and more"), "{released}");
}

#[tokio::test]
async fn rules_report_retry_and_reply_in_tool_steps_too() {
    let (bad, good) = ("See https://other.test/a", "See https://example.com/a");
    for stream in [false, true] {
        let reports = world("report");
        let step = ProviderCallContext::new().as_tool_step(["search"]);
        let reply = reports.answered_under(step, Chat.answer(bad, stream)).await;
        assert_eq!(Chat.text(&reply), bad);
        assert_eq!(reply.hints()[0]["hosts"], json!(["other.test"]));
        assert_eq!(reports.trail(), ["answer link-rule reported"]);

        let retries = world("retry");
        retries
            .provider
            .says([bad, good].map(|text| Chat.answer(text, stream)));
        assert_eq!(Chat.text(&retries.send(Chat.ask(bad, stream)).await), good);

        let replies = World::new(policy(json!({
            "configurations": [{"uid": 1, "on_block": "reply"}],
            "link_rules": [merged(rule("block"), json!({"message": "No links."}))],
        })));
        let reply = replies.answered(Chat.answer(bad, stream)).await;
        assert!(Chat.text(&reply).ends_with("No links."), "{}", reply.body);
    }
}

#[tokio::test]
async fn an_approval_lifts_only_the_hosts_that_were_seen() {
    let store = Memory::default();
    let replica = |hosts: Value| {
        let rule = merged(rule("approval"), json!({"allowed_hosts": hosts}));
        World::with(policy(json!({"link_rules": [rule]})), |layer| {
            layer.approvals(store.clone())
        })
    };
    let (lenient, strict) = (replica(json!(["b.test"])), replica(json!([])));
    let text = "https://a.test https://b.test";
    let waiting = lenient.answered(Chat.whole(text)).await;
    let id = waiting.rejection().approval_id().unwrap();
    assert_eq!(waiting.rejection().hosts(), ["a.test"]);
    store.decide(id, Decision::Approved).await.unwrap();
    let repeat = || Chat.ask("Hello", false).header("x-guardrails-approval", id);
    assert_eq!(Chat.text(&lenient.send(repeat()).await), text);
    assert_eq!(strict.send(repeat()).await.code(), PENDING);
}

#[tokio::test]
async fn a_hidden_value_decides_but_is_not_recorded() {
    let store = Memory::default();
    for (action, stream) in [
        ("block", false),
        ("block", true),
        ("approval", false),
        ("mask", true),
    ] {
        let patterns = json!([{"name": "host", "regex": r"files\.[a-z.]+"}]);
        let keys = json!({
            "link_rules": [rule(action)],
            "filters": [list(json!({"patterns": patterns, "action": "placeholder"}))],
        });
        let world = World::with(policy(keys), |layer| layer.approvals(store.clone()));
        world.provider.answers(move |call| {
            let placeholder = call.json()["messages"][0]["content"]
                .as_str()
                .unwrap()
                .to_owned();
            Chat.answer(pieces(&format!("See www.{placeholder}/a"), 3), stream)
        });
        let allowed = world.send(Chat.ask("files.example.com", stream)).await;
        assert_eq!(Chat.text(&allowed), "See www.files.example.com/a");

        let reply = world.send(Chat.ask("files.marzipan.test", stream)).await;
        match action {
            "block" => assert_eq!(reply.details()["hosts"], json!(["www.files.marzipan.test"])),
            "mask" => assert_eq!(Chat.text(&reply), "See ***"),
            _ => assert_eq!(reply.code(), PENDING),
        }
        let events = world.events();
        assert!(events.last().unwrap().hosts()[0].starts_with("www.host_"));
        let saved = json!(store.pending(9).await.unwrap());
        let records = format!("{events:?} {saved} {:?}", reply.report());
        assert!(!records.contains("marzipan"), "{records}");
    }
}

#[test]
fn a_bad_host_is_an_error_with_line_and_fix() {
    for (host, fix) in [
        ("https://example.com", "without scheme"),
        ("example.com:443", "without scheme"),
        ("*", "only for the subdomains"),
        ("*example.com", "only for the subdomains"),
        (".example.com", "write one name"),
        ("a.test, b.test", "write one name"),
        ("", "write one name"),
    ] {
        let toml = format!(
            "[[link_rules]]\nname = 'L'\nconfigurations = 'all'\nallowed_hosts = [\n'a.test',\n'{host}']"
        );
        let error = Policy::from_toml(&toml).unwrap_err();
        assert_eq!(error.line(), Some(6), "{error}");
        assert!(error.to_string().contains(fix), "{error}");
    }
}
