//! Drives the loop: asks the engine what to do, does it, and writes down what happened.
//!
//! Each fact goes into the journal before it is acted on, so a start after a kill needs only to
//! read the journal and settle the call that was under way.

mod advice;
mod branch;
mod briefing;
mod call;
mod committing;
mod crew;
mod drive;
mod gates;
mod guard;
pub mod hats;
mod head;
mod landing;
mod merging;
mod narrate;
mod notify;
mod obstacles;
mod ownership;
mod parking;
mod pushing;
mod recorder;
pub mod requests;
pub mod roster;
mod screen_thread;
mod setting_out;
mod settle;
mod staging;
mod start;
mod stories;
mod tree;
pub mod undo;
mod untrusted;
mod watch;
mod worker;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use advice::{NextStep, next_step};
pub use briefing::dry_run;
pub use gates::in_force as gates_in_force;
pub use narrate::{Line, Tone, headline, narrate, totals};
pub use recorder::Screen;
pub use start::{hold_project, run};

use crate::agent::AgentError;
use crate::files::FileError;
use crate::git::{GitError, Repository};
use crate::plan::Plan;
use crate::process::Custody;
use crate::project::{Config, Overrides, Project, ProjectError};
use crate::settings::{Settings, SettingsError};
use crate::snapshot::Snapshots;

use crate::store::{Home, Store, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Project(#[from] ProjectError),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Agent(#[from] AgentError),
    #[error("cannot {0}: {1}")]
    System(&'static str, std::io::Error),
    /// A whole message: the cause, and the fix.
    #[error("{0}")]
    Refused(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Continuity {
    /// Carry on the last run unless it was complete or reached a limit.
    Usual,
    Resume,
    New,
}

/// Gives the report's path from the project's root.
pub type WriteReport = fn(&Project, &Store) -> Result<String, RunError>;

#[derive(Debug, Clone)]
pub struct Options {
    pub folder: PathBuf,
    pub home: Home,
    pub overrides: Overrides,
    pub continuity: Continuity,
    /// The command line to give the user for starting again.
    pub command: String,
    /// Called once the ending is in the journal.
    pub write_report: WriteReport,
}

type Pacer = governor::DefaultDirectRateLimiter;

/// The run's own, or a worker's.
struct Runner<'a> {
    project: Project,
    store: Store,
    config: Config,
    settings: Settings,
    roster: roster::Roster,
    repository: Option<Repository>,
    snapshots: Snapshots,
    ignored: ownership::IgnoredFiles,

    custody: Custody,
    recorder: recorder::Recorder<'a>,
    watch: watch::Watch,
    notifier: notify::Notifier,
    /// As it was last read.
    plan: Plan,
    crew: crew::Crew,
    /// In a worker: its worktree, and what it was lent.
    post: Option<std::rc::Rc<worker::Post>>,
    /// Spaces the launches of all workers.
    pacer: Option<Arc<Pacer>>,
    /// The commit that was last pushed.
    pushed: Option<String>,
    /// The user may have edited files since the last snapshot.
    tree_is_stale: bool,
    pruned: Option<std::time::Instant>,
    /// For the hour and the five hours: whether the 80% warning stands.
    warned: [bool; 2],
    /// Notices that are given once a start.
    noticed: HashSet<String>,
}
