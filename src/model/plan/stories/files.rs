//! The files of a plan: a single file, or a queue and its modules.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::flags::{Edit, Flags};
use super::json::Source;
use super::{PlanError, QUEUE, TaskRef, graph, markdown, modules, read};
use crate::model::plan::{Plan, Task, parse, set_done};
use crate::model::settings::Settings;
use crate::model::text;

/// The header of a stored copy of a plan of stories. No checklist starts with these bytes.
const PACKED: &[u8] = b"stories\0v1\0";

/// Each file's name and bytes, and how they are read. The plan's own file is the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlanFiles(pub Vec<(String, Vec<u8>)>, pub ReadOptions);

/// What decides which tasks a plan's file holds. It is stored with each copy of a plan of stories.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    pub optional_headings: Vec<String>,
    /// Task Master's active tag.
    pub tag: Option<String>,
}

impl ReadOptions {
    pub fn of(settings: &Settings) -> Self {
        Self {
            optional_headings: settings.optional_headings.clone(),
            tag: settings.pinned_plan.tag.clone(),
        }
    }
}

impl PlanFiles {
    /// Files that are read in the usual way, or only written.
    pub fn of(files: Vec<(String, Vec<u8>)>) -> Self {
        Self(files, ReadOptions::default())
    }

    /// A plan of the same name and kind that has no task.
    pub fn emptied(&self) -> Self {
        self.with_first(if self.is_json() { b"[]".to_vec() } else { Vec::new() })
    }

    /// The plan's own file alone, with these contents.
    pub fn with_first(&self, bytes: Vec<u8>) -> Self {
        Self(vec![(self.name().to_owned(), bytes)], self.1.clone())
    }

    /// Collects the plan's file, and those of its modules. `None` if one of them is missing.
    pub fn gather(
        name: &str,
        reading: &ReadOptions,
        contents: impl Fn(&str) -> Option<Vec<u8>>,
    ) -> Option<Self> {
        let bytes = contents(name)?;
        let is_queue = name.to_lowercase().ends_with(QUEUE);
        let names = if is_queue { modules::files_in_queue(name, &bytes).ok()? } else { Vec::new() };
        let modules = names.into_iter().map(|name| contents(&name).map(|bytes| (name, bytes)));
        let files =
            [Some((name.to_owned(), bytes))].into_iter().chain(modules).collect::<Option<_>>()?;
        Some(Self(files, reading.clone()))
    }

