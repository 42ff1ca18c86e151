//! Writes Ralph's own files into the user's project.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::files::{Context, FileError, PARTIAL_PREFIX};
use crate::platform;

/// Who may read a file.
#[derive(Debug, Clone, Copy)]
pub enum Access {
    /// Only the user.
    Private,
    /// Whoever may read the user's other new files.
    Usual,
}

/// A folder of the user's. Missing folders inside it are made, but never the folder itself: if it
/// is gone, the user has moved or deleted it, and a write fails.
pub struct ProjectFolder<'a>(pub &'a Path);

impl ProjectFolder<'_> {
    /// Replaces the file in one step, so that no reader sees half of it.
    pub fn replace(&self, name: &str, bytes: &[u8], access: Access) -> Result<(), FileError> {
        let path = self.0.join(name);
        let mut options = match access {
            Access::Private => platform::private_file_options(),
            Access::Usual => OpenOptions::new(),
        };
        options.write(true).create_new(true);
        let write = || {
            let folder = self.create_parents(name)?;
            let mut partial = tempfile::Builder::new()
                .prefix(PARTIAL_PREFIX)
                .make_in(folder, |partial| options.open(partial))?;
            partial.as_file_mut().write_all(bytes)?;
            platform::rename(&partial.into_temp_path(), &path)
        };
        write().to("write", &path)
    }

    /// Appends to the file. A new file is private.
    pub fn append(&self, name: &str, bytes: &[u8]) -> Result<(), FileError> {
        let path = self.0.join(name);
        let file = open_private_log(&path).or_else(|_| {
            self.create_parents(name)?;
            open_private_log(&path)
        });
        file.and_then(|mut file| file.write_all(bytes)).to("write", &path)
    }

    /// Makes the folders that lead to the file, and gives the last of them.
    fn create_parents(&self, name: &str) -> io::Result<PathBuf> {
        let mut folder = self.0.to_owned();
        for part in Path::new(name).parent().into_iter().flatten() {
            folder.push(part);
            if folder.is_dir() || folder == self.0 {
                continue;
            }
            match fs::create_dir(&folder) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(folder)
    }
}

pub(super) fn open_private_log(path: &Path) -> io::Result<File> {
    platform::private_file_options().create(true).append(true).open(path)
}

/// Takes other users' access to a file away. A link is not followed, since its target is not ours.
/// Some file systems have no modes, so a failure is passed over.
pub(super) fn make_private(path: &Path) {
    let Ok(about) = fs::symlink_metadata(path) else { return };
    let mode = platform::file_mode(&about);
    if about.is_file() && mode & 0o077 != 0 {
        let _ = platform::set_file_mode(path, mode & 0o700);
    }
}
