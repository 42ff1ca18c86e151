//! Ralph's own commits, which hold the files that it chooses and nothing else that is staged.

use std::collections::HashSet;

use super::supervision::file_holding;
use super::{Git, GitError, NO_HOOKS, NO_TIDYING, Repository, names};
use crate::host::files::Context;
use crate::host::process::CommandSpec;
use crate::model::problem::FailureKind;

/// A file of the project that differs from the last commit.
#[derive(Debug, Clone)]
pub struct Uncommitted {
    pub path: String,
    /// The last commit lacks it.
    pub is_new: bool,
    /// A submodule or a repository inside this one.
    pub is_repository: bool,
    /// The index has it as it is to be committed, as after `git rm --cached`.
    is_staged: bool,
}

impl Repository {
    pub fn uncommitted(&self) -> Result<Vec<Uncommitted>, GitError> {
        let entries = self.git.paths(&[
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
            "--",
            ".",
        ])?;
        let mut files: Vec<_> =
            entries.iter().filter_map(|entry| read_status(entry, &self.prefix)).collect();
        // A file that was taken out of the index but is still there is listed twice.
        files.sort_by(|a, b| (&a.path, a.is_new).cmp(&(&b.path, b.is_new)));
        files.dedup_by(|untracked, removed| {
            let is_same = untracked.path == removed.path;
            removed.is_staged &= !is_same;
            is_same
        });
        Ok(files)
    }

    /// Stages these files as they are on disk.
    pub fn stage(&self, files: &[Uncommitted]) -> Result<(), GitError> {
        let unstaged = files.iter().filter(|file| !file.is_staged).map(|file| &file.path);
        self.git.add_exactly(unstaged)
    }

    /// Stages a file with other contents than it has on disk.
    pub fn stage_contents(&self, path: &str, mode: u32, contents: &[u8]) -> Result<(), GitError> {
        let id = self.git.feed(&["hash-object", "-w", "--no-filters", "--stdin"], contents)?;
        let entry = format!("{mode:o} {}\t{}{path}", names::from_bytes(&id).trim(), self.prefix);
        self.git
            .feed(&["update-index", "-z", "--index-info"], &names::nul_terminated([entry]))
            .map(drop)
    }

    pub fn unstage(&self, paths: &[String]) -> Result<(), GitError> {
        self.git.on_paths(&["reset", "--quiet"], paths)
    }

    /// Makes the branch point at `commit` again, and leaves the index and the files as they are.
    pub fn move_branch_to(&self, commit: Option<&str>) -> Result<(), GitError> {
        match commit {
            Some(commit) => self.git.run(&["update-ref", "HEAD", commit]),
            None => self.git.run(&["update-ref", "-d", "HEAD"]),
        }
        .map(drop)
    }
}

fn read_status(entry: &str, prefix: &str) -> Option<Uncommitted> {
    const ABSENT: &str = "000000";
    const GITLINK: &str = "160000";
    let fields: Vec<_> = match entry.as_bytes().first()? {
        b'1' => entry.splitn(9, ' ').collect(),
        b'u' => entry.splitn(11, ' ').collect(),
        _ => entry.splitn(2, ' ').collect(),
    };
    let path = fields.last()?.strip_prefix(prefix)?.to_owned();
    let (is_new, is_repository, is_staged) = match fields[..] {
        ["?", _] => (true, path.ends_with('/'), false),
        ["1", states, _, in_commit, _, on_disk, ..] => {
            (in_commit == ABSENT, on_disk == GITLINK, states.ends_with('.'))
        }
        ["u", ..] => (false, false, false),
        _ => return None,
    };
    Some(Uncommitted { path, is_new, is_repository, is_staged })
}

impl Git {
    /// Puts these files into the index as they are on disk, or takes them out if they are gone.
    /// Neither ignore rules nor a sparse checkout have a say.
    pub(super) fn add_exactly<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), GitError> {
        let input = names::nul_terminated(paths);
        if !input.is_empty() {
            self.feed(
                &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
                &input,
            )?;
        }
        Ok(())
    }
}

/// A `git commit` that is ready to be run. It runs the user's hooks, so the caller supervises it.
pub struct PreparedCommit {
    repository: Repository,
    /// At the top of the working tree, and on the index that is to be committed.
    git: Git,
    pub parent: Option<String>,
    /// What the commit holds unless a hook stages more.
    tree: String,
    /// In use if the repository's own index holds more than is to be committed.
    own_index: Option<tempfile::TempPath>,
    message: tempfile::TempPath,
    /// Git notes here which hooks it ran, and how each ended.
    trace: tempfile::TempPath,
}

