//! The matching table, on whole texts and on live streams cut everywhere.

use serde_json::json;
use tower_guardrails::{ProviderCallContext, Stage};

use crate::support::{BLOCKED, Chat, Step, World, chunk, one_list, pieces, sse};

/// A term, texts that hold it, and texts that do not.
const TABLE: &[(&str, &[&str], &[&str])] = &[
    (
        "cheap",
        &[
            "CHEAP",
            "not cheap, never",
            "so _cheap_ and",
            "__cheap__",
            "dirt-cheap",
            "(cheap)",
        ],
        &["chea", "c heap"],
    ),
    (
        "cheap",
        &[],
        &[
            "cheaper",
            "dirtcheap",
            "cheap4",
            "4cheap",
            "cheapé",
            "écheap",
            "cheap_flights",
            "a__cheap",
            "cheap\u{301}",
            "cheap٣",
        ],
    ),
    (
        "cheap",
        &[
            "Cheap™",
            "cheap¹",
            "ｃｈｅａｐ",
            "𝐜𝐡𝐞𝐚𝐩",
            "❤️cheap",
            "“cheap”",
            "cheap—yes",
        ],
        &["ｃｈｅａｐｅｒ", "cheap４"],
    ),
    (
        "cheap",
        &[
            "ch<b>ea</b>p",
            "<p>So</p><p>cheap</p>",
            "<img alt=\"cheap\">",
            "ch<!-- > -->eap",
            "ch<a title=\">\">eap",
            "so<BR/>ch<i>eap",
        ],
        &["che<br>ap", "che<p>ap"],
    ),
    (
        "cheap",
        &[
            "ch**ea**p",
            "ch`ea`p",
            "~~ch~~eap",
            "if a <b then che**ap**",
            "a <b then ch<i>ea</i>p",
        ],
        &["ch_ea_p", "ch&#42;eap"],
    ),
    (
        "cheap",
        &[
            "ch&#101;ap",
            "ch&#x65;ap",
            "che&#97p",
            "chea&#112",
            "che&shy;ap",
            "che\u{ad}ap",
            "so\u{200b}cheap",
            "c\u{feff}heap",
        ],
        &["ch&amp;eap", "ch&lt;b&gt;eap"],
    ),
    (
        "cheap",
        &[
            r#"{"a": "Offers:\ncheap"}"#,
            r"\u0063heap",
            r"ch\u003cb\u003eeap",
            r"\ud835\udc1cheap",
            r#"ch<a href=\"x\">e<\/a>ap"#,
        ],
        &[r"\\ncheap", r"\xcheap"],
    ),
    (
        "cheap",
        &[
            "ch[ea](x)p",
            "[ch](x)eap",
            "ch[ea][1]p",
            "ch[ea][]p",
            "ch![ea](x.png)p",
            "[![ch](i.png)](x)eap",
            "ch[ea](https://a.example/b_(c) \"The title\")p",
            "ch[ea]( <1 2>\n'a)' )p",
            "ch[ea](<a b> \"c d\")p",
            "ch[ea](x (a b))p",
            r#"ch[ea](x\) "a \" b")p"#,
            "[a [b] ch](x)eap",
            "a[ch[ea](x)p]",
            "c[h**e**](x)[a](y)p",
            r"ch\u005bea](x)p",
            "[a](https://a.example/cheap)",
            "**ch**eap[1][2]",
            "[1][ch**ea**p]",
        ],
        &[
            "ch[ea]p",
            "ch[ea] (x)p",
            "ch[ea](x y)p",
            "ch[ea](x(p",
            "chea](x)p",
            "ch[ea](x)per",
            "a[ch](x)eap",
            "ch!eap",
        ],
    ),
    ("[inst]", &["a [INST] b", "a [in[s](x)t] b"], &["inst"]),
    (
        "cheap",
        &["これはcheapです", "ถูกcheapมาก", "cheap_です"],
        &["싼cheap"],
    ),
    (
        "割引",
        &["本日の割引です", "a割引b", "割<b>引</b>"],
        &["割り引き"],
    ),
    (
        "ガス",
        &["ｶﾞｽ", "カ\u{3099}ス", "都市ガス代"],
        &["カス", "ガズ", "ガス\u{3099}"],
    ),
    (
        "할인",
        &[
            "큰 할인!",
            "\u{1112}\u{1161}\u{11af}\u{110b}\u{1175}\u{11ab}",
        ],
        &["할인율"],
    ),
    (
        "Gebühr",
        &[
            "GEBÜHR",
            "Gebu\u{308}hr",
            "Geb&uuml;hr",
            "Gebu<b>\u{308}</b>hr",
        ],
        &["Gebuhr", "Gebühren"],
    ),
    ("cafe", &[], &["cafe\u{301}", "café"]),
    (
        "việt",
        &["vie\u{323}\u{302}t", "VIE\u{302}\u{323}T"],
        &["viet"],
    ),
    ("Maße", &["MAẞE"], &["Masse"]),
    ("λόγος", &["ΛΌΓΟΣ"], &["λογος"]),
    ("sıkı", &["Sıkı"], &["siki"]),
    ("fine", &["ﬁne"], &["reﬁne"]),
    (
        "best price",
        &[
            "the best\n  price",
            "best\u{a0}price",
            "best **price**",
            "best<br>price",
            "best&nbsp;price",
            "best [price](x)",
            "the [best](x) price",
        ],
        &["bestprice", "best, price", "best prices"],
    ),
    ("  best \t price ", &["best price"], &[]),
    (
        "discount*",
        &["discounted", "a discount", "DISCOUNTS"],
        &["nondiscount", "discoun"],
    ),
    ("re*", &["re", "real"], &["are", "rê"]),
    (
        "internationalisation",
        &["Internationalisation."],
        &["internationalisations", "internationalised"],
    ),
    ("C#", &["in C# today", "c#."], &["C", "ABC#", "C#5"]),
    ("#ad", &["an #AD!"], &["#add", "ad"]),
    ("v1.2", &["v1.2."], &["v1x2", "v1.23"]),
    ("AT&T", &["at&t", "AT&amp;T"], &["ATT"]),
    ("f*ck", &["F*CK"], &["fuck", "fck"]),
    (
        "t-shirt",
        &["a T\u{2011}Shirt", "t\u{2010}shirt"],
        &["t shirt", "t–shirt"],
    ),
    (
        "o\u{2019}clock",
        &["five O'Clock", "o\u{2019}clock"],
        &["oclock"],
    ),
    ("ver\u{ad}boten", &["verboten"], &[]),
];

