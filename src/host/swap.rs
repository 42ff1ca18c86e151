//! Puts other versions of some files into a project for a while, and the project's own back.
//!
//! The swap is made in place, since only there do the tests find their ignored dependencies, and
//! a package that is installed as editable. The project's own versions are in the state folder
//! before any file changes, so a kill loses nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::host::contents::{self, Contents, Replacements};
use crate::host::files::{self, Context};
use crate::host::git::names;
use crate::host::store::Store;
use crate::host::store::objects::Objects;
use crate::model::problem::Problem;
use crate::model::units::ContentId;

const FOLDER: &str = "swapped";
const MANIFEST: &str = "swapped/manifest.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    root: PathBuf,
    files: Vec<SavedFile>,
}

#[derive(Serialize, Deserialize)]
struct SavedFile {
    name: String,
    /// The saved copy of the project's own version. `None` if there was no such file.
    copy: Option<ContentId>,
    mode: Option<u32>,
    /// The hash of what was put in its place.
    stand_in: Option<ContentId>,
    /// Not swapped, but a file that the gates write and that is to stay as it was.
    is_output: bool,
}

/// Swaps the `replacements` in. Of the `outputs`, only a copy is saved.
pub fn begin(
    store: &Store,
    root: &Path,
    replacements: &Replacements,
    outputs: &BTreeSet<String>,
) -> Result<(), Problem> {
    let (copies, mut saved) = (Objects(store.path(FOLDER)), Vec::new());
    let outputs = outputs.iter().filter(|name| !replacements.contains_key(*name));
    for name in replacements.keys().chain(outputs) {
        let (own, stand_in) = (contents::read(root, name)?, replacements.get(name));
        saved.push(SavedFile {
            name: name.clone(),
            copy: own.as_ref().map(|own| copies.put(&own.bytes, true)).transpose()?,
            mode: own.and_then(|own| own.mode),
            stand_in: stand_in.and_then(Option::as_ref).map(|it| ContentId::of(&it.bytes)),
            is_output: stand_in.is_none(),
        });
    }
    let manifest = serde_json::to_vec(&Manifest { root: root.to_owned(), files: saved })
        .map_err(|error| Problem::system("save the list of swapped files", error))?;
    files::write_durably(&store.path(MANIFEST), &manifest)?;
    Ok(contents::write(root, replacements)?)
}

/// Takes the swap back. Returns a notice for each swapped file that was edited meanwhile, whose
/// edited version is then in `main_store`.
pub fn undo(store: &Store, main_store: &Store) -> Result<Vec<String>, Problem> {
    restore(store, main_store, true)
}

/// Leaves the swapped files in place for good. Safe to repeat.
pub fn keep(store: &Store) -> Result<(), Problem> {
    let folder = store.path(FOLDER);
    // Without the manifest, what is left of the folder means nothing.
    if store.path(MANIFEST).exists() {
        fs::remove_file(store.path(MANIFEST)).to("remove", &folder)?;
        fs::remove_dir_all(&folder).to("remove", &folder)?;
    }
    Ok(())
}

/// Takes back any swap that a kill has left in the checkout or in a worker's worktree. The gates'
/// outputs stay as they are, since the user may have changed them since.
pub fn undo_after_kill(store: &Store) -> Result<Vec<String>, Problem> {
    let mut notices = restore(store, store, false)?;
    for folder in files::entries(&store.path("workers")) {
        notices.extend(restore(&Store { folder, ..store.clone() }, store, false)?);
    }
    Ok(notices)
}

fn restore(store: &Store, main_store: &Store, outputs_too: bool) -> Result<Vec<String>, Problem> {
    let (folder, mut notices) = (store.path(FOLDER), Vec::new());
    let Some(manifest) = files::read_up_to(&store.path(MANIFEST), 256)? else { return Ok(notices) };
    let damaged = || {
        let cause = format!("the files that Ralph set aside in {} are damaged", folder.display());
        Problem::setup(cause, "Remove that folder, and use `ralph rollback` to get the last loop's")
    };
    let Manifest { root, files } = serde_json::from_slice(&manifest).map_err(|_| damaged())?;
    let (copies, mut originals) = (Objects(folder.clone()), Replacements::new());
    for file in files.into_iter().filter(|file| outputs_too || !file.is_output) {
        let present = contents::read(&root, &file.name)?;
        let id = present.as_ref().map(|present| ContentId::of(&present.bytes));
        if id == file.copy && present.and_then(|present| present.mode) == file.mode {
            continue;
        }
        let path = root.join(names::to_path(&file.name));
        if id != file.stand_in && id != file.copy && !file.is_output && path.is_file() {
            notices.push(format!(
                "{} changed while Ralph had an earlier version in its place, and is back as it \
                 was before. If that change was yours, it is {}",
                file.name,
                main_store.save_rejected(&path)?.display()
            ));
        }
        let bytes = file.copy.map(|copy| copies.get(&copy).ok_or_else(damaged)).transpose()?;
        originals.insert(file.name, bytes.map(|bytes| Contents { bytes, mode: file.mode }));
    }
    if root.is_dir() {
        contents::write(&root, &originals)?;
    }
    keep(store)?;
    Ok(notices)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::store::Home;

    fn file(text: &str) -> Option<Contents> {
        Some(Contents { bytes: text.into(), mode: Some(0o644) })
    }

    #[test]
    fn a_swap_that_a_kill_left_is_taken_back_and_an_edit_to_it_is_saved() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("project");
        let store = Home(folder.path().join("home")).project(&root);
        files::create(&root.join("kept.py"), b"agent").unwrap();
        files::create(&root.join("new/added.py"), b"added").unwrap();
        let replacements =
            [("kept.py", file("old")), ("new/added.py", None), ("old/gone.py", file("gone"))];
        begin(
            &store,
            &root,
            &replacements.map(|(name, it)| (name.to_owned(), it)).into(),
            &BTreeSet::new(),
        )
        .unwrap();
        assert!(root.join("old/gone.py").exists() && !root.join("new").exists());
        fs::write(root.join("kept.py"), "user").unwrap();

        let notices = undo_after_kill(&store).unwrap();
        assert_eq!(fs::read(notices[0].rsplit("it is ").next().unwrap()).unwrap(), b"user");
        assert_eq!(fs::read(root.join("kept.py")).unwrap(), b"agent");
        assert!(root.join("new/added.py").exists() && !root.join("old").exists());
        assert_eq!(undo_after_kill(&store).unwrap(), [""; 0]);
    }

    #[cfg(unix)]
    #[test]
    fn nothing_is_written_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let (root, outside) = (folder.path().join("project"), folder.path().join("outside"));
        let store = Home(folder.path().join("home")).project(&root);
        files::create(&outside.join("a.py"), b"mine").unwrap();
        fs::create_dir(&root).unwrap();
        std::os::unix::fs::symlink(&outside, root.join("tests")).unwrap();
        std::os::unix::fs::symlink(outside.join("a.py"), root.join("b.py")).unwrap();
        let replacements = [("tests", None), ("tests/a.py", file("old")), ("b.py", file("old"))];
        begin(
            &store,
            &root,
            &replacements.map(|(name, it)| (name.to_owned(), it)).into(),
            &BTreeSet::new(),
        )
        .unwrap();
        assert_eq!(fs::read(root.join("tests/a.py")).unwrap(), b"old");
        undo(&store, &store).unwrap();
        assert_eq!(fs::read(outside.join("a.py")).unwrap(), b"mine");
        assert!(root.join("tests").is_symlink() && root.join("b.py").is_symlink());
    }
}
