//! What the coordinator and an executor say to each other. A job and its output are plain data.

use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

use crate::engine::{
    Baseline, Call, CallBudget, Commit, Event, Evidence, GateResult, LaneId, LaneState, Memory,
    Merge, Parked, Question, Questions, Release, Scheduler, Start, StepId,
};
use crate::host::project::Saved;
use crate::host::snapshot::StepTrees;
use crate::model::analysis::call::Allowance;
use crate::model::plan::TaskRef;
use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::{AgentSpec, Gate};
use crate::model::units::ContentId;

/// Does the jobs of one lane, one at a time.
pub trait Executor {
    /// Begins the job and returns at once. The job's last message is [`Message::Done`].
    fn start(&mut self, job: Job) -> Result<(), Problem>;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub spec: JobSpec,
    /// The executor applies its own events to this copy, to keep it up to date during the job.
    pub lane: LaneState,
    pub context: JobContext,
}

/// The little that a job needs to know of the run around its lane.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JobContext {
    pub start: Start,
    /// Gates that the agent removed, and that stay in force.
    pub held_gates: Vec<Gate>,
    /// What `--max-runtime` leaves.
    pub time_left: Option<Duration>,
    /// Stories are in workers' hands, so the checkout holds no work of the agent's.
    pub has_workers: bool,
    pub workers_are_busy: bool,
    pub questions: Questions,
    /// The agent's last call was to fix a reviewer's findings.
    pub fixing: Option<crate::engine::Fixing>,
    /// Only for a worker's job.
    pub checkout: CheckoutView,
}

