//! Snapshots of the working tree as git trees, made without touching the user's repository.
//!
//! Each uses a throwaway copy of the index, and writes objects to a private folder that borrows
//! from the repository's own.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::forms::Forms;
use super::{Git, GitError, NO_HOOKS, NOT_SPARSE, Repository, names, supervision};
use crate::host::files;
use crate::host::store::objects::Objects;
use crate::model::analysis::progress::{Change, Version};
use crate::model::text::pattern;
use crate::model::units::ContentId;

const GITLINK: u32 = 0o160000;
const SETTINGS: &[&str] = &[
    NO_HOOKS,
    NOT_SPARSE,
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "core.fsmonitor=false",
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
    forms: Forms,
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
        let git = Git {
            variables: vec![("GIT_OBJECT_DIRECTORY", objects.clone())],
            ..repository.git.with_settings(SETTINGS)
        };
        Ok(Self {
            repository: repository.clone(),
            git,
            objects: Objects(objects),
            assumed_unchanged: Vec::new(),
            skip_worktree: Vec::new(),
            forms: Forms::new(&repository.git.folder, folder.join("forms")),
            nested: BTreeSet::new(),
            unreadable: BTreeSet::new(),
        })
    }

    /// Looks through the user's index for what would hide changes from a snapshot.
    pub fn survey(&mut self) -> Result<(), GitError> {
        (self.assumed_unchanged, self.skip_worktree) = Default::default();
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

    /// Those of the paths that exist but that a snapshot would pass over.
    pub fn ignored_among(&self, paths: &[String]) -> Vec<String> {
        let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
        let listed = |paths: &[String]| {
            self.git
                .run(&args.into_iter().chain(paths.iter().map(String::as_str)).collect::<Vec<_>>())
                .unwrap_or_default()
        };
        paths
            .chunks(100)
            .map(listed)
            .flat_map(|listing| {
                listing.split_terminator('\0').map(str::to_owned).collect::<Vec<_>>()
            })
            .collect()
    }

    /// `forced` paths are included even if they are ignored.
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
        let forced: String = forced
            .iter()
            .filter(|path| self.git.folder.join(path).exists())
            .map(|path| format!("{path}\0"))
            .collect();
        if !forced.is_empty() {
            git.feed(&["update-index", "--add", "--replace", "-z", "--stdin"], forced.as_bytes())?;
        }
        let tree = ContentId(git.run(&["write-tree"])?);
        self.forms.note(&tree, &uncommitted)?;
        Ok(Staged { tree, git, _index: index })
    }

    /// Git walks into a repository like any folder once the index has a path inside it. The path
    /// that we put there does not exist, so the next `git add` drops it again.
    fn open_nested(&self, git: &Git, folders: &BTreeSet<String>) -> Result<(), GitError> {
        let present: Vec<_> = folders
            .iter()
            .filter(|folder| self.git.path_of(folder).join(".git").exists())
            .collect();
        if present.is_empty() {
            return Ok(());
        }
        let empty = git.run(&["hash-object", "--stdin"])?;
        let prefix = &self.repository.prefix;
        let entries: String = present
            .iter()
            .map(|folder| {
                format!(
                    "0 {empty}\t{prefix}{folder}\x00100644 \
                     {empty}\t{prefix}{folder}/.ralph-partial-\0"
                )
            })
            .collect();
        git.feed(&["update-index", "-z", "--index-info"], &names::to_bytes(&entries)).map(drop)
    }

    pub fn changes(&mut self, from: &ContentId, to: &ContentId) -> Result<Vec<Change>, GitError> {
        let changes = changes_between(&self.git, &from.0, &to.0)?;
        let is_link = |change: &&Change| change.new.as_ref().is_some_and(|new| new.mode == GITLINK);
        self.nested.extend(changes.iter().filter(is_link).map(|change| change.path.clone()));
        Ok(changes)
    }

    pub fn has(&self, tree: &ContentId) -> bool {
        self.git.run(&["cat-file", "-e", &tree.0]).is_ok()
    }

    pub fn contents(&self, file: &ContentId, most_bytes: u64) -> Option<Vec<u8>> {
        let size: u64 = self.git.run(&["cat-file", "-s", &file.0]).ok()?.parse().ok()?;
        (size <= most_bytes).then(|| self.git.feed(&["cat-file", "blob", &file.0], b"").ok())?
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
        Ok(u32::from_str_radix(mode, 8)
            .ok()
            .map(|mode| Version { id: ContentId(id.to_owned()), mode }))
    }

    /// A stored file as git would check it out at this path.
    pub fn checked_out(&self, file: &ContentId, path: &str) -> Result<Vec<u8>, GitError> {
        let path = format!("--path={}{path}", self.repository.prefix);
        self.git.feed(&["cat-file", "--filters", &path, &file.0], b"")
    }

    /// Hands the patch between two trees to `show`, which reads it as git writes it.
    pub fn patch(
        &self,
        from: &ContentId,
        to: &ContentId,
        show: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
    ) -> Result<(), GitError> {
        let args = ["diff-tree", "-p", "-M", "--relative", &from.0, &to.0];
        let failed = |error: io::Error| GitError::of_command(&args, &error.to_string());
        let mut command = supervision::direct_command(&self.git.command(&args));
        let mut git = command.stderr(std::process::Stdio::null()).spawn().map_err(failed)?;
        let shown = git.stdout.take().map_or(Ok(()), |patch| show(&mut BufReader::new(patch)));
        let status = git.wait().map_err(failed)?;
        // If the reader has gone, as `head` does, git ends by a broken pipe.
        if status.success() || shown.is_err() {
            Ok(())
        } else {
            Err(GitError::of_command(&args, "an object is missing"))
        }
    }

    /// Makes the project's files those of `tree`, and gives what changed. `saved` must be the
    /// present, taken with `forced`.
    pub fn restore(
        &mut self,
        tree: &ContentId,
        saved: &ContentId,
        forced: &[String],
    ) -> Result<Vec<Change>, GitError> {
        let present = self.stage(forced)?;
        if !self.changes(saved, &present.tree)?.is_empty() {
            return Err(GitError::of_command(
                &["restore"],
                "files changed while they were being saved",
            ));
        }
        // Better to refuse now than to stop with half of the files restored.
        self.git.run(&["rev-list", "--objects", "--quiet", &tree.0])?;
        let mut changes = self.changes(saved, tree)?;
        let paths = |changes: &[Change]| {
            changes.iter().map(|change| change.path.clone()).collect::<Vec<_>>()
        };
        self.forms.note(saved, &paths(&changes))?;
        let restore = [
            "restore",
            "--source",
            &tree.0,
            "--worktree",
            "--no-recurse-submodules",
            "--pathspec-file-nul",
            "--pathspec-from-file=-",
        ];

        // A file that the old tree lacks only because it ignored it, such as `.env`, was there all along.
        let rules = changes.iter().filter(|change| {
            change.path.rsplit('/').next() == Some(".gitignore") && change.new.is_some()
        });
        let rules: String = rules.map(|change| format!("{}\0", change.path)).collect();
        if !rules.is_empty() {
            present.git.feed(&restore, &names::to_bytes(&rules))?;
        }
        let ignored =
            present.git.run(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])?;
        let ignored: HashSet<_> = ignored.split('\0').collect();
        let spared = changes
            .extract_if(.., |change| change.new.is_none() && ignored.contains(&*change.path));
        let spared: String = spared.map(|change| format!("{}\0", change.path)).collect();
        present.git.feed(
            &["update-index", "--force-remove", "-z", "--stdin"],
            &names::to_bytes(&spared),
        )?;

        self.git.keeping_modes(&paths(&changes), || present.git.feed(&restore, b"."))?;
        self.forms.apply(tree, &paths(&changes))?;
        Ok(changes)
    }

    pub fn forget_all_but(&self, trees: &[&ContentId]) {
        self.forms.keep_only(trees);
    }

    /// The objects that these trees are made of.
    pub fn reachable(&self, trees: &[&ContentId]) -> Result<HashSet<ContentId>, GitError> {
        let wanted: String = trees.iter().map(|tree| format!("{}\n", tree.0)).collect();
        let args = [
            "rev-list",
            "--objects",
            "--no-object-names",
            "--ignore-missing",
            "--missing=allow-any",
            "--stdin",
        ];
        let listing = self.git.feed(&args, wanted.as_bytes())?;
        Ok(String::from_utf8_lossy(&listing).lines().map(|id| ContentId(id.to_owned())).collect())
    }

    /// Where the throwaway indexes are. A killed run can leave one behind.
    pub fn scratch(&self) -> PathBuf {
        self.objects.0.with_file_name("scratch")
    }
}

