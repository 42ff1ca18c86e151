//! What the agent's work can hold that no commit can. Each goes back to the agent as a red gate.

use super::Runner;
use crate::engine::Stage;
use crate::host::git::{Repository, names};
use crate::model::problem::Problem;
use crate::model::text;

impl Runner<'_> {
    /// The first obstacle, in words for the agent.
    pub(super) fn obstacle(&self) -> Result<Option<String>, Problem> {
        let Some(repository) = &self.repository else { return Ok(None) };
        let commits = self.settings.commit || self.post.is_some();
        if !commits && !self.settings.push {
            return Ok(None);
        }
        let history = &self.state().carried.history;
        if let Some(command) = repository.operation().filter(|_| !history.operation_is_users) {
            return Ok(Some(format!(
                "error: a {command} is half done, and Ralph does not conclude it. Resolve the \
                 conflicts and run `git {command} --continue`, or run `git {command} --abort`"
            )));
        }
        // A worker's tree was looked at before it passed, and a clean merge brings none of these.
        let has_passed =
            self.state().assignment().is_some_and(|it| matches!(it.stage, Stage::Passed(_)));
        // The checkout holds no work of the agent's before the first call, or beside workers.
        let has_no_work = self.state().picks() && self.state().assignment().is_none();
        if !commits || has_passed || has_no_work {
            return Ok(None);
        }
        let unreadable = self.state().carried.edits.unreadable_by_agent().cloned().collect();
        let faults = [
            (repository.unmerged()?, "conflicts are not resolved in"),
            (self.files_with_conflict_markers(), "conflict markers are left in"),
            (
                unreadable,
                "git cannot read these. Make them readable, remove them or have git ignore them:",
            ),
            (
                self.agents_repositories(repository)?,
                "a commit cannot hold the files of a git repository inside this one. Remove its \
                 .git and `git rm --cached` any link to it, or leave a submodule as it was:",
            ),
            (
                self.clashing_files()?,
                "these would overwrite files of the user's that git ignores. Keep them ignored:",
            ),
        ];
        let fault = faults.into_iter().find(|(paths, _)| !paths.is_empty());
        Ok(fault.map(|(paths, what)| format!("error: {what} {}", text::list(paths, 50))))
    }

    /// The inner repositories that the agent made or changed.
    pub(super) fn agents_repositories(
        &self,
        repository: &Repository,
    ) -> Result<Vec<String>, Problem> {
        let carried = &self.state().carried;
        if let Some(post) = &self.post {
            return Ok(post.worktree.nested(self.base())?);
        }
        if !self.snapshots.by_git().is_some_and(|git| git.has_inner_repositories()) {
            return Ok(Vec::new());
        }
        let mut found = repository.changed_repositories(carried.history.accepted.as_deref())?;
        found.retain(|path| {
            !carried.edits.has_any_in(path) && self.ignored.exclusions.of_new_file(path).is_none()
        });
        Ok(found)
    }

    fn base(&self) -> &str {
        self.state().assignment().and_then(|it| it.base.as_deref()).unwrap_or("HEAD")
    }

    /// Of the files in which Ralph's own merge had a conflict.
    fn files_with_conflict_markers(&self) -> Vec<String> {
        let is_marked = |name: &&String| {
            let contents =
                std::fs::read(self.project.root.join(names::to_path(name))).unwrap_or_default();
            let mut lines = contents.split(|&byte| byte == b'\n');
            lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
        };
        let conflicts = self.state().assignment().and_then(|it| it.rebased.as_ref());
        conflicts.into_iter().flatten().filter(is_marked).cloned().collect()
    }

    fn clashing_files(&self) -> Result<Vec<String>, Problem> {
        match &self.post {
            Some(post) => Ok(post.worktree.clashing(self.base(), &post.lent_names())?),
            None => Ok(Vec::new()),
        }
    }
}
