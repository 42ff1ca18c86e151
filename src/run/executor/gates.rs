//! Runs the gates, until their result belongs to the tree that they leave.

use std::collections::BTreeSet;

use super::file_roles::FileRoles;
use super::ownership::{self, Period};
use super::untrusted::{self, Finished};
use super::verify::{Verifier, ordinary};
use super::workspace::Workspace;
use super::{head, obstacles};
use crate::engine::edits::Edit;
use crate::engine::{GateResult, GateRun, Proof};
use crate::host::project::Project;
use crate::host::project::stack::{self, Found};
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::{Change, Fingerprint};
use crate::model::checks::RunStyle;
use crate::model::plan::{Plan, TaskRef};
use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::{Gate, Settings};
use crate::model::text;

/// How often green gates are run on one piece of work, if files change while they run.
const MAX_ROUNDS: u32 = 3;

/// Returns the plan's gates, the user's and the `held` ones. If neither the plan nor the user has
/// any, those of the project's stack take their place.
pub fn in_force(project: &Project, settings: &Settings, plan: &Plan, held: &[Gate]) -> Found {
    let in_plan = plan.metadata.as_ref().map(|about| stack::in_plan(&project.root, about));
    let mut found =
        in_plan.unwrap_or_else(|| Found { gates: plan.extras.gates.clone(), skipped: Vec::new() });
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

/// Returns the gates in force, with the browser gate if one of `stories` asks for it. Tells the
/// user of gates that are new or skipped.
pub fn current(ws: &Workspace, stories: &[TaskRef]) -> Vec<Gate> {
    let mut found = in_force(&ws.project, &ws.settings, &ws.cache.plan, &ws.context.held_gates);
    found.notices().into_iter().for_each(|notice| ws.notice_once(notice));
    for gate in found.gates.iter().filter(|gate| !ws.context.start.gates.contains(gate)) {
        let run = &gate.run;
        ws.notice_once(format!("the project now has a check, which Ralph runs as a gate: {run}"));
    }
    if let Some(run) = ws.settings.browser_gate.clone()
        && need_a_browser(ws, stories)
    {
        found.gates.push(Gate::new("browser", run));
    }
    found.gates
}

/// Fixes after a review may touch any task's work, so every task's own gate must hold again.
fn gates_of_finished_tasks(ws: &Workspace) -> Vec<Gate> {
    let Some(fixing) = &ws.context.fixing else { return Vec::new() };
    let commands =
        ws.cache.plan.tasks.iter().filter(|task| task.done).filter_map(|task| task.gate.as_ref());
    commands
        .filter(|command| fixing.passed_gates.contains(*command))
        .map(|command| Gate::new(text::one_line(command, 60), command))
        .collect()
}

pub fn need_a_browser(ws: &Workspace, stories: &[TaskRef]) -> bool {
    let mut stories = stories.iter().filter_map(|task| ws.cache.plan.find(task)?.story.as_ref());
    stories.any(|story| story.browser_check)
}

/// Whether this change by a gate or a hook invalidates the gate results. A new file does not, and
/// nor does a file that the gates are known to generate.
pub fn alters_the_work(ws: &Workspace, change: &Change) -> bool {
    change.old.is_some()
        && !ws.known().gate_outputs().contains(&change.path)
        && FileRoles::of(ws).is_work(&change.path)
}

/// What the gates are to run for.
#[derive(Default)]
pub struct Scope {
    /// The stories that are claimed, which may add the browser gate.
    pub stories: Vec<TaskRef>,
    /// The own gates of the tasks that are to close.
    pub task_gates: Vec<Gate>,
    /// What the agent has declared since the baseline.
    pub declarations: Vec<String>,
    pub occasion: Occasion,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Occasion {
    /// Before any work.
    Start,
    #[default]
    Loop,
    /// The run is to complete if the gates are green.
    Completion,
}

/// The gates, and the commit after them, for one piece of work.
#[derive(Default)]
pub struct Checks {
    scope: Scope,
    results: Vec<Finished>,
    /// By a stop, or by the run's time limit.
    is_cut_short: bool,
    /// A gate with `paths` has kept its earlier result.
    has_skipped: bool,
    must_measure_baseline: bool,
    /// The files that have changed while the gates ran, and those of them that are no work.
    changed: BTreeSet<String>,
    outputs: BTreeSet<String>,
    /// The files that changed each time that the gates ran.
    pub generated: BTreeSet<String>,
    pub verifier: Verifier,
}

impl Checks {
    pub async fn run(ws: &mut Workspace, scope: Scope) -> Result<Self, Problem> {
        // Only a run outside a loop sees the files as the user left them.
        let is_outdated =
            !ws.lane.gates().have_baseline() || !ws.lane.checks().users_files().is_empty();
        let must_measure_baseline =
            is_outdated && ws.worktree.is_none() && ws.lane.active_call().is_none();
        let mut checks = Self { scope, must_measure_baseline, ..Self::default() };
        checks.run_again(ws).await?;
        Ok(checks)
    }

    /// Takes over the green results of an earlier run on the same tree.
    pub fn reuse(run: &GateRun, scope: Scope) -> Self {
        let gates = run.results.iter().filter(|result| !result.is_commit());
        let results =
            gates.map(|result| Finished { result: result.clone(), output: String::new() });
        Self { scope, results: results.collect(), ..Self::default() }
    }

    /// Replaces the results with those of a new run. A result belongs to the tree that the gates
    /// ran on, so if they are green and a file changed meanwhile, they run once more.
    pub async fn run_again(&mut self, ws: &mut Workspace) -> Result<(), Problem> {
        let measures_first = self.must_measure_baseline;
        self.changed.clear();
        for round in 1..=MAX_ROUNDS {
            self.results.clear();
            if !self.must_measure_baseline && self.fail_on_obstacle(ws)? {
                return Ok(());
            }
            let is_another_tree = self.run_gates(ws).await?;
            let is_last = !is_another_tree || round == MAX_ROUNDS;
            let verified = self.verify(ws, is_last).await;
            let is_another_tree = self.after_trials(ws, verified)? || is_another_tree;
            if !self.are_green() || !is_another_tree {
                break;
            }
        }
        // A gate may have left a merge half done, or gone to another branch.
        head::require_the_branch(ws)?;
        let is_half_done = ws.repository.as_ref().is_some_and(|it| it.operation().is_some());
        if is_half_done || measures_first {
            self.fail_on_obstacle(ws)?;
        }
        Ok(())
    }

    /// The ordinary run. Returns whether it has changed the work.
    async fn run_gates(&mut self, ws: &mut Workspace) -> Result<bool, Problem> {
        let mut gates = current(ws, &self.scope.stories);
        gates.retain(|gate| !self.scope.task_gates.contains(gate));
        gates.extend(self.scope.task_gates.iter().cloned());
        for gate in gates_of_finished_tasks(ws) {
            if gates.iter().all(|other| other.run != gate.run) {
                gates.push(gate);
            }
        }
        if gates.is_empty() {
            return Ok(false);
        }
        // A runner that stopped at the first failure would hide the other tests.
        let needs_all_tests = self.must_measure_baseline || ordinary::may_have_known_failures(ws);
        let style = if needs_all_tests { RunStyle::KeepGoing } else { RunStyle::AsWritten };
        let may_skip = self.scope.occasion == Occasion::Loop && !self.must_measure_baseline;
        untrusted::guarded(ws, async |ws| {
            for gate in gates {
                let standing = if may_skip { ordinary::standing_result(ws, &gate) } else { None };
                self.has_skipped |= standing.is_some();
                match standing {
                    Some(finished) => self.results.push(finished),
                    None => self.add(ordinary::run(ws, &gate, style).await?),
                }
            }
            Ok(())
        })
        .await?;
        self.attribute_changes(ws)
    }

    /// Measures the baseline if that is due, and with `is_last` rechecks green gates.
    async fn verify(&mut self, ws: &mut Workspace, is_last: bool) -> Result<(), Problem> {
        self.verifier = Verifier::new(self.outputs.clone());
        if self.is_cut_short {
            return Ok(());
        }
        if std::mem::take(&mut self.must_measure_baseline) {
            self.verifier.measure_baseline(ws, &self.results).await?;
        }
        let Scope { task_gates, declarations, occasion, .. } = &self.scope;
        for finished in self.results.iter_mut().filter(|it| !task_gates.contains(&it.result.gate)) {
            ordinary::tolerate_known_failures(ws, finished);
        }
        if !is_last || !self.are_green() || self.results.is_empty() || !ws.settings.recheck {
            return Ok(());
        }
        // A task's gate has not run in the earlier loops, in which its script may have changed.
        let needs_original =
            |gate: &Gate| *occasion == Occasion::Completion || task_gates.contains(gate);
        self.verifier.recheck(ws, &mut self.results, declarations, needs_original).await
    }

    /// Returns what each green gate proves of the work since a task last closed.
    pub async fn prove(&mut self, ws: &mut Workspace) -> Result<Vec<(Gate, Proof)>, Problem> {
        let (proofs, outcome) =
            match self.verifier.prove(ws, &self.results, &self.scope.task_gates).await {
                Ok(proofs) => (proofs, Ok(())),
                Err(problem) => (Vec::new(), Err(problem)),
            };
        if self.after_trials(ws, outcome)? && self.are_green() {
            self.run_again(ws).await?;
        }
        Ok(proofs)
    }

    /// Takes in how the verifier's runs of the gates ended. Returns whether they changed the work.
    fn after_trials(
        &mut self,
        ws: &mut Workspace,
        outcome: Result<(), Problem>,
    ) -> Result<bool, Problem> {
        match outcome {
            Err(problem) if problem.kind == FailureKind::Cancelled => self.is_cut_short = true,
            outcome => outcome?,
        }
        if self.verifier.take_has_run() { self.attribute_changes(ws) } else { Ok(false) }
    }

    /// Returns whether the files that changed while gates ran make another tree.
    fn attribute_changes(&mut self, ws: &mut Workspace) -> Result<bool, Problem> {
        let mut is_another_tree = false;
        for change in ownership::attribute_changes(ws, Period::Checks)? {
            let is_untouched =
                matches!(ws.known().edits().files.get(&change.path), Some(Edit::Alone { .. }));
            let is_output =
                change.old.is_none() || ws.known().gate_outputs().contains(&change.path);
            if is_output || is_untouched {
                self.outputs.insert(change.path.clone());
            }
            if self.changed.insert(change.path.clone()) {
                is_another_tree = is_another_tree || alters_the_work(ws, &change);
            } else {
                self.generated.insert(change.path);
            }
        }
        head::record_agents_move(ws)?;
        Ok(is_another_tree)
    }

    /// Makes the result red if the work cannot be committed whatever the gates say. Returns whether it did.
    fn fail_on_obstacle(&mut self, ws: &Workspace) -> Result<bool, Problem> {
        head::require_the_branch(ws)?;
        let Some(output) = obstacles::find(ws)? else { return Ok(false) };
        let (name, step) =
            if ws.worktree.is_some() { ("merge", "merged") } else { ("repository", "committed") };
        self.results =
            vec![Finished::own_failure(name, format!("it cannot be {step} as it is"), output)];
        Ok(true)
    }

    pub fn are_red(&self) -> bool {
        !self.is_cut_short && !self.are_green()
    }

    pub fn are_green(&self) -> bool {
        !self.is_cut_short && self.results.iter().all(|finished| finished.result.failure.is_none())
    }

    pub fn results(&self) -> impl Iterator<Item = &GateResult> {
        self.results.iter().map(|finished| &finished.result)
    }

    pub fn declarations(&self) -> &[String] {
        &self.scope.declarations
    }

    /// `None` stands for a command that was cut short.
    pub fn add(&mut self, finished: Option<Finished>) {
        self.is_cut_short |= finished.is_none();
        self.results.extend(finished);
    }

    /// Returns the results as those of `tree`, or `None` if they were cut short.
    pub fn finish(self, ws: &Workspace, tree: Option<Fingerprint>) -> Option<GateRun> {
        let state = ws.lane.checks();
        let [original, baseline] =
            [state.original(), state.baseline()].map(|it| it.as_ref().map(|it| &it.tree));
        let has_gates = self.results().any(|result| !result.is_commit());
        let is_partial = match self.scope.occasion {
            Occasion::Start => true,
            Occasion::Loop => {
                self.has_skipped || (has_gates && ws.settings.recheck && original != baseline)
            }
            Occasion::Completion => false,
        };
        let (results, output): (_, Vec<_>) =
            self.results.into_iter().map(|it| (it.result, it.output)).unzip();
        let mut run = GateRun { results, error: None, tree, is_partial };
        let origin = text::list(run.failures().map(|red| &red.gate.name), usize::MAX);
        run.error = run.is_red().then(|| Signature::of(&origin, &output.join("\n")));
        (!self.is_cut_short).then_some(run)
    }
}
