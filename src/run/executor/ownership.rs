//! Finds out who changed each file in a workspace, from when the file changed.
//!
//! A change during a call is the agent's. A change during gates or hooks is the task's if the file
//! held the agent's work, and may be the user's otherwise. Any other change is the user's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::file_roles::{FileRoles, plan_file_names};
use super::workspace::Workspace;
use crate::engine::Event;
use crate::engine::edits::{self, Author, ChangedFile, Edit, EditsUpdate};
use crate::host::git::Repository;
use crate::model::analysis::progress::{Change, Version};
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

/// What was running in the workspace while files changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Period {
    /// No agent, gate or hook.
    Outside,
    /// Gates or hooks.
    Checks,
}

/// Takes a snapshot, records who changed each file since the last one, and returns those changes.
/// Call this before a new position of HEAD is recorded.
pub fn attribute_changes(ws: &mut Workspace, period: Period) -> Result<Vec<Change>, Problem> {
    let tree = ws.snapshots.take()?;
    let last = ws.known().edits().tree.clone();
    let changes = last.as_ref().and_then(|last| ws.snapshots.changes(last, &tree));
    let changed = match (ws.checkout(), last.zip(changes.as_ref())) {
        (Some(repository), Some((last, changes))) => {
            changed_files(ws, &repository, &last, &tree, changes, period)?
        }
        (Some(repository), None) => uncommitted_files(ws, &repository, &tree)?,
        (None, _) => Vec::new(),
    };
    let mut files = edits_for(ws, &changed, period);
    if ws.worktree.is_some() && period == Period::Checks {
        // A worktree holds nothing of the user's, but what gates create is not the agent's either.
        for Change { path, old, new, .. } in changes.iter().flatten() {
            if old.is_none() && !edits::is_lock_file(path) && FileRoles::of(ws).is_work(path) {
                let edit = Edit::Alone { author: Author::Unknown, version: new.clone() };
                files.insert(path.clone(), Some(edit));
            }
        }
    }
    let unreadable = ws.snapshots.unreadable();
    for path in unreadable.difference(&ws.known().edits().unreadable) {
        files.insert(path.clone(), Some(Edit::UNKNOWN));
    }
    let changes = changes.unwrap_or_default();
    if period == Period::Outside {
        record_users_files(ws, &changes)?;
    }
    record_edits(ws, EditsUpdate { tree, files, unreadable })?;
    Ok(changes)
}

/// Has the baseline take in these changes, other than those that workers' commits have brought.
pub fn record_users_files(ws: &mut Workspace, changes: &[Change]) -> Result<(), Problem> {
    let landed = std::mem::take(&mut ws.cache.landed_files);
    if changes.is_empty() || ws.worktree.is_some() || ws.lane.checks().baseline().is_none() {
        return Ok(());
    }
    let roles = FileRoles::of(ws);
    let mut files: BTreeMap<_, _> =
        changes.iter().map(|it| (it.path.clone(), it.old.clone())).collect();
    files.retain(|path, _| roles.is_work(path) && !landed.contains(path));
    if files.is_empty() { Ok(()) } else { ws.record(Event::UserChanged(files)) }
}

/// Records which of other people's files a call has changed. `tree` is as the call left it.
pub fn attribute_call(ws: &mut Workspace, tree: &ContentId) -> Result<(), Problem> {
    let (edits, mut files) = (ws.lane.workspace().edits(), BTreeMap::new());
    if let Some(last) = &edits.tree
        && !edits.files.is_empty()
    {
        for Change { path, new, .. } in ws.snapshots.changes(last, tree).unwrap_or_default() {
            files.insert(path.clone(), edits.after_agents_change(&path, new.as_ref()));
        }
    }
    let unreadable = ws.snapshots.unreadable();
    if files.is_empty() && unreadable == edits.unreadable {
        return Ok(());
    }
    record_edits(ws, EditsUpdate { tree: tree.clone(), files, unreadable })
}

/// Forgets the files that are no longer uncommitted. If `work_is_gone`, the agent's work has been
/// committed or parked, so all that is left in a file that someone else changed is theirs.
pub fn review_edits(ws: &mut Workspace, work_is_gone: bool) -> Result<(), Problem> {
    let edits = ws.known().edits().clone();
    let Some((repository, tree)) = ws.checkout().zip(edits.tree) else { return Ok(()) };
    if edits.files.is_empty() {
        return Ok(());
    }
    let mut uncommitted = HashMap::new();
    for file in uncommitted_files(ws, &repository, &tree)? {
        uncommitted.insert(file.path.trim_end_matches('/').to_owned(), file.version);
    }
    let mut files = BTreeMap::new();
    for (path, edit) in &edits.files {
        let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        let remains = uncommitted.contains_key(path)
            || edits.unreadable.contains(path)
            || folders.any(|folder| uncommitted.contains_key(folder));
        let agent_committed_it =
            ws.known().history().withheld.iter().any(|file| file.path == *path);
        if remains && work_is_gone {
            let version = uncommitted.get(path).cloned().flatten();
            files.insert(path.clone(), Some(Edit::Alone { author: edit.author(), version }));
        } else if matches!(edit, Edit::ThenByAgent { author: Author::User, .. })
            && work_is_gone
            && !agent_committed_it
        {
            // The record stays, so that the change is still the user's if the agent brings it back.
            ws.notice_once(format!(
                "your uncommitted change to {path} was removed during a call. Look in `git stash \
                 list`, or in `ralph diff` for that loop"
            ));
        } else if !remains {
            files.insert(path.clone(), None);
        }
    }
    record_edits(ws, EditsUpdate { tree, files, unreadable: edits.unreadable })
}

