//! Runs rules on as much of a project as their outcome depends on.

use crate::plan::Nearby;
use crate::workers::HEADER_PATHS;
use crate::{Cache, ExternalTools, Project, Session, VerificationResult, interrupt};
use camino::Utf8PathBuf;
use cudaxform_engine::{Outcome, Rules};
use miette::Result;
use std::cell::LazyCell;

impl Project {
    pub fn run_rules(&self, rules: &Rules) -> Result<(Session<'_>, Outcome)> {
        let list = rules.rules.iter().any(|rule| rule.edits()).then(|| self.list_source_files());
        let listed = LazyCell::new(|| list.map_or_else(Vec::new, |list| list()));
        let sources = || listed.clone();
        if let Some(result) = self.run_rules_nearby(rules, &sources)? {
            return Ok(result);
        }
        let mut session = self.start_session(Some(rules))?;
        let outcome = self.run_to_fixed_point(rules, &mut session, &sources)?;
        Ok((session, outcome))
    }

    /// Runs [`Session::run_to_fixed_point`], and fails if clang cannot load the plugin.
    pub fn run_to_fixed_point(
        &self,
        rules: &Rules,
        session: &mut Session<'_>,
        sources: &dyn Fn() -> Vec<Utf8PathBuf>,
    ) -> Result<Outcome> {
        let outcome = session.run_to_fixed_point(rules, &self.scope, sources);
        self.workers.finish_batch()?;
        Ok(outcome?)
    }

    /// Runs [`Session::verify`], and fails if clang cannot load the plugin.
    pub fn verify(
        &self,
        rules: &Rules,
        session: &mut Session<'_>,
        outcome: &mut Outcome,
        is_partial: bool,
        tools: &dyn ExternalTools,
    ) -> Result<VerificationResult> {
        // A signal must not leave the rewritten text behind.
        let _delay = interrupt::delay();
        let result = session.verify(outcome, (rules, &self.scope), is_partial, tools);
        self.workers.finish_batch()?;
        result
    }

    /// None if all must be read. Each attempt takes the facts of the one before from the cache.
    fn run_rules_nearby(
        &self,
        rules: &Rules,
        sources: &dyn Fn() -> Vec<Utf8PathBuf>,
    ) -> Result<Option<(Session<'_>, Outcome)>> {
        let Project { scope, compilations, .. } = self;
        let has_more_directories = HEADER_PATHS.iter().any(|name| std::env::var_os(name).is_some());
        if scope.selected.is_empty()
            || !rules.have_local_ops()
            || has_more_directories
            || Cache::open().is_none()
        {
            return Ok(None);
        }
        let mut nearby = Nearby::of(&scope.selected, compilations, self.overlay.create_disk());
        while let Some(needed) = nearby.needed() {
            let mut session = self.start_session_with(needed, Some(rules))?;
            // Further rounds would take the files that are left out for ones that no command builds.
            if nearby.widen(&session.try_rules(rules, scope), &session.program) {
                continue;
            }
            let mut outcome = self.run_to_fixed_point(rules, &mut session, sources)?;
            if !nearby.widen(&outcome, &session.program)
                && nearby.confirm(&mut outcome, rules, &scope.root)
            {
                return Ok(Some((session, outcome)));
            }
        }
        Ok(None)
    }
}
