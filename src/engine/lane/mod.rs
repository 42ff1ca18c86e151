//! The state of one lane: a workspace in which calls are made, one after another.

mod gates;
mod recent;
mod workspace;

use getset::{CopyGetters, Getters};
use serde::{Deserialize, Serialize};

pub use self::gates::{GateResults, GateState};
pub use self::recent::RecentLoops;
pub use self::workspace::WorkspaceState;
use super::backoff::Backoff;
use super::breaker::{Breaker, Reading};
use super::check_state::CheckState;
use super::stories::CarriedWorker;
use super::{
    AgentQuestion, Assignment, BatchPlace, Call, CallEnd, CarryOver, Cause, Event, GateRun,
    HatState, LaneId, LoopResult, Merge, PassedStories, Record, Release, Stage,
};
use crate::model::analysis::call::CallOutcome;
use crate::model::units::{Timestamp, Usd};

/// A lane's life cycle. The user's checkout is only ever `Idle`, `Calling` or `Called`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Phase {
    /// The worktree is not set up yet.
    Preparing,
    #[default]
    Idle,
    Calling(Box<ActiveCall>),
    /// The call has ended, and its work has not been checked yet.
    Called(Box<ActiveCall>, Box<CallEnd>),
    /// The work waits for its turn to be merged.
    Passed(PassedStories),
    /// The work is safe in this commit while the run's branch is merged into the worktree.
    Merging(PassedStories, String),
    /// The gates are green on this commit, and the run's branch is to move to it.
    Landing(PassedStories, String),
}

impl From<Stage> for Phase {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Preparing => Self::Preparing,
            Stage::Working => Self::Idle,
            Stage::Passed(passed) => Self::Passed(passed),
            Stage::Merging(passed, commit) => Self::Merging(passed, commit),
            Stage::Landing(passed, commit) => Self::Landing(passed, commit),
        }
    }
}

impl Phase {
    pub fn stage(&self) -> Stage {
        match self {
            Self::Preparing => Stage::Preparing,
            Self::Idle | Self::Calling(_) | Self::Called(..) => Stage::Working,
            Self::Passed(passed) => Stage::Passed(passed.clone()),
            Self::Merging(passed, commit) => Stage::Merging(passed.clone(), commit.clone()),
            Self::Landing(passed, commit) => Stage::Landing(passed.clone(), commit.clone()),
        }
    }

    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Passed(_) | Self::Merging(..) | Self::Landing(..))
    }
}

/// A call that has begun and has not been evaluated yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ActiveCall {
    pub call: Call,
    pub began: Timestamp,
    pub cost: Option<Usd>,
}

impl ActiveCall {
    /// Returns what to count against the budget, if the call may have cost something unreported.
    pub fn estimate_for(&self, outcome: &CallOutcome) -> Option<Usd> {
        let may_have_cost = outcome.is_loop()
            || matches!(outcome, CallOutcome::Interrupted | CallOutcome::OutOfBudget);
        if self.cost.is_none() && may_have_cost { self.call.estimate } else { None }
    }
}

/// Nothing in it grows with each loop, since each job carries a copy.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters, CopyGetters)]
#[getset(get = "pub")]
pub struct LaneState {
    #[getset(skip)]
    id: LaneId,
    phase: Phase,
    /// `None` for a checklist, where the agent picks its own task.
    #[getset(skip)]
    assignment: Option<Assignment>,
    workspace: WorkspaceState,
    gates: GateResults,
    checks: CheckState,
    breaker: Breaker,
    hats: HatState,
    recent: RecentLoops,
    backoff: Backoff,
    /// What the user said with `ralph say`, until a prompt has delivered it.
    notes: Vec<String>,
    /// What the agent or a gate is doing now.
    activity: Option<String>,
}

impl LaneState {
    pub fn id(&self) -> LaneId {
        self.id
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        self.assignment.as_ref()
    }

    pub fn active_call(&self) -> Option<&ActiveCall> {
        match &self.phase {
            Phase::Calling(active) | Phase::Called(active, _) => Some(active),
            _ => None,
        }
    }

