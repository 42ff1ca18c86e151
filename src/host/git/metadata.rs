//! What git leaves out of a tree: each file's line endings and its exact mode.
//!
//! Git would restore a private key as readable by all, and a script with other line endings.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Git, GitError, names};
use crate::host::files::{self, Context, FileError};
use crate::host::platform;
use crate::model::units::ContentId;

/// An unignored build folder must not make each snapshot slow.
const MAX_FILES: usize = 2000;
const SAMPLE_BYTES: u64 = 8 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct FileMetadata {
    mode: u32,
    /// `None` for a file that is not text, or that mixes line endings.
    crlf: Option<bool>,
}

/// Saves the metadata of each snapshot's files in `folder`, under the id of the snapshot's tree.
pub struct MetadataStore {
    root: PathBuf,
    folder: PathBuf,
}

impl MetadataStore {
    pub fn new(root: &Path, folder: PathBuf) -> Self {
        Self { root: root.to_owned(), folder }
    }

    /// Saves the current metadata of these files, as that of their versions in `tree`.
    pub fn save(&self, tree: &ContentId, paths: &[String]) -> Result<(), FileError> {
        let known = self.read(tree);
        let mut all = known.clone();
        for path in paths.iter().take(MAX_FILES) {
            if let Some(metadata) = inspect(&self.root.join(names::to_path(path))) {
                all.insert(path.clone(), metadata);
            }
        }
        if all == known {
            return Ok(());
        }
        let json = serde_json::to_vec(&all).unwrap_or_default();
        files::write_atomic(&self.folder.join(&tree.0), &json)
    }

    /// Applies the saved line endings and modes to files that were just restored from `tree`.
    pub fn apply(&self, tree: &ContentId, paths: &[String]) -> Result<(), FileError> {
        let saved = self.read(tree);
        for name in paths {
            let Some(was) = saved.get(name) else { continue };
            let path = self.root.join(names::to_path(name));
            let Some(now) = inspect(&path) else { continue };
            if let Some(crlf) = was.crlf
                && now.crlf == Some(!crlf)
            {
                let bytes = fs::read(&path).to("read", &path)?;
                let lines: Vec<_> = bytes
                    .split(|&byte| byte == b'\n')
                    .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
                    .collect();
                files::write_atomic(&path, &lines.join(if crlf { &b"\r\n"[..] } else { b"\n" }))?;
            }
            platform::set_file_mode(&path, was.mode).to("set the mode of", &path)?;
        }
        Ok(())
    }

    pub fn keep_only(&self, trees: &[&ContentId]) {
        for path in files::entries(&self.folder) {
            if !trees.contains(&&ContentId(files::name_of(&path))) {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn read(&self, tree: &ContentId) -> BTreeMap<String, FileMetadata> {
        serde_json::from_slice(&fs::read(self.folder.join(&tree.0)).unwrap_or_default())
            .unwrap_or_default()
    }
}

/// Runs `replace`, which rewrites these files, and keeps private files from becoming readable.
pub fn keeping_modes(
    git: &Git,
    paths: &[String],
    replace: impl FnOnce() -> Result<(), GitError>,
) -> Result<(), GitError> {
    let paths = paths.iter().map(|path| git.path_of(path));
    let before: Vec<_> = paths.map(|path| (mode_of(&path), path)).collect();
    replace()?;
    for (was, path) in before {
        let (Some(was), Some(now)) = (was, mode_of(&path)) else { continue };
        // Git decides whether the file is executable, and those who could read it may run it.
        let executable = if now & 0o100 == 0 { 0 } else { (was & 0o444) >> 2 };
        let mode = (was & 0o666) | executable;
        if mode != now && was & 0o400 != 0 {
            platform::set_file_mode(&path, mode).to("set the mode of", &path)?;
        }
    }
    Ok(())
}

/// Returns `None` for anything but a regular file.
fn mode_of(path: &Path) -> Option<u32> {
    let metadata = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(platform::file_mode(&metadata))
}

fn inspect(path: &Path) -> Option<FileMetadata> {
    let mode = mode_of(path)?;
    let mut sample = Vec::new();
    File::open(path).ok()?.take(SAMPLE_BYTES).read_to_end(&mut sample).ok()?;
    let lines = memchr::memchr_iter(b'\n', &sample).count();
    let crlf_lines = memchr::memmem::find_iter(&sample, b"\r\n").count();
    let is_uniform = lines > 0 && (crlf_lines == 0 || crlf_lines == lines) && !sample.contains(&0);
    Some(FileMetadata { mode, crlf: is_uniform.then_some(crlf_lines > 0) })
}
