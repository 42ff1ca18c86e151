//! The repository that a project lies in: its files, its index, and its latest commits.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{GITLINK, Git, GitError, names, read_line};
use crate::engine::Commit;
use crate::host::files::{self, Context, FileError};
use crate::model::text;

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
    /// Like [`Self::open`], but returns `None` for a repository that git refuses to work in.
    pub fn find(root: &Path) -> Option<Self> {
        Self::open(root).ok().flatten()
    }

    /// Opens the repository around `root`. Returns `None` without git or a repository, and for an
    /// ignored folder, where git would see no change. Fails if git refuses to work in it.
    pub fn open(root: &Path) -> Result<Option<Self>, GitError> {
        let Some(git) = Git::at(root) else { return Ok(None) };
        let mut args = vec!["rev-parse", "--is-inside-work-tree", "--show-prefix"];
        for name in ["index", "objects", "info/exclude", "HEAD", "refs/heads"] {
            args.extend(["--git-path", name]);
        }
        let answer = match git.run(&args) {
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
            && git
                .with_settings(&[super::NO_FILE_MONITOR])
                .run(&[&listing[..], &["--no-empty-directory"]].concat())?
                .is_empty()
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

    /// The project's path from the top, with a last `/` unless it is empty.
    pub fn project_folder(&self) -> &str {
        &self.prefix
    }

    /// The same repository, as if the project were at its top.
    pub fn whole(&self) -> Self {
        Self {
            git: Git { folder: self.top_folder(), ..self.git.clone() },
            prefix: String::new(),
            ..self.clone()
        }
    }

    /// A temporary copy of the index, made in `folder`.
    pub(super) fn copy_of_index(&self, folder: &Path) -> Result<tempfile::TempPath, FileError> {
        fs::create_dir_all(folder).to("create", folder)?;
        // Only a name: git takes a missing index for an empty one, but not an empty file.
        let named = tempfile::Builder::new().rand_bytes(16).make_in(folder, |_| Ok(()));
        let index = named.to("write in", folder)?.into_temp_path();
        if let Ok(modified) = self.index.metadata().and_then(|metadata| metadata.modified()) {
            // Git trusts a file's size and time only if they are older than the index itself.
            let copy = fs::copy(&self.index, &index)
                .and_then(|_| File::options().write(true).open(&index));
            copy.and_then(|copy| copy.set_modified(modified)).to("write", &index)?;
        }
        Ok(index)
    }

    /// Makes git ignore these patterns, without touching the user's `.gitignore`.
    pub fn hide(&self, patterns: &[&str]) -> Result<(), FileError> {
        let present = names::from_bytes(&fs::read(&self.exclude).unwrap_or_default());
        let mut missing = patterns.to_vec();
        missing.retain(|pattern| !present.lines().any(|line| line == *pattern));
        // With the repository gone there is nothing to hide from, and nothing to recreate.
        if missing.is_empty() || !self.objects.exists() {
            return Ok(());
        }
        let lines = format!("\n# Ralph's state files and logs\n{}\n", missing.join("\n"));
        files::append(&self.exclude, lines.as_bytes())
    }

    /// The folders of the repository's other worktrees.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        if !self.objects.with_file_name("worktrees").exists() {
            return Vec::new();
        }
        let listing = self.git.run(&["worktree", "list", "--porcelain"]).unwrap_or_default();
        listing.lines().filter_map(|line| line.strip_prefix("worktree ")).map(Into::into).collect()
    }

    /// The folder of the checkout or worktree that has this branch checked out.
    pub fn worktree_on(&self, branch: &str) -> Option<PathBuf> {
        let listing = self.git.run(&["worktree", "list", "--porcelain"]).ok()?;
        let wanted = format!("branch refs/heads/{branch}");
        let entry = listing.split("\n\n").find(|entry| entry.lines().any(|line| line == wanted))?;
        Some(entry.lines().next()?.strip_prefix("worktree ")?.into())
    }

    /// Links the worktrees to the repository again after it was moved. Git before 2.29 cannot.
    pub fn repair_worktrees(&self) -> Result<(), GitError> {
        self.git.run(&["worktree", "repair"]).map(drop)
    }

    pub fn uncommitted(&self) -> Result<Vec<Uncommitted>, GitError> {
        let entries = self.git.status(&["--porcelain=v2", "--ignore-submodules=dirty"])?;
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
        let entry = names::nul_terminated([entry]);
        self.git.feed(&["update-index", "-z", "--index-info"], &entry).map(drop)
    }

    /// Takes these files out of the index, and leaves them on disk.
    pub fn untrack<'a>(&self, paths: impl IntoIterator<Item = &'a String>) -> Result<(), GitError> {
        let paths = names::nul_terminated(paths);
        if !paths.is_empty() {
            self.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], &paths)?;
        }
        Ok(())
    }

    /// A file of the project as git would check it out from the commit. `None` if that lacks it.
    pub fn file_in(&self, commit: &str, path: &str) -> Option<Vec<u8>> {
        let object = format!("{commit}:{}{path}", self.prefix);
        self.git.feed(&["cat-file", "--filters", &object], b"").ok()
    }

    pub fn unstage(&self, paths: &[String]) -> Result<(), GitError> {
        self.git.on_paths(&["reset", "--quiet"], paths)
    }

    /// Returns the commit, or the empty tree if there is no commit yet.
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
        let plain = match self.branch_from_files() {
            Some((_, commit)) => Some(commit),
            None => read_line(&self.head_file),
        };
        plain.filter(is_id).or_else(|| self.git.id_of("HEAD"))
    }

    /// Reads the branch and its commit from git's files, where each is a file of one line. Every
    /// loop asks for them, and this saves starting git.
    pub(super) fn branch_from_files(&self) -> Option<(String, String)> {
        let name = read_line(&self.head_file)?.strip_prefix("ref: refs/heads/")?.to_owned();
        let commit =
            read_line(&self.branches.join(&name)).filter(|line| !line.starts_with("ref:"))?;
        Some((name, commit))
    }

    /// The message of the last commit.
    pub fn last_message(&self) -> String {
        self.git
            .run(&["log", "-1", "--no-show-signature", "--format=%B", "HEAD", "--"])
            .unwrap_or_default()
    }

    /// The last 50 commits after `earlier`, oldest first.
    pub fn commits_since(&self, earlier: Option<&str>) -> Vec<Commit> {
        if earlier == self.head().as_deref() {
            return Vec::new();
        }
        let range = earlier.map_or("HEAD".to_owned(), |earlier| format!("{earlier}..HEAD"));
        let args =
            ["log", "--no-show-signature", "--reverse", "-n50", "--format=%h %s", &range, "--"];
        let log = self.git.run(&args).unwrap_or_default();
        let commit = |line: &str| {
            let (id, subject) = line.split_once(' ')?;
            Some(Commit { id: id.to_owned(), subject: text::one_line(subject, 200) })
        };
        log.lines().filter_map(commit).collect()
    }

    /// The top of the working tree.
    pub fn top_folder(&self) -> PathBuf {
        self.git
            .folder
            .ancestors()
            .nth(self.prefix.matches('/').count())
            .unwrap_or(&self.git.folder)
            .to_owned()
    }
}

fn read_status(entry: &str, prefix: &str) -> Option<Uncommitted> {
    const ABSENT: &str = "000000";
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