impl PreparedCommit {
    /// A commit of what is staged: of all of it, or `only` of these files of the project.
    pub fn new(
        repository: &Repository,
        only: Option<&HashSet<String>>,
        message: &str,
    ) -> Result<Self, GitError> {
        let (mut git, parent) = (repository.top(), repository.head());
        let mut others = Vec::new();
        let base = repository.commit_or_empty(parent.as_deref())?;
        if let Some(only) = only {
            others = git.paths(&["diff-index", "--cached", "-z", "--name-only", &base])?;
            others.retain(|it| {
                it.strip_prefix(&repository.prefix).is_none_or(|it| !only.contains(it))
            });
        }
        let mut own_index = None;
        if !others.is_empty() {
            let index = own_index.insert(repository.copy_of_index(&std::env::temp_dir())?);
            git = git.with_index(index);
            git.on_paths(&["reset", "--quiet", &base], &others)?;
        }
        let temporary = |bytes| file_holding(bytes).to("write in", &std::env::temp_dir());
        Ok(Self {
            repository: repository.clone(),
            tree: git.run(&["write-tree"])?,
            git,
            parent,
            own_index,
            message: temporary(message.replace('\0', "").as_bytes())?,
            trace: temporary(b"")?,
        })
    }

    pub fn is_empty(&self) -> Result<bool, GitError> {
        let base = self.repository.commit_or_empty(self.parent.as_deref())?;
        Ok(self.git.run(&["diff-tree", "--name-only", &base, &self.tree])?.is_empty())
    }

    /// `is_beside_workers` keeps git from starting a repack beneath them.
    pub fn program(&self, is_beside_workers: bool) -> CommandSpec {
        let git = self.git.with_settings(if is_beside_workers { &[NO_TIDYING] } else { &[] });
        let mut program = git.command(&["commit", "--quiet", "--allow-empty", "--file"]);
        program.add([self.message.as_os_str()]);
        program.set("GIT_TRACE2_EVENT", self.trace.as_os_str());
        program
    }

    /// Whose fault it is that the commit failed with this output, and the hook at fault, if any.
    pub fn failure(&self, output: &str) -> (FailureKind, Option<String>) {
        let hook = failed_hook(&std::fs::read_to_string(&self.trace).unwrap_or_default());
        let kind = match hook.as_deref() {
            Some("pre-commit") => FailureKind::Task,
            Some(_) => FailureKind::Setup,
            None => GitError::of_command(&["commit"], output).kind(),
        };
        (kind, hook)
    }

    /// The project's files that a hook staged, each with whether the parent commit lacks it.
    pub fn staged_by_hooks(&self) -> Result<Vec<(String, bool)>, GitError> {
        let git = &self.repository.git;
        let listing = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--relative"];
        let staged = git.paths(&[&listing[..], &[&self.tree, "HEAD"]].concat())?;
        if staged.is_empty() {
            return Ok(Vec::new());
        }
        let base = self.repository.commit_or_empty(self.parent.as_deref())?;
        let added = git.paths(&[&listing[..], &["--diff-filter=A", &base, "HEAD"]].concat())?;
        let added: HashSet<_> = added.into_iter().collect();
        Ok(staged.into_iter().map(|path| (path.clone(), added.contains(&path))).collect())
    }

    /// Makes the commit again, without what a hook staged in these files. No hook runs this time.
    pub fn take_out(&self, paths: &[String]) -> Result<(), GitError> {
        let Some(made) = self.repository.head() else { return Ok(()) };
        let git = Git { folder: self.repository.git.folder.clone(), ..self.git.clone() };
        let git = git.with_settings(&[NO_HOOKS]);
        self.repository.move_branch_to(self.parent.as_deref())?;
        git.on_paths(&["reset", "--quiet", &self.tree], paths)?;
        git.run(&["commit", "--quiet", "--allow-empty", "--reuse-message", &made]).map(drop)
    }

    /// Brings the repository's own index up to date with what a hook staged.
    pub fn finish(self, staged_by_hooks: &[String]) -> Result<(), GitError> {
        if self.own_index.is_some() { self.repository.unstage(staged_by_hooks) } else { Ok(()) }
    }
}

/// The hook that failed or never ended, from git's trace of events.
fn failed_hook(trace: &str) -> Option<String> {
    let events: Vec<serde_json::Value> =
        trace.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    // The git commands that a hook runs write to the same file, and so does an earlier try.
    let depth = |event: &serde_json::Value| event["sid"].as_str().map(|it| it.matches('/').count());
    let top = depth(events.first()?);
    let mut running = None;
    for event in events.iter().filter(|event| depth(event) == top) {
        match event["event"].as_str() {
            Some("start") => running = None,
            Some("child_start") => running = event["hook_name"].as_str(),
            Some("child_exit") if event["code"] == 0 => running = None,
            _ => {}
        }
    }
    running.map(str::to_owned)
}
