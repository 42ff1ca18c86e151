//! Plans in JSON: stories and task graphs, in one file or in modules. Ralph picks from these, and
//! only Ralph marks them done.

mod audit;
mod files;
mod flags;
mod graph;
mod json;
mod modules;
mod read;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use self::audit::{Audit, audit};
pub use self::files::PlanFiles;
pub use self::modules::{QUEUE, files_in_queue};
use super::{Plan, Task};
use crate::model::settings::Gate;

#[derive(Debug, Clone, thiserror::Error, PartialEq, Eq)]
pub enum PlanError {
    #[error("{0} has no list of stories. `ralph-import --stories {0}` makes one from requirements")]
    NoList(String),
    #[error("{place}: {problem}")]
    Faulty { place: String, problem: String },
}

fn fault(file: &str, line: usize, problem: impl Into<String>) -> PlanError {
    PlanError::Faulty { place: format!("{file}, line {line}"), problem: problem.into() }
}

/// What a story has beyond a checklist's task.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Story {
    pub description: String,
    pub criteria: Vec<String>,
    /// The lowest goes first.
    pub priority: Option<f64>,
    /// The ids of other tasks.
    pub dependencies: Vec<String>,
    pub category: Option<String>,
    pub module: Option<String>,
    pub browser_check: bool,
    pub notes: String,
    pub file: String,
    /// Its id is only its place in the file.
    #[serde(skip)]
    numbered: bool,
    #[serde(skip)]
    flags: flags::Flags,
}

/// What a plan of stories says beyond its tasks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct About {
    pub description: String,
    pub branch: Option<String>,
    pub gates: Vec<Gate>,
    /// Listed as checks, but perhaps in prose: they are gates if they name a program.
    pub possible_gates: Vec<Gate>,
    /// Each after those that it needs.
    pub modules: Vec<Module>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Module {
    pub name: String,
    pub file: String,
    pub needs: Vec<String>,
    /// 0 for one that needs none.
    pub layer: usize,
    flags: flags::Flags,
}

/// Names a story across edits of the plan. With a new title it is another story.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskRef {
    pub id: String,
    pub title: String,
}

impl TaskRef {
    pub fn label(&self) -> String {
        format!("{} {}", self.id, self.title)
    }
}

impl Task {
    pub fn reference(&self) -> TaskRef {
        TaskRef { id: self.id.clone(), title: self.title.clone() }
    }
}

impl Plan {
    pub fn find(&self, wanted: &TaskRef) -> Option<&Task> {
        let alike = || self.tasks.iter().filter(|task| task.title == wanted.title);
        let renumbered = |task: &&Task| task.story.as_ref().is_some_and(|story| story.numbered);
        alike().find(|task| task.id == wanted.id).or_else(|| alike().find(renumbered))
    }

    /// Does what [`Self::find`] does for many stories, with one pass over the plan.
    pub fn find_all(&self, wanted: &[TaskRef]) -> Vec<&Task> {
        let (mut by_id_and_title, mut numbered_by_title) = (HashMap::new(), HashMap::new());
        for task in &self.tasks {
            by_id_and_title.entry((&task.id, &task.title)).or_insert(task);
            if task.story.as_ref().is_some_and(|story| story.numbered) {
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
        self.about.as_ref().map_or(&[], |about| &about.modules)
    }
}
