//! Listens on an address, and accepts connections.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tower::BoxError;

const BACKLOG: u32 = 4096;
/// The limit of open files takes a moment to ease.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The value of `--listen` or `--admin-listen`.
#[derive(Clone, Copy)]
pub(super) struct Address {
    flag: &'static str,
    pub(super) resolved: SocketAddr,
}

impl Address {
    pub(super) async fn resolve(flag: &'static str, written: &str) -> Result<Self, BoxError> {
        if let Ok(mut all) = tokio::net::lookup_host(written).await
            && let Some(resolved) = all.next()
        {
            return Ok(Self { flag, resolved });
        }
        Err(format!("{flag} {written:?} is no address; {}", advice(written)).into())
    }

    pub(super) fn bind(self) -> Result<Listener, BoxError> {
        let Self { flag, resolved } = self;
        let error = match listen(resolved) {
            Ok(socket) => {
                return Ok(Listener {
                    socket,
                    last_warning: None,
                });
            }
            Err(error) => error,
        };
        let why = match error.kind() {
            ErrorKind::AddrInUse => {
                "the port is in use; choose another, or stop what listens there".to_owned()
            }
            ErrorKind::AddrNotAvailable => {
                "this machine has no such address; 0.0.0.0 stands for all that it has".to_owned()
            }
            ErrorKind::PermissionDenied => {
                "this user may not open the port; choose one from 1024 on".to_owned()
            }
            _ => error.to_string(),
        };
        Err(format!("{flag}: cannot listen on {resolved}: {why}").into())
    }
}

fn advice(written: &str) -> String {
    if let Ok(port) = written.trim_start_matches(':').parse::<u16>() {
        return format!(
            "write 127.0.0.1:{port} for this machine alone, or 0.0.0.0:{port} for the network"
        );
    }
    if written.starts_with("https://") {
        return "write a host and a port, like 127.0.0.1:8443; TLS comes with --tls-cert and --tls-key".to_owned();
    }
    if written.contains('/') {
        return "leave out http:// and any path, as in 127.0.0.1:8080".to_owned();
    }
    match written.rsplit_once(':') {
        Some((_, port)) if port.parse::<u16>().is_ok() => {
            "its host is unknown; write it like 127.0.0.1:8080 or [::1]:8080".to_owned()
        }
        _ => "it needs a port from 0 to 65535, as in 127.0.0.1:8080".to_owned(),
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
    };
    socket.set_reuseaddr(cfg!(unix))?;
    // Linux would queue megabytes for a slow caller, and report no progress until a third of them were read. Accepted
    // sockets inherit the limit. Without it, a slow caller is only taken for a stalled one sooner.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_notsent_lowat(128 << 10);
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(super) struct Listener {
    socket: TcpListener,
    last_warning: Option<Instant>,
}

impl Listener {
    pub(super) fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    pub(super) async fn accept(&mut self) -> TcpStream {
        loop {
            match self.socket.accept().await {
                Ok((stream, _)) => {
                    // This fails only if the caller is gone, which the first read tells too.
                    let _ = stream.set_nodelay(true);
                    return stream;
                }
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if self
                        .last_warning
                        .is_none_or(|last| last.elapsed() > WARNING_INTERVAL)
                    {
                        tracing::warn!(%error, "connections cannot be accepted");
                        self.last_warning = Some(Instant::now());
                    }
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}
