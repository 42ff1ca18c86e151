//! What to do next: completion is tested first, then the breaker, then the limits.

use std::time::Duration;

use super::breaker::{Circuit, Transition};
use super::completion::{self, THRESHOLD};
use super::limiter::MARGIN;
use super::{Cause, Ending, GateState, Job, Release, State, Wait, WaitReason};
use crate::model::analysis::call::CallOutcome;
use crate::model::plan::{Plan, TaskRef};
use crate::model::settings::Settings;
use crate::model::text;
use crate::model::units::{ContentId, Timestamp};

const MAX_TRIALS: u32 = 3;
const MAX_OUTAGES: u32 = 10;
/// With the default back-off, enough to outlast a 5-hour window whose end is not stated.
const MAX_LIMIT_HITS: u32 = 30;
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Finish(Ending),
    RunGates,
    /// The run's breaker, or a worker's.
    Shift(Option<u32>, Transition),
    Wait(Wait),
    /// Call the agent, once the ledger permits.
    Call,
    /// Hand out these stories: to a new worker, or for the user's own tree.
    Assign(Option<u32>, Vec<TaskRef>),
    Release(Option<u32>, Release),
    Start(u32, Job),
    Land(u32),
    /// Until a worker has finished its job, or until this time.
    Await(Option<Timestamp>),
}

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub state: &'a State,
    pub settings: &'a Settings,
    pub plan: &'a Plan,
    pub prompt: &'a ContentId,
    pub now: Timestamp,
    pub ran: Duration,
    /// The workers that are off on a job.
    pub busy: &'a [(u32, Job)],
    /// What the ledger told the last worker that it turned away.
    pub refusal: Option<&'a Wait>,
}

pub fn next_step(at: &Situation) -> Step {
    let step = at
        .housekeeping()
        .or_else(|| at.completion())
        .or_else(|| at.provider_failure().map(Step::Finish))
        .or_else(|| at.breaker())
        .or_else(|| {
            at.test_only().or_else(|| at.dead_end()).or_else(|| at.limit()).map(Step::Finish)
        })
        .or_else(|| at.baseline())
        .or_else(|| at.crew())
        .or_else(|| at.rest().map(Step::Wait))
        .or_else(|| at.assign())
        .unwrap_or(Step::Call);
    match step {
        Step::Finish(_) | Step::RunGates if !at.busy.is_empty() => Step::Await(None),
        Step::Wait(wait) if !at.busy.is_empty() => Step::Await(Some(wait.until)),
        step => step,
    }
}

