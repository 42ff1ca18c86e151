//! Takes the changes of some tasks out of the files, runs the gates, and commits the result.
//!
//! The earlier files are swapped out while the gates run, so a red gate or a kill can bring them back.

use std::collections::HashSet;
use std::path::Path;

use super::commit_message::CommitMessage;
use super::file_roles::{FileRoles, plan_file_names};
use super::untrusted::{self, Finished};
use super::verify::ordinary;
use super::workspace::Workspace;
use super::{commit, gates, head, observe, protection};
use crate::engine::{Event, GateResult, GateRun, Revert, Start};
use crate::host::contents::{self, Replacements};
use crate::host::git::{PreparedCommit, Repository, StoredFiles};
use crate::host::project::Project;
use crate::host::store::Store;
use crate::host::swap;
use crate::model::analysis::progress::Change;
use crate::model::checks::RunStyle;
use crate::model::plan::PlanFiles;
use crate::model::problem::{FailureKind, Problem};
use crate::model::text;
use crate::model::units::ContentId;
use crate::run::job::{RevertOutcome, RevertSpec};
use crate::view::diff::checkpoint_gone;

/// A result, or the files in which later changes are in the way.
type OrConflicts<T> = Result<Result<T, Vec<String>>, Problem>;

pub async fn revert(ws: &mut Workspace, spec: RevertSpec) -> Result<RevertOutcome, Problem> {
    observe::account_for_user(ws)?;
    head::require_the_branch(ws)?;
    let replacements = match files_on_disk(ws, &spec)? {
        Ok(replacements) => replacements,
        Err(conflicts) => return Ok(RevertOutcome::Conflict(conflicts)),
    };
    let to_commit = match files_to_commit(ws, &spec)? {
        Ok(files) => files,
        Err(conflicts) => return Ok(RevertOutcome::Conflict(conflicts)),
    };
    if replacements.is_empty() && spec.tasks.iter().all(|task| ws.cache.plan.is_open(task)) {
        let hint = "If it is on another branch, switch to that one";
        return Err(Problem::setup("the files here hold none of that task's work", hint));
    }
    let mut revert = Revert {
        keys: spec.keys.clone(),
        titles: spec.tasks.iter().map(|task| task.title.clone()).collect(),
        steps: spec.steps.iter().map(|(id, _)| *id).collect(),
        folder: ws.project.root.to_string_lossy().into_owned(),
        head: ws.repository.as_ref().and_then(Repository::head),
        committed_files: to_commit.keys().cloned().collect(),
        has_passed: false,
    };
    ws.record(Event::RevertBegan(Box::new(revert.clone())))?;
    let results = try_out(ws, &spec, &replacements, &to_commit).await;
    protection::unprotect(ws)?;
    revert.has_passed = results.as_ref().is_ok_and(|all| all.iter().all(|it| it.failure.is_none()));
    if revert.has_passed {
        ws.record(Event::RevertPassed(Box::new(revert.clone())))?;
    }
    conclude(&ws.store, &revert, ws.repository.as_ref(), &ws.context.start)?
        .into_iter()
        .for_each(|notice| ws.notice(notice));
    ws.record(Event::RevertEnded)?;
    let mut results = results?;
    if !revert.has_passed {
        results.retain(|result| result.failure.is_some());
        return Ok(RevertOutcome::Red(results));
    }
    // From here on the revert counts as the user's own change, which the baseline follows.
    observe::account_for_user(ws)?;
    let has_gates = results.iter().any(|result| !result.is_commit());
    let tree = Some(*ws.known().fingerprint());
    ws.record(Event::GatesRan(GateRun { results, error: None, tree, is_partial: true }))?;
    let commit = ws.checkout().and_then(|it| it.commits_since(revert.head.as_deref()).pop());
    Ok(RevertOutcome::Done { changes: replacements.into_keys().collect(), commit, has_gates })
}

