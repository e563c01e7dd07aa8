//! The catalogue of credential formats, private keys, and the code that must stay as it is.

use fastrand::Rng;
use serde_json::json;

use crate::support::*;

/// `{32h}` is 32 of an alphabet in `generated`, and `{5-6a}` five or six.
const SHAPES: &str = "
    A3-{6c}-{11c}-{5c}-{5c}-{5c} A3-{6c}-{6c}-{5c}-{5c}-{5c}-{5c} ops_eyJ{250-600b} p8e-{32a} AGE-SECRET-KEY-1{58c}
    pat{14a}.{64h} LTAI{20a} AKCp{69a} cmVmd{59a} sk-ant-api03-{95u} sk-ant-admin01-{95u} ATATT3{177u}={8c}
    sc_{5-30a}.{4-6a}.acc_{10-32a}.{30-120b} AKIA{16c} ASIA{16c} ABSK{109-200b} {3a}{1d}Q~{30-33t}{1a} 4b1d{38a}
    CLOJARS_{60h} v1.0-{24h}-{146h} dnkey-{26c}-{52c} dop_v1_{64h} doo_v1_{64h} dor_v1_{64h} dp.pt.{43a}
    sl.{135-150u} duffel_test_{43u} duffel_live_{43u} dt0c01.{24c}.{64c} EZAK{54a} EZTK{54a} {15-16d}|{27-40u}
    EAAM{100-200a} EAAC{100-200a} FLWSECK_TEST-{12h} FLWSECK_TEST-{32h}-X fio-u-{64u} fo1_{43u} fm1r_{100-300b}
    fm2_{100-300b} AIza{35u} ghp_{36a} gho_{36a} ghu_{36a} ghs_{36a} ghr_{36a} github_pat_{22a}_{59a} glpat-{20u}
    glpat-{27-60u}.{9a} glptt-{40u} gldt-{20u} glrt-{20u} glcbt-{24u} gloas-{64u} glsoat-{20u} glagent-{50u}
    glft-{20u} glimt-{25u} glffct-{20u} GR1348941{20u} eyJrIjoi{70-120b} glc_{32-200b} glsa_{32a}_{8h}
    pat.{22u}.{24h}.{20a} sat.{22u}.{24h}.{20a} HRKU-AA{58u} hf_{34z} api_org_{34z} ico-{32a} s-s4t2ud-{64h}
    s-s4t2af-{64h} eyJ{20-40u}.eyJ{30-200u}.{43u} ZXlKaGJHY2lPaU{40-200b} lin_api_{40a} {32h}-us{1-2d} key-{32h}
    {6a}_{29a}_mmk NRAK-{27c} NRII-{32a} ntn_{11d}{35a} npm_{36a} API-{26c} sk-{48a} sk-proj-{120-160u}
    sk-svcacct-{120-160u} sha256~{43u} pplx-{48a} access-sandbox-{8h}-{4h}-{4h}-{4h}-{12h}
    access-production-{8h}-{4h}-{4h}-{4h}-{12h} pscale_tkn_{32-64u} pscale_oauth_{32-64u} pscale_pw_{32-64u}
    PMAK-{24h}-{34h} pnu_{36a} pul-{40h} pypi-AgE{50-200u} rdme_{70a} rubygems_{48h} tk-us-{48u} SG.{22u}.{43u}
    xkeysib-{64h}-{16a} sntryu_{64h} sntrys_eyJ{100-200b}_{43b} sm_aat_{16a} sm_pat_{16a} sm_sat_{16a}
    shippo_live_{40h} shippo_test_{40h} shpat_{32h} shpca_{32h} shppa_{32h} shpss_{32h} squ_{40h} sqp_{40h}
    sqa_{40h} xoxa-{1d}-{10-24a} xoxb-{11d}-{12d}-{24a} xoxe-{1d}-{146c} xoxp-{11d}-{12d}-{12d}-{32h} xoxr-{10-48a}
    xoxs-{9d}-{9d}-{9d}-{10h} xoxe.xoxp-{1d}-{163c} xapp-{1d}-{11c}-{13d}-{64h} sgp_{40h} sgp_local_{40h}
    sgp_{16h}_{40h} EAAA{60u} sq0atp-{22u} sk_live_{10-99a} sk_test_{24a} sk_prod_{24a} rk_live_{24a} rk_test_{24a}
    rk_prod_{24a} {8-10d}:AA{33u} {14a}.atlasv1.{60-70u} SK{32h} tfp_{44a}_{14a} hvs.{90-120u} hvb.{138-200u}
    s.{24a} AAAAAAAAAAAAAAAAAAAAAA{80-100p} t1.{20-200u}.{86u} AQVN{35-38u} {52a}JQQJ99{26a}
    bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t{100-400b} csk-{48l} dapi{32h} sk_{48h} fw_{24-30a} r8_{37a}
    rpa_{46a} lsv2_pt_{32h}_{10h} lsv2_sk_{32h}_{10h} nvapi-{60-70u} tgp_v1_{43u} vck_{56u} pcsk_{5-6a}_{63a}
    wandb_v1_{77w}