    /// Whether the plan is JSON, by its name or by how it begins. Any other is Markdown.
    pub fn is_json(&self) -> bool {
        let start = || text::decode(&self.first()[..self.first().len().min(200)]);
        self.name().to_lowercase().ends_with(".json")
            || text::pattern!(r#"^\s*(?:\[\s*)?\{\s*""#).is_match(&start())
    }

    /// Reads a Markdown plan as a checklist.
    pub fn checklist(&self) -> Plan {
        parse(&text::decode(self.first()), &self.1.optional_headings)
    }

    /// Ticks or unticks the tasks of a Markdown plan that `choose` returns.
    pub(super) fn with_ticks(&self, done: bool, choose: impl Fn(&Plan) -> Vec<&Task>) -> Self {
        self.with_first(set_done(self.first(), &choose(&self.checklist()), done))
    }

    pub fn name(&self) -> &str {
        self.0.first().map_or("", |(name, _)| name)
    }

    /// The contents of the plan's own file.
    pub fn first(&self) -> &[u8] {
        self.0.first().map_or(&[], |(_, bytes)| bytes)
    }

    /// Reads the plan as stories, be it JSON or Markdown.
    pub fn read(&self) -> Result<Plan, PlanError> {
        if !self.is_json() {
            return Ok(markdown::as_stories(
                self.checklist(),
                self.name(),
                &text::decode(self.first()),
            ));
        }
        let texts: Vec<_> = self.0.iter().map(|(_, bytes)| text::decode_exactly(bytes)).collect();
        let sources: Vec<_> =
            self.0.iter().zip(&texts).map(|((name, _), text)| Source::new(name, text)).collect();
        let (tasks, mut metadata) = match sources.first() {
            None => return Ok(Plan::default()),
            Some(first) if first.name.to_lowercase().ends_with(QUEUE) => modules::read(&sources)?,
            Some(first) => {
                read::read(first, self.1.tag.as_deref()).map(|file| (file.tasks, file.metadata))?
            }
        };
        let mut seen = HashSet::new();
        metadata.gates.retain(|gate| seen.insert(gate.run.clone()));
        metadata.possible_gates.retain(|gate| seen.insert(gate.run.clone()));
        let mut plan = Plan { tasks, metadata: Some(metadata), ..Plan::default() };
        graph::check(&mut plan, self.name())?;
        Ok(plan)
    }

    /// Ticks tasks of a Markdown plan. Fails if the plan would not then read as if they were done,
    /// since the run would pay for them again and again.
    fn ticked(&self, done: &[TaskRef]) -> Result<Self, PlanError> {
        let ticked =
            self.with_ticks(true, |plan| plan.find_all(done)).with_ticks(true, finished_parents);
        let (before, after) = (self.checklist(), ticked.checklist());
        let is_done_now = |task: &&Task| {
            after.tasks.len() == before.tasks.len()
                && after.tasks.iter().any(|now| now.line == task.line && now.done)
        };
        match before.find_all(done).into_iter().find(|task| !is_done_now(task)) {
            None => Ok(ticked),
            Some(task) => Err(super::error_at(
                self.name(),
                task.line,
                "Ralph cannot tick this task. Write it as a list item that begins with `- [ ]`",
            )),
        }
    }

    /// Marks these stories done, and any module that they finish. No other byte changes.
    pub fn marked(&self, done: &[TaskRef]) -> Result<Self, PlanError> {
        if !self.is_json() {
            return self.ticked(done);
        }
        let plan = self.read()?;
        let done: HashSet<_> = plan.find_all(done).into_iter().map(|task| &task.id).collect();
        let (mut edits, mut examples_by_file) = (Vec::new(), HashMap::new());
        let mut open_modules = HashSet::new();
        for (task, story) in plan.stories() {
            if done.contains(&task.id) {
                // Prefer the way that the story's own file writes "done".
                let examples = examples_by_file.entry(&story.file).or_insert_with(|| {
                    let mut others: Vec<_> = plan.stories().map(|(_, other)| other).collect();
                    others.sort_by_key(|other| other.file != story.file);
                    Flags::examples(others.into_iter().map(|other| &other.flags))
                });
                let mut marks = story.flags.mark_done(examples);
                let subtasks = story.subtasks.iter().filter(|subtask| subtask.flags.exist());
                marks.extend(subtasks.flat_map(|subtask| subtask.flags.mark_done(&[])));
                edits.extend(marks.into_iter().map(|edit| (&*story.file, edit)));
            } else if task.blocks_completion() {
                open_modules.extend(&story.module);
            }
        }
        let in_queue = Flags::examples(plan.modules().iter().map(|module| &module.flags));
        for module in plan.modules().iter().filter(|module| module.flags.exist()) {
            if !open_modules.contains(&module.name) {
                edits.extend(
                    module.flags.mark_done(&in_queue).into_iter().map(|e| (self.name(), e)),
                );
            }
        }
        Ok(self.edited(&edits))
    }

    /// Marks the tasks with these keys as not done, and their modules too. No other byte changes.
    pub fn reopened(&self, keys: &[String]) -> Result<Self, PlanError> {
        if !self.is_json() {
            return Ok(self
                .with_ticks(false, |plan| {
                    plan.keyed()
                        .filter(|(key, _)| keys.contains(key))
                        .map(|(_, task)| task)
                        .collect()
                })
                .with_ticks(false, |plan| plan.open().filter(|task| !task.is_work()).collect()));
        }
        let (plan, mut edits, mut modules) = (self.read()?, Vec::new(), HashSet::new());
        for (_, task) in plan.keyed().filter(|(key, _)| keys.contains(key)) {
            let Some(story) = &task.story else { continue };
            let flags = story.subtasks.iter().map(|subtask| &subtask.flags).chain([&story.flags]);
            edits.extend(flags.flat_map(|it| it.reset_to(None)).map(|edit| (&*story.file, edit)));
            modules.extend(&story.module);
        }
        for module in plan.modules().iter().filter(|module| modules.contains(&module.name)) {
            edits.extend(module.flags.reset_to(None).into_iter().map(|edit| (self.name(), edit)));
        }
        Ok(self.edited(&edits))
    }

    /// Gives a story of a JSON plan a status that leaves it out, such as "cancelled".
    pub fn with_status(&self, task: &TaskRef, status: &str) -> Result<Self, PlanError> {
        let plan = self.read()?;
        let story = plan.find(task).and_then(|task| task.story.as_ref());
        let edit = story.map(|story| {
            let inside = story.range.start + 1;
            (&*story.file, (inside..inside, format!("\"status\": \"{status}\",")))
        });
        Ok(self.edited(edit.as_slice()))
    }

    pub(in crate::model::plan) fn edited(&self, edits: &[(&str, Edit)]) -> Self {
        let mut by_file = HashMap::<&str, Vec<Edit>>::new();
        for (file, edit) in edits {
            by_file.entry(file).or_default().push(edit.clone());
        }
        let edit = |(name, bytes): &(String, Vec<u8>)| {
            (name.clone(), text::splice(bytes, by_file.remove(&**name).unwrap_or_default()))
        };
        Self(self.0.iter().map(edit).collect(), self.1.clone())
    }

    /// Packs the files into one byte string, so that they can be stored as a checklist is.
    pub fn pack(&self) -> Vec<u8> {
        let mut packed = PACKED.to_vec();
        // The reading goes last, as a file with no name.
        let matters = self.1.tag.is_some() || !self.is_json();
        let reading =
            matters.then(|| (String::new(), serde_json::to_vec(&self.1).unwrap_or_default()));
        for (name, bytes) in self.0.iter().chain(&reading) {
            packed.extend(format!("{name}\0{}\0", bytes.len()).bytes());
            packed.extend(bytes);
        }
        packed
    }

    pub fn unpack(packed: &[u8]) -> Option<Self> {
        let (mut rest, mut files) = (packed.strip_prefix(PACKED)?, Vec::new());
        while !rest.is_empty() {
            let mut parts = rest.splitn(3, |&byte| byte == 0);
            let mut field = || str::from_utf8(parts.next()?).ok();
            let (name, length) = (field()?.to_owned(), field()?.parse().ok()?);
            let (bytes, after) = parts.next()?.split_at_checked(length)?;
            files.push((name, bytes.to_vec()));
            rest = after;
        }
        let reading = files.pop_if(|(name, _)| name.is_empty());
        let reading = reading.and_then(|(_, json)| serde_json::from_slice(&json).ok());
        Some(Self(files, reading.unwrap_or_default()))
    }
}

/// As Kiro does, this leaves a parent's box open while a starred child is.
fn finished_parents(plan: &Plan) -> Vec<&Task> {
    let has_open_child = |parent: &Task| {
        let prefix = format!("{}.", parent.id);
        plan.tasks.iter().any(|task| !task.done && task.id.starts_with(&prefix))
    };
    plan.tasks
        .iter()
        .filter(|task| {
            !task.is_work() && task.done && !task.item.is_ticked && !has_open_child(task)
        })
        .collect()
}
