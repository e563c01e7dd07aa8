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
    format("bedrock-api-key-", BASE64, from(40)), // Bedrock, short-lived
    format("csk-", "[a-z0-9]+", from(40)), // Cerebras
    format("dapi", "[0-9a-f]+(?:-[0-9])?", 32..=34), // Databricks
    format("sk_", HEX, exactly(48)), // ElevenLabs
    format("fw_", BASE62, from(22)), // Fireworks
    format("lsv2_pt_ lsv2_sk_", WORD, from(32)), // LangSmith
    format("nvapi-", BASE64_URL, from(50)), // NVIDIA
    format("pcsk_", WORD, from(50)), // Pinecone
    format("r8_", BASE62, 35..=40), // Replicate
    format("rpa_", BASE62, from(40)), // RunPod
    format("tgp_v1_", BASE64_URL, from(40)), // Together
    format("vck_", BASE64_URL, from(50)), // Vercel AI Gateway
    format("wandb_v1_", WORD, from(60)), // Weights & Biases

    // Clouds and hosting
    format("AKIA ASIA ABIA ACCA", CAPITALS, exactly(16)), // AWS. Its secret keys have no prefix.
    format("AIza", BASE64_URL, 30..=40), // Google
    format("ya29.", DOTTED, from(20)), // Google, access token
    format("1//0 AQ.", BASE64_URL, from(40)), // Google, refresh token and express key
    format("GOCSPX-", BASE64_URL, from(20)).anywhere(), // Google, client secret
    format("LTAI", BASE62, exactly(12)).mixed(), // Alibaba, older
    format("LTAI", BASE62, exactly(20)), // Alibaba
    format("4b1d", BASE62, exactly(38)).mixed(), // ClickHouse
    format("v1.0-", "[0-9a-f]+-[0-9a-f]+", exactly(171)), // Cloudflare, origin CA
    format("dnkey-", "[A-Za-z0-9=]+-[A-Za-z0-9=]+", from(70)), // Defined
    format("dop_v1_ doo_v1_ dor_v1_", HEX, from(60)), // DigitalOcean
    format("fo1_", BASE64_URL, exactly(43)), // Fly.io
    format("fm1a_ fm1r_ fm2_", ANY_BASE64, from(100)), // Fly.io, macaroon
    format("pat. sat.", r"[A-Za-z0-9_-]+\.[A-Za-z0-9]+\.[A-Za-z0-9]+", exactly(68)), // Harness
    format("HRKU-", BASE64_URL, from(36)), // Heroku
    format("ico-", BASE62, exactly(32)).mixed(), // Infracost
    format("API-", CAPITALS, 26..=32), // Octopus
    format("sha256~", BASE64_URL, exactly(43)), // OpenShift
    format("pscale_tkn_ pscale_oauth_ pscale_pw_", DOTTED, from(32)), // PlanetScale
    format("pnu_ pnb_", BASE62, exactly(36)), // Prefect
    format("pul-", HEX, exactly(40)), // Pulumi
    format("tk-us-", BASE64_URL, exactly(48)), // Scalingo
    format("sm_aat_ sm_pat_ sm_sat_", BASE62, from(16)), // SettleMint
    format("t1.", r"[A-Za-z0-9_-]+=*\.[A-Za-z0-9_-]+=*", from(88)).sign(r"\bt1\.[A-Za-z0-9_-]"), // Yandex, IAM token
    format("AQVN", BASE64_URL, 35..=40), // Yandex

    // Code, packages and monitoring
    format("ghp_ gho_ ghu_ ghs_ ghr_", BASE62, from(20)).anywhere(), // GitHub
    format("github_pat_", WORD, from(20)).anywhere(), // GitHub, fine-grained
    format("glpat- glptt- gldt- glrt- glcbt- gloas- glsoat- glagent- glft- glimt- glffct- GR1348941", DOTTED, from(20)).anywhere(), // GitLab
    format("npm_", BASE62, from(30)), // npm
    format("pypi-", BASE64_URL, from(40)).anywhere().mixed(), // PyPI
    format("AKCp", BASE62, exactly(69)), // Artifactory
    format("cmVmd", BASE62, exactly(59)), // Artifactory, reference token
    format("ATATT3 ATCTT3", "[A-Za-z0-9_-]+(?:=[A-Za-z0-9]*)?", from(150)), // Atlassian
    format("CLOJARS_", BASE62, exactly(60)), // Clojars
    format("dt0c01.", r"[A-Za-z0-9]+\.[A-Za-z0-9]+", from(80)), // Dynatrace
    format("eyJrIjoi", BASE64, from(70)), // Grafana
    format("glc_", BASE64, from(32)), // Grafana Cloud
    format("glsa_", WORD, from(41)), // Grafana, service account
    format("lin_api_", BASE62, from(40)), // Linear
    format("NRAK- NRJS-", BASE62, 19..=27), // New Relic
    format("NRII-", BASE64_URL, exactly(32)), // New Relic, insert key
    format("PMAK-", "[0-9a-f]+-[0-9a-f]+", from(50)), // Postman
    format("rdme_", BASE62, from(60)), // ReadMe
    format("rubygems_", HEX, from(48)), // RubyGems
    format("sntryu_", HEX, from(60)), // Sentry
    format("sntrys_", "[A-Za-z0-9+/]+=*_[A-Za-z0-9+/]+", from(50)), // Sentry, organisation
    format("squ_ sqp_ sqa_", HEX, exactly(40)), // Sonar
    format("sgp_", "(?:local_|[0-9a-f]+_)?[0-9a-f]+", 40..=57), // Sourcegraph

    // Vaults and identity
    format("eyJ eyA ewo", THREE_PARTS, from(24)), // JSON web token, signed or encrypted
    format("ZXlKaGJHY2lPaU", ANY_BASE64, from(40)), // JSON web token, encoded again
    format("A3-", "[A-Z0-9]+(?:-[A-Z0-9]+){4,5}", 36..=37), // 1Password, secret key
    format("ops_eyJ", ANY_BASE64, from(200)), // 1Password, service account
    format("AGE-SECRET-KEY-1", CAPITALS, from(58)), // age
    format("sc_ ext_ scauth_ authress_", r"[A-Za-z0-9]+\.[A-Za-z0-9]+\.acc[_-][A-Za-z0-9-]+\.[A-Za-z0-9+/_-]+=*", from(56)), // Authress
    format("dp.pt. dp.st. dp.sa. dp.ct.", DOTTED, from(40)), // Doppler
    format("s-s4t2ud- s-s4t2af-", HEX, from(60)), // Intra 42
    format("hvs. hvb. hvr.", BASE64_URL, from(24)), // Vault
    format("s.", BASE62, exactly(24)).sign(r"\bs\.(?:[a-z]{0,5}[A-Z0-9]|[a-z]{6})"), // Vault, older

    // Messages and mail
    format("xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xoxe.xoxb- xoxe.xoxp- xapp-", "[A-Za-z0-9%-]+", from(10)).anywhere(), // Slack
    format("SG.", r"[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+", from(40)), // SendGrid
    format("xkeysib- xsmtpsib-", "[0-9a-f]+-[A-Za-z0-9]+", from(70)), // Brevo
    format("EAAM EAAC", BASE62, from(100)), // Facebook, page token
    format("key-", HEX, exactly(32)), // Mailgun
    format("bot", "[0-9]+:AA[A-Za-z0-9_-]+", 43..=47).sign(":AA"), // Telegram, in a URL
    format("SK", "[0-9a-fA-F]+", exactly(32)), // Twilio
    format("AAAAAAAAAAAAAAAAAAAAAA", "[A-Za-z0-9%]+", 80..=130).mixed(), // X

    // Payments and shipping
    format("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", BASE62, from(10)), // Stripe
    format("whsec_", BASE64, from(20)).anywhere(), // Stripe, webhook secret
    format("duffel_test_ duffel_live_", BASE64_URL, from(40)), // Duffel
    format("EZAK EZTK", BASE62, exactly(54)), // EasyPost
    format("FLWSECK_TEST- FLWSECK-", "[0-9a-h]+(?:-X)?", from(12)), // Flutterwave
    format("access-sandbox- access-development- access-production-", "[0-9a-f]+(?:-[0-9a-f]+){4}", exactly(36)), // Plaid
    format("shippo_live_ shippo_test_", HEX, from(40)), // Shippo
    format("shpat_ shpca_ shppa_ shpss_", "[0-9a-fA-F]+", from(32)), // Shopify
    format("EAAA", BASE64_URL, exactly(60)), // Square
    format("sq0atp- sq0csp-", BASE64_URL, from(22)), // Square, older

    // Documents and data
    format("p8e-", BASE64_URL, exactly(32)), // Adobe
    format("pat", r"[A-Za-z0-9]{14}\.[0-9a-f]+", exactly(79)).sign(r"\bpat(?:[a-z]{0,5}[A-Z0-9]|[a-z]{6})"), // Airtable
    format("sl. sl.u.", BASE64_URL, from(130)), // Dropbox
    format("fio-u-", BASE64_URL, from(60)), // Frame.io
    format("ntn_", BASE62, from(40)), // Notion
    format("tfp_", WORD, from(50)), // Typeform
];

