//! Sets unfinished work aside on a git ref, and leaves what is the user's in place.

use super::file_roles::{FileRoles, plan_file_names};
use super::workspace::Workspace;
use super::{disputes, head, landing, measure, obstacles, ownership};
use crate::engine::edits::{Edit, EditsUpdate};
use crate::engine::{LaneState, Phase, Release, UnacceptedWork};
use crate::host::files::{self, Context};
use crate::host::git::{Parking, Repository, keep_on_ref, names};
use crate::model::analysis::progress::Version;
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

/// Where a story's unfinished work goes.
struct Destination {
    ref_name: String,
    message: String,
    /// The commit that the story began on.
    base: Option<String>,
}

/// Runs in the checkout, for its own story or a worker's. Returns the ref that holds the work, if
/// there was any. Safe to repeat.
pub fn park(
    ws: &mut Workspace,
    lane: &LaneState,
    why: &Release,
) -> Result<Option<String>, Problem> {
    if let Release::RedAfterReview { tree, head } = why {
        return take_back_fixes(ws, tree, head);
    }
    let assignment = lane.assignment().cloned().unwrap_or_default();
    let (ids, checks) = (assignment.ids(), lane.checks());
    // The work that waits for an answer, and whether it is all the unaccepted work that there is.
    let waiting = match (why, checks.dispute(), checks.question()) {
        (Release::Disputed, Some(dispute), _) => Some((&dispute.work, true)),
        (Release::Asked, _, Some(question)) => Some((&question.work, !question.leaves_other_work)),
        _ => None,
    };
    let to = match waiting {
        Some((work, _)) if lane.assignment().is_none() => Destination {
            ref_name: format!("refs/ralph/parked/question-{:.12}", work.after.0),
            message: "chore: Set work aside until a question is answered".to_owned(),
            base: ws.known().history().accepted.clone(),
        },
        _ => Destination {
            ref_name: format!("refs/ralph/parked/{}-{}", text::slug(&ids), assignment.since.0),
            message: format!("chore: [{ids}] Set unfinished work aside"),
            base: assignment.base,
        },
    };
    match (ws.repository.clone(), waiting) {
        _ if !lane.id().is_checkout() => park_worker(ws, lane, &to)?,
        (_, Some((work, is_all))) if !is_all || !ws.settings.commit => park_files(ws, work, &to)?,
        // The user may have finished the story by hand, on top of the agent's work.
        _ if *why == Release::Withdrawn && !crate::model::forge::is_the_plan(&ws.settings) => {
            ownership::review_edits(ws, true)?
        }
        (Some(repository), _) => park_in_checkout(ws, &repository, &to)?,
        (None, _) => {
            ws.notice_once("without git, the changes of a parked story stay among the files")
        }
    }
    let is_kept = ws.repository.as_ref().is_some_and(|repository| repository.has_ref(&to.ref_name));
    Ok(is_kept.then_some(to.ref_name))
}

/// Sets aside what was done since the round after a review began, on this tree and commit.
fn take_back_fixes(
    ws: &mut Workspace,
    before: &ContentId,
    head: &Option<String>,
) -> Result<Option<String>, Problem> {
    let to = Destination {
        ref_name: format!("refs/ralph/parked/review-{:.12}", ws.latest_snapshot().0),
        message: "chore: Take back the fixes after a review".to_owned(),
        base: head.clone(),
    };
    match ws.committing_checkout() {
        Some(repository) => park_in_checkout(ws, &repository, &to)?,
        None => {
            let after = ws.latest_snapshot();
            let changes = measure::work_changes(ws, before, &after).unwrap_or_default();
            let mut files: Vec<_> = changes.into_iter().map(|change| change.path).collect();
            files.retain(|path| {
                !matches!(ws.known().edits().files.get(path), Some(Edit::Alone { .. }))
            });
            park_files(ws, &UnacceptedWork { before: before.clone(), after, files }, &to)?;
            if ws.repository.as_ref().is_some_and(|repository| repository.head() != *head) {
                ws.notice("the agent had committed those fixes. They are out of the files, and that change is yours to commit");
            }
        }
    }
    let is_kept = ws.repository.as_ref().is_some_and(|repository| repository.has_ref(&to.ref_name));
    Ok(is_kept.then_some(to.ref_name))
}

/// Parks only these files, since other work that is uncommitted too must stay.
fn park_files(ws: &mut Workspace, work: &UnacceptedWork, to: &Destination) -> Result<(), Problem> {
    if work.files.is_empty() {
        return Ok(());
    }
    if let Some(repository) = ws.repository.as_ref().filter(|it| !it.has_ref(&to.ref_name))
        && let Err(error) = keep_on_ref(repository, &work.files, &to.ref_name, &to.message)
    {
        ws.notice(format!("{error}. The parked work is in the loop's checkpoint"));
    }
    disputes::take_out(ws, work)
}

