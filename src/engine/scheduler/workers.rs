//! What each worker does next. All workers share the run's limits, and one merge queue.

use super::{Action, CallBudget, JobKind, Scheduler, merges};
use crate::engine::breaker::Circuit;
use crate::engine::{LaneId, LaneState, Phase, Release, Wait};
use crate::model::units::Usd;

impl Scheduler<'_> {
    /// Returns what the next call may use, beside the calls that are under way.
    pub fn call_budget(&self) -> CallBudget {
        let (state, calls) = (self.state, self.budgets_in_use().count());
        let width =
            if state.workers().is_empty() { 1 } else { self.width().min(state.plan().tally.open) };
        let shares = width.saturating_sub(calls).max(1);
        let mut budget = CallBudget {
            loop_number: self.next_loop_number(),
            is_a_share: shares > 1 || calls > 0,
            ..CallBudget::default()
        };
        if let Some(whole) = self.settings.max_cost {
            let reserved = self.budgets_in_use().filter_map(|budget| budget.max_cost);
            let left = reserved.fold(whole.minus(state.spend().budget_used()), Usd::minus);
            let share = Usd(left.0.div_ceil(shares as u64));
            budget.max_cost = Some(share);
            budget.estimate = Some(state.spend().next_estimate(whole, share));
        }
        budget
    }

    /// Workers finish out of order, and a call that is cut short gives its number back.
    fn next_loop_number(&self) -> u32 {
        let (state, finished) = (self.state, self.state.checkpoints().list());
        if state.workers().is_empty()
            && finished.last().is_none_or(|last| last.number == state.loops())
        {
            return state.loops() + 1;
        }
        let mut taken: Vec<_> = finished.iter().map(|checkpoint| checkpoint.number).collect();
        taken.extend(self.budgets_in_use().map(|budget| budget.loop_number));
        taken.extend(state.active_calls().map(|active| active.call.loop_number));
        taken.sort_unstable();
        (1..).find(|number| taken.binary_search(number).is_err()).unwrap_or(1)
    }

    /// Parks, merges and lands stories whatever the limits say, since none of that calls the agent.
    pub(super) fn finish_started_work(&self) -> Option<Action> {
        let is_landing = |lane: &LaneState| matches!(lane.phase(), Phase::Landing(..));
        if let Some(step) = merges::land_batch(self) {
            return Some(step);
        }
        let settings = &self.settings.circuit_breaker;
        let step = self.idle_lanes().find_map(|lane| match self.reason_to_release(lane) {
            why if is_landing(lane) && why != Some(Release::Skipped) => {
                Some(Action::Land(lane.id()))
            }
            Some(why) => Some(Action::Release(lane.id(), why)),
            None if lane.phase().has_passed() => None,
            // The checkout's breaker is checked later, after the test for completion.
            None if lane.id().is_checkout() || !settings.enabled => None,
            None => {
                let (to, reason) = lane.breaker().next_transition(settings)?;
                Some(Action::SetBreaker(lane.id(), lane.breaker().transition(to, reason, self.now)))
            }
        });
        step.or_else(|| merges::next(self))
    }

    /// Returns `None` if the work is done in the user's checkout.
    pub(super) fn next_for_workers(&self) -> Option<Action> {
        let (state, workers) = (self.state, self.state.workers());
        let is_parallel = state.start().workers > 1 && state.plan().tally.open > 0;
        if state.checkout().assignment().is_some() || (workers.is_empty() && !is_parallel) {
            return None;
        }
        let loops_left = self.settings.max_loops.saturating_sub(state.session().loops()) as usize;
        let (places, budget) = (self.width().min(loops_left), self.call_budget());
        let may_call = self.budgets_in_use().count() < places && budget.max_cost != Some(Usd(0));
        let mut waits: Vec<Wait> = Vec::new();
        for lane in self.idle_lanes().filter(|lane| !lane.id().is_checkout()) {
            match (lane.phase(), lane.backoff().wait(self.settings, self.now)) {
                (Phase::Preparing, _) => return Some(Action::Start(lane.id(), JobKind::Prepare)),
                (Phase::Idle, None) if may_call => {
                    return Some(Action::Start(lane.id(), JobKind::Call(budget)));
                }
                (Phase::Idle, Some(wait)) => waits.push(wait),
                _ => {}
            }
        }
        // A worker that only waits to be merged leaves its place to the next story.
        let has_a_place = |lane: &&LaneState| self.width() == 1 || !lane.phase().has_passed();
        let may_assign = is_parallel && state.questions().next_accepted().is_none();
        if may_assign && workers.values().filter(has_a_place).count() < places {
            let tasks = self.pick();
            if !tasks.is_empty() {
                let free = (1..).map(LaneId).find(|id| !workers.contains_key(id))?;
                return Some(Action::Assign(free, tasks));
            }
        }
        let soonest = waits.into_iter().min_by_key(|wait| wait.until);
        Some(soonest.map_or(Action::AwaitJobs(None), Action::Wait))
    }

    /// How many workers may work at once: only one while something is wrong that all would run into.
    fn width(&self) -> usize {
        let (state, checkout) = (self.state, self.state.checkout());
        let is_wrong = checkout.gates().are_red()
            || checkout.breaker().circuit() != Circuit::Closed
            || state.session().budget_is_tight();
        if is_wrong { 1 } else { state.start().workers.max(1) as usize }
    }

    fn budgets_in_use(&self) -> impl Iterator<Item = &CallBudget> {
        self.busy.iter().filter_map(|(_, job)| match job {
            JobKind::Call(budget) => Some(budget),
            _ => None,
        })
    }

    pub(super) fn idle_lanes(&self) -> impl Iterator<Item = &LaneState> {
        self.state.lanes().filter(|lane| self.busy.iter().all(|(busy, _)| *busy != lane.id()))
    }
}
