//! A context and a report for calls whose client has no place for them.

use std::cell::RefCell;
use std::fmt;

use http::{HeaderValue, Request};
use tower::BoxError;

use crate::body::GuardBody;
use crate::call::Report;
use crate::context::ProviderCallContext;

tokio::task_local! {
    static CURRENT: Running;
}

struct Running {
    scope: CallScope,
    /// That of the last call, if there was one.
    report: RefCell<Option<Report>>,
}

/// Gives the calls that a future makes through a [`ClientGuard`](crate::ClientGuard) a context or an approval, and
/// gets their [`Report`]. It works alike with every client.
///
/// ```no_run
/// use tower_guardrails::{CallScope, ClientGuard, ProviderCallContext};
///
/// # async fn ask(guard: ClientGuard, request: reqwest::RequestBuilder) -> Result<(), tower::BoxError> {
/// let scope = CallScope::new().with_context(ProviderCallContext::new().with_configuration(2));
/// let (response, report) = scope.run(guard.send(request)).await;
/// let answer = response?.text().await?;
/// for hint in report.hints() {
///     println!("{}", hint.message());
/// }
/// # Ok(()) }
/// ```
///
/// **The request must be sent within the future.** A task that it spawns is outside the scope, and so is a stream that
/// only connects when it is first read after the future has ended. Such a call runs on the stack's own context, or
/// on the policy's default.
#[derive(Clone, Default)]
#[must_use = "a scope does nothing unless it is run"]
pub struct CallScope {
    context: Option<ProviderCallContext>,
    approval: Option<String>,
}

impl CallScope {
    /// A scope that only gets the report.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs the calls under this context.
    ///
    /// Where contexts meet, no ban is dropped, as with two [`ContextLayer`](crate::ContextLayer)s. They come in this
    /// order: outer scopes, this one, the request's extension, and the layers of the stack.
    pub fn with_context(mut self, context: ProviderCallContext) -> Self {
        self.context = joined(self.context.as_ref(), Some(context));
        self
    }

    /// Resumes a suspended call, by adding the header `x-guardrails-approval` with its
    /// [`approval_id`](crate::Rejection::approval_id). Repeat that one request in the scope: any other is refused.
    pub fn with_approval_id(mut self, id: impl Into<String>) -> Self {
        self.approval = Some(id.into());
        self
    }

    /// Gives the future's output, and the report of the last call that it made. So give each of several calls a scope
    /// of its own.
    ///
    /// The report is empty if that call was not screened, and never [complete](Report::is_complete) if it got no
    /// response or no guarded call was made. A stream's report goes on filling while the stream is read.
    pub async fn run<F: IntoFuture>(mut self, calls: F) -> (F::Output, Report) {
        if let Ok(outer) = CURRENT.try_with(|outer| outer.scope.clone()) {
            self.context = joined(outer.context.as_ref(), self.context);
            self.approval = self.approval.or(outer.approval);
        }
        let running = Running {
            scope: self,
            report: RefCell::default(),
        };
        let calls = calls.into_future();
        let (output, report) = CURRENT
            .scope(running, async {
                let output = calls.await;
                (output, CURRENT.with(|running| running.report.take()))
            })
            .await;
        if let Some(report) = &report {
            hand_over(report.clone());
        }
        (output, report.unwrap_or_else(Report::without_verdict))
    }
}

/// An approval's id releases a call, so it is left out.
impl fmt::Debug for CallScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallScope")
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}

/// Gives a request what the scope around it has, if there is one.
pub(super) fn apply(request: &mut Request<GuardBody>) -> Result<(), BoxError> {
    let Ok(scope) = CURRENT.try_with(|running| running.scope.clone()) else {
        return Ok(());
    };
    let own = request.extensions_mut().remove();
    if let Some(context) = joined(scope.context.as_ref(), own) {
        request.extensions_mut().insert(context);
    }
    if let Some(id) = scope.approval {
        let Ok(id) = HeaderValue::try_from(id) else {
            return Err("the approval's id is not a header's value".into());
        };
        request.headers_mut().insert("x-guardrails-approval", id);
    }
    Ok(())
}

/// Leaves a call's report with the scope around it.
pub(super) fn hand_over(report: Report) {
    // Outside a scope nobody wants it.
    let _ = CURRENT.try_with(|running| running.report.replace(Some(report)));
}

/// The later context, with the bans and the caller of the earlier one.
pub(super) fn joined(
    earlier: Option<&ProviderCallContext>,
    later: Option<ProviderCallContext>,
) -> Option<ProviderCallContext> {
    match (earlier, later) {
        (Some(earlier), Some(later)) => Some(later.after(earlier)),
        (earlier, None) => earlier.cloned(),
        (None, later) => later,
    }
}
