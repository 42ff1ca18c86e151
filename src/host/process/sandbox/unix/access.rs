//! What a program may do with each part of the file system. The longest matching path decides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// The folder or the file is empty, and cannot be written to.
    Hidden,
    /// The folder is empty, and what is written to it is gone when the program ends.
    Private,
    /// This file is read in its place.
    Replaced(PathBuf),
}

/// All that no entry covers can be read. The paths have no links in them.
#[derive(Debug, Default)]
pub struct AccessTable(BTreeMap<PathBuf, Access>);

impl AccessTable {
    /// Does nothing if there is no such file, since only what exists can be mounted on.
    pub fn set(&mut self, path: &Path, access: Access) {
        if path.symlink_metadata().is_ok()
            && let Ok(real) = path.canonicalize()
            && real.parent().is_some()
        {
            self.0.insert(real, access);
        }
    }

    /// Makes the path readable, and leaves it writable if it is.
    pub fn show(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if matches!(self.0.get(&real), Some(Access::Hidden | Access::Replaced(_))) {
            self.0.remove(&real);
        }
        if !self.is_shown(&real) {
            self.0.insert(real, Access::Read);
        }
    }

    /// As [`Self::set`], for a path that has not been taken out of sight already.
    pub fn restrict(&mut self, path: &Path, access: Access) {
        if path.symlink_metadata().is_ok()
            && path.canonicalize().is_ok_and(|real| self.is_shown(&real))
        {
            self.set(path, access);
        }
    }

    /// Makes a writable folder a mount point, which cannot be renamed, and so cannot be replaced.
    pub fn pin(&mut self, folder: &Path) {
        if folder.canonicalize().is_ok_and(|real| *self.at(&real) == Access::Write) {
            self.set(folder, Access::Write);
        }
    }

    pub fn at(&self, path: &Path) -> &Access {
        path.ancestors().find_map(|folder| self.0.get(folder)).unwrap_or(&Access::Read)
    }

    pub fn is_shown(&self, path: &Path) -> bool {
        matches!(self.at(path), Access::Read | Access::Write)
    }

    /// Each folder comes before what is in it. Entries that change nothing are left out.
    pub fn entries(&self) -> impl Iterator<Item = (&Path, &Access)> {
        let matters = |(path, access): &(&Path, &Access)| {
            let around = path.parent().map_or(&Access::Read, |folder| self.at(folder));
            !matches!(
                (around, access),
                (Access::Read, Access::Read) | (Access::Hidden, Access::Hidden)
            )
        };
        self.0.iter().map(|(path, access)| (&**path, access)).filter(matters)
    }
}
