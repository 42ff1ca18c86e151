//! The built commands, end to end, with the scripted agent in scratch projects.

#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod acp;
mod agents;
mod bad_input;
mod budgets;
#[cfg(feature = "git-tests")]
mod commits;
mod control;
mod crashes;
#[cfg(all(target_os = "linux", feature = "git-tests"))]
mod daemons;
#[cfg(all(unix, feature = "git-tests"))]
mod disputes;
mod evidence;
#[cfg(all(unix, feature = "git-tests"))]
mod failure_kinds;
#[cfg(all(unix, feature = "git-tests"))]
mod gate_results;
#[cfg(all(unix, feature = "git-tests"))]
mod git_processes;
mod guarding;
mod hats;
#[cfg(all(unix, feature = "git-tests"))]
mod merge_queue;
#[cfg(all(unix, feature = "git-tests"))]
mod modes;
#[cfg(all(unix, feature = "git-tests"))]
mod other_tools;
mod output;
mod own_files;
#[cfg(all(unix, feature = "git-tests"))]
mod ownership;
#[cfg(feature = "git-tests")]
mod parallel;
mod processes;
#[cfg(all(unix, feature = "git-tests"))]
mod proof;
#[cfg(all(unix, feature = "git-tests"))]
mod questions;
#[cfg(all(unix, feature = "git-tests"))]
mod recheck;
#[cfg(all(unix, feature = "git-tests"))]
mod revert;
mod scratch;
#[cfg(all(unix, feature = "git-tests"))]
mod second_opinion;
mod secrets;
mod setup;
mod shims;
mod stored;
#[cfg(feature = "git-tests")]
mod stories;
#[cfg(unix)]
mod terminal;
mod tokens;
#[cfg(feature = "git-tests")]
mod undo;
#[cfg(all(unix, feature = "git-tests"))]
mod untrusted_code;
mod update;
mod watching;
#[cfg(windows)]
mod windows;
#[cfg(all(unix, feature = "git-tests"))]
mod worktree;
