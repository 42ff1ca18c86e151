//! Decides what the run does next. Completion is tested first, then the breaker, then the limits.

mod merges;
mod questions;
mod stories;
mod workers;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::breaker::{Circuit, Transition};
use super::completion::{self, THRESHOLD};
use super::evaluate::error_of;
use super::{Cause, Ending, FixRound, LaneId, LaneState, Release, RunState, Wait, WaitReason};
use crate::model::analysis::call::CallOutcome;
use crate::model::plan::{Plan, TaskRef};
use crate::model::settings::Settings;
use crate::model::text;
use crate::model::units::{ContentId, Timestamp, Usd};

const MAX_TRIALS: u32 = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Finish(Ending),
    SetBreaker(LaneId, Transition),
    /// Give these stories to the checkout, or to a new worker.
    Assign(LaneId, Vec<TaskRef>),
    /// Set the lane's unfinished stories aside.
    Release(LaneId, Release),
    /// Drop the question with this id, whose task is no longer open.
    CloseQuestion(String),
    Start(LaneId, JobKind),
    /// Merge these workers' stories in the last one's worktree, and gate them once.
    MergeTogether(Vec<LaneId>),
    AbandonBatch,
    /// Move the run's branch to this worker's commit.
    Land(LaneId),
    Wait(Wait),
    /// Wait until a worker has finished its job, or until this time.
    AwaitJobs(Option<Timestamp>),
    Pause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    /// Set a worker's worktree up.
    Prepare,
    Call(CallBudget),
    /// Measure and gate the work of a call that has ended, or that a kill cut off.
    Check,
    /// Run the gates before any work, to see what is red already.
    Baseline,
    /// Run all the gates before the run completes.
    Gates,
    /// Have another agent read the changes.
    Review(CallBudget),
    /// Bring back the disputed work that the user has accepted.
    Restore,
    /// Put a worker's passed work into a commit, where a kill or a moved branch has left it in none.
    Save,
    Merge,
    /// Take a new snapshot of the checkout.
    Rescan,
}

/// What one call may use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallBudget {
    pub loop_number: u32,
    pub max_cost: Option<Usd>,
    /// The rest of the run's budget is with other workers, or is kept for them.
    pub is_a_share: bool,
    /// What is counted against the budget if the call does not report its cost.
    pub estimate: Option<Usd>,
}

/// What the user has asked of the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Control {
    pub stop: Option<Stop>,
    pub pause: bool,
}

/// In order of urgency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    AfterLoop,
    Now,
    Signal,
}

impl Stop {
    pub fn ending(self) -> Ending {
        let reason = match self {
            Self::AfterLoop | Self::Now => "you asked for a stop",
            Self::Signal => "interrupted by Ctrl-C or a signal",
        };
        Ending::new(Cause::Stopped, reason)
    }
}

/// Everything that a decision depends on.
#[derive(Clone, Copy)]
pub struct Scheduler<'a> {
    pub state: &'a RunState,
    pub settings: &'a Settings,
    /// Read only if the plan is one of stories, or there is a question.
    pub plan: &'a Plan,
    pub prompt: &'a ContentId,
    pub control: Control,
    pub now: Timestamp,
    pub ran: Duration,
    /// The jobs that workers are doing.
    pub busy: &'a [(LaneId, JobKind)],
    /// The wait that the ledger asked for when it last refused a call.
    pub refusal: Option<&'a Wait>,
    /// A worker's commit has changed the checkout since its last snapshot.
    pub has_landed: bool,
}

impl<'a> Scheduler<'a> {
    /// A scheduler for a run with no busy worker, of which the user has asked nothing.
    pub fn new(
        state: &'a RunState,
        settings: &'a Settings,
        plan: &'a Plan,
        prompt: &'a ContentId,
        now: Timestamp,
    ) -> Self {
        let (control, ran) = (Control::default(), state.ran());
        Self {
            state,
            settings,
            plan,
            prompt,
            control,
            now,
            ran,
            busy: &[],
            refusal: None,
            has_landed: false,
        }
    }

