//! The built commands, end to end, with the built-in scripted agent in scratch projects.

#![allow(clippy::unwrap_used)]

mod agents;
mod bad_input;
mod budgets;
#[cfg(feature = "git-tests")]
mod commits;
mod control;
mod crashes;
#[cfg(all(target_os = "linux", feature = "git-tests"))]
mod daemons;
mod evidence;
mod guarding;
mod hats;
mod output;
mod own_files;
#[cfg(feature = "git-tests")]
mod parallel;
mod processes;
mod scratch;
mod secrets;
mod setup;
mod stored;
#[cfg(feature = "git-tests")]
mod stories;
#[cfg(unix)]
mod terminal;
#[cfg(feature = "git-tests")]
mod undo;
mod update;
mod watching;
#[cfg(windows)]
mod windows;
