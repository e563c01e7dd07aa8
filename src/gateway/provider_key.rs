//! The key that the gateway sends to a provider in place of its caller's.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use memchr::memmem;

use crate::body::GuardBody;
use crate::finding::id;
use crate::io::headers::body_changed;
use crate::policy::{CallPolicy, PolicyError, Snapshot};
use crate::rejection::{Rejection, RejectionCode};
use crate::secrets::MASK;
use crate::verdict::Stage;
use crate::wire::Unreadable;

/// The largest error that is searched for the key. A larger one is not passed on.
const MAX_ERROR_BYTES: usize = 1 << 20;
/// Local servers take any word for a key, such as `ollama`. It is no secret, and masking it would garble their errors.
const MIN_SECRET_BYTES: usize = 12;

/// In the extensions of a caller's request: where its provider expects the key, should no dialect screen it.
#[derive(Clone)]
pub(super) struct PassedKeyHeader(pub(super) HeaderName);

/// A secret, so it has no `Debug`.
pub(super) struct ProviderKey(String);

impl ProviderKey {
    /// Adds the key of the call's provider to `headers`, if it has one and the call is a known caller's.
    pub(super) fn attach(
        call: &CallPolicy,
        usual_header: impl FnOnce() -> HeaderName,
        headers: &mut HeaderMap,
    ) -> Result<Option<Self>, Rejection> {
        // A call that was let in just before the policy got its first callers has no id.
        if call.model().callers.is_empty() || call.context.caller_id().is_none() {
            return Ok(None);
        }
        let Some(provider) = call.provider() else {
            return Ok(None);
        };
        let Some(variable) = &provider.api_key_env else {
            return Ok(None);
        };
        let key = Self::read(variable).map_err(|_| no_key())?;
        let name = match &provider.key_header {
            Some(name) => HeaderName::try_from(name.trim()).map_err(|_| no_key())?,
            None => usual_header(),
        };
        let scheme = if name == AUTHORIZATION { "Bearer " } else { "" };
        let mut value = HeaderValue::try_from([scheme, &key.0].concat()).map_err(|_| no_key())?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(Some(key))
    }

    /// Whether a response of this status may quote the key, as providers do when they refuse one.
    pub(super) fn may_be_quoted(&self, status: StatusCode) -> bool {
        self.0.len() >= MIN_SECRET_BYTES && (status.is_client_error() || status.is_server_error())
    }

    /// Masks the key, whatever its format, in a response whose body is decoded.
    pub(super) async fn mask_in(
        &self,
        response: Response<GuardBody>,
    ) -> Result<Response<GuardBody>, Unreadable> {
        let (mut head, body) = response.into_parts();
        for value in head.headers.values_mut() {
            if let Some(masked) = self.masked(value.as_bytes()) {
                *value = masked.try_into().unwrap_or(HeaderValue::from_static(MASK));
            }
        }
        let mut body = match Limited::new(body, MAX_ERROR_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<http_body_util::LengthLimitError>() => {
                return Err(Unreadable::TooLarge);
            }
            Err(_) => return Err(Unreadable::Broken),
        };
        if let Some(masked) = self.masked(&body) {
            body = Bytes::from(masked);
            body_changed(&mut head.headers, Some(body.len()));
        }
        Ok(Response::from_parts(head, body.into()))
    }

    /// `None` if the key is not in the text.
    fn masked(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut masked = Vec::new();
        let mut copied = 0;
        for start in memmem::find_iter(text, &self.0) {
            masked.extend_from_slice(&text[copied..start]);
            masked.extend_from_slice(MASK.as_bytes());
            copied = start + self.0.len();
        }
        if copied == 0 {
            return None;
        }
        masked.extend_from_slice(&text[copied..]);
        Some(masked)
    }

    /// The error finishes a sentence about the variable.
    fn read(variable: &str) -> Result<Self, &'static str> {
        let value = std::env::var_os(variable).ok_or("is not set")?;
        let value = value.to_string_lossy();
        // A key that comes from a file often ends in a line break.
        let key = value.trim();
        if key.is_empty() {
            return Err("is empty");
        }
        if !key.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err("holds a character that no header can carry");
        }
        Ok(Self(key.to_owned()))
    }
}

/// Refuses a policy in which a caller can reach a provider whose key is not to be had.
pub(super) fn check_all(snapshot: &Snapshot) -> Result<(), PolicyError> {
    let model = snapshot.model();
    let callers = model.callers.iter();
    let in_use: BTreeSet<i64> = callers
        .filter_map(|it| model.own_uid(&it.context()))
        .collect();
    let mut reachable = BTreeSet::new();
    for own in &model.configurations {
        if own.enabled && in_use.contains(&own.uid) {
            if let Some(name) = &own.provider {
                reachable.insert(name);
            }
            reachable.extend(own.routes.iter().map(|route| &route.provider));
        }
    }
    for (name, provider) in &model.providers {
        if reachable.contains(name)
            && let Some(variable) = &provider.api_key_env
            && let Err(why) = ProviderKey::read(variable)
        {
            let message = format!(
                "callers use the provider {name:?}, but the variable {variable} {why}; start the gateway with the provider's key in it"
            );
            return Err(snapshot.error_at(&[&"providers", name, &"api_key_env"], message));
        }
    }
    Ok(())
}

fn no_key() -> Rejection {
    Rejection::plain(
        RejectionCode::NotChecked,
        StatusCode::BAD_GATEWAY,
        Stage::Prompt,
        id::PIPELINE,
        "The gateway has no key for the call's provider.",
    )
}
