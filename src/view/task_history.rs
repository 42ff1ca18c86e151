//! Works out from the journal which task each call belongs to, and what became of its changes.
//!
//! | The call | Belongs to |
//! |---|---|
//! | Was assigned stories, closed tasks, or asked about one | Those tasks |
//! | Began with a gate red that an earlier call broke | That call's task |
//! | Is a hat's review, or mends what a review found | The task of the call before |
//! | Names an open task in its status block | That task |
//! | Is none of these | The task that closes next; failing that, the next open task, or the last one closed |

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use crate::engine::{
    Cause, Commit, DeclaredChange, Event, GateRun, LaneId, LaneState, LoopResult, Merge, Phase,
    Record, Release, Revert, Rollback, RunState, StepId,
};
use crate::host::snapshot::StepTrees;
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::model::plan::{Plan, Task, TaskRef};
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::{ContentId, Timestamp, Usd};

/// Where a step's changes are now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    InTree,
    /// Parked, or still in a worker's worktree.
    SetAside,
    RolledBack,
    Reverted,
    /// A worker's call, for which the step of its merged commit now stands.
    Squashed,
}

/// One call, or the merge of a worker's calls.
#[derive(Debug, Clone)]
pub struct Step {
    pub id: StepId,
    pub loop_number: u32,

    /// The keys of its tasks. Empty until they are known.
    pub tasks: Vec<String>,
    pub closes: bool,
    pub fate: Fate,
    pub trees: StepTrees,
    pub files: Vec<String>,
    pub commits: Vec<Commit>,
    pub changed_checks: Vec<DeclaredChange>,
    pub for_review: Vec<String>,
    /// The start of the agent's last message.
    pub message: String,
    /// The titles of the tasks that it closed by deleting them.
    pub deleted: Vec<String>,
    /// "green", "red" or "none". `None` if the gates were not due.
    pub gates: Option<&'static str>,
    /// The time and the cost are zero for a merge.
    pub took: Duration,
    pub cost: Usd,
    lane: LaneId,
    /// It follows up on an earlier step's task, which may be closed by now.
    is_follow_up: bool,
}

#[derive(Debug, Default)]
pub struct TaskHistory {
    steps: Vec<Step>,

    /// Each red gate by its command, with the step that broke it.
    broken_gates: BTreeMap<String, usize>,
    /// The gates that were red when the checkout's present call began.
    red_before_call: Vec<String>,
    /// For each lane, the first step whose work has been neither accepted nor parked.
    unaccepted_from: HashMap<LaneId, usize>,
    /// For each lane, how long the run had taken when its latest call began.
    runtime_at_call: HashMap<LaneId, Duration>,
    /// The commands of the gates that Ralph has run and seen pass.
    passed_gates: HashSet<String>,
    /// When the worktree of the latest start was made, if that start had one.
    worktree: Option<Timestamp>,
}

/// The steps of a history, sorted by task.
#[derive(Default)]
pub struct StepsByTask<'a> {
    /// By the id of a task of the plan.
    pub in_plan: HashMap<&'a str, Vec<&'a Step>>,
    /// By the key of a task that the plan no longer has.
    pub gone: BTreeMap<&'a str, Vec<&'a Step>>,
    pub of_no_task: Vec<&'a Step>,
}

impl<'a> StepsByTask<'a> {
    pub fn of(&self, task: &Task) -> &[&'a Step] {
        self.in_plan.get(&*task.id).map_or(&[], Vec::as_slice)
    }

    /// The tasks of the plan that have a step which `is_wanted` picks.
    pub fn tasks_with<'p>(
        &self,
        plan: &'p Plan,
        is_wanted: impl Fn(&Step) -> bool,
    ) -> Vec<&'p Task> {
        plan.tasks.iter().filter(|task| self.of(task).iter().any(|step| is_wanted(step))).collect()
    }
}

/// Returns those of one task's steps that make up its changes: the ones in the tree, or else its last try.
pub fn effective<'a>(steps: &[&'a Step]) -> Vec<&'a Step> {
    let fates = || steps.iter().map(|step| step.fate);
    let fate = fates().find(|fate| *fate == Fate::InTree).or(fates().next_back());
    steps.iter().copied().filter(|step| Some(step.fate) == fate).collect()
}

impl TaskHistory {
    /// Reads all the runs that are kept. Also returns the state of the latest.
    pub fn read(store: &Store) -> Result<(Self, RunState), Problem> {
        Self::read_from(store, 0)
    }

