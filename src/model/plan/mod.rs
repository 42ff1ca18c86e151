//! The plan as a list of tasks, whatever file it came from.

mod boxes;
mod compare;
mod ids;
mod markdown;
mod mention;
pub mod merge;
pub mod stories;
mod vocabulary;

use std::collections::HashMap;

use serde::Serialize;

pub use compare::{compare, keys_of_closed, still_missing, successors};
pub use ids::TaskIds;
pub use markdown::{parse, set_done};
pub use mention::mentioned;
pub use stories::{PlanFiles, TaskRef};

use crate::model::problem::Problem;
use crate::model::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Task {
    /// A checklist that gives the task no id is parsed with its position here, until [`TaskIds`]
    /// assigns the lasting one.
    pub id: String,
    pub title: String,
    pub done: bool,
    pub required: bool,
    pub section: Option<String>,
    pub line: usize,
    /// A command that must pass for this task to close.
    pub gate: Option<String>,
    /// The [keys](Plan::keyed) that the task had before it was reworded. [`TaskIds`] fills this in.
    #[serde(skip)]
    pub former_keys: Vec<String>,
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
            None => parse(&text::decode(bytes), optional_headings),
        }
    }

    /// Parses the files of a checklist or of a plan of stories.
    pub fn from_files(
        files: &PlanFiles,
        optional_headings: &[String],
    ) -> Result<Self, stories::PlanError> {
        if is_stories(files.name()) {
            files.read()
        } else {
            Ok(parse(&text::decode(files.first()), optional_headings))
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

    /// Finds the task that a person means by `id`, in any letter case. A story's module may be left
    /// out if that is clear, and a task whose id is no number also goes by its position.
    pub fn by_id(&self, id: &str) -> Result<&Task, Problem> {
        if let Some(task) = self.tasks.iter().find(|task| task.id == id) {
            return Ok(task);
        }
        let is_meant = |task: &&Task| {
            task.id.eq_ignore_ascii_case(id)
                || task.id.split_once('/').is_some_and(|(_, own)| own.eq_ignore_ascii_case(id))
        };
        let at_position =
            id.parse::<usize>().ok().and_then(|it| self.tasks.get(it.checked_sub(1)?));
        match (&self.tasks.iter().filter(is_meant).collect::<Vec<_>>()[..], at_position) {
            ([task], _) => Ok(task),
            ([], Some(task)) if task.id.parse::<usize>().is_err() => Ok(task),
            ([], _) => {
                let kind = if self.metadata.is_some() { "story" } else { "task" };
                Err(Problem::setup(
                    format!("no {kind} has the id {id}"),
                    "`ralph tasks` lists them",
                ))
            }
            (several, _) => {
                let ids = text::list(several.iter().map(|task| &task.id), 5);
                Err(Problem::setup(format!("{id} could be {ids}"), "Give the whole id"))
            }
        }
    }

    pub fn next(&self) -> Option<&Task> {
        if self.metadata.is_some() { self.ready().first().copied() } else { self.open().next() }
    }

    pub fn open(&self) -> impl Iterator<Item = &Task> + Clone {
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

/// Opens the tasks with these keys again, in the files of a checklist or of a plan of stories.
pub fn reopened(files: &PlanFiles, keys: &[String]) -> Result<PlanFiles, stories::PlanError> {
    if is_stories(files.name()) {
        return files.reopened(keys);
    }
    let untick = |(name, bytes): &(String, Vec<u8>)| {
        let plan = parse(&text::decode(bytes), &[]);
        let tasks = plan.keyed().filter(|(key, _)| keys.contains(key)).map(|(_, task)| task);
        (name.clone(), set_done(bytes, &tasks.collect::<Vec<_>>(), false))
    };
    Ok(PlanFiles(files.0.iter().map(untick).collect()))
}

/// Whether a plan with this file name holds stories, and not a checklist.
pub fn is_stories(name: &str) -> bool {
    name.to_lowercase().ends_with(".json")
}
