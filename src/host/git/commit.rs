//! Ralph's own commits, which hold the files that it chooses and nothing else that is staged.

use std::collections::{BTreeMap, HashSet};

use super::supervision::temp_file_in;
use super::{Git, GitError, NO_HOOKS, NO_MAINTENANCE, Repository};
use crate::host::process::CommandSpec;
use crate::model::problem::FailureKind;

pub type StoredFiles = BTreeMap<String, Option<(u32, Vec<u8>)>>;

/// A `git commit` that is ready to be run. It runs the user's hooks, so the caller supervises it.
pub struct PreparedCommit {
    repository: Repository,
    /// Runs at the top of the working tree, on the index that is to be committed.
    git: Git,
    pub parent: Option<String>,
    /// What the commit holds unless a hook stages more.
    tree: String,
    /// A temporary index, used if the repository's index holds more than is to be committed.
    own_index: Option<tempfile::TempPath>,
    message: tempfile::TempPath,
    /// Git's trace of events, which records the hooks that ran and how each ended.
    trace: tempfile::TempPath,
}

impl PreparedCommit {
    /// Prepares a commit of everything that is staged, or of `only` these files of the project.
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
            others.retain(|path| {
                path.strip_prefix(&repository.prefix).is_none_or(|path| !only.contains(path))
            });
        }
        let mut own_index = None;
        if !others.is_empty() {
            let index = own_index.insert(repository.copy_of_index(&repository.git.scratch())?);
            git = git.with_index(index);
            git.reset(&base, &others)?;
        }
        Self::of_index(repository, git, own_index, message)
    }

    /// Prepares a commit that changes only these files of the project, whatever is staged or on
    /// disk. Each has its mode and its contents as git stores them, or `None` if it is removed.
    pub fn of_files(
        repository: &Repository,
        files: &StoredFiles,
        message: &str,
    ) -> Result<Self, GitError> {
        let index = repository.copy_of_index(&repository.git.scratch())?;
        let apart = Repository { git: repository.git.with_index(&index), ..repository.clone() };
        let base = repository.commit_or_empty(repository.head().as_deref())?;
        apart.top().run(&["read-tree", "--reset", &base])?;
        apart.untrack(files.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| path))?;
        for (path, file) in files {
            if let Some((mode, contents)) = file {
                apart.stage_contents(path, *mode, contents)?;
            }
        }
        Self::of_index(repository, apart.top(), Some(index), message)
    }

    fn of_index(
        repository: &Repository,
        git: Git,
        own_index: Option<tempfile::TempPath>,
        message: &str,
    ) -> Result<Self, GitError> {
        Ok(Self {
            repository: repository.clone(),
            tree: git.run(&["write-tree"])?,
            git,
            parent: repository.head(),
            own_index,
            message: temp_file_in(&repository.git.scratch(), message.replace('\0', "").as_bytes())?,
            trace: temp_file_in(&repository.git.scratch(), b"")?,
        })
    }

    pub fn is_empty(&self) -> Result<bool, GitError> {
        let base = self.repository.commit_or_empty(self.parent.as_deref())?;
        Ok(self.git.run(&["diff-tree", "--name-only", &base, &self.tree])?.is_empty())
    }

    /// The `git commit` command. With `has_workers`, git starts no repack while the workers run.
    pub fn program(&self, has_workers: bool) -> CommandSpec {
        let git = self.git.with_settings(if has_workers { &[NO_MAINTENANCE] } else { &[] });
        let mut program = git.command(&["commit", "--quiet", "--allow-empty", "--file"]);
        program.add([self.message.as_os_str()]);
        program.set("GIT_TRACE2_EVENT", self.trace.as_os_str());
        program.needs.writes.push(self.git.scratch());
        program
    }

    /// Classifies a commit that failed with this output, and names the hook at fault, if any.
    pub fn failure(&self, output: &str) -> (FailureKind, Option<String>) {
        let hook = failed_hook(&std::fs::read_to_string(&self.trace).unwrap_or_default());
        let kind = match hook.as_deref() {
            Some("pre-commit") => FailureKind::Task,
            Some(_) => FailureKind::Setup,
            None => GitError::from_stderr(&["commit"], output).kind(),
        };
        (kind, hook)
    }

    /// The project's files that a hook staged, each with whether the parent commit lacks it.
    pub fn staged_by_hooks(&self) -> Result<Vec<(String, bool)>, GitError> {
        let git = &self.repository.git;
        let staged = git.diff_tree(&["--relative", &self.tree, "HEAD"])?;
        if staged.is_empty() {
            return Ok(Vec::new());
        }
        let base = self.repository.commit_or_empty(self.parent.as_deref())?;
        let added = git.diff_tree(&["--relative", "--diff-filter=A", &base, "HEAD"])?;
        let added: HashSet<_> = added.into_iter().collect();
        Ok(staged.into_iter().map(|path| (path.clone(), added.contains(&path))).collect())
    }

    /// Makes the commit again, without what a hook staged in these files. No hook runs this time.
    pub fn take_out(&self, paths: &[String]) -> Result<(), GitError> {
        let Some(made) = self.repository.head() else { return Ok(()) };
        let git = Git { folder: self.repository.git.folder.clone(), ..self.git.clone() };
        let git = git.with_settings(&[NO_HOOKS]);
        self.repository.move_branch_to(self.parent.as_deref())?;
        git.reset(&self.tree, paths)?;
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
    let depth =
        |event: &serde_json::Value| event["sid"].as_str().map(|sid| sid.matches('/').count());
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
