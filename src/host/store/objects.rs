//! Files named by their contents, laid out as git lays out its loose objects.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::host::files::{self, FileError};
use crate::model::units::ContentId;

#[derive(Debug, Clone)]
pub struct Objects(pub PathBuf);

impl Objects {
    pub fn put(&self, bytes: &[u8], durably: bool) -> Result<ContentId, FileError> {
        let id = ContentId::of(bytes);
        let path = self.path(&id);
        if !path.exists() {
            let write = if durably { files::write_durably } else { files::write_atomic };
            write(&path, bytes)?;
        }
        Ok(id)
    }

    pub fn get(&self, id: &ContentId) -> Option<Vec<u8>> {
        std::fs::read(self.path(id)).ok().filter(|bytes| ContentId::of(bytes) == *id)
    }

    /// Each object, with its size.
    pub fn all(&self) -> Vec<(ContentId, u64)> {
        let folders =
            files::entries(&self.0).into_iter().filter(|folder| files::name_of(folder).len() == 2);
        let in_folder = |folder: PathBuf| {
            let prefix = files::name_of(&folder);
            files::entries(&folder).into_iter().map(move |file| {
                (ContentId(format!("{prefix}{}", files::name_of(&file))), files::size_of(&file))
            })
        };
        folders.flat_map(in_folder).collect()
    }

    pub fn keep_only(&self, wanted: &HashSet<ContentId>) {
        for (id, _) in self.all().iter().filter(|(id, _)| !wanted.contains(id)) {
            let path = self.path(id);
            let _ = std::fs::remove_file(&path);
            if let Some(folder) = path.parent() {
                // This fails unless the folder is now empty.
                let _ = std::fs::remove_dir(folder);
            }
        }
    }

    fn path(&self, id: &ContentId) -> PathBuf {
        let (folder, name) = id.0.split_at_checked(2).unwrap_or_default();
        self.0.join(folder).join(name)
    }
}
