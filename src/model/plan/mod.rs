//! The plan as a list of tasks, whatever file it came from.

mod boxes;
mod compare;
mod markdown;
pub mod stories;
mod vocabulary;

use std::collections::HashMap;

use serde::Serialize;

pub use compare::{compare, still_missing, successors};
pub use markdown::{parse, set_done};
pub use stories::{PlanFiles, TaskRef};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Task {
    /// In a checklist this is the position, from 1, and a task is tracked by its title instead.
    pub id: String,
    pub title: String,
    pub done: bool,
    pub required: bool,
    pub section: Option<String>,
    pub line: usize,
    /// A command that must pass for this task to close.
    pub gate: Option<String>,
    #[serde(flatten)]
    pub story: Option<Box<stories::Story>>,
}

impl Task {
    pub fn blocks_completion(&self) -> bool {
        self.required && !self.done
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    pub tasks: Vec<Task>,
    /// `None` for a checklist.
    pub metadata: Option<stories::PlanMetadata>,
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
    /// Parses the stored copy of a checklist or of a plan of stories.
    pub fn from_stored_copy(bytes: &[u8], optional_headings: &[String]) -> Self {
        match PlanFiles::unpack(bytes) {
            Some(files) => files.read().unwrap_or_default(),
            None => parse(&crate::model::text::decode(bytes), optional_headings),
        }
    }

    /// Returns each task with a name that is unique in the plan, and that other edits to the plan
    /// leave alone: a story's id and title, or else the title, numbered if it is repeated.
    pub fn keyed(&self) -> impl Iterator<Item = (String, &Task)> {
        let mut seen = HashMap::<_, usize>::new();
        self.tasks.iter().map(move |task| {
            if task.story.is_some() && !task.has_generated_id() {
                return (task.reference().label(), task);
            }
            let times = seen.entry(&task.title).and_modify(|times| *times += 1).or_insert(1);
            let number = if *times > 1 { format!(" #{times}") } else { String::new() };
            (format!("{}{number}", task.title), task)
        })
    }

    pub fn next(&self) -> Option<&Task> {
        if self.metadata.is_some() { self.ready().first().copied() } else { self.open().next() }
    }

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