";

fn generated(count: &str, random: &mut Rng) -> String {
    let (count, alphabet) = count.split_at(count.len() - 1);
    let (least, most) = count.split_once('-').unwrap_or((count, count));
    let digits = "0123456789";
    let small = "abcdefghijklmnopqrstuvwxyz";
    let capitals = small.to_uppercase();
    let letters = format!("{small}{capitals}");
    let alphabet = match alphabet {
        "d" => digits.to_owned(),
        "h" => format!("{digits}abcdef"),
        "c" => format!("{digits}{capitals}"),
        "l" => format!("{digits}{small}"),
        "z" => letters,
        "a" => format!("{digits}{letters}"),
        "b" => format!("{digits}{letters}+/"),
        "u" => format!("{digits}{letters}-_"),
        "w" => format!("{digits}{letters}_"),
        "t" => format!("{digits}{letters}-_~."),
        "p" => format!("{digits}{letters}%"),
        other => panic!("no alphabet is named {other}"),
    };
    let length = random.usize(least.parse::<usize>().unwrap()..=most.parse().unwrap());
    (0..length)
        .map(|_| char::from(random.choice(alphabet.bytes()).unwrap()))
        .collect()
}

/// The shape with each of its counts replaced.
fn filled(shape: &str, mut part: impl FnMut(&str) -> String) -> String {
    let mut text = String::new();
    for (at, piece) in shape.split(['{', '}']).enumerate() {
        text += &if at % 2 == 0 {
            piece.to_owned()
        } else {
            part(piece)
        };
    }
    text
}

#[tokio::test]
async fn every_format_is_masked_bare_in_prose() {
    let world = World::new(policy(json!({})));
    let random = &mut Rng::with_seed(1);
    for shape in SHAPES.split_whitespace() {
        let credential = filled(shape, |count| generated(count, random));
        let text = format!("Is {credential}, then, wrong?");
        let masked = masked_alike(&world, &text).await;
        let kept = masked
            .strip_prefix("Is ")
            .and_then(|it| it.strip_suffix("***, then, wrong?"));
        let prefix = shape.split('{').next().unwrap();
        assert!(
            kept.is_some_and(|kept| prefix.starts_with(kept)),
            "{shape}: {masked}"
        );
    }
}

/// A long text is searched in stretches, and a word may begin after an escape.
#[test]
fn a_credential_is_found_wherever_it_stands_in_a_text() {
    let policy = policy(json!({}));
    let random = &mut Rng::with_seed(2);
    let prose = PROSE.repeat(40);
    for shape in SHAPES.split_whitespace() {
        let credential = filled(shape, |count| generated(count, random));
        let masked = policy.mask(&credential);
        assert_ne!(masked, credential);
        for lead in [" ", "\\n", "\\u00ab", " %2F", " \x1b[0m", "鍵"] {
            let before = &prose[..prose.floor_char_boundary(random.usize(..prose.len().min(1500)))];
            let after = &prose[..prose.floor_char_boundary(random.usize(..prose.len().min(1500)))];
            let text = format!("{before}{lead}{credential} {after}");
            assert_eq!(
                policy.mask(&text),
                format!("{before}{lead}{masked} {after}"),
                "{shape}"
            );
        }
    }
}

#[test]
fn a_filler_or_a_chance_run_in_encoded_data_stays() {
    let policy = policy(json!({}));
    let random = &mut Rng::with_seed(3);
    let mut texts = vec![
        format!("id AKIA{}EXAMPLE", generated("9c", random)),
        format!(
            "TASK{} task_test_{}",
            generated("32h", random),
            token(24, 1)
        ),
        format!(
            "{}/AKIA{}/{}",
            token(40, 1),
            generated("16c", random),
            token(40, 2)
        ),
        format!(
            "AKIA{} akia{}",
            generated("17c", random),
            generated("16c", random)
        ),
        format!("a.py,sha256=qaN-fw_{},160", token(36, 1)),
        format!("{}-user", generated("32h", random)),
    ];
    for shape in SHAPES.split_whitespace() {
        for filler in ["x", "0"] {
            texts.push(filled(shape, |count| {
                filler.repeat(generated(count, random).len())
            }));
        }
    }
    for text in texts {
        assert_eq!(policy.mask(&text), text);
    }
}

