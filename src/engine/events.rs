//! What the journal holds. This is a stored format: give new fields defaults, and keep stored names.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::breaker::{Reading, Transition};
use super::check_state::CheckState;
use super::checks::{Acceptance, Answer, Baseline, Review, TaskGates, VersionsBefore};
use super::completion::Confidence;
use super::edits::{Edits, EditsUpdate};
use super::gate_run::GateRun;
use super::memory::Memory;
use super::proofs::Proofs;
use super::questions::{Questions, Reply};
use super::revert::Revert;
use super::stories::CarriedStories;
use super::{Assignment, Ending, GitHistory, HatState, Merge, PassedStories, Release, Stage, Turn};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::progress::{Fingerprint, Work};
use crate::model::analysis::test_files::LostTests;
use crate::model::plan::ReadOptions;
use crate::model::plan::{Plan, Tally, TaskRef};
use crate::model::settings::PinnedPlan;
use crate::model::settings::{Gate, Held, Settings};
use crate::model::units::{ContentId, Timestamp, Usd};

/// Lane 0 is the user's checkout, or with `--worktree` the run's own. Each other lane is a worker with a git worktree of its own.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct LaneId(pub u32);

impl LaneId {
    pub const CHECKOUT: Self = Self(0);

    pub fn is_checkout(&self) -> bool {
        *self == Self::CHECKOUT
    }

    /// The worker's number. `None` for the checkout.
    pub fn worker(self) -> Option<u32> {
        (!self.is_checkout()).then_some(self.0)
    }
}

/// One line of the journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    /// How long Ralph has been running in this run, over all its starts.
    pub ran_ms: u64,
    /// Events of the whole run are the checkout's.
    #[serde(default, rename = "worker", skip_serializing_if = "LaneId::is_checkout")]
    pub lane: LaneId,
    #[serde(rename = "fact")]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    RunBegan {
        number: u32,
        project: String,
        carried: Box<CarryOver>,
    },
    Started(Box<Start>),
    /// The tree outside a call: at a start, after the user's edits, or after the gates.
    TreeSeen {
        tree: ContentId,
        fingerprint: Fingerprint,
        gate_outputs: Vec<String>,
        /// Only in formats 1 and 2: the files that the user changed, for a plan of stories.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        edited: Vec<String>,
    },
    /// Who changed which file, where it was not the agent.
    EditsSeen(EditsUpdate),
    HistorySeen(Box<GitHistory>),
    /// Gates, hooks or workers are about to run. These are the plan and the settings as they are.
    Protected(Vec<ProtectedFile>),
    Unprotected,
    /// The plan between calls, as the user left it.
    PlanSeen(PlanView),
    Assessed(Confidence),
    Waiting(Wait),
    WaitOver,
    Paused,
    Resumed,
    CallBegan(Call),
    /// A worker on this machine has taken the running call, and makes it with this agent.
    CallTaken {
        machine: String,
        agent: String,
    },
    Activity(String),
    /// The running call's cost so far.
    Spent(Usd),
    CallEnded(Box<CallEnd>),
    /// Edits to the settings or the stack, made during a call, that are not followed.
    Held {
        settings: Vec<Held>,
        gates: Vec<Gate>,
    },
    GatesRan(GateRun),
    /// The user has changed these files, so the baseline is to be measured again.
    UserChanged(VersionsBefore),
    Measured {
        baseline: Box<Baseline>,
        original: Box<Baseline>,
    },
    /// Work was accepted outside a loop and a merge.
    Accepted(Box<Acceptance>),
    /// The gates that the user has given to the plan's open tasks.
    TaskGatesSeen(TaskGates),
    Answered(Answer),
    Replied(Reply),
    /// The work that the user accepted in answer to this question is back in the checkout, or the
    /// question's task is no longer open.
    QuestionClosed {
        id: String,
        /// What the agent declared for that work, if it has yet to pass.
        declarations: Vec<String>,
    },
    #[serde(rename = "settled")]
    Evaluated(Box<LoopResult>),
    Circuit(Transition),
    /// What the user said with `ralph say`, for the next prompt.
    Note(String),
    /// What the user said with `ralph say --keep`, for every later prompt.
    NoteKept(String),
    NoteRemoved(String),
    Notice(String),
    /// The sandbox has refused this `name:port`, for the first time in this start.
    HostRefused(String),
    /// The address of the pull request that has been opened or updated.
    PullRequestSeen(String),
    /// The agent has moved the checklist to this path.
    PlanMoved(String),
    /// A reviewing agent is about to be called.
    ReviewBegan(super::ReviewCall),
    ReviewEnded(Box<super::Opinion>),
    RolledBack {
        to: Rollback,
        saved: ContentId,
        /// The tree that the rollback goes to. `None` in formats 1 and 2, which record no end of a rollback.
        #[serde(default)]
        target: Option<ContentId>,
    },
    RollbackFinished,
    /// The files are about to change.
    RevertBegan(Box<Revert>),
    RevertPassed(Box<Revert>),
    /// The revert is finished if it has passed, and undone if it has not.
    RevertEnded,
    Assigned(Assignment),
    #[serde(rename = "staged")]
    StageChanged(Stage),
    /// A worker's tree now holds the branch as it stood at `base`.
    Rebased {
        base: String,
        conflicts: Vec<String>,
    },
    BatchEnded(Box<super::BatchEnd>),
    Merged(Box<Merge>),
    Released {
        why: Release,
        kept_on: Option<String>,
    },
    Skipped(TaskRef),
    Retried(TaskRef),
    /// The prompt is no longer the one that the hats worked on.
    HatsBeginAgain,
    /// Keeps the run's time up to date while nothing else happens.
    Tick,
    Ended(Ending),
}

