//! Runs the gates, until their result belongs to the tree that they leave.

use std::collections::BTreeSet;

use super::file_roles::FileRoles;
use super::ownership::{self, Period};
use super::untrusted::{self, Finished};
use super::workspace::Workspace;
use super::{head, obstacles};
use crate::engine::{GateResult, GateRun};
use crate::host::project::Project;
use crate::host::project::stack::{self, Found};
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::{Change, Fingerprint};
use crate::model::plan::{Plan, TaskRef};
use crate::model::problem::Problem;
use crate::model::settings::{Gate, Settings};
use crate::model::text;

/// How often green gates are run on one piece of work, if files change while they run.
const MAX_ROUNDS: u32 = 3;

/// Returns the plan's gates, the user's and the `held` ones. If neither the plan nor the user has
/// any, those of the project's stack take their place.
pub fn in_force(project: &Project, settings: &Settings, plan: &Plan, held: &[Gate]) -> Found {
    let in_plan = plan.metadata.as_ref().map(|about| stack::in_plan(&project.root, about));
    let mut found = in_plan.unwrap_or_default();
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

/// The gates, and the commit after them, for one piece of work.
#[derive(Default)]
pub struct Checks {
    /// The stories that are claimed, which may add the browser gate.
    stories: Vec<TaskRef>,
    results: Vec<Finished>,
    /// By a stop, or by the run's time limit.
    is_cut_short: bool,
    /// The files that changed each time that the gates ran.
    pub generated: BTreeSet<String>,
}

impl Checks {
    pub async fn run(ws: &mut Workspace, stories: &[TaskRef]) -> Result<Self, Problem> {
        let mut checks = Self { stories: stories.to_vec(), ..Self::default() };
        checks.run_again(ws).await?;
        Ok(checks)
    }

    /// Takes over the green results of an earlier run on the same tree.
    pub fn reuse(run: &GateRun, stories: &[TaskRef]) -> Self {
        let gates = run.results.iter().filter(|result| !result.is_commit());
        let results =
            gates.map(|result| Finished { result: result.clone(), output: String::new() });
        Self { stories: stories.to_vec(), results: results.collect(), ..Self::default() }
    }

    /// Replaces the results with those of a new run. A result belongs to the tree that the gates
    /// ran on, so if they are green and a file changed meanwhile, they run once more.
    pub async fn run_again(&mut self, ws: &mut Workspace) -> Result<(), Problem> {
        let mut changed = BTreeSet::new();
        for _ in 0..MAX_ROUNDS {
            self.results.clear();
            if self.fail_on_obstacle(ws)? {
                return Ok(());
            }
            let gates = current(ws, &self.stories);
            if gates.is_empty() {
                return Ok(());
            }
            untrusted::guarded(ws, async |ws| {
                for gate in gates {
                    let command = stack::gate_program(&gate, &ws.project.root, &ws.settings);
                    self.add(untrusted::run_command(ws, gate, &command).await?);
                }
                Ok(())
            })
            .await?;
            let mut is_another_tree = false;
            for change in ownership::attribute_changes(ws, Period::Checks)? {
                if changed.insert(change.path.clone()) {
                    is_another_tree = is_another_tree || alters_the_work(ws, &change);
                } else {
                    self.generated.insert(change.path);
                }
            }
            head::record_agents_move(ws)?;
            if !self.are_green() || !is_another_tree {
                break;
            }
        }
        // A gate may have left a merge half done, or gone to another branch.
        head::require_the_branch(ws)?;
        if ws.repository.as_ref().is_some_and(|repository| repository.operation().is_some()) {
            self.fail_on_obstacle(ws)?;
        }
        Ok(())
    }

    /// Makes the result red if the work cannot be committed whatever the gates say. Returns whether it did.
    fn fail_on_obstacle(&mut self, ws: &Workspace) -> Result<bool, Problem> {
        head::require_the_branch(ws)?;
        let Some(output) = obstacles::find(ws)? else { return Ok(false) };
        let (name, step) =
            if ws.worktree.is_some() { ("merge", "merged") } else { ("repository", "committed") };
        let gate = Gate::new(name, format!("{name} (Ralph's own)"));
        let failure = Some(format!("it cannot be {step} as it is"));
        let result = GateResult { gate, failure, output: output.clone(), took_ms: 0 };
        self.results = vec![Finished { result, output }];
        Ok(true)
    }

    pub fn are_red(&self) -> bool {
        !self.is_cut_short && !self.are_green()
    }

    pub fn are_green(&self) -> bool {
        !self.is_cut_short && self.results.iter().all(|finished| finished.result.failure.is_none())
    }

    /// `None` stands for a command that was cut short.
    pub fn add(&mut self, finished: Option<Finished>) {
        self.is_cut_short |= finished.is_none();
        self.results.extend(finished);
    }

    /// Returns the results as those of `tree`, or `None` if they were cut short.
    pub fn finish(self, tree: Option<Fingerprint>) -> Option<GateRun> {
        let (results, output): (_, Vec<_>) =
            self.results.into_iter().map(|it| (it.result, it.output)).unzip();
        let mut run = GateRun { results, error: None, tree };
        let origin = text::list(run.failures().map(|red| &red.gate.name), usize::MAX);
        run.error = run.is_red().then(|| Signature::of(&origin, &output.join("\n")));
        (!self.is_cut_short).then_some(run)
    }
}
