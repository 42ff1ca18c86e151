//! Runs the gates, and the commit that follows green ones.

use std::time::Instant;

use super::{RunError, Runner};
use crate::analysis::error::{Signature, useful_part};
use crate::engine::{Fact, GateResult, GateRun};
use crate::git::Repository;
use crate::plan::Plan;
use crate::process::{Child, Output, Program};
use crate::project::Project;
use crate::project::stack::{self, Found};
use crate::settings::{Gate, Settings};
use crate::text::{self, Ends};

/// Of a gate's output, this much is kept from each end.
const OUTPUT_BYTES: usize = 1 << 20;
const EXCERPT_BYTES: usize = 8000;

/// The plan's own and the user's; with neither, those of the stack.
pub fn in_force(project: &Project, settings: &Settings, plan: &Plan, held: &[Gate]) -> Found {
    let mut found =
        plan.about.as_ref().map(|it| stack::in_plan(&project.root, it)).unwrap_or_default();
    if settings.gates.is_none() && found.gates.is_empty() {
        let Found { gates, skipped } = stack::find(&project.root);
        found.gates = gates;
        found.skipped.extend(skipped);
    }
    for gate in settings.gates.iter().flatten().chain(held) {
        if !found.gates.iter().any(|present| present.run == gate.run) {
            found.gates.push(gate.clone());
        }
    }
    found
}

/// A run of the gates that is under way.
#[derive(Default)]
pub struct Checks {
    results: Vec<GateResult>,
    /// All that was kept of the failures' output.
    output: Vec<String>,
    /// By a stop, or by the run's time limit.
    cut_short: bool,
}

impl Checks {
    pub fn are_green(&self) -> bool {
        !self.cut_short && self.results.iter().all(|result| result.failure.is_none())
    }

    fn add(&mut self, outcome: Option<(GateResult, String)>) {
        self.cut_short |= outcome.is_none();
        if let Some((result, output)) = outcome {
            self.results.push(result);
            self.output.push(output);
        }
    }

    /// `None` if it was cut short.
    pub fn finish(self) -> Option<GateRun> {
        let mut run = GateRun { results: self.results, error: None };
        let origin = text::list(run.failures().map(|red| &red.gate.name), usize::MAX);
        run.error = run.is_red().then(|| Signature::of(&origin, &self.output.join("\n")));
        (!self.cut_short).then_some(run)
    }
}

impl From<GateRun> for Checks {
    fn from(run: GateRun) -> Self {
        Self { results: run.results, ..Self::default() }
    }
}

