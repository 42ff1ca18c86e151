//! Issues and pull requests, in the same terms for every forge. Anyone may have written their text.

mod address;
mod backlog;
mod commits;
mod items;
mod markup;
mod threads;

pub use self::address::{Address, repository_name};
pub use self::backlog::{Backlog, Standing};
pub use self::commits::{FinishedStory, Trailer, finished_stories};
pub use self::items::{Check, CheckState, Comment, Issue, PullRequest, Review, ReviewThread};
pub use self::markup::{Marker, inert};
pub use self::threads::{Feedback, unanswered};
use crate::model::settings::Settings;

/// The plan that Ralph writes into the run's worktree from what it read on the forge.
pub const PLAN: &str = ".ralph/forge/stories.json";

/// Whether the start works on that plan, and not on one of the user's.
pub fn is_the_plan(settings: &Settings) -> bool {
    settings.plan_file.as_deref() == Some(PLAN)
}
