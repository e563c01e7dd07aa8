//! Who is signed in. Sessions live in this process, and end with it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use cookie::{Cookie, SameSite};
use http::HeaderMap;
use http::header::COOKIE;

use crate::lock::lock;
use crate::policy::{Reviewer, Snapshot, key_digest};
use crate::random;

const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// One more ends the oldest.
const MAX_SESSIONS: usize = 10_000;

/// The person behind a request.
#[derive(Clone)]
pub(super) struct Visitor {
    /// `None` for somebody who came by the printed link.
    pub(super) name: Option<String>,
    /// Every form of theirs carries it, and no other site can know it.
    pub(super) form_token: String,
}

struct Session {
    /// As the policy has it for the reviewer. `None` for somebody who came by the printed link.
    key_sha256: Option<String>,
    form_token: String,
    began: Instant,
}

/// Tokens are kept and compared as digests, so the time that a comparison takes tells nothing.
pub(super) struct Sessions {
    cookie_name: String,
    is_https: bool,
    link_digest: Option<String>,
    by_digest: Mutex<HashMap<String, Session>>,
}

impl Sessions {
    pub(super) fn new(port: u16, is_https: bool, link_token: Option<&str>) -> Self {
        // Browsers share cookies among a host's ports. The prefix keeps other hosts of the domain from setting ours.
        let prefix = if is_https { "__Host-" } else { "" };
        Self {
            cookie_name: format!("{prefix}guardrails-{port}"),
            is_https,
            link_digest: link_token.map(digest),
            by_digest: Mutex::default(),
        }
    }

    pub(super) fn is_link_token(&self, token: &str) -> bool {
        self.link_digest == Some(digest(token))
    }

    pub(super) fn has_link(&self) -> bool {
        self.link_digest.is_some()
    }

    /// Begins a session, and gives its `Set-Cookie` header.
    pub(super) fn begin(&self, reviewer: Option<&Reviewer>) -> Result<String, getrandom::Error> {
        let token = random::token()?;
        let session = Session {
            key_sha256: reviewer.map(|reviewer| reviewer.key_sha256.clone()),
            form_token: random::token()?,
            began: Instant::now(),
        };
        let mut sessions = lock(&self.by_digest);
        if sessions.len() >= MAX_SESSIONS
            && let Some(oldest) = sessions.values().map(|it| it.began).min()
        {
            sessions.retain(|_, session| session.began > oldest);
        }
        sessions.insert(digest(&token), session);
        Ok(self.cookie(token).to_string())
    }

    /// Ends the request's session, and gives the `Set-Cookie` header that deletes its cookie.
    pub(super) fn end(&self, headers: &HeaderMap) -> String {
        for digest in self.presented(headers) {
            lock(&self.by_digest).remove(&digest);
        }
        let mut cookie = self.cookie(String::new());
        cookie.make_removal();
        cookie.to_string()
    }

    /// A session holds only while the policy still has its key, or still has no reviewers.
    pub(super) fn visitor(&self, headers: &HeaderMap, policy: &Snapshot) -> Option<Visitor> {
        let sessions = lock(&self.by_digest);
        let session = self
            .presented(headers)
            .iter()
            .find_map(|it| sessions.get(it))?;
        if session.began.elapsed() > LIFETIME {
            return None;
        }
        let reviewers = &policy.model().reviewers;
        let name = match &session.key_sha256 {
            Some(key) => Some(
                reviewers
                    .iter()
                    .find(|it| it.key_sha256 == *key)?
                    .name
                    .clone(),
            ),
            None if reviewers.is_empty() => None,
            None => return None,
        };
        Some(Visitor {
            name,
            form_token: session.form_token.clone(),
        })
    }

    /// The digests of the request's cookies that have our name.
    fn presented(&self, headers: &HeaderMap) -> Vec<String> {
        let mut digests = Vec::new();
        for header in headers.get_all(COOKIE) {
            for cookie in Cookie::split_parse(String::from_utf8_lossy(header.as_bytes())).flatten()
            {
                if cookie.name() == self.cookie_name {
                    digests.push(digest(cookie.value()));
                }
            }
        }
        digests
    }

    fn cookie(&self, value: String) -> Cookie<'_> {
        // Under `Strict`, a link in a mail or a chat would arrive signed out.
        Cookie::build((self.cookie_name.as_str(), value))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.is_https)
            .build()
    }
}

impl Visitor {
    pub(super) fn has_form_token(&self, token: &str) -> bool {
        digest(token) == digest(&self.form_token)
    }
}

fn digest(token: &str) -> String {
    key_digest(token.as_bytes())
}