impl Runner<'_> {
    pub(super) fn gates(&mut self) -> Result<Vec<Gate>, RunError> {
        let state = self.state();
        let found = in_force(&self.project, &self.settings, &self.plan, &state.carried.held_gates);
        let new = found.gates.iter().filter(|gate| !state.now.start.gates.contains(gate));
        let gained = new.map(|gate| {
            format!("the project now has a check, which Ralph runs as a gate: {}", gate.run)
        });
        let notices: Vec<_> = found.notices().into_iter().chain(gained).collect();
        notices.into_iter().try_for_each(|notice| self.notice_once(notice))?;
        Ok(found.gates)
    }

    /// Runs the gates outside a loop: before the first story, or as the last word on the run.
    pub(super) async fn check_gates(&mut self) -> Result<(), RunError> {
        let mut checks = self.run_gates(None).await?;
        let (state, is_red) = (self.state(), !checks.are_green() && !checks.cut_short);
        let is_last = state.plan.tally.open == 0;
        let is_before_a_story = !is_last && state.assignment().is_none();
        let is_governing = self.governing();
        let has_work = |it: &Repository| {
            it.uncommitted().is_ok_and(|all| !all.iter().all(|path| is_governing(path)))
        };
        match is_last && state.made_progress {
            true if !state.picks() => self.commit(&mut checks, "Finish the plan").await?,
            true if self.repository.as_ref().is_some_and(has_work) => {
                self.commit(&mut checks, "chore: Finish the plan").await?
            }
            _ => {}
        }
        self.observe_gates_writes()?;
        checks.finish().map(|run| self.record(Fact::GatesRan(run))).transpose()?;
        if is_red && is_before_a_story {
            self.notice_once(
                "the gates are red already, so the first story must mend them as well".to_owned(),
            )?;
        }
        Ok(())
    }

    pub(super) async fn run_gates(&mut self, extra: Option<Gate>) -> Result<Checks, RunError> {
        let mut checks = Checks::default();
        if let Some(output) = self.unmergeable()? {
            let gate = Gate { name: "merge".to_owned(), run: "merge (Ralph's own)".to_owned() };
            let failure = Some("it cannot be merged as it is".to_owned());
            checks.add(Some((
                GateResult { gate, failure, output: output.clone(), took_ms: 0 },
                output,
            )));
            return Ok(checks);
        }
        for gate in self.gates()?.into_iter().chain(extra) {
            let program = stack::gate_program(&gate, &self.project.root, &self.settings);
            checks.add(self.run_gate(gate, &program).await?);
        }
        Ok(checks)
    }

    /// Commits all of the project, if Ralph is to commit and the checks are green.
    pub(super) async fn commit(
        &mut self,
        checks: &mut Checks,
        message: &str,
    ) -> Result<(), RunError> {
        let is_wanted = self.settings.commit || self.state().assignment().is_some();
        let Some(repository) = self.repository.clone().filter(|_| is_wanted) else {
            return Ok(());
        };
        for program in repository.commit_all(message) {
            // Asked again after `git add`, which can find that there is nothing to commit.
            if checks.are_green() && !repository.uncommitted()?.is_empty() {
                self.run_commit(checks, &program).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn run_commit(
        &mut self,
        checks: &mut Checks,
        git: &Program,
    ) -> Result<(), RunError> {
        if checks.are_green() {
            let gate = Gate { name: GateResult::COMMIT.to_owned(), run: "git commit".to_owned() };
            checks.results.retain(|result| !result.is_commit());
            checks.add(self.run_gate(gate, git).await?);
        }
        Ok(())
    }

    /// The result, and for a failure all the output that was kept. `None` if it was cut short.
    pub(super) async fn run_gate(
        &mut self,
        gate: Gate,
        program: &Program,
    ) -> Result<Option<(GateResult, String)>, RunError> {
        let (own_limit, allowed) =
            (self.settings.gate_timeout, self.allowed(self.settings.gate_timeout));
        if self.watch.must_stop_now() || allowed.is_zero() {
            return Ok(None);
        }
        self.recorder.activity(format!("gate: {}", gate.name))?;
        let mut child = Child::spawn(program, &self.custody, allowed)
            .map_err(|error| RunError::System("start a gate", error))?;
        let (began, mut kept) = (Instant::now(), Ends::keeping(OUTPUT_BYTES));
        let mut stopped = false;
        let code = loop {
            tokio::select! {
                biased;
                () = self.watch.beat() => {
                    self.attend()?;
                    self.recorder.screen.status(Some(&format!("Gate, {}: {}", text::duration(began.elapsed()), gate.name)));
                    stopped |= self.watch.must_stop_now();
                }
                output = child.next() => match output {
                    Output::Exited(code) => break code,
                    Output::Stdout(bytes) | Output::Stderr(bytes) => kept.push(bytes),
                },
            }
            if stopped {
                child.stop();
            }
        };
        let timed_out = child.has_timed_out();
        let cut_short = stopped || (timed_out && allowed < own_limit);
        let failure = match timed_out {
            true => Some(format!("timed out after {}", text::duration(own_limit))),
            false if stack::gate_passes(&gate, code, &self.project.root, &self.settings) => None,
            false => Some(format!("exit code {code}")),
        };
        let output = if failure.is_some() { kept.text() } else { String::new() };
        let result = GateResult {
            gate,
            failure,
            output: useful_part(&output, EXCERPT_BYTES),
            took_ms: began.elapsed().as_millis() as u64,
        };
        Ok((!cut_short).then_some((result, output)))
    }
}
