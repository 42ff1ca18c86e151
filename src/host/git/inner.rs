//! Repositories inside the project: submodules, and ones that nothing registers.

use std::collections::BTreeMap;
use std::path::Path;

use super::{GITLINK, Git, GitError, NO_HOOKS, Repository, checkpoints, names};
use crate::host::files::{self, Context};
use crate::model::analysis::progress::Change;

impl Git {
    /// The inner repositories that are new or changed since `base`. A commit would hold only a link
    /// to each, and none of its files.
    pub(super) fn changed_repositories(&self, base: &str) -> Result<Vec<String>, GitError> {
        let mut found = self.untracked()?;
        found.retain(|path| path.ends_with('/'));
        let listing =
            ["diff", "--raw", "-z", "--no-renames", "--relative", "--ignore-submodules=none"];
        for change in self.paths(&[&listing[..], &[base, "--"]].concat())?.chunks_exact(2) {
            if change[0].split(' ').nth(1) == Some(GITLINK) {
                found.push(change[1].clone());
            }
        }
        if self.folder.join(".gitmodules").exists() {
            // Git does not look into a submodule that was never checked out.
            for entry in self.paths(&["ls-files", "-z", "--stage"])? {
                let Some((fields, path)) = entry.split_once('\t') else { continue };
                if !fields.starts_with(GITLINK) {
                    continue;
                }
                let folder = self.path_of(path);
                if !folder.join(".git").exists() && !files::entries(&folder).is_empty() {
                    found.push(path.to_owned());
                }
            }
        }
        Ok(found)
    }

    fn inside(&self, folder: &str) -> Self {
        Self::new(&self.program, &self.path_of(folder), self.supervision.clone())
    }
}

impl Repository {
    /// See [`Git::changed_repositories`]. `base` is `None` before the first commit.
    pub fn changed_repositories(&self, base: Option<&str>) -> Result<Vec<String>, GitError> {
        self.git.changed_repositories(&self.commit_or_empty(base)?)
    }

    /// Takes an inner repository's changes out of the working tree, and describes where they went.
    /// A submodule of `base` keeps them under the ref `name`. Any other repository moves into `.git`.
    pub fn set_repository_aside(
        &self,
        path: &str,
        base: Option<&str>,
        name: &str,
    ) -> Result<String, GitError> {
        let path = path.trim_end_matches('/');
        let folder = self.git.path_of(path);
        let entry = self.git.run(&["ls-tree", &self.commit_or_empty(base)?, "--", path])?;
        let recorded =
            entry.strip_prefix("160000 commit ").and_then(|rest| rest.split('\t').next());
        if let Some(recorded) = recorded
            && folder.join(".git").exists()
        {
            let inner = self.git.inside(path).with_settings(&[NO_HOOKS]);
            inner.add_all()?;
            let identity = ["user.name=Ralph", "user.email=ralph@localhost"];
            let saved =
                inner.with_settings(&identity).loose_commit(Some("HEAD"), "Unfinished work")?;
            inner.run(&["update-ref", name, &saved])?;
            inner.run(&["checkout", "--quiet", "--force", "--detach", recorded])?;
            return Ok(format!("on the ref {name} in that submodule"));
        }
        let parked =
            self.head_file.with_file_name("ralph-parked").join(files::name_of(Path::new(name)));
        let target = parked.join(names::to_path(path));
        std::fs::create_dir_all(target.parent().unwrap_or(&parked)).to("create", &parked)?;
        std::fs::rename(&folder, &target).to("move", &folder)?;
        if recorded.is_some() {
            std::fs::create_dir(&folder).to("create", &folder)?;
        }
        Ok(format!("in {}", target.display()))
    }

    /// The last commit of each of these inner repositories, or `None` if it has none.
    pub fn inner_heads(&self, folders: &[String]) -> BTreeMap<String, Option<String>> {
        let head = |folder| self.git.inside(folder).id_of("HEAD");
        folders.iter().map(|folder| (folder.clone(), head(folder))).collect()
    }

    /// What was committed in the inner repositories between two calls of [`Self::inner_heads`].
    pub fn inner_changes(
        &self,
        before: &BTreeMap<String, Option<String>>,
        after: &BTreeMap<String, Option<String>>,
    ) -> Vec<Change> {
        let mut all = Vec::new();
        for (folder, from) in before {
            let Some(Some(to)) = after.get(folder).filter(|to| *to != from) else { continue };
            let git = self.git.inside(folder);
            let from = from.clone().map_or_else(|| git.empty_tree(), Ok);
            // If the earlier commit is gone, so is the evidence of progress.
            let changes = from.and_then(|from| checkpoints::changes_between(&git, &from, to));
            for change in changes.unwrap_or_default() {
                all.push(Change { path: format!("{folder}/{}", change.path), ..change });
            }
        }
        all
    }
}
