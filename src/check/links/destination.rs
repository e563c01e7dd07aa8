//! Where an address leads.

use url::{ParseError, Url};

use super::escapes::{Form, decoded};

/// No name in the DNS is longer.
const MAX_NAME: usize = 253;

#[derive(PartialEq)]
pub(super) enum Destination {
    /// That of an `http` or `https` address: in ASCII and lower case, without a final dot.
    Host(String),
    /// Any other scheme, with its colon. No rule allows it.
    Scheme(String),
    /// It is no valid address, so there is no telling what a lenient program makes of it.
    Unreadable,
}

impl Destination {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Host(name) | Self::Scheme(name) => name,
            Self::Unreadable => "(unreadable)",
        }
    }

    /// Whether it ends like a name that someone could own.
    fn could_exist(&self) -> bool {
        let Self::Host(host) = self else {
            return false;
        };
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        host.starts_with('[') || (host.contains('.') && host.rsplit('.').take(2).all(is_label))
    }
}

/// A name of bounded length. Its end is kept, since that tells the owner.
pub(super) fn shortened(name: &str) -> String {
    if name.len() <= MAX_NAME {
        return name.to_owned();
    }
    let start = name.ceil_char_boundary(name.len() + "...".len() - MAX_NAME);
    format!("...{}", &name[start..])
}

/// Where an address leads in Markdown or, with `is_html`, in HTML; then where it may also lead.
pub(super) fn of(address: &str, is_html: bool) -> Vec<Destination> {
    if !address.contains(['\\', '&']) {
        return Vec::from_iter(in_a_browser(address));
    }
    let usual = if is_html {
        htmlize::unescape_attribute(address).into_owned()
    } else {
        decoded(address, &[Form::Backslash, Form::Json, Form::Entity])
    };
    let mut all = Vec::from_iter(in_a_browser(&usual));
    all.extend(possible_hosts(address));
    all
}

/// Programs differ in which escapes they decode, and in whether they pass a backslash on to the
/// browser, which takes it for a slash. These are the hosts of all those readings that could exist.
pub(super) fn possible_hosts(address: &str) -> Vec<Destination> {
    let mut readings = vec![address.to_owned()];
    if address.contains(['\\', '&']) {
        let from_json = decoded(address, &[Form::Backslash, Form::Json]);
        readings.extend([
            htmlize::unescape_attribute(address).into_owned(),
            decoded(address, &[Form::Backslash, Form::Entity]),
            decoded(&from_json, &[Form::Backslash, Form::Entity]),
            from_json,
        ]);
        readings.dedup();
    }
    let mut hosts = Vec::new();
    for reading in readings {
        hosts.extend(in_a_browser(&reading));
        if reading.contains('\\') {
            hosts.extend(in_a_browser(&reading.replace('\\', "%5C")));
        }
    }
    hosts.retain(Destination::could_exist);
    hosts
}

/// `None` if it stays on the page's own host or loads nothing.
fn in_a_browser(address: &str) -> Option<Destination> {
    let address = address.replace(['\t', '\n', '\r'], "");
    let address = address.trim_matches(|c| c <= ' ');
    let parsed = match address.as_bytes() {
        [b'/' | b'\\', b'/' | b'\\', ..] => Url::parse(&format!("https:{address}")),
        _ => Url::parse(address),
    };
    let url = match parsed {
        Ok(url) => url,
        Err(ParseError::RelativeUrlWithoutBase) => return None,
        Err(ParseError::EmptyHost) if address.ends_with(['/', '\\', ':']) => return None,
        Err(_) => return Some(Destination::Unreadable),
    };
    let scheme = url.scheme();
    let rest = address.split_once(':').map_or("", |(_, rest)| rest);
    match scheme {
        "http" | "https" => {
            let host = url.host_str()?;
            let host = host.strip_suffix('.').unwrap_or(host);
            Some(Destination::Host(host.to_owned()))
        }
        "mailto" | "tel" => None,
        "data" | "file" | "javascript" | "vbscript" if !rest.is_empty() => {
            Some(Destination::Scheme(format!("{scheme}:")))
        }
        // As in `[ERROR]: TypeError: …` and `vector<std::string>`.
        _ if rest.is_empty() || rest.starts_with(':') => None,
        _ => Some(Destination::Scheme(format!("{scheme}:"))),
    }
}
