//! `ralph rollback`: puts the files back as a checkpoint has them.

use super::hold_project;
use crate::engine::{Event, PlanView, Rollback};
use crate::host::git::Repository;
use crate::host::process::ProcessScope;
use crate::host::project::{CONFIG, Config, NOTES, Overrides, PLANS, PROMPTS, Project};
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::model::analysis::progress::Change;
use crate::model::plan;
use crate::model::problem::Problem;
use crate::view::diff::{after_loop, checkpoint_gone};

#[derive(Debug, Clone, Copy)]
pub enum Target {
    Loop(u32),
    /// What the last rollback that is not yet undone saved.
    Undo,
    /// A save by its number in the list, from 1.
    Save(usize),
}

/// Gives the files that changed.
pub fn rollback(project: &Project, store: &Store, target: Target) -> Result<Vec<Change>, Problem> {
    let (_lock, mut journal, _) = hold_project(store)?;
    let state = &journal.state;
    let (saves, refuse) =
        (&state.carried.saves, |message: &str| Problem::refused(message.to_owned()));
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
        Problem::refused(
            "rollback needs git and a repository. Run `git init` before the next run".to_owned(),
        )
    };
    let mut repository = Repository::open(&project.root)?.ok_or_else(needs_git)?;
    repository.git.supervision.scope = ProcessScope::new(Some(store.await_guardians()?));
    // Settings that cannot be read are no reason to refuse a rollback, which may be their cure.
    if let Ok(config) = Config::load(project, &Overrides::default()) {
        repository.git.supervision.limit = config.in_files().settings().gate_timeout;
    }
    let mut snapshots = Snapshots::open(&project.root, Some(&repository), store)?;
    if !snapshots.has(&tree) {
        return Err(checkpoint_gone());
    }
    let usual = PROMPTS
        .into_iter()
        .chain(PLANS)
        .chain(NOTES)
        .chain([CONFIG])
        .chain(state.now.start.plan_file.as_deref());
    snapshots.remove_scratch();
    snapshots.prepare(
        &usual
            .filter_map(|name| project.find(name))
            .filter(|name| project.contains(name))
            .collect::<Vec<_>>(),
    )?;
    let mut is_saved = false;
    let remember = |saved| {
        journal
            .record(Event::RolledBack { to, saved, target: Some(tree.clone()) })
            .map(|()| is_saved = true)
    };
    match snapshots.restore(&tree, remember) {
        Err(error) if is_saved => Err(Problem::refused(format!(
            "{error}. Some files may have changed; type the command again to finish. What was here is \
             the last save in `ralph rollback --list`"
        ))),
        restored => {
            let changes = restored?.ok_or_else(needs_git)?;
            journal.record(Event::RollbackFinished)?;
            see_plan(project, store, &mut journal)?;
            Ok(changes)
        }
    }
}

/// So that the monitor and the report show the plan that is now there.
fn see_plan(project: &Project, store: &Store, journal: &mut Journal) -> Result<(), Problem> {
    let (start, known) = (&journal.state.now.start, &journal.state.plan);
    let Some(name) = &start.plan_file else { return Ok(()) };
    let saved = match start.stories {
        true => project.plan_files(name).map(|files| files.pack()).ok(),
        false => std::fs::read(project.root.join(name)).ok(),
    };
    let Some(bytes) = saved else { return Ok(()) };
    let now = plan::Plan::from_stored_copy(&bytes, &start.optional_headings);
    let earlier = store.stored_plan(known.copy.as_ref(), &start.optional_headings);
    let view = PlanView::of(
        &now,
        Some(store.copies().put(&bytes, true)?),
        plan::still_missing(&known.dropped, &now, &earlier),
    );
    journal.record(Event::PlanSeen(view))
}