/// What a worker needs from the user's checkout.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CheckoutView {
    /// The prompt, the plan, the settings and `progress.txt`. A worker's edits to them are not merged.
    pub files: Vec<Saved>,
    /// The saved copy of the plan.
    pub plan: Option<ContentId>,
    /// The last commit of the run's branch.
    pub tip: String,
    pub baseline: Option<Baseline>,
    pub secret_files: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum JobSpec {
    /// Account for what has happened in the checkout since the last start.
    Recover {
        was_killed_in_checks: bool,
    },
    /// Read the prompt and the plan again. Gives [`JobOutput::Prompt`].
    Observe {
        after: Option<IdlePeriod>,
    },
    /// Protect the plan and the settings, and give [`JobOutput::Checkout`].
    ShareWithWorkers,
    Prepare,
    Call(Box<CallSpec>),
    /// Measure, gate and commit the last call's work. Gives [`JobOutput::Evidence`].
    Check,
    /// What follows a loop's evaluation.
    AfterLoop {
        scratchpad_entry: Option<String>,
        push: bool,
    },
    /// Run the gates before any work, and measure the baseline.
    Baseline,
    /// Bring back the disputed work that the user has accepted.
    Restore(Box<Question>),
    /// Run the gates before completing. If the run made progress, `last_loop` names its last commit.
    Gates {
        last_loop: Option<u32>,
    },
    /// Merge the run's branch into a worker's passed work, and gate and commit the result.
    Merge {
        /// A batch that made this very tree was red, with these results.
        known_to_fail: Option<crate::engine::GateRun>,
    },
    /// Commit these workers' stories one after another, and gate the last. Gives [`JobOutput::Batch`].
    MergeTogether(Vec<LaneState>),
    /// Move the run's branch to this worker's commit. Gives [`JobOutput::Landed`].
    Land(Box<LaneState>),
    /// Keep this lane's unfinished work on a git ref. Gives [`JobOutput::ParkedOn`].
    Park(Box<LaneState>, Release),
    /// `gated` is a worker's commit, on which the gates were green in its worktree.
    Push {
        gated: Option<String>,
    },
    /// Push the newest green commit to the pull request's branch. Gives [`JobOutput::PushFailure`].
    PushForReview,
    /// Write this text as the forge's plan.
    ReplacePlan(String),
    /// Give a story of the forge's plan this status, so that it is not begun.
    LeaveOut(TaskRef, String),
    /// Delete snapshots over the size limit: never the `needed`, and the oldest `wanted` first.
    Prune {
        needed: Vec<ContentId>,
        wanted: Vec<ContentId>,
    },
    /// Have another agent read the changes. Gives [`JobOutput::Opinion`].
    Review(Box<ReviewSpec>),
    /// The last job of a start.
    Close,
    /// Take tasks back, between starts. Gives [`JobOutput::Revert`].
    Revert(Box<RevertSpec>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RevertSpec {
    pub tasks: Vec<TaskRef>,
    pub keys: Vec<String>,
    /// The work on those tasks, oldest first.
    pub steps: Vec<(StepId, StepTrees)>,
    /// The own gates of the tasks that stay.
    pub task_gates: Vec<Gate>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RevertOutcome {
    Done {
        changes: Vec<String>,
        commit: Option<Commit>,
        has_gates: bool,
    },
    /// Later changes to these files are in the way.
    Conflict(Vec<String>),
    Red(Vec<GateResult>),
}

/// A time in which the user may have changed the checkout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum IdlePeriod {
    Wait,
    Pause,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CallSpec {
    pub agent: AgentSpec,
    pub budget: CallBudget,
    pub plan_needs_extending: bool,
    pub earlier_tries: Vec<Parked>,
    pub memory: Memory,
    /// A reviewer's serious findings, which this call is to fix.
    pub findings: Vec<crate::model::analysis::findings::Finding>,
}

impl CallSpec {
    pub fn of(run: &Scheduler, agent: AgentSpec, budget: CallBudget) -> Self {
        Self {
            agent,
            budget,
            plan_needs_extending: run.plan_needs_extending(),
            earlier_tries: run.state.backlog().tried().clone(),
            memory: run.state.memory().clone(),
            findings: run.state.reviews().to_fix(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum JobOutput {
    Nothing,
    Prompt(ContentId),
    Checkout(CheckoutView),
    Evidence(Box<Evidence>),
    /// `None` if the user has committed meanwhile, so that the worker must merge again.
    Landed(Option<Box<Merge>>),
    ParkedOn(Option<String>),
    /// `None` if it was cut short.
    Batch(Option<crate::engine::BatchEnd>),
    PushFailure(Option<String>),
    Revert(RevertOutcome),
    Opinion(Box<crate::engine::Opinion>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReviewSpec {
    pub agent: AgentSpec,
    pub prompt: String,
    pub max_cost: Option<crate::model::units::Usd>,
}

pub enum Message {
    /// The reply says that the event is in the journal.
    Event(Box<Event>, mpsc::Sender<()>),
    /// Asks to launch the agent. If that is granted, `CallBegan` is in the journal.
    Launch(Box<Call>, mpsc::Sender<Permit>),
    Notice(String),
    /// A notice that is given only once in a start.
    NoticeOnce(String),
    Activity(String),
    Allowances(Vec<Allowance>),
    Done(Result<JobOutput, Problem>),
}

pub enum Permit {
    Granted,
    /// Launches are spaced out, so ask again after this time.
    RetryIn(Duration),
    /// A call limit is reached.
    Refused,
}

/// An executor's channel to the coordinator.
#[derive(Clone)]
pub struct Link {
    pub lane: LaneId,
    pub sender: UnboundedSender<(LaneId, Message)>,
}

impl Link {
    pub fn send(&self, message: Message) {
        // This fails only when the coordinator has finished, and nobody is left to tell.
        let _ = self.sender.send((self.lane, message));
    }

    /// Sends a message, and blocks until the coordinator has replied.
    pub fn ask<T>(&self, message: impl FnOnce(mpsc::Sender<T>) -> Message) -> Result<T, Problem> {
        let (reply, answer) = mpsc::channel();
        self.send(message(reply));
        answer.recv().map_err(|_| Problem::new(FailureKind::Cancelled, "the run has failed"))
    }
}
