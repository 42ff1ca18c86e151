//! What the journal holds of a `ralph revert`. This is a stored format.

use serde::{Deserialize, Serialize};

/// One step of the work on a task: a call, or the merge of a worker's calls.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct StepId {
    pub run: u32,
    /// Counts the run's steps from 0.
    pub index: usize,
}

/// All that is needed to finish a revert, or to undo it, after a kill.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revert {
    /// The [keys](crate::model::plan::Plan::keyed) of the tasks, and their titles.
    pub keys: Vec<String>,
    pub titles: Vec<String>,
    pub steps: Vec<StepId>,
    /// The project's folder, in the user's checkout or in the run's worktree.
    pub folder: String,
    /// The commit that was checked out before.
    pub head: Option<String>,
    /// The files of the revert's commit. Empty if it makes none.
    pub committed_files: Vec<String>,
    /// The gates were green and any commit is made, so the revert is to be finished and not undone.
    pub has_passed: bool,
}
