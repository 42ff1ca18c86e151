//! Runs the gates, and the commit that follows green ones.

use tokio::time::{Instant, sleep_until};

use super::{RunError, Runner};
use crate::analysis::error::{Signature, useful_part};
use crate::engine::{Fact, GateResult, GateRun};
use crate::process::{Child, Output, Program};
use crate::project::Project;
use crate::project::stack::{self, Found};
use crate::settings::{Gate, Settings};
use crate::text::{self, Ends};

/// Of a gate's output, this much is kept from each end.
const OUTPUT_BYTES: usize = 1 << 20;
const EXCERPT_BYTES: usize = 8000;

pub fn in_force(project: &Project, settings: &Settings, held: &[Gate]) -> Found {
    let mut found = match &settings.gates {
        Some(gates) => Found { gates: gates.clone(), skipped: Vec::new() },
        None => stack::find(&project.root),
    };
    for gate in held {
        if !found.gates.iter().any(|present| present.run == gate.run) {
            found.gates.push(gate.clone());
        }
    }
    found
}

impl Runner<'_> {
    pub(super) fn gates(&mut self) -> Result<Vec<Gate>, RunError> {
        let found = in_force(&self.project, &self.settings, &self.state().carried.held_gates);
        found.notices().into_iter().try_for_each(|notice| self.notice_once(notice))?;
        for gate in found
            .gates
            .iter()
            .filter(|gate| !self.state().now.start.gates.contains(gate))
            .cloned()
            .collect::<Vec<_>>()
        {
            self.notice_once(format!(
                "the project now has a check, which Ralph runs as a gate: {}",
                gate.run
            ))?;
        }
        Ok(found.gates)
    }

    /// Runs the gates outside a loop, as the last word on whether the run is complete.
    pub(super) async fn check_gates(&mut self) -> Result<(), RunError> {
        let message = self.state().made_progress.then(|| "Finish the plan".to_owned());
        let run = self.run_gates(message).await?;
        self.observe_gates_writes()?;
        run.map_or(Ok(()), |run| self.record(Fact::GatesRan(run)))
    }

    /// `None` if they were cut short by a stop or by the run's time limit.
    pub(super) async fn run_gates(
        &mut self,
        commit_message: Option<String>,
    ) -> Result<Option<GateRun>, RunError> {
        let mut outcomes = Vec::new();
        for gate in self.gates()? {
            let mut program = Program::shell(&gate.run, &self.project.root);
            program.variables.push(("NO_COLOR", Some("1")));
            let Some(outcome) = self.run_gate(gate, &program).await? else { return Ok(None) };
            outcomes.push(outcome);
        }
        let green = outcomes.iter().all(|(result, _)| result.failure.is_none());
        if let Some((repository, message)) =
            self.repository.clone().zip(commit_message).filter(|_| green && self.settings.commit)
        {
            let gate = Gate { name: GateResult::COMMIT.to_owned(), run: "git commit".to_owned() };
            for program in repository.commit_all(&message) {
                // Asked again after `git add`, which can find that there is nothing to commit.
                if repository.uncommitted()?.is_empty()
                    || outcomes.iter().any(|(result, _)| result.failure.is_some())
                {
                    break;
                }
                let Some(outcome) = self.run_gate(gate.clone(), &program).await? else {
                    return Ok(None);
                };
                outcomes.retain(|(result, _)| !result.is_commit());
                outcomes.push(outcome);
            }
        }
        let (results, outputs): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        let mut run = GateRun { results, error: None };
        let origin = text::list(run.failures().map(|red| &red.gate.name), usize::MAX);
        run.error = run.is_red().then(|| Signature::of(&origin, &outputs.join("\n")));
        Ok(Some(run))
    }

    /// The result, and for a failure all the output that was kept.
    async fn run_gate(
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
        let (mut timed_out, mut cut_short) = (false, false);
        let code = loop {
            tokio::select! {
                biased;
                () = self.watch.beat() => {
                    self.attend()?;
                    self.recorder.screen.status(Some(&format!("Gate, {}: {}", text::duration(began.elapsed()), gate.name)));
                    cut_short |= self.watch.must_stop_now();
                }
                () = sleep_until(began + allowed), if !timed_out => (timed_out, cut_short) = (true, cut_short || allowed < own_limit),
                output = child.next() => match output {
                    Output::Exited(code) => break code,
                    Output::Stdout(bytes) | Output::Stderr(bytes) => kept.push(bytes),
                },
            }
            if timed_out || cut_short {
                child.stop();
            }
        };
        let failure = match timed_out {
            true => Some(format!("timed out after {}", text::duration(own_limit))),
            false => (code != 0).then(|| format!("exit code {code}")),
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
