//! Reads and replaces whole files of a project, links among them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::host::files::{self, Context, FileError};
use crate::host::git::names;
use crate::host::platform;

const EXECUTABLE: u32 = 0o100;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Contents {
    /// For a link, its target.
    pub bytes: Vec<u8>,
    /// The permissions. `None` for a link.
    pub mode: Option<u32>,
}

/// What some of a project's files are to hold. `None` stands for no file.
pub type Replacements = BTreeMap<String, Option<Contents>>;

/// Returns `None` for a folder, and for a path that leads through a link.
pub fn read(root: &Path, name: &str) -> Result<Option<Contents>, FileError> {
    let Some(path) = own_path(root, name) else { return Ok(None) };
    Ok(match path.symlink_metadata() {
        Ok(metadata) if metadata.is_symlink() => {
            let target = fs::read_link(&path).to("read", &path)?;
            Some(Contents { bytes: target.into_os_string().into_encoded_bytes(), mode: None })
        }
        Ok(metadata) if metadata.is_file() => {
            let mode = Some(platform::file_mode(&metadata));
            Some(Contents { bytes: fs::read(&path).to("read", &path)?, mode })
        }
        _ => None,
    })
}

/// Replaces the files, and removes the folders that this leaves empty.
pub fn write(root: &Path, replacements: &Replacements) -> Result<(), FileError> {
    let paths = replacements.keys().filter_map(|name| own_path(root, name));
    await_next_second(paths.filter_map(|path| path.metadata().ok()?.modified().ok()));
    // Removals go first, since a file may be in the place of a folder that is needed.
    for (name, _) in replacements.iter().filter(|(_, contents)| contents.is_none()) {
        if let Some(path) = own_path(root, name)
            && path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir())
        {
            fs::remove_file(&path).to("remove", &path)?;
            let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != root);
            folders.all(|folder| fs::remove_dir(folder).is_ok());
        }
    }
    for (name, contents) in replacements {
        if let (Some(path), Some(contents)) = (own_path(root, name), contents) {
            write_one(&path, contents)?;
        }
    }
    Ok(())
}

fn write_one(path: &Path, Contents { bytes, mode }: &Contents) -> Result<(), FileError> {
    let present = path.symlink_metadata().ok();
    match &present {
        // Only files that git ignores can be left in it.
        Some(folder) if folder.is_dir() => return Ok(()),
        Some(file) if file.is_symlink() || mode.is_none() => {
            fs::remove_file(path).to("remove", path)?;
        }
        _ => {}
    }
    let Some(mode) = mode else {
        let (target, folder) = (names::to_path(&names::from_bytes(bytes)), path.with_file_name(""));
        let link = fs::create_dir_all(folder).and_then(|()| platform::create_link(&target, path));
        return link.to("write", path);
    };
    // A snapshot knows only whether a file is executable, and a private file must stay private.
    let own_mode = present.filter(fs::Metadata::is_file).map(|file| platform::file_mode(&file));
    let kept = own_mode.filter(|own| own & EXECUTABLE == mode & EXECUTABLE);
    files::restore(path, bytes, Some(kept.unwrap_or(*mode)))
}

/// Returns `None` if a link or a file stands where the path has a folder.
fn own_path(root: &Path, name: &str) -> Option<PathBuf> {
    let path = root.join(names::to_path(name));
    let is_no_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
    let is_blocked = path.ancestors().skip(1).take_while(|it| *it != root).any(is_no_folder);
    (!is_blocked).then_some(path)
}

/// Caches such as Python's know a file by its size and by the second in which it was written. So no
/// file is replaced within the second in which it last changed.
fn await_next_second(changed_at: impl Iterator<Item = SystemTime>) {
    // A file's time comes from a coarser clock, which lags a little.
    const LAG: Duration = Duration::from_millis(20);
    let since_epoch = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let now = since_epoch(SystemTime::now());
    let seconds = changed_at.map(|time| since_epoch(time).as_secs());
    if let Some(latest) = seconds.filter(|second| *second <= now.as_secs()).max() {
        std::thread::sleep((Duration::from_secs(latest + 1) + LAG).saturating_sub(now));
    }
}