    /// The checkout's lane at the beginning of a run.
    pub(super) fn carried(carried: &CarryOver) -> Self {
        Self {
            assignment: carried.stories.assignment.clone(),
            workspace: WorkspaceState::carried(carried),
            checks: carried.checks.clone(),
            breaker: Breaker::with_history(carried.transitions.clone()),
            hats: carried.hats.clone(),
            notes: carried.notes.clone(),
            ..Self::default()
        }
    }

    /// Returns a new worker's lane, which takes the user's notes over from this one.
    pub(super) fn new_worker(&mut self, id: LaneId, work: CarriedWorker) -> Self {
        Self {
            id,
            phase: work.stage.into(),
            assignment: Some(work.assignment),
            workspace: self.workspace.for_worker(),
            gates: self.gates.for_worker(),
            checks: self.checks.for_worker(),
            notes: std::mem::take(&mut self.notes),
            ..Self::default()
        }
    }

    /// Takes over the plan and the gate results of a worker whose commit is now on the branch.
    pub(super) fn receive_merge(&mut self, worker: &Self, merge: &Merge) {
        self.workspace.apply(&Event::PlanSeen(merge.plan.clone()));
        self.gates.take_over(&worker.gates);
        if let Some(acceptance) = &merge.accepted {
            self.checks.accept(acceptance);
        }
    }

    /// Makes the story ready to land as `commit`. `place` is given the commit that holds its work alone.
    pub(super) fn join_batch(
        &mut self,
        commit: &str,
        gates: &GateRun,
        place: impl FnOnce(String) -> BatchPlace,
    ) {
        let (Phase::Merging(passed, saved), Some(assignment)) =
            (self.phase.clone(), &mut self.assignment)
        else {
            return;
        };
        assignment.batch = Some(place(saved));
        self.phase = Phase::Landing(passed, commit.to_owned());
        // The results are those of the whole batch, and must not be taken for the story's alone.
        self.gates.apply(&Event::GatesRan(gates.clone()));
        self.gates.expire();
    }

    pub(super) fn leave_batch(&mut self) {
        let batch = self.assignment.as_mut().and_then(|assignment| assignment.batch.take());
        if let (Phase::Landing(passed, _), Some(batch)) = (&self.phase, batch) {
            self.phase = Phase::Merging(passed.clone(), batch.saved);
        }
    }

    /// A worker's loop counts as the trial loop of the run's own breaker.
    pub(super) fn count_workers_loop(&mut self, result: &LoopResult) {
        self.breaker.record(&Reading::default(), result.work.progress);
    }

    pub(super) fn add_note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub fn apply(&mut self, record: &Record) {
        let event = &record.event;
        self.hats.apply(event, self.workspace.known_fingerprint());
        if let (
            Event::Released { why: Release::Asked, .. },
            Some(AgentQuestion { task: Some(_), .. }),
        ) = (event, self.checks.question())
        {
            // What the hats handed over was about the task that now waits.
            self.hats.begin_again();
        }
        self.recent.apply(event, &self.phase, self.workspace.plan().tally);
        self.workspace.apply(event);
        let parks_nothing =
            self.checks.question().as_ref().is_some_and(|question| {
                question.leaves_other_work && question.work.files.is_empty()
            });
        if !(parks_nothing && matches!(event, Event::Released { why: Release::Asked, .. })) {
            self.gates.apply(event);
        }
        self.apply_to_checks(event);
        self.backoff.apply(record);
        match (event, std::mem::take(&mut self.phase)) {
            (Event::CallBegan(call), _) => {
                let active = ActiveCall { call: call.clone(), began: record.at, cost: None };
                self.phase = Phase::Calling(Box::new(active));
            }
            (Event::Spent(so_far), Phase::Calling(mut active)) => {
                active.cost = Some(*so_far);
                self.phase = Phase::Calling(active);
            }
            (Event::CallTaken { machine, agent }, Phase::Calling(mut active)) => {
                active.call.taken_by(machine, agent);
                self.phase = Phase::Calling(active);
            }
            (Event::CallEnded(end), Phase::Calling(active)) => {
                self.phase = Phase::Called(active, end.clone());
            }
            (Event::Evaluated(result), Phase::Called(active, end)) => {
                self.finish_loop(&active.call, &end, result);
            }
            (Event::StageChanged(stage), _) => self.set_stage(stage),
            (Event::Rebased { base, conflicts }, phase) => self.rebase(phase, base, conflicts),
            (Event::RolledBack { .. }, _) => self.assignment = None,
            (_, phase) => self.phase = phase,
        }
        match event {
            Event::Activity(activity) => self.activity = Some(activity.clone()),
            Event::Started(_)
            | Event::CallBegan(_)
            | Event::CallEnded(_)
            | Event::GatesRan(_)
            | Event::Ended(_) => {
                self.activity = None;
            }
            Event::Circuit(transition) => self.breaker.apply(transition),
            Event::Note(note) => self.add_note(note.clone()),
            Event::Assigned(assignment) => self.assignment = Some(assignment.clone()),
            Event::Released { .. } => self.end_assignment(),
            Event::Merged(merge) => {
                self.workspace.apply(&Event::PlanSeen(merge.plan.clone()));
                self.end_assignment();
            }
            _ => {}
        }
    }

