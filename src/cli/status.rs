//! `ralph status`, for one project or for all. It writes nothing.

use super::{Exit, Location, inspect, terminal};
use crate::engine::{Limits, RunState};
use crate::host::clock;
use crate::host::project::Project;
use crate::host::store::journal::Journal;
use crate::host::store::ledger::Ledger;
use crate::host::store::{Home, Store};
use crate::model::problem::Problem;
use crate::view::project_status::{self, ProjectStatus};
use crate::view::run_branch::RunBranch;

const MAX_LEARNINGS: usize = 10;

pub fn status(location: &Location, as_json: bool) -> Exit {
    let status = load(location)?;
    if as_json {
        terminal::print_json(&status.json());
    } else {
        terminal::print_lines(&status.lines());
        if status.plan.is_none()
            && let Ok(settings) = inspect::last_run_settings(location, &status.state)
            && let Err(problem) = inspect::present_plan(location, &settings, &status.state)
        {
            terminal::warn(&problem.to_string());
        }
    }
    Ok(0)
}

/// Lists every project. One that cannot be read gets a warning, and the others are still listed.
pub fn all(as_json: bool) -> Exit {
    let mut all = Vec::new();
    for store in Home::locate()?.projects() {
        let project = skim(&store).map(|state| Project { root: state.project().into() });
        match project.and_then(|project| load(&Location { project, store })) {
            Ok(status) => all.push(status),
            Err(error) => terminal::warn(&error.to_string()),
        }
    }
    all.sort_by(|a, b| a.project.cmp(&b.project));
    if as_json {
        terminal::print_json(&all.iter().map(ProjectStatus::json).collect::<Vec<_>>());
    } else {
        terminal::print_lines(&project_status::overview(&all));
    }
    Ok(0)
}

fn skim(store: &Store) -> Result<RunState, Problem> {
    let mut journal = Journal::skimmed(store);
    journal.catch_up(|_, _| {})?;
    Ok(journal.state)
}

fn load(location: &Location) -> Result<ProjectStatus, Problem> {
    let (state, held) = location.store.read_held(|| skim(&location.store))?;
    let calls = Ledger::of(&location.store, &state.start().account).usage()?.calls(clock::now());
    let settings = inspect::last_run_settings(location, &state).ok();
    let limits = match &settings {
        Some(settings) if state.start().pid == 0 => Limits::of(settings),
        _ => state.start().limits.clone(),
    };
    let (file, mut plan) = settings
        .and_then(|settings| inspect::present_plan(location, &settings, &state).ok())
        .unzip();
    if state.start().stories && state.checkout().active_call().is_some() {
        // During a call, a story that the file marks as passing is only the agent's claim.
        plan = Some(location.store.stored_plan(state.plan().copy.as_ref(), &[]));
    }
    let has_stories = plan.as_ref().is_some_and(|plan| plan.metadata.is_some());
    let remembered = state.memory().learnings();
    let mut learnings = remembered[remembered.len().saturating_sub(MAX_LEARNINGS)..].to_vec();
    if has_stories && let Some(file) = file.flatten() {
        learnings = location.workspace(&state)?.story_files(&file).latest_learnings(MAX_LEARNINGS);
    }
    let project = location.project.root.display().to_string();
    let branch = RunBranch::of(&location.store, &state);
    Ok(ProjectStatus { project, branch, state, held, calls, limits, plan, learnings })
}
