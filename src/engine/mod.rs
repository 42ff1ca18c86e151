//! The decisions. The engine is told what happened and what time it is, and says what to do next.
//!
//! Each decision is itself written to the journal, so replaying one needs no settings and gives the
//! same [`State`] in every release.

pub mod breaker;
pub mod completion;
mod crew;
pub mod edits;
mod ending;
mod estimates;
mod events;
mod hats;
mod history;
mod judge;
pub mod limiter;
mod picking;
mod replay;
mod schedule;
mod state;
mod stories;
#[cfg(test)]
mod tests;
mod workers;

pub use crew::{Job, Order};
pub use ending::{Cause, Ending, Outcome};
pub use events::*;
pub use hats::{HatState, Turn};
pub use history::{Head, History, Withheld};
pub use judge::{Observation, settle};
pub use schedule::{Situation, Step, next_step};
pub use state::{CarryOver, Pending, State};
pub use stories::{
    Assignment, Backlog, BrowserCheck, Merge, Parked, PassedStories, Release, Stage,
};
