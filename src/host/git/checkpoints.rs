//! Snapshots of the working tree as git trees, made without touching the user's repository.
//!
//! Each snapshot uses a temporary copy of the index, and writes objects to a private folder that
//! borrows from the repository's own.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::metadata::{self, MetadataStore};
use super::{Git, GitError, NO_HOOKS, NOT_SPARSE, Repository, names, supervision};
use crate::host::files;
use crate::host::store::objects::Objects;
use crate::model::analysis::progress::{Change, Version};
use crate::model::text::pattern;
use crate::model::units::ContentId;

const GITLINK: u32 = 0o160000;
/// A larger file that two sides have changed is not merged.
const MAX_MERGED_BYTES: u64 = 16 << 20;
const SETTINGS: &[&str] = &[
    NO_HOOKS,
    NOT_SPARSE,
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "core.fsmonitor=false",
    // The temporary index is written twice and never kept. Git before 2.40 ignores this.
    "index.skipHash=true",
    // Only loose objects can be pruned one by one.
    "core.bigFileThreshold=2047m",
];

pub struct Checkpoints {
    repository: Repository,
    git: Git,
    pub objects: Objects,
    /// Files that the user's index tells git not to look at.
    assumed_unchanged: Vec<u8>,
    skip_worktree: Vec<u8>,
    metadata: MetadataStore,
    /// Repositories inside the project. Their files are recorded as the project's own.
    nested: BTreeSet<String>,
    /// The files and folders that the last snapshot could not read.
    pub unreadable: BTreeSet<String>,
}

/// A snapshot, and the index that it was written from.
struct Staged {
    tree: ContentId,
    git: Git,
    _index: tempfile::TempPath,
}

impl Checkpoints {
    pub fn open(repository: &Repository, folder: &Path) -> Result<Self, GitError> {
        let objects = folder.join("git");
        let borrowed = format!("{}\n", repository.objects.to_string_lossy());
        if fs::read(objects.join("info/alternates")).ok().as_deref() != Some(borrowed.as_bytes()) {
            files::write_atomic(&objects.join("info/alternates"), borrowed.as_bytes())?;
        }
        let env = vec![("GIT_OBJECT_DIRECTORY", objects.clone())];
        let git = Git { env, ..repository.git.with_settings(SETTINGS) };
        Ok(Self {
            repository: repository.clone(),
            git,
            objects: Objects(objects),
            assumed_unchanged: Vec::new(),
            skip_worktree: Vec::new(),
            metadata: MetadataStore::new(&repository.git.folder, folder.join("forms")),
            nested: BTreeSet::new(),
            unreadable: BTreeSet::new(),
        })
    }

    /// Scans the user's index for entries that would hide changes from a snapshot.
    pub fn scan_index(&mut self) -> Result<(), GitError> {
        self.assumed_unchanged.clear();
        self.skip_worktree.clear();
        for entry in self.git.feed(&["ls-files", "-v", "--stage", "-z"], b"")?.split(|&b| b == 0) {
            let Some(tab) = entry.iter().position(|&b| b == b'\t') else { continue };
            let path = &entry[tab + 1..];
            if entry[2..].starts_with(b"160000") {
                self.nested.insert(names::from_bytes(path));
            }
            if entry[0].is_ascii_lowercase() {
                self.assumed_unchanged.extend([path, b"\0"].concat());
            }
            // In a sparse checkout such a file is absent, and must not look deleted.
            if entry[0].eq_ignore_ascii_case(&b's')
                && self.git.path_of(&names::from_bytes(path)).is_file()
            {
                self.skip_worktree.extend([path, b"\0"].concat());
            }
        }
        Ok(())
    }

    /// Returns the paths that exist but that a snapshot would leave out as ignored.
    pub fn ignored_among(&self, paths: &[String]) -> Vec<String> {
        self.git.ignored_among(paths).flat_map(Result::unwrap_or_default).collect()
    }

    /// Takes a snapshot, and returns its tree. `forced` paths are included even if they are ignored.
    pub fn take(&mut self, forced: &[String]) -> Result<ContentId, GitError> {
        Ok(self.stage(forced)?.tree)
    }

