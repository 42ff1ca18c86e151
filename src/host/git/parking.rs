//! Takes a story's unfinished work out of the user's checkout, and keeps it on a ref.
//!
//! Every step is safe to repeat after a kill, and none uses what the user has staged.

use std::collections::{BTreeSet, HashSet};

use super::{Git, GitError, NO_HOOKS, Repository, metadata, names};

pub struct Parking<'a> {
    /// The commit that the story began on. `None` before the first commit.
    pub base: Option<&'a str>,
    /// Files that the user has committed since, and the commit that has them as the user left them.
    pub users_commits: (&'a [String], Option<&'a str>),
    pub ref_name: &'a str,
    pub message: &'a str,
    /// Given a path and whether `base` lacks it, returns whether the file must stay as it is.
    pub stays_on_disk: &'a dyn Fn(&str, bool) -> bool,
    /// Returns whether the agent's commits to a file must stand, as the user has built on them.
    pub stays_committed: &'a dyn Fn(&str) -> bool,
    /// The plan's files. If the agent committed one, it is committed again as it is on disk.
    pub plan_files: &'a [String],
}

impl Parking<'_> {
    pub fn carry_out(&self, repository: &Repository) -> Result<(), GitError> {
        let git = repository.git.with_settings(&[NO_HOOKS]);
        let scratch = repository.copy_of_index(&repository.git.scratch())?;
        let work = Work { repository, git: &git, scratch: git.with_index(&scratch), parking: self };
        let source = work.source()?;
        // The user's ignore rules are restored first. Under the agent's rules, a file of the user's
        // could be taken for the agent's work, and the agent's build output would stay behind.
        let mut taken = work.changed(&source)?;
        taken.retain(|path| names::is_gitignore(path));
        work.save_and_restore(&source, &taken)?;
        let mut others = work.changed(&source)?;
        others.retain(|path| !names::is_gitignore(path));
        work.save_and_restore(&source, &others)?;
        taken.extend(others);
        taken.extend(work.undo_commits(&source)?);
        taken.extend(repository.unmerged()?);
        repository.unstage(&taken)
    }
}

/// Puts these files, as they are on disk, into a commit that only the ref leads to.
pub fn keep_on_ref(
    repository: &Repository,
    paths: &[String],
    name: &str,
    message: &str,
) -> Result<(), GitError> {
    let (git, head) = (repository.git.with_settings(&[NO_HOOKS]), repository.head());
    let index = repository.copy_of_index(&repository.git.scratch())?;
    let scratch = git.with_index(&index);
    scratch.run(&["read-tree", &repository.commit_or_empty(head.as_deref())?])?;
    scratch.add_exactly(paths)?;
    git.run(&["update-ref", name, &scratch.loose_commit(head.as_deref(), message)?]).map(drop)
}

struct Work<'a> {
    repository: &'a Repository,
    git: &'a Git,
    /// Works on a temporary index.
    scratch: Git,
    parking: &'a Parking<'a>,
}

impl Work<'_> {
    /// The tree that the files go back to.
    fn source(&self) -> Result<String, GitError> {
        let base = self.repository.commit_or_empty(self.parking.base)?;
        let (paths @ [_, ..], Some(commit)) = self.parking.users_commits else { return Ok(base) };
        self.scratch.run(&["read-tree", &base])?;
        self.scratch.reset(commit, paths)?;
        self.scratch.run(&["write-tree"])
    }

    /// The agent's files that differ from `source`.
    fn changed(&self, source: &str) -> Result<Vec<String>, GitError> {
        let listing = ["diff", "-z", "--name-status", "--no-renames", "--relative", source, "--"];
        let tracked = self.git.paths(&listing)?;
        let known: HashSet<_> = tracked.chunks_exact(2).map(|change| &change[1]).collect();
        let untracked = self.git.untracked()?;
        let all = (tracked.chunks_exact(2).map(|change| (&change[1], change[0] == "A")))
            .chain(untracked.iter().filter(|path| !known.contains(path)).map(|path| (path, true)));
        let is_agents = |(path, is_new): &(&String, bool)| {
            !(self.parking.stays_on_disk)(path, *is_new)
                && !self.git.path_of(path).join(".git").exists()
        };
        let sorted: BTreeSet<_> = all.filter(is_agents).map(|(path, _)| path).collect();
        Ok(sorted.into_iter().cloned().collect())
    }

    fn save_and_restore(&self, source: &str, paths: &[String]) -> Result<(), GitError> {
        if paths.is_empty() {
            return Ok(());
        }
        let head = self.repository.head();
        let name = self.parking.ref_name;
        let start = if self.repository.has_ref(name) { Some(name) } else { head.as_deref() };
        self.scratch.run(&["read-tree", &self.repository.commit_or_empty(start)?])?;
        // If an interrupted attempt has restored a file already, the ref has the agent's version.
        let (gone_from_both, present) = self.split_off_absent(source, paths)?;
        self.scratch.add_exactly(present.iter().chain(&gone_from_both))?;
        let commit = self.scratch.loose_commit(head.as_deref(), self.parking.message)?;
        self.git.run(&["update-ref", name, &commit])?;
        metadata::keeping_modes(self.git, &present, || {
            self.scratch.on_paths(&["restore", "--source", source, "--worktree"], &present)
        })?;
        self.git.reset(source, paths)
    }

    /// Separates the paths that are neither on disk nor in `source`, which git cannot restore.
    fn split_off_absent(
        &self,
        source: &str,
        paths: &[String],
    ) -> Result<(Vec<String>, Vec<String>), GitError> {
        let in_source: HashSet<_> =
            self.git.paths(&["ls-tree", "-r", "-z", "--name-only", source])?.into_iter().collect();
        let is_on_disk =
            |path: &str| self.git.path_of(path).symlink_metadata().is_ok_and(|file| !file.is_dir());
        Ok(paths.iter().cloned().partition(|path| !in_source.contains(path) && !is_on_disk(path)))
    }

    /// Reverts the agent's commits with a new commit, never removing any. Returns the files in it.
    fn undo_commits(&self, source: &str) -> Result<Vec<String>, GitError> {
        let Some(head) = self.repository.head() else { return Ok(Vec::new()) };
        let mut paths = self.repository.changed(source, &head)?;
        paths.retain(|path| !(self.parking.stays_committed)(path));
        if paths.is_empty() {
            return Ok(paths);
        }
        self.scratch.run(&["read-tree", &head])?;
        self.scratch.reset(source, &paths)?;
        self.scratch
            .add_exactly(paths.iter().filter(|path| self.parking.plan_files.contains(path)))?;
        let tree = self.scratch.run(&["write-tree"])?;
        if !self.repository.changed(&head, &tree)?.is_empty() {
            if !self.repository.has_ref(self.parking.ref_name) {
                self.git.run(&["update-ref", self.parking.ref_name, &head])?;
            }
            self.scratch.run(&["commit", "--quiet", "--message", self.parking.message])?;
        }
        Ok(paths)
    }
}
