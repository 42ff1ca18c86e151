//! What git ignores in the user's checkout, and what follows from that for Ralph.

use crate::host::git::{Exclusions, Ignored, Repository};
use crate::host::snapshot::ralphs_files;
use crate::host::store::Store;
use crate::model::problem::Problem;
use crate::model::settings::Settings;

/// The file that lists what git ignored at any start since the last `--new`.
const IGNORED_AT_START: &str = "ignored-at-start";

pub struct IgnoredFiles {
    pub exclusions: Exclusions,
    /// The agent is not to read these files.
    pub secrets: Vec<String>,
    /// Commits in these inner repositories are progress.
    pub repositories: Vec<String>,
}

pub fn forget_earlier_starts(store: &Store) {
    // Usually there is no such file.
    let _ = std::fs::remove_file(store.path(IGNORED_AT_START));
}

impl IgnoredFiles {
    /// Begins with what earlier starts found.
    pub fn load(settings: &Settings, store: &Store) -> Result<Self, Problem> {
        let hint = "Write each pattern as in .gitignore";
        let invalid = |error| Problem::setup(format!("commit_allowed_files: {error}"), hint);
        let mut exclusions = Exclusions::new(&settings.commit_allowed_files).map_err(invalid)?;
        exclusions.add_ignored(&[], &store.path(IGNORED_AT_START))?;
        Ok(Self { exclusions, secrets: Vec::new(), repositories: Vec::new() })
    }

    /// Adds what git ignores now. Call this only at a start and after a pause, when the ignore
    /// rules cannot have been changed by the agent alone.
    pub fn survey(&mut self, repository: &Repository, store: &Store) -> Result<(), Problem> {
        let Ignored { mut paths, secret_files, repositories } = Ignored::in_project(repository)?;
        let own = ralphs_files("".as_ref(), &[]);
        paths.retain(|path| !own.matched_path_or_any_parents(path, false).is_ignore());
        self.exclusions.add_ignored(&paths, &store.path(IGNORED_AT_START))?;
        self.secrets.extend(secret_files.into_iter().filter(|path| !self.exclusions.allows(path)));
        self.secrets.sort();
        self.secrets.dedup();
        self.repositories = repositories;
        Ok(())
    }

    /// Whether this file, which the last commit lacks, stays out of Ralph's commits.
    pub fn excludes(&self, path: &str) -> bool {
        self.exclusions.of_new_file(path).is_some()
    }
}
