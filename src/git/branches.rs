//! What Ralph does to the user's branch: switches to it, advances it, and sets work aside from it.

use super::{Git, GitError, Repository};
use crate::process::Program;

impl Git {
    /// Passes over a repository inside that has no commit, at which git would give up.
    pub(super) fn add_all(&self, limit: &[&str]) -> Result<(), GitError> {
        let args = [&["add", "--all", "--ignore-errors"], limit].concat();
        let output = self.with_settings(&[super::NOT_SPARSE]).output(&args, b"")?;
        let complaints = &output.stderr;
        let mut errors = complaints
            .lines()
            .filter(|line| line.starts_with("error: ") || line.starts_with("fatal: "));
        let is_nested =
            |line: &str| line.contains("does not have a commit") || line.ends_with("/'");
        let is_harmless = output.code == Some(1) && errors.all(is_nested);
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

    pub fn unstage(&self) -> Result<(), GitError> {
        self.git.run(&["reset", "--quiet", "--", "."]).map(drop)
    }

    pub fn has_ref(&self, name: &str) -> bool {
        self.git.run(&["rev-parse", "--verify", "--quiet", name]).is_ok()
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.git.run(&["merge-base", "--is-ancestor", commit, "HEAD"]).is_ok()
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

    /// Keeps all that has changed since `base` on the ref, then takes the changes back, except in
    /// the `spared` files. Commits are never removed: a new one undoes them. Safe to repeat.
    pub fn set_aside(
        &self,
        base: Option<&str>,
        name: &str,
        message: &str,
        spared: impl Fn(&str) -> bool,
    ) -> Result<(), GitError> {
        let (git, head) = (&self.git, self.head());
        let empty = || git.run(&["hash-object", "-w", "-t", "tree", "--stdin"]);
        let source = base.map_or_else(empty, |base| Ok(base.to_owned()))?;
        self.stage_by_the_rules_of(&source, &spared)?;
        let mut paths = self.staged_since(&source, "ADMT")?;
        paths.retain(|path| !spared(path));
        if !paths.is_empty() && !self.has_ref(name) {
            git.run(&["update-ref", name, &git.loose_commit(head.as_deref(), message)?])?;
        }
        git.on_paths(&["restore", "--source", &source, "--staged", "--worktree"], &paths)?;
        self.unstage()?;
        let Some(head) = head.filter(|head| Some(&**head) != base) else { return Ok(()) };
        let (mut undone, uncommitted) = (self.changed(&source, &head)?, self.uncommitted()?);
        undone.retain(|path| uncommitted.contains(path));
        git.on_paths(&["add", "--all"], &undone)?;
        git.on_paths(&["commit", "--quiet", "--no-verify", "--message", message], &undone)
    }

    /// Stages the project as the ignore rules of `source` see it. Under the agent's own, a secret
    /// of the user's could be taken for its work, and its build output for the user's.
    fn stage_by_the_rules_of(
        &self,
        source: &str,
        spared: impl Fn(&str) -> bool,
    ) -> Result<(), GitError> {
        let git = &self.git;
        let is_rule =
            |path: &String| path.rsplit('/').next() == Some(".gitignore") && !spared(path);
        let uncommitted: Vec<_> = self.uncommitted()?.into_iter().filter(is_rule).collect();
        git.on_paths(&["add", "--all"], &uncommitted)?;
        let rules: Vec<_> =
            self.staged_since(source, "ADMT")?.into_iter().filter(is_rule).collect();
        let agents = git.run(&["write-tree"])?;
        git.on_paths(&["restore", "--source", source, "--staged", "--worktree"], &rules)?;
        git.add_all(&["--", "."])?;
        let mut hidden =
            git.paths(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])?;
        let added = self.staged_since(source, "A")?;
        hidden.retain(|path| added.contains(path));
        git.on_paths(&["rm", "--quiet", "--cached", "--force"], &hidden)?;
        git.on_paths(&["reset", "--quiet", &agents], &rules)
    }

    fn staged_since(&self, source: &str, kinds: &str) -> Result<Vec<String>, GitError> {
        let filter = format!("--diff-filter={kinds}");
        self.git.paths(&[
            "diff-index",
            "--cached",
            "-z",
            "--name-only",
            "--no-renames",
            "--relative",
            &filter,
            source,
        ])
    }

    /// Goes back to the branch with the files as they are, so that what was committed elsewhere
    /// becomes uncommitted work on it.
    pub fn return_to(&self, branch: &str) -> Result<(), GitError> {
        self.git.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).map(drop)
    }

    /// Advances the branch to `commit`. The `own` files stay as they are on disk, the `spent` ones
    /// are overwritten, and a change in any other that is in the way makes git refuse.
    pub fn advance(&self, commit: &str, own: &[String], spent: &[String]) -> Result<(), GitError> {
        self.git.on_paths(&["add", "--all"], spent)?;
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
    pub fn push(&self) -> Option<Program> {
        let chosen = self.branch().and_then(|branch| {
            self.git.run(&["config", "--get", &format!("branch.{branch}.remote")]).ok()
        });
        let remotes = self.git.run(&["remote"]).ok()?;
        let named = |wanted: &str| remotes.lines().find(|name| *name == wanted);
        let remote =
            chosen.as_deref().and_then(named).or(named("origin")).or(remotes.lines().next())?;
        let args = ["push", "--quiet", "--set-upstream", "--", remote, "HEAD"];
        let mut program = self.git.command(&args);
        program.set("GIT_TERMINAL_PROMPT", "0");
        Some(program)
    }
}