/// Finishes a revert that has passed, and undoes any other. Safe to repeat. Returns notices.
pub fn conclude(
    store: &Store,
    revert: &Revert,
    repository: Option<&Repository>,
    start: &Start,
) -> Result<Vec<String>, Problem> {
    if !revert.has_passed {
        return swap::undo(&store.of_revert(), store);
    }
    swap::keep(&store.of_revert())?;
    let project = Project { root: revert.folder.clone().into() };
    if let Some(repository) = repository {
        // The commit was made from an index of its own.
        repository.unstage(&revert.committed_files)?;
    }
    if let Some(name) = start.plan_file.as_ref().filter(|name| project.root.join(name).exists()) {
        project.write_plan(
            &project.plan_files(name, &start.plan_reading())?.reopened(&revert.keys)?,
        )?;
    }
    Ok(Vec::new())
}

/// Whether a revert that a kill cut off has got as far as its commit.
pub fn is_committed(revert: &Revert, plan_file: Option<&str>) -> bool {
    let (Some(repository), Some(before)) =
        (Repository::find(Path::new(&revert.folder)), &revert.head)
    else {
        return false;
    };
    let changed = repository.changed(before, "HEAD").unwrap_or_default();
    let mut files = revert.committed_files.clone();
    // The user may have committed an edit to the plan since.
    if files.len() > 1 {
        files.retain(|path| Some(&**path) != plan_file);
    }
    !files.is_empty()
        && repository.contains(before)
        && files.iter().all(|path| changed.contains(path))
}

/// Returns the changes that take the steps out of `tree`, in the files that `is_wanted` picks.
fn reversal(
    ws: &mut Workspace,
    spec: &RevertSpec,
    tree: &ContentId,
    is_wanted: impl Fn(&str) -> bool,
) -> OrConflicts<Vec<Change>> {
    let (roles, mut passed_over) = (FileRoles::of(ws), Vec::new());
    loop {
        let is_work = |path: &str| {
            roles.is_work(path) && is_wanted(path) && !passed_over.iter().any(|it| it == path)
        };
        let steps = spec.steps.iter().map(|(_, trees)| ws.snapshots.step_changes(trees, &is_work));
        let steps: Vec<_> = steps.collect::<Option<_>>().ok_or_else(checkpoint_gone)?;
        match ws.snapshots.take_back(tree, &steps)? {
            Ok(without) => {
                if !passed_over.is_empty() {
                    let paths = text::list(&passed_over, 8);
                    ws.notice_once(format!("the task changed {paths} too. The gates have written over that since, so it stays as it is"));
                }
                return Ok(Ok(ws.snapshots.changes(tree, &without).ok_or_else(checkpoint_gone)?));
            }
            Err(paths) if paths.iter().all(|path| ws.known().gate_outputs().contains(path)) => {
                passed_over.extend(paths)
            }
            Err(conflicts) => return Ok(Err(conflicts)),
        }
    }
}

fn files_on_disk(ws: &mut Workspace, spec: &RevertSpec) -> OrConflicts<Replacements> {
    let changes = match reversal(ws, spec, &ws.latest_snapshot(), |_| true)? {
        Ok(changes) => changes,
        Err(conflicts) => return Ok(Err(conflicts)),
    };
    let (mut replacements, mut conflicts) = (Replacements::new(), Vec::new());
    for Change { path, old, new, .. } in changes {
        let wanted = new.as_ref().and_then(|new| ws.snapshots.contents(new, &path));
        if new.is_some() && wanted.is_none() {
            let cause = format!("Ralph has no copy of the earlier {path}");
            return Err(Problem::setup(cause, "Without git, it keeps only small text files"));
        }
        // The snapshot lacks a file that git ignores.
        if old.is_none() && contents::read(&ws.project.root, &path)?.is_some() {
            conflicts.push(path.clone());
        }
        replacements.insert(path, wanted);
    }
    Ok(if conflicts.is_empty() { Ok(replacements) } else { Err(conflicts) })
}

