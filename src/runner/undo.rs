//! Looks back at checkpoints, and goes back to them.

use std::io::{self, BufRead};

use super::{RunError, hold_project};
use crate::analysis::progress::Change;
use crate::engine::{Fact, PlanView, Rollback, State};
use crate::git::Repository;
use crate::plan;
use crate::process::Custody;
use crate::project::{CONFIG, Config, NOTES, Overrides, PLANS, PROMPTS, Project};
use crate::snapshot::Snapshots;
use crate::store::Store;
use crate::store::journal::Journal;
use crate::text;
use crate::units::ContentId;

#[derive(Debug, Clone, Copy)]
pub enum Span {
    LastLoop,
    Loop(u32),
    WholeRun,
}

pub fn diff(
    project: &Project,
    store: &Store,
    state: &State,
    span: Span,
    show: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
) -> Result<(), RunError> {
    let (from, to) = match span {
        Span::WholeRun => (after_loop(state, 0)?, state.tree.as_ref().ok_or_else(no_run)?),
        Span::Loop(0) => {
            return Err(RunError::Refused(
                "loop 0 is the start of the run, and changed nothing. Loops count from 1"
                    .to_owned(),
            ));
        }
        Span::Loop(number) => loop_span(state, number)?,
        Span::LastLoop => loop_span(state, state.checkpoints.last().map_or(1, |last| last.number))?,
    };
    let snapshots =
        Snapshots::open(&project.root, Repository::find(&project.root).as_ref(), store)?;
    snapshots.patch(from, to, show).ok_or_else(gone)
}

#[derive(Debug, Clone, Copy)]
pub enum Target {
    Loop(u32),
    /// What the last rollback that is not yet undone saved.
    Undo,
    /// A save by its number in the list, from 1.
    Save(usize),
}

/// Gives the files that changed.
pub fn rollback(project: &Project, store: &Store, target: Target) -> Result<Vec<Change>, RunError> {
    let (_lock, mut journal, _) = hold_project(store)?;
    let state = &journal.state;
    let (saves, refuse) =
        (&state.carried.saves, |message: &str| RunError::Refused(message.to_owned()));
    let unfinished_undo = match &state.carried.unfinished_rollback {
        Some(Rollback::Save(tree)) => Some(tree.clone()),
        _ => None,
    };
    let tree = match target {
        Target::Loop(number) => after_loop(&Journal::last_with_calls(store)?, number)?.clone(),
        Target::Undo if unfinished_undo.is_some() => unfinished_undo.unwrap_or_default(),
        Target::Undo => {
            let last =
                saves.iter().rfind(|save| matches!(save.before, Rollback::Loop(_)) && !save.undone);
            last.ok_or_else(|| {
                refuse(
                    "there is no rollback left to undo. `ralph rollback --list` shows what was \
                     saved",
                )
            })?
            .tree
            .clone()
        }
        Target::Save(number) => {
            let save = number.checked_sub(1).and_then(|place| saves.get(place));
            save.ok_or_else(|| refuse("there is no such save. `ralph rollback --list` shows them"))?
                .tree
                .clone()
        }
    };
    let to = if let Target::Loop(number) = target {
        Rollback::Loop(number)
    } else {
        Rollback::Save(tree.clone())
    };
    let needs_git = || {
        RunError::Refused(
            "rollback needs git and a repository. Run `git init` before the next run".to_owned(),
        )
    };
    let mut repository = Repository::open(&project.root)?.ok_or_else(needs_git)?;
    repository.git.supervision.custody = Custody::new(Some(store.await_guardians()?));
    // Settings that cannot be read are no reason to refuse a rollback, which may be their cure.
    if let Ok(config) = Config::load(project, &Overrides::default()) {
        repository.git.supervision.limit = config.in_files().settings().gate_timeout;
    }
    let mut snapshots = Snapshots::open(&project.root, Some(&repository), store)?;
    if !snapshots.has(&tree) {
        return Err(gone());
    }
    let usual = PROMPTS
        .into_iter()
        .chain(PLANS)
        .chain(NOTES)
        .chain([CONFIG])
        .chain(state.now.start.plan_file.as_deref());
    snapshots.tidy();
    snapshots.prepare(
        &usual
            .filter_map(|name| project.find(name))
            .filter(|name| project.contains(name))
            .collect::<Vec<_>>(),
    )?;
    let mut is_saved = false;
    let remember = |saved| {
        journal
            .record(Fact::RolledBack { to, saved, target: Some(tree.clone()) })
            .map(|()| is_saved = true)
            .map_err(RunError::from)
    };
    match snapshots.restore(&tree, remember) {
        Err(error) if is_saved => Err(RunError::Refused(format!(
            "{error}. Some files may have changed; type the command again to finish. What was here is \
             the last save in `ralph rollback --list`"
        ))),
        restored => {
            let changes = restored?.ok_or_else(needs_git)?;
            journal.record(Fact::RollbackFinished)?;
            see_plan(project, store, &mut journal)?;
            Ok(changes)
        }
    }
}

/// So that the monitor and the report show the plan that is now there.
fn see_plan(project: &Project, store: &Store, journal: &mut Journal) -> Result<(), RunError> {
    let (start, known) = (&journal.state.now.start, &journal.state.plan);
    let Some(name) = &start.plan_file else { return Ok(()) };
    let saved = match start.stories {
        true => project.plan_files(name).map(|files| files.pack()).ok(),
        false => std::fs::read(project.root.join(name)).ok(),
    };
    let Some(bytes) = saved else { return Ok(()) };
    let now = plan::Plan::of_copy(&bytes, &start.optional_headings);
    let earlier = store.kept_plan(known.copy.as_ref(), &start.optional_headings);
    let view = PlanView::of(
        &now,
        Some(store.kept().put(&bytes, true)?),
        plan::still_missing(&known.dropped, &now, &earlier),
    );
    Ok(journal.record(Fact::PlanSeen(view))?)
}

fn loop_span(state: &State, number: u32) -> Result<(&ContentId, &ContentId), RunError> {
    state.first_tree.as_ref().ok_or_else(no_run)?;
    let missing = || {
        RunError::Refused(format!(
            "there is no loop {number}: this run has finished {}",
            text::count(state.loops(), "loop")
        ))
    };
    let found = state.checkpoints.iter().rfind(|checkpoint| checkpoint.number == number);
    found.map(|checkpoint| (&checkpoint.before, &checkpoint.after)).ok_or_else(missing)
}

fn after_loop(state: &State, number: u32) -> Result<&ContentId, RunError> {
    match number {
        0 => state.first_tree.as_ref().ok_or_else(no_run),
        _ => Ok(loop_span(state, number)?.1),
    }
}

fn no_run() -> RunError {
    RunError::Refused("this project has had no run yet. Start one with `ralph-loop`".to_owned())
}

fn gone() -> RunError {
    RunError::Refused(
        "that checkpoint is gone: it was pruned (max_checkpoint_mb keeps more), or git has \
         cleared out objects that it needs"
            .to_owned(),
    )
}
