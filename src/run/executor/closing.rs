//! The tasks that a piece of work is to close: their own gates, their proof, and reopening them.

use std::collections::{HashMap, HashSet};

use super::gates::{Checks, Occasion, Scope};
use super::ownership::{self, Period};
use super::untrusted::Finished;
use super::workspace::Workspace;
use crate::engine::{Acceptance, Baseline, Dispute, Proof, Review};
use crate::host::files;
use crate::model::plan::{self, Plan, Task, TaskKind, TaskRef};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;

const MAX_TESTS_IN_A_PROOF: usize = 100;

#[derive(Default)]
pub struct Closing {
    tasks: Vec<ClosingTask>,
    /// The old and the new key of each reworded task that is closed or has a gate.
    renamed: Vec<(String, String)>,
    /// The stories that are claimed. Empty for a checklist.
    stories: Vec<TaskRef>,
    /// Ralph has unticked tasks, so the plan is no longer as the agent left it.
    pub has_reopened: bool,
}

struct ClosingTask {
    /// Its `task` is the task's key.
    proof: Proof,
    /// `None` if the task has been deleted from the plan.
    reference: Option<TaskRef>,
    gate: Option<Gate>,
    /// Its own gate is red, or it lacks the proof that it needs.
    must_stay_open: bool,
}

impl ClosingTask {
    fn new(key: String, reference: Option<TaskRef>, gate: Option<&String>) -> Self {
        let gate = gate.map(|run| Gate::new(text::one_line(run, 60), run));
        Self {
            proof: Proof { task: key, ..Proof::default() },
            reference,
            gate,
            must_stay_open: false,
        }
    }
}

impl Closing {
    /// For tasks that are still open in the plan, and that Ralph is to mark done.
    pub fn of_claimed(ws: &Workspace, claimed: &[TaskRef]) -> Self {
        let stories = if ws.context.start.stories { claimed.to_vec() } else { Vec::new() };
        let mut closing = Self { stories, ..Self::default() };
        for wanted in claimed {
            let mut open = ws.cache.plan.keyed().filter(|(_, task)| !task.done);
            if let Some((key, task)) = open.find(|(_, task)| task.is(wanted)) {
                let gate = ws.lane.checks().task_gates().as_ref().and_then(|gates| gates.get(&key));
                closing.tasks.push(ClosingTask::new(key, Some(task.reference()), gate));
            }
        }
        closing
    }

    /// For a checklist: the tasks that the agent has ticked or deleted since the baseline. The two
    /// plans are from before and after its last call.
    pub fn of_checklist(ws: &Workspace, before: &Plan, after: &Plan) -> Self {
        let (state, mut closing) = (ws.lane.checks(), Self::default());
        let mut gates = state.task_gates().clone().unwrap_or_default();
        let mut keys = state.closing().clone();
        if before == after && keys.is_empty() && gates.is_empty() {
            return closing;
        }
        let now: Vec<_> = after.keyed().collect();
        let mut moved = Vec::new();
        for ((key, task), successor) in
            before.keyed().zip(plan::successors(&before.tasks, &after.tasks))
        {
            let (new_key, is_closed) = match successor.map(|index| &now[index]) {
                Some((new_key, later)) => (new_key.clone(), later.done),
                None => (key.clone(), task.required),
            };
            if new_key != key {
                keys.iter_mut()
                    .filter(|known| **known == key)
                    .for_each(|it| it.clone_from(&new_key));
                let gate = gates.remove(&key);
                if gate.is_some() || is_closed {
                    closing.renamed.push((key, new_key.clone()));
                }
                moved.extend(gate.map(|gate| (new_key.clone(), gate)));
            }
            if is_closed && !task.done && task.is_work() {
                keys.push(new_key);
            }
        }
        gates.extend(moved);
        let (by_key, mut seen) = (HashMap::<_, _>::from_iter(now), HashSet::new());
        for key in keys.into_iter().chain(gates.keys().cloned()) {
            let task = by_key.get(&key);
            if task.is_none_or(|task| task.done) && seen.insert(key.clone()) {
                let gate = gates.get(&key);
                closing.tasks.push(ClosingTask::new(key, task.map(|task| task.reference()), gate));
            }
        }
        closing
    }

    pub fn scope(&self, ws: &Workspace, occasion: Occasion) -> Scope {
        let mut task_gates: Vec<Gate> = Vec::new();
        for gate in self.tasks.iter().filter_map(|task| task.gate.as_ref()) {
            if !task_gates.contains(gate) {
                task_gates.push(gate.clone());
            }
        }
        let declarations = ws.lane.checks().declarations().clone();
        Scope { stories: self.stories.clone(), task_gates, declarations, occasion }
    }

