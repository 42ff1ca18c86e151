//! Merges several workers' stories in one worktree, and runs the gates once on all of them.
//!
//! Each story's work is safe in its saved commit, and a later merge begins again from that. So this
//! job leaves no trace in the journal but its result, and a kill at any point loses nothing.

use super::closing::Closing;
use super::file_roles::{FileRoles, marked_file_names};
use super::gates::{Checks, Occasion, Scope};
use super::ownership::{self, Period};
use super::workspace::Workspace;
use super::{stories, worker};
use crate::engine::edits::Edit;
use crate::engine::{BatchEnd, Event, LaneState, PassedStories, Phase};
use crate::host::git::Worktree;
use crate::model::problem::Problem;

/// `ws` is the worktree of the last of the `workers`. Returns `None` if the job was cut short.
pub async fn merge(ws: &mut Workspace, workers: &[LaneState]) -> Result<Option<BatchEnd>, Problem> {
    let worktree = ws.worktree.clone().ok_or_else(|| Problem::bug("a batch has no worktree"))?;
    let (base, lanes) =
        (ws.context.checkout.tip.clone(), Vec::from_iter(workers.iter().map(LaneState::id)));
    let (mut commits, mut done, mut scope) = (Vec::new(), Vec::new(), Scope::default());
    let mut last = base.clone();
    for worker in workers {
        let Phase::Merging(passed, saved) = worker.phase() else {
            return Err(Problem::bug("a story of a batch has no saved commit"));
        };
        if !commit_on(ws, &worktree, &last, saved, passed, &done).await? {
            return Ok(
                (!ws.setup.cancel.is_cancelled()).then(|| BatchEnd::Apart(vec![worker.id()]))
            );
        }
        last = worktree.head()?;
        commits.push((worker.id(), last.clone()));
        done.push(passed);
        widen(&mut scope, ws, worker, passed);
    }

    measure_from(ws, &base);
    if let (Some(baseline), Some(original)) =
        (ws.context.checkout.baseline.clone(), ws.lane.checks().original().clone())
    {
        ws.apply(Event::Measured { baseline: baseline.into(), original: original.into() });
    }
    let checks = Checks::run(ws, scope).await?;
    let is_as_committed = worktree.head()? == last && !gates_changed_the_work(ws, &checks)?;
    Ok(checks.finish(ws, None).map(|gates| {
        if !is_as_committed {
            BatchEnd::Apart(lanes)
        } else if gates.is_red() {
            BatchEnd::Red { base, lanes, gates }
        } else {
            BatchEnd::Green { base, commits, gates }
        }
    }))
}

/// Commits one story on top of `parent`, with the user's hooks and without the gates. Returns false
/// if the story needs a merge of its own. `earlier` are the batch's stories so far.
async fn commit_on(
    ws: &mut Workspace,
    worktree: &Worktree,
    parent: &str,
    saved: &str,
    passed: &PassedStories,
    earlier: &[&PassedStories],
) -> Result<bool, Problem> {
    // A commit in this worktree leaves out what its own gates have made.
    let is_left_out =
        |path: &String| matches!(ws.known().edits().files.get(path), Some(Edit::Alone { .. }));
    if ws.setup.main_repository()?.changed(&format!("{saved}^"), saved)?.iter().any(is_left_out) {
        return Ok(false);
    }
    let is_generated = |path: &str| ws.known().gate_outputs().contains(path);
    if !worktree.rebase(saved, parent, &ws.copied_files(), is_generated)?.is_empty() {
        return Ok(false);
    }
    measure_from(ws, parent);
    worker::write_copies(ws, &marked_file_names(ws))?;
    earlier.iter().try_for_each(|story| stories::mark_done(ws, story))?;
    ws.snapshots.prepare(&ws.copied_files())?;
    // The merge has changed files, and that is no doing of the hooks.
    ownership::attribute_changes(ws, Period::Outside)?;
    stories::commit(ws, passed, &mut Checks::default()).await
}

/// For this job alone, takes `base` for the commit that the worktree's changes are measured from.
fn measure_from(ws: &mut Workspace, base: &str) {
    ws.apply(Event::Rebased { base: base.to_owned(), conflicts: Vec::new() });
}

/// Adds a story's own gates, and what its agent has declared, to what the batch is gated for.
fn widen(scope: &mut Scope, ws: &mut Workspace, worker: &LaneState, passed: &PassedStories) {
    let own_lane = std::mem::replace(&mut ws.lane, worker.clone());
    let mut more = Closing::of_claimed(ws, &passed.tasks).scope(ws, Occasion::Loop);
    ws.lane = own_lane;
    more.task_gates.retain(|gate| !scope.task_gates.contains(gate));
    scope.task_gates.extend(more.task_gates);
    scope.stories.extend(more.stories);
    scope.declarations.extend(more.declarations);
}

/// A gate that formats, say, has judged other files than the last commit holds.
fn gates_changed_the_work(ws: &Workspace, checks: &Checks) -> Result<bool, Problem> {
    let Some(repository) = &ws.repository else { return Ok(false) };
    let (roles, outputs) = (FileRoles::of(ws), ws.known().gate_outputs());
    let is_work = |path: &String| {
        roles.is_work(path) && !outputs.contains(path) && !checks.generated.contains(path)
    };
    let is_lock_file = crate::engine::edits::is_lock_file;
    Ok(repository
        .uncommitted()?
        .iter()
        .any(|file| (!file.is_new || is_lock_file(&file.path)) && is_work(&file.path)))
}
