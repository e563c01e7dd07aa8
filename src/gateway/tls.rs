//! The listener's certificate, which follows its files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{Error, ServerConfig};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tower::BoxError;

use super::caller_stream::CallerStream;
use super::file_stamps::FileStamps;
use crate::io::https::crypto_provider;
use crate::meter;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(400);
/// Far above any chain of certificates.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The values of `--tls-cert` and `--tls-key`.
#[derive(Clone)]
pub(crate) struct TlsFiles {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
}

/// The files are followed until the last clone is dropped.
#[derive(Clone)]
pub(super) struct Tls(Arc<ArcSwap<ServerConfig>>);

impl Tls {
    pub(super) fn start(files: TlsFiles) -> Result<Self, BoxError> {
        let stamps = files.stamps();
        let config = Arc::new(ArcSwap::from_pointee(files.load()?));
        let followed = Arc::downgrade(&config);
        std::thread::Builder::new()
            .name("certificate".to_owned())
            .spawn(move || follow(&files, stamps, &followed))?;
        Ok(Self(config))
    }

    /// `None` if the handshake fails or stalls.
    pub(super) async fn accept(&self, stream: CallerStream) -> Option<TlsStream<CallerStream>> {
        let handshake = TlsAcceptor::from(self.0.load_full()).accept(stream);
        let accepted = timeout(HANDSHAKE_TIMEOUT, handshake).await.ok()?;
        accepted
            .inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed"))
            .ok()
    }
}

fn follow(files: &TlsFiles, mut applied: FileStamps, config: &Weak<ArcSwap<ServerConfig>>) {
    let mut previous = applied.clone();
    let mut last_error = None;
    loop {
        std::thread::sleep(POLL);
        let Some(config) = config.upgrade() else {
            return;
        };
        let current = files.stamps();
        // A renewal writes two files, so a change is taken once it has stood for one poll.
        if current != applied && current == previous {
            match files.load() {
                Ok(renewed) => {
                    config.store(Arc::new(renewed));
                    applied = current.clone();
                    last_error = None;
                    tracing::info!("the certificate was reloaded");
                }
                Err(error) => {
                    meter::count(meter::RELOAD_FAILURES, &[], 1);
                    if last_error.as_ref() != Some(&error) {
                        tracing::error!("the last good certificate stays in use: {error}");
                    }
                    last_error = Some(error);
                }
            }
        }
        previous = current;
    }
}

impl TlsFiles {
    fn stamps(&self) -> FileStamps {
        FileStamps::of([self.certificate.clone(), self.key.clone()])
    }

    fn load(&self) -> Result<ServerConfig, String> {
        let in_certificate =
            |why: String| format!("--tls-cert {}: {why}", self.certificate.display());
        let in_key = |why: String| format!("--tls-key {}: {why}", self.key.display());
        let chain = read_chain(&self.certificate).map_err(in_certificate)?;
        let key = read_key(&self.key).map_err(in_key)?;
        let mut config = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .map_err(|error| match error {
                Error::InconsistentKeys(_) => in_key(format!(
                    "this is not the key of the first certificate in {}",
                    self.certificate.display()
                )),
                Error::InvalidCertificate(_) => in_certificate(error.to_string()),
                _ => in_key(format!(
                    "{error}; use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"
                )),
            })?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }
}

fn read_chain(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    match chain {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        Ok(_) => Err(
            "it holds no certificate; name a PEM file with -----BEGIN CERTIFICATE-----".to_owned(),
        ),
        Err(_) => Err("its PEM text is damaged or incomplete".to_owned()),
    }
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    // The library's own errors can quote the file.
    match PrivateKeyDer::from_pem_slice(&read(path)?) {
        Ok(key) => Ok(key),
        Err(pem::Error::NoItemsFound) => Err(
            "it holds no private key; name a PEM file with one that has no passphrase".to_owned(),
        ),
        Err(_) => Err("its PEM text is damaged or incomplete, or has a passphrase".to_owned()),
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |error| format!("it cannot be read: {error}");
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err("this is no PEM file".to_owned());
    }
    std::fs::read(path).map_err(unreadable)
}
