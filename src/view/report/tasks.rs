//! The report's row for each task, from the steps that belong to it.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::Serialize;

use crate::engine::{Commit, DeclaredChange, RunState, StepId};
use crate::host::snapshot::StepTrees;
use crate::model::plan::{Plan, Task};
use crate::model::units::Usd;
use crate::view::task_history::{Fate, Step, TaskHistory, effective};

/// Each field is also a key of the report's JSON.
#[derive(Debug, Default, Serialize)]
pub struct TaskRow {
    /// `None` for a task that the plan no longer has.
    pub id: Option<String>,
    #[serde(skip)]
    pub is_a_checkpoint: bool,
    pub title: String,
    /// "done", "deleted", "reopened", "reverted", "open", "waiting", "parked", "optional",
    /// "dropped", "done before", or "no task" for work that belongs to none.
    pub state: &'static str,
    pub loops: Vec<u32>,
    pub commits: Vec<Commit>,
    pub files: Vec<String>,
    pub gates: Option<&'static str>,
    /// The tests that fail without the task's code, and pass with it.
    pub proof: Vec<String>,
    pub proof_is_weak: bool,
    pub changed_checks: Vec<DeclaredChange>,
    pub seconds: u64,
    pub cost_usd: f64,
    /// The agent's own words, as `final_message` is.
    pub for_review: Vec<String>,
    pub final_message: String,
    /// The snapshots around the steps that make up its changes.
    #[serde(skip)]
    pub trees: Vec<StepTrees>,
    /// Only for the HTML, which folds it out.
    #[serde(skip)]
    pub patch: String,
}

impl TaskRow {
    fn bare(title: &str, state: &'static str) -> Self {
        Self { title: title.to_owned(), state, ..Self::default() }
    }

    /// Whether Ralph closed the task, and no test proves it.
    pub fn lacks_proof(&self) -> bool {
        matches!(self.state, "done" | "deleted") && self.proof.is_empty() && !self.is_a_checkpoint
    }

    /// Whether its changes are among the files that the user is to merge.
    pub fn is_in_the_result(&self) -> bool {
        !matches!(self.state, "reverted" | "waiting" | "parked")
    }
}

pub fn rows(state: &RunState, plan: &Plan, history: &TaskHistory) -> Vec<TaskRow> {
    let by_task = history.by_task(plan, state);
    let mut sharers = HashMap::new();
    for step in by_task.in_plan.values().chain(by_task.gone.values()).flatten() {
        *sharers.entry(step.id).or_default() += 1;
    }
    let rows = Rows { state, history, sharers };
    let (mut closed, mut rest) = (Vec::new(), Vec::new());
    let dropped = &state.plan().dropped;
    // A parent is only a heading for its children.
    for (key, task) in plan.keyed().filter(|(_, task)| task.is_work()) {
        let steps = by_task.of(task);
        let title =
            if task.story.is_some() { task.reference().label() } else { task.title.clone() };
        let row = rows.of(&title, rows.state_of(task, steps), steps);
        let row = TaskRow {
            id: Some(task.id.clone()),
            is_a_checkpoint: task.item.kind == crate::model::plan::TaskKind::Checkpoint,
            ..row
        };
        let row = if task.done { rows.with_proof(row, &key) } else { row };
        // The agent picks its own order in a checklist, and the report follows that.
        match steps.iter().find(|step| step.closes && task.story.is_none()) {
            Some(closing) => closed.push((closing.id, row)),
            None => rest.push(row),
        }
    }
    let mut others = by_task.of_no_task.clone();
    for (key, steps) in &by_task.gone {
        match steps.iter().rfind(|step| step.closes && !state.start().stories) {
            Some(closing) => {
                let how = match closing.fate {
                    Fate::Reverted => "reverted",
                    _ if closing.deleted.iter().any(|title| title == key) => "deleted",
                    _ => "done",
                };
                closed.push((closing.id, rows.with_proof(rows.of(key, how, steps), key)));
            }
            None => others.extend(steps),
        }
    }
    closed.sort_by_key(|(closing, _)| *closing);
    let mut all: Vec<_> = closed.into_iter().map(|(_, row)| row).chain(rest).collect();
    let is_listed =
        |title: &&String| all.iter().any(|row| row.state == "dropped" && row.title == **title);
    let unlisted: Vec<_> = dropped.iter().filter(|title| !is_listed(title)).collect();
    all.extend(unlisted.into_iter().map(|title| TaskRow::bare(title, "dropped")));
    if !others.is_empty() {
        let title = if state.start().stories {
            "Work on no story of this plan"
        } else {
            "Work that closed no task"
        };
        others.sort_by_key(|step| step.id);
        all.push(rows.of(title, "no task", &others));
    }
    for active in state.active_calls() {
        let Some(cost) = active.cost else { continue };
        let row = TaskRow::bare("The last call, which has not been judged yet", "no task");
        all.push(TaskRow { loops: vec![active.call.loop_number], cost_usd: cost.dollars(), ..row });
    }
    all
}

