//! The stories that Ralph has handed out or parked. Like `facts.rs`, this is a stored format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{CallEnd, Commit, LoopResult, PlanView, State};
use crate::model::plan::{Plan, TaskRef};
use crate::model::text;
use crate::model::units::Timestamp;

/// One story, or a batch, from when it is picked until it is committed or parked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Assignment {
    pub tasks: Vec<TaskRef>,
    /// The commit that its changes are measured from. `None` before the first.
    pub base: Option<String>,
    pub since: Timestamp,
    pub stage: Stage,
    /// Claims that the gates refuted.
    pub refuted: u32,
    /// Other workers' stories have been merged into its tree, with conflicts in these files.
    pub rebased: Option<Vec<String>>,
    pub learnings: Vec<String>,
}

impl Assignment {
    pub fn ids(&self) -> String {
        text::list(self.tasks.iter().map(|task| &task.id), usize::MAX)
    }
}

/// Work in the user's own tree is always `Working`. The others are a worker's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Its worktree is not set up yet.
    Preparing,
    #[default]
    Working,
    /// It waits for its turn to be merged.
    Passed(PassedStories),
    /// Its files are safe in this commit while the branch is merged into its worktree.
    Merging(PassedStories, String),
    /// This commit is green, and is to become the branch.
    Landing(PassedStories, String),
}

/// Stories that were claimed on green gates.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PassedStories {
    pub tasks: Vec<TaskRef>,
    pub learnings: Vec<String>,
    /// Heads their entry in `progress.txt`, and shows whether that has been written.
    pub heading: String,
    pub browser: Option<BrowserCheck>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BrowserCheck {
    /// The user's browser gate passed. Otherwise there is only the agent's word.
    pub by_gate: bool,
    pub pictures: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Merge {
    pub passing: PassedStories,
    pub commits: Vec<Commit>,
    pub plan: PlanView,
}

/// Why an assignment ends unfinished.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Release {
    Stuck(String),
    /// A batch is stuck, so each of its tasks gets a try alone.
    Split(String),
    Skipped,
    /// The user has marked it done, or taken it out of the plan.
    Withdrawn,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parked {
    #[serde(flatten)]
    pub task: TaskRef,
    pub reason: String,
    /// The git ref that holds its changes, if it had any.
    pub kept_on: Option<String>,
}

/// What outlives a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backlog {
    pub assignment: Option<Assignment>,
    pub parked: Vec<Parked>,
    /// Earlier tries of stories that are to be tried again. These are never batched.
    pub tried: Vec<Parked>,
    /// Only from formats 1 and 2: files that the user has changed since Ralph's last commit.
    pub users_edits: BTreeSet<String>,
    /// Only between two runs: what each worker was doing.
    pub workers: Vec<(u32, Assignment)>,
}

impl Backlog {
    pub fn is_parked(&self, task: &TaskRef) -> bool {
        self.parked.iter().any(|parked| parked.task == *task)
    }

    /// Those that the user has not since finished or removed.
    pub fn parked_in<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Parked> {
        self.parked.iter().filter(|parked| plan.is_open(&parked.task))
    }

    pub(super) fn retry(&mut self, task: &TaskRef) {
        self.tried.retain(|tried| tried.task != *task);
        self.tried.extend(self.parked.extract_if(.., |parked| parked.task == *task));
    }
}

impl State {
    /// Whether Ralph picks the work.
    pub fn picks(&self) -> bool {
        self.now.start.stories
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        self.carried.stories.assignment.as_ref()
    }

    /// The assigned stories that the agent says are done: those that it flagged, or else all.
    /// Where hats have a say, `by_hats` decides.
    pub fn claimed(&self, end: &CallEnd, by_hats: Option<bool>) -> Vec<TaskRef> {
        let (claim, mut tasks) =
            (&end.report.claim, self.assignment().map(|it| it.tasks.clone()).unwrap_or_default());
        if let Some(is_done) = by_hats {
            return if is_done { tasks } else { Vec::new() };
        }
        let flagged_some = tasks.iter().any(|task| end.flagged.contains(task));
        let says_so = claim.says_done() || claim.complete;
        tasks.retain(|task| if flagged_some { end.flagged.contains(task) } else { says_so });
        if claim.blocked || !end.report.outcome.is_loop() { Vec::new() } else { tasks }
    }

    pub(super) fn settle_assignment(&mut self, settlement: &LoopResult) {
        let Some(assignment) = &mut self.carried.stories.assignment else { return };
        assignment.refuted += u32::from(settlement.refuted);
        assignment.learnings.extend(settlement.learnings.iter().cloned());
        match (&settlement.passing, self.worker) {
            (Some(passing), Some(_)) => assignment.stage = Stage::Passed(passing.clone()),
            (Some(_), None) => {
                self.carried.stories.users_edits.clear();
                self.end_assignment();
                self.parked_in_a_row = 0;
            }
            (None, _) => {}
        }
    }

    pub(super) fn stage(&mut self, stage: &Stage) {
        let hook_failed = self.gates.iter().flat_map(|run| run.failures()).any(|it| it.is_commit());
        if let Some(assignment) = &mut self.carried.stories.assignment {
            assignment.refuted += u32::from(hook_failed && *stage == Stage::Working);
            assignment.stage = stage.clone();
        }
    }

    pub(super) fn rebase(&mut self, base: &str, conflicts: &[String]) {
        let Some(assignment) = &mut self.carried.stories.assignment else { return };
        assignment.stage = match std::mem::take(&mut assignment.stage) {
            Stage::Merging(passing, _) if conflicts.is_empty() => Stage::Passed(passing),
            _ => Stage::Working,
        };
        if assignment.base.replace(base.to_owned()).as_deref() != Some(base) {
            assignment.rebased = Some(conflicts.to_vec());
            // What others have changed is not this agent's fault.
            self.breaker.counts = Default::default();
            self.now.gates_fresh = false;
        }
    }

    /// `of` is this state's own assignment, or a worker's.
    pub(super) fn release(&mut self, of: &Assignment, why: &Release, kept_on: Option<&String>) {
        let stories = &mut self.carried.stories;
        for task in &of.tasks {
            let entry = |reason: &str| Parked {
                task: task.clone(),
                reason: reason.to_owned(),
                kept_on: kept_on.cloned(),
            };
            match (why, stories.parked.iter_mut().find(|parked| parked.task == *task)) {
                (_, Some(skipped)) => skipped.kept_on = kept_on.cloned(),
                (Release::Stuck(reason), None) => stories.parked.push(entry(reason)),
                (Release::Split(reason), None) => stories.tried.push(entry(reason)),
                (Release::Skipped | Release::Withdrawn, None) => {}
            }
        }
        self.parked_in_a_row += u32::from(matches!(why, Release::Stuck(_)));
    }

    /// The next story starts with a clean slate.
    pub(super) fn end_assignment(&mut self) {
        self.carried.stories.assignment = None;
        self.breaker.start_again();
        self.carried.relay.reset();
        (self.last_word, self.last_report) = (None, None);
        (self.test_only_loops, self.unfinished_progress) = (0, false);
    }
}
