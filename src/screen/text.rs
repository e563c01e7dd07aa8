//! The term lists alone, on a plain text and without a runtime.

use std::sync::Arc;

use super::plan::Plan;
use super::whole::run_at_once;
use crate::check::Phase;
use crate::context::ProviderCallContext;
use crate::finding::Finding;
use crate::policy::{CallPolicy, Policy};
use crate::rejection::Rejection;
use crate::text::{Role, Text};
use crate::transcript::Transcript;
use crate::verdict::{Hint, Stage};

impl Policy {
    /// Runs the term lists of a call on a plain text: a user's turn at [`Stage::Prompt`], or else a
    /// finished answer.
    ///
    /// The result is the hints of the lists that only report. The text is searched as it is given,
    /// so [`mask`](Self::mask) it first if it may hold secrets. Nothing is audited. A
    /// [`Screening`](crate::Screening) runs all checks.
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
        let transcript = Transcript::of_texts(stage, vec![Text::new(Role::User, text)]);
        let findings = run_at_once(&checks, &[Phase::Terms], transcript).findings;
        match Rejection::from_findings(stage, &findings) {
            Some(rejection) => Err(rejection),
            None => Ok(findings.iter().map(Finding::for_caller).collect()),
        }
    }
}
