//! Tells the files that steer or record a run from the files that are its work.

use std::sync::LazyLock;

use ignore::gitignore::Gitignore;

use super::workspace::Workspace;
use crate::host::project::{NOTES, PLANS, PROMPTS, Project, StoryFiles};
use crate::host::snapshot::ralphs_files;
use crate::model::plan::Plan;
use crate::model::settings::Settings;

/// Notes and settings, and what the agent CLIs and their hooks log in the project on every call.
const NEVER_WORK: [&str; 11] = [
    "progress.txt",
    "/.ralph_config.json",
    "/.ralphrc",
    "/ralph.yml",
    "/.ralph/*",
    "!/.ralph/specs",
    "!/.ralph/docs",
    "!/.ralph/examples",
    "scratchpad.md",
    "/.{claude,codex,gemini,opencode}/**/{logs,log,sessions,data,*.log,*.jsonl,*.ndjson}",
    "/logs/**/{pre_tool_use,post_tool_use,post_tool_use_failure,user_prompt_submit,session_start,session_end,pre_compact,subagent_start,subagent_stop,permission_request,notification,status_line,stop,chat}.{json,jsonl,log}",
];

/// Making one reads the project's folder, so callers first check that they have a file to ask about.
pub struct FileRoles {
    /// The prompt, the plan, the notes and the settings, under every name that they may have.
    inputs: Vec<String>,
    story_files: Option<StoryFiles>,
}

impl FileRoles {
    pub(super) fn of(ws: &Workspace) -> Self {
        let given = &ws.setup.config.overrides.files;
        Self::new(&ws.project, &ws.settings, given, &ws.cache.plan, ws.story_files())
    }

    /// For a command that looks at a run from outside. `settings` name the run's plan.
    pub fn of_last_run(project: &Project, settings: &Settings, plan: &Plan) -> Self {
        let stories = settings.plan_file.as_ref().filter(|_| plan.metadata.is_some());
        Self::new(project, settings, &[], plan, stories.map(|name| project.story_files(name)))
    }

    fn new(
        project: &Project,
        settings: &Settings,
        settings_files: &[String],
        plan: &Plan,
        story_files: Option<StoryFiles>,
    ) -> Self {
        let chosen = (settings.prompt_file.iter().chain(&settings.plan_file))
            .chain(settings_files)
            .chain([&settings.scratchpad_file]);
        let mut inputs: Vec<_> = chosen.filter_map(|name| project.find(name)).collect();
        inputs.extend(settings.pinned_plan.moved_from.clone());
        inputs.extend(plan.modules().iter().map(|module| module.file.clone()));
        inputs.extend(PROMPTS.into_iter().chain(PLANS).chain(NOTES).map(str::to_owned));
        Self { inputs, story_files }
    }

    /// Whether a change to this file gets work done.
    pub fn is_work(&self, path: &str) -> bool {
        static NEVER: LazyLock<Gitignore> =
            LazyLock::new(|| ralphs_files("".as_ref(), &NEVER_WORK));
        !self.inputs.iter().any(|name| name.eq_ignore_ascii_case(path))
            && !NEVER.matched_path_or_any_parents(path, false).is_ignore()
            && !self.story_files.as_ref().is_some_and(|files| files.is_record(path))
    }
}

/// The name of the plan's file, then those of its modules' files.
pub fn plan_file_names(ws: &Workspace) -> Vec<String> {
    let chosen = &ws.settings.plan_file;
    let own = ws.project.present(chosen.as_deref(), &PLANS).into_iter().next().or(chosen.clone());
    own.into_iter()
        .chain(ws.cache.plan.modules().iter().map(|module| module.file.clone()))
        .collect()
}

/// The files that Ralph itself changes when it marks a story as done.
pub fn marked_file_names(ws: &Workspace) -> Vec<String> {
    let progress = ws.story_files().map(|files| files.progress_name());
    plan_file_names(ws).into_iter().chain(progress).collect()
}
