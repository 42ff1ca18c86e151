//! The repository that a project lies in, and what every loop asks of it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{Git, GitError, line_of};
use crate::engine::Commit;
use crate::host::files::{self, Context, FileError};
use crate::model::text;

/// The repository that a project lies in, at its top or in a subfolder.
#[derive(Clone)]
pub struct Repository {
    pub git: Git,
    /// The project's path from the top, with a last `/` unless it is empty.
    pub(super) prefix: String,
    pub(super) index: PathBuf,
    pub(super) objects: PathBuf,
    pub(super) exclude: PathBuf,
    pub(super) head_file: PathBuf,
    pub(super) branches: PathBuf,
}

impl Repository {
    /// As [`Self::open`], for callers to which a repository that git refuses is as good as none.
    pub fn find(root: &Path) -> Option<Self> {
        Self::open(root).ok().flatten()
    }

    /// `None` without git or a repository, and for a folder that its repository ignores, in which
    /// git would see no change. An error if there is a repository that git refuses to work in.
    pub fn open(root: &Path) -> Result<Option<Self>, GitError> {
        let Some(git) = Git::at(root) else { return Ok(None) };
        let mut asked = vec!["rev-parse", "--is-inside-work-tree", "--show-prefix"];
        for name in ["index", "objects", "info/exclude", "HEAD", "refs/heads"] {
            asked.extend(["--git-path", name]);
        }
        let answer = match git.run(&asked) {
            Ok(answer) => answer,
            Err(error) if error.to_string().contains("not a git repository") => return Ok(None),
            Err(error) => return Err(error),
        };
        let ["true", prefix, index, objects, exclude, head_file, branches] =
            answer.lines().collect::<Vec<_>>()[..]
        else {
            return Ok(None);
        };
        let listing = ["ls-files", "--cached", "--others", "--exclude-standard", "--directory"];
        if !prefix.is_empty()
            && git.run(&[&listing[..], &["--no-empty-directory"]].concat())?.is_empty()
        {
            return Ok(None);
        }
        let index = git.path_of(index);
        Ok(Some(Self {
            prefix: prefix.to_owned(),
            objects: git.path_of(objects),
            exclude: git.path_of(exclude),
            head_file: git.path_of(head_file),
            branches: git.path_of(branches),
            git: Git { index_lock: Some(index.with_extension("lock")), ..git },
            index,
        }))
    }

    /// Git at the top of the working tree, where paths include the project's prefix.
    pub(super) fn top(&self) -> Git {
        let up = "../".repeat(self.prefix.matches('/').count());
        Git { folder: self.git.folder.join(up), ..self.git.clone() }
    }

    /// A throwaway copy of the index, made in `folder`.
    pub(super) fn copy_of_index(&self, folder: &Path) -> Result<tempfile::TempPath, FileError> {
        fs::create_dir_all(folder).to("create", folder)?;
        // Only a name: git takes a missing index for an empty one, but not an empty file.
        let named = tempfile::Builder::new().rand_bytes(16).make_in(folder, |_| Ok(()));
        let index = named.to("write in", folder)?.into_temp_path();
        if let Ok(modified) = self.index.metadata().and_then(|about| about.modified()) {
            // Git trusts a file's size and time only if they are older than the index itself.
            let copy = fs::copy(&self.index, &index)
                .and_then(|_| File::options().write(true).open(&index));
            copy.and_then(|copy| copy.set_modified(modified)).to("write", &index)?;
        }
        Ok(index)
    }

    /// Keeps files out of git's sight, without touching the user's `.gitignore`.
    pub fn hide(&self, patterns: &[&str]) -> Result<(), FileError> {
        let present =
            String::from_utf8_lossy(&std::fs::read(&self.exclude).unwrap_or_default()).into_owned();
        let missing: Vec<_> = patterns
            .iter()
            .copied()
            .filter(|pattern| !present.lines().any(|line| line == *pattern))
            .collect();
        // With the repository gone there is nothing to hide from, and nothing to recreate.
        if missing.is_empty() || !self.objects.exists() {
            return Ok(());
        }
        files::append(
            &self.exclude,
            format!("\n# Ralph's state files and logs\n{}\n", missing.join("\n")).as_bytes(),
        )
    }

    /// The commit, or the empty tree before the first.
    pub fn commit_or_empty(&self, commit: Option<&str>) -> Result<String, GitError> {
        commit.map_or_else(|| self.git.empty_tree(), |commit| Ok(commit.to_owned()))
    }

    /// A path from the top of the working tree as a path from the project's root.
    pub(super) fn in_project(&self, path: &str) -> String {
        match path.strip_prefix(&self.prefix) {
            Some(inside) => inside.to_owned(),
            None => "../".repeat(self.prefix.matches('/').count()) + path,
        }
    }

    pub fn head(&self) -> Option<String> {
        let is_id = |id: &String| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let plain = match self.plain_branch() {
            Some((_, commit)) => Some(commit),
            None => line_of(&self.head_file),
        };
        plain
            .filter(is_id)
            .or_else(|| self.git.run(&["rev-parse", "--verify", "--quiet", "HEAD"]).ok())
    }

    /// The branch and its commit, where each is a file of one line. That saves starting git for
    /// what every loop asks.
    pub(super) fn plain_branch(&self) -> Option<(String, String)> {
        let name = line_of(&self.head_file)?.strip_prefix("ref: refs/heads/")?.to_owned();
        let commit = line_of(&self.branches.join(&name)).filter(|it| !it.starts_with("ref:"))?;
        Some((name, commit))
    }

    /// Oldest first.
    pub fn commits_since(&self, earlier: Option<&str>) -> Vec<Commit> {
        if earlier == self.head().as_deref() {
            return Vec::new();
        }
        let range = earlier.map_or("HEAD".to_owned(), |earlier| format!("{earlier}..HEAD"));
        let log = self
            .git
            .run(&[
                "log",
                "--no-show-signature",
                "--reverse",
                "-n",
                "50",
                "--format=%h %s",
                &range,
                "--",
            ])
            .unwrap_or_default();
        let commit = |line: &str| {
            line.split_once(' ').map(|(id, subject)| Commit {
                id: id.to_owned(),
                subject: text::one_line(subject, 200),
            })
        };
        log.lines().filter_map(commit).collect()
    }
}
