//! Keeps HEAD on the run's branch, and the commits of finished tasks on that branch.
//!
//! A move of HEAD while the agent, a gate or a hook runs in the workspace is the agent's, and is
//! repaired where Ralph commits. Any other move is the user's, and stands.

use std::time::Duration;

use super::file_roles::{FileRoles, plan_file_names};
use super::ownership::{self, Period};
use super::protection;
use super::workspace::Workspace;
use crate::engine::edits::Edit;
use crate::engine::{Event, GitHistory, Head, Withheld};
use crate::host::files;
use crate::host::git::{Exclusion, Repository};
use crate::model::plan::stories;
use crate::model::problem::Problem;
use crate::model::text;

/// An ignored folder that the agent commits may hold thousands of files.
const MAX_IGNORED_WITHHELD: usize = 20;

pub fn switch(repository: &Repository, branch: &str) -> Result<(), Problem> {
    let cause = |error| format!("cannot work on the run's branch, {branch}: {error}");
    let hint = "Switch to it yourself; a plan names its branch in branchName";
    repository.switch_to(branch).map_err(|error| Problem::setup(cause(error), hint))
}

fn record_history(ws: &mut Workspace, history: GitHistory) -> Result<(), Problem> {
    if history == *ws.known().history() {
        Ok(())
    } else {
        ws.record(Event::HistorySeen(Box::new(history)))
    }
}

/// Returns the checkout's HEAD if it is not where Ralph last saw it.
fn moved_head(ws: &Workspace) -> Option<(Repository, Head)> {
    let repository = ws.checkout()?;
    let head = repository.head_state();
    (ws.known().history().head.as_ref() != Some(&head)).then_some((repository, head))
}

/// Decides which branch is the run's, and takes what happened since the last start as the user's.
pub fn observe_start(ws: &mut Workspace) -> Result<(), Problem> {
    let Some(repository) = ws.checkout() else { return Ok(()) };
    let (head, mut history) = (repository.head_state(), ws.known().history().clone());
    let is_new_run = ws.known().tree().is_none();
    let user_chose_it = history.head.as_ref().is_none_or(|known| known.branch != head.branch);
    if user_chose_it || (is_new_run && head.operation.is_none()) {
        history.branch.clone_from(&head.branch);
    }
    ownership::attribute_changes(ws, Period::Outside)?;
    if history.head.as_ref() != Some(&head) || history != *ws.known().history() {
        record_history(ws, after_users_move(&repository, history, head))?;
    }
    if is_new_run && ws.lane.assignment().is_none() {
        ownership::review_edits(ws, false)?;
    }
    Ok(())
}

/// Makes up the history for a call that an older Ralph began, whose journal has none.
pub fn assume_history(ws: &mut Workspace) -> Result<(), Problem> {
    let (Some(repository), None) = (ws.checkout(), &ws.known().history().head) else {
        return Ok(());
    };
    let head = repository.head_state();
    let branch = ws.context.start.branch.clone().or(head.branch.clone());
    let accepted = ws.lane.active_call().and_then(|active| active.call.head.clone());
    record_history(ws, GitHistory { head: Some(head), branch, accepted, ..GitHistory::default() })
}

/// Records it if the user has committed, reset or switched branches.
fn observe_users_head(ws: &mut Workspace) -> Result<(), Problem> {
    let Some((repository, head)) = moved_head(ws) else { return Ok(()) };
    if undo_workers_move(ws, &repository, &head)? {
        return Ok(());
    }
    ws.cache.snapshot_is_current = false;
    ownership::attribute_changes(ws, Period::Outside)?;
    let is_on_the_branch = head.branch == ws.known().history().branch;
    record_history(ws, after_users_move(&repository, ws.known().history().clone(), head))?;
    if is_on_the_branch { accept_committed_plan(ws, &repository) } else { Ok(()) }
}

