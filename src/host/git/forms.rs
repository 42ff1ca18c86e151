//! What git leaves out of a tree: each file's line endings and its exact mode.
//!
//! Git would give a private key back as readable by all, and a script back with other line endings.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Git, GitError};
use crate::host::files::{self, Context, FileError};
use crate::host::platform;
use crate::model::units::ContentId;

/// An unignored build folder must not make each snapshot slow.
const MAX_FILES: usize = 2000;
const SAMPLE_BYTES: u64 = 8 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Form {
    mode: u32,
    /// `None` for a file that is not text, or mixes the two.
    crlf: Option<bool>,
}

pub struct Forms {
    root: PathBuf,
    folder: PathBuf,
}

impl Forms {
    pub fn new(root: &Path, folder: PathBuf) -> Self {
        Self { root: root.to_owned(), folder }
    }

    /// Notes the present form of these files, as that of their versions in `tree`.
    pub fn note(&self, tree: &ContentId, paths: &[String]) -> Result<(), FileError> {
        let known = self.read(tree);
        let mut forms = known.clone();
        forms.extend(paths.iter().take(MAX_FILES).filter_map(|path| {
            Some((path.clone(), form_of(&self.root.join(super::names::to_path(path)))?))
        }));
        if forms == known {
            return Ok(());
        }
        files::write_atomic(
            &self.folder.join(&tree.0),
            &serde_json::to_vec(&forms).unwrap_or_default(),
        )
    }

    /// Gives these files, just restored from `tree`, the form that they had in it.
    pub fn apply(&self, tree: &ContentId, paths: &[String]) -> Result<(), FileError> {
        let forms = self.read(tree);
        for (path, was) in paths.iter().filter_map(|path| {
            Some((self.root.join(super::names::to_path(path)), forms.get(path)?))
        }) {
            let Some(now) = form_of(&path) else { continue };
            if let Some((crlf, _)) = was.crlf.zip(now.crlf).filter(|(was, now)| was != now) {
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
        let spent = files::entries(&self.folder)
            .into_iter()
            .filter(|path| !trees.contains(&&ContentId(files::name_of(path))));
        spent.for_each(|path| drop(fs::remove_file(path)));
    }

    fn read(&self, tree: &ContentId) -> BTreeMap<String, Form> {
        serde_json::from_slice(&fs::read(self.folder.join(&tree.0)).unwrap_or_default())
            .unwrap_or_default()
    }
}

impl Git {
    /// Runs a command that replaces these files, and keeps a private one from becoming readable.
    pub(super) fn keeping_modes<T>(
        &self,
        paths: &[String],
        replace: impl FnOnce() -> Result<T, GitError>,
    ) -> Result<T, GitError> {
        let mode_of = |path: &Path| {
            let about = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
            Some(platform::file_mode(&about))
        };
        let before: Vec<_> = paths
            .iter()
            .map(|path| self.path_of(path))
            .map(|path| (mode_of(&path), path))
            .collect();
        let replaced = replace()?;
        for (was, path) in before {
            let (Some(was), Some(now)) = (was, mode_of(&path)) else { continue };
            // Git decides whether it is executable, and those who could read it may run it.
            let executable = if now & 0o100 == 0 { 0 } else { (was & 0o444) >> 2 };
            let mode = (was & 0o666) | executable;
            if mode != now && was & 0o400 != 0 {
                platform::set_file_mode(&path, mode).to("set the mode of", &path)?;
            }
        }
        Ok(replaced)
    }
}

fn form_of(path: &Path) -> Option<Form> {
    let about = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut sample = Vec::new();
    File::open(path).ok()?.take(SAMPLE_BYTES).read_to_end(&mut sample).ok()?;
    let (lines, crlf_lines) = (
        memchr::memchr_iter(b'\n', &sample).count(),
        memchr::memmem::find_iter(&sample, b"\r\n").count(),
    );
    let is_uniform = lines > 0 && (crlf_lines == 0 || crlf_lines == lines) && !sample.contains(&0);
    Some(Form { mode: platform::file_mode(&about), crlf: is_uniform.then_some(crlf_lines > 0) })
}
