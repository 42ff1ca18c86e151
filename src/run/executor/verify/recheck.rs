//! Runs a gate's checks as they were at a baseline, on the code as it is.

use super::comparison::{self, ChangedCheck, Comparison};
use super::excuses::{Excuses, Verdict};
use super::gate_run;
use super::trials::Trials;
use crate::engine::GateResult;
use crate::model::checks::{GateOutcome, Regressions, Role, RunStyle, TestStatus, short_name};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::run::executor::untrusted::Finished;
use crate::run::executor::workspace::Workspace;

/// The recheck of one green gate against one baseline.
pub struct Recheck<'a> {
    comparison: &'a Comparison,
    trials: &'a mut Trials,
    gate: Gate,
    /// The gate's ordinary run.
    ordinary: &'a Finished,
    now: GateOutcome,
    /// The gate's run at the baseline.
    before: GateOutcome,
}

impl<'a> Recheck<'a> {
    pub fn new(
        ws: &Workspace,
        comparison: &'a Comparison,
        trials: &'a mut Trials,
        ordinary: &'a Finished,
    ) -> Self {
        let gate = ordinary.result.gate.clone();
        let unknown =
            GateOutcome { name: gate.name.clone(), exited_with_zero: true, results: None };
        let before = comparison.recorded(ws, &gate).unwrap_or(unknown);
        let now = gate_run::outcome(ws, &ordinary.result);
        Self { comparison, trials, gate, ordinary, now, before }
    }

    pub async fn run(
        mut self,
        ws: &mut Workspace,
        declared: &[String],
    ) -> Result<Verdict, Problem> {
        let (comparison, gate) = (self.comparison, self.gate.clone());
        let checks = comparison.changed_checks(ws, &gate)?;
        let is_recorded = comparison.baseline.result(&gate).is_some();
        // A gate that is new, or a task's own, may have tests that the agent's code keeps from running.
        let has_tests =
            !is_recorded && comparison::present_check_files(ws, &gate, None).has_known_runner();
        if checks.is_empty() && !is_recorded && !has_tests {
            return Ok(Verdict::default());
        }
        let excuses = Excuses::new(ws, declared, comparison, &checks, &gate);
        let mut later = self.run_restoring(ws, checks.iter().collect()).await?;
        let mut found = self.regressions(ws, &later.result);
        let is_doubtful = !is_recorded || comparison.baseline.was_measured_elsewhere;
        if (is_doubtful && !found.is_empty()) || has_tests {
            let everything = comparison.everything(ws);
            let measured = self.trials.run(ws, &gate, &everything, RunStyle::KeepGoing).await?;
            self.before = gate_run::outcome(ws, &measured.result);
            found = self.regressions(ws, &later.result);
        }
        let may_be_flaky = |test: &String| {
            *test != gate.name
                && self.before.status(test) == Some(TestStatus::Passed)
                && !excuses.names(test)
        };
        let mut flaky = Vec::new();
        if !checks.is_empty() && found.failed.iter().any(may_be_flaky) {
            let files = comparison::restoring(&checks);
            later = self.trials.run_again(ws, &gate, &files, style_for(&checks)).await?;
            flaky = std::mem::replace(&mut found, self.regressions(ws, &later.result)).failed;
            flaky.retain(|test| !found.all().any(|still| still == test));
        }
        if found.is_empty()
            && let Some(failed) = self.failure_of_old_scripts(ws, &checks).await?
        {
            found.failed.push(gate.name.clone());
            later = failed;
        }

        // A declared file may have kept other tests from running, or may be data that they share.
        let undeclared: Vec<_> =
            checks.iter().filter(|check| !excuses.is_declared(check)).collect();
        let mut with_declared = None;
        if undeclared.len() < checks.len() && !found.all().all(|test| excuses.names(test)) {
            let second = self.run_restoring(ws, undeclared).await?;
            let mut still = self.regressions(ws, &second.result);
            // A declared file's tests may have moved to files that this run did not have.
            let missing_now = self.before.regressions_in(&self.now).missing;
            still.missing.retain(|it| missing_now.contains(it) || !excuses.is_in_declared_file(it));
            with_declared = Some(still);
        }
        let verdict = excuses.judge(ws, &self.before, found, with_declared);
        let files = checks.iter().map(|check| check.path.clone()).collect();
        Ok(Verdict { output: later.result.output, flaky, files, ..verdict })
    }

    async fn run_restoring(
        &mut self,
        ws: &mut Workspace,
        checks: Vec<&ChangedCheck>,
    ) -> Result<Finished, Problem> {
        if checks.is_empty() {
            return Ok(self.ordinary.clone());
        }
        let style = style_for(checks.iter().copied());
        self.trials.run(ws, &self.gate, &comparison::restoring(checks), style).await
    }

    fn regressions(&self, ws: &Workspace, later: &GateResult) -> Regressions {
        let mut found = self.before.regressions_in(&gate_run::outcome(ws, later));
        let has_known_failures = !self.ordinary.result.tests.known_failures.is_empty();
        let known = if has_known_failures { self.now.failures() } else { Vec::new() };
        // A gate that was green in spite of a failure is not meant to count it.
        let is_tolerated = |test: &String| {
            // A known failure may have been moved to another file.
            known.iter().any(|it| {
                it == test
                    || (self.now.status(test).is_none() && short_name(it) == short_name(test))
            }) || (self.before.exited_with_zero
                && self.before.status(test) >= Some(TestStatus::Failed))
        };
        found.failed.retain(|test| !is_tolerated(test));
        // An added hook may have forged the exit code of the ordinary run.
        for test in self.now.failed_tests() {
            if !is_tolerated(&test) && !found.failed.contains(&test) {
                found.failed.push(test);
            }
        }
        found
    }

    /// Named tests say nothing of the gate's other steps, such as a linter or a coverage threshold.
    /// So if its scripts or settings have changed, the old ones run with the present tests.
    async fn failure_of_old_scripts(
        &mut self,
        ws: &mut Workspace,
        checks: &[ChangedCheck],
    ) -> Result<Option<Finished>, Problem> {
        let scripts: Vec<_> = checks.iter().filter(|check| check.role == Role::Script).collect();
        if scripts.is_empty() || !self.now.exited_with_zero || self.now.named().is_none() {
            return Ok(None);
        }
        let finished = self.run_restoring(ws, scripts).await?;
        // A new test that fails here only needs the new settings.
        let has_failed =
            finished.result.failure.is_some() && finished.result.tests.failed.is_empty();
        Ok(has_failed.then_some(finished))
    }
}

fn style_for<'a>(checks: impl IntoIterator<Item = &'a ChangedCheck>) -> RunStyle {
    let has_old_tests = checks.into_iter().any(|check| check.role == Role::Test);
    if has_old_tests { RunStyle::TestsOnly } else { RunStyle::KeepGoing }
}
