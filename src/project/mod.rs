//! The user's project: its prompt, plan, build notes, settings files and stack.

mod config;
pub mod stack;

use std::path::{Path, PathBuf};

pub use config::{CONFIG, Config, Overrides, user_folder};

use crate::files::{self, Context, FileError};
use crate::plan::{self, Plan};
use crate::prompt::Document;
use crate::settings::{Settings, SettingsError};
use crate::text;
use crate::units::ContentId;

/// Together these stay under the 10 MB that Claude Code takes on standard input.
const PROMPT_MB: u64 = 4;
const PLAN_MB: u64 = 2;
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
pub const NOTES: [&str; 4] = ["@AGENT.md", "AGENT.md", ".ralph/AGENT.md", ".ralph/@AGENT.md"];

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("there is no {name} in {}. Write what you want built into that file, add what is missing with `ralph init`, or make a new project with `ralph-setup NAME`", root.display())]
    NoPrompt { name: String, root: PathBuf },
    #[error("{0} is empty. Write what you want built into it")]
    EmptyPrompt(String),
    #[error("there is no plan file {0}. Check the name, or leave out --plan and plan_file")]
    NoPlan(String),
    #[error(
        "{0} is both the prompt and the plan. Boxes in the prompt are not tasks: give the plan a \
         file of its own"
    )]
    PromptIsPlan(String),
    #[error("{0} is not a text file. Save it as plain text")]
    NotText(String),
    #[error("{0} is JSON, and a plan is a Markdown checklist. `ralph-import {0}` makes one")]
    JsonPlan(String),
    #[error("{0} has an ending too many. Rename it to {1}")]
    Misnamed(String, &'static str),
}

#[derive(Debug, Clone)]
pub struct Project {
    pub root: PathBuf,
}

/// A user's file, as saved and as read.
#[derive(Debug, Clone)]
pub struct Input {
    pub bytes: Vec<u8>,
    pub document: Document,
    /// Other files that could have been taken for it.
    passed_over: Vec<String>,
}

impl Input {
    pub fn choice(&self) -> Option<String> {
        (!self.passed_over.is_empty()).then(|| {
            format!(
                "using {}, and not {} (--plan or --prompt-file chooses)",
                self.document.name,
                self.passed_over.join(" or ")
            )
        })
    }
}

pub struct Inputs {
    pub prompt: Input,
    pub plan_file: Option<Input>,
    pub notes: Option<Input>,
    pub plan: Plan,
}

impl Inputs {
    /// What a user should know about these files before a run.
    pub fn remarks(&self) -> Vec<String> {
        let (prompt, tally) = (&self.prompt.document, self.plan.tally());
        let no_goal = text::pattern!(r"## Goal\s*<!--[^>]*-->\s*## ").is_match(&prompt.text);
        let optional = text::count(tally.total - tally.required, "task");
        let remarks = [
            self.prompt.choice(),
            self.plan_file.as_ref().and_then(Input::choice),
            no_goal.then(|| {
                format!(
                    "the Goal in {} is still empty, so the agent has only the plan to go by",
                    prompt.name
                )
            }),
            (tally.total > tally.required).then(|| {
                format!(
                    "a run does not wait for {optional} under an optional heading (see `ralph \
                     tasks`)"
                )
            }),
        ];
        remarks.into_iter().flatten().collect()
    }

    /// Saving the same words with other line endings does not make a new prompt.
    pub fn prompt_id(&self) -> ContentId {
        ContentId::of(self.prompt.document.text.trim().as_bytes())
    }

    pub fn files(&self) -> impl Iterator<Item = &Input> {
        [Some(&self.prompt), self.plan_file.as_ref(), self.notes.as_ref()].into_iter().flatten()
    }
}

impl Project {
    pub fn at(folder: &Path) -> Result<Self, FileError> {
        Ok(Self { root: dunce::canonicalize(folder).to("open", folder)? })
    }

