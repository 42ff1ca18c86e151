//! Stages files, and commits the index without running hooks.

use super::{Git, GitError, NOT_SPARSE, names};

impl Git {
    /// Stages every change, except inner repositories with no commit and unreadable files.
    pub(super) fn add_all(&self) -> Result<(), GitError> {
        let args = ["add", "--all", "--ignore-errors"];
        let output = self.with_settings(&[NOT_SPARSE]).output(&args, b"")?;
        let is_error = |line: &&str| line.starts_with("error: ") || line.starts_with("fatal: ");
        let expected = ["does not have a commit", "Permission denied", "unable to index file"];
        let is_expected = |line: &str| {
            expected.iter().any(|text| line.contains(text)) && !line.contains("database")
        };
        let mut errors = output.stderr.lines().filter(is_error);
        if output.succeeded() || (output.code == Some(1) && errors.all(is_expected)) {
            Ok(())
        } else {
            Err(GitError::from_stderr(&args, &output.stderr))
        }
    }

    /// Stages these files as they are on disk, or removes them from the index if they are gone.
    /// Ignore rules and a sparse checkout are disregarded.
    pub(super) fn add_exactly<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), GitError> {
        let input = names::nul_terminated(paths);
        if !input.is_empty() {
            let args = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            self.feed(&args, &input)?;
        }
        Ok(())
    }

    /// Commits the index on no branch, and returns the commit's id. No hook runs.
    pub(super) fn loose_commit(
        &self,
        parent: Option<&str>,
        message: &str,
    ) -> Result<String, GitError> {
        let tree = self.run(&["write-tree"])?;
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message, &tree];
        args.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        self.run(&args)
    }
}
