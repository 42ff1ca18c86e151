//! The `git` program, for the user's repository.

mod branches;
mod checkpoints;
mod forms;
mod worktree;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub use checkpoints::Checkpoints;
pub use worktree::Worktree;

use crate::engine::Commit;
use crate::files::{self, FileError};
use crate::process::Program;
use crate::text;

/// A repack must not start beneath the workers.
const NO_TIDYING: &[&str] = &["-c", "maintenance.auto=false"];
const SLOW: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("`git {verb}` failed: {message}")]
    Failed { verb: String, message: String },
    #[error(transparent)]
    File(#[from] FileError),
}

/// Git, run in one folder.
#[derive(Clone)]
pub struct Git {
    /// Asked now and then about a command that is slow. If it says so, the command is ended.
    pub give_up: Arc<dyn Fn() -> bool + Send + Sync>,
    program: PathBuf,
    folder: PathBuf,
    variables: Vec<(&'static str, PathBuf)>,
    options: &'static [&'static str],
}

impl Git {
    /// `None` if git is not installed.
    pub fn at(folder: &Path) -> Option<Self> {
        Some(Self {
            give_up: Arc::new(|| false),
            program: which::which("git").ok()?,
            folder: folder.to_owned(),
            variables: Vec::new(),
            options: &[],
        })
    }

    fn output(&self, args: &[&str], input: &[u8]) -> Result<Output, GitError> {
        let mut command = Command::new(&self.program);
        command
            .args(cfg!(windows).then_some(["-c", "core.longpaths=true"]).into_iter().flatten())
            .args(self.options)
            .args(args)
            .current_dir(&self.folder)
            .envs(self.variables.iter().cloned());
        // Some messages are parsed, and even `git status` must not rewrite the user's index.
        command.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0").env("GIT_LITERAL_PATHSPECS", "1");
        crate::platform::shield_from_ctrl_c(&mut command);
        let run = |command: &mut Command| {
            let mut child = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            let stdin = child.stdin.take().filter(|_| !input.is_empty());
            std::thread::scope(|scope| {
                if let Some(mut stdin) = stdin {
                    scope.spawn(move || stdin.write_all(input));
                }
                let (id, (running, ended)) = (child.id(), mpsc::channel::<()>());
                scope.spawn(move || {
                    while ended.recv_timeout(SLOW) == Err(RecvTimeoutError::Timeout) {
                        if (self.give_up)() {
                            crate::platform::end_group(id);
                        }
                    }
                });
                let output = child.wait_with_output();
                drop(running);
                output
            })
        };
        run(&mut command).map_err(|error| failed(args, &error.to_string()))
    }

    fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        let output = self.output(args, input)?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(failed(args, &String::from_utf8_lossy(&output.stderr)))
        }
    }

    pub fn run(&self, args: &[&str]) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.feed(args, b"")?)
            .trim_end_matches(['\n', '\r'])
            .to_owned())
    }

    pub fn has_identity(&self) -> bool {
        ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
            .iter()
            .all(|who| self.run(&["var", who]).is_ok())
    }
}

fn line_of(file: &Path) -> Option<String> {
    Some(std::fs::read_to_string(file).ok()?.trim_end().to_owned())
}

fn failed(args: &[&str], message: &str) -> GitError {
    GitError::Failed {
        verb: args.first().copied().unwrap_or_default().to_owned(),
        message: text::one_line(message, 400),
    }
}

/// The repository that a project lies in, at its top or in a subfolder.
#[derive(Clone)]
pub struct Repository {
    pub git: Git,
    /// The project's path from the top, with a last `/` unless it is empty.
    prefix: String,
    index: PathBuf,
    objects: PathBuf,
    exclude: PathBuf,
    head_file: PathBuf,
    branches: PathBuf,
}