/// Puts the branch back if it was moved from inside a worker's worktree. Returns whether it did.
fn undo_workers_move(
    ws: &Workspace,
    repository: &Repository,
    head: &Head,
) -> Result<bool, Problem> {
    let (Some(known), Some(commit)) = (&ws.known().history().head, &head.commit) else {
        return Ok(false);
    };
    let may_be_a_worker = ws.known().protected().is_some() && ws.context.has_workers;
    let only_the_commit_moved = known.branch == head.branch && known.commit != head.commit;
    if !may_be_a_worker || !only_the_commit_moved || repository.was_moved_here_to(commit) {
        return Ok(false);
    }
    // Git writes the reflog a moment after it moves the branch.
    std::thread::sleep(Duration::from_millis(200));
    if repository.was_moved_here_to(commit) || repository.head() != head.commit {
        return Ok(false);
    }
    repository.move_branch_to(known.commit.as_deref())?;
    ws.notice(format!(
        "the run's branch was moved to {commit:.10} from another worktree while workers ran, and \
         has been put back"
    ));
    Ok(true)
}

/// Lets the user's commit or reset change a protected plan, if that only adds or reopens stories.
fn accept_committed_plan(ws: &mut Workspace, repository: &Repository) -> Result<(), Problem> {
    if ws.known().protected().is_none() || !ws.context.start.stories {
        return Ok(());
    }
    let protected = protection::read_plan(ws)?;
    let (Ok(on_disk), Ok(plan)) =
        (ws.project.plan_files(protected.name(), &protected.1), protected.read())
    else {
        return Ok(());
    };
    let done: Vec<_> =
        plan.tasks.iter().filter(|task| task.done).map(|task| task.reference()).collect();
    let Ok(marked) = on_disk.marked(&done) else { return Ok(()) };
    let audit = stories::audit(&protected, Some(&marked));
    let is_committed = || {
        Ok::<_, Problem>(repository.uncommitted()?.iter().all(|file| file.path != protected.name()))
    };
    if on_disk != protected
        && audit.rejected.is_none()
        && audit.flagged.is_empty()
        && (marked == protected || is_committed()?)
    {
        protection::write_plan(ws, &on_disk)?;
    }
    Ok(())
}

/// Switches back to the run's branch if the user has checked out another since the start.
pub fn keep_to_the_branch(ws: &mut Workspace) -> Result<(), Problem> {
    observe_users_head(ws)?;
    let GitHistory { head, branch, .. } = ws.known().history().clone();
    let (Some(repository), Some(head)) = (ws.committing_checkout(), head) else { return Ok(()) };
    if head.branch == branch || head.operation.is_some() {
        return Ok(());
    }
    let Some(branch) = branch else { return require_the_branch(ws) };
    switch(&repository, &branch)?;
    ws.notice(format!("switched back to the run's branch, {branch}"));
    observe_users_head(ws)
}

/// Ralph must not commit, nor call the agent, in the middle of the user's merge or rebase.
pub fn require_no_users_operation(ws: &Workspace) -> Result<(), Problem> {
    let history = ws.known().history();
    match history.head.as_ref().and_then(|head| head.operation.as_ref()) {
        Some(command) if history.operation_is_users && ws.settings.commit => Err(Problem::setup(
            format!("a {command} of yours is half done here"),
            format!(
                "Finish it with `git {command} --continue`, or drop it with `git {command} --abort`"
            ),
        )),
        _ => Ok(()),
    }
}

/// The gates must judge the tree that will be committed to the run's branch.
pub fn require_the_branch(ws: &Workspace) -> Result<(), Problem> {
    require_no_users_operation(ws)?;
    let Some(repository) = ws.committing_checkout() else { return Ok(()) };
    let (present, wanted) = (repository.branch(), &ws.known().history().branch);
    if present == *wanted || repository.operation().is_some() {
        return Ok(());
    }
    let present = present.unwrap_or("no branch".to_owned());
    Err(match wanted {
        Some(branch) => Problem::setup(
            format!("{present} was checked out during the loop, and it lacks the work on {branch}"),
            format!("Switch back with `git switch {branch}`"),
        ),
        None => Problem::setup(
            format!("the run began on no branch, and {present} is now checked out"),
            "Start with --new to work there",
        ),
    })
}