    fn stage(&mut self, forced: &[String]) -> Result<Staged, GitError> {
        let index = self.repository.copy_of_index(&self.scratch())?;
        let git = self.git.with_index(&index);
        for (flag, paths) in [
            ("--no-assume-unchanged", &self.assumed_unchanged),
            ("--no-skip-worktree", &self.skip_worktree),
        ] {
            if !paths.is_empty() {
                git.output(&["update-index", flag, "-z", "--stdin"], paths)?;
            }
        }
        let (mut unopened, mut uncommitted) = (self.nested.clone(), forced.to_vec());
        loop {
            self.open_nested(&git, &unopened)?;
            let added = add_all(&git, &self.repository.prefix)?;
            uncommitted.extend(added.files);
            self.unreadable = added.unreadable;
            unopened = &added.repositories - &self.nested;
            if unopened.is_empty() {
                break;
            }
            self.nested.extend(unopened.iter().cloned());
        }
        let forced =
            names::nul_terminated(forced.iter().filter(|path| self.git.folder.join(path).exists()));
        if !forced.is_empty() {
            git.feed(&["update-index", "--add", "--replace", "-z", "--stdin"], &forced)?;
        }
        let tree = ContentId(git.run(&["write-tree"])?);
        self.metadata.save(&tree, &uncommitted)?;
        Ok(Staged { tree, git, _index: index })
    }

    /// Git walks into a repository like any folder once the index has a path inside it. The path
    /// that we put there does not exist, so the next `git add` drops it again.
    fn open_nested(&self, git: &Git, folders: &BTreeSet<String>) -> Result<(), GitError> {
        let is_present = |folder: &&String| self.git.path_of(folder).join(".git").exists();
        let present: Vec<_> = folders.iter().filter(is_present).collect();
        if present.is_empty() {
            return Ok(());
        }
        let empty = git.run(&["hash-object", "--stdin"])?;
        let prefix = &self.repository.prefix;
        let entries = names::nul_terminated(present.iter().flat_map(|folder| {
            let path = format!("{prefix}{folder}");
            [
                format!("0 {empty}\t{path}"),
                format!("100644 {empty}\t{path}/{}", files::PARTIAL_PREFIX),
            ]
        }));
        git.feed(&["update-index", "-z", "--index-info"], &entries).map(drop)
    }

    pub fn changes(&mut self, from: &ContentId, to: &ContentId) -> Result<Vec<Change>, GitError> {
        let changes = changes_between(&self.git, &from.0, &to.0)?;
        let is_link = |change: &&Change| change.new.as_ref().is_some_and(|new| new.mode == GITLINK);
        self.nested.extend(changes.iter().filter(is_link).map(|change| change.path.clone()));
        Ok(changes)
    }

    /// Stores `ours` with the changes from `base` to `theirs`. Returns `None` if they conflict.
    pub fn merge(
        &self,
        base: &Version,
        ours: &Version,
        theirs: &Version,
    ) -> Result<Option<Version>, GitError> {
        let [Some(old), Some(own), Some(other)] =
            [base, ours, theirs].map(|version| self.contents(&version.id, MAX_MERGED_BYTES))
        else {
            return Ok(None);
        };
        let Some(merged) = self.repository.merge_contents(&old, &own, &other)? else {
            return Ok(None);
        };
        let mode = if ours.mode == base.mode { theirs.mode } else { ours.mode };
        Ok(Some(Version { id: self.store(&merged)?, mode }))
    }

    /// Stores a file's contents for use in [`Self::with_changes`].
    fn store(&self, bytes: &[u8]) -> Result<ContentId, GitError> {
        let id = self.git.feed(&["hash-object", "-w", "--stdin"], bytes)?;
        Ok(ContentId(String::from_utf8_lossy(&id).trim().to_owned()))
    }

    pub fn files(&self, tree: &ContentId) -> Result<Vec<String>, GitError> {
        self.git.paths(&["ls-tree", "-r", "-z", "--name-only", &tree.0])
    }

    /// Writes a tree that is `tree` with the new version of each of `changes`.
    pub fn with_changes(
        &self,
        tree: &ContentId,
        changes: &[Change],
    ) -> Result<ContentId, GitError> {
        let index = self.repository.copy_of_index(&self.scratch())?;
        let (git, prefix) = (self.git.with_index(&index), &self.repository.prefix);
        git.run(&["read-tree", &tree.0])?;
        let entry = |Change { path, old, new, .. }: &Change| {
            // A mode of zero removes the file.
            let mode = new.as_ref().map_or(0, |new| new.mode);
            Some(format!("{mode:o} {}\t{prefix}{path}", new.as_ref().or(old.as_ref())?.id.0))
        };
        let entries = names::nul_terminated(changes.iter().filter_map(entry));
        git.feed(&["update-index", "-z", "--index-info"], &entries)?;
        Ok(ContentId(git.run(&["write-tree"])?))
    }

