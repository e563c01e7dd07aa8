//! The secrets that are told by what stands before them. This file holds data only.

/// A secret is a lead, which stays and need not be held back, and a body, which is masked once it is confirmed.
/// Patterns match bytes, and `\b` also holds after `_`, a JSON escape or a percent escape.
pub(super) struct Rule {
    pub(super) lead: &'static str,
    pub(super) body: &'static str,
    pub(super) check: Check,
}

/// What a body must satisfy beyond its pattern. Lengths are checked here, since counting makes automata large.
#[derive(Clone, Copy)]
pub(super) enum Check {
    /// At least this long.
    Length(usize),
    /// At least this long, and neither words nor a placeholder.
    Random(usize),
    Bearer,
    Basic,
    UrlPassword,
    /// After any `user:`, it has capitals, small letters and digits, since its lead is common in prose or code.
    Mixed,
    Assigned,
}

const fn rule(lead: &'static str, body: &'static str, check: Check) -> Rule {
    Rule { lead, body, check }
}

/// A credential's name, and what assigns to it in code, configuration, JSON, XML or Markdown.
const ASSIGNMENT: &str = concat!(
    r"(?:(?i:pass(?:word|wd|phrase|wort)|pwd|_pass|secret|token|credentials?",
    r"|(?:api|access|secret|private|account|auth|encryption|signing|master|app|subscription)[_ -]?key)|_KEY|auth)",
    r"(?i:_base|_prod|_dev|_?[0-9])?",
    r#"(?:(?:\\*["']\]?|\*\*|`|\[\])?[ \t]*(?::=|=>|\?=|=|:|:-|:\*\*[ ]|\xEF\xBC\x9A)[ \t]*"#,
    // A typed declaration
    r"|(?::[ ]?&?|[ ])[Ss]tr(?:ing)?\??[ ]*=[ ]*",
    // The value on the next line, in JSON and in YAML
    r#"|"[ ]*:\s+|:[ ]*[>|]-?\r?\n[ ]+"#,
    // A `name` and `value` pair, and an XML element
    r#"|["']?,?\s+["']?value["']?[ ]*[:=][ ]*|","value":|>)"#,
);

/// A string in any of the usual quotes, perhaps cut off, or a bare value.
const VALUE: &str = concat!(
    r#"[bru@]?"(?:"")?(?:[^"\\\r\n]|\\[^\r\n])+"?"#,
    // These may stand inside a JSON string, so they must not end inside one of its escapes.
    r#"|[bru]?'(?:'')?(?:[^'"\\\r\n]|\\+[^"\\\r\n])+'?|`(?:[^`"\\\r\n]|\\+[^`"\\\r\n])+`?"#,
    r#"|\xE2\x80\x9C[^"\\\r\n\xE2]+(?:\xE2\x80\x9D)?"#,
    // JSON inside a JSON string, once and twice
    r#"|\\"(?:[^"\\\r\n]|\\[^"\\\r\n]|\\\\(?:[^"\\\r\n]|\\[^\r\n]))+(?:\\")?"#,
    r#"|\\\\\\"[^"\\\r\n]+(?:\\\\\\")?"#,
    // Printable ASCII but quotes, and two-byte letters. It ends with a tag, or with `&name=` and the like.
    r"|(?:(?:[!#-%(-+\--9?-\[\]-_a-~]|[\xC3-\xDF][\x80-\xBF])(?:[!#-%(-+\--:<=?-\[\]-_a-~]|[\xC3-\xDF][\x80-\xBF])*|&\w*)",
    r"(?:[&;,][\w.\[\]%-]*|[!#$(-+/:<?@^{-~][!#-%(-+\--:<=?-\[\]-_a-~]*)*[=>]?",
);

const BASE64: &str = "[A-Za-z0-9+/]+=*";

pub(super) const RULES: &[Rule] = &[
    // The webhooks of Slack, Teams and Discord
    rule(
        r"hooks\.slack\.com/(?:services|workflows|triggers)/",
        "[A-Za-z0-9/]+",
        Check::Random(20),
    ),
    rule("/IncomingWebhook/", "[0-9a-f]+", Check::Random(32)),
    rule(
        r"discord(?:app)?\.com/api/webhooks/",
        "[0-9]+/[A-Za-z0-9_-]+",
        Check::Random(60),
    ),
    rule("_gitlab_session=", "[a-z0-9]+", Check::Random(32)),
    rule(
        r"\b(?i:bearer)[ \t]+",
        r"(?:[0-9]+\|)?[A-Za-z0-9._~+/-]+=*",
        Check::Bearer,
    ),
    rule(r"\b(?i:basic)[ \t]+", BASE64, Check::Basic),
    rule(
        r"(?i:authorization):[ \t]*(?i:token|apikey|key)[ \t]+",
        "[A-Za-z0-9._~+/-]+=*",
        Check::Bearer,
    ),
    rule(
        r#":\\*/\\*/[!#-&(-.0-9;=A-Z_a-z@~]*:"#,
        r#"(?:[^\s/"`<>\\]+|[^\s/@"`<>\\]*/[^\s@"`<>\\]*)@"#,
        Check::UrlPassword,
    ),
    // PuTTY's key files
    rule(
        r"Private-Lines: [0-9]+(?:\r?\n|(?:\\r)?\\n)",
        r"(?:[A-Za-z0-9+/=]{8,}(?:\r?\n|(?:\\r)?\\n)?)+",
        Check::Length(32),
    ),
    // Options, Dockerfiles, SQL, and the arguments of a call
    rule(
        concat!(
            r#"(?:--(?:password|token|secret|api-key)|PASSWORD|_TOKEN|_SECRET|API_KEY)(?:[ ]+["']?|["'],[ ]*["'])"#,
            r#"|etPassword\(""#,
        ),
        "[A-Za-z0-9!#$%*+./@^_~-]+",
        Check::Mixed,
    ),
    rule(
        r#"[ ](?:-u|--user)[ ]["']?"#,
        "[A-Za-z0-9._@-]+:[A-Za-z0-9!#$%*+./@^_~-]+",
        Check::Mixed,
    ),
    // Other credential parameters are assignments.
    rule(
        r"(?:[?&]|&amp;|\\u0026)(?i:key|sig|auth|(?:x-amz-|x-goog-)?signature)=",
        "[A-Za-z0-9%._~+/=-]+",
        Check::Random(8),
    ),
    rule(ASSIGNMENT, VALUE, Check::Assigned),
];