/// After untrusted code has run, brings its work back to the run's branch, and that branch back to
/// the commits of finished tasks. A half-done merge or rebase is left for the agent to finish.
pub fn repair(ws: &mut Workspace) -> Result<(), Problem> {
    if let Some(worktree) = &ws.worktree {
        worktree.remove_stale_locks();
        return repair_in_worktree(ws);
    }
    let Some((repository, head)) = moved_head(ws) else { return Ok(()) };
    if !ws.settings.commit || head.operation.is_some() || head == Head::default() {
        return Ok(());
    }
    if ws.context.workers_are_busy {
        // While workers are busy, the user is as likely to have moved HEAD as a hook is.
        return observe_users_head(ws);
    }
    let history = ws.known().history();
    let last_on_branch = match &history.head {
        Some(known) if known.branch == history.branch && known.operation.is_none() => &known.commit,
        _ => &history.accepted,
    };
    if head.branch != history.branch {
        if last_on_branch.as_ref().is_some_and(|commit| !repository.contains(commit)) {
            return Ok(());
        }
        repository.return_to(history.branch.as_deref(), last_on_branch.as_deref())?;
        let [from, to] =
            [&head.branch, &history.branch].map(|branch| branch.as_deref().unwrap_or("no branch"));
        ws.notice(format!(
            "the agent went to {from}, and its work is brought back to {to}. If that was you, use \
             `ralph pause` first"
        ));
    }
    if let Some(finished) = history.finished.as_ref().filter(|commit| !repository.contains(commit))
    {
        let displaced = repository.head().unwrap_or_default();
        repository.restore_lost_commit(last_on_branch.as_ref().unwrap_or(finished))?;
        restore_ticks(ws)?;
        ws.notice(format!(
            "the agent took finished work off the branch, and it has been put back. If that was \
             you, use `ralph pause` first; the branch was at {displaced:.10}"
        ));
    }
    Ok(())
}

/// With a forge, turns the agent's own commits into uncommitted work, for Ralph to commit. No gate
/// has seen them one by one, and their messages could close issues or pass a story off as finished.
pub fn take_back_agents_commits(ws: &mut Workspace) -> Result<(), Problem> {
    let (Some(repository), Some(accepted)) = (ws.checkout(), ws.known().history().accepted.clone())
    else {
        return Ok(());
    };
    if !ws.settings.forge.is_on()
        || repository.head().as_ref() == Some(&accepted)
        || repository.operation().is_some()
    {
        return Ok(());
    }
    repository.move_branch_to(Some(&accepted))?;
    record_own_move(ws, false)
}

/// A worker's tree is squashed onto the branch, so a reset there would delete finished work.
fn repair_in_worktree(ws: &Workspace) -> Result<(), Problem> {
    let Some(repository) = &ws.repository else { return Ok(()) };
    let (head, base) = (repository.head(), ws.base());
    if head.as_ref() != Some(&base)
        && repository.operation().is_none()
        && !repository.contains(&base)
    {
        repository.return_to(None, head.as_deref())?;
        repository.restore_lost_commit(&base)?;
        ws.notice("the agent took finished work out of its worktree, and it has been put back");
    }
    Ok(())
}

/// Ticks on neighbouring lines of a checklist conflict in a merge, and a reset would stay unticked.
fn restore_ticks(ws: &Workspace) -> Result<(), Problem> {
    let known = ws.known().plan();
    let has_lost_ticks =
        ws.project.plan(&ws.settings).is_ok_and(|(_, plan)| plan.tally().done < known.tally.done);
    if let Some(bytes) = known.copy.as_ref().and_then(|copy| ws.store.copies().get(copy))
        && let Some(name) = plan_file_names(ws).first()
        && has_lost_ticks
        && !ws.context.start.stories
    {
        files::update(&ws.project.root.join(name), &bytes)?;
    }
    Ok(())
}

