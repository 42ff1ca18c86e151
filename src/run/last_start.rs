//! The settings that a command needs in order to see the project as its last start did.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::sandbox;
use crate::engine::{RunState, Start};
use crate::host::git::Repository;
use crate::host::project::{Config, Overrides, Project};
use crate::host::store::Store;
use crate::model::problem::Problem;
use crate::model::settings::{self, Resolved, Settings, Source};

const KEYS: [&str; 12] = [
    "temporal.address",
    "forge.issues",
    "forge.pull_request",
    "review",
    "gates",
    "push",
    "allow_known_failures",
    "gate_timeout_seconds",
    "commit_message",
    "optional_headings",
    "prompt_file",
    "scratchpad_file",
];

/// Returns the values that a later command could not read from the project's own settings files.
pub fn given(resolved: &Resolved, overrides: &Overrides) -> BTreeMap<String, Value> {
    let is_given = |key: &&str| match resolved.source(key) {
        Source::Flag(_) | Source::Variable(_) => true,
        Source::File { name, .. } => overrides.files.contains(name),
        Source::Default | Source::Held => false,
    };
    let of_sandbox =
        settings::KEYS.iter().map(|key| key.name).filter(|name| name.starts_with("sandbox."));
    let keys = KEYS.into_iter().chain(of_sandbox).filter(is_given);
    keys.map(|key| (key.to_owned(), resolved.value(key).clone())).collect()
}

/// Reads the settings files, and puts what the last start was given on top.
pub fn config(project: &Project, start: &Start) -> Result<Config, Problem> {
    let (mut overrides, mut given) = (Overrides::default(), start.given.clone());
    if start.commits.is_none() && has_flag(start, "--gate") {
        given.insert("gates".to_owned(), json!(start.gates));
    }
    for (key, value) in given {
        overrides.flags.set(&key, &value, Source::Flag("the last start".to_owned()))?;
    }
    Config::load(project, &overrides)
}

/// Returns the settings, with the last start's plan, and `commit` as that start had it.
pub fn settings(config: &Config, state: &RunState) -> Result<Settings, Problem> {
    let (mut settings, start) = (config.resolve(state.held_settings())?.settings(), state.start());
    start.pin_plan(&mut settings);
    settings.commit =
        start.commits.unwrap_or(settings.commit || start.stories || has_flag(start, "--commit"));
    Ok(settings)
}

/// Has the settings name the last start's plan where the agent has moved that, and where its run
/// goes on in a project that has no plan of Ralph's.
pub fn keep_to_plan(settings: &mut Settings, project: &Project, start: &Start, goes_on: bool) {
    let Some(last) = start.plan_file.as_ref().filter(|name| project.find(name).is_some()) else {
        return;
    };
    let is_the_same = |(chosen, from): (&String, &String)| {
        project.find(chosen).is_none()
            && project.root.join(chosen).components().eq(project.root.join(from).components())
    };
    let was_moved =
        settings.plan_file.as_ref().zip(start.plan_moved_from.as_ref()).is_some_and(is_the_same);
    if was_moved || (goes_on && settings.plan_file.is_none() && !project.has_own_plan()) {
        settings.plan_file = Some(last.clone());
        settings.pinned_plan.moved_from.clone_from(&start.plan_moved_from);
    }
}

/// Opens the repository of `workspace`, with git's time limit and in the sandbox if the last start had one.
pub fn repository(
    workspace: &Project,
    store: &Store,
    state: &RunState,
) -> Result<Option<Repository>, Problem> {
    let Some(mut repository) = Repository::open(&workspace.root)? else { return Ok(None) };
    let (checkout, lock) =
        (Project { root: state.project().into() }, Some(store.await_guardians()?));
    let read =
        config(&checkout, state.start()).and_then(|config| Ok((settings(&config, state)?, config)));
    let supervision = &mut repository.git.supervision;
    match read {
        Ok((settings, config)) => {
            supervision.scope = sandbox::scope(&checkout, store, &config, &settings, lock)?;
            supervision.limit = settings.gate_timeout;
        }
        Err(problem) if state.start().sandbox.is_some() => return Err(problem),
        // Settings that cannot be read are no reason to refuse a rollback, which may be their cure.
        Err(_) => supervision.scope.lock = lock,
    }
    Ok(Some(repository))
}

/// Journals of formats 1 and 2 have only the command line to go by.
fn has_flag(start: &Start, flag: &str) -> bool {
    start.command.split(' ').any(|word| word == flag)
}