/// Records what differs from what is known, if anything does.
pub fn record_edits(ws: &mut Workspace, mut update: EditsUpdate) -> Result<(), Problem> {
    let known = ws.known().edits();
    update.files.retain(|path, edit| known.files.get(path) != edit.as_ref());
    if update.files.is_empty()
        && update.unreadable == known.unreadable
        && known.tree.as_ref() == Some(&update.tree)
    {
        return Ok(());
    }
    let shared = update.files.iter().filter(|(_, edit)| **edit == Some(Edit::AfterAgent));
    let shared =
        text::list(shared.map(|(path, _)| path).filter(|path| FileRoles::of(ws).is_work(path)), 5);
    if ws.settings.commit && !shared.is_empty() {
        ws.notice_once(format!(
            "you changed {shared}, on top of work of the agent's that is not committed yet. Ralph \
             commits nothing of yours, so commit that yourself; otherwise the run stops at its \
             next commit"
        ));
    }
    ws.record(Event::EditsSeen(update))
}

fn edits_for(
    ws: &Workspace,
    changed: &[ChangedFile],
    period: Period,
) -> BTreeMap<String, Option<Edit>> {
    let mut files = BTreeMap::new();
    if changed.is_empty() {
        return files;
    }
    let (roles, plan_files, story_files) =
        (FileRoles::of(ws), plan_file_names(ws), ws.story_files());
    let (edits, is_before_the_run) = (ws.known().edits(), ws.known().tree().is_none());
    for file @ ChangedFile { path, .. } in changed {
        // Ralph commits the plan and its records whoever changed them. The prompt and the settings
        // that a run begins with go into its first commit, and in its own worktree later edits do too.
        let is_record = plan_files.contains(path)
            || story_files.as_ref().is_some_and(|files| files.is_record(path));
        let is_merged_in = is_before_the_run || ws.setup.run_worktree.is_some();
        if is_record || (is_merged_in && !roles.is_work(path)) {
            continue;
        }
        let edit = match period {
            Period::Checks => edits.after_checks(file),
            Period::Outside if is_before_the_run => Some(edits.after_change_between_runs(file)),
            Period::Outside => Some(edits.after_users_change(file)),
        };
        // Only the parking of a story needs to know what the user has committed.
        let is_needless = edit == Some(Edit::Committed) && ws.lane.assignment().is_none();
        files.insert(path.clone(), if is_needless { None } else { edit });
    }
    files
}

/// Describes the files that differ between two snapshots, and those that the user has committed.
fn changed_files(
    ws: &mut Workspace,
    repository: &Repository,
    last: &ContentId,
    tree: &ContentId,
    changes: &[Change],
    period: Period,
) -> Result<Vec<ChangedFile>, Problem> {
    let head = repository.head();
    let earlier_head =
        ws.known().history().head.as_ref().map_or(head.clone(), |known| known.commit.clone());
    let mut paths: BTreeSet<_> = changes.iter().map(|change| change.path.clone()).collect();
    if period == Period::Outside && earlier_head != head {
        let [from, to] =
            [&earlier_head, &head].map(|commit| repository.commit_or_empty(commit.as_deref()));
        // Git may have cleared the earlier commit out since.
        paths.extend(repository.changed(&from?, &to?).unwrap_or_default());
    }
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut before = HashMap::new();
    if !ws.context.has_workers {
        before = differences(ws, repository, earlier_head.as_deref(), last)?;
    }
    let now = differences(ws, repository, head.as_deref(), tree)?;
    let describe = |path: String| ChangedFile {
        version: now.get(&path).cloned().flatten(),
        was_uncommitted: before.contains_key(&path),
        is_uncommitted: now.contains_key(&path),
        path,
    };
    Ok(paths.into_iter().map(describe).collect())
}

/// Describes all that is uncommitted, with each changed inner repository as one entry.
fn uncommitted_files(
    ws: &mut Workspace,
    repository: &Repository,
    tree: &ContentId,
) -> Result<Vec<ChangedFile>, Problem> {
    let head = repository.head();
    let mut paths: Vec<_> = repository.uncommitted()?.into_iter().map(|file| file.path).collect();
    if ws.snapshots.by_git().is_some_and(|git| git.has_inner_repositories()) {
        paths.extend(repository.changed_repositories(head.as_deref())?);
    }
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let versions = differences(ws, repository, head.as_deref(), tree)?;
    let describe = |path: String| {
        let version = versions.get(&path).cloned().flatten();
        ChangedFile { path, version, was_uncommitted: false, is_uncommitted: true }
    };
    Ok(paths.into_iter().map(describe).collect())
}

/// Returns the files in which a snapshot differs from a commit, each as the snapshot has it.
fn differences(
    ws: &mut Workspace,
    repository: &Repository,
    commit: Option<&str>,
    tree: &ContentId,
) -> Result<HashMap<String, Option<Version>>, Problem> {
    let commit = ContentId(repository.commit_or_empty(commit)?);
    let changes = ws.snapshots.changes(&commit, tree).unwrap_or_default();
    Ok(changes.into_iter().map(|change| (change.path, change.new)).collect())
}
