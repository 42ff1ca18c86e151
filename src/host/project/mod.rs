//! The user's project: its prompt, plan, build notes, settings files and stack.

pub mod check_files;
mod config;
mod inputs;
mod other_tools;
pub mod own_files;
mod packages;
pub mod stack;
mod story_files;
pub mod test_reports;

use std::path::{Path, PathBuf};

pub use config::{CONFIG, Config, Overrides, Saved, YAML, user_folder};
pub use inputs::{Input, Inputs};
pub use other_tools::companions;
pub use story_files::{StoryFiles, learning};

use crate::host::files::{self, Context, FileError};
use crate::host::process;
use crate::model::plan::stories::{self, PlanError};
use crate::model::plan::{Plan, PlanFiles, ReadOptions};
use crate::model::problem::{FailureKind, Problem};
use crate::model::prompt::Document;
use crate::model::settings::Settings;
use crate::model::text;

/// Together these stay under the 10 MB that Claude Code takes on standard input.
pub const PROMPT_MB: u64 = 4;
pub const PLAN_MB: u64 = 2;
const NOTES_MB: u64 = 1;

/// The names that Ralph tools give each file. Ours is the first.
pub const PROMPTS: [&str; 2] = ["PROMPT.md", ".ralph/PROMPT.md"];
pub const PLANS: [&str; 6] = [
    "@fix_plan.md",
    "fix_plan.md",
    "IMPLEMENTATION_PLAN.md",
    ".ralph/fix_plan.md",
    ".ralph/@fix_plan.md",
    ".ralph/IMPLEMENTATION_PLAN.md",
];
/// The plans of stories that are used where there is no checklist.
pub const STORIES: [&str; 4] =
    [".ralph/modules-queue.json", "prd.json", "scripts/ralph/prd.json", ".ralph/prd.json"];
pub const NOTES: [&str; 4] = ["@AGENT.md", "AGENT.md", ".ralph/AGENT.md", ".ralph/@AGENT.md"];

impl From<PlanError> for Problem {
    fn from(error: PlanError) -> Self {
        Self::new(FailureKind::Setup, error)
    }
}

fn has_usual_name(plan: &str) -> bool {
    PLANS.iter().any(|usual| usual.eq_ignore_ascii_case(plan))
}

fn no_plan(name: &str) -> Problem {
    let hint = "Check the name, or leave out --plan and plan_file";
    Problem::setup(format!("there is no plan file {name}"), hint)
}

#[derive(Debug, Clone)]
pub struct Project {
    pub root: PathBuf,
}

impl Project {
    pub fn at(folder: &Path) -> Result<Self, FileError> {
        Ok(Self { root: dunce::canonicalize(folder).to("open", folder)? })
    }

    /// Fails if the project's folder has been moved or deleted.
    pub fn require_folder(&self) -> Result<(), Problem> {
        if self.root.is_dir() {
            return Ok(());
        }
        let cause = format!("the project's folder, {}, is gone", self.root.display());
        Err(Problem::setup(cause, "Put it back to carry on"))
    }

    /// As [`Self::inputs`], and refuses files that are still only the templates. During a run that
    /// is the agent's doing, as by `git stash`, and the tasks count as dropped.
    pub fn inputs_at_start(&self, settings: &Settings) -> Result<Inputs, Problem> {
        let inputs = self.inputs(settings)?;
        if !inputs.are_untouched_templates() {
            return Ok(inputs);
        }
        let name = inputs.prompt.as_ref().map_or(PROMPTS[0], |file| &file.document.name);
        let plan = inputs.plan_file.as_ref().map_or(PLANS[0], |file| &file.document.name);
        Err(Problem::setup(
            format!(
                "{name} has no goal and {plan} has no task of yours, so there is nothing to build"
            ),
            format!("Write your goal under \"## Goal\" in {name}, or your tasks in {plan}"),
        ))
    }

    pub fn inputs(&self, settings: &Settings) -> Result<Inputs, Problem> {
        let (wanted, goal) = (settings.prompt_file.as_deref(), settings.goal.clone());
        // Notepad adds this ending, and Explorer hides it.
        for (usual, chosen) in [(&PROMPTS[..], wanted), (&PLANS, settings.plan_file.as_deref())] {
            if let Some(name) = self.find(&format!("{}.txt", usual[0]))
                && self.present(chosen, usual).is_empty()
            {
                let hint = format!("Rename it to {}", usual[0]);
                return Err(Problem::setup(format!("{name} has an ending too many"), hint));
            }
        }
        let prompt =
            if goal.is_some() { None } else { self.read_first(wanted, &PROMPTS, PROMPT_MB)? };
        let (plan_file, plan) = self.plan(settings)?;
        let mut notes = self.read_first(None, &NOTES, NOTES_MB)?;
        if let Some(notes) = &mut notes {
            // The agent writes these notes, and every prompt quotes them.
            notes.document.text = process::mask_secrets(&notes.document.text);
        }
        let companions = plan_file
            .iter()
            .flat_map(|file| companions(self, &file.document.name, &plan))
            .collect();
        let mut inputs = Inputs { prompt, goal, guide: None, plan_file, plan, notes, companions };
        self.check_inputs(&inputs, wanted)?;
        if let Some(story_files) = inputs.story_files(self) {
            let guide = self.read_first(Some(&story_files.name("prompt.md")), &[], PROMPT_MB)?;
            let prompt = inputs.prompt.as_ref().map(|file| &file.document.name);
            inputs.guide = guide.filter(|guide| Some(&guide.document.name) != prompt);
        }
        Ok(inputs)
    }

