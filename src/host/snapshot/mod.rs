//! Snapshots of the project: by git where there is a repository, else by reading the files.

mod plain;
mod steps;

use std::collections::{BTreeSet, HashSet};
use std::io::{self, BufRead};
use std::path::Path;

use self::plain::Plain;
pub use self::steps::StepTrees;
use crate::host::contents::Contents;
use crate::host::git::{Checkpoints, GitError, Repository};
use crate::host::project::own_files;
use crate::host::store::Store;
use crate::host::store::objects::Objects;
use crate::model::analysis::progress::{Change, Version};
use crate::model::units::ContentId;

/// Larger files are compared only by their hash.
const READABLE_BYTES: u64 = 1 << 20;
/// Parts of a file's mode.
const FILE_TYPE: u32 = 0o170000;
const LINK: u32 = 0o120000;
const EXECUTABLE: u32 = 0o100;

pub struct Snapshots {
    kind: Kind,
    /// The prompt, plan and settings, where the user has git ignore them.
    forced: Vec<String>,
}

enum Kind {
    Git(Box<Checkpoints>),
    Plain(Plain),
}

impl Snapshots {
    /// Opens the existing snapshots for reading. To take new ones, call [`Self::prepare`] first.
    pub fn open(
        root: &Path,
        repository: Option<&Repository>,
        store: &Store,
    ) -> Result<Self, GitError> {
        let folder = store.path("checkpoints");
        let kind = match repository {
            Some(repository) => Kind::Git(Box::new(Checkpoints::open(repository, &folder)?)),
            None => Kind::Plain(Plain::new(root, Objects(folder.join("files")))),
        };
        Ok(Self { kind, forced: Vec::new() })
    }

    /// Prepares to take snapshots, which include `always` even if ignored. Hold the project's lock.
    pub fn prepare(&mut self, always: &[String]) -> Result<(), GitError> {
        if let Kind::Git(git) = &mut self.kind {
            git.scan_index()?;
            self.forced = git.ignored_among(always);
        }
        Ok(())
    }

    /// Has the next snapshots see the files that the index now tells git not to look at.
    pub fn scan_index(&mut self) -> Result<(), GitError> {
        match &mut self.kind {
            Kind::Git(git) => git.scan_index(),
            Kind::Plain(_) => Ok(()),
        }
    }

    /// Removes a killed run's temporary indexes. Do not call this while a worker takes a snapshot.
    pub fn remove_scratch(&self) {
        if let Kind::Git(git) = &self.kind {
            let _ = std::fs::remove_dir_all(git.scratch());
        }
    }

    pub fn take(&mut self) -> Result<ContentId, GitError> {
        match &mut self.kind {
            Kind::Git(git) => git.take(&self.forced),
            Kind::Plain(plain) => Ok(plain.take()?),
        }
    }

    /// The files and folders that the last snapshot could not read. Without git, none are known.
    pub fn unreadable(&self) -> BTreeSet<String> {
        self.by_git().map(|git| git.unreadable.clone()).unwrap_or_default()
    }

    pub fn by_git(&self) -> Option<&Checkpoints> {
        match &self.kind {
            Kind::Git(git) => Some(git),
            Kind::Plain(_) => None,
        }
    }

    pub fn has(&self, tree: &ContentId) -> bool {
        match &self.kind {
            Kind::Git(git) => !plain::is_plain(tree) && git.has(tree),
            Kind::Plain(plain) => plain.listing(tree).is_some(),
        }
    }

    /// `None` if a snapshot is gone: pruned, or made before the project gained or lost a repository.
    pub fn changes(&mut self, from: &ContentId, to: &ContentId) -> Option<Vec<Change>> {
        match &mut self.kind {
            _ if from == to => Some(Vec::new()),
            Kind::Git(git) => git.changes(from, to).ok(),
            Kind::Plain(plain) => plain.changes(from, to),
        }
    }

