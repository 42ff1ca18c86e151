//! The outside world: agents, processes, git, the user's files and Ralph's state folder.

pub mod agent;
pub mod clock;
pub mod files;
pub mod git;
pub mod platform;
pub mod process;
pub mod project;
pub mod snapshot;
pub mod store;

use crate::model::problem::Problem;

macro_rules! into_problem {
    ($($error:ty),*) => {$(
        impl From<$error> for Problem {
            fn from(error: $error) -> Self {
                Self::refused(error.to_string())
            }
        }
    )*};
}
into_problem!(
    files::FileError,
    project::ProjectError,
    crate::model::settings::SettingsError,
    store::StoreError,
    agent::AgentError
);
