//! Chooses what goes into Ralph's commit: the agent's work, and nothing of the user's.

use std::collections::HashSet;

use super::file_roles::{FileRoles, marked_file_names};
use super::workspace::Workspace;
use crate::engine::edits::{Author, Edit};
use crate::host::git::{Exclusion, PreparedCommit, Repository, Uncommitted, Worktree};
use crate::model::analysis::progress::Version;
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

/// What becomes of one uncommitted file in the user's checkout.
enum Choice {
    Whole,
    /// Only the agent's change, which gives the file this mode and these contents.
    AgentsPart(u32, Vec<u8>),
    Excluded,
    NotTheAgents(Author),
    /// The file holds the user's change and the agent's, and they cannot be told apart.
    Inseparable,
}

/// Stages the agent's work. Also returns the files that are left out, in whole or in part.
pub fn prepare_commit(
    ws: &Workspace,
    repository: &Repository,
    message: &str,
) -> Result<(PreparedCommit, HashSet<String>), Problem> {
    if let Some(worktree) = &ws.worktree {
        let left_out = stage_worktree(ws, worktree, &marked_file_names(ws))?;
        let prepared = PreparedCommit::new(repository, None, message)?;
        return Ok((prepared, left_out.into_iter().collect()));
    }
    let (mut whole, mut parts, mut excluded) = (Vec::new(), Vec::new(), Vec::new());
    let (mut users, mut unknown, mut inseparable) = (Vec::new(), Vec::new(), Vec::new());
    let copies = &ws.ignored.exclusions.copies;
    for file in repository.uncommitted()?.into_iter().filter(|file| !copies.contains(&file.path)) {
        match choose(ws, repository, &file)? {
            Choice::Whole => whole.push(file),
            Choice::AgentsPart(mode, contents) => parts.push((file.path, mode, contents)),
            Choice::Excluded => excluded.push(file.path),
            Choice::NotTheAgents(Author::User) => users.push(file.path),
            Choice::NotTheAgents(Author::Unknown) => unknown.push(file.path),
            Choice::Inseparable => inseparable.push(file.path),
        }
    }
    if !inseparable.is_empty() {
        let paths = text::list(inseparable, 8);
        return Err(Problem::setup(
            format!(
                "your uncommitted changes to {paths} cannot be told from the agent's, and Ralph commits nothing of yours"
            ),
            "Commit that yourself; the next start commits the rest",
        ));
    }
    repository.stage(&whole)?;
    repository.unstage(&excluded)?;
    let mut chosen: HashSet<_> = whole.into_iter().map(|file| file.path).collect();
    // If the agent has committed one of the copies, this commit takes it off the branch again.
    repository.untrack(copies)?;
    chosen.extend(copies.iter().cloned());
    for (path, mode, contents) in parts {
        repository.stage_contents(&path, mode, &contents)?;
        chosen.insert(path.clone());
        users.push(path);
    }
    mention_excluded(ws, &excluded);
    for (paths, why) in
        [(&users, "are yours"), (&unknown, "were not made in a call, and may be yours")]
    {
        if !paths.is_empty() {
            let paths = text::list(paths, 8);
            ws.notice_once(format!("the changes to {paths} {why}, so they stay uncommitted. The gates ran with them in place"));
        }
    }
    let prepared = PreparedCommit::new(repository, Some(&chosen), message)?;
    Ok((prepared, [excluded, users, unknown].concat().into_iter().chain(copies.clone()).collect()))
}

/// Stages a worker's work, and returns the files that are left out: what gates created, and the
/// copies of the checkout's files other than those in `included`.
pub fn stage_worktree(
    ws: &Workspace,
    worktree: &Worktree,
    included: &[String],
) -> Result<Vec<String>, Problem> {
    let mut left_out = ws.copied_files();
    left_out.retain(|name| !included.contains(name));
    let by_gates =
        ws.known().edits().files.iter().filter(|(_, edit)| matches!(edit, Edit::Alone { .. }));
    left_out.extend(by_gates.map(|(path, _)| path.clone()));
    mention_excluded(ws, &worktree.stage(&ws.base(), &left_out, &ws.ignored.exclusions)?);
    Ok(left_out)
}

/// Whether the checkout holds uncommitted work of the agent's, other than plans and notes.
pub fn has_uncommitted_work(ws: &Workspace) -> Result<bool, Problem> {
    let Some(repository) = ws.checkout() else { return Ok(false) };
    let roles = FileRoles::of(ws);
    for file in repository.uncommitted()?.iter().filter(|file| roles.is_work(&file.path)) {
        if !matches!(choose(ws, &repository, file)?, Choice::Excluded | Choice::NotTheAgents(_)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn choose(ws: &Workspace, repository: &Repository, file: &Uncommitted) -> Result<Choice, Problem> {
    let path = &file.path;
    let choice = match ws.known().edits().files.get(path) {
        _ if file.is_new && ws.ignored.excludes(path) => Choice::Excluded,
        _ if file.is_repository => Choice::NotTheAgents(Author::Unknown),
        None if ws.known().legacy_user_edits().contains(path) => Choice::Inseparable,
        None | Some(Edit::Committed) => Choice::Whole,
        Some(Edit::Alone { author, .. }) => Choice::NotTheAgents(*author),
        Some(Edit::AfterAgent) => Choice::Inseparable,
        Some(Edit::ThenByAgent { author, version }) => {
            match (agents_part(ws, repository, path, version.as_ref())?, author) {
                (Some(part), _) => part,
                // Most likely a gate wrote the file, and the agent has built on that.
                (None, Author::Unknown) => Choice::Whole,
                (None, Author::User) => Choice::Inseparable,
            }
        }
    };
    // Notes and settings are not worth stopping for.
    if matches!(choice, Choice::Inseparable) && !FileRoles::of(ws).is_work(path) {
        return Ok(Choice::NotTheAgents(Author::User));
    }
    Ok(choice)
}

/// Applies the changes that were made to a file since it was `theirs` to its committed version.
/// Returns `None` if they do not apply there.
fn agents_part(
    ws: &Workspace,
    repository: &Repository,
    path: &str,
    theirs: Option<&Version>,
) -> Result<Option<Choice>, Problem> {
    let (Some(git), Some(tree), Some(head)) =
        (ws.snapshots.by_git(), &ws.known().edits().tree, repository.head())
    else {
        return Ok(None);
    };
    let versions =
        [theirs.cloned(), git.version_in(tree, path)?, git.version_in(&ContentId(head), path)?];
    let [Some(theirs), Some(present), Some(committed)] = &versions else { return Ok(None) };
    let Some(merged) = git.merge(theirs, present, committed)? else { return Ok(None) };
    Ok(git.contents(&merged.id, u64::MAX).map(|contents| Choice::AgentsPart(merged.mode, contents)))
}

fn mention_excluded(ws: &Workspace, paths: &[String]) {
    let is_secret =
        |path: &&String| ws.ignored.exclusions.of_new_file(path) == Some(Exclusion::Secret);
    let (secret, ignored): (Vec<_>, Vec<_>) = paths
        .iter()
        .filter(|path| !ws.ignored.exclusions.copies.contains(*path))
        .partition(is_secret);
    for (paths, why) in [(secret, "the name is a secret's"), (ignored, "git ignored it at a start")]
    {
        if !paths.is_empty() {
            ws.notice_once(format!(
                "left out of Ralph's commits, because {why}: {}. To commit such a file, add it to \
                 commit_allowed_files",
                text::list(paths, 50)
            ));
        }
    }
}