/// Records where untrusted code left HEAD, and what it committed that must not be pushed.
pub fn record_agents_move(ws: &mut Workspace) -> Result<(), Problem> {
    let Some((repository, head)) = moved_head(ws) else { return Ok(()) };
    let mut history = ws.known().history().clone();
    let known = history.head.take().unwrap_or_default();
    if head.commit.is_some() && head.commit != known.commit {
        let withheld = withheld_since(ws, &repository, known.commit.as_deref())?;
        if let Some(files) = name_files(withheld.iter().filter(|file| !file.is_users_edit)) {
            ws.notice_once(format!(
                "the agent committed {files}. Ralph will not push a commit with a file that git \
                 ignored or that has a secret's name. Take the file out of the history, or allow \
                 it in commit_allowed_files"
            ));
        }
        history.withheld.retain(|earlier| !withheld.contains(earlier));
        history.withheld.extend(withheld);
    }
    history.operation_is_users &= head.operation == known.operation;
    if !ws.settings.commit {
        history.accepted.clone_from(&head.commit);
        history.finished = None;
    }
    record_history(ws, GitHistory { head: Some(head), ..history })
}

fn withheld_since(
    ws: &Workspace,
    repository: &Repository,
    earlier: Option<&str>,
) -> Result<Vec<Withheld>, Problem> {
    let (mut withheld, mut ignored) = (Vec::new(), 0);
    for file in repository.files_committed_since(earlier)? {
        let exclusion =
            if file.is_new { ws.ignored.exclusions.of_new_file(&file.path) } else { None };
        ignored += usize::from(exclusion == Some(Exclusion::IgnoredAtStart));
        let is_withheld = match exclusion {
            Some(Exclusion::Secret) => true,
            Some(Exclusion::Copy) => false,
            Some(Exclusion::IgnoredAtStart) => ignored <= MAX_IGNORED_WITHHELD,
            None => {
                ws.known().edits().files.get(&file.path).is_some_and(Edit::is_users_and_uncommitted)
                    && FileRoles::of(ws).is_work(&file.path)
            }
        };
        if is_withheld {
            let is_users_edit = exclusion.is_none();
            withheld.push(Withheld { commit: file.commit, path: file.path, is_users_edit });
        }
    }
    Ok(withheld)
}

/// Lists the files for a message. `None` if there are none.
pub fn name_files<'a>(files: impl Iterator<Item = &'a Withheld>) -> Option<String> {
    let paths: std::collections::BTreeSet<_> = files.map(|file| &file.path).collect();
    (!paths.is_empty()).then(|| text::list(paths, 20))
}

/// Records HEAD after Ralph itself has moved it. `is_finished` says that it holds checked work.
pub fn record_own_move(ws: &mut Workspace, is_finished: bool) -> Result<(), Problem> {
    let Some(repository) = ws.checkout() else { return Ok(()) };
    let (head, history) = (repository.head_state(), ws.known().history().clone());
    let finished = if is_finished { head.commit.clone() } else { history.finished };
    let accepted = head.commit.clone();
    record_history(ws, GitHistory { accepted, head: Some(head), finished, ..history })
}

/// Records that Ralph has advanced the branch to a worker's commit.
pub fn record_landing(ws: &mut Workspace, commit: &str) -> Result<(), Problem> {
    let (history, commit) = (ws.known().history().clone(), Some(commit.to_owned()));
    let head =
        Some(Head { commit: commit.clone(), branch: history.branch.clone(), operation: None });
    record_history(ws, GitHistory { head, accepted: commit.clone(), finished: commit, ..history })
}

fn after_users_move(repository: &Repository, mut history: GitHistory, head: Head) -> GitHistory {
    if head.operation.as_ref() != history.head.as_ref().and_then(|known| known.operation.as_ref()) {
        history.operation_is_users = head.operation.is_some();
    }
    if head.branch == history.branch {
        history.accepted.clone_from(&head.commit);
        // What the user has taken off the branch is no longer Ralph's to keep there.
        let both = history.finished.as_ref().zip(head.commit.as_ref());
        history.finished = both.and_then(|(finished, tip)| repository.merge_base(finished, tip));
    }
    GitHistory { head: Some(head), ..history }
}
