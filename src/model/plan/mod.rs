//! The plan as a list of tasks, whatever file it came from.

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
pub use stories::{PlanFiles, ReadOptions, TaskRef};

use crate::model::problem::Problem;
use crate::model::settings::Gate;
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
    #[serde(skip)]
    pub item: ChecklistItem,
}

/// What a task of a Markdown plan has beyond its box.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChecklistItem {
    pub kind: TaskKind,
    /// Its own box is ticked. Whether a parent or a heading is done goes by the boxes under it.
    pub is_ticked: bool,
    /// It is a heading with no box under it, so a tick goes at its end.
    pub has_no_box: bool,
    /// The plan gives it its id.
    pub has_own_id: bool,
    /// For a task that is a heading: the boxes under it.
    pub steps: Vec<Task>,
    /// Tasks are taken by stage, and those of one stage may run side by side.
    pub stage: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TaskKind {
    #[default]
    Work,
    /// It is done when its required children are, and is no work itself.
    Parent,
    /// It only checks the work so far, and so needs no change and no proof.
    Checkpoint,
}

/// What a Markdown plan says beyond its tasks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChecklistExtras {
    /// Its validation commands.
    pub gates: Vec<Gate>,
    /// One of those is not in backticks, and so is not among them.
    pub has_unquoted_gate: bool,
    /// The lines with an open box that is not read as a task.
    pub passed_over: Vec<usize>,
}

impl Task {
    pub fn blocks_completion(&self) -> bool {
        self.required && !self.done
    }

    pub fn is_work(&self) -> bool {
        self.item.kind != TaskKind::Parent
    }

    /// Several commands must all pass.
    fn add_gate(&mut self, command: &str) {
        self.gate =
            Some(self.gate.take().map_or(command.into(), |it| format!("{it} && {command}")));
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    pub tasks: Vec<Task>,
    /// `None` for a checklist.
    pub metadata: Option<stories::PlanMetadata>,
    pub extras: ChecklistExtras,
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

    /// Parses the files of a plan. Markdown is a checklist, unless it is wanted `as_stories`.
    pub fn from_files(files: &PlanFiles, as_stories: bool) -> Result<Self, stories::PlanError> {
        let plan = if as_stories || files.is_json() { files.read()? } else { files.checklist() };
        plan.check_priorities()?;
        Ok(plan)
    }

    /// Returns each task with a name that is unique in the plan, and that other edits to the plan
    /// leave alone: a story's id and title, or else the title, numbered if it is repeated.
    pub fn keyed(&self) -> impl Iterator<Item = (String, &Task)> {
        let mut seen = HashMap::<_, usize>::new();
        self.tasks.iter().map(move |task| {
            if task.story.is_some() && !task.has_generated_id() {
                return (task.reference().key(), task);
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
        if self.metadata.is_some() {
            self.ready().first().copied()
        } else {
            self.open().filter(|task| task.is_work()).min_by_key(|task| task.item.stage)
        }
    }

    /// The open tasks of a Markdown plan that are work, in the order in which the plan wants them.
    pub fn open_in_order(&self) -> Vec<&Task> {
        let mut open: Vec<_> = self.open().filter(|task| task.is_work()).collect();
        open.sort_by_key(|task| task.item.stage);
        open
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
