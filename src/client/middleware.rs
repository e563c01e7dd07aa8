//! The guard as a middleware of reqwest-middleware.
//!
//! The rest of the chain is only borrowed, while the layers need a service that they can own. So they put their
//! requests into a channel, and the middleware's own future sends them.

use std::pin::pin;

use futures_util::future::{Either, select};
use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};
use tokio::sync::{mpsc, oneshot};
use tower::BoxError;

use super::error::ClientError;
use super::guard::ClientGuard;
use super::transport::Transport;

type Order = (Request, oneshot::Sender<Result<Response, Error>>);

const CHAIN_HAS_ENDED: &str = "a middleware cannot send a request once it has given its response";

#[async_trait::async_trait]
impl Middleware for ClientGuard {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, Error> {
        let (orders, mut inbox) = mpsc::channel(1);
        let transport = Transport::new(move |request| Box::pin(order(orders.clone(), request)));
        let mut call = pin!(self.run(request, extensions.clone(), transport));
        loop {
            let sending = pin!(send_next(&mut inbox, next.clone(), extensions));
            if let Either::Left((response, _)) = select(call.as_mut(), sending).await {
                return response.map_err(middleware_error);
            }
        }
    }
}

async fn order(orders: mpsc::Sender<Order>, request: Request) -> Result<Response, BoxError> {
    let (reply, response) = oneshot::channel();
    if orders.send((request, reply)).await.is_err() {
        return Err(CHAIN_HAS_ENDED.into());
    }
    match response.await {
        Ok(response) => Ok(response?),
        Err(_) => Err(CHAIN_HAS_ENDED.into()),
    }
}

/// Sends the layers' next request down the chain, unless they give it up meanwhile.
async fn send_next(inbox: &mut mpsc::Receiver<Order>, next: Next<'_>, extensions: &mut Extensions) {
    let Some((request, mut reply)) = inbox.recv().await else {
        // The layers will send no more, and have yet to finish the call.
        return std::future::pending().await;
    };
    let response = match select(next.run(request, extensions), pin!(reply.closed())).await {
        Either::Left((response, _)) => response,
        Either::Right(_) => return,
    };
    // This fails only if they have just given it up.
    let _ = reply.send(response);
}

/// The chain's own errors stay what they were, since retries tell by them what to repeat.
fn middleware_error(error: BoxError) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(error) => return *error,
        Err(error) => ClientError::from_boxed(error),
    };
    match error {
        ClientError::Rejected(rejection) => Error::middleware(rejection),
        ClientError::Http(error) => Error::Reqwest(error),
        other => Error::middleware(other),
    }
}