    pub fn has(&self, tree: &ContentId) -> bool {
        self.git.run(&["cat-file", "-e", &tree.0]).is_ok()
    }

    pub fn contents(&self, file: &ContentId, max_bytes: u64) -> Option<Vec<u8>> {
        let size: u64 = self.git.run(&["cat-file", "-s", &file.0]).ok()?.parse().ok()?;
        if size > max_bytes {
            return None;
        }
        self.git.feed(&["cat-file", "blob", &file.0], b"").ok()
    }

    /// Whether the index or any snapshot so far has shown a repository inside the project.
    pub fn has_inner_repositories(&self) -> bool {
        !self.nested.is_empty()
    }

    /// One file of the project as a tree or a commit has it.
    pub fn version_in(&self, tree: &ContentId, path: &str) -> Result<Option<Version>, GitError> {
        let entry = self.git.run(&["ls-tree", &tree.0, "--", path])?;
        let [mode, "blob", id, ..] = entry.split([' ', '\t']).collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        Ok(parse_version(mode, id))
    }

    /// A stored file as git would check it out at this path.
    pub fn checked_out(&self, file: &ContentId, path: &str) -> Result<Vec<u8>, GitError> {
        let path = format!("--path={}{path}", self.repository.prefix);
        self.git.feed(&["cat-file", "--filters", &path, &file.0], b"")
    }

    /// Streams the patch between two trees to `show`, as git writes it.
    pub fn patch(
        &self,
        from: &ContentId,
        to: &ContentId,
        show: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
    ) -> Result<(), GitError> {
        let args = ["diff-tree", "-p", "-M", "--relative", &from.0, &to.0];
        let failed = |error: io::Error| GitError::from_stderr(&args, &error.to_string());
        let mut command =
            supervision::direct_command(&super::confinement::confine(&self.git, &args, false).0);
        let mut git = command.stderr(std::process::Stdio::null()).spawn().map_err(failed)?;
        let shown = git.stdout.take().map_or(Ok(()), |patch| show(&mut BufReader::new(patch)));
        let status = git.wait().map_err(failed)?;
        // If the reader has gone, as `head` does, git ends by a broken pipe.
        if status.success() || shown.is_err() {
            Ok(())
        } else {
            Err(GitError::from_stderr(&args, "an object is missing"))
        }
    }

    /// Restores the project's files to `tree`, and returns what changed. `saved` must be a snapshot
    /// of the files as they are now, taken with `forced`.
    pub fn restore(
        &mut self,
        tree: &ContentId,
        saved: &ContentId,
        forced: &[String],
    ) -> Result<Vec<Change>, GitError> {
        let present = self.stage(forced)?;
        if !self.changes(saved, &present.tree)?.is_empty() {
            let reason = "files changed while they were being saved";
            return Err(GitError::from_stderr(&["restore"], reason));
        }
        // Better to refuse now than to stop with half of the files restored.
        self.git.run(&["rev-list", "--objects", "--quiet", &tree.0])?;
        let mut changes = self.changes(saved, tree)?;
        self.metadata.save(saved, &paths_of(&changes))?;
        let restore = ["restore", "--source", &tree.0, "--worktree", "--no-recurse-submodules"];

        // A file that the old tree lacks only because it ignored it, such as `.env`, was there all
        // along. So the old ignore rules are restored first, and the files they name are spared.
        let rules = changes
            .iter()
            .filter(|change| names::is_gitignore(&change.path) && change.new.is_some());
        present.git.on_paths(&restore, &paths_of(rules))?;
        let list_ignored = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        let ignored = present.git.paths(&list_ignored)?;
        let ignored: HashSet<_> = ignored.into_iter().collect();
        let spared =
            changes.extract_if(.., |change| change.new.is_none() && ignored.contains(&change.path));
        let spared = names::nul_terminated(spared.map(|change| change.path));
        present.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], &spared)?;

        let paths = paths_of(&changes);
        metadata::keeping_modes(&self.git, &paths, || {
            present.git.on_paths(&restore, &[".".into()])
        })?;
        self.metadata.apply(tree, &paths)?;
        Ok(changes)
    }

    pub fn forget_all_but(&self, trees: &[&ContentId]) {
        self.metadata.keep_only(trees);
    }

    /// The objects that these trees are made of.
    pub fn reachable(&self, trees: &[&ContentId]) -> Result<HashSet<ContentId>, GitError> {
        let wanted: String = trees.iter().map(|tree| format!("{}\n", tree.0)).collect();
        let list = ["rev-list", "--objects", "--no-object-names", "--stdin"];
        let args = [&list[..], &["--ignore-missing", "--missing=allow-any"]].concat();
        let listing = self.git.feed(&args, wanted.as_bytes())?;
        Ok(String::from_utf8_lossy(&listing).lines().map(|id| ContentId(id.to_owned())).collect())
    }

    /// The folder of the temporary indexes. A killed run can leave an index behind.
    pub fn scratch(&self) -> PathBuf {
        self.objects.0.with_file_name("scratch")
    }
}