    /// Returns a file's text: empty for no file, and `None` for a file that is too large to read.
    pub fn text(&self, version: Option<&Version>) -> Option<String> {
        let Some(version) = version else { return Some(String::new()) };
        let bytes = match &self.kind {
            Kind::Git(git) => git.contents(&version.id, READABLE_BYTES),
            Kind::Plain(plain) => plain.objects.get(&version.id),
        };
        bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns a file as it would be on disk at `path`. Without git, only small text files are kept.
    pub fn contents(&self, version: &Version, path: &str) -> Option<Contents> {
        let is_link = version.mode & FILE_TYPE == LINK;
        let bytes = match &self.kind {
            Kind::Git(git) if is_link => git.contents(&version.id, READABLE_BYTES),
            Kind::Git(git) => git.checked_out(&version.id, path).ok(),
            Kind::Plain(plain) => plain.objects.get(&version.id),
        };
        let mode = if version.mode & EXECUTABLE == 0 { 0o644 } else { 0o755 };
        Some(Contents { bytes: bytes?, mode: (!is_link).then_some(mode) })
    }

    /// The paths of all the files in a snapshot. Empty if the snapshot is gone.
    pub fn files(&self, tree: &ContentId) -> Vec<String> {
        match &self.kind {
            Kind::Git(git) => git.files(tree).unwrap_or_default(),
            Kind::Plain(plain) => plain.listing(tree).unwrap_or_default().into_keys().collect(),
        }
    }

    /// Makes a snapshot that is `tree` with the new version of each of `changes`.
    pub fn with_changes(
        &self,
        tree: &ContentId,
        changes: &[Change],
    ) -> Result<ContentId, GitError> {
        match &self.kind {
            _ if changes.is_empty() => Ok(tree.clone()),
            Kind::Git(git) => git.with_changes(tree, changes),
            Kind::Plain(plain) => Ok(plain.with_changes(tree, changes)?),
        }
    }

    /// Hands the patch to `show`, in one or more pieces. `None` if a snapshot is gone.
    pub fn patch(
        &self,
        from: &ContentId,
        to: &ContentId,
        show: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
    ) -> Option<()> {
        match &self.kind {
            Kind::Git(git) => git.patch(from, to, show).ok(),
            Kind::Plain(plain) => {
                // An error means that nobody is reading any more.
                let _ = plain.patches(from, to)?.try_for_each(|patch| show(&mut patch.as_bytes()));
                Some(())
            }
        }
    }

    /// Snapshots the current files, lets `remember` record that snapshot, and only then restores
    /// `tree`. Returns what changed, or `None` if there is no repository.
    pub fn restore<E: From<GitError>>(
        &mut self,
        tree: &ContentId,
        remember: impl FnOnce(ContentId) -> Result<(), E>,
    ) -> Result<Option<Vec<Change>>, E> {
        let Kind::Git(git) = &mut self.kind else { return Ok(None) };
        let present = git.take(&self.forced)?;
        // An ignored file that stands where the old tree had one would be overwritten unsaved.
        let arriving =
            git.changes(&present, tree)?.into_iter().filter(|change| change.old.is_none());
        let arriving: Vec<_> = arriving.map(|change| change.path).collect();
        let forced = [self.forced.clone(), git.ignored_among(&arriving)].concat();
        let saved = git.take(&forced)?;
        remember(saved.clone())?;
        Ok(Some(git.restore(tree, &saved, &forced)?))
    }

    /// Above `max_bytes`, deletes all but the `needed` trees and as many of the last `wanted` as fit.
    pub fn prune(
        &self,
        needed: &[&ContentId],
        wanted: &[&ContentId],
        max_bytes: u64,
    ) -> Result<(), GitError> {
        let objects = match &self.kind {
            Kind::Git(git) => &git.objects,
            Kind::Plain(plain) => &plain.objects,
        };
        let all = objects.all();
        if all.iter().map(|(_, size)| size).sum::<u64>() <= max_bytes {
            return Ok(());
        }
        let mut wanted = wanted;
        loop {
            let trees = [needed, wanted].concat();
            let reachable: HashSet<_> = match &self.kind {
                Kind::Git(git) => git.reachable(&trees)?,
                Kind::Plain(plain) => plain.reachable(&trees),
            };
            let sizes = all.iter().filter(|(id, _)| reachable.contains(id)).map(|(_, size)| size);
            if sizes.sum::<u64>() <= max_bytes || wanted.is_empty() {
                objects.keep_only(&reachable);
                if let Kind::Git(git) = &self.kind {
                    git.forget_all_but(&trees);
                }
                return Ok(());
            }
            wanted = &wanted[wanted.len().div_ceil(4)..];
        }
    }
}

/// Matches Ralph's state files and logs, and any `extra` gitignore patterns.
pub fn ralphs_files(root: &Path, extra: &[&str]) -> ignore::gitignore::Gitignore {
    let mut builder = ignore::gitignore::GitignoreBuilder::new(root);
    for pattern in own_files::PATTERNS.iter().chain(extra) {
        builder.add_line(None, pattern).expect("the patterns are fixed");
    }
    builder.build().expect("the patterns are fixed")
}