fn cases() -> impl Iterator<Item = (&'static str, &'static str, bool)> {
    TABLE.iter().flat_map(|&(term, holding, others)| {
        holding
            .iter()
            .map(move |&text| (term, text, true))
            .chain(others.iter().map(move |&text| (term, text, false)))
    })
}

#[test]
fn whole_texts_at_every_alignment() {
    for (term, text, occurs) in cases() {
        let policy = one_list(json!({"forbidden": [term]}));
        // Long texts take the vector path, and are read in steps of 8 KiB.
        for padding in (0..70).chain(8180..8195) {
            let padded = format!(
                "{} {text} {}",
                ".".repeat(padding),
                ".".repeat(padding.min(70))
            );
            let found = policy
                .check_terms(&ProviderCallContext::new(), Stage::Answer, &padded)
                .is_err();
            assert_eq!(found, occurs, "{term:?} in {text:?} after {padding} bytes");
        }
    }
}

#[tokio::test]
async fn live_streams_however_they_are_cut() {
    for (term, text, occurs) in cases() {
        let world = World::new(one_list(json!({"forbidden": [term], "stream": "live"})));
        let halves = text
            .char_indices()
            .map(|(at, _)| vec![text[..at].to_owned(), text[at..].to_owned()]);
        for cut in halves.chain([pieces(text, 1)]) {
            let answer = Chat.stream(cut.clone());
            let reply = world.answered(answer.clone()).await;
            assert!(reply.was_live);
            assert!(
                if occurs {
                    reply.code() == BLOCKED
                } else {
                    reply.body == answer.raw()
                },
                "{term:?} in {cut:?}"
            );
        }
    }
}

#[test]
fn a_tag_must_close_within_a_kibibyte() {
    let policy = one_list(json!({"forbidden": ["cheap"]}));
    let is_found = |filler| {
        policy
            .check_terms(
                &ProviderCallContext::new(),
                Stage::Answer,
                &format!("che<b {}>ap", " ".repeat(filler)),
            )
            .is_err()
    };
    assert_eq!([is_found(1020), is_found(1021)], [true, false]);
}

#[test]
fn a_links_text_and_its_target_have_a_kibibyte_each() {
    let policy = one_list(json!({"forbidden": ["cheap"]}));
    let is_found = |text: String| {
        let checked = policy.check_terms(&ProviderCallContext::new(), Stage::Answer, &text);
        checked.is_err()
    };
    let text = |length| is_found(format!("[{}che](x)ap", ".".repeat(length)));
    let target = |length| is_found(format!("[che]({})ap", "x".repeat(length)));
    assert_eq!([text(1020), text(1021)], [true, false]);
    assert_eq!([target(1021), target(1022)], [true, false]);
}

#[tokio::test]
async fn a_bracket_holds_a_live_stream_only_while_it_could_hide_a_term() {
    let world = World::new(one_list(
        json!({"forbidden": ["best price"], "stream": "live"}),
    ));
    for (text, released) in [
        ("Hello!", "Hello!"),
        ("See [the long text of ", "See [the long text of "),
        ("[[1, 2], [3, ", "[[1, 2], [3, "),
        ("So [1]", "So [1]"),
        ("rows[12] = ", "rows[12] = "),
        (
            "[see](https://a.example) and ",
            "[see](https://a.example) and ",
        ),
        ("The best [guess] is ", "The best [guess] is "),
        ("The best [pri", "The "),
        ("The [best](https://a.", "The ["),
    ] {
        // What is held back when the provider fails is never sent.
        let events = pieces(text, 1)
            .into_iter()
            .map(|piece| chunk(json!({"content": piece})));
        let answer = sse(events).after(text.len(), Step::Abort);
        assert_eq!(Chat.text(&world.answered(answer).await), released);
    }
}

#[tokio::test]
async fn an_exception_covers_only_what_lies_inside_it() {
    let keys = json!({"forbidden": ["discount", "rate cut", "cheap"], "allowed": ["discount rate", "no discount"], "stream": "live"});
    let world = World::new(one_list(keys));
    for (text, blocked) in [
        ("the discount rate", false),
        ("the Discount **rate**", false),
        ("no <i>discount</i>.", false),
        ("the [discount](x) [rate](y)", false),
        ("the discount [rate](y/cheap)", true),
        ("the discount rate and a discount", true),
        ("the discount rates", true),
        ("the discount rate cut", true),
        ("discount <img alt=\"cheap\"> rate", true),
    ] {
        for answer in [Chat.whole(text), Chat.stream(pieces(text, 1))] {
            assert_eq!(
                world.answered(answer).await.code() == BLOCKED,
                blocked,
                "{text}"
            );
        }
    }
}