fn paths_of<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<String> {
    changes.into_iter().map(|change| change.path.clone()).collect()
}

/// Returns `None` for a mode of zero, which git prints for an absent file.
fn parse_version(mode: &str, id: &str) -> Option<Version> {
    let mode = u32::from_str_radix(mode, 8).ok().filter(|&mode| mode != 0)?;
    Some(Version { id: ContentId(id.to_owned()), mode })
}

/// The files under git's folder that differ between two trees.
pub(super) fn changes_between(git: &Git, from: &str, to: &str) -> Result<Vec<Change>, GitError> {
    let diff = ["diff-tree", "-r", "-z", "--raw", "--numstat", "--no-renames", "--relative"];
    let listing = git.run(&[&diff[..], &[from, to]].concat())?;
    let (mut fields, mut changes) = (listing.split('\0').peekable(), Vec::new());
    while let Some(raw) = fields.next_if(|field| field.starts_with(':')) {
        let (Some(path), [old_mode, new_mode, old, new, _]) =
            (fields.next(), &raw[1..].split(' ').collect::<Vec<_>>()[..])
        else {
            break;
        };
        let (old, new) = (parse_version(old_mode, old), parse_version(new_mode, new));
        changes.push(Change { path: path.to_owned(), old, new, lines: None });
    }
    for (change, counts) in changes.iter_mut().zip(fields) {
        let mut counts = counts.split('\t').map(|count| count.parse().ok());
        change.lines = counts.next().flatten().zip(counts.next().flatten());
    }
    Ok(changes)
}

/// The files, inner repositories and unreadable paths that `git add` reported.
#[derive(Default)]
struct Added {
    files: Vec<String>,
    repositories: BTreeSet<String>,
    unreadable: BTreeSet<String>,
}

/// Stages the whole project.
fn add_all(git: &Git, prefix: &str) -> Result<Added, GitError> {
    let args = ["add", "--all", "--ignore-errors", "--verbose", "--", "."];
    let output = git.output(&args, b"")?;
    let stderr = &output.stderr;
    // Exit code 1 means that some file could not be read, which must not stop a run. A file that
    // could not be stored must: its changes would look like no progress.
    if !matches!(output.code, Some(0 | 1))
        || (cfg!(windows) && !output.succeeded() && stderr.is_empty())
        || stderr.contains("insert into database")
    {
        return Err(GitError::from_stderr(&args, stderr));
    }
    let path = |line: &str| {
        Some(line.strip_prefix("add '")?.strip_suffix('\'')?.strip_prefix(prefix)?.to_owned())
    };
    let files = names::from_bytes(&output.stdout).lines().filter_map(path).collect();
    if stderr.is_empty() {
        return Ok(Added { files, ..Added::default() });
    }
    let named_by = |pattern: &regex::Regex| {
        let name = |found: regex::Captures| {
            Some(found.get(1).or(found.get(2))?.as_str().strip_prefix(prefix)?.to_owned())
        };
        pattern.captures_iter(stderr).filter_map(name).collect()
    };
    Ok(Added {
        files,
        repositories: named_by(pattern!(
            r"(?m)adding embedded git repository: (.+)$|'(.+)/' does not have a commit checked out"
        )),
        unreadable: named_by(pattern!(
            r#"(?m)^error: open\("(.+)"\): |^warning: could not open directory '(.+)': Permission"#
        )),
    })
}