struct Rows<'a> {
    state: &'a RunState,
    history: &'a TaskHistory,
    /// How many tasks share each step's time and cost.
    sharers: HashMap<StepId, u32>,
}

impl Rows<'_> {
    fn state_of(&self, task: &Task, steps: &[&Step]) -> &'static str {
        let was_closed = steps.iter().any(|step| step.closes);
        let fate = effective(steps).first().map(|step| step.fate);
        if task.done {
            let is_new = was_closed || (task.story.is_some() && !steps.is_empty());
            if is_new { "done" } else { "done before" }
        } else if self.state.questions().holds_up(task) {
            "waiting"
        } else if self.state.backlog().is_parked(&task.reference()) {
            "parked"
        } else if fate == Some(Fate::Reverted) {
            "reverted"
        } else if self.state.plan().dropped.contains(&task.title) {
            "dropped"
        } else if was_closed && task.story.is_none() {
            "reopened"
        } else if task.required {
            "open"
        } else {
            "optional"
        }
    }

    /// Every step counts for the time and the cost, and only the effective ones for the rest.
    fn of(&self, title: &str, state: &'static str, steps: &[&Step]) -> TaskRow {
        let share = |step: &Step| self.sharers.get(&step.id).copied().unwrap_or(1);
        let costs = steps.iter().map(|step| step.cost.0 / u64::from(share(step)));
        let in_this_run = steps.iter().filter(|step| step.id.run == self.state.number());
        let kept = effective(steps);
        let mut commits: Vec<_> = kept.iter().flat_map(|step| step.commits.clone()).collect();
        if let Some(last) = kept.last().filter(|_| commits.is_empty() && state == "done") {
            commits.extend(self.later_commit(last));
        }
        let mut for_review = Vec::new();
        for remark in kept.iter().flat_map(|step| &step.for_review) {
            if !for_review.contains(remark) {
                for_review.push(remark.clone());
            }
        }
        TaskRow {
            loops: sorted(in_this_run.map(|step| step.loop_number)),
            commits,
            files: sorted(kept.iter().flat_map(|step| step.files.clone())),
            gates: steps.iter().rev().find_map(|step| step.gates),
            changed_checks: kept.iter().flat_map(|step| step.changed_checks.clone()).collect(),
            seconds: steps.iter().map(|step| step.took / share(step)).sum::<Duration>().as_secs(),
            cost_usd: Usd(costs.fold(0, u64::saturating_add)).dollars(),
            for_review,
            final_message: kept.last().map(|last| last.message.clone()).unwrap_or_default(),
            trees: kept.iter().map(|step| step.trees.clone()).collect(),
            ..TaskRow::bare(title, state)
        }
    }

    /// Work that a red gate held back goes into Ralph's next commit.
    fn later_commit(&self, held_back: &Step) -> Option<Commit> {
        if held_back.gates != Some("red") || self.state.start().commits != Some(true) {
            return None;
        }
        let mut later = self.history.steps().iter().filter(|step| step.id > held_back.id);
        later.find_map(|step| step.commits.last().cloned())
    }

    fn with_proof(&self, row: TaskRow, key: &str) -> TaskRow {
        let proof = self.state.proofs().of(key).cloned().unwrap_or_default();
        TaskRow { proof: proof.tests, proof_is_weak: proof.is_weak, ..row }
    }
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<BTreeSet<_>>().into_iter().collect()
}
