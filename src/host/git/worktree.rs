//! A worker's own checkout of the repository. It is on no branch, and Ralph alone works in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Exclusions, Git, GitError, Repository, exclusions, names};
use crate::host::files::{self, Context};
use crate::model::text::pattern;

const OTHERS: [&str; 4] = ["ls-files", "-z", "--others", "--exclude-standard"];

/// Git fails if it reads a worktree's record while another git is half-way through writing it.
static RECORDS: Mutex<()> = Mutex::new(());

pub struct Worktree {
    main: Repository,
    /// Run at the top, since the agent may also have changed files around the project. So the
    /// paths in this file are from the top, unless they are said to be the project's.
    git: Git,
}

impl Worktree {
    pub fn at(main: &Repository, folder: PathBuf) -> Self {
        // The user's hooks may be in a folder that git ignores, as husky's are, and a worktree
        // has none of those.
        let hooks = main.git.with_extensions(|it| format!("core.hooksPath={}", it.hooks.display()));
        let git = Git { folder, index_lock: None, ..main.git.with_settings(&[&hooks]) };
        Self { main: main.clone(), git }
    }

    /// The project's folder in it.
    pub fn project(&self) -> PathBuf {
        self.git.folder.join(&self.main.prefix)
    }

    /// As [`Repository::find`] would give it, without starting git.
    pub fn repository(&self) -> Option<Repository> {
        let own = self.git_folder()?;
        Some(Repository {
            git: Git { folder: self.project(), ..self.git.clone() },
            index: own.join("index"),
            head_file: own.join("HEAD"),
            ..self.main.clone()
        })
    }

    /// Where git keeps the worktree's index and HEAD.
    fn git_folder(&self) -> Option<PathBuf> {
        let link = super::line_of(&self.git.folder.join(".git"))?;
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

    /// Without its `.git`, git would take a repository above it for its own.
    pub fn exists(&self) -> bool {
        self.git.folder.join(".git").is_file()
    }

    pub fn create(&self, commit: &str) -> Result<(), GitError> {
        self.clear()?;
        self.change_record(&["add", "--quiet", "--detach"], Some(commit))?;
        Ok(fs::create_dir_all(self.project()).to("create", &self.project())?)
    }

    /// Only when its work is on the branch or on a ref, and the rest has been rescued.
    pub fn remove(&self) -> Result<(), GitError> {
        self.clear()?;
        // This fails if git has no record of it, which is as good.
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
        let (_turn, folder) = (RECORDS.lock(), self.git.folder.to_string_lossy());
        let args = [&["worktree"], how, &["--force", "--force", &folder], commit.as_slice()];
        self.main.git.run(&args.concat())
    }

    /// Notes the files that are there now, less the project's `borrowed` ones, as the set-up's.
    /// Unless the agent changes them, they are no part of its work.
    pub fn note_set_up(&self, borrowed: &[String]) -> Result<(), GitError> {
        let (mut made, borrowed) = (self.git.paths(&OTHERS)?, self.at_top(borrowed));
        made.retain(|path| !borrowed.contains(path));
        made.extend(self.ignored()?);
        Ok(files::write_durably(&self.set_up_list(), &names::nul_terminated(made))?)
    }

    fn set_up_list(&self) -> PathBuf {
        self.git.folder.with_file_name("set-up")
    }

    fn of_set_up(&self) -> Vec<String> {
        let changed = |path: &Path| fs::symlink_metadata(path).and_then(|it| it.modified()).ok();
        let (list, noted) = (fs::read(self.set_up_list()), changed(&self.set_up_list()));
        let is_as_made =
            |path: &&str| path.ends_with('/') || changed(&self.git.path_of(path)) <= noted;
        names::from_bytes(&list.unwrap_or_default())
            .split_terminator('\0')
            .filter(is_as_made)
            .map(str::to_owned)
            .collect()
    }

    fn ignored(&self) -> Result<Vec<String>, GitError> {
        exclusions::ignored_paths(&self.git, "")
    }

    /// Repositories inside it that the agent made or changed. A commit would hold none of their files.
    pub fn nested(&self, base: &str) -> Result<Vec<String>, GitError> {
        let (mut nested, made) = (self.git.changed_repositories(base)?, self.of_set_up());
        nested.retain(|path| !made.contains(path));
        Ok(nested)
    }

    /// The files of its own that, once merged, would take the place of ones that the user has git ignore.
    pub fn clashing(&self, base: &str, borrowed: &[String]) -> Result<Vec<String>, GitError> {
        let mut added = self.git.paths(&OTHERS)?;
        added.extend(self.git.paths(&[
            "diff",
            "-z",
            "--name-only",
            "--no-renames",
            "--diff-filter=A",
            base,
        ])?);
        let (left_out, users) =
            ([self.of_set_up(), self.at_top(borrowed)].concat(), self.main.top());
        added.retain(|path| !left_out.contains(path) && users.path_of(path).exists());
        let mut clashing = Vec::new();
        for paths in added.chunks(100) {
            let asked = [&OTHERS[..], &["--ignored", "--"]].concat();
            clashing.extend(users.paths(
                &asked.into_iter().chain(paths.iter().map(String::as_str)).collect::<Vec<_>>(),
            )?);
        }
        Ok(clashing)
    }

    /// Moves what no commit holds into the folder, less what can be made again. Gives its names.
    /// `base` is for work that was not merged, and so may hold repositories.
    pub fn rescue(
        &self,
        base: Option<&str>,
        borrowed: &[String],
        exclusions: &Exclusions,
        into: &Path,
    ) -> Result<Vec<String>, GitError> {
        let is_made_again = pattern!(
            r"(^|/)(node_modules|target|dist|build|out|obj|coverage|__pycache__|venv|logs|\.[^/]+|[^/]+\.egg-info)/|\.(log|pyc|o|class|tsbuildinfo)$|(^|/)\.(coverage|DS_Store|ralph[^/]*)$"
        );
        let (mut paths, left_out) =
            (self.ignored()?, [self.of_set_up(), self.at_top(borrowed)].concat());
        for path in self.git.paths(&OTHERS)? {
            let is_unreadable = fs::File::open(self.git.path_of(&path))
                .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied);
            if is_unreadable || exclusions.of_new_file(&self.main.in_project(&path)).is_some() {
                paths.push(path);
            }
        }
        paths.retain(|path| !is_made_again.is_match(path) && !left_out.contains(path));
        paths.extend(base.map_or(Ok(Vec::new()), |base| self.nested(base))?);
        paths.retain(|path| self.git.path_of(path).exists());
        for path in &paths {
            let (from, to) =
                (self.git.path_of(path), into.join(names::to_path(path.trim_end_matches('/'))));
            let moved = fs::create_dir_all(to.parent().unwrap_or(into));
            moved
                .and_then(|()| if from.exists() { fs::rename(&from, &to) } else { Ok(()) })
                .to("move", &from)?;
        }
        Ok(paths)
    }