/// The files under git's folder that differ between two trees.
pub(super) fn changes_between(git: &Git, from: &str, to: &str) -> Result<Vec<Change>, GitError> {
    let listing = git.run(&[
        "diff-tree",
        "-r",
        "-z",
        "--raw",
        "--numstat",
        "--no-renames",
        "--relative",
        from,
        to,
    ])?;
    let (mut fields, mut changes) = (listing.split('\0').peekable(), Vec::new());
    while let Some(raw) = fields.next_if(|field| field.starts_with(':')) {
        let (Some(path), [old_mode, new_mode, old, new, _]) =
            (fields.next(), &raw[1..].split(' ').collect::<Vec<_>>()[..])
        else {
            break;
        };
        let version = |mode: &str, id: &str| {
            u32::from_str_radix(mode, 8)
                .ok()
                .filter(|&mode| mode != 0)
                .map(|mode| Version { id: ContentId(id.to_owned()), mode })
        };
        changes.push(Change {
            path: path.to_owned(),
            old: version(old_mode, old),
            new: version(new_mode, new),
            lines: None,
        });
    }
    for (change, counts) in changes.iter_mut().zip(fields) {
        let mut counts = counts.split('\t').map(|count| count.parse().ok());
        change.lines = counts.next().flatten().zip(counts.next().flatten());
    }
    Ok(changes)
}

/// What `git add` came across.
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
    let complaints = &output.stderr;
    // Exit code 1 means that some file could not be read, which must not stop a run. A file that
    // could not be stored must: its changes would look like no progress.
    if !matches!(output.code, Some(0 | 1))
        || (cfg!(windows) && !output.succeeded() && complaints.is_empty())
        || complaints.contains("insert into database")
    {
        return Err(GitError::of_command(&args, complaints));
    }
    let path = |line: &str| {
        Some(line.strip_prefix("add '")?.strip_suffix('\'')?.strip_prefix(prefix)?.to_owned())
    };
    let files = names::from_bytes(&output.stdout).lines().filter_map(path).collect();
    if complaints.is_empty() {
        return Ok(Added { files, ..Added::default() });
    }
    let named_by = |pattern: &regex::Regex| {
        let name = |found: regex::Captures| {
            Some(found.get(1).or(found.get(2))?.as_str().strip_prefix(prefix)?.to_owned())
        };
        pattern.captures_iter(complaints).filter_map(name).collect()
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
