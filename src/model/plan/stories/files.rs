//! The files of a plan of stories: a single file, or a queue and its modules.

use std::collections::{HashMap, HashSet};

use super::flags::{Edit, Flags};
use super::json::Source;
use super::{PlanError, QUEUE, TaskRef, graph, modules, read};
use crate::model::plan::{Plan, is_stories};
use crate::model::text;

/// The header of a stored copy of a plan of stories. No checklist starts with these bytes.
const PACKED: &[u8] = b"stories\0v1\0";

/// Each file's name and bytes. The plan's own file is the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlanFiles(pub Vec<(String, Vec<u8>)>);

impl PlanFiles {
    /// A plan with this file name, of either kind, that has no task.
    pub fn empty(name: &str) -> Self {
        let contents = if is_stories(name) { "[]" } else { "" };
        Self(vec![(name.to_owned(), contents.into())])
    }

    /// Collects the plan's file, and those of its modules. `None` if one of them is missing.
    pub fn gather(name: &str, contents: impl Fn(&str) -> Option<Vec<u8>>) -> Option<Self> {
        let bytes = contents(name)?;
        let is_queue = name.to_lowercase().ends_with(QUEUE);
        let names = if is_queue { modules::files_in_queue(name, &bytes).ok()? } else { Vec::new() };
        let modules = names.into_iter().map(|name| contents(&name).map(|bytes| (name, bytes)));
        [Some((name.to_owned(), bytes))].into_iter().chain(modules).collect::<Option<_>>().map(Self)
    }

    pub fn name(&self) -> &str {
        self.0.first().map_or("", |(name, _)| name)
    }

    /// The contents of the plan's own file.
    pub fn first(&self) -> &[u8] {
        self.0.first().map_or(&[], |(_, bytes)| bytes)
    }

    pub fn read(&self) -> Result<Plan, PlanError> {
        let texts: Vec<_> = self.0.iter().map(|(_, bytes)| text::decode_exactly(bytes)).collect();
        let sources: Vec<_> =
            self.0.iter().zip(&texts).map(|((name, _), text)| Source::new(name, text)).collect();
        let (tasks, mut metadata) = match sources.first() {
            None => return Ok(Plan::default()),
            Some(first) if first.name.to_lowercase().ends_with(QUEUE) => modules::read(&sources)?,
            Some(first) => read::read(first).map(|file| (file.tasks, file.metadata))?,
        };
        let mut seen = HashSet::new();
        metadata.gates.retain(|gate| seen.insert(gate.run.clone()));
        metadata.possible_gates.retain(|gate| seen.insert(gate.run.clone()));
        let mut plan = Plan { tasks, metadata: Some(metadata) };
        graph::check(&mut plan, self.name())?;
        Ok(plan)
    }

    /// Marks these stories done, and any module that they finish. No other byte changes.
    pub fn marked(&self, done: &[TaskRef]) -> Result<Self, PlanError> {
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
                let marks = story.flags.mark_done(examples);
                edits.extend(marks.into_iter().map(|edit| (&*story.file, edit)));
            } else if !task.done {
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

    /// Marks the stories with these keys as not done, and their modules too. No other byte changes.
    pub fn reopened(&self, keys: &[String]) -> Result<Self, PlanError> {
        let (plan, mut edits, mut modules) = (self.read()?, Vec::new(), HashSet::new());
        for (_, task) in plan.keyed().filter(|(key, _)| keys.contains(key)) {
            let Some(story) = &task.story else { continue };
            edits.extend(story.flags.reset_to(None).into_iter().map(|edit| (&*story.file, edit)));
            modules.extend(&story.module);
        }
        for module in plan.modules().iter().filter(|module| modules.contains(&module.name)) {
            edits.extend(module.flags.reset_to(None).into_iter().map(|edit| (self.name(), edit)));
        }
        Ok(self.edited(&edits))
    }

    pub(in crate::model::plan) fn edited(&self, edits: &[(&str, Edit)]) -> Self {
        let mut by_file = HashMap::<&str, Vec<Edit>>::new();
        for (file, edit) in edits {
            by_file.entry(file).or_default().push(edit.clone());
        }
        let edit = |(name, bytes): &(String, Vec<u8>)| {
            (name.clone(), text::splice(bytes, by_file.remove(&**name).unwrap_or_default()))
        };
        Self(self.0.iter().map(edit).collect())
    }

    /// Packs the files into one byte string, so that they can be stored as a checklist is.
    pub fn pack(&self) -> Vec<u8> {
        let mut packed = PACKED.to_vec();
        for (name, bytes) in &self.0 {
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
        Some(Self(files))
    }
}