impl Event {
    /// The work that this event of `lane` adds to the run's. A worker's counts once it is merged.
    pub fn acceptance(&self, lane: LaneId) -> Option<&Acceptance> {
        match self {
            Self::Evaluated(result) if lane.is_checkout() => result.review.accepted.as_ref(),
            Self::Merged(merge) => merge.accepted.as_ref(),
            Self::Accepted(acceptance) => Some(acceptance),
            _ => None,
        }
    }
}

/// What one run hands on to the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CarryOver {
    pub transitions: Vec<Transition>,
    pub completed_prompt: Option<ContentId>,
    pub held_settings: Vec<Held>,
    pub held_gates: Vec<Gate>,
    pub notes: Vec<String>,
    /// Tasks that the agent dropped from the plan. Reaching a limit does not forgive them.
    pub dropped: Vec<String>,
    /// The saved copy of the plan that they were missing from.
    pub plan: Option<ContentId>,
    pub saves: Vec<Save>,
    pub unfinished_rollback: Option<Rollback>,
    pub stories: CarriedStories,
    #[serde(rename = "relay")]
    pub hats: HatState,
    pub edits: Edits,
    pub history: GitHistory,
    pub checks: CheckState,
    pub proofs: Proofs,
    pub questions: Questions,
    pub memory: Memory,
}

impl CarryOver {
    /// Leaves out all that describes the files of the last run's checkout or worktree.
    pub fn for_other_files(self) -> Self {
        Self {
            stories: CarriedStories {
                assignment: None,
                users_edits: Default::default(),
                ..self.stories
            },
            dropped: Vec::new(),
            plan: None,
            unfinished_rollback: None,
            hats: HatState::default(),
            edits: Edits::default(),
            history: GitHistory::default(),
            checks: CheckState::default(),
            ..self
        }
    }
}

