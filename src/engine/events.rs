//! What the journal holds. This is a stored format: add fields with defaults, and rename nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::breaker::{Reading, Transition};
use super::completion::Confidence;
use super::edits::EditsUpdate;
use super::{Assignment, CarryOver, Ending, History, Merge, PassedStories, Release, Stage, Turn};
use crate::model::analysis::call::CallReport;
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::{Fingerprint, Work};
use crate::model::analysis::test_files::LostTests;
use crate::model::plan::{Tally, TaskRef};
use crate::model::settings::{Gate, Held, Settings};
use crate::model::units::{ContentId, Timestamp, Usd};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    /// How long Ralph has been running in this run, over all its starts.
    pub ran_ms: u64,
    /// The worker that it speaks of, if not the run itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<u32>,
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
    HistorySeen(Box<History>),
    /// Gates, hooks or workers are about to run. These are the plan and the settings as they are.
    Protected(Vec<ProtectedFile>),
    Unprotected,
    /// The plan outside a call, so as the user left it.
    PlanSeen(PlanView),
    Assessed(Confidence),
    Waiting(Wait),
    WaitOver,
    Paused,
    Resumed,
    CallBegan(Call),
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
    Settled(Box<LoopResult>),
    Circuit(Transition),
    /// The user's words for the next prompt.
    Note(String),
    Notice(String),
    RolledBack {
        to: Rollback,
        saved: ContentId,
        /// The tree that it goes to. `None` in formats 1 and 2, which record no end of a rollback.
        #[serde(default)]
        target: Option<ContentId>,
    },
    RollbackFinished,
    Assigned(Assignment),
    Staged(Stage),
    /// A worker's tree now holds the branch as it stood at `base`.
    Rebased {
        base: String,
        conflicts: Vec<String>,
    },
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProtectedFile {
    pub name: String,
    /// Among the kept copies. `None`: there is no such file.
    pub copy: Option<ContentId>,
    pub mode: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub pid: u32,
    /// In the environment of every process of this start, so that strays can be found.
    pub marker: String,
    pub agent: String,
    pub model: Option<String>,
    pub account: String,
    pub billing: String,
    pub gates: Vec<Gate>,
    pub plan_file: Option<String>,
    pub optional_headings: Vec<String>,
    pub goal: Option<String>,
    /// The plan is one of stories.
    pub stories: bool,
    pub branch: Option<String>,
    pub workers: u32,
    pub hats: Vec<String>,
    pub tasks: Tally,
    pub limits: Limits,
    /// The command line that would carry on.
    pub command: String,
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
    /// `None` when the breaker is off.
    pub breaker: Option<super::breaker::Counts>,
}

impl Start {
    pub fn again(&self) -> &str {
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
            breaker: breaker.enabled.then(|| super::breaker::Counts::thresholds(breaker)),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanView {
    /// The file's contents, among the kept copies.
    pub copy: Option<ContentId>,
    pub tally: Tally,
    pub next: Option<String>,
    pub dropped: Vec<String>,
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
    /// The prompt, plan and settings as they were, by path. `None`: there was no such file.
    pub kept: Vec<(String, Option<ContentId>)>,
    /// The permissions of the kept files.
    pub modes: BTreeMap<String, u32>,
    /// The gates that the agent could remove by editing a file.
    pub gates: Vec<Gate>,
    /// No prompt file is among the kept. Otherwise it is the first.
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

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GateRun {
    pub results: Vec<GateResult>,
    pub error: Option<Signature>,
    /// The tree that the results belong to. `None` in formats 1 and 2, and for a worker's merge.
    pub tree: Option<Fingerprint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GateState {
    Green,
    Red,
    /// The gates have not run on this tree.
    Unknown,
}

impl GateRun {
    pub fn failures(&self) -> impl Iterator<Item = &GateResult> {
        self.results.iter().filter(|result| result.failure.is_some())
    }

    pub fn is_red(&self) -> bool {
        self.failures().next().is_some()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResult {
    pub gate: Gate,
    /// "exit code 1", "timed out after 15m 00s".
    pub failure: Option<String>,
    pub output: String,
    pub took_ms: u64,
}

/// What a call came to, once its work was measured.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopResult {
    pub tree: ContentId,
    pub work: Work,
    pub plan: PlanView,
    pub closed: Vec<String>,
    /// Those of the closed that were deleted, and never ticked.
    pub deleted: Vec<String>,
    pub closed_without_change: bool,
    pub newly_dropped: Vec<String>,
    /// Those of the newly dropped that were moved under an optional heading.
    pub made_optional: Vec<String>,
    pub lost_tests: Vec<LostTests>,
    pub commits: Vec<Commit>,
    pub passing: Option<PassedStories>,
    /// The agent claimed its story, and a gate was red.
    pub refuted: bool,
    pub turn: Option<Turn>,
    /// Under hats: the agent changed a file that is no gate's, so any review is void.
    pub changed_files: bool,
    pub learnings: Vec<String>,
    /// `None` for a call that was not a loop.
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    pub breaker: Reading,
    pub test_only_loops: u32,
    pub done_signals: u32,
}

impl Record {
    pub fn new(at: Timestamp, ran: Duration, event: Event) -> Self {
        Self { at, ran_ms: u64::try_from(ran.as_millis()).unwrap_or(u64::MAX), worker: None, event }
    }

    pub fn ran(&self) -> Duration {
        Duration::from_millis(self.ran_ms)
    }
}

impl GateResult {
    /// Committing is run as a last gate, since a commit hook can fail like one.
    pub const COMMIT: &str = "commit (Ralph's own)";

    pub fn is_commit(&self) -> bool {
        self.gate.name == Self::COMMIT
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