impl Situation<'_> {
    /// The plan is finished, but for an earlier prompt: the agent gets a loop to extend it.
    pub fn plan_needs_extending(&self) -> bool {
        let state = self.state;
        state.plan_finished()
            && !state.picks()
            && !state.now.answered
            && state
                .carried
                .completed_prompt
                .as_ref()
                .is_some_and(|completed| completed != self.prompt)
            && state.prompt_tried.as_ref() != Some(self.prompt)
    }

    fn completion(&self) -> Option<Step> {
        let state = self.state;
        let confidence = completion::assess(state, self.settings);
        let signalled = state.now.loops > 0 && state.done_signals > 0;
        let stops_anyway = self.settings.exit_on_done && signalled;
        let tasks_left = state.plan.tally.open > 0
            || !state.plan.dropped.is_empty()
            || !state.carried.relay.vetoes(self.settings).is_empty();
        if !stops_anyway
            && (tasks_left || confidence.score < THRESHOLD || self.plan_needs_extending())
        {
            return None;
        }
        if !tasks_left && state.gates_on(state.fingerprint) == GateState::Unknown {
            return (!self.out_of_time()).then_some(Step::RunGates);
        }
        if !confidence.vetoes.is_empty() {
            let reason = format!(
                "the agent signalled done, but the evidence disagrees: {}",
                confidence.vetoes.join("; ")
            );
            return stops_anyway.then(|| Step::Finish(Ending::new(Cause::SignalRefuted, reason)));
        }
        let claimed =
            state.now.loops > 0 || !state.ever_closed.is_empty() || state.done_signals > 0;
        if claimed && !state.made_progress && !state.user_finished_the_plan {
            let found_nothing = state.plan_finished() && state.ever_closed.is_empty();
            let what = match (found_nothing, state.plan_finished()) {
                (true, _) => "the agent found nothing to add to the finished plan",
                (false, true) => "every task is ticked",
                (false, false) => "the agent says that it is done",
            };
            let ending = Ending::new(
                Cause::ClaimWithoutEvidence,
                format!("a claim without evidence: {what}, but no file was changed in this run"),
            );
            return Some(Step::Finish(Ending {
                prompt: found_nothing.then(|| self.prompt.clone()),
                ..ending
            }));
        }
        if state.breaker.circuit() != Circuit::Closed {
            return Some(Step::Shift(None, state.breaker.reset("the run is complete", self.now)));
        }
        Some(Step::Finish(Ending {
            prompt: Some(self.prompt.clone()),
            ..Ending::new(Cause::Finished, self.evidence())
        }))
    }

    fn evidence(&self) -> String {
        let state = self.state;
        let done = match (state.plan_finished(), state.loops()) {
            (true, 0) if !state.made_progress => "every required task was already done",
            (true, _) if state.carried.relay.complete => {
                "every required task is done, the hats agree"
            }
            (true, _) => "every required task is done",
            (false, _) if state.carried.relay.complete => {
                "the hats have declared the work complete"
            }
            (false, _) if state.plan.tally.required > 0 => {
                "no task is open, and the agent signalled done"
            }
            (false, _) => "there is no task list, and the agent signalled done",
        };
        match state
            .gates
            .as_ref()
            .map_or(0, |run| run.results.iter().filter(|result| !result.is_commit()).count())
        {
            0 => format!("{done}. Nothing was tested: there are no gates"),
            gates => format!("{done}, and {} passed", text::count(gates, "gate")),
        }
    }

    fn provider_failure(&self) -> Option<Ending> {
        let state = self.state;
        let (cause, what, message) = match state.now.last_outcome.as_ref()? {
            CallOutcome::LoggedOut(message) => {
                (Cause::LoggedOut, "the agent is not logged in".to_owned(), message)
            }
            CallOutcome::NoCredit(message) => {
                (Cause::NoCredit, "the account has no credit".to_owned(), message)
            }
            CallOutcome::Refused(message) => {
                (Cause::CannotRun, "the agent refused to run".to_owned(), message)
            }
            CallOutcome::Unavailable(message) if state.outages >= MAX_OUTAGES => (
                Cause::ProviderDown,
                format!("the provider failed {MAX_OUTAGES} times in a row"),
                message,
            ),
            CallOutcome::UsageLimit { message, .. } if state.limit_hits >= MAX_LIMIT_HITS => (
                Cause::ProviderDown,
                format!("a usage limit did not lift in {MAX_LIMIT_HITS} tries"),
                message,
            ),
            _ => return None,
        };
        Some(Ending::new(cause, format!("{what}: {message}")))
    }

    fn breaker(&self) -> Option<Step> {
        let (state, settings, breaker) =
            (self.state, &self.settings.circuit_breaker, &self.state.breaker);
        if !settings.enabled {
            return None;
        }
        if let Some(step) = self.too_many_parked() {
            return Some(step);
        }
        if let Some((to, reason)) = breaker.due(settings) {
            let reason = if to == Circuit::Open { self.with_symptom(reason) } else { reason };
            return Some(Step::Shift(None, breaker.transition(to, reason, self.now)));
        }
        let opened = breaker.history.last().filter(|last| last.to == Circuit::Open)?;
        let may_wait =
            settings.wait_on_open && state.now.trials < MAX_TRIALS && self.limit().is_none();
        // An opening dated in the future means that the clock was set back; it must not lock us out.
        let cooled = self.now >= opened.at + settings.cooldown || self.now < opened.at;
        Some(if cooled && (may_wait || !state.now.opened_the_breaker) {
            Step::Shift(
                None,
                breaker.transition(
                    Circuit::Trial,
                    format!("one trial, after: {}", opened.reason),
                    self.now,
                ),
            )
        } else if may_wait {
            let detail = format!(
                "the breaker is open; trial {} of {MAX_TRIALS} follows the cooldown",
                state.now.trials + 1
            );
            Step::Wait(Wait {
                reason: WaitReason::Cooldown,
                until: opened.at + settings.cooldown,
                detail,
            })
        } else {
            Step::Finish(Ending::new(
                Cause::BreakerOpen,
                format!("the circuit breaker is open: {}", opened.reason),
            ))
        })
    }

    pub(super) fn with_symptom(&self, reason: String) -> String {
        self.symptom().map_or(reason.clone(), |symptom| format!("{reason}; {symptom}"))
    }

    /// The most useful thing known about why the agent is stuck.
    fn symptom(&self) -> Option<String> {
        let (state, report) = (self.state, self.state.last_report.as_ref()?);
        let blocked = report.claim.recommendation.as_ref().filter(|_| report.claim.blocked);
        let dropped = (!state.plan.dropped.is_empty())
            .then(|| format!("dropped from the plan: {}", text::list(&state.plan.dropped, 3)));
        let relay = &state.carried.relay;
        let handed = relay.event.as_ref().filter(|_| !state.gates_red()).map(|it| {
            format!("last handed over: {} {}", it.topic, text::one_line(&it.payload, 200))
        });
        (report.denials.first().map(|denial| format!("denied: {}", denial.action)))
            .or(relay.refusal.clone().filter(|_| !state.gates_red()))
            .or(handed)
            .or(blocked.map(|need| format!("the agent says: {need}")))
            .or(dropped)
            .or(super::judge::error_of(state, report)
                .map(|error| format!("last error: {}", error.summary)))
            .or(report
                .claim
                .question
                .as_ref()
                .map(|question| format!("the agent asks: {question}")))
    }

    pub(super) fn test_only(&self) -> Option<Ending> {
        let loops = self.state.test_only_loops;
        let reason = || {
            format!("{} in a row changed only tests and closed no task", text::count(loops, "loop"))
        };
        (loops >= self.settings.exit_detection.test_only_loop_threshold)
            .then(|| Ending::new(Cause::TestOnlyLoops, reason()))
    }

    pub(super) fn out_of_time(&self) -> bool {
        self.settings.max_runtime.is_some_and(|most| self.ran >= most)
    }

    fn limit(&self) -> Option<Ending> {
        let (state, settings) = (self.state, self.settings);
        let cut_by_budget = state.now.last_outcome == Some(CallOutcome::OutOfBudget);
        if let Some(most) =
            settings.max_cost.filter(|&most| state.budget_used() >= most || cut_by_budget)
        {
            let mut reason = format!("the budget of {most} is spent");
            if state.cost < most && !cut_by_budget {
                reason += &format!(", counting an estimated {}", state.estimates.total);
            }
            return Some(Ending::new(Cause::MaxCost, reason));
        }
        if let Some(most) = settings.max_runtime.filter(|_| self.out_of_time()) {
            return Some(Ending::new(
                Cause::MaxRuntime,
                format!("the time limit of {} is reached", text::duration(most)),
            ));
        }
        let reason =
            || format!("the limit of {} is reached", text::count(settings.max_loops, "loop"));
        (state.now.loops >= settings.max_loops).then(|| Ending::new(Cause::MaxLoops, reason()))
    }

    /// The pause that the last call asks for.
    pub(super) fn rest(&self) -> Option<Wait> {
        let (state, (ended, outcome)) = (self.state, self.state.rest_after.as_ref()?);
        let since = self.now.min(*ended);
        let backoff = |failures: u32| {
            let delay = self.settings.retry_delay;
            since
                + delay
                    .saturating_mul(1 << failures.saturating_sub(1).min(20))
                    .min(LONGEST_BACKOFF.max(delay))
        };
        let (reason, until, detail) = match outcome {
            // The ledger knows of it, and of whether a fallback is free.
            CallOutcome::UsageLimit { .. } if !self.settings.fallback.is_empty() => return None,
            CallOutcome::UsageLimit { message, resets_at: Some(reset) }
                if *reset + MARGIN > *ended =>
            {
                (WaitReason::UsageLimit, *reset + MARGIN, message.clone())
            }
            CallOutcome::UsageLimit { message, .. } => {
                (WaitReason::UsageLimit, backoff(state.limit_hits), message.clone())
            }
            CallOutcome::Unavailable(message) => (
                WaitReason::Backoff,
                backoff(state.outages),
                format!("provider failure {} of {MAX_OUTAGES}: {message}", state.outages),
            ),
            outcome if outcome.is_loop() => (
                WaitReason::BetweenLoops,
                since + self.settings.loop_delay,
                "between loops".to_owned(),
            ),
            _ => return None,
        };
        (until > self.now).then_some(Wait { reason, until, detail })
    }
}