/// The files as they were before a rollback.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Save {
    pub at: Timestamp,
    pub tree: ContentId,
    pub before: Rollback,
    pub undone: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProtectedFile {
    pub name: String,
    /// The file's saved copy. `None` if there is no such file.
    pub copy: Option<ContentId>,
    pub mode: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub pid: u32,
    /// In the environment of every process of this start, so that orphans can be found.
    pub marker: String,
    pub agent: String,
    pub model: Option<String>,
    pub account: String,
    pub billing: String,
    pub gates: Vec<Gate>,
    pub plan_file: Option<String>,
    /// Task Master's active tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_tag: Option<String>,
    /// Where the plan was before the agent filed it away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_moved_from: Option<String>,
    pub optional_headings: Vec<String>,
    pub goal: Option<String>,
    /// The plan is one of stories.
    pub stories: bool,
    pub branch: Option<String>,
    pub workers: u32,
    /// The work is to be merged through a pull request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pull_request: bool,
    pub hats: Vec<String>,
    pub tasks: Tally,
    pub limits: Limits,
    /// The command line that would carry the run on.
    pub command: String,
    /// Whether Ralph commits. `None` in formats 1 and 2.
    pub commits: Option<bool>,
    /// What the sandbox is made with, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
    /// The settings from the command line and the environment that later commands need too.
    pub given: BTreeMap<String, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<WorktreeInUse>,
}

/// The run's own worktree, in which lane 0 works in place of the user's checkout.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorktreeInUse {
    pub branch: String,
    /// The folder of the logs, the reports and the state files.
    pub records: String,
    /// Tells this worktree from an earlier one of the same branch.
    pub made_at: Timestamp,
    /// The first run that worked in it.
    pub first_run: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub loops: u32,
    pub per_hour: u32,
    pub per_five_hours: u32,
    pub loop_seconds: u64,
    pub cost: Option<Usd>,
    pub runtime_seconds: Option<u64>,
    pub usage_percent: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_per_hour: Option<u64>,
    /// `None` when the breaker is off.
    pub breaker: Option<super::breaker::Counts>,
}

impl Start {
    pub fn plan_reading(&self) -> ReadOptions {
        ReadOptions {
            optional_headings: self.optional_headings.clone(),
            tag: self.plan_tag.clone(),
        }
    }

    /// Has the settings name and read the plan as this start does.
    pub fn pin_plan(&self, settings: &mut Settings) {
        if self.plan_file.is_some() {
            settings.plan_file.clone_from(&self.plan_file);
            let (tag, moved_from) = (self.plan_tag.clone(), self.plan_moved_from.clone());
            settings.pinned_plan = PinnedPlan { has_stories: Some(self.stories), tag, moved_from };
        }
    }

    pub fn move_plan(&mut self, to: &str) {
        let from = self.plan_file.replace(to.to_owned());
        self.plan_moved_from = self.plan_moved_from.take().or(from);
    }

    pub fn restart_command(&self) -> &str {
        if self.command.is_empty() { "ralph-loop" } else { &self.command }
    }
}

