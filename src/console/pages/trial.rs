//! Try: the verdict on a text. The text is neither stored nor logged.

use askama::Template;
use axum::Extension;
use axum::extract::State;
use http::StatusCode;

use crate::console::fields::{Fields, Posted};
use crate::console::frame::{Frame, Page, render};
use crate::console::marked::{self, MAX_MARKS, Mark, Piece};
use crate::console::session::Visitor;
use crate::console::state::{Console, Shared};
use crate::console::words::{self, Badge, Choice};
use crate::context::ProviderCallContext;
use crate::finding::id;
use crate::policy::{Model, OnBlock};
use crate::screening::{Place, Scan, ScanVerdict, Scanned};
use crate::verdict::Stage;

const MAX_CHARS: usize = 200_000;

#[derive(Template)]
#[template(path = "trial.html")]
struct Trial<'a> {
    frame: Frame,
    form: &'a Fields,
    is_prompt: bool,
    configurations: Vec<Choice>,
    further: Vec<Choice>,
    /// The visitor has used the options that are folded away.
    has_more: bool,
    policy_fault: Option<String>,
    complaint: Option<String>,
    result: Option<Outcome>,
}

struct Outcome {
    verdict: Badge,
    meaning: &'static str,
    pieces: Vec<Piece>,
    matches: Vec<Match>,
    notes: Vec<String>,
    views: [View; 2],
}

/// The places at which one rule found one thing.
struct Match {
    what: String,
    first_line: usize,
    count: usize,
}

/// What the provider or the caller gets.
struct View {
    who: &'static str,
    summary: &'static str,
    text: Option<String>,
}

pub(crate) async fn empty(
    State(console): Shared,
    Extension(visitor): Extension<Visitor>,
    query: Fields,
) -> Page {
    Ok(render(
        StatusCode::OK,
        &Trial::new(&console, visitor, &query).await,
    ))
}

pub(crate) async fn screen(State(console): Shared, Posted(visitor, form): Posted) -> Page {
    let mut page = Trial::new(&console, visitor, &form).await;
    let stage = if page.is_prompt {
        Stage::Prompt
    } else {
        Stage::Answer
    };
    match try_text(&console, &form, stage).await {
        Ok(outcome) => page.result = Some(outcome),
        Err(complaint) => page.complaint = Some(complaint),
    }
    let status = if page.result.is_some() {
        StatusCode::OK
    } else {
        StatusCode::BAD_REQUEST
    };
    Ok(render(status, &page))
}

impl<'a> Trial<'a> {
    async fn new(console: &Console, visitor: Visitor, form: &'a Fields) -> Self {
        let policy_fault = console.policy.fault().await;
        let policy = console.policy.handle.snapshot();
        let model = policy.model();
        let chosen = form.get("configuration");
        let named = form.numbers("further");
        let mut configurations = Vec::new();
        if let Some(label) = unchosen_label(model) {
            configurations.push(Choice::new("", label, chosen));
        }
        let mut further = Vec::new();
        for configuration in &model.configurations {
            let uid = configuration.uid;
            let label = words::configuration(model, uid);
            if configuration.enabled {
                configurations.push(Choice::new(uid, &label, chosen));
            }
            further.push(Choice {
                value: uid.to_string(),
                label,
                is_chosen: named.contains(&uid),
            });
        }
        Self {
            frame: Frame::new("Try", visitor),
            form,
            is_prompt: form.get("stage") == "prompt",
            configurations,
            further,
            has_more: !named.is_empty()
                || !form.get("site").is_empty()
                || !form.get("language").is_empty(),
            policy_fault,
            complaint: None,
            result: None,
        }
    }
}

/// What a call that chooses no configuration runs on, unless it would miss the policy's rules.
fn unchosen_label(model: &Model) -> Option<String> {
    match model.default_configuration {
        Some(uid) => Some(format!("Default: {}", words::configuration(model, uid))),
        None if model.has_rules() && model.configurations.iter().any(|it| it.enabled) => None,
        None => Some("None".to_owned()),
    }
}

fn context(form: &Fields) -> ProviderCallContext {
    let mut context =
        ProviderCallContext::new().with_guardrail_configurations(form.numbers("further"));
    if let Ok(uid) = form.get("configuration").parse() {
        context = context.with_configuration(uid);
    }
    let site = form.get("site").trim();
    if !site.is_empty() {
        context = context.with_site(site);
    }
    let language = form.get("language").trim();
    if !language.is_empty() {
        context = context.with_language(language);
    }
    context
}

async fn try_text(console: &Console, form: &Fields, stage: Stage) -> Result<Outcome, String> {
    // Browsers send every line break as CR LF.
    let text = form.get("text").replace("\r\n", "\n");
    if text.trim().is_empty() {
        return Err("Type or paste a text first.".to_owned());
    }
    if text.chars().count() > MAX_CHARS {
        return Err(format!(
            "A text may have {} characters here. Try it in parts.",
            words::number(MAX_CHARS)
        ));
    }
    let scan = Scan::for_trial(&console.policy.handle, Some(context(form)));
    let scan = scan.map_err(|refusal| refusal.to_string())?;
    let scanned = scan.text(stage, &text).await;
    let (matches, marks) = group(&scanned.matches, &text);
    let (verdict, meaning) = in_words(&scanned);
    let mut notes = notes(&scanned);
    if scan.policy().sides().next().is_none() && scan.policy().model().has_rules() {
        notes.push(
            "No configuration is chosen, so only the rules for all calls were applied.".to_owned(),
        );
    }
    if form.get("configuration").is_empty()
        && let Some(own) = scan.policy().own()
        && scan.policy().model().default_configuration != Some(own.uid)
    {
        let name = words::configuration(scan.policy().model(), own.uid);
        notes.push(format!("Calls from this site run on {name}."));
    }
    let replies = scan
        .policy()
        .own()
        .is_some_and(|own| own.on_block == OnBlock::Reply);
    Ok(Outcome {
        verdict,
        meaning,
        pieces: marked::pieces(&text, &marks),
        matches,
        notes,
        views: [
            provider_view(&scanned, stage),
            caller_view(&scanned, stage, replies),
        ],
    })
}