    pub fn inputs(&self, settings: &Settings) -> Result<Inputs, ProjectError> {
        let wanted = settings.prompt_file.as_deref();
        // Notepad adds this ending, and Explorer hides it.
        for (usual, chosen) in [(&PROMPTS[..], wanted), (&PLANS, settings.plan_file.as_deref())] {
            if let Some(name) = self
                .find(&format!("{}.txt", usual[0]))
                .filter(|_| self.present(chosen, usual).is_empty())
            {
                return Err(ProjectError::Misnamed(name, usual[0]));
            }
        }
        let prompt = self.read_first(wanted, &PROMPTS, PROMPT_MB)?.ok_or_else(|| {
            ProjectError::NoPrompt {
                name: wanted.unwrap_or(PROMPTS[0]).to_owned(),
                root: self.root.clone(),
            }
        })?;
        if prompt.document.text.trim().is_empty() {
            return Err(ProjectError::EmptyPrompt(prompt.document.name));
        }
        let (plan_file, plan) = self.plan(settings)?;
        if plan_file.as_ref().is_some_and(|file| file.document.name == prompt.document.name) {
            return Err(ProjectError::PromptIsPlan(prompt.document.name));
        }
        Ok(Inputs { prompt, plan_file, plan, notes: self.read_first(None, &NOTES, NOTES_MB)? })
    }

    pub fn plan(&self, settings: &Settings) -> Result<(Option<Input>, Plan), ProjectError> {
        let file = self.plan_file(settings)?;
        if let (None, Some(name)) = (&file, &settings.plan_file) {
            return Err(ProjectError::NoPlan(name.clone()));
        }
        if let Some(name) =
            settings.plan_file.as_ref().filter(|name| name.to_lowercase().ends_with(".json"))
        {
            return Err(ProjectError::JsonPlan(name.clone()));
        }
        let plan =
            file.as_ref().map(|file| plan::parse(&file.document.text, &settings.optional_headings));
        Ok((file, plan.unwrap_or_default()))
    }

    pub fn plan_file(&self, settings: &Settings) -> Result<Option<Input>, ProjectError> {
        self.read_first(settings.plan_file.as_deref(), &PLANS, PLAN_MB)
    }

    fn read_first(
        &self,
        chosen: Option<&str>,
        usual: &[&str],
        most_mb: u64,
    ) -> Result<Option<Input>, ProjectError> {
        let mut passed_over = self.present(chosen, usual);
        if passed_over.is_empty() {
            return Ok(None);
        }
        let name = passed_over.remove(0);
        let Some(bytes) = files::read_up_to(&self.root.join(&name), most_mb)? else {
            return Ok(None);
        };
        let text = text::decode(&bytes);
        if text.contains('\0') {
            return Err(ProjectError::NotText(name));
        }
        Ok(Some(Input { document: Document { name, text }, bytes, passed_over }))
    }

    /// The chosen file, or else those of the usual names that exist, with this layout's first.
    pub fn present(&self, chosen: Option<&str>, usual: &[&str]) -> Vec<String> {
        let mut found: Vec<_> = chosen
            .as_ref()
            .map_or(usual, std::slice::from_ref)
            .iter()
            .filter_map(|name| self.find(name))
            .collect();
        if found.len() > 1 {
            let has = |name| self.find(name).is_some();
            let keeps_them_apart = has(PROMPTS[1]) && (!has(PROMPTS[0]) || has(".ralphrc"));
            found.sort_by_key(|name| name.starts_with(".ralph/") != keeps_them_apart);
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
        let (folder, file) = (dunce::canonicalize(wanted.parent()?).ok()?, files::name_of(&wanted));
        let alike: Vec<_> = files::entries(&folder)
            .into_iter()
            .filter(|path| files::name_of(path).eq_ignore_ascii_case(&file))
            .collect();
        let found = alike.iter().find(|path| files::name_of(path) == file).or(alike.first())?;
        Some(match found.strip_prefix(&self.root) {
            Ok(inside) => {
                inside.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
            }
            Err(_) => found.to_string_lossy().into_owned(),
        })
    }
}