/// The commit is worked out from the last one and not from the disk, so that it holds nothing of
/// the user's.
fn files_to_commit(ws: &mut Workspace, spec: &RevertSpec) -> OrConflicts<StoredFiles> {
    let mut files = StoredFiles::new();
    let Some(repository) = ws.committing_checkout() else { return Ok(Ok(files)) };
    let Some(head) = repository.head().map(ContentId) else { return Ok(Ok(files)) };
    let untracked = repository.uncommitted()?.into_iter().filter(|file| file.is_new);
    let untracked: HashSet<_> = untracked.map(|file| file.path).collect();
    let changes = match reversal(ws, spec, &head, |path| !untracked.contains(path))? {
        Ok(changes) => changes,
        Err(conflicts) => return Ok(Err(conflicts)),
    };
    let Some(git) = ws.snapshots.by_git() else { return Ok(Ok(files)) };
    let read = |id| git.contents(id, u64::MAX).ok_or_else(checkpoint_gone);
    for Change { path, new, .. } in &changes {
        let file = new.as_ref().map(|new| read(&new.id).map(|bytes| (new.mode, bytes)));
        files.insert(path.clone(), file.transpose()?);
    }
    let (mut committed_plan, mut modes) =
        (PlanFiles(Vec::new(), ws.context.start.plan_reading()), Vec::new());
    for name in plan_file_names(ws).into_iter().filter(|name| ws.project.contains(name)) {
        let Some(version) = git.version_in(&head, &name)? else { return Ok(Ok(files)) };
        let bytes = git.contents(&version.id, u64::MAX).ok_or_else(checkpoint_gone)?;
        committed_plan.0.push((name, bytes));
        modes.push(version.mode);
    }
    // The committed plan may be a link, or older than the one on disk.
    let reopened = committed_plan.reopened(&spec.keys).map_or(Vec::new(), |plan| plan.0);
    for (((name, bytes), before), mode) in reopened.into_iter().zip(&committed_plan.0).zip(modes) {
        if bytes != before.1 {
            files.insert(name, Some((mode, bytes)));
        }
    }
    Ok(Ok(files))
}

/// Swaps the files in, runs the gates, and commits if they are green. Returns all the results.
async fn try_out(
    ws: &mut Workspace,
    spec: &RevertSpec,
    replacements: &Replacements,
    to_commit: &StoredFiles,
) -> Result<Vec<GateResult>, Problem> {
    let stopped = || Problem::new(FailureKind::Cancelled, "stopped, and nothing has changed");
    let uncommitted = ws.checkout().map(|repository| repository.uncommitted()).transpose()?;
    let outputs = ws.known().gate_outputs().iter().cloned().collect();
    swap::begin(&ws.store.of_revert(), &ws.project.root, replacements, &outputs)?;
    let mut all_gates = gates::current(ws, &[]);
    all_gates.retain(|gate| spec.task_gates.iter().all(|own| own.run != gate.run));
    all_gates.extend(spec.task_gates.iter().cloned());
    let mut results = Vec::new();
    untrusted::guarded(ws, async |ws| {
        for gate in &all_gates {
            let finished = ordinary::run(ws, gate, RunStyle::KeepGoing).await?;
            let mut finished = finished.ok_or_else(stopped)?;
            ordinary::tolerate_known_failures(ws, &mut finished);
            results.push(finished.result);
        }
        Ok(())
    })
    .await?;
    let is_red = results.iter().any(|result| result.failure.is_some());
    let message = CommitMessage::of_revert(&spec.tasks, ws.context.start.stories);
    let needs_a_commit = !to_commit.is_empty() || message.trailers(&ws.settings).is_some();
    if let Some(repository) = ws.checkout().filter(|_| !is_red && needs_a_commit) {
        let message = message.for_run(&ws.settings);
        let prepared = PreparedCommit::of_files(&repository, to_commit, &message)?;
        let is_on_accepted_work = repository.head() == ws.known().history().accepted;
        let left_out = uncommitted.into_iter().flatten().map(|file| file.path).collect();
        let made = commit::try_commit(ws, &repository, prepared, &left_out, &message).await;
        let made = made
            .map_err(|problem| problem.with_hint("Nothing has changed; mend that and try again"));
        let Finished { result, .. } = made?.ok_or_else(stopped)?;
        // The next start pushes it to the pull request, whatever becomes of that start.
        if ws.settings.forge.pull_request && is_on_accepted_work && result.failure.is_none() {
            head::record_own_move(ws, true)?;
        }
        results.push(result);
    }
    Ok(results)
}
