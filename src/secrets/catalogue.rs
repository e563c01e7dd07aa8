//! The built-in patterns. This file holds data only: the benchmark builds its baseline from it.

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
    /// At least this long, and not made of words.
    Random(usize),
    Bearer,
    Basic,
    UrlPassword,
    Quoted,
    Unquoted,
}

const fn rule(lead: &'static str, body: &'static str, check: Check) -> Rule {
    Rule { lead, body, check }
}

/// A credential's name and its assignment operator, in code, configuration, JSON or Markdown.
macro_rules! assigned {
    ($quote:literal) => {
        concat!(
            r"(?i:pass(?:word|wd|phrase|wort)|pwd|_pass|secret|token|credentials?",
            r"|(?:api|access|secret|private|account|auth|encryption|signing|master|app)[_-]?key)",
            r"(?i:_base|_prod|_dev|_?[0-9])?",
            r#"(?:\\?["']\]?|\*\*)?[ \t]*(?::=|=>|=|:|:\*\*[ ])[ \t]*"#,
            $quote
        )
    };
}

const BASE62: &str = "[A-Za-z0-9]+";
const BASE64_URL: &str = "[A-Za-z0-9_-]+";
const DOTTED: &str = r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*";

pub(super) const RULES: &[Rule] = &[
    // OpenAI, Anthropic, OpenRouter, and the many providers that copy the bare prefix.
    rule("sk-(?:proj|svcacct|admin|ant|or)-", BASE64_URL, Check::Random(12)),
    rule(r"\bsk-", BASE64_URL, Check::Random(20)),
    // Google
    rule(r"\bAIza", BASE64_URL, Check::Length(30)),
    rule(r"\bya29\.", DOTTED, Check::Length(20)),
    rule("GOCSPX-", BASE64_URL, Check::Length(20)),
    // AWS. Its secret keys have no prefix and are found as assignments.
    rule(r"\b(?:AKIA|ASIA|ABIA|ACCA)", "[A-Z0-9]{16}[A-Za-z0-9]*", Check::Length(16)),
    // GitHub
    rule("gh[pousr]_", BASE62, Check::Random(20)),
    rule("github_pat_", "[A-Za-z0-9_]+", Check::Random(20)),
    // GitLab
    rule("gl(?:pat|ptt|dt|rt|cbt|oas|soat|agent)-", DOTTED, Check::Random(20)),
    // Slack
    rule("(?:xox[abeoprs]|xapp)-", "[A-Za-z0-9-]+", Check::Random(10)),
    rule(r"hooks\.slack\.com/(?:services|workflows|triggers)/", "[A-Za-z0-9/]+", Check::Random(20)),
    // Stripe
    rule("[sr]k_(?:live|test)_", BASE62, Check::Random(10)),
    rule("whsec_", "[A-Za-z0-9+/]+=*", Check::Random(20)),
    // SendGrid
    rule(r"\bSG\.", r"[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+", Check::Random(40)),
    // Hugging Face, npm, Groq
    rule(r"\b(?:hf|npm|gsk)_", BASE62, Check::Random(30)),
    // xAI, Perplexity
    rule(r"\b(?:xai|pplx)-", BASE62, Check::Random(40)),
    // PyPI
    rule("pypi-", BASE64_URL, Check::Random(40)),
    // JSON web tokens, signed or encrypted
    rule(r"\beyJ", r"[A-Za-z0-9_-]+=*\.[A-Za-z0-9_-]*=*(?:\.[A-Za-z0-9_-]+=*)+", Check::Length(24)),
    rule(r"\b(?i:bearer)[ \t]+", "[A-Za-z0-9._~+/|-]+=*", Check::Bearer),
    rule(r"\b(?i:basic)[ \t]+", "[A-Za-z0-9+/]+=*", Check::Basic),
    rule(r"(?i:authorization):[ \t]*(?i:token|apikey|key)[ \t]+", "[A-Za-z0-9._~+/-]+=*", Check::Bearer),
    rule(r#":(?://|\\/\\/)[!#-&(-.0-9;=A-Z_a-z@~]*:"#, r#"[^\s/"`<>\\]+@"#, Check::UrlPassword),
    // Other credential parameters are assignments.
    rule(
        r"(?:[?&]|&amp;|\\u0026)(?i:key|sig|auth|(?:x-amz-|x-goog-)?signature)=",
        "[A-Za-z0-9%._~+/=-]+",
        Check::Random(8),
    ),
    rule(assigned!("\""), r#"(?:[^"\\\r\n]|\\[^\r\n])+"?"#, Check::Quoted),
    rule(assigned!(r#"\\""#), r#"(?:[^"\\\r\n]|\\\\\\"|\\\\\\\\)+(?:\\")?"#, Check::Quoted),
    rule(assigned!("'"), r#"[^'"\r\n]+'?"#, Check::Quoted),
    rule(assigned!("`"), r#"[^`"\r\n]+`?"#, Check::Quoted),
    // Printable ASCII but quotes, and two-byte letters. After `&`, `;` or `,` an `=` begins the next assignment.
    rule(
        assigned!(""),
        concat!(
            r"(?:[!#-%(-+\--9?-\[\]-_a-~]|[\xC3-\xDF][\x80-\xBF])",
            r"(?:[!#-%(-+\--:=?-\[\]-_a-~]|[\xC3-\xDF][\x80-\xBF])*",
            r"(?:[&;,][!#-%(-+\--:?-\[\]-_a-~]*)*=?",
        ),
        Check::Unquoted,
    ),
];

/// A private-key block has no lead: it is masked whole. The second branch is a block that was cut off.
pub(super) const PRIVATE_KEY: &str = concat!(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
    r"(?:(?:\s|\\[nr])*(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]*)*",
    r#"(?:[A-Za-z0-9+/=\s\\"',>#]*-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"#,
    r"|(?:(?:\s|\\[nr])*[A-Za-z0-9+/=]{16}[A-Za-z0-9+/=]*)+(?:(?:\r?\n|(?:\\r)?\\n)[A-Za-z0-9+/=]+)?)",
);
