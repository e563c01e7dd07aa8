//! What is masked, what is left alone, and where in a prompt.

use serde_json::{Value, json};

use crate::support::*;

fn pem(edge: &str) -> String {
    format!("-----{edge} RSA PRIVATE {}-----", "KEY")
}

/// Texts with `{}` for the part to mask.
fn secrets() -> Vec<(String, String)> {
    let mut cases: Vec<(String, String)> = [
        ("key sk-proj-{} ok", 48),
        ("sk-ant-{}", 93),
        ("use sk-{}.", 48),
        ("鍵はsk-proj-{}です", 48),
        (r#"{"note": "key:\nsk-{}"}"#, 48),
        (r"a\u003dAIza{}", 35),
        ("key AIza{} ok", 35),
        ("ya29.{} ok", 60),
        ("ghp_{},", 36),
        ("github_pat_{}", 82),
        ("(glpat-{})", 20),
        ("xoxb-{} ok", 40),
        ("https://hooks.slack.com/services/{}", 44),
        ("sk_live_{}", 24),
        ("rk_test_{}", 24),
        ("whsec_{}", 32),
        ("hf_{}", 34),
        ("npm_{}", 36),
        ("pypi-{}", 80),
        ("Authorization: Bearer {}. Next", 32),
        ("bearer {}", 12),
        ("Authorization: Token {}", 40),
        ("postgres://app:{}@db.example/prod", 12),
        ("redis://:{}@cache:6379", 8),
        (r"https:\/\/u:{}@h", 9),
        ("https://api.example/v1?client_secret={}&page=2", 18),
        ("https://maps.example/?q=a&key={}#top", 20),
        ("https://blob.example/a?sv=1&amp;sig={}&se=2", 30),
        ("QUEUE_PASSWORD={}\nok", 9),
        ("export API_KEY='{}' && run", 20),
        (r#"{"password": "{}", "user": "a"}"#, 6),
        (r#""{\"api_key\":\"{}\"}""#, 20),
        ("  db_password: {}\n", 10),
        ("Server=a;Password={};Database=b", 10),
        ("aws_secret_access_key = {}", 40),
        ("**Password:** {}", 10),
        ("PASSWORD={}です", 10),
        ("connect(password='{}')", 8),
        ("--token={} --verbose", 24),
        ("SECRET_KEY_BASE={}", 64),
        ("Password={};User Id=sa", 10),
        ("PASSWORD={}<br>USER=a", 10),
        ("PASSWORD={}<br />", 10),
        ("const apiKey: string = \"{}\";", 16),
        ("let password: &str = \"{}\";", 16),
        ("var password string = \"{}\"", 16),
        ("char password[] = \"{}\";", 16),
        ("SECRET_KEY = b'{}'", 16),
        ("password = \"\"\"{}\"\"\"", 16),
        ("PASSWORD=“{}”", 16),
        ("password：{}", 16),
        ("ENV DB_PASSWORD {}\n", 16),
        ("DB_PASSWORD ?= {}", 16),
        ("DB_PASSWORD=${DB_PASSWORD:-{}}", 16),
        ("{\"password\":\n  \"{}\"}", 16),
        ("password: >-\n  {}\n", 16),
        ("- name: DB_PASSWORD\n  value: {}\n", 16),
        (r#"{"name":"DB_PASSWORD","value":"{}"}"#, 16),
        (r#"<add key="ApiKey" value="{}"/>"#, 16),
        ("<password>{}</password>", 16),
        ("AZURE_OPENAI_KEY={}", 32),
        ("Secret Access Key: {}", 40),
        ("`API_KEY`: `{}`", 16),
        ("curl -u admin:{} https://h", 16),
        ("login --password {} now", 16),
        ("define('DB_PASSWORD', '{}');", 16),
        ("CREATE USER a WITH PASSWORD '{}';", 16),
        (
            r#"{"cmd": "curl -d \"{\\\"password\\\":\\\"{}\\\"}\""}"#,
            16,
        ),
        (r#"{"a": "{\"dsn\":\"postgres:\\/\\/app:{}@db\"}"}"#, 16),
        ("Reset your password: https://h.example/reset?token={}", 16),
        ("\x1b[32mAIza{}\x1b[0m", 35),
        ("|Bearer {}|admin|", 24),
        ("xoxc-{}", 60),
        ("\"1//0{}\"", 70),
    ]
    .into_iter()
    .zip(2..)
    .map(|((text, length), seed)| (text.to_owned(), token(length, seed)))
    .collect();
    let block = format!(
        "{}\n{}\n{}==\n{}",
        pem("BEGIN"),
        token(64, 1),
        token(22, 2),
        pem("END")
    );
    cases.extend(
        [
            ("id AKIA{} ok", token(16, 1).to_uppercase()),
            ("SG.{} ok", format!("{}.{}", token(22, 1), token(43, 2))),
            (
                "jwt eyJ{}. Next",
                format!("{}.eyJ{}.{}", token(30, 1), token(4000, 2), token(43, 3)),
            ),
            (
                "Authorization: Basic {}",
                ["dXNlcjpw", "YXNzd29yZA=="].concat(),
            ),
            ("mysql://root:{}@db", "p@ss!".to_owned()),
            ("PASSWORD={}", "hunter".to_owned()),
            ("glpat-{}", ["BJxrxDwzkl", "JwAryNzbi"].join("_")),
            (
                "postgres://app:{}@db/x?to=a@b",
                format!("{}/{}", token(5, 1), token(9, 2)),
            ),
            ("postgres://app:{}@db/x", format!("3#{}", token(9, 2))),
            (
                "SECRET_KEY={}\n",
                format!("x9!m#q&e8r*t={}<y+", token(9, 2)),
            ),
            ("DB_PASSWORD={}", format!("&{}^f", token(9, 2))),
            (r#"{"password": "{}"}"#, "%zOMf&r&aJkd".to_owned()),
            (r#"{"password": "{}"}"#, ["+bvxZAJNhg", "HvhZT"].join("+")),
            (r#"{"auth": "{}"}"#, ["dXNlcjpw", "YXNzd29yZA=="].concat()),
            (
                "Private-Lines: 2\n{}Private-MAC: 1",
                format!("{}\n{}\n", token(64, 1), token(20, 2)),
            ),
            ("<p>{}</p>", block.replace('\n', "<br>")),
            ("POSTGRES_PASSWORD: {}", "example".to_owned()),
            ("password = \"{}\"", "correct horse battery".to_owned()),
            ("before\n{}\nafter", block.clone()),
            (r#"{"pem": "{}\n"}"#, block.replace('\n', r"\n")),
            ("PRIVATE_KEY={}\nok", block.clone()),
            ("cut: {}", block[..80].to_owned()),
        ]
        .map(|(text, secret)| (text.to_owned(), secret)),
    );
    cases
}

const HARMLESS: &[&str] = &[
    "a task-management-system-for-distributed-teams with sk-learn-compatible-estimators-v2",
    "the bearer of bad news. Bearer tokens expire. Basic understanding helps. Basic authentication too.",
    "max_tokens=512 sort_key=name MAX_TOKEN=4096 token_type=bearer",
    "https://shop.example/chairs?colour=oak&keyword=garden&key=name&pageToken=CiAKGjBpNDd2Nmp2",
    r#"{"host": "https://files.example:8443", "owner": "ops@example.org"} or http://h:80,ops@example.org"#,
    "Authorization: Bearer ${API_KEY}, Bearer <your-token>, Bearer $TOKEN or Bearer YOUR_API_KEY_2",
    "PASSWORD=${DB_PASSWORD} TOKEN=$GH_TOKEN SECRET={{ secret }} API_KEY=<key> postgres://app:${PW}@db API_KEY=your-key-here",
    "sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx and OPENAI_API_KEY=sk-... and PASSWORD=***",
    "sha 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08, id 123e4567-e89b-12d3-a456-426614174000",
    "password = os.environ[\"DB_PASSWORD\"]\ntoken = lexer.next_token()\nconnect(password=password, token=self.token)",
    "fn login(password: &str, token: Token) { if password == other { let secret = secrets[0]; } } PASSWORD = None",
    "password = input(\"Password: \") + \"x\"; url = \"?password=\" + pw + \"&a\"; hf_hub_download(); npm_config_cache",
    r#"{"label": "Password:", "password": 12345678, "token": "The", "secret": true, "hint": "password=", "b": "c"}"#,
    "The secret: patience. Password: required. PWD=/home/anna, a token: nothing more.",
    "write to anna@example.org about card 4111 1111 1111 1111",
    "credentials = standard_b64encode(credentials).decode('ascii')\npassword = utf8_to_utf16_dup(v);",
    "private_key = ed25519.Ed25519PrivateKey.from_private_bytes(secret)\ndef sign(private_key: SSHCertPrivateKeyTypes):",
    "pw_passwd: *mut c_char, password: !secret db, token: Option<Token2>, $PASSWD = $ENV{\"PASSWD\"}; PWD: '/home/a'",
    r#"{"input_token": "next_token", "auth": "required"} fetch(u, { credentials: "same-origin" }) existingSecret: "db-creds""#,
    "Reset your password: https://example.com/reset?id=1 or choose a Password: 8-20 characters",
    "postgres://<user>:<password>@host:5432/db <a href=/reset-password>Reset</a> http://localhost:5173/@vite/client",
    "SORT_KEY=name PUBLIC_KEY=Ab3dEf6hIj9kLm2nOp5q docker run -u 1000:1000 --token file.txt [\"DB_PASSWORD\", \"S3_BUCKET\"]",
];

#[test]
fn secrets_are_masked_once_and_nothing_else_changes() {
    let policy = policy(json!({}));
    for (template, secret) in secrets() {
        let masked = policy.mask(&template.replace("{}", &secret)).into_owned();
        assert_eq!(masked, template.replace("{}", "***"));
        assert_eq!(policy.mask(&masked), masked);
    }
    let header_in_prose = format!(
        "A key file has '{}' and\n'{}'. It begins with {0} and then has lines. See?",
        pem("BEGIN"),
        pem("END")
    );
    for text in HARMLESS.iter().copied().chain([header_in_prose.as_str()]) {
        assert_eq!(policy.mask(text), text);
    }
}

#[tokio::test]
async fn a_live_stream_masks_them_alike_character_by_character() {
    let world = World::new(policy(json!({})));
    for (template, secret) in secrets() {
        let reply = world
            .answered(Chat.stream(pieces(&template.replace("{}", &secret), 1)))
            .await;
        assert!(reply.was_live);
        assert_eq!(reply.text(), template.replace("{}", "***"));
    }
    for text in HARMLESS {
        let answer = Chat.stream(pieces(text, 1));
        assert_eq!(world.answered(answer.clone()).await.body, answer.raw());
    }
}

#[tokio::test]
async fn personal_data_and_own_patterns() {
    let patterns = [r"\bTCK-\d{8}\b", "BEGIN.*?END", "'[^']*'", "z*"]
        .map(|regex| json!({"name": "own", "regex": regex}));
    let world = World::new(policy(
        json!({"redaction": {"pii": ["email", "iban", "card", "phone"], "patterns": patterns}}),
    ));
    for (text, masked) in [
        ("mail anna.b+x@example.co.uk.", "mail ***."),
        (r"to:\nanna@example.org", r"to:\n***"),
        ("pay DE89 3704 0044 0532 0130 00 EUR", "pay *** EUR"),
        (
            "GB82WEST12345698765432, not GB82WEST12345698765431",
            "***, not GB82WEST12345698765431",
        ),
        ("card 4111-1111-1111-1111 123", "card *** 123"),
        (
            "order 4111 1111 1111 1112 and 0.4111111111111111",
            "order 4111 1111 1111 1112 and 0.4111111111111111",
        ),
        (
            "call +49 (0)341 4784211, or 0341 4784211",
            "call ***, or 0341 4784211",
        ),
        (
            "on 2026-12-25 at 10:30 +01:00, 5+12345678",
            "on 2026-12-25 at 10:30 +01:00, 5+12345678",
        ),
        ("件TCK-20260042、TCK-202600421", "件***、TCK-202600421"),
        (
            r#"{"card": 4111111111111111, "n": 1.5e+12345678}"#,
            r#"{"card": "***", "n": 1.5e+12345678}"#,
        ),
        (
            r#""{\"card\":4111111111111111}""#,
            r#""{\"card\":\"***\"}""#,
        ),
        (
            "+49 341 / 478 42 11 U+2293-2294\n+2024-01-15 fix",
            "*** U+2293-2294\n+2024-01-15 fix",
        ),
        (
            "logo@2x.png git@example.org:a/b /web/20170809091249/",
            "logo@2x.png git@example.org:a/b /web/20170809091249/",
        ),
        ("BEGIN a END b END", "*** b END"),
        ("'a' and 'b' buzz", "*** and *** bu***"),
    ] {
        assert_eq!(world.policy.mask(text), masked);
        assert_eq!(
            world.answered(Chat.stream(pieces(text, 1))).await.text(),
            masked
        );
    }
}

#[tokio::test]
async fn an_edit_changes_its_span_and_no_other_byte() {
    let world = World::new(policy(json!({})));
    let spelled = |secret: &str| {
        format!(
            r#"{{ "z":1.10, "messages":[{{"content":"Gr\u00fc\ud83d\ude00 \ud83d \/ {secret}\n","role":"user"}}]}}"#
        )
    };
    world.provider.says([Chat.whole("ok")]);
    let request = post("/chat/completions", spelled(&key().replace('Q', r"\u0051")));
    assert_eq!(world.send(request).await.status, 200);
    let call = &world.provider.calls()[0];
    assert_eq!(call.body, spelled(MASKED_KEY));
    assert_eq!(
        call.head.headers["content-length"],
        call.body.len().to_string()
    );
}

/// In these requests `MASK` marks text, and `KEEP` what must reach the provider as it is.
fn requests() -> Vec<(&'static str, Value)> {
    let (mask, keep) = ("MASK", "KEEP");
    vec![
        (
            "/v1/chat/completions",
            json!({
                "model": keep, "prediction": {"type": "content", "content": mask}, "stop": [mask], "metadata": {"order_id": mask},
                "tools": [{"type": "function", "function": {"description": mask,
                    "parameters": {"properties": {"status": {"default": mask}, "Type": {}, "Data": {}}}}}],
                "unheard_of": [{"x": mask, "Type": "a", "data": mask}],
                "messages": [
                    {"role": "system", "content": mask},
                    {"role": "user", "content": [{"type": "text", "text": mask}, {"type": "image_url", "image_url": {"url": keep}},
                        {"type": "file", "file": {"filename": mask, "file_data": keep}}, {"type": "novel", "data": mask}]},
                    {"role": "assistant", "refusal": mask, "reasoning_content": mask, "tool_calls": [{"function": {"arguments": keep}}],
                        "reasoning_details": [{"text": keep, "signature": "c2ln"}, {"summary": mask}, {"type": "reasoning.encrypted", "data": keep}]},
                    {"role": "tool", "content": {"id": mask, "headers": [mask]}},
                    {"role": "tool", "content": [{"type": "account", "api_key": mask}, {"type": "document_url", "document_url": keep}]},
                ],
            }),
        ),
        (
            "/v1/completions",
            json!({"prompt": [mask, mask], "suffix": mask}),
        ),
        (
            "/v1/responses",
            json!({
                "instructions": mask, "prompt": {"id": keep, "variables": {"id": mask, "b": {"type": "input_text", "text": mask}}},
                "tools": [{"type": "mcp", "server_url": keep, "authorization": keep, "headers": {"a": keep}, "server_description": mask},
                    {"type": "shell", "environment": {"network_policy": {"domain_secrets": [{"value": keep}]}}}],
                "input": [{"role": "user", "content": [{"type": "input_text", "text": mask}, {"type": "input_image", "image_url": keep}]},
                    {"type": "function_call", "arguments": keep}, {"type": "function_call_output", "output": mask},
                    {"type": "reasoning", "summary": [{"text": mask}], "encrypted_content": keep},
                    {"type": "mcp_call", "arguments": keep, "output": mask}, {"type": "image_generation_call", "result": keep},
                    {"type": "code_interpreter_call", "outputs": [{"type": "image", "url": keep}, {"type": "logs", "logs": mask}]},
                    {"type": "file_search_call", "results": [{"attributes": {"account_id": mask}}]},
                    {"type": "novel_item", "payload": {"note": mask}}],
            }),
        ),
        ("/v1/responses/input_tokens", json!({"input": mask})),
        (
            "/v1/messages/count_tokens",
            json!({
                "system": [{"type": "text", "text": mask}], "mcp_servers": [{"authorization_token": keep}],
                "messages": [{"role": "user", "content": [
                    {"type": "thinking", "thinking": keep, "signature": "c2ln"}, {"type": "thinking", "thinking": mask},
                    {"type": "redacted_thinking", "data": keep}, {"type": "tool_use", "input": {"a": keep}},
                    {"type": "tool_result", "content": [{"type": "text", "text": mask}, {"type": "image", "source": {"type": "url", "url": keep}}]},
                    {"type": "document", "title": mask, "source": {"type": "text", "media_type": "text/plain", "data": mask}},
                    {"type": "document", "source": {"type": "base64", "data": keep}}]}],
            }),
        ),
        (
            "/v1/projects/p/locations/l/publishers/google/models/m:countTokens",
            json!({"generateContentRequest": {
                "system_instruction": {"parts": {"text": mask}},
                "contents": [{"parts": [{"text": mask, "thoughtSignature": keep}, {"inlineData": {"data": keep}},
                    {"text": keep, "thought": true, "thoughtSignature": "c2ln"}, {"functionCall": {"args": {"a": keep}}},
                    {"function_response": {"response": {"signature": [mask], mask: 1}}}, {"fileData": {"fileUri": keep, "displayName": mask}}]}],
                "labels": {"team_id": mask}, "tools": [{"exaAiSearch": {"apiKey": keep}}],
            }}),
        ),
        (
            "/api/chat",
            json!({"MESSAGES": [{"role": "user", "Content": mask, "thinking": mask, "images": [keep]}]}),
        ),
        (
            "/api/generate",
            json!({"prompt": mask, "system": mask, "template": mask, "images": [keep]}),
        ),
    ]
}

#[tokio::test]
async fn every_text_of_a_prompt_is_masked_and_what_is_opaque_stays() {
    let world = World::new(policy(json!({})));
    for (path, request) in requests() {
        let request = request.to_string().replace("KEEP", &key());
        world.provider.says([Answer::json("{}").status(418)]);
        assert_eq!(
            world
                .send(post(path, request.replace("MASK", &key())))
                .await
                .status,
            418,
            "{path}"
        );
        assert_eq!(
            world.provider.calls()[0].body,
            request.replace("MASK", MASKED_KEY),
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_password_is_masked_by_its_key_where_json_is_not_in_a_string() {
    let world = World::new(policy(judges("block", "off")));
    let login = |password: &str| json!({"user": "anna", "dbPassword": password, "errors": {"password": ["is short"]}, "note": PROSE});
    let result = |password| json!({"contents": [{"parts": [{"functionResponse": {"response": login(password)}}]}]});
    let password = token(12, 3);

    world
        .provider
        .says([Answer::json(login(&password)).status(422)]);
    let refused = world
        .send(post("/m:generateContent", result(&password).to_string()))
        .await;
    assert_eq!(
        (world.provider.calls()[0].json(), refused.documents()),
        (result("***"), vec![login("***")])
    );

    for format in Format::ALL.into_iter().filter(|format| format.has_tools()) {
        let answer = format.whole(Said::tool("", "save", login(&password)));
        world.provider.says([answer.clone()]);
        world.judge.says([ruling(&[])]);
        let reply = world
            .send(
                format
                    .ask("Hi", false)
                    .context(further(&[]).as_tool_step(["search"])),
            )
            .await;
        assert!(
            reply.body == answer.raw() && !shows(&password, &world.judge.calls()[0].body),
            "{format:?}"
        );
    }
}

#[tokio::test]
async fn an_errors_headers_are_masked_too() {
    let world = World::new(policy(json!({})));
    let cookie = format!("token={}", token(30, 2));
    let error = Answer::json("{}")
        .status(401)
        .header("www-authenticate", &format!("bad {}", key()));
    let reply = world.answered(error.header("set-cookie", &cookie)).await;
    assert_eq!(
        reply.header("www-authenticate"),
        Some(&*format!("bad {MASKED_KEY}"))
    );
    assert_eq!(reply.header("set-cookie"), Some(&*cookie));
    assert_eq!(world.trail(), ["answer secret-redaction redacted"]);
}
