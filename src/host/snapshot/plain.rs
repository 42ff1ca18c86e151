//! Snapshots without git: a listing of every file's hash, and a copy of each small text file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use similar::{ChangeTag, TextDiff};

use super::{READABLE_BYTES, ralphs_files};
use crate::host::files::FileError;
use crate::host::platform;
use crate::host::store::objects::Objects;
use crate::model::analysis::progress::{Change, Version};
use crate::model::units::ContentId;

const EXECUTABLE: u32 = 0o100;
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
            !left_out
                .matched(entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()))
                .is_ignore()
        });
        let mut listing = Listing::new();
        for entry in walk.build().flatten() {
            let (Ok(about), Ok(relative)) =
                (entry.metadata(), entry.path().strip_prefix(&self.root))
            else {
                continue;
            };
            let name =
                relative.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
            if let Some(id) = self.identify(entry.path(), &about)? {
                listing
                    .insert(name, Version { id, mode: platform::file_mode(&about) & EXECUTABLE });
            }
        }
        let id = self.objects.put(&serde_json::to_vec(&listing).unwrap_or_default(), false)?;
        Ok(ContentId(format!("{PREFIX}{}", id.0)))
    }

    /// `None` for a folder, a device, or a file that cannot be read.
    fn identify(&mut self, path: &Path, about: &Metadata) -> Result<Option<ContentId>, FileError> {
        if !about.is_file() {
            return Ok(fs::read_link(path)
                .ok()
                .map(|target| ContentId::of(target.as_os_str().as_encoded_bytes())));
        }
        let modified = about.modified().unwrap_or_else(|_| SystemTime::now());
        if let Some((_, _, id)) =
            self.hashed.get(path).filter(|known| (known.0, known.1) == (about.len(), modified))
        {
            return Ok(Some(id.clone()));
        }
        let is_settled = modified.elapsed().is_ok_and(|age| age > SETTLED_AFTER);
        let id = if about.len() > READABLE_BYTES {
            let mut hash = Sha256::new();
            File::open(path)
                .and_then(|mut file| std::io::copy(&mut file, &mut hash))
                .ok()
                .map(|_| ContentId::from_digest(&hash.finalize()))
        } else {
            match fs::read(path) {
                Ok(bytes) if bytes.contains(&0) => Some(ContentId::of(&bytes)),
                Ok(bytes) => Some(self.objects.put(&bytes, false)?),
                Err(_) => None,
            }
        };
        if let Some(id) = id.as_ref().filter(|_| is_settled) {
            self.hashed.insert(path.to_owned(), (about.len(), modified, id.clone()));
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
            let mut change = Change {
                path: path.clone(),
                old: from.get(path).cloned(),
                new: to.get(path).cloned(),
                lines: None,
            };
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
            let side = |letter: &str, version: &Option<Version>| {
                if version.is_some() {
                    format!("{letter}/{}", change.path)
                } else {
                    "/dev/null".to_owned()
                }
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
        let files = trees
            .iter()
            .filter_map(|tree| self.listing(tree))
            .flat_map(Listing::into_values)
            .map(|version| version.id);
        files.chain(trees.iter().filter_map(|tree| listing_id(tree))).collect()
    }

    fn texts(&self, change: &Change) -> Option<(String, String)> {
        let text = |version: &Option<Version>| match version {
            Some(version) => self
                .objects
                .get(&version.id)
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            None => Some(String::new()),
        };
        text(&change.old).zip(text(&change.new))
    }
}

fn listing_id(tree: &ContentId) -> Option<ContentId> {
    tree.0.strip_prefix(PREFIX).map(|id| ContentId(id.to_owned()))
}

/// The timeout only ever bites on a change of thousands of lines, where no decision hangs on it.
fn diff<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new)
}
