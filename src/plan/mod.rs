//! The plan as a list of tasks, whatever file it came from.

mod boxes;
mod compare;
mod markdown;

use serde::Serialize;

pub use compare::{compare, still_missing};
pub use markdown::parse;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Task {
    /// The task's place in the plan, from 1. Titles, not ids, follow a task across edits.
    pub id: String,
    pub title: String,
    pub done: bool,
    pub required: bool,
    pub section: Option<String>,
    pub line: usize,
}

impl Task {
    pub fn blocks_completion(&self) -> bool {
        self.required && !self.done
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Plan {
    pub tasks: Vec<Task>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Tally {
    pub total: usize,
    pub done: usize,
    pub required: usize,
    /// Required, and not done.
    pub open: usize,
}

impl Plan {
    pub fn open(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.blocks_completion())
    }

    pub fn tally(&self) -> Tally {
        Tally {
            total: self.tasks.len(),
            done: self.tasks.iter().filter(|task| task.done).count(),
            required: self.tasks.iter().filter(|task| task.required).count(),
            open: self.open().count(),
        }
    }
}
