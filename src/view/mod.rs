//! Everything that a person reads about a run. All of it is built from the journal.

pub mod advice;
pub mod diff;
pub mod history;
pub mod monitor;
pub mod render;
pub mod report;
pub mod state_files;
pub mod status;