/// These are known by their middle or their end, so a stream holds back every word until it is complete. They count
/// what comes before that, which bounds the wait.
#[rustfmt::skip]
pub(super) const UNPREFIXED: &[Format] = &[
    format("", "[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]+", 76..=88).sign("JQQJ99"), // Azure OpenAI, and Azure's other keys
    format("", "[A-Za-z0-9]{1,3}[0-9]Q~[A-Za-z0-9_~.-]*[A-Za-z0-9_~-]", 35..=40).sign("Q~"), // Azure AD
    format("", r"[A-Za-z0-9]{14}\.atlasv1\.[A-Za-z0-9_=-]+", from(83)).sign(r"\.atlasv1"), // Terraform
    format("", r"[0-9]{15,16}\|[A-Za-z0-9_-]+", 43..=60).sign(r"[0-9]\|[A-Za-z0-9_-]"), // Facebook, app token
    format("", "[0-9a-f]{32}-us[0-9]{1,2}", 36..=37).sign("-us[0-9]"), // Mailchimp
    format("", "[0-9]{8,10}:AA[A-Za-z0-9_-]+", 43..=47).sign(":AA"), // Telegram
    format("", "[A-Za-z0-9]{6}_[A-Za-z0-9]+_mmk", exactly(40)).sign("_mmk"), // MaxMind
];
