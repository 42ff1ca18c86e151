//! Snapshots without git: a listing of every file's hash, and a copy of each small text file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use similar::{ChangeTag, TextDiff};

use super::{EXECUTABLE, READABLE_BYTES, ralphs_files};
use crate::host::files::{self, FileError};
use crate::host::platform;
use crate::host::store::objects::Objects;
use crate::model::analysis::progress::{Change, Version};
use crate::model::units::ContentId;

const PREFIX: &str = "files-";
/// With no repository there is often no `.gitignore` either.
const NEVER_SOURCE: [&str; 8] = [
    ".git",
    "node_modules/",
    "__pycache__/",
    ".venv/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    "/target/",
];
/// A file this new can change again without its time changing.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

type Listing = BTreeMap<String, Version>;

pub fn is_plain(tree: &ContentId) -> bool {
    tree.0.starts_with(PREFIX)
}

pub struct Plain {
    root: PathBuf,
    pub objects: Objects,
    hashed: HashMap<PathBuf, (u64, SystemTime, ContentId)>,
}

impl Plain {
    pub fn new(root: &Path, objects: Objects) -> Self {
        Self { root: root.to_owned(), objects, hashed: HashMap::new() }
    }

    pub fn take(&mut self) -> Result<ContentId, FileError> {
        let left_out = ralphs_files(&self.root, &NEVER_SOURCE);
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.standard_filters(false).git_ignore(true).require_git(false);
        walk.filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            !left_out.matched(entry.path(), is_folder).is_ignore()
        });
        let mut listing = Listing::new();
        for entry in walk.build().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let Ok(relative) = entry.path().strip_prefix(&self.root) else { continue };
            if let Some(id) = self.identify(entry.path(), &metadata)? {
                let mode = platform::file_mode(&metadata) & EXECUTABLE;
                listing.insert(files::with_slashes(relative), Version { id, mode });
            }
        }
        self.save(&listing)
    }

    pub fn with_changes(
        &self,
        tree: &ContentId,
        changes: &[Change],
    ) -> Result<ContentId, FileError> {
        let mut listing = self.listing(tree).unwrap_or_default();
        for Change { path, new, .. } in changes {
            match new {
                Some(version) => listing.insert(path.clone(), version.clone()),
                None => listing.remove(path),
            };
        }
        self.save(&listing)
    }

    fn save(&self, listing: &Listing) -> Result<ContentId, FileError> {
        let id = self.objects.put(&serde_json::to_vec(listing).unwrap_or_default(), false)?;
        Ok(ContentId(format!("{PREFIX}{}", id.0)))
    }

    /// Hashes a file or a link. Returns `None` for a folder, a device, or an unreadable file.
    fn identify(
        &mut self,
        path: &Path,
        metadata: &Metadata,
    ) -> Result<Option<ContentId>, FileError> {
        if !metadata.is_file() {
            let target = fs::read_link(path).ok();
            return Ok(target.map(|target| ContentId::of(target.as_os_str().as_encoded_bytes())));
        }
        let modified = metadata.modified().unwrap_or_else(|_| SystemTime::now());
        if let Some((_, _, id)) =
            self.hashed.get(path).filter(|known| (known.0, known.1) == (metadata.len(), modified))
        {
            return Ok(Some(id.clone()));
        }
        let is_settled = modified.elapsed().is_ok_and(|age| age > SETTLED_AFTER);
        let id = if metadata.len() > READABLE_BYTES {
            let mut hash = Sha256::new();
            let copied = File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut hash));
            copied.is_ok().then(|| ContentId::from_digest(&hash.finalize()))
        } else {
            match fs::read(path) {
                Ok(bytes) if bytes.contains(&0) => Some(ContentId::of(&bytes)),
                Ok(bytes) => Some(self.objects.put(&bytes, false)?),
                Err(_) => None,
            }
        };
        if is_settled && let Some(id) = &id {
            self.hashed.insert(path.to_owned(), (metadata.len(), modified, id.clone()));
        }
        Ok(id)
    }

    pub fn listing(&self, tree: &ContentId) -> Option<Listing> {
        serde_json::from_slice(&self.objects.get(&listing_id(tree)?)?).ok()
    }

    pub fn changes(&self, from: &ContentId, to: &ContentId) -> Option<Vec<Change>> {
        let (from, to) = (self.listing(from)?, self.listing(to)?);
        let differing: BTreeSet<_> =
            from.keys().chain(to.keys()).filter(|path| from.get(*path) != to.get(*path)).collect();
        let change = |path: &String| {
            let (old, new) = (from.get(path).cloned(), to.get(path).cloned());
            let mut change = Change { path: path.clone(), old, new, lines: None };
            change.lines = self.texts(&change).map(|(old, new)| {
                let diff = diff(&old, &new);
                let count =
                    |tag| diff.iter_all_changes().filter(|line| line.tag() == tag).count() as u64;
                (count(ChangeTag::Insert), count(ChangeTag::Delete))
            });
            change
        };
        Some(differing.into_iter().map(change).collect())
    }

    /// A patch for each file that differs.
    pub fn patches(
        &self,
        from: &ContentId,
        to: &ContentId,
    ) -> Option<impl Iterator<Item = String>> {
        let file = |change: Change| {
            let side = |letter: &str, version: &Option<Version>| match version {
                Some(_) => format!("{letter}/{}", change.path),
                None => "/dev/null".to_owned(),
            };
            let (old_name, new_name) = (side("a", &change.old), side("b", &change.new));
            match self.texts(&change) {
                Some((old, new)) => {
                    diff(&old, &new).unified_diff().header(&old_name, &new_name).to_string()
                }
                None => format!("Binary files {old_name} and {new_name} differ\n"),
            }
        };
        Some(self.changes(from, to)?.into_iter().map(file))
    }

    pub fn reachable(&self, trees: &[&ContentId]) -> HashSet<ContentId> {
        let listings = trees.iter().filter_map(|tree| self.listing(tree));
        let files = listings.flat_map(Listing::into_values).map(|version| version.id);
        files.chain(trees.iter().filter_map(|tree| listing_id(tree))).collect()
    }

    fn texts(&self, change: &Change) -> Option<(String, String)> {
        let text = |version: &Option<Version>| {
            let Some(version) = version else { return Some(String::new()) };
            Some(String::from_utf8_lossy(&self.objects.get(&version.id)?).into_owned())
        };
        text(&change.old).zip(text(&change.new))
    }
}

fn listing_id(tree: &ContentId) -> Option<ContentId> {
    tree.0.strip_prefix(PREFIX).map(|id| ContentId(id.to_owned()))
}

/// Only a change of thousands of lines reaches the timeout, and no decision needs its exact size.
fn diff<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new)
}
