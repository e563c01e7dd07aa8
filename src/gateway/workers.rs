//! One single-threaded runtime for each core.
//!
//! A call and its connection to the provider then stay on one thread, so that a stream's chunk wakes no other.

use std::num::NonZero;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;

use super::caller_stream::CallerStream;
use super::connection;
use super::proxy::{Proxy, ProxySettings};
use super::signals::has_begun_closing;
use super::tls::Tls;

/// A worker takes this many connections before the next gets any. Under light load, one thread that finds several
/// events each time that it wakes costs less than all of them waking for one each.
const BATCH: usize = 16;

pub(super) struct Workers {
    /// Each connection holds a clone of its worker's proxy, so the count of clones is the worker's load.
    workers: Vec<(Handle, Arc<Proxy>)>,
    /// Each connection and each tunnel holds a receiver.
    closing: watch::Sender<bool>,
    tls: Option<Tls>,
}

impl Workers {
    pub(super) fn start(settings: &ProxySettings, tls: Option<Tls>) -> std::io::Result<Self> {
        let closing = watch::Sender::new(false);
        let mut workers = Vec::new();
        for number in 0..std::thread::available_parallelism().map_or(1, NonZero::get) {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let proxy = Proxy::new(settings.clone(), closing.clone());
            workers.push((runtime.handle().clone(), Arc::new(proxy)));
            std::thread::Builder::new()
                .name(format!("worker-{number}"))
                .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        }
        Ok(Self {
            workers,
            closing,
            tls,
        })
    }

    /// Hands a connection to the first of the workers that have about the fewest.
    pub(super) fn serve(&self, stream: TcpStream) {
        let least_busy = self
            .workers
            .iter()
            .min_by_key(|(_, proxy)| Arc::strong_count(proxy) / BATCH);
        let (Some((runtime, proxy)), Ok(stream)) = (least_busy, stream.into_std()) else {
            return;
        };
        let proxy = proxy.clone();
        let closing = self.closing.subscribe();
        let tls = self.tls.clone();
        runtime.spawn(async move {
            let Ok(stream) = TcpStream::from_std(stream) else {
                return;
            };
            let stream = CallerStream::new(stream, proxy.policy().clone());
            match tls {
                // Boxed, so that a connection in clear text does not pay for this future's size.
                Some(tls) => Box::pin(serve_tls(&tls, stream, &proxy, closing)).await,
                None => {
                    connection::serve(stream, proxy.policy(), closing, |it| proxy.handle(it)).await
                }
            }
        });
    }

    /// Closes idle connections, and waits for the others to finish their calls.
    pub(super) async fn drain(self) {
        self.closing.send_replace(true);
        self.closing.closed().await;
    }
}

async fn serve_tls(
    tls: &Tls,
    stream: CallerStream,
    proxy: &Proxy,
    mut closing: watch::Receiver<bool>,
) {
    let secured = tokio::select! {
        secured = tls.accept(stream) => secured,
        () = has_begun_closing(&mut closing) => None,
    };
    if let Some(stream) = secured {
        connection::serve(stream, proxy.policy(), closing, |it| proxy.handle(it)).await;
    }
}
