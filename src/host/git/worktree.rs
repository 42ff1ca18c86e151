//! A further checkout of the repository: a worker's, which is on no branch, or the run's own.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Exclusions, Git, GitError, Repository, exclusions, names};
use crate::host::files::{self, Context};
use crate::model::text::pattern;

/// Git fails if it reads a worktree's record while another git is half-way through writing it.
static RECORDS: Mutex<()> = Mutex::new(());

pub(super) fn while_no_record_changes<T>(work: impl FnOnce() -> T) -> T {
    let _guard = RECORDS.lock();
    work()
}

pub struct Worktree {
    main: Repository,
    /// Runs at the top, since the agent may also have changed files around the project. So the
    /// paths in this file are from the top, unless they are said to be the project's.
    git: Git,
}

impl Worktree {
    pub fn at(main: &Repository, folder: PathBuf) -> Self {
        // The user's hooks may be in a folder that git ignores, as husky's are, and a worktree
        // has no ignored folders.
        let hooks = main
            .git
            .with_hook_config(|config| format!("core.hooksPath={}", config.hooks.display()));
        let git = Git { folder, index_lock: None, ..main.git.with_settings(&[&hooks]) };
        Self { main: main.clone(), git }
    }

    /// The project's folder in the worktree.
    pub fn project(&self) -> PathBuf {
        self.git.folder.join(&self.main.prefix)
    }

    /// Returns what [`Repository::find`] would, without starting git.
    pub fn repository(&self) -> Option<Repository> {
        let own = self.git_folder()?;
        let git = Git { folder: self.project(), ..self.git.clone() };
        let (index, head_file) = (own.join("index"), own.join("HEAD"));
        Some(Repository { git, index, head_file, ..self.main.clone() })
    }

    /// Where git keeps the worktree's index and HEAD.
    fn git_folder(&self) -> Option<PathBuf> {
        let link = super::read_line(&self.git.folder.join(".git"))?;
        Some(self.git.folder.join(link.strip_prefix("gitdir: ")?))
    }