#[tokio::test]
async fn a_webhook_and_a_session_keep_what_leads_to_them() {
    let world = World::new(policy(json!({})));
    let random = &mut Rng::with_seed(4);
    for shape in [
        "https://a.webhook.example/IncomingWebhook/«{32h}»/b",
        "https://discord.com/api/webhooks/«{18d}/{68u}» ok",
        "Cookie: _gitlab_session=«{32h}»; a=b",
        "https://chat.example/bot«{10d}:AA{33u}»/getMe",
    ] {
        assert_masks(&world, &filled(shape, |count| generated(count, random))).await;
    }
}

fn marker(edge: &str) -> String {
    format!("-----{edge} RSA PRIVATE {}-----", "KEY")
}

#[tokio::test]
async fn a_private_key_is_masked_whatever_begins_its_lines() {
    let world = World::new(policy(json!({})));
    let lines = [
        marker("BEGIN"),
        "Proc-Type: 4,ENCRYPTED".to_owned(),
        String::new(),
        token(64, 1),
        token(64, 2),
        token(7, 3) + "=",
        marker("END"),
    ];
    for layout in [
        "{}",
        "> {}",
        "# {}\r",
        "+    {}",
        "-{}",
        "     #\t{}",
        "deploy/a/long/path/to/id.pem:#:{}",
        "2026-01-02T10:00:#Z INFO app[12]: {}",
        r#"  "{}\n" +"#,
        r#"{"n":#,"msg":"{}"}"#,
    ] {
        let line = |number: usize, text: &str| match layout.strip_prefix('#') {
            Some(_) => layout.replace("{}", text),
            None => layout
                .replace('#', &(number + 8).to_string())
                .replace("{}", text),
        };
        // Whole, and cut off after a short line and after a full one
        for count in [7, 6, 5] {
            let block: Vec<_> = lines[..count]
                .iter()
                .enumerate()
                .map(|(at, text)| line(at, text))
                .collect();
            let text = format!("Look:\n{}\n\nWhat is it?", block.join("\n"));
            let masked = format!("Look:\n{}\n\nWhat is it?", line(0, "***"));
            assert_eq!(masked_alike(&world, &text).await, masked);
            let in_json = |text| json!({"file": text, "id": token(40, 4)}).to_string();
            assert_eq!(masked_alike(&world, &in_json(text)).await, in_json(masked));
        }
    }
    for inside in ["...", "YOUR KEY HERE", &"X".repeat(64)] {
        assert_masks(
            &world,
            &[&marker("BEGIN"), inside, &marker("END")].join("\n"),
        )
        .await;
    }
    let apart = json!({"first": marker("BEGIN"), "list": [token(64, 1)]});
    assert_masks(&world, &apart.to_string()).await;
}

