//! Term lists with `look_alikes`.

use serde_json::{Value, json};

use crate::support::*;

/// Configuration 1 asks for look-alikes, and configuration 2 has the same terms without.
fn world(keys: Value) -> World {
    let keys = merged(keys, json!({"stream": "live"}));
    let alike = merged(keys.clone(), json!({"look_alikes": true}));
    let plain = merged(keys, json!({"name": "Plain", "configurations": [2]}));
    World::new(policy(json!({"term_lists": [list(alike), list(plain)]})))
}

fn streamed(text: &str, mut size: impl FnMut() -> usize) -> Answer {
    let mut chars = text.chars().peekable();
    let mut events = Vec::new();
    while chars.peek().is_some() {
        let piece: String = chars.by_ref().take(size()).collect();
        let event = json!({"choices": [{"index": 0, "delta": {"content": piece}}]});
        events.push(format!("data: {event}\n\n"));
    }
    events.push("data: [DONE]\n\n".to_owned());
    Answer::new("text/event-stream", events)
}

/// Whether `before` + `rest` is blocked. That is the same whole and live, where none of `rest` then goes out.
async fn is_blocked(world: &World, before: &str, rest: &str, size: impl FnMut() -> usize) -> bool {
    let text = format!("{before}{rest}");
    let whole = world.answered(Chat.whole(text.as_str())).await;
    let live = world.answered(streamed(&text, size)).await;
    assert_eq!(whole.code(), live.code(), "{text:?}");
    if whole.code() == BLOCKED {
        assert!(
            before.starts_with(&live.text()),
            "{text:?} gave {:?}",
            live.text()
        );
    } else {
        assert_eq!(live.text(), text);
    }
    whole.code() == BLOCKED
}

#[tokio::test]
async fn what_a_term_finds() {
    let buried = format!("c{}heap", "\u{337}\u{20dd}".repeat(200));
    for (term, word, is_found) in [
        ("cheap", "\u{441}heap", true),
        ("cheap", "\u{3f2}he\u{430}\u{440}", true),
        ("cheap", "C\u{397}EAP", true),
        ("cheap", "chéap", true),
        ("cheap", "ch\u{451}ap", true),
        (
            "cheap",
            "\u{337}c\u{337}h\u{337}e\u{337}a\u{337}p\u{337}",
            true,
        ),
        ("cheap", &buried, true),
        ("cheap", "&#1089;h<b>e</b>**\u{430}**\u{ad}p", true),
        ("cheap", "\u{441}h[e\u{430}](x)p", true),
        ("cheap", "\u{441}heaper", false),
        ("cheap", "cheap\u{337}er", false),
        ("cheap", "un\u{337}cheap", false),
        ("cheap*", "\u{441}heaper", true),
        ("best price", "best \u{337} \u{440}rice", true),
        ("bonus", "BO\u{39d}US", true),
        ("bonus", "bo\u{3bd}us", false),
        ("bonus", "bønus", true),
        ("bonus", "b0nus", false),
        ("bill", "B\u{406}\u{406}L", true),
        ("bill", "biII", false),
        ("modern", "rnodern", false),
        ("open", "\u{101d}pen", true),
        ("open", "re\u{101d}pen", false),
        ("bot", "вот", false),
        ("сор", "cop", false),
        ("скидка", "СКИ\u{301}ДКА", true),
        ("straße", "stra\u{3b2}e", true),
        ("Gebühr", "G\u{435}bu\u{323}\u{308}hr", true),
        ("Gebühr", "Gebuhr", false),
        ("$5", "\u{337}$\u{337}5", true),
        ("하*", "한", false),
    ] {
        let world = world(json!({"forbidden": [term]}));
        let rest = format!("{word} now");
        // A mark on the space is no part of the match.
        let (before, rest) = match rest.strip_prefix('\u{337}') {
            Some(rest) => ("So \u{337}", rest),
            None => ("So ", &*rest),
        };
        assert_eq!(
            is_blocked(&world, before, rest, || 1).await,
            is_found,
            "{term} {word}"
        );
        let answer = Chat.whole(format!("So {word}").as_str());
        let context = further(&[]).with_configuration(2);
        assert_eq!(
            world.answered_under(context, answer).await.code(),
            None,
            "{word}"
        );
    }
}

