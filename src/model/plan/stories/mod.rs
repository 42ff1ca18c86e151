//! Plans that Ralph picks from, and that only Ralph marks done: stories and task graphs in JSON, in
//! one file or in modules, and a Markdown plan that is run in parallel.

mod audit;
mod files;
mod flags;
mod graph;
pub mod issues;
mod json;
mod markdown;
mod modules;
mod read;
mod task_master;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use self::audit::{Audit, audit};
pub use self::files::{PlanFiles, ReadOptions};
pub use self::modules::{QUEUE, files_in_queue};
use super::{Plan, Task};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;

#[derive(Debug, Clone, thiserror::Error, PartialEq, Eq)]
pub enum PlanError {
    #[error("{0} has no list of stories. `ralph-import --stories {0}` makes one from requirements")]
    NoList(String),
    #[error("{place}: {problem}")]
    Invalid { place: String, problem: String },
    #[error("{0}")]
    NotText(Problem),
}

fn error_in(place: &str, problem: impl Into<String>) -> PlanError {
    PlanError::Invalid { place: place.to_owned(), problem: problem.into() }
}

fn error_at(file: &str, line: usize, problem: impl Into<String>) -> PlanError {
    error_in(&format!("{file}, line {line}"), problem)
}

/// What a story has beyond a checklist's task.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Story {
    pub description: String,
    pub criteria: Vec<String>,
    /// The lowest goes first.
    pub priority: Option<f64>,
    /// The priority as it is written, if it is neither a number nor a known level.
    #[serde(skip)]
    unreadable_priority: Option<String>,
    /// The ids of other tasks.
    pub dependencies: Vec<String>,
    pub category: Option<String>,
    pub module: Option<String>,
    pub browser_check: bool,
    pub notes: String,
    pub file: String,
    /// Where a stranger may have written the story's text, such as "issue #7".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quoted_from: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub details: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub test_strategy: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subtasks: Vec<Subtask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
    /// The file gives the story no id, so its position serves as the id.
    #[serde(skip)]
    has_generated_id: bool,
    #[serde(skip)]
    flags: flags::Flags,
    /// Where the story's object is in the text of its file.
    #[serde(skip)]
    pub(super) range: std::ops::Range<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Subtask {
    pub title: String,
    pub text: String,
    pub done: bool,
    #[serde(skip)]
    dependencies: Vec<String>,
    #[serde(skip)]
    flags: flags::Flags,
}

/// Why a story is not to be built.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    Cancelled,
    /// The stories that depend on it must wait too.
    Deferred,
    /// It is an issue whose children are the work.
    Parent,
}

impl Story {
    /// All that it asks for in prose.
    pub fn whole_text(&self) -> String {
        let subtasks = self.subtasks.iter().map(|subtask| &*subtask.title);
        [&*self.description, &self.details, &self.test_strategy]
            .into_iter()
            .chain(subtasks)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// What a plan of stories says beyond its tasks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PlanMetadata {
    pub description: String,
    pub branch: Option<String>,
    pub gates: Vec<Gate>,
    /// Listed as checks, but perhaps in prose: they are gates if they name a program.
    pub possible_gates: Vec<Gate>,
    /// Sorted so that each module comes after the modules that it needs.
    pub modules: Vec<Module>,
    /// For a file with a list for each tag: the tag that was read.
    pub tag: Option<String>,
    pub other_open_tags: Vec<String>,
    /// The tag that should be the active one, if the file has no list for it.
    pub missing_tag: Option<String>,
    pub is_markdown: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Module {
    pub name: String,
    pub file: String,
    pub needs: Vec<String>,
    /// The depth in the graph of dependencies: 0 for a module that needs no other.
    pub layer: usize,
    flags: flags::Flags,
}

/// Identifies a story across edits of the plan. A story with a new title counts as a new story.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskRef {
    pub id: String,
    pub title: String,
}

impl TaskRef {
    /// What names a story in the journal.
    pub fn key(&self) -> String {
        format!("{} {}", self.id, self.title)
    }

    /// The id and the title, which may begin with the id already.
    pub fn label(&self) -> String {
        let has_id = self
            .title
            .strip_prefix(&self.id)
            .is_some_and(|rest| rest.starts_with(' ') || rest.starts_with(". "));
        if has_id { self.title.clone() } else { self.key() }
    }
}

impl Task {
    pub(super) fn has_generated_id(&self) -> bool {
        self.story.as_ref().is_some_and(|story| story.has_generated_id)
    }

    /// Whether this is the task that is meant. A task with no id of its own goes by its title.
    pub fn is(&self, wanted: &TaskRef) -> bool {
        let has_own_id = self.story.is_some() && !self.has_generated_id();
        (self.title == wanted.title && (self.id == wanted.id || !has_own_id))
            || self.former_keys.contains(&wanted.title)
    }

    /// As [`Self::is`], and also true of a story that has the same id and half of the title's words.
    pub fn is_or_was(&self, wanted: &TaskRef) -> bool {
        let is_reworded = || {
            let (old, new) = (text::words(&wanted.title), text::words(&self.title));
            2 * old.iter().filter(|word| new.contains(word)).count() >= old.len().min(new.len())
        };
        let has_own_id = self.story.is_some() && !self.has_generated_id();
        self.is(wanted) || (has_own_id && self.id == wanted.id && is_reworded())
    }

    pub fn reference(&self) -> TaskRef {
        TaskRef { id: self.id.clone(), title: self.title.clone() }
    }
}

impl Plan {
    pub fn find(&self, wanted: &TaskRef) -> Option<&Task> {
        let same = || self.tasks.iter().filter(|task| task.is(wanted));
        same().find(|task| task.id == wanted.id).or_else(|| same().next())
    }

    /// Does what [`Self::find`] does for many stories, with one pass over the plan.
    pub fn find_all(&self, wanted: &[TaskRef]) -> Vec<&Task> {
        let (mut by_id_and_title, mut numbered_by_title) = (HashMap::new(), HashMap::new());
        for task in &self.tasks {
            by_id_and_title.entry((&task.id, &task.title)).or_insert(task);
            if task.has_generated_id() || task.story.is_none() {
                numbered_by_title.entry(&task.title).or_insert(task);
            }
        }
        let mut found = Vec::new();
        for wanted in wanted {
            let exact = by_id_and_title.get(&(&wanted.id, &wanted.title));
            found.extend(exact.or(numbered_by_title.get(&wanted.title)).copied());
        }
        found
    }

    pub fn is_open(&self, wanted: &TaskRef) -> bool {
        self.find(wanted).is_some_and(|task| !task.done)
    }

    fn stories(&self) -> impl Iterator<Item = (&Task, &Story)> {
        self.tasks.iter().filter_map(|task| Some((task, task.story.as_deref()?)))
    }

    pub fn modules(&self) -> &[Module] {
        self.metadata.as_ref().map_or(&[], |metadata| &metadata.modules)
    }
}
