//! Takes back what no mount can prevent: a new file under a protected name, and a link in the place
//! of a file that Ralph reads or writes. The list is on disk while the program runs, so that the
//! next start does this after a kill.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::own_folder;
use crate::host::{clock, files};
use crate::model::text::pattern;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Watched {
    pub path: PathBuf,
    was: Was,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Was {
    Absent,
    /// A mount protects it, and an editor may replace it from outside.
    File,
    /// With its inode.
    Folder(u64),
    Link(PathBuf),
    /// One of Ralph's files, with where it led if that was outside the workspace `top`.
    Reachable {
        top: PathBuf,
        outside: Option<PathBuf>,
    },
    /// Git's settings. Their mount is lost if the user changes them meanwhile.
    GitSettings(String),
}

pub struct Watch {
    store: PathBuf,
    list: PathBuf,
    watched: Vec<Watched>,
}

impl Watched {
    pub fn entry(path: &Path) -> Self {
        Self { path: path.to_owned(), was: entry_at(path) }
    }

    pub fn link(top: &Path, path: &Path) -> Self {
        let outside = escape(top, path).map(|(_, target)| target);
        Self { path: path.to_owned(), was: Was::Reachable { top: top.to_owned(), outside } }
    }

    pub fn git_settings(path: &Path) -> Option<Self> {
        Some(Self { path: path.to_owned(), was: Was::GitSettings(fs::read_to_string(path).ok()?) })
    }

    /// The path, unless it is one that may be written as long as it does not become a link.
    pub fn protected_path(&self) -> Option<&Path> {
        (!matches!(self.was, Was::Reachable { .. })).then_some(&*self.path)
    }

    /// Returns the file that must go, and why.
    fn offence(&self) -> Option<(PathBuf, &'static str)> {
        let can_run_commands = "can make a program run commands outside the sandbox";
        let is_offence = match &self.was {
            Was::Reachable { top, outside } => {
                let (link, _) = escape(top, &self.path)
                    .filter(|(_, target)| Some(target) != outside.as_ref())?;
                return Some((link, "is a link that would lead Ralph out of the project"));
            }
            Was::GitSettings(before) => {
                let is_harmless = pattern!(
                    r#"^\s*(?:$|\[(?:branch|user)\b[^\]]*\]\s*$|(?:remote|merge|rebase|name|email|vscode-merge-base) = [^:]*$)"#
                );
                let now = String::from_utf8_lossy(&fs::read(&self.path).ok()?).into_owned();
                now.lines().any(|line| {
                    !before.lines().any(|old| old == line) && !is_harmless.is_match(line)
                })
            }
            Was::File => !matches!(entry_at(&self.path), Was::File | Was::Absent),
            was => ![was, &Was::Absent].contains(&&entry_at(&self.path)),
        };
        is_offence.then(|| (self.path.clone(), can_run_commands))
    }

    fn take_back(&self, store: &Path) -> Option<String> {
        let (path, why) = self.offence()?;
        // An agent's program may make its folder in the project, and put nothing in it.
        if self.was == Was::Absent && fs::remove_dir(&path).is_ok() {
            return None;
        }
        let folder = store.join("rejected").join(clock::now().0.to_string());
        let moved = move_into(&path, &folder).and_then(|saved| match &self.was {
            Was::Link(target) => std::os::unix::fs::symlink(target, &path).map(|()| saved),
            Was::GitSettings(before) => fs::write(&path, before).map(|()| saved),
            _ => Ok(saved),
        });
        let what =
            format!("{} was written while a program ran in the sandbox, and {why}", path.display());
        Some(match moved {
            Ok(saved) => {
                let restored =
                    if path.exists() { ", and put the earlier version back" } else { "" };
                format!(
                    "{what}. Ralph has moved it to {}{restored}. If that was you, use `ralph pause` first",
                    saved.display()
                )
            }
            Err(error) => format!("{what}. Remove it yourself, since Ralph cannot: {error}"),
        })
    }
}

impl Watch {
    /// Returns `None` if there is nothing to watch.
    pub fn begin(store: &Path, watched: &[Watched]) -> io::Result<Option<Self>> {
        if watched.is_empty() {
            return Ok(None);
        }
        let mut file = tempfile::NamedTempFile::new_in(own_folder(store).join("watching"))?;
        io::Write::write_all(&mut file, &serde_json::to_vec(watched)?)?;
        let list = file.into_temp_path().keep()?;
        Ok(Some(Self { store: store.to_owned(), list, watched: watched.to_vec() }))
    }

    /// Returns a notice for each thing that it takes back.
    pub fn finish(self) -> Vec<String> {
        let notices = self.watched.iter().filter_map(|it| it.take_back(&self.store)).collect();
        // A list that stays is only gone through once more.
        let _ = fs::remove_file(self.list);
        notices
    }
}

/// Finishes the watches that a kill has cut off, once their programs have ended. Returns notices.
pub fn tidy_after_kill(store: &Path) -> Vec<String> {
    let finish = |list: PathBuf| {
        let watched =
            serde_json::from_slice(&fs::read(&list).unwrap_or_default()).unwrap_or_default();
        Watch { store: store.to_owned(), list, watched }.finish()
    };
    files::entries(&own_folder(store).join("watching")).into_iter().flat_map(finish).collect()
}

fn entry_at(path: &Path) -> Was {
    match path.symlink_metadata() {
        Ok(found) if found.is_symlink() => Was::Link(fs::read_link(path).unwrap_or_default()),
        Ok(found) if found.is_dir() => Was::Folder(found.ino()),
        Ok(_) => Was::File,
        Err(_) => Was::Absent,
    }
}

/// If the path leads out of `top`, or through a link to nothing, returns that link and its target.
/// Git's folder counts as outside.
fn escape(top: &Path, path: &Path) -> Option<(PathBuf, PathBuf)> {
    let links = path
        .ancestors()
        .take_while(|it| *it != top && it.starts_with(top))
        .filter(|it| it.is_symlink());
    let leads_out = |link: &Path| match link.canonicalize() {
        Ok(target) if is_ordinary(top, &target) => None,
        Ok(target) => Some((link.to_owned(), target)),
        Err(_) => Some((link.to_owned(), fs::read_link(link).ok()?)),
    };
    links.filter_map(leads_out).last()
}

/// Whether the file is in the workspace, and is none that the sandbox might hide or protect.
fn is_ordinary(top: &Path, path: &Path) -> bool {
    path.strip_prefix(top).is_ok_and(|name| {
        let name = name.to_string_lossy();
        !name.split('/').any(|part| part.starts_with('.'))
            && (path.is_dir() || name.ends_with(".md"))
    })
}

fn move_into(path: &Path, folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let saved = folder.join(files::name_of(path));
    if !saved.exists() && fs::rename(path, &saved).is_ok() {
        return Ok(saved);
    }
    // The state folder may be on another file system. Under another name, the file does no harm.
    let beside = path.with_file_name(format!(
        "{}{}-{}",
        files::PARTIAL_PREFIX,
        clock::now().0,
        files::name_of(path)
    ));
    fs::rename(path, &beside).map(|()| beside)
}