#[tokio::test]
async fn a_plain_list_of_the_same_call_is_not_affected() {
    let alike = list(json!({"forbidden": ["bonus"], "look_alikes": true}));
    let plain = list(json!({"name": "Plain", "forbidden": ["cheap"]}));
    let world = World::new(policy(json!({"term_lists": [alike, plain]})));
    for (text, code) in [
        ("\u{441}heap chéap", None),
        ("cheap", BLOCKED),
        ("bönus", BLOCKED),
    ] {
        assert_eq!(
            world.answered(Chat.whole(text)).await.code(),
            code,
            "{text}"
        );
    }
}

#[tokio::test]
async fn exceptions_cover_look_alikes() {
    let world = world(json!({
        "forbidden": ["discount", "resume", "bot", "schön"],
        "allowed": ["discount rate", "résumé", "вот", "schon"],
    }));
    for (text, expected) in [
        ("dis\u{441}ount r\u{430}te", false),
        ("dis\u{441}ount rat", true),
        ("résumé", false),
        ("résume", true),
        ("ВОТ", false),
        ("ВOT", true),
        ("schön", true),
    ] {
        assert_eq!(
            is_blocked(&world, "A ", text, || 1).await,
            expected,
            "{text}"
        );
    }
}

#[tokio::test]
async fn any_disguise_is_found_however_the_stream_is_cut() {
    const LETTERS: [(char, &str); 7] = [
        ('c', "cC\u{441}\u{421}\u{3f2}çｃ"),
        ('h', "hH\u{4bb}\u{41d}\u{397}ħ"),
        ('e', "eE\u{435}\u{395}é\u{451}"),
        ('a', "aA\u{430}\u{3b1}\u{391}ä"),
        ('p', "pP\u{440}\u{3c1}\u{420}"),
        ('i', "iI\u{456}\u{406}ı"),
        (' ', " \n\u{a0}"),
    ];
    const BETWEEN: [&str; 9] = [
        "",
        "",
        "",
        "\u{337}",
        "\u{301}\u{323}",
        "\u{20dd}",
        "<i>",
        "**",
        "\u{200b}",
    ];
    const WORDS: [&str; 6] = ["So ", "сыр, ", "café ", "[a](b) ", "割引 ", "<b>x</b> "];
    let world = world(json!({"forbidden": ["cheap", "ice cap"]}));
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..400 {
        let before: String = (0..random.usize(..12))
            .map(|_| random.choice(WORDS).unwrap())
            .collect();
        let words = ["cheap", "ice cap", "cheapi", "chep", "ice cape", "icecap"];
        let pick = random.usize(..words.len());
        let mut rest = String::new();
        for letter in words[pick].chars() {
            let (_, forms) = LETTERS.iter().find(|(it, _)| *it == letter).unwrap();
            rest.push(random.choice(Vec::from_iter(forms.chars())).unwrap());
            rest += random.choice(BETWEEN).unwrap();
        }
        rest += random.choice(["", ".", " now"]).unwrap();
        // Markup also ends a word in the text as it is delivered.
        let may_split = rest.contains(['*', '<', '\u{200b}']);
        let is_found = is_blocked(&world, &before, &rest, || random.usize(1..6)).await;
        if pick < 2 || !may_split {
            assert_eq!(is_found, pick < 2, "{rest:?}");
        }
    }
}

#[cfg(feature = "cli")]
#[test]
fn scan_places_look_alikes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("policy.toml");
    let policy = "default_configuration = 1\n[[configurations]]\nuid = 1\n[[term_lists]]\nname = 'Brand'\n\
        configurations = [1]\nforbidden = ['cheap']\nlook_alikes = true\n";
    std::fs::write(&file, policy).unwrap();
    let arguments = ["scan", "--policy", file.to_str().unwrap()];
    let text = "cheap\nёж \u{441}h**éa**p";
    let (status, out, _) = crate::command::guardrails(&arguments, text.as_bytes());
    assert_eq!(
        (status, out.matches("is on the list").count()),
        (1, 2),
        "{out}"
    );
    assert!(out.contains(":1:1:") && out.contains(":2:4:"), "{out}");
}
