//! A project's status, as `ralph status --json` prints it.

use serde::Serialize;

use crate::engine::breaker::{Circuit, Counts, Transition};
use crate::engine::completion::{Part, THRESHOLD};
use crate::engine::limiter::Calls;
use crate::engine::{Cause, LaneState, Outcome, Question, RunState, Stage, WaitReason};
use crate::host::clock;
use crate::model::plan::{Tally, TaskRef};
use crate::model::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunPhase {
    Idle,
    Running,
    Waiting,
    Paused,
    Ended(Outcome),
}

impl RunPhase {
    /// Returns the phase and the reason for it. `held` says that a live process holds the
    /// project's lock; without that, a run that has not ended counts as killed.
    pub fn of(state: &RunState, held: bool) -> (Self, String) {
        let wait =
            state.session().wait().as_ref().filter(|wait| wait.reason != WaitReason::BetweenLoops);
        match (state.session().ending(), wait) {
            _ if state.start().pid == 0 => (Self::Idle, "no run yet".to_owned()),
            _ if state.session().is_rolled_back() => {
                (Self::Idle, "the tree was rolled back".to_owned())
            }
            (Some(ending), _)
                if ending.cause == Cause::Finished && state.session().has_reverted() =>
            {
                (
                    Self::Idle,
                    "the run was complete, and you have taken a task back since".to_owned(),
                )
            }
            (Some(ending), _)
                if ending.cause == Cause::BreakerOpen
                    && state.checkout().breaker().circuit() != Circuit::Open =>
            {
                let reason = "the circuit breaker halted the run, and has been reset since";
                (Self::Ended(Outcome::Halted), reason.to_owned())
            }
            (Some(ending), _)
                if ending.cause == Cause::Question && state.questions().open().next().is_none() =>
            {
                let reason = "the run stopped for a question, which you have answered since";
                (Self::Ended(Outcome::Halted), reason.to_owned())
            }
            (Some(ending), _) => (Self::Ended(ending.cause.outcome()), ending.reason.clone()),
            _ if !held => (
                Self::Ended(Outcome::Interrupted),
                "Ralph was killed, or the machine went down".to_owned(),
            ),
            _ if state.session().is_paused() => {
                (Self::Paused, "paused until `ralph resume`".to_owned())
            }
            (None, Some(wait)) => (Self::Waiting, wait.detail.clone()),
            _ if state.checkout().active_call().is_some() => {
                (Self::Running, format!("loop {} is under way", state.loops() + 1))
            }
            _ if state.workers().is_empty() => (Self::Running, "between loops".to_owned()),
            _ => {
                (Self::Running, format!("{} at work", text::count(state.workers().len(), "worker")))
            }
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Paused => "paused",
            Self::Ended(Outcome::Complete) => "complete",
            Self::Ended(Outcome::Halted) => "halted",
            Self::Ended(Outcome::Limit) => "limit",
            Self::Ended(Outcome::Interrupted) => "interrupted",
            Self::Ended(Outcome::Error) => "error",
        }
    }

    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Waiting | Self::Paused)
    }
}

#[derive(Debug, Serialize)]
pub struct Status<'a> {
    #[serde(skip)]
    pub phase: RunPhase,
    pub state: &'static str,
    pub reason: String,
    pub run: u32,
    #[serde(rename = "loop")]
    pub loop_number: u32,
    pub running: bool,
    /// The hat of the call that is under way.
    pub hat: Option<&'a str>,
    pub pid: Option<u32>,
    /// The stories that are being worked on.
    pub workers: Vec<Worker<'a>>,
    pub activity: Option<&'a str>,
    pub waiting_until: Option<String>,
    pub tasks: Tasks<'a>,
    pub gates: Vec<GateStatus<'a>>,
    pub questions: Vec<OpenQuestion<'a>>,
    pub circuit: CircuitStatus<'a>,
    pub calls: Calls,
    pub cost_usd: f64,
    pub calls_of_unknown_cost: u32,
    /// What those calls count for against the budget. It is not part of `cost_usd`.
    pub estimated_cost_usd: f64,
    pub tokens: crate::model::analysis::call::Tokens,
    pub runtime_seconds: u64,
    pub confidence: i32,
    pub exit: ExitStatus<'a>,
}

#[derive(Debug, Serialize)]
pub struct Worker<'a> {
    /// `None` for work in the user's own tree.
    pub number: Option<u32>,
    pub tasks: &'a [TaskRef],
    pub stage: &'static str,
    pub activity: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<&'a String>,
}

