//! The decisions. The engine is told what happened and what time it is, and says what to do next.
//!
//! Each decision is itself written to the journal, so replaying a journal needs no settings and
//! gives the same [`RunState`] in every release.

mod backoff;
pub mod breaker;
mod check_state;
mod checks;
pub mod completion;
pub mod edits;
mod ending;
mod evaluate;
mod events;
mod gate_run;
mod git_history;
mod hats;
mod lane;
pub mod limiter;
mod memory;
mod merge_queue;
mod proofs;
mod questions;
mod revert;
mod reviews;
mod scheduler;
mod state;
mod stories;
#[cfg(test)]
mod tests;

pub use checks::{
    Acceptance, AgentQuestion, Answer, Baseline, DeclaredChange, Dispute, Proof, Review, TaskGates,
    UnacceptedWork,
};
pub use ending::{Cause, Ending, Outcome};
pub use evaluate::{Evidence, evaluate};
pub use events::*;
pub use gate_run::{GateResult, GateRun};
pub use git_history::{GitHistory, Head, Withheld};
pub use hats::{HatState, Turn};
pub use lane::{ActiveCall, GateState, LaneState, Phase, WorkspaceState};
pub use memory::Memory;
pub use merge_queue::BatchEnd;
pub use questions::{Question, Questions, Reply, Subject};
pub use revert::{Revert, StepId};
pub use reviews::{FixRound, Fixing, Opinion, ReviewCall, ReviewRound, Reviews};
pub use scheduler::{Action, CallBudget, Control, JobKind, Scheduler, Stop};
pub use state::RunState;
pub use stories::{
    Assignment, BatchPlace, BrowserCheck, Merge, Parked, PassedStories, Release, Stage,
};
