//! Calls on other machines. A worker there runs only the agent. The run measures, gates and merges
//! the result in a worktree of its own, as it does a local agent's, so it takes no worker's word.

mod call;
mod machine;
mod workers;

pub use self::machine::{WorkerOptions, serve};
pub use self::workers::RemoteWorkers;
