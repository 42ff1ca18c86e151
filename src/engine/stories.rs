//! The stories that Ralph has handed out or parked. Like `events.rs`, this is a stored format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Acceptance, CallEnd, Commit, LaneId, PlanView};
use crate::model::plan::TaskRef;
use crate::model::text;
use crate::model::units::Timestamp;

/// One story, or a batch of them, from when Ralph picks it until it is committed or parked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Assignment {
    pub tasks: Vec<TaskRef>,
    /// The commit that the changes are measured from. `None` in a repository with no commit.
    pub base: Option<String>,
    pub since: Timestamp,
    /// How many of the agent's claims the gates have refuted.
    pub refuted: u32,
    /// Set once other workers' stories have been merged in. Lists the files that had conflicts.
    pub rebased: Option<Vec<String>>,
    pub learnings: Vec<String>,
    /// Set while the story waits to land as a part of a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchPlace>,
}

/// The commits around a story's own, in a batch whose gates are green.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchPlace {
    /// The branch is to move from `base` to `last` in one step, since only `last` was gated.
    pub base: String,
    pub last: String,
    pub parent: String,
    /// The story's work alone, in case the batch is abandoned.
    pub saved: String,
}

impl Assignment {
    /// For a story that is about to land: the commit before its own.
    pub fn parent(&self) -> Option<&String> {
        self.batch.as_ref().map(|batch| &batch.parent).or(self.base.as_ref())
    }

    pub fn ids(&self) -> String {
        text::list(self.tasks.iter().map(|task| &task.id), usize::MAX)
    }

    /// Returns the stories that the agent says are done: those that it flagged in the plan, or else
    /// all of them. Where hats review the work, `by_hats` decides instead.
    pub fn claimed(&self, end: &CallEnd, by_hats: Option<bool>) -> Vec<TaskRef> {
        let claim = &end.report.claim;
        let flagged_some = self.tasks.iter().any(|task| end.flagged.contains(task));
        let is_claimed = |task: &&TaskRef| match by_hats {
            Some(is_done) => is_done,
            None if claim.blocked || !end.report.outcome.is_loop() => false,
            None if flagged_some => end.flagged.contains(task),
            None => claim.says_done() || claim.complete,
        };
        self.tasks.iter().filter(is_claimed).cloned().collect()
    }
}

/// The stored form of a worker's [`Phase`](super::Phase) outside a call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Preparing,
    #[default]
    Working,
    Passed(PassedStories),
    Merging(PassedStories, String),
    Landing(PassedStories, String),
}

/// Stories that the agent claimed while the gates were green.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PassedStories {
    pub tasks: Vec<TaskRef>,
    pub learnings: Vec<String>,
    /// The heading of their entry in `progress.txt`. If the file has it, the entry is written.
    pub heading: String,
    pub browser: Option<BrowserCheck>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BrowserCheck {
    /// The user's browser gate passed. Otherwise there is only the agent's claim.
    pub by_gate: bool,
    pub pictures: Vec<String>,
}

/// Tasks that close outside a loop of the checkout's: a worker's stories, once their commit is on
/// the run's branch, or disputed work that the user has accepted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Merge {
    #[serde(rename = "passing")]
    pub passed: PassedStories,
    pub commits: Vec<Commit>,
    pub plan: PlanView,
    pub accepted: Option<Acceptance>,
}

/// Why an assignment ends unfinished.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Release {
    Stuck(String),
    /// A batch is stuck, so each of its stories gets a try alone.
    Split(String),
    Skipped,
    /// The user has marked the story done, or taken it out of the plan.
    Withdrawn,
    /// The work waits for the user's ruling. A checklist can have only this reason and the next.
    Disputed,
    /// The agent has asked the user a question.
    Asked,
    /// The round that was to fix a reviewer's findings, and that began on this tree and commit, ended red.
    RedAfterReview {
        tree: crate::model::units::ContentId,
        head: Option<String>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parked {
    #[serde(flatten)]
    pub task: TaskRef,
    pub reason: String,
    /// The git ref that holds the story's changes, if it had any.
    pub kept_on: Option<String>,
}

/// What one run hands on to the next about its stories.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CarriedStories {
    /// The unfinished story in the user's checkout.
    pub assignment: Option<Assignment>,
    pub parked: Vec<Parked>,
    pub tried: Vec<Parked>,
    pub users_edits: BTreeSet<String>,
    pub workers: Vec<(LaneId, CarriedWorker)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CarriedWorker {
    #[serde(flatten)]
    pub assignment: Assignment,
    pub stage: Stage,
}