    /// As [`Self::read`], but leaves out the runs before `first_run`.
    pub fn read_from(store: &Store, first_run: u32) -> Result<(Self, RunState), Problem> {
        let mut history = Self::default();
        let state = Journal::replay_all(store, |state, record| {
            if state.number() >= first_run {
                history.add(state, record);
            }
        })?;
        Ok((history, state))
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn has_seen_pass(&self, command: &str) -> bool {
        self.passed_gates.contains(command)
    }

    /// `state` is the run as it was before the record.
    pub fn add(&mut self, state: &RunState, record: &Record) {
        let lane = state.lane(record.lane);
        match &record.event {
            Event::Started(start) => {
                let worktree = start.worktree.as_ref().map(|worktree| worktree.made_at);
                if std::mem::replace(&mut self.worktree, worktree) != worktree {
                    self.leave_unfinished_work();
                }
            }
            Event::CallBegan(_) => {
                self.runtime_at_call.insert(record.lane, record.ran());
                if record.lane.is_checkout() {
                    self.red_before_call =
                        lane.gates().failures().map(|red| red.gate.run.clone()).collect();
                }
            }
            Event::GatesRan(run) => {
                let passed = run.results.iter().filter(|result| result.failure.is_none());
                self.passed_gates.extend(passed.map(|result| result.gate.run.clone()));
            }
            Event::Evaluated(result) => self.add_call(state, record, result),
            Event::Merged(merge) if !record.lane.is_checkout() => {
                self.add_merge(state, lane, merge)
            }
            Event::Merged(merge) => {
                if let Some(last) =
                    self.steps.iter_mut().rfind(|step| step.is_for(&merge.passed.tasks))
                {
                    last.closes = true;
                    last.gates = lane.gates().last().map(GateRun::colour);
                    last.commits.clone_from(&merge.commits);
                    last.changed_checks
                        .extend(merge.accepted.iter().flat_map(|it| it.changes.clone()));
                }
            }
            Event::Accepted(acceptance) => {
                if let Some(last) = self.steps.last_mut() {
                    last.changed_checks.extend(acceptance.changes.iter().cloned());
                }
            }
            Event::Released { why, .. } => self.release(lane, why),
            Event::Answered(answer) if answer.is_accepted => {
                let steps = self.steps.iter_mut().rev().filter(|step| step.is_for(&answer.tasks));
                let parked = steps.take_while(|step| step.fate == Fate::SetAside);
                parked.for_each(|step| step.fate = Fate::InTree);
            }
            Event::RolledBack { to, .. } => self.roll_back(to),
            Event::RevertPassed(revert) => self.revert(revert),
            Event::Ended(ending) if ending.cause == Cause::Finished => {
                if let Some(last) = self.steps.iter().rfind(|step| step.closes) {
                    self.assign_waiting(&last.tasks.clone());
                }
            }
            _ => {}
        }
        if record.event.acceptance(record.lane).is_some() {
            self.unaccepted_from.remove(&record.lane);
        }
    }

    fn next_id(&self, state: &RunState) -> StepId {
        let last = self.steps.last().filter(|last| last.id.run == state.number());
        StepId { run: state.number(), index: last.map_or(0, |last| last.id.index + 1) }
    }

    fn add_call(&mut self, state: &RunState, record: &Record, result: &LoopResult) {
        let lane = state.lane(record.lane);
        let Phase::Called(active, end) = lane.phase() else { return };
        // Journals of formats 1 and 2 have no keys.
        let mut tasks = match (lane.assignment(), &result.tasks[..]) {
            (Some(assignment), []) => assignment.tasks.iter().map(TaskRef::label).collect(),
            (None, []) => {
                let disputed = result.review.dispute.iter().flat_map(|dispute| &dispute.tasks);
                result.closed.iter().chain(disputed.map(|task| &task.title)).cloned().collect()
            }
            (_, keys) => keys.to_vec(),
        };
        let followed = if tasks.is_empty() { self.followed_step(lane, result) } else { None };
        match followed {
            Some(step) => tasks.clone_from(&self.steps[step].tasks),
            None if tasks.is_empty() => tasks.extend(result.named_task.clone()),
            None if lane.assignment().is_none() => self.assign_waiting(&tasks),
            None => {}
        }
        let index = self.steps.len();
        self.unaccepted_from.entry(lane.id()).or_insert(index);
        if let (Some(run), None) = (lane.gates().fresh(), lane.assignment()) {
            self.broken_gates
                .retain(|command, _| run.failures().any(|red| red.gate.run == *command));
            let newly_red =
                run.failures().filter(|red| !self.red_before_call.contains(&red.gate.run));
            self.broken_gates.extend(newly_red.map(|red| (red.gate.run.clone(), index)));
        }
        let began = self.runtime_at_call.get(&record.lane).copied().unwrap_or_default();
        let (before, after_agent, after) =
            (active.call.tree.clone(), end.tree.clone(), result.tree.clone());
        self.steps.push(Step {
            id: self.next_id(state),
            loop_number: active.call.loop_number,

            tasks,
            closes: !result.closed.is_empty() && lane.id().is_checkout(),
            fate: if lane.id().is_checkout() { Fate::InTree } else { Fate::SetAside },
            trees: StepTrees { before, after_agent, after },
            files: result.files.clone(),
            commits: result.commits.clone(),
            changed_checks: result
                .review
                .accepted
                .iter()
                .flat_map(|it| it.changes.clone())
                .collect(),
            for_review: end.report.claim.for_review.clone(),
            message: text::one_line(end.report.prose(), 300),
            deleted: result.deleted.clone(),
            gates: lane.gates().fresh().map(GateRun::colour),
            took: record.ran().saturating_sub(began),
            cost: active.cost.unwrap_or_default(),
            lane: lane.id(),
            is_follow_up: followed.is_some(),
        });

        for (old, new) in &result.review.renamed {
            let keys = self.steps.iter_mut().flat_map(|step| &mut step.tasks);
            keys.filter(|key| *key == old).for_each(|key| key.clone_from(new));
        }
    }

    /// Returns the earlier step whose work this call mends or reviews, if there is one.
    fn followed_step(&self, lane: &LaneState, result: &LoopResult) -> Option<usize> {
        let broken = || {
            self.broken_gates.iter().filter(|(command, _)| self.red_before_call.contains(command))
        };
        let is_mended =
            |command: &String| lane.gates().failures().all(|red| red.gate.run != *command);
        let breaker = broken().min_by_key(|(command, step)| (!is_mended(command), **step));
        let follows_a_review = lane.hats().is_about_a_fault() || !result.work.progress;
        match breaker {
            Some((_, step)) => Some(*step),
            None if result.turn.is_some() && follows_a_review => self.steps.len().checked_sub(1),
            None => None,
        }
    }

    /// Gives these tasks to the latest steps that have none.
    fn assign_waiting(&mut self, tasks: &[String]) {
        let since_last_closing = self.steps.iter_mut().rev().take_while(|step| !step.closes);
        since_last_closing
            .filter(|step| step.tasks.is_empty())
            .for_each(|step| step.tasks = tasks.to_vec());
    }

    fn unaccepted(&mut self, lane: LaneId) -> Vec<&mut Step> {
        let first = self.unaccepted_from.get(&lane).copied().unwrap_or(self.steps.len());
        self.steps[first..].iter_mut().filter(|step| step.lane == lane).collect()
    }

    fn add_merge(&mut self, state: &RunState, lane: &LaneState, merge: &Merge) {
        let (Phase::Landing(_, commit), Some(assignment)) = (lane.phase(), lane.assignment())
        else {
            return;
        };
        let id = self.next_id(state);
        let mut calls = self.unaccepted(lane.id());
        calls.iter_mut().for_each(|call| call.fate = Fate::Squashed);
        let Some(last) = calls.last() else { return };
        let (before, after) = (
            ContentId(assignment.parent().cloned().unwrap_or_default()),
            ContentId(commit.clone()),
        );
        let step = Step {
            id,

            closes: true,
            fate: Fate::InTree,
            trees: StepTrees { before, after_agent: after.clone(), after },
            files: calls.iter().flat_map(|call| call.files.clone()).collect(),
            commits: merge.commits.clone(),
            changed_checks: merge.accepted.iter().flat_map(|it| it.changes.clone()).collect(),
            for_review: calls.iter().flat_map(|call| call.for_review.clone()).collect(),
            took: Duration::ZERO,
            cost: Usd::default(),
            ..(**last).clone()
        };
        self.steps.push(step);
    }

    fn release(&mut self, lane: &LaneState, why: &Release) {
        let question = lane.checks().question().as_ref().filter(|_| *why == Release::Asked);
        match question.filter(|question| question.leaves_other_work) {
            Some(question) if question.work.files.is_empty() => {}
            Some(_) => {
                if let Some(last) = self.steps.last_mut() {
                    last.fate = Fate::SetAside;
                }
            }
            None => {
                if *why != Release::Withdrawn {
                    self.unaccepted(lane.id())
                        .into_iter()
                        .for_each(|step| step.fate = Fate::SetAside);
                }
                self.unaccepted_from.remove(&lane.id());
            }
        }
    }

    /// Work that closed no task stays behind when a start moves to or from a worktree.
    fn leave_unfinished_work(&mut self) {
        let unfinished = self.steps.iter_mut().rev().take_while(|step| !step.closes);
        unfinished
            .filter(|step| step.fate == Fate::InTree)
            .for_each(|step| step.fate = Fate::SetAside);
        self.broken_gates.clear();
        self.unaccepted_from.remove(&LaneId::CHECKOUT);
    }

    fn revert(&mut self, revert: &Revert) {
        for step in self.steps.iter_mut().filter(|step| revert.steps.contains(&step.id)) {
            step.fate = Fate::Reverted;
            if step.tasks.is_empty() {
                step.tasks.clone_from(&revert.keys);
            }
        }
    }

    fn roll_back(&mut self, to: &Rollback) {
        let run = self.steps.last().map(|last| last.id.run);
        let is_affected = |step: &&mut Step| {
            Some(step.id.run) == run && !matches!(step.fate, Fate::SetAside | Fate::Squashed)
        };
        for step in self.steps.iter_mut().filter(is_affected) {
            let is_gone = matches!(to, Rollback::Loop(last) if step.loop_number > *last);
            step.fate = if is_gone { Fate::RolledBack } else { Fate::InTree };
        }
        self.unaccepted_from.remove(&LaneId::CHECKOUT);
    }

    /// `state` is that of the latest run.
    pub fn by_task<'a>(&'a self, plan: &'a Plan, state: &RunState) -> StepsByTask<'a> {
        // A later entry wins, so that a task's present key does over another's former one.
        let former = plan
            .tasks
            .iter()
            .flat_map(|task| task.former_keys.iter().map(move |key| (key.clone(), task)));
        let stories = plan.tasks.iter().filter(|task| task.story.is_some());
        let labels = stories.map(|task| (task.reference().key(), task));
        let by_key: HashMap<_, _> = former.chain(labels).chain(plan.keyed()).collect();

        let next = plan
            .open_in_order()
            .into_iter()
            .find(|task| task.story.is_none() && !state.questions().holds_up(task));
        let last_closing = self.steps.iter().rposition(|step| step.closes);
        let mut sorted = StepsByTask::default();
        for (index, step) in self.steps.iter().enumerate() {
            let mut keys = &step.tasks;
            if keys.is_empty() {
                match (next, last_closing) {
                    _ if step.id.run != state.number() || Some(index) < last_closing => {
                        sorted.of_no_task.push(step)
                    }
                    (Some(task), _) => sorted.in_plan.entry(&task.id).or_default().push(step),
                    (None, Some(last)) => keys = &self.steps[last].tasks,
                    (None, None) => sorted.of_no_task.push(step),
                }
            }
            for key in keys {
                match by_key.get(key) {
                    Some(task) => sorted.in_plan.entry(&task.id).or_default().push(step),
                    None => sorted.gone.entry(key).or_default().push(step),
                }
            }
        }
        for task in &plan.tasks {
            if let Some(steps) = sorted.in_plan.get_mut(&*task.id) {
                drop_earlier_namesake(steps, task, state.number());
            }
        }
        sorted
    }
}

/// A task that one run closed, and that a later run has as open, is new work under an old title.
fn drop_earlier_namesake(steps: &mut Vec<&Step>, task: &Task, latest_run: u32) {
    let mut open_in_run = if task.done { None } else { Some(latest_run) };
    let namesake = steps.iter().rposition(|step| {
        let is_earlier = step.closes
            && step.fate == Fate::InTree
            && open_in_run.is_some_and(|run| step.id.run < run);
        if !step.is_follow_up {
            open_in_run = Some(step.id.run);
        }
        is_earlier
    });
    if let Some(closing) = namesake {
        let run = steps[closing].id.run;
        steps.retain(|step| step.id.run > run);
    }
}

impl Step {
    fn is_for(&self, tasks: &[TaskRef]) -> bool {
        tasks
            .iter()
            .any(|task| self.tasks.iter().any(|key| *key == task.title || *key == task.label()))
    }
}
