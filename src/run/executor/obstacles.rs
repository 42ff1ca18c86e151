//! What the agent's work can hold that no commit can. Each of these is a failure of the task, and
//! goes back to the agent as a red gate.

use super::workspace::Workspace;
use crate::engine::Phase;
use crate::host::git::{Repository, names};
use crate::model::problem::Problem;
use crate::model::text;

/// Returns the first obstacle, in words for the agent.
pub fn find(ws: &Workspace) -> Result<Option<String>, Problem> {
    let commits = ws.settings.commit || ws.worktree.is_some();
    let Some(repository) = &ws.repository else { return Ok(None) };
    if let Some(command) = repository.operation()
        && (commits || ws.settings.push)
        && !ws.known().history().operation_is_users
    {
        return Ok(Some(format!(
            "error: a {command} is half done, and Ralph does not conclude it. Resolve the \
             conflicts and run `git {command} --continue`, or run `git {command} --abort`"
        )));
    }
    // A worker's tree was looked at before it passed, and a clean merge brings no obstacle.
    let has_passed = matches!(ws.lane.phase(), Phase::Passed(_));
    let holds_no_work = ws.context.start.stories && ws.lane.assignment().is_none();
    if !commits || has_passed || holds_no_work {
        return Ok(None);
    }
    let clashing =
        ws.worktree.as_ref().map(|worktree| worktree.clashing(&ws.base(), &ws.copied_files()));
    let obstacles = [
        (repository.unmerged()?, "conflicts are not resolved in", ""),
        (files_with_conflict_markers(ws), "conflict markers are left in", ""),
        (
            ws.known().edits().unreadable_by_agent().cloned().collect(),
            "git cannot read",
            ". Make them readable, remove them or have git ignore them",
        ),
        (
            agents_repositories(ws, repository)?,
            "a commit cannot hold the files of the inner git repository",
            ". Remove its .git and `git rm --cached` any link to it, or leave a submodule as it was",
        ),
        (
            clashing.transpose()?.unwrap_or_default(),
            "these would overwrite files of the user's that git ignores:",
            ". Keep them ignored",
        ),
    ];
    let first = obstacles.into_iter().find(|(paths, ..)| !paths.is_empty());
    Ok(first.map(|(paths, what, fix)| format!("error: {what} {}{fix}", text::list(paths, 50))))
}

/// Returns the inner repositories that the agent made or changed.
pub fn agents_repositories(
    ws: &Workspace,
    repository: &Repository,
) -> Result<Vec<String>, Problem> {
    if let Some(worktree) = &ws.worktree {
        return Ok(worktree.nested(&ws.base())?);
    }
    if !ws.snapshots.by_git().is_some_and(|git| git.has_inner_repositories()) {
        return Ok(Vec::new());
    }
    let mut found = repository.changed_repositories(ws.known().history().accepted.as_deref())?;
    found.retain(|path| !ws.known().edits().has_any_in(path) && !ws.ignored.excludes(path));
    Ok(found)
}

/// Looks only at the files in which Ralph's own merge had a conflict.
fn files_with_conflict_markers(ws: &Workspace) -> Vec<String> {
    let has_marker = |name: &&String| {
        let contents =
            std::fs::read(ws.project.root.join(names::to_path(name))).unwrap_or_default();
        let mut lines = contents.split(|&byte| byte == b'\n');
        lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
    };
    let conflicts = ws.lane.assignment().and_then(|assignment| assignment.rebased.as_ref());
    conflicts.into_iter().flatten().filter(has_marker).cloned().collect()
}
