//! HEAD and the user's branch: reads, switches, advances and pushes it, and undoes what an agent
//! did to it.

use std::collections::HashSet;
use std::io::{Read, Seek, SeekFrom};

use super::supervision::temp_file;
use super::{GitError, NO_FILE_MONITOR, NO_HOOKS, NO_MAINTENANCE, Repository, metadata, names};
use crate::engine::Head;
use crate::host::files;
use crate::host::process::CommandSpec;
use crate::model::text::pattern;

/// Each command that can be left unfinished, after the file that git keeps while it is.
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

pub struct Push {
    /// It needs the user's keys, and so runs outside any sandbox.
    pub command: CommandSpec,
    /// With a sandbox: the pre-push hook and its input, to be run inside it first.
    pub hook: Option<(CommandSpec, String)>,
}

/// A file that a commit added or changed.
pub struct CommittedFile {
    pub commit: String,
    pub path: String,
    pub is_new: bool,
}

impl Repository {
    pub fn branch(&self) -> Option<String> {
        if let Some((name, _)) = self.branch_from_files() {
            return Some(name);
        }
        let full = self.git.run(&["symbolic-ref", "--quiet", "HEAD"]).ok()?;
        full.strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// Switches to the branch, creating it if need be. Fails if uncommitted changes would be lost.
    pub fn switch_to(&self, branch: &str) -> Result<(), GitError> {
        self.git.run(&["check-ref-format", "--branch", branch])?;
        let (local, remote) = (format!("refs/heads/{branch}"), format!("refs/remotes/*/{branch}"));
        let known = self.git.run(&["for-each-ref", "--format=%(refname)", &local, &remote])?;
        let exists = known.lines().any(|name| name.ends_with(&format!("/{branch}")));
        let how = if exists { "--guess" } else { "--create" };
        let before = self.head().unwrap_or_default();
        // In a sandbox, git's settings cannot be changed, and so no upstream can be set.
        match self
            .remote_tip_of(branch)
            .filter(|_| self.git.is_sandboxed() && self.tip_of(branch).is_none())
        {
            Some(tip) => self.git.run(&["switch", "--quiet", "--create", branch, &tip])?,
            None if self.git.is_sandboxed() && !exists => {
                self.git.run(&["switch", "--quiet", "--no-track", how, branch])?
            }
            None => self.git.run(&["switch", "--quiet", how, branch])?,
        };
        super::confinement::run_hook_after_checkout(
            self,
            "post-checkout",
            &[&before, &self.head().unwrap_or_default(), "1"],
        )
    }

    pub fn is_valid_branch_name(&self, name: &str) -> bool {
        // With `--branch`, git also expands `@{-1}` and the like.
        self.git.run(&["check-ref-format", "--branch", name]).is_ok_and(|read| read == name)
    }

    /// The last commit of the local branch.
    pub fn tip_of(&self, branch: &str) -> Option<String> {
        self.git.id_of(&format!("refs/heads/{branch}"))
    }

    /// The last commit of the branch with this name on a remote, if exactly one remote has it.
    pub fn remote_tip_of(&self, branch: &str) -> Option<String> {
        let pattern = format!("refs/remotes/*/{branch}");
        let tips = self.git.run(&["for-each-ref", "--format=%(objectname)", &pattern]).ok()?;
        (tips.lines().count() == 1).then_some(tips)
    }

    pub fn has_ref(&self, name: &str) -> bool {
        self.git.id_of(name).is_some()
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.git.run(&["merge-base", "--is-ancestor", commit, "HEAD"]).is_ok()
    }

    /// The project's files that differ between two commits.
    pub fn changed(&self, from: &str, to: &str) -> Result<Vec<String>, GitError> {
        self.git.diff_tree(&["--relative", from, to])
    }

    /// Fast-forwards the branch to `commit`. The files in `keep` stay as they are on disk, and
    /// those in `replace` are overwritten. Git refuses if a change to any other file is in the way.
    pub fn advance(
        &self,
        commit: &str,
        keep: &[String],
        replace: &[String],
    ) -> Result<(), GitError> {
        self.git.add_exactly(replace)?;
        self.git.restore(commit, replace)?;
        self.git.reset(commit, keep)?;
        let no_options = format!("branch.{}.mergeOptions=", self.branch().unwrap_or_default());
        let git = self.git.with_settings(&[NO_MAINTENANCE, &no_options]);
        let merged = git.merge(&["--ff-only", "--no-overwrite-ignore", commit]);
        if merged.is_err() {
            // The merge's error is the one to report.
            let _ = self.unstage(keep);
        }
        merged?;
        super::confinement::run_hook_after_checkout(self, "post-merge", &["0"])
    }

    /// The command that pushes the branch under its own name, never by force. `None` with no remote.
    pub fn push(&self, branch: &str) -> Option<Push> {
        let chosen = self.git.run(&["config", "--get", &format!("branch.{branch}.remote")]).ok();
        let remotes = self.git.run(&["remote"]).ok()?;
        let named = |wanted: &str| remotes.lines().find(|name| *name == wanted);
        let remote =
            chosen.as_deref().and_then(named).or(named("origin")).or(remotes.lines().next())?;
        let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
        let mut args = vec!["push", "--quiet", "--set-upstream", "--", remote, &refspec];
        let (mut git, mut hook) = (self.git.clone(), None);
        if git.is_sandboxed() {
            git = git.with_settings(&[NO_HOOKS, NO_FILE_MONITOR]);
            args.splice(1..1, ["--no-verify", "--no-recurse-submodules"]);
            hook = pre_push_hook(self, remote, branch, &self.tip_of(branch)?);
        }
        let mut command = git.command(&args);
        command.set("GIT_TERMINAL_PROMPT", "0");
        Some(Push { command, hook })
    }

    /// Makes the branch point at `commit` again, and leaves the index and the files as they are.
    pub fn move_branch_to(&self, commit: Option<&str>) -> Result<(), GitError> {
        match commit {
            Some(commit) => self.git.run(&["update-ref", "HEAD", commit]),
            None => self.git.run(&["update-ref", "-d", "HEAD"]),
        }
        .map(drop)
    }

    pub fn head_state(&self) -> Head {
        Head { commit: self.head(), branch: self.branch(), operation: self.operation() }
    }

    /// The unfinished git command, such as "rebase", if there is one.
    pub fn operation(&self) -> Option<String> {
        let found =
            OPERATIONS.iter().find(|(file, _)| self.head_file.with_file_name(file).exists());
        found.map(|(_, command)| (*command).to_owned())
    }

    /// Makes git forget the unfinished command. No file changes.
    pub fn quit_operation(&self) -> Result<(), GitError> {
        match self.operation() {
            Some(command) => self.git.run(&[&command, "--quit"]).map(drop),
            None => Ok(()),
        }
    }

    /// The files with a conflict that has not been resolved.
    pub fn unmerged(&self) -> Result<Vec<String>, GitError> {
        let entries = self.git.paths(&["ls-files", "-z", "--unmerged"])?;
        let mut paths: Vec<_> =
            entries.iter().filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned())).collect();
        paths.dedup();
        Ok(paths)
    }

    /// Whether a command in this checkout brought HEAD to `commit`. A command in another worktree
    /// can move the branch too, but leaves no entry in this checkout's reflog.
    pub fn was_moved_here_to(&self, commit: &str) -> bool {
        let last_lines = || {
            let mut log = std::fs::File::open(self.head_file.with_file_name("logs/HEAD"))?;
            let start = log.metadata()?.len().saturating_sub(64 << 10);
            let mut bytes = Vec::new();
            log.seek(SeekFrom::Start(start))?;
            log.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
        };
        // With no reflog there is nothing to go by.
        let lines = last_lines().unwrap_or_default();
        lines.lines().last().is_none_or(|line| line.split(' ').nth(1) == Some(commit))
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.git.run(&["merge-base", one, other]).ok()
    }

    /// Puts HEAD on the branch, or on no branch, with the files as they are. What was committed
    /// elsewhere becomes uncommitted work. A branch that is gone is made again at `commit`.
    pub fn return_to(&self, branch: Option<&str>, commit: Option<&str>) -> Result<(), GitError> {
        let Some(branch) = branch else {
            let Some(commit) = commit else { return Ok(()) };
            return self.git.run(&["update-ref", "--no-deref", "HEAD", commit]).map(drop);
        };
        let name = format!("refs/heads/{branch}");
        if let Some(commit) = commit
            && !self.has_ref(&name)
        {
            self.git.run(&["update-ref", &name, commit])?;
        }
        self.git.run(&["symbolic-ref", "HEAD", &name]).map(drop)
    }

    /// Puts the branch back on `lost`, and brings that commit's changes back into the files where
    /// a reset took them out. Other changes stay, as uncommitted work. Safe to repeat.
    pub fn restore_lost_commit(&self, lost: &str) -> Result<(), GitError> {
        let git = self.top().with_settings(&[NO_HOOKS]);
        let fork = self.commit_or_empty(self.merge_base("HEAD", lost).as_deref())?;
        let changed = git.diff_tree(&[&fork, lost])?;
        let mut touched: HashSet<_> =
            git.paths(&["diff", "-z", "--name-only", "--no-renames", &fork])?.into_iter().collect();
        touched.extend(git.untracked()?);
        let (touched, as_at_fork): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|path| touched.contains(path));
        metadata::keeping_modes(&git, &as_at_fork, || git.restore(lost, &as_at_fork))?;
        for path in &touched {
            let version =
                |commit| git.feed(&["cat-file", "--filters", &format!("{commit}:{path}")], b"");
            let file = git.path_of(path);
            // The agent may have put a link to any other file in its place.
            let is_own = dunce::canonicalize(&file).is_ok_and(|real| {
                dunce::canonicalize(&git.folder)
                    .is_ok_and(|top| real == top.join(names::to_path(path)))
            });
            if is_own
                && let (Ok(base), Ok(present), Ok(lost)) =
                    (version(&*fork), std::fs::read(&file), version(lost))
                && let Some(merged) = self.merge_contents(&base, &present, &lost)?
            {
                files::update(&file, &merged)?;
            }
        }
        self.move_branch_to(Some(lost))
    }

    /// `ours` with the changes from `base` to `theirs`. `None` if they conflict.
    pub fn merge_contents(
        &self,
        base: &[u8],
        ours: &[u8],
        theirs: &[u8],
    ) -> Result<Option<Vec<u8>>, GitError> {
        let files = [temp_file(ours)?, temp_file(base)?, temp_file(theirs)?];
        let paths: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
        let merged =
            self.git.output(&["merge-file", "--stdout", &paths[0], &paths[1], &paths[2]], b"")?;
        Ok(merged.succeeded().then_some(merged.stdout))
    }

    /// What the commits after `earlier` added or changed, other than commits that a remote has.
    /// A file outside the project has a path that begins with `../`.
    pub fn files_committed_since(
        &self,
        earlier: Option<&str>,
    ) -> Result<Vec<CommittedFile>, GitError> {
        let mut args =
            vec!["log", "-z", "-c", "--name-status", "--no-renames", "--no-show-signature"];
        args.extend(["--root", "--format=%x01%H", "HEAD", "--not", "--remotes"]);
        args.extend(earlier.filter(|commit| self.has_ref(&format!("{commit}^{{commit}}"))));
        args.push("--");
        let fields = self.top().paths(&args)?;
        let mut fields = fields.iter().filter(|field| !field.is_empty());
        let (mut commit, mut files) = ("", Vec::new());
        while let Some(field) = fields.next() {
            let field = field.trim_start_matches('\n');
            if let Some(id) = field.strip_prefix('\u{1}') {
                commit = id;
            } else if let Some(path) = fields.next() {
                let is_new = field.bytes().all(|status| status == b'A');
                let path = self.in_project(path);
                files.push(CommittedFile { commit: commit.to_owned(), path, is_new });
            }
        }
        Ok(files)
    }
}

/// The user's pre-push hook and its input, for a push that git makes without hooks.
pub(super) fn pre_push_hook(
    repository: &Repository,
    remote: &str,
    branch: &str,
    commit: &str,
) -> Option<(CommandSpec, String)> {
    let url = repository.git.run(&["remote", "get-url", "--push", "--", remote]).ok()?;
    let url = pattern!(r"(https?://)[^/@]+@").replace(&url, "$1");
    let tracking = format!("refs/remotes/{remote}/{branch}");
    let earlier = repository.git.id_of(&tracking).unwrap_or("0".repeat(commit.len()));
    let update = format!("refs/heads/{branch} {commit} refs/heads/{branch} {earlier}\n");
    super::confinement::hook(repository, "pre-push", &[remote, &url])
        .map(|command| (command, update))
}