    fn apply_to_checks(&mut self, event: &Event) {
        let checks = &mut self.checks;
        match event {
            Event::UserChanged(files) => checks.add_users_files(files),
            Event::TaskGatesSeen(gates) => checks.set_task_gates(gates),
            Event::Measured { baseline, original } => checks.measure(baseline, original),
            Event::CallEnded(end) => checks.declare(&end.report.claim.changed_checks),
            Event::QuestionClosed { declarations, .. } => checks.declare(declarations),
            Event::Evaluated(result) => checks.review(&result.review),
            Event::Answered(answer) => checks.answer(answer),
            Event::Released { why, .. } => checks.release(why),
            Event::RolledBack { .. } => checks.forget_baselines(),
            Event::Ended(ending) if ending.cause == Cause::Finished => checks.complete(),
            _ => {}
        }
        if let Some(acceptance) = event.acceptance(self.id) {
            checks.accept(acceptance);
        }
    }

    fn finish_loop(&mut self, call: &Call, end: &CallEnd, result: &LoopResult) {
        if let Some(counts) = &result.counts {
            self.breaker.record(&counts.breaker, result.work.progress);
        }
        if result.prompt_was_read(end) {
            self.notes.drain(..call.notes_sent.min(self.notes.len()));
        }
        let Some(assignment) = &mut self.assignment else { return };
        assignment.refuted += u32::from(result.refuted);
        assignment.learnings.extend(result.learnings.iter().cloned());
        match &result.passed {
            Some(_) if self.id.is_checkout() => self.end_assignment(),
            Some(passed) => self.phase = Phase::Passed(passed.clone()),
            None => {}
        }
    }

    fn set_stage(&mut self, stage: &Stage) {
        self.phase = stage.clone().into();
        let hook_failed = self.gates.failures().any(|result| result.is_commit());
        if let Some(assignment) = &mut self.assignment {
            assignment.refuted += u32::from(hook_failed && *stage == Stage::Working);
        }
    }

    fn rebase(&mut self, phase: Phase, base: &str, conflicts: &[String]) {
        if let (Phase::Merging(passed, _), []) = (phase, conflicts) {
            self.phase = Phase::Passed(passed);
        }
        let Some(assignment) = &mut self.assignment else { return };
        if assignment.base.replace(base.to_owned()).as_deref() != Some(base) {
            assignment.rebased = Some(conflicts.to_vec());
            // What other workers have changed is not this agent's fault.
            self.breaker.clear_counts();
            self.gates.expire();
        }
    }

    /// The next task starts with a clean slate. A checklist's hats still owe their review.
    fn end_assignment(&mut self) {
        if self.assignment.take().is_some() {
            self.hats.reset();
        }
        self.breaker.start_again();
        self.recent = RecentLoops::default();
    }
}
