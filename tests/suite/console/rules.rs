//! The Try and Policy pages.

use super::process::*;
use crate::support::*;

#[tokio::test]
async fn try_says_what_the_provider_and_the_caller_would_see() {
    let console = Console::start(POLICY).await;
    let visitor = console.by_link().await;
    let secret = format!("Marzipan {}", key());
    type Fields<'a> = &'a [(&'a str, &'a str)];
    let trials: [(Fields<'_>, &[&str]); 7] = [
        (&[("text", "Hello")], &["Allowed", "This answer: Hello"]),
        (
            &[("text", &secret), ("stage", "prompt")],
            &["Masked", "It gets this prompt: Marzipan sk-proj-***"],
        ),
        (
            &[("text", "Oh\r\ncheap, cheap")],
            &[
                "Blocked",
                "“cheap” is on the list “Brand” 2 times, from line 2",
                "An error",
            ],
        ),
        (
            &[("text", "cheap"), ("configuration", "2")],
            &["as if the model had written it: Say it otherwise."],
        ),
        (&[("text", "refund"), ("configuration", "2")], &["Allowed"]),
        (
            &[("text", "refund"), ("configuration", "2"), ("further", "1")],
            &["Needs approval"],
        ),
        (
            &[("text", "refund"), ("stage", "prompt")],
            &["Nothing yet. Once the call is approved"],
        ),
    ];
    for (fields, phrases) in trials {
        assert_says(&text_of(&visitor.post("/try", fields).await), phrases);
    }
    assert_says(&visitor.read("/approvals").await, &["Nothing is waiting"]);
    for file in console.path("").read_dir().unwrap() {
        let content = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains("Marzipan"));
    }
}

#[tokio::test]
async fn overlapping_matches_are_marked_in_the_text_as_it_was_typed() {
    let console = Console::start(POLICY).await;
    let visitor = console.by_link().await;
    let text = format!("Für {} <3 CHEAP thrills!", key());
    let page = visitor.post("/try", &[("text", &text)]).await.body;
    let marks = regex::Regex::new("<mark title=\"([^\"]*)\"[^>]*>([^<]*)").unwrap();
    let marks: Vec<_> = marks
        .captures_iter(&page)
        .map(|it| it.extract().1)
        .collect();
    let longer = "“cheap thrills” is on the list “Brand”";
    let both = format!("{longer}; “cheap” is on the list “Brand”");
    assert!(
        marks[0][0].starts_with("Masked") && key().ends_with(marks[0][1]),
        "{marks:?}"
    );
    assert_eq!(marks[1..], [[&both, "CHEAP"], [longer, " thrills"]]);
}

#[tokio::test]
async fn a_text_that_cannot_be_tried_gets_a_reason() {
    let console = Console::start(POLICY).await;
    let visitor = console.by_link().await;
    for (text, configuration, words) in [
        (" ", "", "Type or paste a text first"),
        (&"é".repeat(200_001), "", "200,000 characters"),
        ("Hi", "7", "configuration 7 does not exist"),
    ] {
        let reply = visitor
            .post("/try", &[("text", text), ("configuration", configuration)])
            .await;
        assert!(reply.status == 400 && reply.body.contains(words), "{words}");
    }
}

#[tokio::test]
async fn policy_puts_each_kind_of_rule_in_words() {
    let terms: Vec<_> = (0..400).map(|n| format!("term{n}")).collect();
    let policy = format!(
        "default_configuration = 1
        sites.shop = 2
        providers.main = {{ url = 'http://main.test', trust_zone = 'local' }}
        providers.far = {{ url = 'http://far.test', trust_zone = 'external-eu' }}
        configurations = [
            {{ uid = 1, name = 'chat', provider = 'main', routes = [{{ models = ['big-*'], provider = 'far' }}] }},
            {{ uid = 2, provider = 'main', judge = {{ mode = 'block', tags = ['tone'], configuration = 9 }} }},
            {{ uid = 3, enabled = false }},
            {{ uid = 9, provider = 'far', model = 'nine' }},
        ]
        rule_sets = [{{ name = 'Tone', tags = ['tone'], rules = ['Be kind.'] }}]
        term_lists = [{{ name = 'Long', configurations = [1, 3], forbidden = {terms:?}, action = 'retry', feedback = true }}]
        filters = [{{ name = 'Mail', configurations = 'all', find = ['email'], action = 'placeholder' }}]
        tool_rules = [{{ name = 'Pay', configurations = [1], tools = ['pay'], argument = 'sum', matches = '0000', action = 'approval' }}]
        link_rules = [{{ name = 'Ours', configurations = [2], allowed_hosts = ['shop.test'], site = 'shop' }}]"
    );
    let console = Console::start(&policy).await;
    let visitor = console.by_link().await;
    let pages: [(&str, &[&str]); 5] = [
        (
            "/policy",
            &[
                "the judge of configuration 2 will not be asked",
                "Calls for big-* go to “far”, an outside service in the EU",
                "Asks again Looks for 400 forbidden terms in answers. The model is told what was wrong.",
                "See all 400",
                "Looks for email addresses in prompts and answers.",
                "with a value for “sum” that fits the pattern",
            ],
        ),
        (
            "/policy?configuration=2",
            &[
                "The site “shop”",
                "Mail Filter",
                "Allowed shop.test",
                "The judge cannot be asked",
                "Be kind.",
            ],
        ),
        (
            "/policy?configuration=3",
            &["Switched off", "Long Term list"],
        ),
        (
            "/policy/terms?list=0&group=Forbidden&page=2",
            &["Find term300", "301 to 400 of 400"],
        ),
        (
            "/policy/terms?list=0&group=Forbidden&find=M399",
            &["Find term399"],
        ),
    ];
    for (path, phrases) in pages {
        assert_says(&visitor.read(path).await, phrases);
    }
    assert!(!visitor.read("/policy").await.contains("Ours"));
    for path in [
        "/policy?configuration=7",
        "/policy/terms?list=1&group=Forbidden",
        "/nothing",
    ] {
        assert_eq!(visitor.get(path).await.status, 404);
    }
}