impl<'a> Worker<'a> {
    fn of(lane: &'a LaneState, is_live: bool) -> Option<Self> {
        let assignment = lane.assignment()?;
        let stage = match lane.phase().stage() {
            Stage::Preparing => "preparing",
            Stage::Working => "working",
            Stage::Passed(_) | Stage::Merging(..) | Stage::Landing(..) => "merging",
        };
        let activity = if is_live { lane.activity().as_deref() } else { None };
        Some(Self {
            number: lane.id().worker(),
            tasks: &assignment.tasks,
            stage,
            activity,
            machine: lane.active_call().and_then(|active| active.call.machine()),
        })
    }
}

#[derive(Debug, Serialize)]
pub struct Tasks<'a> {
    #[serde(flatten)]
    pub tally: Tally,
    pub dropped: &'a [String],
}

#[derive(Debug, Serialize)]
pub struct GateStatus<'a> {
    pub name: &'a str,
    pub passed: bool,
}

#[derive(Debug, Serialize)]
pub struct OpenQuestion<'a> {
    pub id: &'a str,
    pub kind: &'static str,
    pub text: String,
    pub tasks: &'a [TaskRef],
}

impl<'a> OpenQuestion<'a> {
    pub fn of(question: &'a Question) -> Self {
        let kind = if question.dispute().is_some() { "dispute" } else { "question" };
        Self { id: &question.id, kind, text: question.text(), tasks: question.tasks() }
    }
}

#[derive(Debug, Serialize)]
pub struct CircuitStatus<'a> {
    pub state: &'static str,
    pub reason: Option<&'a str>,
    pub counts: Counts,
    pub history: Vec<TransitionStatus<'a>>,
}

#[derive(Debug, Serialize)]
pub struct TransitionStatus<'a> {
    at: String,
    from: &'static str,
    to: &'static str,
    reason: &'a str,
}

#[derive(Debug, Serialize)]
pub struct ExitStatus<'a> {
    pub confidence: i32,
    pub threshold: i32,
    pub parts: &'a [Part],
    pub vetoes: &'a [String],
    pub consecutive_done_signals: u32,
    pub test_only_loops: u32,
}

impl<'a> Status<'a> {
    pub fn of(state: &'a RunState, held: bool, calls: Calls) -> Self {
        let (phase, reason) = RunPhase::of(state, held);
        let is_live = phase.is_live();
        let transition = |t: &'a Transition| TransitionStatus {
            at: clock::rfc3339(t.at),
            from: t.from.name(),
            to: t.to.name(),
            reason: &t.reason,
        };
        let under_way = if is_live { state.active_calls().count() as u32 } else { 0 };
        let hat = state.checkout().active_call().and_then(|active| active.call.hat.as_deref());
        let wait = if phase == RunPhase::Waiting { state.session().wait().as_ref() } else { None };
        let gates = state.checkout().gates().last().into_iter().flat_map(|run| &run.results);
        let (breaker, confidence) = (state.checkout().breaker(), state.progress().confidence());
        Self {
            phase,
            state: phase.name(),
            reason,
            run: state.number(),
            loop_number: state.loops() + under_way,
            running: is_live,
            hat: if is_live { hat } else { None },
            workers: state.lanes().filter_map(|lane| Worker::of(lane, is_live)).collect(),
            pid: is_live.then_some(state.start().pid),
            activity: if is_live { state.checkout().activity().as_deref() } else { None },
            waiting_until: wait.map(|wait| clock::rfc3339(wait.until)),
            tasks: Tasks { tally: state.plan().tally, dropped: &state.plan().dropped },
            gates: gates
                .map(|r| GateStatus { name: &r.gate.name, passed: r.failure.is_none() })
                .collect(),
            questions: state.questions().open().map(OpenQuestion::of).collect(),
            circuit: CircuitStatus {
                state: breaker.circuit().name(),
                reason: breaker.history().last().map(|last| &*last.reason),
                counts: *breaker.counts(),
                history: breaker.history().iter().map(transition).collect(),
            },
            calls,
            cost_usd: state.spend().cost().dollars(),
            calls_of_unknown_cost: state.spend().unpriced_calls(),
            estimated_cost_usd: state.spend().estimated().dollars(),
            tokens: state.spend().tokens(),
            runtime_seconds: state.ran().as_secs(),
            confidence: confidence.score,
            exit: ExitStatus {
                confidence: confidence.score,
                threshold: THRESHOLD,
                parts: &confidence.parts,
                vetoes: &confidence.vetoes,
                consecutive_done_signals: state.checkout().recent().done_signals(),
                test_only_loops: state.checkout().recent().test_only_loops(),
            },
        }
    }
}