impl Limits {
    pub fn of(settings: &Settings) -> Self {
        let breaker = &settings.circuit_breaker;
        Self {
            loops: settings.max_loops,
            per_hour: settings.max_calls_per_hour,
            per_five_hours: settings.max_calls_per_five_hours,
            loop_seconds: settings.loop_timeout.as_secs(),
            cost: settings.max_cost,
            runtime_seconds: settings.max_runtime.map(|time| time.as_secs()),
            usage_percent: settings.max_usage_percent,
            tokens: settings.max_tokens,
            tokens_per_hour: settings.max_tokens_per_hour,
            breaker: breaker.enabled.then(|| super::breaker::Counts::thresholds(breaker)),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanView {
    /// The saved copy of the plan's contents.
    pub copy: Option<ContentId>,
    pub tally: Tally,
    pub next: Option<String>,
    pub dropped: Vec<String>,
    /// How many open boxes are not read as tasks.
    pub passed_over: usize,
}

impl PlanView {
    pub fn of(plan: &Plan, copy: Option<ContentId>, dropped: Vec<String>) -> Self {
        let next = plan.next().map(|task| task.title.clone());
        Self {
            copy,
            tally: plan.tally(),
            next,
            dropped,
            passed_over: plan.extras.passed_over.len(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    pub reason: WaitReason,
    pub until: Timestamp,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    BetweenLoops,
    CallLimit,
    UsageLimit,
    UsageShare,
    Backoff,
    Cooldown,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub loop_number: u32,
    pub tree: ContentId,
    pub prompt: ContentId,
    /// Saved copies of the prompt, plan and settings, by path. `None` if there was no such file.
    #[serde(rename = "kept")]
    pub saved_files: Vec<(String, Option<ContentId>)>,
    /// The permissions of the saved files.
    pub modes: BTreeMap<String, u32>,
    /// The gates that the agent could remove by editing a file.
    pub gates: Vec<Gate>,
    /// There is no prompt file. Otherwise it is the first of the saved files.
    pub promptless: bool,
    pub budget_is_a_share: bool,
    pub hat: Option<String>,
    /// Empty in format 1, which knew only Claude Code.
    pub agent: String,
    pub notes_sent: usize,
    pub head: Option<String>,
    pub log: String,
    /// What is counted against the budget if the call does not give its cost.
    pub estimate: Option<Usd>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inner_heads: InnerHeads,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<RemoteCall>,
}

/// A call that a worker on another machine makes. It goes on if Ralph is killed here.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemoteCall {
    pub order: crate::model::remote::Order,
    pub max_cost: Option<Usd>,
    /// `None` until a worker has taken the call.
    pub machine: Option<String>,
}

impl Call {
    pub fn machine(&self) -> Option<&String> {
        self.remote.as_ref()?.machine.as_ref()
    }

    pub fn taken_by(&mut self, machine: &str, agent: &str) {
        if let Some(remote) = &mut self.remote {
            (remote.machine, self.agent) = (Some(machine.to_owned()), agent.to_owned());
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallEnd {
    pub report: CallReport,
    pub tree: ContentId,
    pub plan: Option<ContentId>,
    /// The stories that the agent flagged as done. In the plan they are open again.
    pub flagged: Vec<TaskRef>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inner_heads: InnerHeads,
}

/// The last commit of each repository inside the project that git ignores.
pub type InnerHeads = BTreeMap<String, Option<String>>;

/// The engine's evaluation of one call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopResult {
    pub tree: ContentId,
    pub work: Work,
    pub plan: PlanView,
    /// The keys of the tasks that the call was assigned, closed or asked about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<String>,
    /// The key of the open task that the agent says it worked on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_task: Option<String>,
    /// The first of the files that the agent changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    pub closed: Vec<String>,
    /// The closed tasks that were deleted, and never ticked.
    pub deleted: Vec<String>,
    pub closed_without_change: bool,
    pub newly_dropped: Vec<String>,
    /// The newly dropped tasks that were moved under an optional heading.
    pub made_optional: Vec<String>,
    pub lost_tests: Vec<LostTests>,
    pub commits: Vec<Commit>,
    #[serde(rename = "passing")]
    pub passed: Option<PassedStories>,
    /// The agent claimed its story, and a gate was red.
    pub refuted: bool,
    pub turn: Option<Turn>,
    /// Under hats: the agent changed a file that no gate generates, so any review is void.
    pub changed_files: bool,
    pub learnings: Vec<String>,
    #[serde(skip_serializing_if = "Review::is_empty")]
    pub review: Review,
    /// `None` for a call that was cut short, and so was not a loop.
    #[serde(rename = "verdict")]
    pub counts: Option<LoopCounts>,
}

impl LoopResult {
    /// Whether the loop ended with a question for the user, and closed no task.
    pub fn only_asked(&self) -> bool {
        self.review.question.is_some() && self.closed.is_empty()
    }

    /// A call that crashed or timed out may never have got to the end of its prompt.
    pub fn prompt_was_read(&self, end: &CallEnd) -> bool {
        self.counts.is_some()
            && (end.report.outcome == CallOutcome::Answered || !self.closed.is_empty())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopCounts {
    pub breaker: Reading,
    pub test_only_loops: u32,
    pub done_signals: u32,
}

impl Record {
    pub fn new(at: Timestamp, ran: Duration, event: Event) -> Self {
        let ran_ms = u64::try_from(ran.as_millis()).unwrap_or(u64::MAX);
        Self { at, ran_ms, lane: LaneId::CHECKOUT, event }
    }

    pub fn ran(&self) -> Duration {
        Duration::from_millis(self.ran_ms)
    }
}

/// Where a rollback goes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rollback {
    /// To the end of this loop; 0 is the start of the run.
    Loop(u32),
    /// To what an earlier rollback saved.
    Save(ContentId),
}