    /// Stages all but the set-up's files, the project's `borrowed` ones and the excluded ones,
    /// which stay as in `base`. Gives the project's files that were excluded.
    pub fn stage(
        &self,
        base: &str,
        borrowed: &[String],
        exclusions: &Exclusions,
    ) -> Result<Vec<String>, GitError> {
        self.git.add_all(&[])?;
        let mut left_out = [self.of_set_up(), self.at_top(borrowed)].concat();
        let listing = ["diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", base];
        let mut excluded = self.git.paths(&listing)?;
        excluded.retain(|path| {
            exclusions.of_new_file(&self.main.in_project(path)).is_some()
                && !left_out.contains(path)
        });
        left_out.extend(excluded.iter().cloned());
        self.git.on_paths(&["reset", "--quiet", base], &left_out)?;
        Ok(excluded.iter().map(|path| self.main.in_project(path)).collect())
    }

    /// Commits what is staged on top of `base`, on no branch.
    pub fn save(&self, base: &str, message: &str) -> Result<String, GitError> {
        let saved = self.git.loose_commit(Some(base), message)?;
        // Or `git gc` would take it for rubbish.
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

    /// Makes it `tip` with the `saved` work as uncommitted changes, and gives the project's files
    /// in which the two conflict. Safe to repeat. In what the gates wrote, `tip` wins.
    pub fn rebase(
        &self,
        saved: &str,
        tip: &str,
        borrowed: &[String],
        by_gates: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>, GitError> {
        let git = &self.git;
        // All that is not in `saved` is a copy, or the set-up's, and gives way to the branch's own.
        let arriving =
            git.paths(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", saved, tip])?;
        for path in arriving.iter().chain(&self.at_top(borrowed)) {
            let _ = fs::remove_file(git.path_of(path));
        }
        git.run(&["checkout", "--quiet", "--force", "--detach", saved])?;
        // Merged as a child of the work's own base. If the user has since taken a commit off the
        // branch, git would otherwise count that commit as the worker's, and bring it back.
        let (files, base) = (format!("{tip}^{{tree}}"), format!("{saved}^"));
        let theirs =
            git.run(&["commit-tree", "--no-gpg-sign", "-m", "The branch", "-p", &base, &files])?;
        let merged = git.run(&[
            "merge",
            "--quiet",
            "--squash",
            "--ff",
            "--no-verify-signatures",
            "--no-autostash",
            &theirs,
        ]);
        let in_project = |path: &str| path.strip_prefix(&self.main.prefix).map(str::to_owned);
        let mut conflicts = Vec::new();
        if let Err(error) = merged {
            conflicts = git.paths(&["diff", "-z", "--name-only", "--diff-filter=U"])?;
            if conflicts.is_empty() {
                return Err(error);
            }
            git.on_paths(&["add", "--all", "--force"], &conflicts)?;
            let outputs =
                conflicts.extract_if(.., |path| in_project(path).is_some_and(|it| by_gates(&it)));
            git.on_paths(
                &["restore", "--source", tip, "--staged", "--worktree"],
                &outputs.collect::<Vec<_>>(),
            )?;
        }

        git.run(&["reset", "--quiet", "--soft", tip])?;
        Ok(conflicts.iter().map(|path| self.main.in_project(path)).collect())
    }

    pub fn head(&self) -> Result<String, GitError> {
        let head = self.repository().and_then(|it| it.head());
        head.ok_or_else(|| {
            GitError::of_command(&["rev-parse"], "a worker's worktree has no commit")
        })
    }

    fn at_top(&self, names: &[String]) -> Vec<String> {
        names.iter().map(|name| format!("{}{name}", self.main.prefix)).collect()
    }
}