    /// Refuses inputs that leave the agent nothing to build. `wanted` is the chosen prompt file.
    fn check_inputs(&self, inputs: &Inputs, wanted: Option<&str>) -> Result<(), Problem> {
        let plan = inputs.plan_file.as_ref().map_or(PLANS[0], |file| &file.document.name);
        let (has_stories, is_empty) =
            (inputs.plan.metadata.is_some(), inputs.plan.tasks.is_empty());
        let needs_no_prompt = has_stories || (!is_empty && !has_usual_name(plan));
        match inputs.prompt.as_ref().map(|file| &file.document) {
            Some(Document { name, text })
                if text.trim().is_empty() && (is_empty || !has_stories) =>
            {
                Err(Problem::setup(format!("{name} is empty"), "Write what you want built into it"))
            }
            Some(Document { name, .. }) if inputs.plan_file.is_some() && name == plan => {
                let hint = "Boxes in the prompt are not tasks: give the plan a file of its own";
                Err(Problem::setup(format!("{name} is both the prompt and the plan"), hint))
            }
            _ if inputs.goal.is_none() && has_stories && is_empty => Err(Problem::setup(
                format!("{plan} lists no story"),
                inputs
                    .other_tags()
                    .unwrap_or("Add one, or make them with `ralph-import --stories`".to_owned()),
            )),
            // ralph.yml names the usual prompt file whether or not there is one.
            None if inputs.goal.is_none()
                && (!needs_no_prompt || wanted.is_some_and(|name| name != PROMPTS[0])) =>
            {
                Err(self.no_prompt(wanted.unwrap_or(PROMPTS[0])))
            }
            _ => Ok(()),
        }
    }

    /// The error for a project that lacks the prompt file `name`.
    pub fn no_prompt(&self, name: &str) -> Problem {
        Problem::setup(
            format!("there is no {name} in {}", self.root.display()),
            "Write what you want built into that file, add what is missing with `ralph init`, or \
             make a new project with `ralph-setup NAME`",
        )
    }

    pub fn plan(&self, settings: &Settings) -> Result<(Option<Input>, Plan), Problem> {
        let Some(file) = self.plan_file(settings)? else {
            return settings.plan_file.as_deref().map(no_plan).map_or(Ok(Default::default()), Err);
        };
        let read = file.stories.as_ref().map(|files| Plan::from_files(files, true));
        let has_no_story = match &read {
            Some(Ok(plan)) => plan.tasks.is_empty(),
            other => matches!(other, Some(Err(PlanError::NoList(_)))),
        };
        // If there is a prompt, a prd.json with no stories is only a document that it refers to.
        if has_no_story
            && settings.plan_file.is_none()
            && !self.present(settings.prompt_file.as_deref(), &PROMPTS).is_empty()
        {
            return Ok(Default::default());
        }
        let checklist =
            || Ok(crate::model::plan::parse(&file.document.text, &settings.optional_headings));
        let plan = read.unwrap_or_else(checklist)?;
        Ok((Some(file), plan))
    }

    pub fn plan_file(&self, settings: &Settings) -> Result<Option<Input>, Problem> {
        let pinned = &settings.pinned_plan;
        let mut names = self.present(settings.plan_file.as_deref(), &PLANS);
        if settings.plan_file.is_none() && pinned.has_stories != Some(false) {
            names.extend(STORIES.iter().filter_map(|name| self.find(name)));
        }
        let mut found = None;
        if settings.plan_file.is_none()
            && pinned.has_stories.is_none()
            && !self.has_own_inputs(settings)
        {
            found = other_tools::choose(self, settings)?;
            names.extend(found.iter().map(|found| found.name.clone()));
        }
        let Some(mut file) = self.read(names, PLAN_MB)? else { return Ok(None) };
        let name = &file.document.name;
        let mut reading = ReadOptions::of(settings);
        if pinned.has_stories.is_none() {
            reading.tag = reading.tag.or_else(|| other_tools::active_tag(self, name));
        }
        let files = self.with_modules(name, file.bytes.clone(), &reading)?;
        let is_parallel = || settings.parallel.is_some_and(|workers| workers > 1);
        if files.is_json() || pinned.has_stories.unwrap_or_else(is_parallel) {
            file.stories = Some(files);
        }
        file.found = found;
        Ok(Some(file))
    }