    pub fn next_action(&self) -> Action {
        if let Some(lane) = self.idle_lanes().find(|lane| lane.active_call().is_some()) {
            return Action::Start(lane.id(), JobKind::Check);
        }
        let stops_now = self.control.stop >= Some(Stop::Now);
        let interruption = match self.control {
            Control { stop: None, pause: false } => None,
            _ if !self.busy.is_empty() => Some(Action::AwaitJobs(None)),
            Control { stop: Some(stop), .. } => Some(Action::Finish(stop.ending())),
            Control { pause: true, .. } => Some(Action::Pause),
        };
        match self.action_unless_interrupted() {
            // Every worker waits for its merge, so the next one goes before the slow snapshot.
            merge @ (Action::Start(_, JobKind::Merge) | Action::MergeTogether(_)) if !stops_now => {
                merge
            }
            _ if self.has_landed => Action::Start(LaneId::CHECKOUT, JobKind::Rescan),
            action @ (Action::Finish(_) | Action::SetBreaker(..)) => action,
            // Work that is under way is finished before a pause, or a stop after the loop.
            action @ (Action::Start(_, JobKind::Gates)
            | Action::Release(..)
            | Action::Land(_)
            | Action::AbandonBatch)
                if !stops_now =>
            {
                action
            }
            action => interruption.unwrap_or(action),
        }
    }

    fn action_unless_interrupted(&self) -> Action {
        let checkout = self.state.checkout();
        let ending =
            || self.test_only(checkout).or_else(|| self.dead_end()).or_else(|| self.limit());
        let take_back =
            self.state.reviews().to_take_back().map(|why| Action::Release(LaneId::CHECKOUT, why));
        let action = take_back
            .or_else(|| self.finish_started_work())
            .or_else(|| questions::restore_accepted_work(self))
            .or_else(|| questions::close_needless(self))
            .or_else(|| self.completion())
            .or_else(|| questions::await_answer(self))
            .or_else(|| self.provider_failure().map(Action::Finish))
            .or_else(|| self.breaker())
            .or_else(|| ending().map(Action::Finish))
            .or_else(|| self.baseline())
            .or_else(|| self.wait_of_all_lanes().map(Action::Wait))
            .or_else(|| self.next_for_workers())
            .or_else(|| checkout.backoff().wait(self.settings, self.now).map(Action::Wait))
            .or_else(|| self.assign_to_checkout())
            .unwrap_or_else(|| Action::Start(LaneId::CHECKOUT, JobKind::Call(self.call_budget())));
        match action {
            _ if self.busy.is_empty() => action,
            Action::AwaitJobs(None) => Action::AwaitJobs(merges::waits_until(self)),
            Action::Finish(_) | Action::Start(_, JobKind::Baseline | JobKind::Gates) => {
                Action::AwaitJobs(None)
            }
            Action::Wait(wait) => Action::AwaitJobs(Some(wait.until)),
            action => action,
        }
    }

    /// Whether the plan is finished but was written for an earlier prompt. The agent then gets a
    /// loop to extend it.
    pub fn plan_needs_extending(&self) -> bool {
        let (state, progress) = (self.state, self.state.progress());
        state.plan_finished()
            && !state.start().stories
            && !state.session().prompt_was_read()
            && progress.completed_prompt().as_ref().is_some_and(|done| done != self.prompt)
            && progress.last_prompt().as_ref() != Some(self.prompt)
    }

