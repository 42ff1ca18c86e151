//! A worker's own checkout of the repository. It is on no branch, and Ralph alone works in it.

use std::path::{Path, PathBuf};

use super::{Git, GitError, Repository};
use crate::files::Context;
use crate::process::Program;

pub struct Worktree {
    main: Repository,
    /// Run at the top, since the agent may also have changed files around the project.
    git: Git,
}

impl Worktree {
    pub fn at(main: &Repository, folder: PathBuf) -> Self {
        Self { main: main.clone(), git: Git { folder, ..main.git.clone() } }
    }

    /// The project's folder in it.
    pub fn project(&self) -> PathBuf {
        self.git.folder.join(&self.main.prefix)
    }

    /// Without its `.git`, git would take a repository above it for its own.
    pub fn exists(&self) -> bool {
        self.git.folder.join(".git").is_file()
    }

    pub fn create(&self, commit: &str) -> Result<(), GitError> {
        self.remove()?;
        let folder = self.git.folder.to_string_lossy();
        let twice = "--force";
        self.main
            .git
            .run(&["worktree", "add", "--quiet", "--detach", twice, twice, &folder, commit])?;
        Ok(std::fs::create_dir_all(self.project()).to("create", &self.project())?)
    }

    /// Only when its work is on the branch or on a ref.
    pub fn remove(&self) -> Result<(), GitError> {
        let folder: &Path = &self.git.folder;
        if folder.exists() {
            std::fs::remove_dir_all(folder).to("remove", folder)?;
        }
        // This fails if git has no record of it, which is as good.
        let _ = self.main.git.run(&[
            "worktree",
            "remove",
            "--force",
            "--force",
            &folder.to_string_lossy(),
        ]);
        Ok(())
    }

    /// Commits its files on top of `base`, with the `borrowed` ones as they were there.
    pub fn save(&self, base: &str, borrowed: &[String], message: &str) -> Result<String, GitError> {
        self.git.run(&["add", "--all"])?;
        self.git.on_paths(&["reset", "--quiet", base], &self.in_repository(borrowed))?;
        self.git.loose_commit(Some(base), message)
    }

    /// Points the ref at a saved commit, unless that changes nothing.
    pub fn keep(&self, base: &str, saved: &str, name: &str) -> Result<(), GitError> {
        if !self.git.run(&["diff-tree", "--name-only", base, saved])?.is_empty() {
            self.git.run(&["update-ref", name, saved])?;
        }
        Ok(())
    }

    /// Makes it `tip` with the `saved` work as uncommitted changes, and gives the files in which
    /// the two conflict. Safe to repeat. In what the gates wrote, `tip` wins.
    pub fn rebase(
        &self,
        saved: &str,
        tip: &str,
        borrowed: &[String],
        by_gates: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>, GitError> {
        let git = &self.git;
        borrowed.iter().for_each(|name| drop(std::fs::remove_file(self.project().join(name))));
        git.run(&["checkout", "--quiet", "--force", "--detach", saved])?;
        git.run(&["clean", "--quiet", "--force", "-d"])?;
        let merged =
            git.run(&["merge", "--quiet", "--no-commit", "--no-ff", "--no-verify-signatures", tip]);
        let unmerged = git.paths(&["diff", "-z", "--name-only", "--diff-filter=U"])?;
        if unmerged.is_empty() {
            merged?;
        }
        let in_project = |path: &str| path.strip_prefix(&self.main.prefix).map(str::to_owned);
        let (outputs, conflicts): (Vec<_>, Vec<_>) =
            unmerged.into_iter().partition(|path| in_project(path).is_some_and(|it| by_gates(&it)));
        // Staged, so that a file which was added in spite of `.gitignore` is not forgotten.
        git.run(&["add", "--all"])?;
        git.on_paths(&["restore", "--source", tip, "--staged", "--worktree"], &outputs)?;
        git.run(&["merge", "--quit"])?;
        git.run(&["reset", "--quiet", "--soft", tip])?;
        let up = "../".repeat(self.main.prefix.matches('/').count());
        Ok(conflicts.iter().map(|path| in_project(path).unwrap_or(format!("{up}{path}"))).collect())
    }

    pub fn commit_all(&self, message: &str) -> [Program; 2] {
        [&["add", "--all"][..], &["commit", "--quiet", "--allow-empty", "--message", message]]
            .map(|args| Program::new(&self.git.program, args, &self.git.folder))
    }

    pub fn head(&self) -> Result<String, GitError> {
        self.git.run(&["rev-parse", "--verify", "HEAD"])
    }

    fn in_repository(&self, names: &[String]) -> Vec<String> {
        names.iter().map(|name| format!("{}{name}", self.main.prefix)).collect()
    }
}
