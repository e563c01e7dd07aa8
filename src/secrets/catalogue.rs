//! The credentials that have a shape of their own, one row a format: prefixes, body, and the body's length.
//!
//! After a telling prefix any generous length will do, since issuers change theirs. After a short or common one the
//! length is exact. Every body must also look generated: see `Format::confirm`.

use std::ops::RangeInclusive;

use super::format::{Format, format};

const HEX: &str = "[0-9a-f]+";
const CAPITALS: &str = "[A-Z0-9]+";
const BASE62: &str = "[A-Za-z0-9]+";
const WORD: &str = "[A-Za-z0-9_]+";
const BASE64: &str = "[A-Za-z0-9+/]+=*";
const BASE64_URL: &str = "[A-Za-z0-9_-]+";
/// Either alphabet, perhaps padded.
const ANY_BASE64: &str = "[A-Za-z0-9+/_-]+=*";
const DOTTED: &str = r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*";
const THREE_PARTS: &str = r"[A-Za-z0-9_-]+=*\.[A-Za-z0-9_-]*=*(?:\.[A-Za-z0-9_-]+=*)+";

const fn from(least: usize) -> RangeInclusive<usize> {
    least..=usize::MAX
}

const fn exactly(length: usize) -> RangeInclusive<usize> {
    length..=length
}

#[rustfmt::skip]
pub(super) const PREFIXED: &[Format] = &[
    // Models and their tools
    format("sk-proj- sk-svcacct- sk-admin- sk-ant- sk-or-", BASE64_URL, from(12)).anywhere(), // OpenAI, Anthropic, OpenRouter
    format("sk-", BASE64_URL, from(20)), // OpenAI, and the many that copy it
    format("ABSK", BASE64, from(60)), // Bedrock
    format("hf_ api_org_", BASE62, from(30)), // Hugging Face
    format("gsk_", BASE62, from(30)), // Groq
    format("xai- pplx-", BASE62, from(40)), // xAI, Perplexity

    // Clouds and hosting
    format("AKIA ASIA ABIA ACCA", CAPITALS, exactly(16)), // AWS. Its secret keys have no prefix.
    format("AIza", BASE64_URL, 30..=40), // Google
    format("ya29.", DOTTED, from(20)), // Google, access token
    format("1//0 AQ.", BASE64_URL, from(40)), // Google, refresh token and express key
    format("GOCSPX-", BASE64_URL, from(20)).anywhere(), // Google, client secret

    // Code, packages and monitoring
    format("ghp_ gho_ ghu_ ghs_ ghr_", BASE62, from(20)).anywhere(), // GitHub
    format("github_pat_", WORD, from(20)).anywhere(), // GitHub, fine-grained
    format("glpat- glptt- gldt- glrt- glcbt- gloas- glsoat- glagent- glft- glimt- glffct- GR1348941", DOTTED, from(20)).anywhere(), // GitLab
    format("npm_", BASE62, from(30)), // npm
    format("pypi-", BASE64_URL, from(40)).anywhere().mixed(), // PyPI

    // Vaults and identity
    format("eyJ eyA ewo", THREE_PARTS, from(24)), // JSON web token, signed or encrypted

    // Messages and mail
    format("xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xoxe.xoxb- xoxe.xoxp- xapp-", "[A-Za-z0-9%-]+", from(10)).anywhere(), // Slack
    format("SG.", r"[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+", from(40)), // SendGrid

    // Payments and shipping
    format("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", BASE62, from(10)), // Stripe
    format("whsec_", BASE64, from(20)).anywhere(), // Stripe, webhook secret

];

/// These are known by their middle or their end, so a stream holds back every word until it is complete. They count
/// what comes before that, which bounds the wait.
#[rustfmt::skip]
pub(super) const UNPREFIXED: &[Format] = &[
];
