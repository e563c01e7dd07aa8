//! Screening a plain text, with no HTTP around it.

use std::sync::Arc;

use super::plan::Plan;
use crate::check::{Phase, Work};
use crate::context::ProviderCallContext;
use crate::finding::Finding;
use crate::policy::{CallPolicy, Policy};
use crate::rejection::Rejection;
use crate::text::Role;
use crate::transcript::Transcript;
use crate::verdict::{Hint, Stage};
use crate::wire::Event;

/// The text as a user's turn, or as a finished answer.
pub(crate) fn transcript_of(stage: Stage, text: &str) -> Box<Transcript> {
    let role = if stage == Stage::Prompt {
        Role::User
    } else {
        Role::Assistant
    };
    Transcript::of(Event::of_text(role, text))
}

impl Policy {
    /// Runs the term lists of a call on a plain text: a user's turn at [`Stage::Prompt`], or else a
    /// finished answer.
    ///
    /// The result is the hints of the lists that only report. The text is searched as it is given,
    /// so [`mask`](Self::mask) it first if it may hold secrets. Nothing is audited.
    ///
    /// ```
    /// # #[cfg(feature = "toml")] {
    /// use tower_guardrails::{Policy, ProviderCallContext, Stage};
    ///
    /// let policy = Policy::from_toml(r#"
    ///     configurations = [{ uid = 1 }]
    ///     term_lists = [{ name = "Brand", configurations = [1], forbidden = ["cheap"] }]
    /// "#).unwrap();
    /// let context = ProviderCallContext::new().with_configuration(1);
    ///
    /// assert!(policy.check_terms(&context, Stage::Answer, "cheaper").is_ok());
    /// let rejection = policy.check_terms(&context, Stage::Answer, "ch**ea**p").unwrap_err();
    /// assert_eq!(rejection.terms(), ["cheap"]);
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The rejection that the layers would give. Since nobody can be asked again here, `retry`
    /// blocks an answer.
    pub fn check_terms(
        &self,
        context: &ProviderCallContext,
        stage: Stage,
        text: &str,
    ) -> Result<Vec<Hint>, Rejection> {
        let policy = Arc::new(CallPolicy::new(self.snapshot(), Some(context.clone()))?);
        let checks = Plan::terms().checks(&policy, stage);
        let transcript = transcript_of(stage, text);
        let mut findings = Vec::new();
        for check in checks
            .list
            .iter()
            .filter(|check| check.phase() == Phase::Terms)
        {
            match check.run(&checks.cx, &transcript) {
                Work::Done(checked) => findings.extend(checked.findings),
                Work::Pending(_) => findings.push(check.not_checked(&checks.cx, "needs a runtime")),
            }
        }
        match Rejection::from_findings(stage, &findings) {
            Some(rejection) => Err(rejection),
            None => Ok(findings.iter().map(Finding::for_caller).collect()),
        }
    }
}
