//! Ralph runs a coding agent in a loop until a plan is finished, and trusts only what it measures.
//!
//! This crate is the code behind the `ralph` commands; `docs/architecture.md` is its map. Its API
//! is only [`Ralph`], for programs that create a project, start a run and read its status.

mod agent;
mod analysis;
mod api;
mod cli;
mod clock;
mod engine;
mod files;
mod git;
mod import;
mod monitor;
mod plan;
mod platform;
mod process;
mod project;
mod prompt;
mod report;
mod runner;
mod scaffold;
mod settings;
mod snapshot;
mod store;
#[cfg(test)]
mod testing;
mod text;
mod units;
mod update;

pub use api::{Error, Planner, Ralph, Status, Story};
/// The binaries' way in. It is not part of the library's API.
#[doc(hidden)]
pub use cli::main as __main;
