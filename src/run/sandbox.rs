//! Makes the sandbox that the settings ask for, around one project.

use std::path::{Path, PathBuf};

use super::hats::EVENTS;
use crate::host::git::{Ignored, Repository, confinement};
use crate::host::process::sandbox::{Finding, Layout, Sandbox};
use crate::host::process::{ProcessScope, withheld};
use crate::host::project::own_files::REPORTS;
use crate::host::project::{Config, NOTES, PLANS, PROMPTS, Project, STORIES};
use crate::host::store::Store;
use crate::model::analysis::secret_files::is_secret_if_ignored;
use crate::model::problem::Problem;
use crate::model::settings::Settings;

/// Without git, secret files are looked for this many folders deep.
const MAX_SEARCH_DEPTH: usize = 4;

/// Returns the scope for all that Ralph runs in this project. If the settings ask for a sandbox,
/// the scope has one that works, or this fails.
pub fn scope(
    checkout: &Project,
    store: &Store,
    config: &Config,
    settings: &Settings,
    lock: Option<PathBuf>,
) -> Result<ProcessScope, Problem> {
    let mut scope = ProcessScope::new(lock);
    if settings.forge.is_on() {
        withheld::add(withheld::FORGE_TOKENS);
    }
    if settings.temporal.address.is_some() {
        withheld::add(&[withheld::TEMPORAL_KEY]);
    }
    if !settings.sandbox.enabled {
        return Ok(scope);
    }
    store.create()?;
    let mut repository = Repository::open(&checkout.root)?;
    let layout = Layout {
        project: checkout.root.clone(),
        top: repository.as_ref().map_or(checkout.root.clone(), Repository::top_folder),
        state: store.home.0.clone(),
        store: store.folder.clone(),
        settings_files: config
            .files
            .iter()
            .map(|(name, _)| checkout.find(name).unwrap_or(name.clone()))
            .collect(),
        ralphs_files: ralphs_files(checkout, settings),
        git_files: repository
            .as_ref()
            .map(confinement::files_named_by_settings)
            .unwrap_or_default(),
    };
    let sandbox = Sandbox::start(layout, &settings.sandbox)?;
    scope.sandbox = Some(sandbox.clone());
    match &mut repository {
        Some(repository) => {
            repository.git.supervision.scope = scope.clone();
            // A project in a subfolder has the rest of its repository around it.
            let whole = repository.whole();
            let secrets = Ignored::in_project(&whole)?.secret_files;
            sandbox.hide_secrets(secrets.iter().map(|name| whole.top_folder().join(name)));
        }
        None => sandbox.hide_secrets(named_as_secrets(&checkout.root)),
    }
    Ok(scope)
}

/// The files that Ralph reads into a prompt or writes to, under any name that they may come to have.
fn ralphs_files(project: &Project, settings: &Settings) -> Vec<String> {
    let usual = PROMPTS
        .into_iter()
        .chain(PLANS)
        .chain(STORIES)
        .chain(NOTES)
        .chain([EVENTS, REPORTS, "logs"]);
    let mut names: Vec<_> = usual.map(str::to_owned).collect();
    names.extend(
        settings
            .prompt_file
            .iter()
            .chain(&settings.plan_file)
            .chain([&settings.scratchpad_file])
            .cloned(),
    );
    // The names of a user's files are found in any letter case.
    names.extend(names.clone().iter().filter_map(|name| project.find(name)));
    if let Ok((Some(file), plan)) = project.plan(settings) {
        let story_files = project.story_files(&file.document.name);
        names.push(file.document.name.clone());
        names.extend(
            ["progress.txt", "prompt.md", "screenshots", "archive"]
                .map(|name| story_files.name(name)),
        );
        names.extend(plan.modules().iter().map(|module| module.file.clone()));
    }
    names.sort();
    names.dedup();
    names
}

fn named_as_secrets(root: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).max_depth(Some(MAX_SEARCH_DEPTH));
    walk.filter_entry(|entry| {
        !matches!(entry.file_name().to_str(), Some("node_modules" | ".venv" | "venv"))
    });
    let found = walk
        .build()
        .flatten()
        .filter(|entry| is_secret_if_ignored(&entry.file_name().to_string_lossy()));
    found.map(ignore::DirEntry::into_path).collect()
}

/// For a command that keeps no journal: what the sandbox has found since this was last asked.
pub fn notices(scope: &ProcessScope) -> Vec<String> {
    let describe = |finding| match finding {
        Finding::RefusedHost(host) => crate::view::advice::refused_host(&host),
        Finding::Notice(notice) => notice,
    };
    scope.sandbox.iter().flat_map(|sandbox| sandbox.take_findings()).map(describe).collect()
}
