//! What Ralph does to the user's branch: switches to it, advances it, and pushes it.

use super::{Git, GitError, Repository};
use crate::host::process::CommandSpec;

impl Git {
    /// Passes over an inner repository with no commit, and over files that cannot be read.
    pub(super) fn add_all(&self, limit: &[&str]) -> Result<(), GitError> {
        let args = [&["add", "--all", "--ignore-errors"], limit].concat();
        let output = self.with_settings(&[super::NOT_SPARSE]).output(&args, b"")?;
        let complaints = &output.stderr;
        let mut errors = complaints
            .lines()
            .filter(|line| line.starts_with("error: ") || line.starts_with("fatal: "));
        let is_expected = |line: &str| {
            ["does not have a commit", "Permission denied", "unable to index file"]
                .iter()
                .any(|words| line.contains(words))
                && !line.contains("database")
        };
        let is_harmless = output.code == Some(1) && errors.all(is_expected);
        if output.succeeded() || is_harmless {
            Ok(())
        } else {
            Err(GitError::of_command(&args, complaints))
        }
    }

    /// A commit of the index that is on no branch. No hook runs.
    pub(super) fn loose_commit(
        &self,
        parent: Option<&str>,
        message: &str,
    ) -> Result<String, GitError> {
        let tree = self.run(&["write-tree"])?;
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message, &tree];
        args.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        self.run(&args)
    }
}

impl Repository {
    pub fn branch(&self) -> Option<String> {
        if let Some((name, _)) = self.plain_branch() {
            return Some(name);
        }
        let full = self.git.run(&["symbolic-ref", "--quiet", "HEAD"]).ok()?;
        full.strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// Makes the branch if there is none. Git refuses if uncommitted changes would be lost.
    pub fn switch_to(&self, branch: &str) -> Result<(), GitError> {
        self.git.run(&["check-ref-format", "--branch", branch])?;
        let pattern = [format!("refs/heads/{branch}"), format!("refs/remotes/*/{branch}")];
        let known =
            self.git.run(&["for-each-ref", "--format=%(refname)", &pattern[0], &pattern[1]])?;
        let exists = known.lines().any(|name| name.ends_with(&format!("/{branch}")));
        let how = if exists { "--guess" } else { "--create" };
        self.git.run(&["switch", "--quiet", how, branch]).map(drop)
    }

    pub fn has_ref(&self, name: &str) -> bool {
        self.git.run(&["rev-parse", "--verify", "--quiet", name]).is_ok()
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.git.run(&["merge-base", "--is-ancestor", commit, "HEAD"]).is_ok()
    }

    /// The folders of the repository's other worktrees.
    pub fn worktrees(&self) -> Vec<std::path::PathBuf> {
        if !self.objects.with_file_name("worktrees").exists() {
            return Vec::new();
        }
        let listing = self.git.run(&["worktree", "list", "--porcelain"]).unwrap_or_default();
        listing.lines().filter_map(|line| line.strip_prefix("worktree ")).map(Into::into).collect()
    }

    /// Links the worktrees to the repository again after it was moved. Git before 2.29 cannot.
    pub fn repair_worktrees(&self) -> Result<(), GitError> {
        self.git.run(&["worktree", "repair"]).map(drop)
    }

    pub fn is_on_a_remote(&self, commit: &str) -> bool {
        let holders = ["for-each-ref", "--count=1", "--contains", commit, "refs/remotes"];
        self.git.run(&holders).is_ok_and(|found| !found.is_empty())
    }

    /// The project's files that differ between two commits.
    pub fn changed(&self, from: &str, to: &str) -> Result<Vec<String>, GitError> {
        self.git.paths(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--relative",
            from,
            to,
        ])
    }

    /// Advances the branch to `commit`. The `own` files stay as they are on disk, the `spent` ones
    /// are overwritten, and a change in any other that is in the way makes git refuse.
    pub fn advance(&self, commit: &str, own: &[String], spent: &[String]) -> Result<(), GitError> {
        self.git.add_exactly(spent)?;
        self.git.on_paths(&["restore", "--source", commit, "--staged", "--worktree"], spent)?;
        self.git.on_paths(&["reset", "--quiet", commit], own)?;
        let own_options = format!("branch.{}.mergeOptions=", self.branch().unwrap_or_default());
        let advanced = self.git.with_settings(&[super::NO_TIDYING, &own_options]).run(&[
            "merge",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
            commit,
        ]);
        advanced.map(drop).inspect_err(|_| drop(self.git.on_paths(&["reset", "--quiet"], own)))
    }

    /// Pushes the branch under its own name, and never by force. `None` if there is no remote.
    pub fn push(&self, branch: &str) -> Option<CommandSpec> {
        let chosen = self.git.run(&["config", "--get", &format!("branch.{branch}.remote")]).ok();
        let remotes = self.git.run(&["remote"]).ok()?;
        let named = |wanted: &str| remotes.lines().find(|name| *name == wanted);
        let remote =
            chosen.as_deref().and_then(named).or(named("origin")).or(remotes.lines().next())?;
        let both_sides = format!("refs/heads/{branch}:refs/heads/{branch}");
        let args = ["push", "--quiet", "--set-upstream", "--", remote, &both_sides];
        let mut program = self.git.command(&args);
        program.set("GIT_TERMINAL_PROMPT", "0");
        Some(program)
    }
}
