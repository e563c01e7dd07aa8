//! A provider that answers from a script, and records what it was asked and how far it was read.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response, request};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, StreamBody};
use tower::{BoxError, Service};
use tower_guardrails::GuardBody;

#[derive(Clone)]
pub(crate) enum Step {
    Data(Bytes),
    /// Seconds.
    Pause(u64),
    Abort,
    Trailers(HeaderMap),
}

#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(&'static str, String)>,
    /// Seconds before the headers.
    pub(crate) delay: u64,
    pub(crate) steps: Vec<Step>,
    /// It is sent as a stream even if one frame holds all of it.
    was_reframed: bool,
}

impl Answer {
    pub(crate) fn new(
        content_type: &str,
        frames: impl IntoIterator<Item = impl Into<Bytes>>,
    ) -> Self {
        let steps = frames
            .into_iter()
            .map(|frame| Step::Data(frame.into()))
            .collect();
        Self {
            status: 200,
            headers: vec![("content-type", content_type.to_owned())],
            delay: 0,
            steps,
            was_reframed: false,
        }
    }

    pub(crate) fn json(body: impl ToString) -> Self {
        Self::new("application/json", [body.to_string()])
    }

    pub(crate) fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn delayed(self, delay: u64) -> Self {
        Self { delay, ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.retain(|(known, _)| *known != name);
        self.headers.push((name, value.to_owned()));
        self
    }

    /// Inserts a step after `frames` others.
    pub(crate) fn after(mut self, frames: usize, step: Step) -> Self {
        self.steps.insert(frames, step);
        self
    }

    pub(crate) fn cut_off_after(mut self, frames: usize) -> Self {
        self.steps.truncate(frames);
        self
    }

    /// The same bytes in frames of the sizes that `size` gives.
    pub(crate) fn reframed(self, mut size: impl FnMut() -> usize) -> Self {
        let mut raw = Bytes::from(self.bytes());
        let frames = std::iter::from_fn(|| {
            (!raw.is_empty()).then(|| Step::Data(raw.split_to(size().min(raw.len()))))
        });
        Self {
            steps: frames.collect(),
            was_reframed: true,
            ..self
        }
    }

    pub(crate) fn raw(&self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.steps.len() > 1
    }

    fn bytes(&self) -> Vec<u8> {
        self.steps
            .iter()
            .flat_map(|step| {
                if let Step::Data(data) = step {
                    &data[..]
                } else {
                    &[]
                }
            })
            .copied()
            .collect()
    }
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) head: request::Parts,
    pub(crate) body: String,
}

impl Call {
    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

type Script = Box<dyn FnMut(&Call) -> Answer + Send>;

#[derive(Default)]
struct State {
    script: Option<Script>,
    calls: Vec<Call>,
    frames_read: usize,
    /// Each answer under way holds a clone.
    under_way: Arc<()>,
}

#[derive(Clone, Default)]
pub(crate) struct Provider {
    state: Arc<Mutex<State>>,
}

impl Provider {
    /// Gives these answers in turn, and then the last one again. It forgets earlier calls.
    pub(crate) fn says(&self, answers: impl IntoIterator<Item = Answer>) -> Self {
        let mut answers = VecDeque::from_iter(answers);
        self.answers(move |_| {
            if answers.len() > 1 {
                answers.pop_front().unwrap()
            } else {
                answers[0].clone()
            }
        })
    }

    pub(crate) fn answers(&self, script: impl FnMut(&Call) -> Answer + Send + 'static) -> Self {
        *self.state.lock().unwrap() = State {
            script: Some(Box::new(script)),
            ..State::default()
        };
        self.clone()
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().calls.clone()
    }

    pub(crate) fn frames_read(&self) -> usize {
        self.state.lock().unwrap().frames_read
    }

    /// How many answers have been neither read to their end nor dropped.
    pub(crate) fn under_way(&self) -> usize {
        Arc::strong_count(&self.state.lock().unwrap().under_way) - 1
    }

    async fn answer(self, request: Request<GuardBody>) -> Response<GuardBody> {
        let (head, body) = request.into_parts();
        let call = Call {
            head,
            body: String::from_utf8_lossy(&body.collect().await.unwrap().to_bytes()).into_owned(),
        };
        let answer = {
            let mut state = self.state.lock().unwrap();
            state.calls.push(call.clone());
            state
                .script
                .as_mut()
                .expect("a provider without a script was called")(&call)
        };
        let alive = self.state.lock().unwrap().under_way.clone();
        pause(answer.delay).await;
        let mut response = Response::builder().status(answer.status);
        for (name, value) in &answer.headers {
            response = response.header(*name, value);
        }
        if let [Step::Data(whole)] = &answer.steps[..]
            && !answer.was_reframed
        {
            return response.body(whole.clone().into()).unwrap();
        }
        let frames = futures_util::stream::unfold(
            (answer.steps.into_iter(), self, alive),
            async |(mut steps, provider, alive)| {
                let frame = loop {
                    match steps.next()? {
                        Step::Pause(seconds) => pause(seconds).await,
                        Step::Data(data) => break Ok(Frame::data(data)),
                        Step::Trailers(trailers) => break Ok(Frame::trailers(trailers)),
                        Step::Abort => break Err(BoxError::from("the connection broke")),
                    }
                };
                provider.state.lock().unwrap().frames_read += 1;
                Some((frame, (steps, provider, alive)))
            },
        );
        response
            .body(GuardBody::new(StreamBody::new(frames)))
            .unwrap()
    }
}

async fn pause(seconds: u64) {
    if seconds > 0 {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static> Service<Request<B>>
    for Provider
{
    type Response = Response<GuardBody>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let answer = self.clone().answer(request.map(GuardBody::new));
        Box::pin(async { Ok(answer.await) })
    }
}
