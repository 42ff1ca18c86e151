//! The jobs that only a worker has: setting its worktree up, and merging the run's branch into it.

use super::closing::Closing;
use super::commit_message::CommitMessage;
use super::file_roles::marked_file_names;
use super::gates::{self, Checks, Occasion};

use super::ownership::{self, Period};
use super::untrusted;
use super::workspace::Workspace;
use super::{protection, staging, stories};
use crate::engine::{Event, GateRun, Phase, Stage};
use crate::host::files;
use crate::host::project::Saved;
use crate::model::problem::Problem;

use crate::run::job::CheckoutView;

/// In the checkout: protects the plan and the settings, and returns what a worker needs.
pub fn share_checkout(ws: &mut Workspace) -> Result<CheckoutView, Problem> {
    protection::protect(ws)?;
    Ok(CheckoutView {
        files: shared_files(ws)?,
        plan: ws.known().plan().copy.clone(),
        tip: ws.setup.main_repository()?.head().unwrap_or_default(),
        baseline: ws.lane.checks().baseline().clone(),
        secret_files: ws.ignored.secrets.clone(),
    })
}

/// In the checkout: returns the files that steer the run, of which workers get copies.
pub fn shared_files(ws: &Workspace) -> Result<Vec<Saved>, Problem> {
    let unread = || Problem::bug("files were shared before they were read");
    let inputs = ws.cache.inputs.as_ref().ok_or_else(unread)?;
    let notes = inputs.notes.as_ref().map(|notes| &notes.document.name);
    let mut shared = ws.setup.config.files.clone();
    for (name, bytes) in inputs.files().into_iter().filter(|(name, _)| Some(name) != notes) {
        let bytes = protection::contents(ws, &name).unwrap_or(bytes.to_vec());
        shared.push((name, Some(bytes)));
    }
    if let Some(story_files) = ws.story_files() {
        shared.push((story_files.progress_name(), story_files.progress()?));
    }
    shared.retain(|(name, _)| ws.project.contains(name));
    Ok(shared)
}

/// Catches up with what has happened in the checkout since this worker's last job.
pub fn begin_job(ws: &mut Workspace) -> Result<(), Problem> {
    ws.worktree.iter().for_each(|worktree| worktree.remove_stale_locks());
    ws.cache.plan = ws.setup.store.stored_plan(ws.context.checkout.plan.as_ref(), &[]);
    ws.cache.snapshot_is_current = false;
    ws.ignored = ws.setup.ignored_files()?;
    ws.ignored.secrets.clone_from(&ws.context.checkout.secret_files);
    if let Some(active) = ws.lane.active_call() {
        // This start may have been given a settings file that the call's start had not.
        let mut new = ws.setup.config.overrides.files.clone();
        new.retain(|name| active.call.saved_files.iter().all(|(saved, _)| saved != name));
        write_copies(ws, &new)?;
        ws.snapshots.prepare(&ws.copied_files())?;
    }
    // A kill may have come while its gates ran.
    protection::unprotect(ws)
}

/// Overwrites the worktree's copies of the checkout's files.
pub fn refresh_copies(ws: &mut Workspace) -> Result<(), Problem> {
    write_copies(ws, &ws.copied_files())?;
    Ok(ws.snapshots.prepare(&ws.copied_files())?)
}

pub fn write_copies(ws: &Workspace, names: &[String]) -> Result<(), Problem> {
    for (name, bytes) in ws.context.checkout.files.iter().filter(|(name, _)| names.contains(name)) {
        let path = ws.project.root.join(name);
        // A committed link may lead to the user's own file, so it is removed and not written through.
        let _ = std::fs::remove_file(&path);
        if let Some(bytes) = bytes {
            files::write_atomic(&path, bytes)?;
        }
    }
    Ok(())
}

/// Runs the user's `worktree_setup`, if there is one.
pub async fn prepare(ws: &mut Workspace) -> Result<(), Problem> {
    write_copies(ws, &ws.copied_files())?;
    if !untrusted::set_up_worktree(ws).await? {
        return Ok(());
    }
    if let (Some(worktree), Some(_)) = (&ws.worktree, &ws.settings.worktree_setup) {
        worktree.note_set_up(&ws.copied_files())?;
    }
    ws.record(Event::StageChanged(Stage::Working))
}

/// Puts work that has passed into a commit on no branch, so that no merge can lose it.
pub fn save_passed_work(ws: &mut Workspace) -> Result<(), Problem> {
    let (Phase::Passed(passed), Some(worktree)) = (ws.lane.phase(), &ws.worktree) else {
        return Ok(());
    };
    staging::stage_worktree(ws, worktree, &[])?;
    let saved = worktree.save(&ws.base(), &CommitMessage::of_stories(&passed.tasks).text(None))?;
    ws.record(Event::StageChanged(Stage::Merging(passed.clone(), saved)))
}

/// Merges the run's branch into the worktree, runs the gates on the result, and commits it there.
/// A conflict or a red gate sends the worker back to work, on the merged tree.
pub async fn merge(ws: &mut Workspace, known_to_fail: Option<GateRun>) -> Result<(), Problem> {
    save_passed_work(ws)?;
    let (Phase::Merging(passed, saved), Some(worktree)) =
        (ws.lane.phase().clone(), ws.worktree.clone())
    else {
        return Ok(());
    };
    let tip = ws.context.checkout.tip.clone();
    let is_generated = |path: &str| ws.known().gate_outputs().contains(path);
    let conflicts = worktree.rebase(&saved, &tip, &ws.copied_files(), is_generated)?;
    let has_moved = tip != ws.base();
    ws.record(Event::Rebased { base: tip, conflicts })?;
    if let (Some(baseline), Some(original), true) =
        (ws.context.checkout.baseline.clone(), ws.lane.checks().original().clone(), has_moved)
    {
        ws.record(Event::Measured { baseline: baseline.into(), original: original.into() })?;
    }
    if !ws.lane.phase().has_passed() {
        return Ok(());
    }
    ws.snapshots.prepare(&ws.copied_files())?;
    // The merge has changed files, and that is no doing of the gates.
    ownership::attribute_changes(ws, Period::Outside)?;
    let scope = Closing::of_claimed(ws, &passed.tasks).scope(ws, Occasion::Loop);
    // The batch may have failed only on the own gate of a story that has landed since.
    let own_gates = [gates::current(ws, &passed.tasks), scope.task_gates.clone()].concat();
    if let Some(run) =
        known_to_fail.filter(|run| run.failures().all(|red| own_gates.contains(&red.gate)))
    {
        ws.record(Event::GatesRan(run))?;
        return ws.record(Event::StageChanged(Stage::Working));
    }
    let mut checks = match ws.lane.gates().fresh() {
        // The branch has not moved, so this is the tree that passed.
        Some(run) => Checks::reuse(run, scope),
        None => Checks::run(ws, scope).await?,
    };
    if checks.are_green() {
        write_copies(ws, &marked_file_names(ws))?;
        stories::commit(ws, &passed, &mut checks).await?;
    }
    let Some(run) = checks.finish(ws, None) else { return Ok(()) };
    let stage =
        if run.is_red() { Stage::Working } else { Stage::Landing(passed, worktree.head()?) };
    ws.record(Event::GatesRan(run))?;
    ws.record(Event::StageChanged(stage))
}