    /// Whether there is a goal, a prompt or a plan of Ralph's own.
    fn has_own_inputs(&self, settings: &Settings) -> bool {
        let mut prompts = settings.prompt_file.as_deref().into_iter().chain(PROMPTS);
        settings.goal.is_some()
            || prompts.any(|name| self.find(name).is_some())
            || self.has_own_plan()
    }

    pub fn has_own_plan(&self) -> bool {
        PLANS.iter().chain(&STORIES).any(|name| self.find(name).is_some())
    }

    /// For a run that has no plan: says so if another tool's plan has open tasks.
    pub fn unused_plans(&self, settings: &Settings) -> Option<String> {
        let names = text::list(other_tools::open_plans(self, settings), 3);
        (!names.is_empty()).then(|| {
            format!("this run does not follow {names}. To have it do so, name the plan with --plan")
        })
    }

    /// Task Master's active tag, for the plan of this name or else for the usual one.
    pub fn active_tag(&self, plan: Option<&str>) -> Option<String> {
        other_tools::active_tag(self, plan.unwrap_or_default())
    }

    pub fn plan_files(&self, name: &str, reading: &ReadOptions) -> Result<PlanFiles, Problem> {
        let bytes = files::read_up_to(&self.root.join(name), PLAN_MB)?;
        self.with_modules(name, bytes.ok_or_else(|| no_plan(name))?, reading)
    }

    fn with_modules(
        &self,
        name: &str,
        bytes: Vec<u8>,
        reading: &ReadOptions,
    ) -> Result<PlanFiles, Problem> {
        let is_queue = name.to_lowercase().ends_with(stories::QUEUE);
        let modules = if is_queue { stories::files_in_queue(name, &bytes)? } else { Vec::new() };
        let mut all = vec![(name.to_owned(), bytes)];
        for name in modules {
            let Some(bytes) = files::read_up_to(&self.root.join(&name), PLAN_MB)? else {
                let cause = format!("there is no {name}, which the queue of modules names");
                return Err(Problem::setup(cause, "Write it, or take the module out"));
            };
            all.push((name, bytes));
        }
        Ok(PlanFiles(all, reading.clone()))
    }

    fn read_first(
        &self,
        chosen: Option<&str>,
        usual: &[&str],
        max_mb: u64,
    ) -> Result<Option<Input>, Problem> {
        self.read(self.present(chosen, usual), max_mb)
    }

    /// Reads the first of these files.
    fn read(&self, names: Vec<String>, max_mb: u64) -> Result<Option<Input>, Problem> {
        let mut names = names.into_iter();
        let Some(name) = names.next() else { return Ok(None) };
        let Some(bytes) = files::read_up_to(&self.root.join(&name), max_mb)? else {
            return Ok(None);
        };
        let text = text::decode_file(&name, &bytes)?;
        let alternatives = names.collect();
        Ok(Some(Input {
            document: Document { name, text },
            bytes,
            stories: None,
            alternatives,
            found: None,
        }))
    }

    /// Returns the chosen file, or else the usual names that exist. Names in the same folder as
    /// the prompt come first.
    pub fn present(&self, chosen: Option<&str>, usual: &[&str]) -> Vec<String> {
        let names = chosen.as_ref().map_or(usual, std::slice::from_ref);
        let mut found: Vec<_> = names.iter().filter_map(|name| self.find(name)).collect();
        if found.len() > 1 {
            let has = |name| self.find(name).is_some();
            let uses_subfolder = has(PROMPTS[1]) && (!has(PROMPTS[0]) || has(".ralphrc"));
            found.sort_by_key(|name| name.starts_with(".ralph/") != uses_subfolder);
        }
        found
    }

    /// Whether a name from [`Self::find`] is inside the project.
    pub fn contains(&self, name: &str) -> bool {
        Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)))
    }

    /// The file's name as it is on disk, in whatever letter case, from the root and with `/`.
    pub fn find(&self, name: &str) -> Option<String> {
        let wanted = self.root.join(name);
        let (parent, file) = (wanted.parent()?, wanted.file_name()?);
        let folder = if parent == self.root {
            self.root.clone()
        } else {
            dunce::canonicalize(parent).ok()?
        };
        // Each loop looks for some thirty names, so no path is made for the other entries.
        let names = std::fs::read_dir(&folder).ok()?.flatten().map(|entry| entry.file_name());
        let alike = names.filter(|name| name.eq_ignore_ascii_case(file));
        let found = folder.join(alike.min_by_key(|name| (name != file, name.clone()))?);
        Some(match found.strip_prefix(&self.root) {
            Ok(inside) => files::with_slashes(inside),
            Err(_) => found.to_string_lossy().into_owned(),
        })
    }
}
