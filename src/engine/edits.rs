//! The changes in a checkout that are not the agent's. Ralph never commits, parks or overwrites them.
//!
//! This is a stored format, as `events.rs` is.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::analysis::progress::Version;
use crate::model::units::ContentId;

/// Files that a build tool rewrites to match the agent's manifest, and that belong in its commit.
const LOCK_FILES: [&str; 7] = [
    ".lock",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "bun.lockb",
    "go.sum",
    "packages.lock.json",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// The file changed while no agent, gate or hook was running in the checkout.
    User,
    /// It changed while a gate or a hook ran, or before the run began, so it may be the user's.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// All that is uncommitted in the file is the author's. `version` is `None` for a deletion.
    Alone { author: Author, version: Option<Version> },
    /// The agent has changed the file since the author left it as `version`.
    #[serde(rename = "under_agents")]
    ThenByAgent { author: Author, version: Option<Version> },
    /// The user changed the file while it held uncommitted work of the agent's.
    #[serde(rename = "over_agents")]
    AfterAgent,
    /// The user changed the file and committed it.
    Committed,
}

impl Edit {
    /// For a file that is not the agent's, and of which nothing else is known.
    pub const UNKNOWN: Self = Self::Alone { author: Author::Unknown, version: None };

    /// Who made the file's uncommitted change.
    pub fn author(&self) -> Author {
        match self {
            Self::Alone { author, .. } | Self::ThenByAgent { author, .. } => *author,
            Self::AfterAgent => Author::User,
            Self::Committed => Author::Unknown,
        }
    }

    pub fn is_users_and_uncommitted(&self) -> bool {
        self.author() == Author::User
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edits {
    /// The last snapshot whose changes have been attributed.
    pub tree: Option<ContentId>,
    pub files: BTreeMap<String, Edit>,
    /// The files and folders that this snapshot could not read, whoever made them.
    pub unreadable: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EditsUpdate {
    pub tree: ContentId,
    /// `None`: the file no longer holds anything but the agent's work.
    pub files: BTreeMap<String, Option<Edit>>,
    pub unreadable: BTreeSet<String>,
}

/// A file that changed outside an agent's call.
pub struct ChangedFile {
    pub path: String,
    pub version: Option<Version>,
    pub was_uncommitted: bool,
    pub is_uncommitted: bool,
}

impl Edits {
    pub fn apply(&mut self, update: &EditsUpdate) {
        self.tree = Some(update.tree.clone());
        self.unreadable = update.unreadable.clone();
        for (path, edit) in &update.files {
            match edit {
                Some(edit) => self.files.insert(path.clone(), edit.clone()),
                None => self.files.remove(path),
            };
        }
    }

    /// Returns what to record of a file that changed while nothing of the agent's was running.
    pub fn after_users_change(&self, file: &ChangedFile) -> Edit {
        if !file.is_uncommitted {
            Edit::Committed
        } else if self.held_agents_work(file) {
            Edit::AfterAgent
        } else {
            Edit::Alone { author: Author::User, version: file.version.clone() }
        }
    }

    /// Returns what to record of a file that is uncommitted when a run begins. The user may have left it
    /// there for the agent to commit.
    pub fn after_change_between_runs(&self, file: &ChangedFile) -> Edit {
        if file.is_uncommitted { self.alone(file) } else { Edit::Committed }
    }

    /// Returns what to record of a file that changed while a gate or a hook ran. A rewrite of the agent's
    /// own file, as by a formatter, belongs to the task.
    pub fn after_checks(&self, file: &ChangedFile) -> Option<Edit> {
        let known = self.files.get(&file.path);
        let is_users = known.is_some_and(Edit::is_users_and_uncommitted);
        if self.held_agents_work(file) {
            known.cloned()
        } else if !file.is_uncommitted || (is_lock_file(&file.path) && !is_users) {
            known.filter(|edit| **edit == Edit::Committed).cloned()
        } else {
            Some(self.alone(file))
        }
    }

    /// The change may be the user's. It counts as theirs if the file already held a change of theirs.
    fn alone(&self, file: &ChangedFile) -> Edit {
        let author = self.files.get(&file.path).map_or(Author::Unknown, Edit::author);
        Edit::Alone { author, version: file.version.clone() }
    }

    /// Returns what to record of a file that a call has changed to `now`.
    pub fn after_agents_change(&self, path: &str, now: Option<&Version>) -> Option<Edit> {
        Some(match self.files.get(path)?.clone() {
            // The author's version is back, as after `git stash` and `git stash pop`.
            Edit::ThenByAgent { author, version } if version.as_ref() == now => {
                Edit::Alone { author, version }
            }
            Edit::Alone { author, version } => Edit::ThenByAgent { author, version },
            other => other,
        })
    }

    fn held_agents_work(&self, file: &ChangedFile) -> bool {
        file.was_uncommitted && !matches!(self.files.get(&file.path), Some(Edit::Alone { .. }))
    }

    /// Whether a file in this folder, such as an inner repository, was changed by someone else.
    pub fn has_any_in(&self, folder: &str) -> bool {
        let folder = folder.trim_end_matches('/');
        let inside = format!("{folder}/");
        let first_inside = self.files.range(inside.clone()..).next();
        self.files.contains_key(folder)
            || first_inside.is_some_and(|(path, _)| path.starts_with(&inside))
    }

    /// The unreadable files and folders that the agent made.
    pub fn unreadable_by_agent(&self) -> impl Iterator<Item = &String> {
        self.unreadable.iter().filter(|path| !self.files.contains_key(*path))
    }
}

pub fn is_lock_file(path: &str) -> bool {
    LOCK_FILES.iter().any(|ending| path.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(path: &str, was_uncommitted: bool) -> ChangedFile {
        ChangedFile { path: path.to_owned(), version: None, was_uncommitted, is_uncommitted: true }
    }

    fn alone(author: Author) -> Option<Edit> {
        Some(Edit::Alone { author, version: None })
    }

    #[test]
    fn a_gates_rewrite_is_the_tasks_only_in_the_agents_files_and_in_lock_files() {
        let edits = Edits::default();
        assert_eq!(edits.after_checks(&changed("src/agents.rs", true)), None);
        assert_eq!(edits.after_checks(&changed("Cargo.lock", false)), None);
        assert_eq!(edits.after_checks(&changed("src/other.rs", false)), alone(Author::Unknown));
    }

    #[test]
    fn the_users_edit_stays_the_users_whoever_changes_the_file_next() {
        let mut edits = Edits::default();
        edits.files.insert("a".to_owned(), edits.after_users_change(&changed("a", false)));
        assert_eq!(edits.after_checks(&changed("a", true)), alone(Author::User));
        assert_eq!(Some(edits.after_users_change(&changed("a", true))), alone(Author::User));
        assert!(edits.after_agents_change("a", None).unwrap().is_users_and_uncommitted());
        assert_eq!(edits.after_users_change(&changed("b", true)), Edit::AfterAgent);
    }
}