    fn completion(&self) -> Option<Action> {
        let (state, lane) = (self.state, self.state.checkout());
        let confidence = completion::assess(state, self.settings);
        let has_signalled = lane.recent().done_signals() > 0;
        let stops_anyway =
            self.settings.exit_on_done && has_signalled && state.session().loops() > 0;
        let tasks_left = state.plan().tally.open > 0
            || !state.plan().dropped.is_empty()
            || !state.questions().all().is_empty()
            || !lane.hats().vetoes(self.settings).is_empty();
        // What the agent signals after a review is about the findings, and the run was complete before.
        let is_confident = confidence.score >= THRESHOLD || !state.reviews().rounds().is_empty();
        let has_findings_to_fix = state.reviews().fix() == FixRound::Due && self.limit().is_none();
        if has_findings_to_fix
            || (!stops_anyway && (tasks_left || !is_confident || self.plan_needs_extending()))
        {
            return None;
        }
        if !tasks_left && lane.gates().are_due_before_completing(*lane.workspace().fingerprint()) {
            return (!self.out_of_time()).then_some(Action::Start(lane.id(), JobKind::Gates));
        }
        if !confidence.vetoes.is_empty() {
            let vetoes = confidence.vetoes.join("; ");
            let reason = format!("the agent signalled done, but the evidence disagrees: {vetoes}");
            return stops_anyway.then(|| Action::Finish(Ending::new(Cause::SignalRefuted, reason)));
        }
        let progress = state.progress();
        let closed_any = !progress.times_closed().is_empty();
        let claimed = state.session().loops() > 0 || closed_any || has_signalled;
        if claimed && !progress.any_made() && !progress.user_finished_the_plan() {
            let (what, prompt) = match (state.plan_finished(), closed_any) {
                (true, false) => (
                    "the agent found nothing to add to the finished plan",
                    Some(self.prompt.clone()),
                ),
                (true, true) => ("every task is ticked", None),
                (false, _) => ("the agent says that it is done", None),
            };
            let reason =
                format!("a claim without evidence: {what}, but no file was changed in this run");
            let cause = Cause::ClaimWithoutEvidence;
            return Some(Action::Finish(Ending { cause, reason, prompt }));
        }
        if lane.breaker().circuit() != Circuit::Closed {
            let reset = lane.breaker().reset("the run is complete", self.now);
            return Some(Action::SetBreaker(lane.id(), reset));
        }
        if self.settings.review.is_some()
            && progress.any_made()
            && state.reviews().is_one_due(self.settings.review_rounds)
        {
            let wait = self
                .refusal
                .filter(|wait| wait.until > self.now && self.spent_budget().is_none())
                .cloned();
            return Some(wait.map_or(
                Action::Start(lane.id(), JobKind::Review(self.call_budget())),
                Action::Wait,
            ));
        }
        let (reason, prompt) = (completion::reason(state), Some(self.prompt.clone()));
        Some(Action::Finish(Ending { cause: Cause::Finished, reason, prompt }))
    }

    /// The gates run before the first call, so that the agent is not blamed for what was red
    /// already. They run again once the user has changed files, unless workers would have to wait.
    fn baseline(&self) -> Option<Action> {
        let checkout = self.state.checkout();
        let is_outdated =
            !checkout.checks().users_files().is_empty() && self.state.workers().is_empty();
        (is_outdated || !checkout.gates().have_baseline())
            .then_some(Action::Start(LaneId::CHECKOUT, JobKind::Baseline))
    }

    fn provider_failure(&self) -> Option<Ending> {
        self.state.provider().ending_after(self.state.session().last_outcome().as_ref()?)
    }

    /// A call limit or a provider's failure holds up every lane.
    fn wait_of_all_lanes(&self) -> Option<Wait> {
        let backoff = self.state.provider().wait(self.settings, self.now);
        let refusal = self.refusal.filter(|wait| wait.until > self.now).cloned();
        refusal.or(backoff.filter(|wait| wait.reason != WaitReason::BetweenLoops))
    }

    fn breaker(&self) -> Option<Action> {
        let (settings, session) = (&self.settings.circuit_breaker, self.state.session());
        let breaker = self.state.checkout().breaker();
        let set = |to, reason| {
            Some(Action::SetBreaker(LaneId::CHECKOUT, breaker.transition(to, reason, self.now)))
        };
        if !settings.enabled {
            return None;
        }
        if let Some(reason) = self.too_many_parked() {
            return set(Circuit::Open, reason);
        }
        match breaker.next_transition(settings) {
            Some((Circuit::Open, reason)) => {
                return set(Circuit::Open, with_symptom(self.state.checkout(), reason));
            }
            Some((to, reason)) => return set(to, reason),
            None => {}
        }
        let opened = breaker.history().last().filter(|last| last.to == Circuit::Open)?;
        let may_wait =
            settings.wait_on_open && session.trials() < MAX_TRIALS && self.limit().is_none();
        let until = opened.at + settings.cooldown;
        // An opening dated in the future means that the clock was set back, and must not lock us out.
        let has_cooled = self.now >= until || self.now < opened.at;
        if has_cooled && (may_wait || !session.opened_the_breaker()) {
            set(Circuit::Trial, format!("one trial, after: {}", opened.reason))
        } else if may_wait {
            let trial = session.trials() + 1;
            let detail =
                format!("the breaker is open; trial {trial} of {MAX_TRIALS} follows the cooldown");
            Some(Action::Wait(Wait { reason: WaitReason::Cooldown, until, detail }))
        } else {
            let reason = format!("the circuit breaker is open: {}", opened.reason);
            Some(Action::Finish(Ending::new(Cause::BreakerOpen, reason)))
        }
    }

