//! `ralph rollback`: puts the files back as a checkpoint has them.

use super::last_start;
use super::lock::lock_project;
use crate::engine::{Event, PlanView, Rollback, RunState};

use crate::host::project::{CONFIG, NOTES, PLANS, PROMPTS, Project};
use crate::host::run_worktree::RunWorktree;
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::model::analysis::progress::Change;
use crate::model::plan;
use crate::model::problem::Problem;
use crate::model::units::ContentId;
use crate::view::diff::{after_loop, checkpoint_gone};

#[derive(Debug, Clone, Copy)]
pub enum Target {
    Loop(u32),
    /// The files that were saved by the last rollback that is not undone yet.
    Undo,
    /// A save by its number in the list, from 1.
    Save(usize),
}

/// Returns the files that changed.
pub fn rollback(checkout: &Project, store: &Store, target: Target) -> Result<Vec<Change>, Problem> {
    let (_lock, mut journal, _) = lock_project(store)?;
    let project =
        &match (&journal.state.start().worktree, RunWorktree::of_last_start(store, &journal.state))
        {
            (_, Some(worktree)) => worktree.project()?,
            (Some(gone), None) => {
                let cause = format!(
                    "the last run worked in a worktree on {}, which has been removed",
                    gone.branch
                );
                return Err(Problem::setup(
                    cause,
                    "To take a merged task back, use `ralph revert`",
                ));
            }
            (None, None) => checkout.clone(),
        };
    let (tree, to) = match target {
        Target::Loop(number) => {
            (after_loop(&Journal::last_with_calls(store)?, number)?.clone(), Rollback::Loop(number))
        }
        _ => saved_tree(&journal.state, target).map(|tree| (tree.clone(), Rollback::Save(tree)))?,
    };
    let needs_git = || {
        Problem::setup("rollback needs git and a repository", "Run `git init` before the next run")
    };
    let repository =
        last_start::repository(project, store, &journal.state)?.ok_or_else(needs_git)?;
    let mut snapshots = Snapshots::open(&project.root, Some(&repository), store)?;
    if !snapshots.has(&tree) {
        return Err(checkpoint_gone());
    }
    let plan_file = journal.state.start().plan_file.as_deref();
    let usual = PROMPTS.into_iter().chain(PLANS).chain(NOTES).chain([CONFIG]).chain(plan_file);
    let own_files =
        usual.filter_map(|name| project.find(name)).filter(|name| project.contains(name));
    snapshots.remove_scratch();
    snapshots.prepare(&own_files.collect::<Vec<_>>())?;
    let mut is_saved = false;
    let restored = snapshots.restore(&tree, |saved| {
        journal.record(Event::RolledBack { to, saved, target: Some(tree.clone()) })?;
        is_saved = true;
        Ok::<_, Problem>(())
    });
    if let Err(error) = &restored
        && is_saved
    {
        return Err(Problem::setup(
            error,
            "Some files may have changed; type the command again to finish. What was here is the \
             last save in `ralph rollback --list`",
        ));
    }
    let changes = restored?.ok_or_else(needs_git)?;
    journal.record(Event::RollbackFinished)?;
    record_plan(project, store, &mut journal)?;
    Ok(changes)
}

fn saved_tree(state: &RunState, target: Target) -> Result<ContentId, Problem> {
    let saves = state.checkpoints().saves();
    let (save, cause, hint) = match (target, state.checkpoints().unfinished_rollback()) {
        (Target::Save(number), _) => {
            let save = number.checked_sub(1).and_then(|index| saves.get(index));
            (save, "there is no such save", "`ralph rollback --list` shows them")
        }
        (_, Some(Rollback::Save(tree))) => return Ok(tree.clone()),
        _ => {
            let save =
                saves.iter().rfind(|save| matches!(save.before, Rollback::Loop(_)) && !save.undone);
            let hint = "`ralph rollback --list` shows what was saved";
            (save, "there is no rollback left to undo", hint)
        }
    };
    save.map(|save| save.tree.clone()).ok_or_else(|| Problem::setup(cause, hint))
}

/// Records the plan that is now on disk, so that the monitor and the report show it.
fn record_plan(project: &Project, store: &Store, journal: &mut Journal) -> Result<(), Problem> {
    let (start, known) = (journal.state.start(), journal.state.plan());
    let bytes = match &start.plan_file {
        Some(name) if start.stories => {
            project.plan_files(name, &start.plan_reading()).map(|files| files.pack()).ok()
        }
        Some(name) => std::fs::read(project.root.join(name)).ok(),
        None => None,
    };
    let Some(bytes) = bytes else { return Ok(()) };
    let now = plan::Plan::from_stored_copy(&bytes, &start.optional_headings);
    let earlier = store.stored_plan(known.copy.as_ref(), &start.optional_headings);
    let dropped = plan::still_missing(&known.dropped, &now, &earlier);
    let copy = Some(store.copies().put(&bytes, true)?);
    journal.record(Event::PlanSeen(PlanView::of(&now, copy, dropped)))
}
