//! What a run and a worker on another machine send each other. Temporal keeps an [`Order`], a
//! [`Progress`] and a [`Receipt`] in its history, so those hold no text of the project's. A
//! [`CallRequest`] and a [`CallResult`] travel through git, with the files.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::analysis::call::CallReport;
use crate::model::forge::repository_name;
use crate::model::settings::Gate;
use crate::model::text::pattern;
use crate::model::units::{ContentId, Usd};

/// Raise this when a worker could no longer read a run's messages. The two then never meet.
const VERSION: u32 = 1;

/// The task queue of a repository, whichever form of its address is given.
pub fn queue_of(url: &str) -> String {
    format!("ralph-v{VERSION}-{:.12}", ContentId::of(repository_name(url).as_bytes()).0)
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// The run's key and the call's, with a slash between them.
    pub id: String,
    pub timeout: Duration,
    /// A worker that is silent for this long is taken for dead.
    pub heartbeat_timeout: Duration,
}

impl Order {
    /// The refs of the call are under this name. `None` if the id could name any other ref.
    pub fn refs(&self) -> Option<String> {
        pattern!(r"^[a-z0-9]+/[a-z0-9-]+$").is_match(&self.id).then(|| refs_of(&self.id))
    }
}

/// `id` is that of a call, or the key of a run.
pub fn refs_of(id: &str) -> String {
    format!("refs/ralph/calls/{id}")
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub machine: String,
    pub agent: String,
    pub cost: Option<Usd>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Receipt {
    /// The result has been pushed.
    Done,
    /// The worker was at a limit, and made no call.
    Declined,
    /// The worker could not set the call up, or could not push its result.
    Failed { why: String, was_called: bool },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CallRequest {
    pub prompt: String,
    /// The stories, for the worker's terminal.
    pub label: String,
    /// The project's folder, from the top of the repository.
    pub folder: String,
    /// A worker with another agent uses its own model.
    pub agent: String,
    pub model: Option<String>,
    pub max_cost: Option<Usd>,
    /// The agent may run these.
    pub gates: Vec<Gate>,
    pub allowed_tools: Vec<String>,
    pub completion_promise: Option<String>,
    pub worktree_setup: Option<String>,
    pub commit_allowed_files: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CallResult {
    pub progress: Progress,
    pub report: CallReport,
    pub notices: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_of_a_repository_names_one_queue() {
        let queue = queue_of("https://ann:secret@Code.example/team/shop.git");
        assert_eq!(queue, queue_of("git@code.example:team/shop"));
        assert_eq!(queue, queue_of("ssh://git@code.example:2222/team/shop.git/"));
        assert_ne!(queue, queue_of("git@code.example:team/blog"));
    }

    #[test]
    fn an_order_can_name_no_other_ref() {
        let refs = |id: &str| Order { id: id.to_owned(), ..Order::default() }.refs();
        assert_eq!(refs("a1/2-3").unwrap(), "refs/ralph/calls/a1/2-3");
        assert_eq!(["../../heads/main", "a/*", "a/b:c", ""].map(refs), [None, None, None, None]);
    }
}
