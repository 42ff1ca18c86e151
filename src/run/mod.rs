//! Drives the loop: asks the engine what to do, does it, and writes down what happened.
//!
//! Each fact goes into the journal before it is acted on, so a start after a kill needs only to
//! read the journal and settle the call that was under way.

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
mod notify;
mod obstacles;
mod ownership;
mod parking;
mod pushing;
mod recorder;
pub mod requests;
pub mod rollback;
pub mod roster;
mod screen_thread;
mod setting_out;
mod settle;
mod staging;
mod start;
mod stories;
mod tree;
mod untrusted;
mod watch;
mod worker;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use briefing::dry_run;
pub use gates::in_force as gates_in_force;
pub use start::{hold_project, run};

use crate::host::git::Repository;
use crate::host::process::ProcessScope;
use crate::host::project::{Config, Overrides, Project};
use crate::host::snapshot::Snapshots;
use crate::model::plan::Plan;
use crate::model::problem::Problem;
use crate::model::settings::Settings;

use crate::host::store::{Home, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Continuity {
    /// Carry on the last run unless it was complete or reached a limit.
    Usual,
    Resume,
    New,
}

/// Gives the report's path from the project's root.
pub type WriteReport = fn(&Project, &Store) -> Result<String, Problem>;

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

    scope: ProcessScope,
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