fn in_words(scanned: &Scanned) -> (Badge, &'static str) {
    match scanned.verdict {
        ScanVerdict::Allow if scanned.hints.is_empty() => (
            Badge::new("Allowed", "allowed"),
            "No rule stops or changes this text.",
        ),
        ScanVerdict::Allow => (
            Badge::new("Allowed", "allowed"),
            "The text passes unchanged, with a remark.",
        ),
        ScanVerdict::Redact => (
            Badge::new("Masked", "redacted"),
            "The text passes, with parts of it hidden.",
        ),
        ScanVerdict::Deny => (Badge::new("Blocked", "blocked"), "The text does not pass."),
        ScanVerdict::Retry => (
            Badge::new("Asked again", "retried"),
            "The answer is dropped, and the model gets one more try.",
        ),
        ScanVerdict::Approval => (
            Badge::new("Needs approval", "approval_required"),
            "The call waits until a person decides.",
        ),
        ScanVerdict::NotChecked => (
            Badge::new("Not checked", "not_checked"),
            "A check could not run, so the text does not pass.",
        ),
    }
}

fn group(places: &[Place], text: &str) -> (Vec<Match>, Vec<Mark>) {
    let mut matches: Vec<Match> = Vec::new();
    let mut marks = Vec::new();
    for place in places.iter().take(MAX_MARKS) {
        let what = describe(place);
        let known = matches.iter().position(|it| it.what == what);
        let at = known.unwrap_or(matches.len());
        if known.is_none() {
            matches.push(Match {
                what: what.clone(),
                first_line: place.line,
                count: 0,
            });
        }
        matches[at].count += 1;
        marks.push(Mark {
            range: marked::range_of(place, text),
            number: at + 1,
            why: what,
        });
    }
    (matches, marks)
}

fn describe(place: &Place) -> String {
    if let Some(rule) = &place.rule {
        return format!("Breaks the rule “{rule}”");
    }
    match (&place.list, &place.term, &place.kind) {
        (Some(list), Some(term), _) => format!("“{term}” is on the list “{list}”"),
        (Some(filter), _, Some(kind)) => {
            format!("The filter “{filter}” looks for {}", words::kind(kind))
        }
        (Some(list), ..) if place.guardrail == id::TERM_LIST => {
            format!("A concealed term of the list “{list}”")
        }
        (Some(rule), ..) => format!("A link that the rule “{rule}” does not allow"),
        (None, ..) => "Masked, as a secret or as personal data".to_owned(),
    }
}

fn notes(scanned: &Scanned) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(rejection) = &scanned.rejection
        && !rejection.missing().is_empty()
    {
        notes.push(format!(
            "Required, but missing: {}",
            rejection.missing().join(", ")
        ));
    }
    for hint in &scanned.hints {
        notes.push(format!("Reported: {}", hint.message()));
    }
    if scanned.too_short_to_judge {
        notes.push("The judge was not asked, since the text is too short for it.".to_owned());
    }
    if scanned.matches.len() > MAX_MARKS {
        let (shown, all) = (
            words::number(MAX_MARKS),
            words::number(scanned.matches.len()),
        );
        notes.push(format!(
            "Only the first {shown} of {all} matches are marked."
        ));
    }
    notes
}

fn provider_view(scanned: &Scanned, stage: Stage) -> View {
    let mut text = None;
    let summary = match (stage, scanned.verdict) {
        (Stage::Answer, ScanVerdict::Retry) => "It wrote this answer, and is asked for another.",
        (Stage::Answer, _) => "It wrote this answer, and hears nothing more.",
        (Stage::Prompt, ScanVerdict::Allow | ScanVerdict::Redact) => {
            text = Some(words::visible(&scanned.text));
            "It gets this prompt:"
        }
        (Stage::Prompt, ScanVerdict::Approval) => {
            text = Some(words::visible(&scanned.text));
            "Nothing yet. Once the call is approved, it gets this prompt:"
        }
        (Stage::Prompt, _) => "Nothing. The prompt never reaches it.",
    };
    View {
        who: "What the provider sees",
        summary,
        text,
    }
}

/// `replies` if the configuration answers a blocked call as the model would.
fn caller_view(scanned: &Scanned, stage: Stage, replies: bool) -> View {
    let (summary, text) = match (&scanned.rejection, scanned.verdict) {
        (None, _) if stage == Stage::Prompt => {
            ("The model's answer, once that has passed too.", None)
        }
        (None, _) => ("This answer:", Some(scanned.text.as_str())),
        (Some(rejection), ScanVerdict::Deny) if replies => (
            "This reply, as if the model had written it:",
            Some(rejection.reply()),
        ),
        (Some(rejection), ScanVerdict::Retry) => (
            "The second answer. If that fails too, the call is blocked:",
            Some(rejection.message()),
        ),
        (Some(rejection), _) => ("An error with this message:", Some(rejection.message())),
    };
    View {
        who: "What the caller sees",
        summary,
        text: text.map(words::visible),
    }
}