impl Repository {
    /// `None` also for a folder that its repository ignores, in which git would see no change.
    pub fn find(root: &Path) -> Option<Self> {
        let git = Git::at(root)?;
        let asked = [
            "rev-parse",
            "--is-inside-work-tree",
            "--show-prefix",
            "--git-path",
            "index",
            "--git-path",
            "objects",
            "--git-path",
            "info/exclude",
            "--git-path",
            "HEAD",
            "--git-path",
            "refs/heads",
        ];
        let answer = git.run(&asked).ok()?;
        let ["true", prefix, index, objects, exclude, head_file, branches] =
            answer.lines().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let is_ignored = || {
            git.run(&[
                "ls-files",
                "--cached",
                "--others",
                "--exclude-standard",
                "--directory",
                "--no-empty-directory",
            ])
            .is_ok_and(|seen| seen.is_empty())
        };
        if !prefix.is_empty() && is_ignored() {
            return None;
        }
        Some(Self {
            prefix: prefix.to_owned(),
            index: root.join(index),
            objects: root.join(objects),
            exclude: root.join(exclude),
            head_file: root.join(head_file),
            branches: root.join(branches),
            git,
        })
    }

    /// Keeps files out of git's sight, without touching the user's `.gitignore`.
    pub fn hide(&self, patterns: &[&str]) -> Result<(), FileError> {
        let present =
            String::from_utf8_lossy(&std::fs::read(&self.exclude).unwrap_or_default()).into_owned();
        let missing: Vec<_> = patterns
            .iter()
            .copied()
            .filter(|pattern| !present.lines().any(|line| line == *pattern))
            .collect();
        // With the repository gone there is nothing to hide from, and nothing to recreate.
        if missing.is_empty() || !self.objects.exists() {
            return Ok(());
        }
        files::append(
            &self.exclude,
            format!("\n# Ralph's state files and logs\n{}\n", missing.join("\n")).as_bytes(),
        )
    }

    /// The project's files that differ from the last commit, tracked or not.
    pub fn uncommitted(&self) -> Result<Vec<String>, GitError> {
        let listing = self.git.run(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
            "--",
            ".",
        ])?;
        Ok(listing
            .split('\0')
            .filter_map(|entry| entry.get(3..)?.strip_prefix(&self.prefix))
            .map(str::to_owned)
            .collect())
    }

    pub fn head(&self) -> Option<String> {
        let is_id = |id: &String| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let plain = match self.plain_branch() {
            Some((_, commit)) => Some(commit),
            None => line_of(&self.head_file),
        };
        plain
            .filter(is_id)
            .or_else(|| self.git.run(&["rev-parse", "--verify", "--quiet", "HEAD"]).ok())
    }

    /// The branch and its commit, where each is a file of one line. That saves starting git for
    /// what every loop asks.
    fn plain_branch(&self) -> Option<(String, String)> {
        let name = line_of(&self.head_file)?.strip_prefix("ref: refs/heads/")?.to_owned();
        let commit = line_of(&self.branches.join(&name)).filter(|it| !it.starts_with("ref:"))?;
        Some((name, commit))
    }

    /// Oldest first.
    pub fn commits_since(&self, earlier: Option<&str>) -> Vec<Commit> {
        if earlier == self.head().as_deref() {
            return Vec::new();
        }
        let range = earlier.map_or("HEAD".to_owned(), |earlier| format!("{earlier}..HEAD"));
        let log = self
            .git
            .run(&[
                "log",
                "--no-show-signature",
                "--reverse",
                "-n",
                "50",
                "--format=%h %s",
                &range,
                "--",
            ])
            .unwrap_or_default();
        let commit = |line: &str| {
            line.split_once(' ').map(|(id, subject)| Commit {
                id: id.to_owned(),
                subject: text::one_line(subject, 200),
            })
        };
        log.lines().filter_map(commit).collect()
    }

    /// The two commands that commit all of the project. They run hooks, so they are supervised.
    pub fn commit_all(&self, message: &str) -> [Program; 2] {
        let commit = ["commit", "--quiet", "--message", message, "--", "."];
        // Limited to a path, git refuses to conclude a merge; at the top there is no need to limit it.
        let commit = if self.prefix.is_empty() { &commit[..4] } else { &commit[..] };
        [&["add", "--all", "--", "."][..], commit]
            .map(|args| Program::new(&self.git.program, args, &self.git.folder))
    }
}
