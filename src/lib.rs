//! Ralph runs a coding agent in a loop until a plan is finished, and trusts only what it measures.
//!
//! This crate is the code behind the `ralph` commands; `docs/architecture.md` is its map. Its API
//! is only [`Ralph`], for programs that create a project, start a run and read its status.

mod api;
mod cli;
mod engine;
#[cfg(any(test, feature = "fuzzing"))]
mod fuzz;
mod host;
mod model;
mod run;
mod setup;
#[cfg(test)]
mod testing;
mod update;
mod view;

pub use api::{Error, Planner, Ralph, Status, Story};
/// The program's way in. It is not part of the library's API.
#[doc(hidden)]
pub use cli::main as __main;
/// The fuzzer's way in. It is not part of the library's API.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use fuzz::TARGETS as __FUZZ_TARGETS;