    /// Removes the locks of a git command that was killed. Call this only while nothing runs here.
    pub fn remove_stale_locks(&self) {
        for path in self.git_folder().iter().flat_map(|folder| files::entries(folder)) {
            if path.extension().is_some_and(|ending| ending == "lock") {
                // If this fails, the next git command names the lock.
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Looks for `.git`: without that, git would work on a repository further up.
    pub fn exists(&self) -> bool {
        self.git.folder.join(".git").is_file()
    }

    pub fn create(&self, commit: &str) -> Result<(), GitError> {
        self.clear()?;
        if self.git.is_sandboxed() {
            self.change_record(&["add", "--quiet", "--detach", "--no-checkout"], Some(commit))?;
            self.git.run(&["reset", "--quiet", "--hard"])?;
            if let (Some(repository), Ok(head)) = (self.repository(), self.head()) {
                super::confinement::run_hook_after_checkout(
                    &repository,
                    "post-checkout",
                    &[&"0".repeat(head.len()), &head, "1"],
                )?;
            }
        } else {
            self.change_record(&["add", "--quiet", "--detach"], Some(commit))?;
        }
        Ok(fs::create_dir_all(self.project()).to("create", &self.project())?)
    }

    /// Call this only once the work is on the branch or on a ref, and the rest has been rescued.
    pub fn remove(&self) -> Result<(), GitError> {
        self.clear()?;
        // This fails if git has no record of the worktree, which is as good.
        let _ = self.change_record(&["remove"], None);
        Ok(())
    }

    fn clear(&self) -> Result<(), GitError> {
        let folder: &Path = &self.git.folder;
        if folder.exists() {
            fs::remove_dir_all(folder).to("remove", folder)?;
        }
        let _ = fs::remove_file(self.set_up_list());
        Ok(())
    }

    fn change_record(&self, how: &[&str], commit: Option<&str>) -> Result<String, GitError> {
        let _guard = RECORDS.lock();
        let folder = self.git.folder.to_string_lossy();
        let args = [&["worktree"], how, &["--force", "--force", &folder], commit.as_slice()];
        self.main.git.run(&args.concat())
    }

    /// Records the files that the set-up command made: all new files but the project's `borrowed`
    /// ones. Unless the agent changes them, they are no part of its work.
    pub fn note_set_up(&self, borrowed: &[String]) -> Result<(), GitError> {
        let (mut made, borrowed) = (self.git.untracked()?, self.at_top(borrowed));
        made.retain(|path| !borrowed.contains(path));
        made.extend(self.ignored()?);
        Ok(files::write_durably(&self.set_up_list(), &names::nul_terminated(made))?)
    }

    fn set_up_list(&self) -> PathBuf {
        self.git.folder.with_file_name("set-up")
    }

    /// The set-up command's files that have not changed since it made them.
    fn set_up_files(&self) -> Vec<String> {
        let modified = |path: &Path| fs::symlink_metadata(path).ok()?.modified().ok();
        let recorded = modified(&self.set_up_list());
        let mut paths = names::read_list(&self.set_up_list());
        paths.retain(|path| path.ends_with('/') || modified(&self.git.path_of(path)) <= recorded);
        paths
    }

    /// As [`Self::set_up_files`], but named from the project's folder.
    pub fn set_up_files_in_project(&self) -> Vec<String> {
        let in_project = |path: &String| Some(path.strip_prefix(&self.main.prefix)?.to_owned());
        self.set_up_files().iter().filter_map(in_project).collect()
    }

    /// The files that are no part of the agent's work: the set-up's, and the `borrowed` ones.
    fn left_out(&self, borrowed: &[String]) -> Vec<String> {
        [self.set_up_files(), self.at_top(borrowed)].concat()
    }

    fn ignored(&self) -> Result<Vec<String>, GitError> {
        exclusions::ignored_paths(&self.git, "")
    }

    /// Inner repositories that the agent made or changed. A commit would hold none of their files.
    pub fn nested(&self, base: &str) -> Result<Vec<String>, GitError> {
        let (mut nested, made) = (self.git.changed_repositories(base)?, self.set_up_files());
        nested.retain(|path| !made.contains(path));
        Ok(nested)
    }

    /// The new files that, once merged, would overwrite ignored files in the user's checkout.
    pub fn clashing(&self, base: &str, borrowed: &[String]) -> Result<Vec<String>, GitError> {
        let mut added = self.git.untracked()?;
        let diff = ["diff", "-z", "--name-only", "--no-renames", "--diff-filter=A", base];
        added.extend(self.git.paths(&diff)?);
        let (left_out, checkout) = (self.left_out(borrowed), self.main.top());
        added.retain(|path| !left_out.contains(path) && checkout.path_of(path).exists());
        Ok(checkout.ignored_among(&added).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Moves the files that no commit holds `into` a folder, except generated ones, and returns
    /// their names. `base` is given for work that was not merged, which may hold repositories.
    pub fn rescue(
        &self,
        base: Option<&str>,
        borrowed: &[String],
        exclusions: &Exclusions,
        into: &Path,
    ) -> Result<Vec<String>, GitError> {
        let is_generated = pattern!(
            r"(^|/)(node_modules|target|dist|build|out|obj|coverage|__pycache__|venv|logs|\.[^/]+|[^/]+\.egg-info)/|\.(log|pyc|o|class|tsbuildinfo)$|(^|/)\.(coverage|DS_Store|ralph[^/]*)$"
        );
        let (mut paths, left_out) = (self.ignored()?, self.left_out(borrowed));
        for path in self.git.untracked()? {
            let is_unreadable = fs::File::open(self.git.path_of(&path))
                .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied);
            if is_unreadable || exclusions.of_new_file(&self.main.in_project(&path)).is_some() {
                paths.push(path);
            }
        }
        paths.retain(|path| !is_generated.is_match(path) && !left_out.contains(path));
        if let Some(base) = base {
            paths.extend(self.nested(base)?);
        }
        paths.retain(|path| self.git.path_of(path).exists());
        for path in &paths {
            let from = self.git.path_of(path);
            let to = into.join(names::to_path(path.trim_end_matches('/')));
            fs::create_dir_all(to.parent().unwrap_or(into)).to("move", &from)?;
            if from.exists() {
                fs::rename(&from, &to).to("move", &from)?;
            }
        }
        Ok(paths)
    }

    /// Stages all but the set-up's files, the project's `borrowed` ones and the excluded ones,
    /// which stay as in `base`. Returns the project's files that were excluded.
    pub fn stage(
        &self,
        base: &str,
        borrowed: &[String],
        exclusions: &Exclusions,
    ) -> Result<Vec<String>, GitError> {
        self.git.add_all()?;
        let mut left_out = self.left_out(borrowed);
        let listing = ["diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", base];
        let mut excluded = self.git.paths(&listing)?;
        excluded.retain(|path| {
            exclusions.of_new_file(&self.main.in_project(path)).is_some()
                && !left_out.contains(path)
        });
        left_out.extend(excluded.iter().cloned());
        self.git.reset(base, &left_out)?;
        Ok(excluded.iter().map(|path| self.main.in_project(path)).collect())
    }

    /// Commits what is staged on top of `base`, on no branch.
    pub fn save(&self, base: &str, message: &str) -> Result<String, GitError> {
        let saved = self.git.loose_commit(Some(base), message)?;
        // Otherwise `git gc` would delete the commit as unreachable.
        self.git.run(&["update-ref", "--no-deref", "HEAD", &saved])?;
        Ok(saved)
    }

    /// Points the ref at a saved commit, unless that changes nothing.
    pub fn keep(&self, base: &str, saved: &str, name: &str) -> Result<(), GitError> {
        if !self.git.run(&["diff-tree", "--name-only", base, saved])?.is_empty() {
            self.git.run(&["update-ref", name, saved])?;
        }
        Ok(())
    }

    /// Checks out `tip` with the `saved` work as uncommitted changes, and returns the project's
    /// files in which the two conflict. Safe to repeat. In files that gates wrote, `tip` wins.
    pub fn rebase(
        &self,
        saved: &str,
        tip: &str,
        borrowed: &[String],
        by_gates: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>, GitError> {
        let git = &self.git;
        // A file that `saved` lacks is a copy or the set-up's, and gives way to the branch's file.
        let arriving = git.diff_tree(&["--diff-filter=A", saved, tip])?;
        for path in arriving.iter().chain(&self.at_top(borrowed)) {
            let _ = fs::remove_file(git.path_of(path));
        }
        git.run(&["checkout", "--quiet", "--force", "--detach", saved])?;
        // Merged as a child of the work's own base. If the user has since taken a commit off the
        // branch, git would otherwise count that commit as the worker's, and bring it back.
        let (files, base) = (format!("{tip}^{{tree}}"), format!("{saved}^"));
        let theirs =
            git.run(&["commit-tree", "--no-gpg-sign", "-m", "The branch", "-p", &base, &files])?;
        let mut conflicts = Vec::new();
        if let Err(error) = git.merge(&["--squash", "--ff", &theirs]) {
            conflicts = git.paths(&["diff", "-z", "--name-only", "--diff-filter=U"])?;
            if conflicts.is_empty() {
                return Err(error);
            }
            git.on_paths(&["add", "--all", "--force"], &conflicts)?;
            let is_generated =
                |path: &mut String| path.strip_prefix(&self.main.prefix).is_some_and(&by_gates);
            git.restore(tip, &conflicts.extract_if(.., is_generated).collect::<Vec<_>>())?;
        }

        git.run(&["reset", "--quiet", "--soft", tip])?;
        Ok(conflicts.iter().map(|path| self.main.in_project(path)).collect())
    }

    pub fn head(&self) -> Result<String, GitError> {
        let head = self.repository().and_then(|repository| repository.head());
        head.ok_or_else(|| {
            GitError::from_stderr(&["rev-parse"], "a worker's worktree has no commit")
        })
    }

    fn at_top(&self, names: &[String]) -> Vec<String> {
        names.iter().map(|name| format!("{}{name}", self.main.prefix)).collect()
    }
}
