//! Reading and writing files, with errors that name the file and the fix.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::host::platform;
use crate::model::problem::{FailureKind, Problem};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.to_problem())]
pub struct FileError {
    action: &'static str,
    path: PathBuf,
    source: io::Error,
}

impl FileError {
    pub(super) fn to_problem(&self) -> Problem {
        let cause = format!("cannot {} {}: {}", self.action, self.path.display(), self.source);
        let hint = match self.source.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                "Free some disk space, then start again: nothing is lost"
            }
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                "Check its owner and permissions"
            }
            ErrorKind::FileTooLarge if self.action == "read" => "Shorten it, or split it",
            _ => return Problem::new(FailureKind::Setup, cause),
        };
        Problem::setup(cause, hint)
    }
}

impl From<FileError> for Problem {
    fn from(error: FileError) -> Self {
        error.to_problem()
    }
}

pub trait Context<T> {
    fn to(self, action: &'static str, path: &Path) -> Result<T, FileError>;
}

impl<T> Context<T> for io::Result<T> {
    fn to(self, action: &'static str, path: &Path) -> Result<T, FileError> {
        self.map_err(|source| FileError { action, path: path.to_owned(), source })
    }
}

/// Reads a file, or returns `None` if there is none. Fails early on a file over `max_mb`.
pub fn read_up_to(path: &Path, max_mb: u64) -> Result<Option<Vec<u8>>, FileError> {
    let read = || {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take((max_mb << 20) + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > max_mb << 20 {
            let cause = format!("it is larger than {max_mb} MB");
            return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
        }
        Ok(bytes)
    };
    match read() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some).to("read", path),
    }
}

/// Replaces the file in one step, and has it on disk before returning.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    replace(path, bytes, true, None)
}

/// Replaces the file in one step, so that no reader sees half of it.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    replace(path, bytes, false, None)
}

/// Writes a user's file if its contents differ, through any link to it, and keeps its mode.
pub fn update(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    restore(path, bytes, mode_of(path))
}

/// Writes a user's file through any link to it. The file has `mode` before anyone can read it.
pub fn restore(path: &Path, bytes: &[u8], mode: Option<u32>) -> Result<(), FileError> {
    replace(&dunce::canonicalize(path).unwrap_or(path.to_owned()), bytes, true, mode)
}

pub fn mode_of(path: &Path) -> Option<u32> {
    fs::metadata(path).ok().map(|metadata| platform::file_mode(&metadata))
}

/// The name of every half-written file begins with this, so that git can be told to ignore them.
pub const PARTIAL_PREFIX: &str = ".ralph-partial-";

fn replace(path: &Path, bytes: &[u8], durably: bool, mode: Option<u32>) -> Result<(), FileError> {
    let folder = parent(path);
    let write = || {
        fs::create_dir_all(folder)?;
        // Made with `create_new`, so that it gets the user's usual permissions.
        let mut partial = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .make_in(folder, |name| File::create_new(name))?;
        if let Some(mode) = mode {
            platform::set_file_mode(partial.path(), mode)?;
        }
        partial.as_file_mut().write_all(bytes)?;
        if durably {
            partial.as_file().sync_all()?;
        }
        platform::rename(&partial.into_temp_path(), path)?;
        if durably {
            platform::sync_folder(folder);
        }
        Ok(())
    };
    write().to("write", path)
}

/// Writes the file unless something of that name exists. Returns whether it wrote the file.
pub fn create(path: &Path, bytes: &[u8]) -> Result<bool, FileError> {
    fs::create_dir_all(parent(path)).to("create", parent(path))?;
    let written = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        created => created.to("write", path)?.write_all(bytes),
    };
    if written.is_err() {
        let _ = fs::remove_file(path);
    }
    written.map(|()| true).to("write", path)
}

pub fn append(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let open = || File::options().create(true).append(true).open(path);
    let file = open().or_else(|_| fs::create_dir_all(parent(path)).and_then(|()| open()));
    file.and_then(|mut file| file.write_all(bytes)).to("write", path)
}

/// The paths in a folder, sorted by name. Empty if the folder cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Spells a relative path with `/` between its parts, on every system.
pub fn with_slashes(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

pub fn size_of(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
