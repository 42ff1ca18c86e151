//! Everything that a person reads about a run. All of it is built from the journal.

pub mod advice;
pub mod diff;
pub mod history;
pub mod listings;
pub mod monitor;
pub mod notification;
pub mod project_status;
pub mod render;
pub mod report;
pub mod run_branch;
pub mod state_files;
pub mod status;
pub mod task_history;
pub mod transcript;