    /// Finds each task's proof on green `checks`, and makes them red if one that is required is missing.
    pub async fn prove(&mut self, ws: &mut Workspace, checks: &mut Checks) -> Result<(), Problem> {
        if self.tasks.is_empty() || !checks.are_green() {
            return Ok(());
        }
        let by_gate = checks.prove(ws).await?;
        let task_gates = self.scope(ws, Occasion::Loop).task_gates;
        let shared = by_gate.iter().filter(|(gate, _)| !task_gates.contains(gate));
        // It is not known which of the tasks a test belongs to, but one test does not prove two.
        let mut tests_to_share: usize = shared.map(|(_, proof)| proof.tests.len()).sum();
        for task in &mut self.tasks {
            let own = by_gate.iter().find(|(gate, _)| Some(gate) == task.gate.as_ref());
            let has_its_own = own.is_some_and(|(_, proof)| !proof.tests.is_empty());
            let has_a_share = tests_to_share > 0;
            tests_to_share = tests_to_share.saturating_sub(usize::from(!has_its_own));
            let shared =
                by_gate.iter().filter(|(gate, _)| has_a_share && !task_gates.contains(gate));
            for (_, proof) in own.into_iter().chain(shared) {
                let new = proof.tests.iter().filter(|test| !task.proof.tests.contains(test));
                let new: Vec<_> = new.take(MAX_TESTS_IN_A_PROOF).cloned().collect();
                task.proof.tests.extend(new);
                task.proof.is_weak |= proof.is_weak;
            }
            let in_plan = task.reference.as_ref().and_then(|it| ws.cache.plan.find(it));
            let needs_proof = ws.settings.require_proof
                && in_plan.is_none_or(|it| it.item.kind == TaskKind::Work);
            task.must_stay_open = needs_proof && task.proof.tests.is_empty();
        }
        let unproved = self.tasks.iter().filter(|task| task.must_stay_open);
        let unproved = text::list(unproved.map(|task| &task.proof.task), 10);
        if !unproved.is_empty() && checks.are_green() {
            let output = format!(
                "No test proves this task, so it stays open: {unproved}. Each task needs a test \
                 that fails without its code, and passes with it"
            );
            checks.add(Some(Finished::own_failure(
                "proof",
                "no test proves the task".to_owned(),
                output,
            )));
        }
        Ok(())
    }

    /// Says what became of the work. With `is_accepted` it is to become the baseline. Otherwise, a
    /// checklist's tasks that must stay open are unticked.
    pub fn review(
        &mut self,
        ws: &mut Workspace,
        checks: &Checks,
        is_accepted: bool,
    ) -> Result<Review, Problem> {
        if is_accepted {
            let accepted = Acceptance {
                baseline: Baseline::of(ws.latest_snapshot(), checks.results()),
                proofs: self.tasks.drain(..).map(|task| task.proof).collect(),
                changes: checks.verifier.excused.clone(),
                declarations: checks.declarations().to_vec(),
            };
            return Ok(Review { accepted: Some(accepted), ..self.unchecked() });
        }
        let dispute = self.dispute(ws, checks);
        if !ws.context.start.stories && checks.are_red() {
            for task in &mut self.tasks {
                let is_own = |gate: &Gate| Some(gate) == task.gate.as_ref();
                let is_red = checks.results().any(|it| it.failure.is_some() && is_own(&it.gate));
                task.must_stay_open |= is_red || dispute.is_some();
            }
            let reopened =
                self.tasks.extract_if(.., |it| it.must_stay_open && it.reference.is_some());
            let reopened: Vec<_> = reopened.map(|task| task.proof.task).collect();
            self.has_reopened = !reopened.is_empty();
            set_done(ws, &reopened, false)?;
        }
        Ok(Review { dispute, ..self.unchecked() })
    }

    /// The review of a call after which no gate ran.
    pub fn unchecked(&self) -> Review {
        let closing = if self.stories.is_empty() { self.keys() } else { Vec::new() };
        Review { closing, renamed: self.renamed.clone(), ..Review::default() }
    }

    pub fn keys(&self) -> Vec<String> {
        self.tasks.iter().map(|task| task.proof.task.clone()).collect()
    }

    fn dispute(&self, ws: &mut Workspace, checks: &Checks) -> Option<Dispute> {
        let changes = checks.verifier.disputed.clone();
        if changes.is_empty() || !checks.are_red() {
            return None;
        }
        let work = checks.verifier.unaccepted_work(ws)?;
        let claimed: Vec<_> = self.tasks.iter().filter_map(|task| task.reference.clone()).collect();
        let tasks = match ws.lane.assignment() {
            Some(assignment) => assignment.tasks.clone(),
            None if !claimed.is_empty() => claimed.clone(),
            // The agent was asked for the first task that is free.
            None => Vec::from_iter(ws.first_free_task().map(Task::reference)),
        };
        let is_a_tasks_own =
            |gate: &Gate| self.tasks.iter().any(|it| it.gate.as_ref() == Some(gate));
        let blocks_all_work = checks.results().any(|result| {
            let is_disputed = changes.iter().any(|change| change.tests.contains(&result.gate.name));
            is_disputed && !is_a_tasks_own(&result.gate)
        });
        let declarations = checks.declarations().to_vec();
        Some(Dispute { changes, declarations, tasks, claimed, work, blocks_all_work })
    }
}

/// Ticks or unticks the checklist's tasks that have these keys.
pub fn set_done(ws: &mut Workspace, keys: &[String], done: bool) -> Result<(), Problem> {
    if keys.is_empty() {
        return Ok(());
    }
    let (Some(file), plan) = ws.project.plan(&ws.settings)? else { return Ok(()) };
    let tasks = plan.keyed().filter(|(key, _)| keys.contains(key));
    let edited = plan::set_done(&file.bytes, &Vec::from_iter(tasks.map(|(_, task)| task)), done);
    files::update(&ws.project.root.join(&file.document.name), &edited)?;
    ownership::attribute_changes(ws, Period::Checks).map(drop)
}