fn park_worker(ws: &mut Workspace, worker: &LaneState, to: &Destination) -> Result<(), Problem> {
    let worktree = ws.setup.worktree_of(worker.id())?;
    if let Some(base) = &to.base
        && worktree.exists()
        && !ws.setup.main_repository()?.has_ref(&to.ref_name)
    {
        worktree.remove_stale_locks();
        landing::rescue_uncommitted(ws, worker.id(), Some(base))?;
        let saved = if let Phase::Merging(_, saved) = worker.phase() {
            saved.clone()
        } else {
            worktree.stage(base, &landing::shared_names(ws)?, &ws.ignored.exclusions)?;
            worktree.save(base, &to.message)?
        };
        worktree.keep(base, &saved, &to.ref_name)?;
    }
    landing::remove_worktree(ws, worker.id())
}

fn park_in_checkout(
    ws: &mut Workspace,
    repository: &Repository,
    to: &Destination,
) -> Result<(), Problem> {
    head::require_no_users_operation(ws)?;
    let history = ws.known().history().clone();
    let accepted = history.accepted.as_deref();
    if repository.operation().is_some() {
        repository.quit_operation()?;
        repository.return_to(history.branch.as_deref(), accepted)?;
        head::repair(ws)?;
    }
    let (edits, roles, plan_files) = (ws.known().edits(), FileRoles::of(ws), plan_file_names(ws));
    let mut left_behind: Vec<_> = edits.unreadable_by_agent().cloned().collect();
    for path in obstacles::agents_repositories(ws, repository)? {
        match repository.set_repository_aside(&path, accepted, &to.ref_name) {
            Ok(place) => ws.notice(format!("what the agent did in {path} is now {place}")),
            Err(error) => {
                ws.notice(error.to_string());
                left_behind.push(path);
            }
        }
    }
    let is_shared = |path: &str| {
        edits.files.get(path) == Some(&Edit::AfterAgent)
            || ws.known().legacy_user_edits().contains(path)
    };
    let committed = edits.files.iter().filter(|(_, edit)| **edit == Edit::Committed);
    let committed: Vec<_> = committed.map(|(path, _)| path.clone()).collect();
    let parking = Parking {
        base: to.base.as_deref(),
        users_commits: (&committed, accepted),
        ref_name: &to.ref_name,
        message: &to.message,
        stays_on_disk: &|path, is_new| {
            edits.files.get(path).is_some_and(|edit| *edit != Edit::Committed)
                || is_shared(path)
                || !roles.is_work(path)
                || edits.unreadable.contains(path)
                || (is_new && ws.ignored.excludes(path))
        },
        stays_committed: &|path| {
            is_shared(path) || (!roles.is_work(path) && !plan_files.iter().any(|name| name == path))
        },
        plan_files: &plan_files,
    };
    parking.carry_out(repository)?;
    restore_others_versions(ws, &roles)?;
    head::record_own_move(ws, false)?;

    // What is left behind must not pass for the next story's work.
    let files = left_behind.iter().map(|path| (path.clone(), Some(Edit::UNKNOWN))).collect();
    let (tree, unreadable) = (ws.snapshots.take()?, ws.snapshots.unreadable());
    ownership::record_edits(ws, EditsUpdate { tree, files, unreadable })?;
    if !left_behind.is_empty() {
        let paths = text::list(left_behind, 8);
        ws.notice(format!(
            "{paths} could not be set aside with the story, and stays where it is, uncommitted"
        ));
    }
    measure::record_tree(ws, None)?;
    ownership::review_edits(ws, true)
}

/// Where the agent changed a file that held someone else's change, leaves only that change. The
/// agent's version is in the loop's checkpoint.
fn restore_others_versions(ws: &Workspace, roles: &FileRoles) -> Result<(), Problem> {
    const FILE_TYPE: u32 = 0o170000;
    const REGULAR_FILE: u32 = 0o100000;
    let Some(checkpoints) = ws.snapshots.by_git() else { return Ok(()) };
    for (name, edit) in ws.known().edits().files.iter().filter(|(name, _)| roles.is_work(name)) {
        let path = ws.project.root.join(names::to_path(name));
        let Edit::ThenByAgent { version, .. } = edit else { continue };
        if path.exists() && !path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            continue;
        }
        match version {
            Some(Version { id, mode }) if mode & FILE_TYPE == REGULAR_FILE => {
                // If that version's checkpoint has been pruned, the file stays as it is.
                if let Ok(contents) = checkpoints.checked_out(id, name) {
                    files::update(&path, &contents)?;
                }
            }
            None if path.exists() => std::fs::remove_file(&path).to("remove", &path)?,
            _ => {}
        }
    }
    Ok(())
}
