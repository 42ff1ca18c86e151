//! Runs the gates, until their result belongs to the tree that they leave.

use std::collections::BTreeSet;
use std::time::Instant;

use super::Runner;
use super::committing::CommitMessage;
use super::ownership::Period;
use crate::engine::{Event, GateResult, GateRun};
use crate::host::process::{Child, CommandSpec, Output};
use crate::host::project::Project;
use crate::host::project::stack::{self, Found};
use crate::model::analysis::error::{Signature, failure_excerpt};
use crate::model::analysis::progress::Fingerprint;
use crate::model::plan::Plan;
use crate::model::problem::Problem;
use crate::model::settings::{Gate, Settings};
use crate::model::text::{self, HeadAndTail};

/// Of a gate's output, this much is kept from each end.
const OUTPUT_BYTES: usize = 1 << 20;
const EXCERPT_BYTES: usize = 8000;
/// How often green gates are run on one piece of work, if files change while they run.
const MAX_ROUNDS: u32 = 3;

/// The plan's own and the user's; with neither, those of the stack.
pub fn in_force(project: &Project, settings: &Settings, plan: &Plan, held: &[Gate]) -> Found {
    let mut found =
        plan.metadata.as_ref().map(|it| stack::in_plan(&project.root, it)).unwrap_or_default();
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
    /// The files that changed each time that the gates ran, and so are theirs.
    pub generated: BTreeSet<String>,
}

impl Checks {
    pub fn are_green(&self) -> bool {
        !self.cut_short && self.results.iter().all(|result| result.failure.is_none())
    }

    /// `None` for a gate that was cut short.
    pub fn add(&mut self, outcome: Option<(GateResult, String)>) {
        self.cut_short |= outcome.is_none();
        if let Some((result, output)) = outcome {
            self.results.push(result);
            self.output.push(output);
        }
    }

    /// The results, as those of `tree`. `None` if the run was cut short.
    pub fn finish(self, tree: Option<Fingerprint>) -> Option<GateRun> {
        let mut run = GateRun { results: self.results, error: None, tree };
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
    pub(super) fn gates(&mut self) -> Result<Vec<Gate>, Problem> {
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
    pub(super) async fn check_gates(&mut self) -> Result<(), Problem> {
        self.tree_is_stale = true;
        self.observe_tree()?;
        let mut checks = self.verify(None).await?;
        let (state, is_red) = (self.state(), !checks.are_green() && !checks.cut_short);
        let is_last = state.plan.tally.open == 0;
        let is_before_a_story = !is_last && state.assignment().is_none();
        if is_last && state.made_progress && (!state.picks() || self.has_uncommitted_work()?) {
            const TITLE: &str = "Finish the plan";
            let subject = if state.picks() { format!("chore: {TITLE}") } else { TITLE.to_owned() };
            let message = CommitMessage::plain(&subject, TITLE, state.loops());
            self.commit(&mut checks, None, &message).await?;
        }
        self.observe_gates_writes(&checks)?;
        if let Some(run) = checks.finish(Some(self.state().fingerprint)) {
            self.record(Event::GatesRan(run))?;
        }
        if is_red && is_before_a_story {
            self.notice_once(
                "the gates are red already, so the first story must mend them as well".to_owned(),
            )?;
        }
        Ok(())
    }

    /// Runs the gates, and `extra` after them. A result belongs to the tree that the gates ran on,
    /// so if they are green and a file changed meanwhile, they run again.
    pub(super) async fn verify(&mut self, extra: Option<&Gate>) -> Result<Checks, Problem> {
        let (mut changed, mut generated) = (BTreeSet::new(), BTreeSet::new());
        let mut checks = Checks::default();
        for _ in 0..MAX_ROUNDS {
            if let Some(blocked) = self.blocked_checks()? {
                return Ok(blocked);
            }
            let gates: Vec<_> = self.gates()?.into_iter().chain(extra.cloned()).collect();
            if gates.is_empty() {
                return Ok(checks);
            }
            checks = self.run_untrusted(async |this| this.run_each(gates).await).await?;
            let changes = self.attribute_changes(Period::Checks)?;
            self.record_agents_head()?;
            let is_another_tree =
                self.alters_the_work(&changes).any(|it| !changed.contains(&it.path));
            for change in changes {
                if !changed.insert(change.path.clone()) {
                    generated.insert(change.path);
                }
            }
            if !checks.are_green() || !is_another_tree {
                break;
            }
        }
        // A gate may have left a merge half done, or gone to another branch.
        self.require_the_branch()?;
        if self.repository.as_ref().is_some_and(|it| it.operation().is_some())
            && let Some(blocked) = self.blocked_checks()?
        {
            return Ok(blocked);
        }
        Ok(Checks { generated, ..checks })
    }

    /// Replaces `checks` with a new run of the gates.
    pub(super) async fn verify_again(
        &mut self,
        checks: &mut Checks,
        extra: Option<&Gate>,
    ) -> Result<(), Problem> {
        let generated = std::mem::take(&mut checks.generated);
        *checks = self.verify(extra).await?;
        checks.generated.extend(generated);
        Ok(())
    }

    /// A red result, if the work cannot be committed whatever the gates say.
    fn blocked_checks(&self) -> Result<Option<Checks>, Problem> {
        self.require_the_branch()?;
        let Some(output) = self.obstacle()? else { return Ok(None) };
        let (name, failure) = match self.post {
            Some(_) => ("merge", "it cannot be merged as it is"),
            None => ("repository", "it cannot be committed as it is"),
        };
        let gate = Gate { name: name.to_owned(), run: format!("{name} (Ralph's own)") };
        let result = GateResult {
            gate,
            failure: Some(failure.to_owned()),
            output: output.clone(),
            took_ms: 0,
        };
        let mut checks = Checks::default();
        checks.add(Some((result, output)));
        Ok(Some(checks))
    }

    async fn run_each(&mut self, gates: Vec<Gate>) -> Result<Checks, Problem> {
        let mut checks = Checks::default();
        for gate in gates {
            let program = stack::gate_program(&gate, &self.project.root, &self.settings);
            checks.add(self.run_gate(gate, &program).await?);
        }
        Ok(checks)
    }

    /// The result, and for a failure all the output that was kept. `None` if it was cut short.
    pub(super) async fn run_gate(
        &mut self,
        gate: Gate,
        program: &CommandSpec,
    ) -> Result<Option<(GateResult, String)>, Problem> {
        let (own_limit, allowed) =
            (self.settings.gate_timeout, self.allowed(self.settings.gate_timeout));
        if self.watch.must_stop_now() || allowed.is_zero() {
            return Ok(None);
        }
        self.recorder.activity(format!("gate: {}", gate.name))?;
        let mut child = Child::spawn(program, &self.scope, allowed)
            .map_err(|error| Problem::system("start a gate", error))?;
        let (began, mut kept) = (Instant::now(), HeadAndTail::new(OUTPUT_BYTES));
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
            output: failure_excerpt(&output, EXCERPT_BYTES),
            took_ms: began.elapsed().as_millis() as u64,
        };
        Ok((!cut_short).then_some((result, output)))
    }
}
