//! Listens on an address, and accepts connections.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tower::BoxError;

const BACKLOG: u32 = 4096;

pub(super) async fn bind(address: &str) -> Result<TcpListener, BoxError> {
    let resolved = tokio::net::lookup_host(address).await;
    let Ok(Some(resolved)) = resolved.map(|mut all| all.next()) else {
        return Err(format!("{address:?} is no address; write it like 127.0.0.1:8080").into());
    };
    listen(resolved).map_err(|error| format!("cannot listen on {address}: {error}").into())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
    };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(super) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match try_accept(listener).await {
            Ok(stream) => return stream,
            Err(error) => {
                // Mostly the limit of open files, which takes a moment to ease.
                tracing::warn!(%error, "a connection was not accepted");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn try_accept(listener: &TcpListener) -> io::Result<TcpStream> {
    let (stream, _) = listener.accept().await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