const CODE: &[&str] = &[
    "fn check(token: Token, secret: Option<Key32>) {",
    "def sign(secret: Ed25519Seed, password: SecretStr):",
    "pub const MAX_PASSWD: usize = 256;",
    "password = cfg.db2_password",
    "let id2token = token2id_map",
    "connect(host, token=oauth2_token)",
    "P256PrivateKey = backend.ec.P256PrivateKey",
    "#define LEX_END_TOKEN 0x00000120UL",
    "    ERR_BAD_TOKEN=0x2040,",
    "    SCAN_FIRST_PASS = 0x08,",
    "    FLAG_NO_PASSWORD = 1<<5,",
    "secret = derive32(seed)",
    "let mut passwd = pool::Slot::<*mut Entry>::new();",
    "passwd = Slot::<Entry>::new()",
    "token = (u32)lex->kind;",
    "TOKEN=$(vault read -field=id auth/x)",
    "fn npm_installsWorkspacePackagesInOrder2() {",
    "def test_ghs_ReturnsNotFoundForUser404(self):",
    "wait(s.maxRetryBackoffInSeconds)",
    "SECRET_NAME=billing-db-2",
    "ROUTING_KEY=orders2024eu",
    "token_url: https://id.example/t",
    "org.acme:auth-token:2.4.1-beta3",
    "org.acme:auth-token:2.4.1",
    "API_KEY=000000000000000000000000",
    "xoxb-your-bot-token",
    "SLACK_TOKEN=xoxb-your-bot-token",
    "secret: Ed25519Seed",
    "const MAX_PASSWD: usize",
    "@NO_PASSWORD: Skips the prompt.",
    "SECRET = SECRET_V2",
    r#"token = "right_paren""#,
    "https://h/a?token=ACCESS_TOKEN",
    "https://h/a?key=YOUR_API_KEY&b=1",
    "sk-proj-ab12...",
    "OPENAI_API_KEY=sk-proj-Ab12Cd34...",
    "password: {{ .Values.pw }}",
    "PASSWORD=%DB_PW%",
    "curl -u user:password h",
    "secretName: shop-tls",
    "existingSecret: pg-v2",
    "dop_v1_migration_notes hvs.renewLeaseBeforeItExpires() dt0c01.example 1767225600:AAPL HEAD~2..v8Q~1",
    "fw_version_of_the_wireless_adapter r8_register csk-tickets-for-the-final-match dapi staining",
    "token: OAuth2Token",
    "password: Argon2Hash",
    "private_key: X25519PrivateKey,",
    "secret: Sha256Digest;",
    "    token: Base64String = Field()",
    "api_key: Optional[Str32] = None",
    "secret: [u8; 32],",
    "secret: Zeroizing<[u8; 32]>,",
    "token: Arc<Token2>,",
    "secret_key: Secp256k1SecretKey,",
    "password = user.password2",
    r#"password = form.cleaned_data["password1"]"#,
    "password=password2)",
    "self.password = new_password2",
    "token = self.oauth2_token",
    "token = tokens[i+1]",
    "secret = hkdf_sha256(ikm, salt)",
    "secret = vec![0u8; 32];",
    "let secret = Sha256::digest(x);",
    "secret = b64decode(x)",
    "password = sha1(pw)",
    "password = MD5(pw)",
    "token = (char *)buf;",
    "password = req->pw;",
    "password = opts->db2_pass;",
    "token = ctx->tok2;",
    "api_key = API_KEY_V2",
    "PASSWORD = DEFAULT_PASSWORD_2",
    "PASSWORD=$1",
    r#"PASSWORD="$(cat /run/secrets/pw)""#,
    "PASSWORD=`cat pw.txt`",
    "TOKEN=`vault read x`",
    "ERROR_INVALID_PASSWORD = 1326",
    "ERROR_PASSWORD = 1326,",
    "    WRONG_PASSWORD = -1003,",
    "#define SSL_ERR_BAD_PASSWORD 0x1A2bL",
    "FLAG_PASSWORD = (1 << 5),",
    "O_SECRET = 0b0100_0000,",
    " * @NL80211_ATTR_SAE_PASSWORD: attribute for passing",
    "# DB_PASSWORD: The password of the database.",
    ":param password: The user's password",
    "    password: User's password.",
    "    token: OAuth2 bearer token to use.",
    "    password: Base64-encoded password",
    "    secret: 32-byte seed",
    "    api_key: SHA256-hashed key",
    r#""jsonwebtoken": "^10.12.100","#,
    r#"ACCESS_TOKEN = "access_token""#,
    r#"HEADER_API_KEY = "X-Api-Key""#,
    r#"next_token = "eyJvZmZzZXQiOjEwfQ""#,
    r#"current_token = "left_bracket_open""#,
    "image: registry.example/sk-learn-model-server-gpu-2024:latest",
    "https://blog.example/sk-telecom-launches-new-5g-network-in-2024",
    "glpat-XXXXXXXXXXX-XXXXXXXX",
    "Authorization: Bearer YOUR_ACCESS_TOKEN_1",
    "Authorization: Bearer your-oauth2-access-token",
    "the Bearer OAuth2AccessTokenProvider class",
    "password = @password",
    "password: !vault |",
    "token = lexer.peek2();",
    "password = getpass2()",
    "secret = secret1 + secret2",
    "private_key = key2pem(k)",
    "token_v2 = token_v1",
    "API_KEY=sk-xxxx",
    "password = None if x else y",
    "secret=b64secret,",
    "token=utf8Token",
    r#"private_key: "_RSAPrivateKey","#,
    r#"token = r"[-!#0-9a-zA-Z]+""#,
    "- `TRAFFIC_SECRET_0`: `secret` encrypts what follows",
    "'Parser::TextToken' => 'https://bugs.example/parser',",
];

#[tokio::test]
async fn code_and_settings_stay_and_a_password_beside_them_does_not() {
    let world = World::new(policy(json!({})));
    for line in CODE {
        assert_masks(
            &world,
            &format!("{line}\npassword = \"«{}»\"", token(14, 1)),
        )
        .await;
    }
}

#[tokio::test]
async fn a_password_of_words_is_not_taken_for_code() {
    let world = World::new(policy(json!({})));
    for text in [
        "password: «Hunter2»",
        "password: «Summer2024!»",
        "password = «CorrectHorse9Battery»",
        "password = «password123»",
        "PASSWORD=«secret»",
        "DB_PASSWORD = «123456»",
        "password: «john.doe123»",
        "AIRFLOW_PASS=«hunter22»",
        "api_key: «mysecretkey123»",
        "secret=«my_secret_123»",
        "client_secret: «Sup3rS3cretValue»",
        "postgres://app:«secret»@db",
        "# DB_PASSWORD: «Xk3pQ9zLm» was it",
        "the password: «Winter2024», ok",
        r#"api_token = "«supersecretvalue»""#,
        "[![a](https://h.example/badge.svg?token=«Z92NHFQ70G»)](https://h.example)",
    ] {
        assert_masks(&world, text).await;
    }
}