    fn test_only(&self, lane: &LaneState) -> Option<Ending> {
        let loops = lane.recent().test_only_loops();
        if loops < self.settings.exit_detection.test_only_loop_threshold {
            return None;
        }
        let loops = text::count(loops, "loop");
        let reason = format!("{loops} in a row changed only tests and closed no task");
        Some(Ending::new(Cause::TestOnlyLoops, reason))
    }

    fn out_of_time(&self) -> bool {
        self.settings.max_runtime.is_some_and(|limit| self.ran >= limit)
    }

    fn limit(&self) -> Option<Ending> {
        let reason =
            || format!("the limit of {} is reached", text::count(self.settings.max_loops, "loop"));
        let has_no_loop_left = self.state.session().loops() >= self.settings.max_loops;
        self.spent_budget()
            .or_else(|| has_no_loop_left.then(|| Ending::new(Cause::MaxLoops, reason())))
    }

    /// The limit on cost, tokens or time that keeps any call from starting.
    pub fn spent_budget(&self) -> Option<Ending> {
        let (session, spend, settings) = (self.state.session(), self.state.spend(), self.settings);
        let cut_by_budget = *session.last_outcome() == Some(CallOutcome::OutOfBudget);
        if let Some(budget) = settings.max_cost
            && (spend.budget_used() >= budget || cut_by_budget)
        {
            let mut reason = format!("the budget of {budget} is spent");
            if spend.cost() < budget && !cut_by_budget {
                reason += &format!(", counting an estimated {}", spend.estimated());
            }
            return Some(Ending::new(Cause::MaxCost, reason));
        }
        match settings.max_tokens {
            Some(limit) if spend.tokens().counted() >= limit => {
                return Some(Ending::new(
                    Cause::MaxTokens,
                    format!("the limit of {limit} tokens is reached"),
                ));
            }
            Some(_) if spend.lacks_tokens() => {
                let reason = "the agent does not say how many tokens it uses, so Ralph cannot hold it to --max-tokens. Take that limit out";
                return Some(Ending::new(Cause::CannotRun, reason));
            }
            _ => {}
        }
        if let Some(limit) = settings.max_runtime
            && self.out_of_time()
        {
            let reason = format!("the time limit of {} is reached", text::duration(limit));
            return Some(Ending::new(Cause::MaxRuntime, reason));
        }
        None
    }
}

/// Adds to `reason` the most useful thing that is known about why the lane's agent is stuck.
fn with_symptom(lane: &LaneState, reason: String) -> String {
    let Some(report) = lane.recent().last_report() else { return reason };
    let (claim, dropped) = (&report.claim, &lane.workspace().plan().dropped);
    let symptom = if let Some(denial) = report.denials.first() {
        format!("denied: {}", denial.action)
    } else if let Some(symptom) = lane.hats().symptom()
        && !lane.gates().are_red()
    {
        symptom
    } else if let Some(need) = &claim.recommendation
        && claim.blocked
    {
        format!("the agent says: {need}")
    } else if !dropped.is_empty() {
        format!("dropped from the plan: {}", text::list(dropped, 3))
    } else if let Some(error) = error_of(lane, report) {
        format!("last error: {}", error.summary)
    } else if let Some(question) = &claim.question {
        format!("the agent asks: {question}")
    } else {
        return reason;
    };
    format!("{reason}; {symptom}")
}
