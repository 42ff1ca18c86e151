//! What Ralph knows of the repository's branches and commits. This is a stored format.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Head {
    /// `None` before the first commit.
    pub commit: Option<String>,
    /// `None` if HEAD is detached.
    pub branch: Option<String>,
    /// The git command that is half done, such as "merge" or "rebase".
    pub operation: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitHistory {
    /// HEAD as it was last seen. `None` before the first start.
    pub head: Option<Head>,
    /// The operation in `head` was begun by the user, and not by the agent.
    pub operation_is_users: bool,
    /// The only branch that Ralph commits to and pushes. `None` if the run began on no branch.
    pub branch: Option<String>,
    /// The newest commit on that branch that Ralph or the user made or accepted.
    pub accepted: Option<String>,
    /// The newest commit that holds a finished task. The agent may not take it off the branch.
    pub finished: Option<String>,
    /// While a commit with one of these files is unpushed, Ralph does not push.
    pub withheld: Vec<Withheld>,
}

/// A file that the agent committed, and that Ralph would have left out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Withheld {
    pub commit: String,
    pub path: String,
    /// The file held an uncommitted change of the user's. Otherwise it was secret or ignored.
    pub is_users_edit: bool,
}
