//! Runs the loop. The coordinator asks the engine what to do, writes the journal and hands out
//! jobs. An executor does each job in one lane's workspace.
//!
//! Each event goes into the journal before it is acted on, so a start after a kill needs only to
//! read the journal and check the call that was under way.

mod branch;
mod coordinator;
mod dry_run;
mod executor;
mod forge;
mod job;
pub mod last_start;
mod lock;
mod preflight;
pub use preflight::plan_remarks;
pub mod remote;
mod reporter_thread;
pub mod requests;
pub mod revert;
pub mod review;
mod reviewer;
pub mod rollback;
pub mod sandbox;
mod start;
mod worktree;

use std::path::PathBuf;

pub use coordinator::agents::{find_agents, plan_warning};
pub use dry_run::dry_run;
pub use executor::file_roles::FileRoles;
pub use executor::gates::in_force as gates_in_force;
pub use executor::hats;
pub use lock::lock_project;
pub use start::run;
pub use worktree::{missing_set_up, plan_with_edits};

use crate::host::project::Overrides;
use crate::host::store::Home;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Continuity {
    /// Carry on the last run, unless it was complete or reached a limit.
    Usual,
    Resume,
    New,
}

#[derive(Debug, Clone)]
pub struct Options {
    pub folder: PathBuf,
    pub home: Home,
    pub overrides: Overrides,
    pub continuity: Continuity,
    /// The command line to give the user for starting again.
    pub command: String,
}
