//! Which requests are really meant for the console, and which come from its own pages.

use std::net::{IpAddr, SocketAddr};

use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue};
use url::Url;

pub(super) struct Origins {
    address: SocketAddr,
    /// In lower case.
    names: Vec<String>,
    /// The scheme, host and port of `--public-url`.
    public: Option<String>,
}

impl Origins {
    /// `listen` is as the operator wrote it.
    pub(super) fn new(
        listen: &str,
        address: SocketAddr,
        public_url: Option<&str>,
    ) -> Result<Self, String> {
        let mut names = vec!["localhost".to_owned()];
        if let Some((host, _)) = listen.rsplit_once(':') {
            names.push(host.to_lowercase());
        }
        let mut public = None;
        if let Some(written) = public_url {
            let Some(url) = Url::parse(written).ok().filter(is_bare_origin) else {
                return Err("--public-url takes a scheme, a host and perhaps a port, but no path, as in https://guardrails.example.com".to_owned());
            };
            names.push(url.host_str().unwrap_or_default().to_owned());
            public = Some(url.origin().ascii_serialization());
        }
        Ok(Self {
            address,
            names,
            public,
        })
    }

    /// Where a browser finds the console, without a `/` at the end.
    pub(super) fn url(&self) -> String {
        match &self.public {
            Some(public) => public.clone(),
            None if self.address.ip().is_unspecified() => {
                format!("http://localhost:{}", self.address.port())
            }
            None => format!("http://{}", self.address),
        }
    }

    pub(super) fn is_https(&self) -> bool {
        self.public
            .as_ref()
            .is_some_and(|url| url.starts_with("https:"))
    }

    /// Another site can point its own name at our address, and its scripts could then read our pages. It cannot do so
    /// with an IP address. The port is free, since tunnels and containers change it.
    pub(super) fn knows_host(&self, headers: &HeaderMap) -> bool {
        let Some(Ok(authority)) = headers
            .get(HOST)
            .map(|it| Authority::try_from(it.as_bytes()))
        else {
            return false;
        };
        let host = authority.host().to_lowercase();
        if self.names.contains(&host) {
            return true;
        }
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        ip.is_ok_and(|ip| ip.is_loopback() || !self.address.ip().is_loopback())
    }

    /// Whether the browser says that another site, or another port of this host, sent the request.
    pub(super) fn is_foreign(&self, headers: &HeaderMap) -> bool {
        let site = headers.get("sec-fetch-site");
        if site.is_some_and(|site| site != "same-origin" && site != "none") {
            return true;
        }
        let Some(origin) = headers.get(ORIGIN) else {
            return false;
        };
        let host = headers.get(HOST).map(HeaderValue::as_bytes);
        let is_direct = origin.as_bytes().strip_prefix(b"http://") == host;
        let is_public = self.public.as_ref().is_some_and(|public| origin == public);
        !is_direct && !is_public
    }
}

fn is_bare_origin(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.as_str() == url.origin().ascii_serialization() + "/"
}
