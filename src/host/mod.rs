//! The outside world: agents, processes, git, the user's files and Ralph's state folder.

pub mod agent;
pub mod clock;
pub mod contents;
pub mod files;
pub mod forge;
pub mod git;
pub mod http;
pub mod platform;
pub mod process;
pub mod project;
pub mod run_worktree;
pub mod signals;
pub mod snapshot;
pub mod store;
pub mod swap;
pub mod temporal;

use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::SettingsError;

impl From<SettingsError> for Problem {
    fn from(error: SettingsError) -> Self {
        Self::new(FailureKind::Setup, error)
    }
}
