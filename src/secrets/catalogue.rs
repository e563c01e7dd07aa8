//! The built-in patterns.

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

const BASE62: &str = "[A-Za-z0-9]+";
const BASE64: &str = "[A-Za-z0-9+/]+=*";
const BASE64_URL: &str = "[A-Za-z0-9_-]+";
const DOTTED: &str = r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*";

pub(super) const RULES: &[Rule] = &[
    // OpenAI, Anthropic, OpenRouter, and the many providers that copy the bare prefix.
    rule(
        "sk-(?:proj|svcacct|admin|ant|or)-",
        BASE64_URL,
        Check::Random(12),
    ),
    rule(r"\bsk-", BASE64_URL, Check::Random(20)),
    // Google
    rule(r"\bAIza", BASE64_URL, Check::Length(30)),
    rule(r"\bya29\.", DOTTED, Check::Length(20)),
    rule(r"\b(?:1//0|AQ\.)", BASE64_URL, Check::Random(40)),
    rule("GOCSPX-", BASE64_URL, Check::Length(20)),
    // AWS. Its secret keys have no prefix and are found as assignments.
    rule(
        r"\b(?:AKIA|ASIA|ABIA|ACCA)",
        "[A-Z0-9]{16}[A-Za-z0-9]*",
        Check::Length(16),
    ),
    rule(r"\bABSK", BASE64, Check::Random(60)),
    // GitHub
    rule("gh[pousr]_", BASE62, Check::Random(20)),
    rule("github_pat_", "[A-Za-z0-9_]+", Check::Random(20)),
    // GitLab
    rule(
        "gl(?:pat|ptt|dt|rt|cbt|oas|soat|agent|ft|imt|ffct)-|GR1348941",
        DOTTED,
        Check::Random(20),
    ),
    // Slack
    rule(
        "(?:xox[abcdeoprs]|xapp)-",
        "[A-Za-z0-9%-]+",
        Check::Random(10),
    ),
    rule(
        r"hooks\.slack\.com/(?:services|workflows|triggers)/",
        "[A-Za-z0-9/]+",
        Check::Random(20),
    ),
    // Stripe
    rule("[sr]k_(?:live|test)_", BASE62, Check::Random(10)),
    rule("whsec_", BASE64, Check::Random(20)),
    // SendGrid
    rule(
        r"\bSG\.",
        r"[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+",
        Check::Random(40),
    ),
    // Hugging Face, npm, Groq
    rule(r"\b(?:hf|api_org|npm|gsk)_", BASE62, Check::Random(30)),
    // xAI, Perplexity
    rule(r"\b(?:xai|pplx)-", BASE62, Check::Random(40)),
    // PyPI
    rule("pypi-", BASE64_URL, Check::Random(40)),
    // JSON web tokens, signed or encrypted
    rule(
        r"\be(?:yJ|yA|wo)",
        r"[A-Za-z0-9_-]+=*\.[A-Za-z0-9_-]*=*(?:\.[A-Za-z0-9_-]+=*)+",
        Check::Random(24),
    ),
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
