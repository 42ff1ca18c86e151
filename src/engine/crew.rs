//! What each worker does next. All share the run's limits, and only one merges at a time.

use super::breaker::Circuit;
use super::{Release, Situation, Stage, State, Step, Wait};
use crate::model::units::Usd;

/// What a worker is sent off to do, in its own worktree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Prepare,
    Loop(Order),
    /// Judge the call that a kill cut off.
    Settle,
    Merge,
}

/// What a call may use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Order {
    pub loop_number: u32,
    pub budget: Option<Usd>,
    /// The rest of the run's budget is with other workers, or kept for them.
    pub budget_is_a_share: bool,
    /// What is counted against the budget if the call does not give its cost.
    pub estimate: Option<Usd>,
}

impl Situation<'_> {
    pub fn order(&self) -> Order {
        let state = self.state;

        let under_way: Vec<_> = (self.orders().map(|order| order.loop_number))
            .chain(state.calls_under_way().map(|pending| pending.call.loop_number))
            .collect();
        // Workers finish out of order, and a call that is cut short gives its number back.
        let finished = state.checkpoints.iter().map(|checkpoint| checkpoint.number);
        let mut taken: Vec<_> = match state.checkpoints.last() {
            Some(last) if last.number == state.loops() && state.workers.is_empty() => Vec::new(),
            _ => finished.chain(under_way).collect(),
        };
        taken.sort_unstable();
        let first = if taken.is_empty() { state.loops() + 1 } else { 1 };
        let loop_number = (first..).find(|n| taken.binary_search(n).is_err()).unwrap_or(first);

        let lent = self.orders().filter_map(|order| order.budget);
        let left = self
            .settings
            .max_cost
            .map(|most| lent.fold(most.minus(state.budget_used()), Usd::minus));
        let width =
            if state.workers.is_empty() { 1 } else { self.width().min(state.plan.tally.open) };
        let takers = width.saturating_sub(self.orders().count()).max(1);
        let budget = left.map(|left| Usd(left.0.div_ceil(takers as u64)));
        let limits = self.settings.max_cost.zip(budget);
        Order {
            loop_number,
            budget,
            estimate: limits.map(|(whole, allowed)| state.estimates.for_next_call(whole, allowed)),
            budget_is_a_share: takers > 1 || self.orders().next().is_some(),
        }
    }

    /// Finishes what is under way, whatever the limits say: none of it calls the agent.
    pub(super) fn housekeeping(&self) -> Option<Step> {
        if let Some(why) = self.release(self.state) {
            return Some(Step::Release(None, why));
        }
        let is_landing = |worker: &State| matches!(stage(worker), Stage::Landing(..));
        let may_merge = !self.out_of_time()
            && !self.busy.iter().any(|(_, job)| *job == Job::Merge)
            && !self.state.workers.values().any(is_landing);
        let settings = &self.settings.circuit_breaker;
        self.idle_workers().find_map(|(number, worker)| {
            match (stage(worker), self.release(worker)) {
                _ if worker.pending.is_some() => Some(Step::Start(number, Job::Settle)),
                (Stage::Landing(..), why) if why != Some(Release::Skipped) => {
                    Some(Step::Land(number))
                }
                (_, Some(why)) => Some(Step::Release(Some(number), why)),
                (Stage::Passed(_) | Stage::Merging(..), _) => {
                    may_merge.then_some(Step::Start(number, Job::Merge))
                }
                _ => {
                    worker.breaker.due(settings).filter(|_| settings.enabled).map(|(to, reason)| {
                        Step::Shift(Some(number), worker.breaker.transition(to, reason, self.now))
                    })
                }
            }
        })
    }

    /// `None` if the work is done in the user's own tree.
    pub(super) fn crew(&self) -> Option<Step> {
        let state = self.state;
        let is_parallel = state.now.start.workers > 1 && state.plan.tally.open > 0;
        if state.assignment().is_some() || (state.workers.is_empty() && !is_parallel) {
            return None;
        }
        let held = self.refusal.filter(|wait| wait.until > self.now).cloned();
        if let Some(wait) = held.or_else(|| self.rest()) {
            return Some(Step::Wait(wait));
        }
        let (order, calls) = (self.order(), self.orders().count());
        let loops_left = self.settings.max_loops.saturating_sub(state.now.loops) as usize;
        let may_call = calls < self.width().min(loops_left) && order.budget != Some(Usd::default());
        let mut soonest: Option<Wait> = None;
        for (number, worker) in self.idle_workers() {
            match (stage(worker), Situation { state: worker, ..*self }.rest()) {
                (Stage::Preparing, _) => return Some(Step::Start(number, Job::Prepare)),
                (Stage::Working, None) if may_call => {
                    return Some(Step::Start(number, Job::Loop(order)));
                }
                (Stage::Working, Some(rest)) => {
                    soonest = soonest.into_iter().chain([rest]).min_by_key(|wait| wait.until)
                }
                _ => {}
            }
        }
        // A worker that only waits to be merged leaves its place to the next story.
        let at_work = |worker: &&State| matches!(stage(worker), Stage::Preparing | Stage::Working);
        let working = state.workers.values().filter(at_work).count();
        let taken = if self.width() > 1 { working } else { state.workers.len() };
        let may_add = taken < self.width().min(loops_left) && is_parallel;
        let tasks = if may_add { self.pick() } else { Vec::new() };
        let free = (1..).find(|number| !state.workers.contains_key(number));
        Some(match soonest {
            _ if !tasks.is_empty() => Step::Assign(free, tasks),
            Some(wait) => Step::Wait(wait),
            None => Step::Await(None),
        })
    }

    /// One at a time while something is wrong that every worker would run into.
    fn width(&self) -> usize {
        let state = self.state;
        let is_wary = state.gates_red()
            || state.breaker.circuit() != Circuit::Closed
            || state.now.budget_is_tight;
        if is_wary { 1 } else { state.now.start.workers.max(1) as usize }
    }

    fn orders(&self) -> impl Iterator<Item = &Order> {
        self.busy.iter().filter_map(|(_, job)| match job {
            Job::Loop(order) => Some(order),
            _ => None,
        })
    }

    fn idle_workers(&self) -> impl Iterator<Item = (u32, &State)> {
        let all = self.state.workers.iter().map(|(&number, worker)| (number, worker));
        all.filter(|(number, _)| self.busy.iter().all(|(busy, _)| busy != number))
    }
}

fn stage(worker: &State) -> &Stage {
    worker.assignment().map_or(&Stage::Working, |assignment| &assignment.stage)
}
