//! For a plan of stories: which stories are next, when to park them, and when none can run.

use super::{Action, Scheduler, with_symptom};
use crate::engine::breaker::Circuit;
use crate::engine::{Cause, Ending, LaneId, LaneState, Phase, Release};
use crate::model::plan::{Task, TaskRef};
use crate::model::text;

const MAX_BATCH: usize = 5;
const MAX_REFUTED: u32 = 3;
const MAX_PARKED_IN_A_ROW: u32 = 2;

impl Scheduler<'_> {
    /// Returns the next story, with others of its category. Empty if none is ready and free.
    pub fn pick(&self) -> Vec<TaskRef> {
        let backlog = self.state.backlog();
        let assignments = self.state.workers().values().filter_map(LaneState::assignment);
        let taken = assignments.flat_map(|assignment| &assignment.tasks);
        let taken: Vec<_> = taken.filter_map(|task| self.plan.find(task)).collect();
        let module = |task: &Task| task.story.as_ref().and_then(|story| story.module.clone());
        // Unless the user gave a number of workers, each module has one.
        let shares_a_module = |task: &Task, other: &Task| {
            self.settings.parallel.is_none()
                && module(task).is_some()
                && module(task) == module(other)
        };
        let mut free = self.plan.ready().into_iter().filter(|task| {
            !backlog.is_parked(&task.reference())
                && !self.state.questions().holds_up(task)
                && !taken.iter().any(|other| other.id == task.id || shares_a_module(task, other))
        });
        // Stories with the same key may share a batch.
        let batch_key = |task: &Task| {
            if backlog.tried().iter().any(|tried| tried.task == task.reference()) {
                return None;
            }
            Some((task.story.as_ref()?.category.clone()?, module(task)))
        };
        let Some(first) = free.next() else { return Vec::new() };
        let room = if batch_key(first).is_some() { MAX_BATCH - 1 } else { 0 };
        let alike = free.filter(|task| batch_key(task) == batch_key(first)).take(room);
        [first].into_iter().chain(alike).map(Task::reference).collect()
    }

    /// Returns why the lane's work must be set aside, if it must.
    pub(super) fn reason_to_release(&self, lane: &LaneState) -> Option<Release> {
        if lane.checks().dispute().is_some() {
            return Some(Release::Disputed);
        }
        if lane.checks().question().is_some() {
            return Some(Release::Asked);
        }
        let (assignment, breaker) = (lane.assignment()?, &self.settings.circuit_breaker);
        if assignment.tasks.iter().any(|task| self.state.backlog().is_parked(task)) {
            return Some(Release::Skipped);
        }
        if !assignment.tasks.iter().all(|task| self.plan.is_open(task)) {
            return Some(Release::Withdrawn);
        }
        if !matches!(lane.phase(), Phase::Idle) {
            return None;
        }
        let reason = if assignment.refuted >= MAX_REFUTED {
            format!("the gates refuted {}", text::count(assignment.refuted, "claim"))
        } else if let Some(trigger) = lane.breaker().trigger_within(0, breaker)
            && breaker.enabled
        {
            trigger
        } else {
            self.test_only(lane)?.reason
        };
        let reason = with_symptom(lane, reason);
        let is_a_batch = assignment.tasks.len() > 1;
        Some(if is_a_batch { Release::Split(reason) } else { Release::Stuck(reason) })
    }

    /// Returns why the run's breaker must open, if too many stories were parked in a row.
    pub(super) fn too_many_parked(&self) -> Option<String> {
        let backlog = self.state.backlog();
        let is_open = self.state.checkout().breaker().circuit() == Circuit::Open;
        if *backlog.parked_in_a_row() < MAX_PARKED_IN_A_ROW || is_open {
            return None;
        }
        let last = backlog.parked().iter().skip(backlog.parked().len().saturating_sub(2));
        let last: Vec<_> =
            last.map(|story| format!("{} ({})", story.task.id, story.reason)).collect();
        let details = self.dead_end().map_or(last.join("; "), |ending| ending.reason);
        Some(format!("two stories were parked in a row: {details}"))
    }

    pub(super) fn dead_end(&self) -> Option<Ending> {
        let is_idle = self.state.lanes().all(|lane| lane.assignment().is_none());
        if !self.has_open_stories() || !is_idle || !self.pick().is_empty() {
            return None;
        }
        let mut blocks = Vec::new();
        for parked in self.state.backlog().parked_in(self.plan) {
            blocks.push(format!("{} is parked ({})", parked.task.id, parked.reason));
        }
        for (task, needed) in self.plan.waiting() {
            blocks.push(format!("{} waits for {}", task.id, text::list(needed, 5)));
        }
        if let more @ 2.. = blocks.len().saturating_sub(20) {
            blocks.splice(20.., [format!("and {more} more")]);
        }
        Some(Ending::new(Cause::DeadEnd, format!("a dead end: {}", blocks.join("; "))))
    }

    pub(super) fn assign_to_checkout(&self) -> Option<Action> {
        if !self.state.start().stories || self.state.checkout().assignment().is_some() {
            return None;
        }
        let tasks = self.pick();
        (!tasks.is_empty()).then_some(Action::Assign(LaneId::CHECKOUT, tasks))
    }

    fn has_open_stories(&self) -> bool {
        self.state.start().stories && self.state.plan().tally.open > 0
    }
}
