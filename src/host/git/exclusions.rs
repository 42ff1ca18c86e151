//! The new files that stay out of Ralph's commits: those that git ignored at the start, whatever
//! has happened to `.gitignore` since, and those whose names mark them as secrets.

use std::collections::BTreeSet;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Git, GitError, Repository, names};
use crate::host::files;
use crate::model::analysis::secret_files::{is_named_as_secret, is_secret_if_ignored};

/// Ignored folders that hold other people's packages or build output, and nothing of the user's.
const NOT_SEARCHED: [&str; 7] =
    ["node_modules", "target", ".venv", "venv", "vendor", "__pycache__", ".git"];
/// How many entries of one ignored folder are searched for secrets and repositories.
const MAX_SEARCHED: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exclusion {
    Secret,
    IgnoredAtStart,
    /// In the run's worktree: a copy of a file that the user has not committed.
    Copy,
}

/// All paths are from the project's root.
#[derive(Clone)]
pub struct Exclusions {
    /// A folder's name ends with a slash.
    ignored: BTreeSet<String>,
    allowed: Gitignore,
    pub copies: BTreeSet<String>,
}

impl Exclusions {
    /// `allowed` holds gitignore patterns for the files that the user lets Ralph commit anyway.
    pub fn new(allowed: &[String]) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new("");
        for pattern in allowed {
            builder.add_line(None, pattern)?;
        }
        Ok(Self { ignored: BTreeSet::new(), allowed: builder.build()?, copies: BTreeSet::new() })
    }

    /// Adds what git ignores now to the list in the file `saved`, which outlasts a restart.
    pub fn add_ignored(&mut self, ignored_now: &[String], saved: &Path) -> Result<(), GitError> {
        self.ignored.extend(names::read_list(saved));
        self.ignored.extend(ignored_now.iter().cloned());
        Ok(files::update(saved, &names::nul_terminated(&self.ignored))?)
    }

    /// Returns why a file that the last commit lacks must not be committed, if there is a reason.
    pub fn of_new_file(&self, path: &str) -> Option<Exclusion> {
        let mut folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]);
        let is_ignored = self.ignored.contains(path) || folders.any(|it| self.ignored.contains(it));
        if is_named_as_secret(path) && !self.allows(path) {
            Some(Exclusion::Secret)
        } else if is_ignored && !self.allows(path) {
            Some(Exclusion::IgnoredAtStart)
        } else if self.copies.contains(path) {
            Some(Exclusion::Copy)
        } else {
            None
        }
    }

    pub fn allows(&self, path: &str) -> bool {
        self.allowed.matched_path_or_any_parents(path, false).is_ignore()
    }
}

/// What git ignores in a project, and the secret files and repositories among those paths.
#[derive(Default)]
pub struct Ignored {
    /// A folder is listed whole only if a rule names the folder itself.
    pub paths: Vec<String>,
    pub secret_files: Vec<String>,
    pub repositories: Vec<String>,
}

impl Ignored {
    pub fn in_project(repository: &Repository) -> Result<Self, GitError> {
        let mut ignored =
            Self { paths: ignored_paths(&repository.git, &repository.prefix)?, ..Self::default() };
        for path in ignored.paths.clone() {
            ignored.search(&repository.git.folder, &path);
        }
        Ok(ignored)
    }

    fn search(&mut self, root: &Path, path: &str) {
        let is_searched = |name: &str| !NOT_SEARCHED.contains(&name);
        let Some(folder) = path.strip_suffix('/') else {
            if is_secret_if_ignored(path) {
                self.secret_files.push(path.to_owned());
            }
            return;
        };
        if !folder.rsplit('/').next().is_some_and(is_searched) {
            return;
        }
        let mut walk = ignore::WalkBuilder::new(root.join(names::to_path(folder)));
        walk.standard_filters(false).max_depth(Some(2));
        walk.filter_entry(move |entry| is_searched(&entry.file_name().to_string_lossy()));
        for entry in walk.build().flatten().take(MAX_SEARCHED) {
            let Ok(inside) = entry.path().strip_prefix(root) else { continue };
            let name = files::with_slashes(inside);
            if entry.path().join(".git").exists() {
                self.repositories.push(name);
            } else if is_secret_if_ignored(&name) && entry.path().is_file() {
                self.secret_files.push(name);
            }
        }
    }
}

/// The ignored files and folders under git's folder, whose path from the top is `prefix`.
pub(super) fn ignored_paths(git: &Git, prefix: &str) -> Result<Vec<String>, GitError> {
    let entries = git.status(&["--porcelain", "--ignored=matching", "--ignore-submodules=all"])?;
    let path = |entry: &String| Some(entry.strip_prefix("!! ")?.strip_prefix(prefix)?.to_owned());
    Ok(entries.iter().filter_map(path).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignored_and_secret_files_stay_out_across_a_restart_unless_they_are_allowed() {
        let folder = tempfile::tempdir().unwrap();
        let saved = folder.path().join("ignored");
        let ignored = ["notes.txt".to_owned(), "data/".to_owned()];
        Exclusions::new(&[]).unwrap().add_ignored(&ignored, &saved).unwrap();
        let mut restarted = Exclusions::new(&["tests/*.pem".to_owned()]).unwrap();
        restarted.add_ignored(&[], &saved).unwrap();
        let paths = ["notes.txt", "data/a/b", "database", "a.pem", "tests/a.pem"];
        let (ignored, secret) = (Some(Exclusion::IgnoredAtStart), Some(Exclusion::Secret));
        let exclusions = paths.map(|path| restarted.of_new_file(path));
        assert_eq!(exclusions, [ignored, ignored, None, secret, None]);
    }
}
