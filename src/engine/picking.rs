//! Where Ralph picks the work: which stories are next, when to park them, and when none can run.

use super::breaker::Circuit;
use super::{Cause, Ending, Release, Situation, State, Step};
use crate::model::plan::{Task, TaskRef};
use crate::model::text;

const LARGEST_BATCH: usize = 5;
const MAX_REFUTED: u32 = 3;
const MAX_PARKED_IN_A_ROW: u32 = 2;

impl Situation<'_> {
    /// The next story, with others of its category. Empty if none is ready and free.
    pub fn pick(&self) -> Vec<TaskRef> {
        let stories = &self.state.carried.stories;
        let taken: Vec<_> = self.state.workers.values().filter_map(State::assignment).collect();
        let taken: Vec<_> =
            taken.iter().flat_map(|it| &it.tasks).filter_map(|it| self.plan.find(it)).collect();
        let module = |task: &Task| task.story.as_ref().and_then(|story| story.module.clone());
        // Unless the user gave a number of workers, a module has one.
        let shares_a_module = |task: &Task, other: &Task| {
            self.settings.parallel.is_none()
                && module(task).is_some()
                && module(task) == module(other)
        };
        let mut free = self.plan.ready().into_iter().filter(|task| {
            !stories.is_parked(&task.reference())
                && !taken.iter().any(|other| other.id == task.id || shares_a_module(task, other))
        });
        let kind = |task: &Task| {
            let was_tried = stories.tried.iter().any(|tried| tried.task == task.reference());
            let category = task.story.as_ref()?.category.clone().filter(|_| !was_tried)?;
            Some((category, module(task)))
        };
        let Some(first) = free.next() else { return Vec::new() };
        let room = if kind(first).is_some() { LARGEST_BATCH - 1 } else { 0 };
        let alike = free.filter(|task| kind(task) == kind(first)).take(room);
        [first].into_iter().chain(alike).map(Task::reference).collect()
    }

    /// Why the assignment of this state, the run's own or a worker's, must end unfinished.
    pub(super) fn release(&self, of: &State) -> Option<Release> {
        let assignment = of.assignment()?;
        if assignment.tasks.iter().any(|task| self.state.carried.stories.is_parked(task)) {
            return Some(Release::Skipped);
        }
        if !assignment.tasks.iter().all(|task| self.plan.is_open(task)) {
            return Some(Release::Withdrawn);
        }
        let (at, settings) = (Situation { state: of, ..*self }, &self.settings.circuit_breaker);
        let refuted = (assignment.refuted >= MAX_REFUTED)
            .then(|| format!("the gates refuted {}", text::count(assignment.refuted, "claim")));
        let reason = refuted
            .or(of.breaker.within(0, settings).filter(|_| settings.enabled))
            .or(at.test_only().map(|ending| ending.reason))
            .filter(|_| assignment.stage == super::Stage::Working)?;
        let reason = at.with_symptom(reason);
        Some(if assignment.tasks.len() > 1 {
            Release::Split(reason)
        } else {
            Release::Stuck(reason)
        })
    }

    pub(super) fn too_many_parked(&self) -> Option<Step> {
        let (state, parked) = (self.state, &self.state.carried.stories.parked);
        (state.parked_in_a_row >= MAX_PARKED_IN_A_ROW && state.breaker.circuit() != Circuit::Open)
            .then(|| {
                let last = parked.iter().skip(parked.len().saturating_sub(2));
                let what = self.dead_end().map_or_else(
                    || {
                        last.map(|it| format!("{} ({})", it.task.id, it.reason))
                            .collect::<Vec<_>>()
                            .join("; ")
                    },
                    |ending| ending.reason,
                );
                let reason = format!("two stories were parked in a row: {what}");
                Step::Shift(None, state.breaker.transition(Circuit::Open, reason, self.now))
            })
    }

    pub(super) fn dead_end(&self) -> Option<Ending> {
        let state = self.state;
        let is_idle = state.assignment().is_none() && state.workers.is_empty();
        if !state.picks() || state.plan.tally.open == 0 || !is_idle || !self.pick().is_empty() {
            return None;
        }
        let parked = state.carried.stories.parked_in(self.plan);
        let parked = parked.map(|it| format!("{} is parked ({})", it.task.id, it.reason));
        let waiting = self.plan.waiting().into_iter();
        let waiting =
            waiting.map(|(task, on)| format!("{} waits for {}", task.id, text::list(on, 5)));
        let mut blocks: Vec<_> = parked.chain(waiting).collect();
        if let more @ 2.. = blocks.len().saturating_sub(20) {
            blocks.splice(20.., [format!("and {more} more")]);
        }
        Some(Ending::new(Cause::DeadEnd, format!("a dead end: {}", blocks.join("; "))))
    }

    /// The gates run before the first story, so that it is not blamed for what was red already.
    pub(super) fn baseline(&self) -> Option<Step> {
        let state = self.state;
        (state.picks() && state.plan.tally.open > 0 && !state.now.gates_known)
            .then_some(Step::RunGates)
    }

    pub(super) fn assign(&self) -> Option<Step> {
        let wanted = self.state.picks() && self.state.assignment().is_none();
        let tasks = if wanted { self.pick() } else { Vec::new() };
        (!tasks.is_empty()).then_some(Step::Assign(None, tasks))
    }
}
