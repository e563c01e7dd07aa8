//! Custom guardrails and their five verdicts.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tower::BoxError;
use tower_guardrails::{
    Content, InputGuardrail, OutputGuardrail, Role, Stage, Verdict, guardrail_fn,
};

use crate::support::*;

/// Gives the verdict that one of the texts names.
struct Obedient(&'static str);

impl Obedient {
    async fn verdict(&self, content: Content) -> Result<Verdict, BoxError> {
        let wish = |word: &str| {
            content
                .texts()
                .iter()
                .any(|text| text.as_str().contains(&format!("{}:{word}", self.0)))
        };
        Ok(
            match ["deny", "retry", "approval", "hint", "fail", "hang"]
                .into_iter()
                .find(|word| wish(word))
            {
                Some("deny") => Verdict::deny("No."),
                Some("retry") => Verdict::retry("Again."),
                Some("approval") => Verdict::require_approval("Ask."),
                Some("hint") => Verdict::hint("Note."),
                Some("fail") => return Err("quotes Marzipan".into()),
                Some(_) => std::future::pending().await,
                None => Verdict::allow(),
            },
        )
    }
}

impl InputGuardrail for Obedient {
    fn id(&self) -> &str {
        self.0
    }

    async fn check_prompt(&self, prompt: Content) -> Result<Verdict, BoxError> {
        self.verdict(prompt).await
    }
}

impl OutputGuardrail for Obedient {
    fn id(&self) -> &str {
        self.0
    }

    async fn check_answer(&self, answer: Content) -> Result<Verdict, BoxError> {
        self.verdict(answer).await
    }
}

#[tokio::test(start_paused = true)]
async fn verdicts_rank_alike_on_prompts_and_answers() {
    let world = World::with(
        one_list(json!({"forbidden": ["cheap"], "applies_to": "both"})),
        |layer| {
            layer
                .input_guardrail(Obedient("a"))
                .input_guardrail(Obedient("b"))
                .output_guardrail(Obedient("a"))
                .output_guardrail(Obedient("b"))
        },
    );
    for (text, code, guardrail) in [
        ("a:deny b:deny", BLOCKED, "a"),
        ("a:approval b:deny", BLOCKED, "b"),
        ("a:approval cheap", BLOCKED, "term-list"),
        ("a:fail b:deny", BLOCKED, "b"),
        ("a:retry b:fail", NOT_CHECKED, "b"),
        ("a:approval b:hang", NOT_CHECKED, "b"),
        ("a:hint b:approval", PENDING, "b"),
    ] {
        for (stage, prompt, answer) in [(Stage::Prompt, text, "ok"), (Stage::Answer, "Hi", text)] {
            world.provider.says([Chat.whole(answer)]);
            let reply = world.send(Chat.ask(prompt, false)).await;
            assert_eq!(
                (
                    reply.code(),
                    reply.rejection().guardrail(),
                    reply.rejection().stage()
                ),
                (code, guardrail, stage),
                "{text}"
            );
            assert_eq!(
                world.provider.calls().len(),
                usize::from(stage == Stage::Answer)
            );
            assert!(!reply.body.contains("Marzipan"));
        }
    }
    world
        .provider
        .says([Chat.stream("a:retry b:retry"), Chat.stream("b:hint")]);
    let reply = world.send(Chat.ask("a:hint b:retry", true)).await;
    assert_eq!(
        reply.hints(),
        ["a", "b"].map(|id| json!({"guardrail": id, "kind": "violation", "message": "Note."}))
    );
    assert_eq!(world.provider.calls().len(), 2);
    assert_eq!(
        world
            .answered(Chat.whole("a:retry"))
            .await
            .rejection()
            .message(),
        "Again."
    );
}

#[tokio::test]
async fn a_redaction_reaches_every_copy_and_later_checks_see_it() {
    let rewrite = guardrail_fn("rewrite", |content: Content| async move {
        Ok(content.redact(|text| {
            text.as_str()
                .replace("cheap", "\"fair\"\n")
                .replace("odd", "cheap")
                + if text.as_str().ends_with('?') {
                    "!"
                } else {
                    ""
                }
        }))
    });
    let policy = one_list(json!({"forbidden": ["cheap"], "stream": "live"}));
    let world = World::with(policy, |layer| {
        layer
            .input_guardrail(rewrite.clone())
            .output_guardrail(rewrite)
    });
    for (format, stream) in Format::ALL
        .into_iter()
        .flat_map(|format| [(format, false), (format, true)])
    {
        world.provider.says([
            format.answer(&*format!("Is {} cheap?", key()), stream),
            format.answer("Why?", stream),
            format.answer("odd", stream),
        ]);
        let reply = world.send(format.ask("so cheap", stream)).await;
        assert_eq!(
            format.text(&reply),
            format!("Is {MASKED_KEY} \"fair\"\n?!"),
            "{format:?}"
        );
        assert!(
            !reply.spelled().contains("cheap") && !leaks_key(&reply.spelled()),
            "{format:?}"
        );
        assert!(
            world.provider.calls()[0].body.contains(r#"so \"fair\"\n"#),
            "{format:?}"
        );
        assert_eq!(
            format.text(&world.send(format.ask("Hi", stream)).await),
            "Why?!"
        );
        assert_eq!(world.send(format.ask("Hi", stream)).await.status, 400);
    }
}

#[tokio::test]
async fn an_input_guardrail_sees_masked_texts_with_their_roles_unless_it_is_skipped() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let spy = guardrail_fn("spy", move |prompt: Content| {
        record.lock().unwrap().extend(
            prompt
                .texts()
                .iter()
                .map(|text| (text.role(), text.as_str().to_owned())),
        );
        async { Ok(Verdict::allow()) }
    });
    let policy = policy(json!({"configurations": [{"uid": 1, "skip": ["spy", "a"]}, {"uid": 2}]}));
    let world = World::with(policy, |layer| {
        layer
            .input_guardrail(spy.optional())
            .input_guardrail(Obedient("a"))
    });
    world.provider.says([Chat.whole("ok")]);
    assert_eq!(world.send(Chat.ask("a:deny", false)).await.code(), BLOCKED);
    assert!(seen.lock().unwrap().is_empty());

    let messages = ["developer", "user", "assistant", "tool"]
        .map(|role| json!({"role": role, "content": key()}));
    world
        .send(
            post(
                "/v1/chat/completions",
                json!({ "messages": messages }).to_string(),
            )
            .context(further(&[2])),
        )
        .await;
    assert_eq!(
        *seen.lock().unwrap(),
        [Role::System, Role::User, Role::Assistant, Role::Tool]
            .map(|role| (role, MASKED_KEY.to_owned()))
    );
}

#[tokio::test]
async fn a_guardrails_error_is_the_rejections_source_and_nowhere_else() {
    let shared = std::sync::Arc::new(Obedient("a"));
    let reply = World::with(policy(json!({})), |layer| layer.input_guardrail(shared))
        .send(Chat.ask("a:fail", false))
        .await;
    assert_eq!(
        std::error::Error::source(reply.rejection())
            .unwrap()
            .to_string(),
        "quotes Marzipan"
    );
    assert!(!format!("{0} {0:?} {1}", reply.rejection(), reply.body).contains("Marzipan"));
}
